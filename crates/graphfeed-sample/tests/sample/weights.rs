//! An edge of weight w counts as w copies of that edge, whichever sampler drew it.

use graphfeed_graph::{Edges, Graph, NodeId, NodeType};
use graphfeed_sample::{
    Fanout, LocalEdges, NeighborSampler, Norm, Normalization, Scratch, SeedSet, Seeds, Subgraph,
};
use ndarray::Array2;
use proptest::prelude::*;

use crate::{
    norms::{assert_close, dense_block, dense_norm},
    support::*,
};

const NORMS: [Norm; 5] =
    [Norm::Mean, Norm::Symmetric, Norm::Diagonal { lambda: 0.5 }, Norm::None, Norm::Sum];
const NODES: usize = 6;

/// Source, destination, weight and time.
type Edge = (u32, u32, usize, u8);

fn weighted(edges: &[Edge]) -> Graph {
    let pairs = Edges::from_pairs(edges.iter().map(|edge| (edge.0, edge.1)))
        .with_weights(edges.iter().map(|edge| edge.2 as f32).collect())
        .with_times(edges.iter().map(|edge| edge.3.into()).collect());
    plain(NODES, pairs)
}

fn copies(edges: &[Edge], keep: impl Fn(&Edge) -> bool) -> Vec<(u32, u32)> {
    edges.iter().filter(|edge| keep(edge)).flat_map(|edge| vec![(edge.0, edge.1); edge.2]).collect()
}

fn weights_of(graph: &Graph, mut subgraph: Subgraph, norm: Norm) -> Array2<f32> {
    subgraph.locate_edges(graph).unwrap();
    Normalization::weighted(graph, norm).unwrap().apply(&mut subgraph);
    dense_block(NODES, subgraph.nodes(), subgraph.blocks()[0].edges())
}

fn everyone(graph: &Graph, time: Option<f64>) -> SeedSet {
    let mut seeds = SeedSet::new(graph, time.is_some());
    (0..NODES as u32).for_each(|node| _ = seeds.add(NodeType(0), NodeId(node), time).unwrap());
    seeds
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn whole_weights_equal_repeated_edges(
        edges in prop::collection::vec((0..6u32, 0..6u32, 0..4usize, 0..4u8), 0..40),
        norm in prop::sample::select(&NORMS),
    ) {
        let (graph, scratch) = (&weighted(&edges), &mut Scratch::default());
        let all = Vec::from_iter((0..NODES as u32).map(NodeId));
        let mut drawn = |seeds: &SeedSet| {
            sample(&NeighborSampler::new([-1]), graph, Seeds::Set(seeds), 0, scratch).unwrap()
        };
        let check = |found: Array2<f32>, keep: &dyn Fn(&Edge) -> bool| {
            assert_close(&found, &dense_norm(NODES, &copies(&edges, keep), norm), 1e-5);
        };
        check(weights_of(graph, drawn(&everyone(graph, None)), norm), &|_| true);
        check(weights_of(graph, drawn(&everyone(graph, Some(2.0))), norm), &|edge| edge.3 < 2);

        let (mut seeds, hidden) = (everyone(graph, None), [(1, 0), (2, 0), (3, 3)]);
        seeds.hide(graph, hidden.map(|(from, to)| (0, NodeId(from), NodeId(to)))).unwrap();
        check(weights_of(graph, drawn(&seeds), norm), &|edge| !hidden.contains(&(edge.0, edge.1)));

        let induced = scratch.induced_edges(graph, &all).unwrap();
        check(weights_of(graph, Subgraph::induced(all.clone(), induced), norm), &|_| true);
        let rows = Normalization::weighted(graph, norm).unwrap().neighborhoods(&all).unwrap();
        check(dense_block(NODES, &all, &rows), &|_| true);
    }
}

/// Weighing the edges that were drawn by weight would give the heaviest 0.9, and not weighing them 0.4.
#[test]
fn a_draw_by_weight_does_not_count_the_weights_twice() {
    let edges = [(1, 0, 14, 0), (2, 0, 2, 0), (3, 0, 2, 0), (4, 0, 1, 0), (5, 0, 1, 0)];
    let (graph, scratch) = (&weighted(&edges), &mut Scratch::default());
    let expected = dense_norm(NODES, &copies(&edges, |_| true), Norm::Mean);
    let samplers = [
        (NeighborSampler::with_replacement([2]), 0.015),
        (NeighborSampler::new([3]), 0.015),
        (NeighborSampler::new([5]), 1e-4),
        (NeighborSampler::with_replacement([Fanout::All]), 1e-4),
    ];
    for (sampler, tolerance) in samplers {
        let (sampler, mut sum) = (sampler.by_weight(graph).unwrap(), Array2::zeros((NODES, NODES)));
        for step in 0..4000 {
            let batch = sample(&sampler, graph, nodes(&[0]), step, scratch).unwrap();
            sum += &weights_of(graph, batch, Norm::Mean);
        }
        assert_close(&(sum / 4000.0), &expected, tolerance);
    }
}

#[test]
fn a_negative_weight_and_an_edge_that_is_not_in_the_graph_are_errors() {
    let signed = plain(3, Edges::from_pairs([(0, 1), (2, 1)]).with_weights(vec![1.0, -2.0]));
    assert_fails(Normalization::weighted(&signed, Norm::Mean), "from 2 to 1 has the weight -2");
    let invented = LocalEdges::from_pairs(&[(1, 0)], 2, 2).unwrap();
    let mut batch = Subgraph::induced(vec![NodeId(0), NodeId(1)], invented);
    assert_fails(batch.locate_edges(&signed), "an edge from 1 to 0");
}
