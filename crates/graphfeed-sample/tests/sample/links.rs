use std::collections::BTreeSet;

use graphfeed_graph::{Edges, Graph, GraphBuilder, NodeId, NodeType, random};
use graphfeed_sample::{
    DrawnLinks, LinkSplit, Links, NegativeDraw, NeighborSampler, Scratch, SeedSet, Seeds,
};
use proptest::prelude::*;

use crate::support::*;

fn undirected(nodes: usize, pairs: &[(u32, u32)]) -> Graph {
    plain(nodes, Edges::from_pairs(pairs.to_vec()).undirected(true))
}

fn timed(nodes: usize, events: &[(u32, u32, f64)]) -> Graph {
    let edges = Edges::from_pairs(events.iter().map(|event| (event.0, event.1)));
    plain(nodes, edges.with_times(events.iter().map(|event| event.2).collect()))
}

fn links(graph: &Graph, pairs: &[(u32, u32)]) -> Links {
    Links::new(graph, 0, pairs.iter().map(|&(u, v)| [NodeId(u), NodeId(v)]).collect()).unwrap()
}

fn draw(links: &Links, step: u64) -> DrawnLinks {
    let all: Vec<_> = (0..links.len() as u32).collect();
    links.draw(&all, &mut random::stream(0, "test", &[step])).unwrap()
}

fn negatives(drawn: &DrawnLinks) -> Vec<(u32, u32)> {
    let negatives = drawn.pairs.iter().zip(&drawn.is_link).filter(|(_, is_link)| !**is_link);
    negatives.map(|([u, v], _)| (u.0, v.0)).collect()
}

fn edges_of(graph: &Graph, relation: usize) -> Vec<(u32, u32)> {
    let rows = graph.relations()[relation].incoming().iter();
    sorted(rows.flat_map(|(to, row)| row.iter().map(move |from| (from.0, to.0))).collect())
}

fn unordered((u, v): (u32, u32)) -> (u32, u32) {
    (u.min(v), u.max(v))
}

fn pairs_of(links: &Links) -> BTreeSet<(u32, u32)> {
    links.pairs().iter().map(|[u, v]| unordered((u.0, v.0))).collect()
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_pair_goes_to_one_side_and_only_training_pairs_stay_in_the_graph(
        pairs in any_pairs(12),
        seed in 0..99u64,
    ) {
        let all: BTreeSet<_> = pairs.iter().filter(|(u, v)| u != v).map(|&p| unordered(p)).collect();
        prop_assume!(all.len() >= 2);
        let graph = directed(12, &pairs).with_reverses();
        let split = LinkSplit::new(&graph, 0, [0.5, 0.25, 0.25], seed, None).unwrap();
        let [train, val, test] = [&split.train, &split.val, &split.test].map(pairs_of);
        prop_assert_eq!(train.len(), (all.len() as f64 / 2.0).round() as usize);
        prop_assert_eq!(train.len() + val.len() + test.len(), all.len());
        prop_assert_eq!(&(&train | &val) | &test, all);
        for side in [&split.train, &split.val, &split.test] {
            for relation in 0..graph.relations().len() {
                let mut kept = edges_of(&graph, relation);
                kept.retain(|&(u, v)| u == v || train.contains(&unordered((u, v))));
                prop_assert_eq!(edges_of(side.graph(), relation), kept);
            }
        }
    }

    #[test]
    fn a_split_by_time_keeps_the_order_and_each_time_on_one_side(
        events in prop::collection::vec((0..8u32, 8..12u32, 0..20u8), 20..60),
    ) {
        let events: Vec<_> = events.iter().map(|&(u, v, time)| (u, v, f64::from(time))).collect();
        let split = LinkSplit::new(&timed(12, &events), 0, [0.6, 0.2, 0.2], 0, None).unwrap();
        let sides = [&split.train, &split.val, &split.test].map(|side| side.times().unwrap());
        for (early, late) in [(0, 1), (0, 2), (1, 2)] {
            prop_assert!(sides[early].iter().all(|a| sides[late].iter().all(|b| a < b)));
        }
        let distinct: BTreeSet<_> = events.iter().map(|e| (e.0, e.1, e.2 as u8)).collect();
        prop_assert_eq!(sides.concat().len(), distinct.len());
    }

    #[test]
    fn training_negatives_do_not_depend_on_later_edges(
        events in prop::collection::vec((0..9u32, 0..9u32, 0..10u8), 1..50),
        by_degree: bool,
    ) {
        let events: Vec<_> = events.iter().map(|&(u, v, time)| (u, v, f64::from(time))).collect();
        let past: Vec<_> = events.iter().copied().filter(|event| event.2 <= 5.0).collect();
        let how = if by_degree { NegativeDraw::Degree } else { NegativeDraw::Uniform };
        let [with, without] = [&events, &past].map(|events| {
            // The lone edge keeps both graphs directed.
            let graph = timed(12, &[&events[..], &[(10, 11, 0.0)]].concat());
            let asked = links(&graph, &[(0, 1), (2, 3)]).at_times(vec![5.0, 3.0]).unwrap();
            draw(&asked.with_negatives(6, how).unwrap(), 0)
        });
        prop_assert_eq!(&with, &without);
        prop_assert_eq!(negatives(&with).len(), 12);
        for (at, [u, v]) in with.pairs.iter().enumerate().filter(|(at, _)| !with.is_link[*at]) {
            let is_edge = |e: &(u32, u32, f64)| (e.0, e.1) == (u.0, v.0) && e.2 <= with.times[at];
            prop_assert!(u != v && !events.iter().any(is_edge));
        }
    }
}

#[test]
fn training_negatives_may_be_held_out_pairs_and_evaluation_negatives_never_are() {
    let ring: Vec<_> = (0..8).flat_map(|u| [(u, (u + 1) % 8), (u, (u + 2) % 8)]).collect();
    let split = LinkSplit::new(&undirected(8, &ring), 0, [0.5, 0.0, 0.5], 1, None).unwrap();
    let (train, test) = (pairs_of(&split.train), pairs_of(&split.test));
    let drawn = |links: Links| -> BTreeSet<_> {
        let links = links.with_negatives(200, NegativeDraw::Uniform).unwrap();
        negatives(&draw(&links, 0)).into_iter().map(unordered).collect()
    };
    let (for_training, for_test) = (drawn(split.train), drawn(split.test));
    assert!(for_training.is_disjoint(&train) && !for_training.is_disjoint(&test));
    assert!(!for_test.is_empty() && for_test.is_disjoint(&(&train | &test)));
}

#[test]
fn the_only_free_pair_is_the_only_negative() {
    let mut clique = vec![(0, 1), (0, 2), (1, 2), (1, 3), (2, 3)];
    let almost = links(&undirected(4, &clique), &[(0, 1), (1, 2)]);
    let drawn = draw(&almost.clone().with_negatives(3, NegativeDraw::Uniform).unwrap(), 0);
    // Both ends of 1-2 are joined to every node, so it has none.
    assert_eq!((negatives(&drawn), drawn.pairs.len()), (vec![(0, 3); 3], 5));
    assert_eq!(negatives(&draw(&almost.with_negatives(0, NegativeDraw::Uniform).unwrap(), 0)), []);

    clique.push((0, 3));
    let full = links(&undirected(4, &clique), &clique);
    assert_fails(full.with_negatives(1, NegativeDraw::Degree), "has no possible negative");
    let at_once = timed(2, &[(0, 1, 1.0), (1, 0, 1.0)]);
    let full = links(&at_once, &[(0, 1)]).at_times(vec![1.0]).unwrap();
    assert_fails(full.with_negatives(1, NegativeDraw::Uniform), "has no possible negative");
}

type Pairs = [(u32, u32)];

fn shop(relations: &[(&str, &str, &str, &Pairs)]) -> Graph {
    let nodes = GraphBuilder::new().nodes("user", 5).unwrap().nodes("item", 3).unwrap();
    let add = |graph: GraphBuilder, &(from, name, to, pairs): &(_, _, _, &[_])| {
        graph.edges(from, name, to, Edges::from_pairs(pairs.to_vec())).unwrap()
    };
    relations.iter().fold(nodes, add).build()
}

#[test]
fn a_users_negative_is_the_item_that_it_lacks() {
    let graph = shop(&[("user", "buys", "item", &[(1, 0), (1, 2)])]);
    for how in [NegativeDraw::Uniform, NegativeDraw::Degree] {
        let asked = links(&graph, &[(1, 0)]).with_negatives(9, how).unwrap();
        assert_eq!(negatives(&draw(&asked, 0)), [(1, 1); 9]);
    }
}

#[test]
fn a_reverse_is_known_by_its_edges_whatever_its_name() {
    let graph = shop(&[
        ("user", "buys", "item", &[(0, 0), (1, 0), (1, 2), (3, 1)]),
        ("item", "sold_to", "user", &[(0, 0), (0, 1), (2, 1), (1, 3)]),
        ("user", "views", "item", &[(0, 0), (0, 1), (2, 2), (4, 0)]),
    ]);
    let split = |mirrors| LinkSplit::new(&graph, 0, [0.25, 0.0, 0.75], 0, mirrors);
    let found = split(None).unwrap().train;
    let sizes = [0, 1, 2].map(|relation| edges_of(found.graph(), relation).len());
    assert_eq!((found.mirrors(), sizes), (vec!["sold_to"], [1, 1, 4]));
    let named = [["views".into()], ["veiws".into()]];
    assert_eq!(split(Some(&named[0])).unwrap().train.mirrors(), ["views"]);
    assert_fails(split(Some(&named[1])), "no relation named `veiws`");
}

/// 40 users buy one of 200 items each. `other` leads from users to items, or back if `backward`.
fn buys_beside(other: impl Fn(u32, u32) -> bool, backward: bool) -> Graph {
    let all = (0..40).flat_map(|user| (0..200).map(move |item| (user, item)));
    let pairs = all.filter(|&(user, item)| other(user, item));
    let pairs = Edges::from_pairs(pairs.map(|(u, v)| if backward { (v, u) } else { (u, v) }));
    let [from, to] = if backward { ["item", "user"] } else { ["user", "item"] };
    let nodes = GraphBuilder::new().nodes("user", 40).unwrap().nodes("item", 200).unwrap();
    let buys = nodes.edges("user", "buys", "item", Edges::from_pairs((0..40).map(|u| (u, u))));
    buys.unwrap().edges(from, "views", to, pairs).unwrap().build()
}

#[test]
fn a_far_larger_relation_that_holds_the_links_loses_just_the_scored_pairs() {
    for backward in [false, true] {
        let graph =
            buys_beside(|user, item| user > 1 && (user..user + 50).contains(&item), backward);
        let split = LinkSplit::new(&graph, 0, [0.5, 0.25, 0.25], 0, None).unwrap();
        assert_eq!(split.train.mirrors(), ["views"]);
        let (held_out, mut kept) =
            (&pairs_of(&split.val) | &pairs_of(&split.test), edges_of(&graph, 1));
        kept.retain(|pair| !held_out.contains(pair));
        assert_eq!(edges_of(split.test.graph(), 1), kept);

        let train = split.train.with_negatives(5, NegativeDraw::Uniform).unwrap();
        let drawn = draw(&train, 0);
        let (seeds, _) = train.seeds(&drawn).unwrap();
        let ends = &seeds.nodes()[usize::from(!backward)];
        let hidden = seeds.visibility().hidden(1).iter();
        let hidden = hidden.map(|edge| (edge.source.0, ends[edge.destination.index()].0));
        let scored = |&(u, v): &(u32, u32)| {
            drawn.pairs.contains(&if backward { [v, u] } else { [u, v] }.map(NodeId))
        };
        kept.retain(scored);
        assert!(kept.len() > train.len(), "some negatives were viewed");
        assert_eq!(sorted(hidden.collect()), kept);
    }
}

#[test]
fn a_relation_that_holds_few_links_or_holds_them_by_chance_is_no_mirror() {
    let few = |user: u32, item: u32| item >= 150 || (user < 15 && user == item);
    let dense = |user: u32, _: u32| !user.is_multiple_of(4);
    for other in [few as fn(u32, u32) -> bool, dense, |_, _| true, |_, _| false] {
        assert!(Links::empty(&buys_beside(other, false), 0, None).unwrap().mirrors().is_empty());
    }
}

#[test]
fn within_a_type_a_mirror_may_hold_the_links_reversed_and_loops_do_not_count() {
    let links = (0..10).map(|u| (u, u + 1)).chain((0..99).map(|u| (u, u)));
    let wider = (0..90).flat_map(|u| (1..9).map(move |step| (u + step, u)));
    let graph = GraphBuilder::new().nodes("user", 99).unwrap();
    let graph = graph.edges("user", "trusts", "user", Edges::from_pairs(links)).unwrap();
    let graph = graph.edges("user", "met", "user", Edges::from_pairs(wider)).unwrap();
    let graph = graph.edges("user", "is", "user", Edges::from_pairs((0..99).map(|u| (u, u))));
    assert_eq!(Links::empty(&graph.unwrap().build(), 0, None).unwrap().mirrors(), ["met"]);
}

#[test]
fn naming_mirrors_leaves_no_reverse_in_sight() {
    let graph = shop(&[
        ("user", "buys", "item", &[(0, 0), (1, 0), (1, 2), (3, 1)]),
        ("user", "views", "item", &[(0, 0), (0, 1), (2, 2), (4, 0)]),
    ])
    .with_reverses();
    let train = |names: &[String]| {
        LinkSplit::new(&graph, 0, [0.25, 0.0, 0.75], 0, Some(names)).unwrap().train
    };
    let (unnamed, named) = (train(&[]), train(&[String::from("views")]));
    assert_eq!(unnamed.mirrors(), ["rev_buys"]);
    assert_eq!(edges_of(unnamed.graph(), 1).len(), 1);
    assert_eq!(named.mirrors(), ["rev_buys", "views", "rev_views"]);
}

#[test]
fn negatives_keep_the_end_that_gives_a_link_its_time() {
    let pairs = [(0, 1), (1, 2), (0, 4), (5, 3)];
    for graph in [directed(7, &pairs), undirected(7, &pairs)] {
        let arrivals: Vec<f64> = (0..7u8).map(f64::from).collect();
        let graph = graph.with_node_times(NodeType(0), arrivals).unwrap();
        let drawn = |pair: (u32, u32), time: f64, how: NegativeDraw| {
            let asked = links(&graph, &[pair]).at_times(vec![time]).unwrap();
            let asked = asked.with_negatives(100, how).unwrap();
            let all = (0..8).flat_map(|step| negatives(&draw(&asked, step)));
            Vec::from_iter(all.map(unordered).collect::<BTreeSet<_>>())
        };
        assert_eq!(drawn((0, 4), 4.0, NegativeDraw::Uniform), [(1, 4), (2, 4), (3, 4)]);
        assert_eq!(drawn((5, 3), 5.0, NegativeDraw::Uniform), [(0, 5), (1, 5), (2, 5), (4, 5)]);
        // Node 3 has no edge yet, and node 2 has sent none.
        let by_degree = drawn((0, 4), 4.0, NegativeDraw::Degree);
        assert!(by_degree.contains(&(1, 4)) && !by_degree.contains(&(3, 4)));
    }
}

#[test]
fn timed_negatives_follow_the_degrees_of_the_past() {
    // Before time 5, nodes 1, 2 and 3 have the degrees 1, 3 and 8; node 4 is node 0's partner.
    let mut events = vec![(9, 1, 1.0), (0, 4, 1.0), (9, 5, 5.0), (9, 1, 7.0), (0, 2, 6.0)];
    events.extend([(9, 2, 2.0); 3].into_iter().chain([(8, 3, 4.0); 8]));
    let asked = links(&timed(10, &events), &[(0, 4)]).at_times(vec![5.0]).unwrap();
    let drawn = |how| negatives(&draw(&asked.clone().with_negatives(20_000, how).unwrap(), 0));
    let chances = [(1, 1f64), (2, 3.0), (3, 8.0)].map(|(v, degree)| ((0, v), degree.powf(0.75)));
    assert_distributed(drawn(NegativeDraw::Degree), chances);
    let free = (1..10).filter(|&v| v != 4);
    assert_distributed(drawn(NegativeDraw::Uniform), free.map(|v| ((0, v), 1.0)));
}

#[test]
fn a_hop_draws_its_full_fanout_uniformly_among_the_edges_that_are_left() {
    let graph = directed(7, &[(1, 0), (2, 0), (2, 0), (3, 0), (4, 0), (5, 0), (6, 0)]);
    let mut seeds = SeedSet::new(&graph, false);
    seeds.add(NodeType(0), NodeId(0), None).unwrap();
    seeds.hide(&graph, [2, 6].map(|source| (0, NodeId(source), NodeId(0)))).unwrap();
    let (sampler, scratch) = (NeighborSampler::new([2]), &mut Scratch::default());
    let picks = (0..12_000).map(|step| {
        let batch = sample(&sampler, &graph, Seeds::Set(&seeds), step, scratch).unwrap();
        sorted(NodeId::rows(&batch.nodes()[1..]).to_vec())
    });
    let pairs = [[1, 3], [1, 4], [1, 5], [3, 4], [3, 5], [4, 5]];
    assert_distributed(picks, pairs.map(|pair| (pair.to_vec(), 1.0)));
}

#[test]
fn earlier_edges_are_drawn_uniformly_or_the_latest_first() {
    let graph = timed(7, &[(1, 0, 4.0), (2, 0, 1.0), (3, 0, 3.0), (4, 0, 5.0), (5, 0, 9.0)]);
    let mut seeds = SeedSet::new(&graph, true);
    seeds.add(NodeType(0), NodeId(0), Some(5.0)).unwrap();
    let picks = |sampler: &NeighborSampler, step| {
        let batch = sample(sampler, &graph, Seeds::Set(&seeds), step, &mut Scratch::default());
        sorted(NodeId::rows(&batch.unwrap().nodes()[1..]).to_vec())
    };
    assert_eq!(picks(&NeighborSampler::most_recent([2]), 0), [1, 3]);
    let uniform = (0..6000).map(|step| picks(&NeighborSampler::new([2]), step));
    assert_distributed(uniform, [[1, 2], [1, 3], [2, 3]].map(|pair| (pair.to_vec(), 1.0)));
}
