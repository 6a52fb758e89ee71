//! No batch shows a link that it scores, or the future, in its edges or in its weights.

use graphfeed_graph::{
    Dataset, Edges, Graph, GraphBuilder, NodeId, NodeType, Partition, random::Rng,
};
use graphfeed_loader::{Batch, InputKind, Loader, LoaderBuilder};
use graphfeed_sample::{
    ClusterSampler, LinkSplit, Links, NegativeDraw, NeighborSampler, Norm, Sampler, Scratch, Seeds,
    Subgraph,
};
use proptest::{
    prelude::*,
    test_runner::{Config, RngSeed},
};

use crate::support::{all, assert_fails, star};

/// An edge of a batch, in the graph's numbering.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
struct Seen {
    relation: usize,
    ends: (u32, u32),
    /// Its own time and its destination's query time.
    times: Option<(f64, f64)>,
    weight: f32,
}

fn seen(batch: &Batch, graph: &Graph, layer: usize) -> Vec<Seen> {
    let (subgraph, mut found) = (&batch.subgraph, Vec::new());
    for (relation, edges) in subgraph.blocks()[layer].relations.iter().enumerate() {
        let [from, to] =
            [graph.relations()[relation].source(), graph.relations()[relation].destination()];
        let (rows, weights) = (edges.edge_destinations(), edges.edge_weights());
        for (edge, (source, &row)) in edges.sources().iter().zip(rows.iter()).enumerate() {
            let asked = subgraph.visibility().times(to).map(|times| times[row as usize]);
            assert_eq!(subgraph.visibility().times(from).map(|times| times[source.index()]), asked);
            found.push(Seen {
                relation,
                ends: (
                    subgraph.nodes_of(from)[source.index()].0,
                    subgraph.nodes_of(to)[row as usize].0,
                ),
                times: edges.times().map(|times| times[edge]).zip(asked),
                weight: weights[edge],
            });
        }
    }
    found
}

fn all_seen(batch: &Batch, graph: &Graph) -> Vec<Seen> {
    (0..batch.subgraph.blocks().len()).flat_map(|layer| seen(batch, graph, layer)).collect()
}

fn scored(batch: &Batch, label: u8) -> Vec<(u32, u32)> {
    let links = batch.targets.links().unwrap();
    let [from, to] = links.ends.map(|of| batch.subgraph.nodes_of(of));
    let pairs = links.pairs.iter().zip(links.labels.iter()).filter(|(_, own)| **own == label);
    pairs.map(|([u, v], _)| (from[u.index()].0, to[v.index()].0)).collect()
}

fn first(loader: LoaderBuilder) -> Batch {
    all(loader.workers(0).shuffle(false).build().unwrap().take(1)).remove(0)
}

fn plain(nodes: usize, edges: Edges) -> Graph {
    GraphBuilder::plain(nodes, edges).unwrap().build()
}

fn timed(nodes: usize, events: &[(u32, u32, f64)]) -> Graph {
    let edges = Edges::from_pairs(events.iter().map(|event| (event.0, event.1)));
    plain(nodes, edges.with_times(events.iter().map(|event| event.2).collect()))
}

fn ids(nodes: &[u32]) -> Vec<NodeId> {
    nodes.iter().copied().map(NodeId).collect()
}

/// A user's sampler, which knows nothing of links or times: the seeds, then every other node.
struct Everything;

impl Sampler for Everything {
    fn sample(
        &self,
        graph: &Graph,
        seeds: Seeds,
        _: &mut Rng,
        scratch: &mut Scratch,
    ) -> graphfeed_sample::Result<Subgraph> {
        let seeds = seeds.nodes()?;
        let others = (0..graph.nodes() as u32).map(NodeId).filter(|node| !seeds.contains(node));
        let nodes: Vec<_> = seeds.iter().copied().chain(others).collect();
        let edges = scratch.induced_edges(graph, &nodes)?;
        Ok(Subgraph::induced(nodes, edges))
    }
}

fn sampler(kind: u8, graph: &Graph, fanout: i32) -> NeighborSampler {
    match kind {
        0 => NeighborSampler::new([fanout; 3]),
        1 => NeighborSampler::with_replacement([fanout; 3]),
        2 => NeighborSampler::labor([fanout; 3]),
        3 => NeighborSampler::new([fanout; 3]).by_weight(graph).unwrap(),
        _ => NeighborSampler::most_recent([fanout; 3]),
    }
}

fn weighted(pairs: impl IntoIterator<Item = (u32, u32)>) -> Edges<'static> {
    let pairs = Vec::from_iter(pairs);
    let weights = pairs.iter().map(|pair| 1.0 + pair.0 as f32).collect();
    Edges::from_pairs(pairs).with_weights(weights)
}

proptest! {
    #![proptest_config(Config {
        cases: 128,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn no_hop_holds_a_target_or_a_held_out_pair(
        pairs in prop::collection::vec((0..14u32, 0..14u32), 20..50),
        kind in 0..4u8,
        fanout in -1..4,
        bipartite: bool,
    ) {
        let nodes = GraphBuilder::new().nodes("a", 14).unwrap().nodes("b", 14).unwrap();
        let edges = nodes.edges("a", "r", if bipartite { "b" } else { "a" }, weighted(pairs));
        let graph = edges.unwrap().build().with_reverses();
        let split = LinkSplit::new(&graph, 0, [0.7, 0.1, 0.2], 0, None).unwrap();
        let train = split.train.with_negatives(2, NegativeDraw::Uniform).unwrap();
        let held_out = [split.val.pairs(), split.test.pairs()].concat();
        let loader = Loader::for_links(&train, sampler(kind, train.graph(), fanout));
        let batches = all(loader.batch_size(4).workers(0).build().unwrap().epoch(0));
        prop_assert_eq!(batches.iter().map(|batch| scored(batch, 1).len()).sum::<usize>(), train.len());
        for batch in batches {
            let mut secret = scored(&batch, 1);
            secret.extend(held_out.iter().map(|[u, v]| (u.0, v.0)));
            for Seen { relation, ends: (u, v), .. } in all_seen(&batch, &graph) {
                let (along, against) = (secret.contains(&(u, v)), secret.contains(&(v, u)));
                let is_secret = if bipartite { [along, against][relation] } else { along || against };
                prop_assert!(!is_secret);
            }
        }
    }

    #[test]
    fn a_link_batch_equals_one_from_a_graph_without_its_targets(
        pairs in prop::collection::vec((0..8u32, 0..8u32), 3..40),
        fanout in -1..4,
    ) {
        let targets: Vec<_> = pairs[..3].iter().map(|&(u, v)| [NodeId(u), NodeId(v)]).collect();
        let is_target = |&(u, v): &(u32, u32)| pairs[..3].contains(&(u, v)) || pairs[..3].contains(&(v, u));
        let rest = pairs.iter().copied().filter(|pair| !is_target(pair));
        let graphs = [plain(8, weighted(pairs.clone())), plain(8, weighted(rest))];
        for (kind, norm) in (0..4).flat_map(|kind| [(kind, Norm::Symmetric), (kind, Norm::Diagonal { lambda: 1.0 })]) {
            let [hidden, absent] = graphs.each_ref().map(|graph| {
                let links = Links::new(graph, 0, targets.clone()).unwrap();
                let own = first(Loader::for_links(&links, Everything).batch_size(3).norm(norm));
                let drawn = first(Loader::for_links(&links, sampler(kind, graph, fanout)).batch_size(3).norm(norm));
                [own.subgraph.into_parts(), drawn.subgraph.into_parts()]
            });
            prop_assert_eq!(hidden, absent);
        }
    }

    #[test]
    fn every_hop_of_a_timed_link_batch_is_strictly_earlier(
        events in prop::collection::vec((0..9u32, 0..9u32, 0..12u8), 30..60),
        kind in 0..5u8,
        fanout in -1..4,
    ) {
        let edges = weighted(events.iter().map(|event| (event.0, event.1)));
        let times = events.iter().map(|event| f64::from(event.2)).collect();
        let graph = plain(12, edges.with_times(times)).with_reverses();
        let split = LinkSplit::new(&graph, 0, [0.6, 0.0, 0.4], 0, None).unwrap();
        for links in [split.train, split.test] {
            let links = links.with_negatives(1, NegativeDraw::Degree).unwrap();
            let loader = Loader::for_links(&links, sampler(kind, links.graph(), fanout));
            for batch in all(loader.batch_size(7).workers(0).build().unwrap().epoch(0)) {
                for Seen { relation, ends: (u, v), times, .. } in all_seen(&batch, &graph) {
                    let ((own, asked), (u, v)) = (times.unwrap(), [(u, v), (v, u)][relation]);
                    prop_assert!(own < asked && events.contains(&(u, v, own as u8)));
                }
            }
        }
    }

    #[test]
    fn a_timed_batch_weighs_edges_as_the_graph_of_the_past_does(
        events in prop::collection::vec((0..6u32, 0..6u32, 0..8u8), 1..40),
        time in 0..9u8,
    ) {
        let events: Vec<_> = events.iter().map(|&(u, v, at)| (u, v, f64::from(at))).collect();
        let past = events.iter().filter(|event| event.2 < time.into()).map(|event| (event.0, event.1));
        let graphs = [timed(6, &events), plain(6, Edges::from_pairs(past))];
        let [with_times, of_the_past] = graphs.each_ref().map(|graph| {
            let loader = Loader::builder(&Dataset::new(graph.clone()), NeighborSampler::new([-1, -1]));
            let loader = loader.nodes(ids(&[0, 1])).norm(Norm::Symmetric);
            let has_times = graph.relations()[0].times().is_some();
            let batch = first(if has_times { loader.times(vec![time.into(); 2]) } else { loader });
            let mut edges: Vec<_> = all_seen(&batch, graph).iter().map(|e| (e.ends, e.weight.to_bits())).collect();
            edges.sort_unstable();
            edges
        });
        prop_assert_eq!(with_times, of_the_past);
    }
}

#[test]
fn a_stars_target_is_in_no_hop_in_either_direction() {
    let graph = star(4).graph().clone();
    let links = Links::new(&graph, 0, vec![[NodeId(1), NodeId(0)]]).unwrap();
    let batch = first(Loader::for_links(&links, NeighborSampler::new([-1, -1])));
    let ends = |layer| seen(&batch, &graph, layer).iter().map(|edge| edge.ends).collect::<Vec<_>>();
    assert_eq!(ends(1), [(2, 0), (3, 0), (4, 0)]);
    assert_eq!(ends(0), [(2, 0), (3, 0), (4, 0), (0, 2), (0, 3), (0, 4)]);
    assert_eq!(scored(&batch, 1), [(1, 0)]);
}

#[test]
fn a_held_out_pair_of_a_triangle_leaves_no_copy_and_no_degree() {
    let once = [(0, 1), (1, 0), (1, 2), (2, 1), (0, 2), (2, 0)];
    let graph = plain(3, Edges::from_pairs(once.repeat(2)));
    let split = LinkSplit::new(&graph, 0, [0.67, 0.0, 0.33], 0, None).unwrap();
    let (&[[u, v]], kept) = (split.test.pairs(), split.train.graph()) else { panic!("one pair") };
    let csr = kept.plain().unwrap().incoming();
    assert_eq!((csr.edges(), csr.degree(u), csr.degree(v)), (8, 2, 2));
    let batch =
        first(Loader::for_links(&split.test, NeighborSampler::new([-1])).norm(Norm::Symmetric));
    // With their loops, the ends have degree 3 and the third node 5.
    let weights: Vec<_> = seen(&batch, kept, 0).iter().map(|edge| edge.weight).collect();
    assert!(weights.len() == 4 && weights.iter().all(|w| (w - 15f32.sqrt().recip()).abs() < 1e-6));
}

#[test]
fn one_node_at_three_times_has_three_neighbourhoods() {
    let at = 1_289_241_911.728_36_f64;
    for [before, same, after] in [[3.0, 5.0, 7.0], [at - 1e-5, at, at + 1e-5]] {
        let graph = timed(2, &[(0, 1, same)]);
        let loader = Loader::builder(&Dataset::new(graph.clone()), NeighborSampler::new([-1, -1]));
        let batch = first(loader.nodes(ids(&[1, 1, 1])).times(vec![before, same, after]));
        assert_eq!((batch.subgraph.nodes(), batch.targets.len()), (&ids(&[1, 1, 1, 0])[..], 3));
        let times: Vec<_> = all_seen(&batch, &graph).iter().map(|edge| edge.times).collect();
        assert_eq!(times, [Some((same, after)); 2]);
    }
}

#[test]
fn nodes_with_times_see_only_earlier_nodes_by_default() {
    let chain = plain(4, Edges::from_pairs([(0, 1), (1, 2), (2, 3), (0, 3)]).undirected(true));
    let graph = chain.with_node_times(NodeType(0), vec![1.0, 2.0, 3.0, 3.0]).unwrap();
    let loader = Loader::builder(&Dataset::new(graph.clone()), NeighborSampler::new([-1; 3]));
    assert_eq!(first(loader.nodes(ids(&[2]))).subgraph.nodes(), ids(&[2, 1, 0]));

    // Such a link is as late as its later end.
    let split = LinkSplit::new(&graph, 0, [0.25, 0.0, 0.75], 0, None).unwrap();
    assert_eq!((split.train.times(), split.test.times()), (Some(&[2.0][..]), Some(&[3.0; 3][..])));
    let batch = first(Loader::for_links(&split.test, NeighborSampler::new([-1; 2])));
    assert!(all_seen(&batch, &graph).iter().all(|edge| edge.ends.0 + edge.ends.1 == 1));
}

#[test]
fn link_batches_do_not_depend_on_the_workers_and_resume_only_on_the_same_links() {
    let split = |seed| LinkSplit::new(star(60).graph(), 0, [0.8, 0.1, 0.1], seed, None).unwrap();
    let loader = |negatives, workers| {
        let links = split(0).train.with_negatives(negatives, NegativeDraw::Uniform).unwrap();
        let loader = Loader::for_links(&links, NeighborSampler::new([3, 3])).batch_size(10);
        loader.workers(workers).build().unwrap()
    };
    let batches = all(loader(2, 0).take(12));
    assert_eq!(batches, all(loader(2, 3).take(12)));
    let targets = batches[0].targets.links().unwrap();
    assert_eq!(
        (&targets.labels[..4], &targets.weights[..2]),
        (&[1, 0, 0, 1][..], &[0.05, 0.025][..])
    );
    assert_fails(loader(3, 0).restore(&loader(2, 0).state()), "another loader's");
}

#[test]
fn what_would_leak_is_refused() {
    let graph = timed(3, &[(0, 1, 5.0)]);
    let (dataset, pair) = (Dataset::new(graph.clone()), vec![[NodeId(0), NodeId(1)]]);
    let fails = |loader: LoaderBuilder, cause| {
        assert_fails(
            loader.workers(0).build().and_then(|mut all| all.take(1).next().unwrap()),
            cause,
        )
    };
    fails(Loader::builder(&dataset, Everything).times(vec![1.0; 3]), "does not heed");
    let neighbors = |dataset| Loader::builder(dataset, NeighborSampler::new([2]));
    fails(neighbors(&dataset).times(vec![1.0, f64::NAN, 1.0]), "seed 1 has no finite query time");
    fails(neighbors(&dataset).times(vec![1.0]), "1 query times for 3 seeds");
    fails(Loader::builder(&dataset, NeighborSampler::most_recent([2])), "needs times");

    let (links, untimed) = (Links::new(star(2).graph(), 0, pair).unwrap(), star(2));
    fails(neighbors(&untimed).times(vec![1.0; 3]), "relation `edge` has no times");
    let timeless = NeighborSampler::new([2]).with_timeless("edge");
    assert_eq!(first(Loader::builder(&untimed, timeless).times(vec![1.0; 3])).sampled.edges, 4);
    let precomputed =
        Loader::for_links(&links, NeighborSampler::new([2])).input(InputKind::Precomputed);
    fails(precomputed, "would show the links");
    let parts = ClusterSampler::new(links.graph(), Partition::from_assignment([0, 0, 1]).unwrap());
    fails(Loader::for_links(&links, parts.unwrap()), "starts from nodes");
}

#[test]
fn by_default_a_batch_hides_at_most_a_quarter_of_the_links() {
    let split = LinkSplit::new(star(50).graph(), 0, [0.8, 0.1, 0.1], 0, None).unwrap();
    let mut loader = Loader::for_links(&split.train, NeighborSampler::new([3])).build().unwrap();
    let sizes: Vec<_> = all(loader.epoch(0)).iter().map(|batch| scored(batch, 1).len()).collect();
    assert_eq!(sizes, [10; 4]);
}
