//! Rows so long that they are searched and not read give what reading them would.

use std::collections::BTreeSet;

use graphfeed_graph::{Edges, Graph, NodeId, NodeType, random};
use graphfeed_sample::{NegativeSampler, NeighborSampler, Scratch, SeedSet, Seeds};
use proptest::prelude::*;

use crate::support::*;

const LEAVES: u32 = 30_000;

/// Each leaf sends to the hub, node 0, at the time of its own id times 7 modulo [`LEAVES`].
fn hub(weight: impl Fn(u32) -> f32) -> Graph {
    let edges = Edges::from_pairs((1..=LEAVES).map(|leaf| (leaf, 0)));
    let edges = edges.with_times((1..=LEAVES).map(sent).collect());
    plain(LEAVES as usize + 1, edges.with_weights((1..=LEAVES).map(weight).collect()))
}

fn sent(leaf: u32) -> f64 {
    f64::from(7 * leaf % LEAVES)
}

fn hub_seed(graph: &Graph, time: Option<f64>, hidden: &[u32]) -> SeedSet {
    let mut seeds = SeedSet::new(graph, time.is_some());
    seeds.add(NodeType(0), NodeId(0), time).unwrap();
    if !hidden.is_empty() {
        seeds.hide(graph, hidden.iter().map(|&leaf| (0, NodeId(leaf), NodeId(0)))).unwrap();
    }
    seeds
}

/// The sorted sources of each of many batches.
fn picks(sampler: &NeighborSampler, graph: &Graph, seeds: &SeedSet) -> Vec<Vec<u32>> {
    let scratch = &mut Scratch::default();
    let pick = |step| {
        let batch = sample(sampler, graph, Seeds::Set(seeds), step, scratch).unwrap();
        let pairs = global_pairs(batch.nodes(), batch.blocks()[0].edges());
        sorted(pairs.iter().map(|pair| pair.0).collect())
    };
    (0..10_000).map(pick).collect()
}

#[test]
fn labor_keeps_each_visible_edge_of_a_hub_with_the_same_chance() {
    let (graph, thirds) = (hub(|_| 1.0), Vec::from_iter((3..=3000).step_by(3)));
    for (time, hidden) in [(None, &[][..]), (None, &thirds), (Some(20_000.0), &[])] {
        let is_visible = |leaf: &u32| {
            hidden.binary_search(leaf).is_err() && time.is_none_or(|time| sent(*leaf) < time)
        };
        let batches = picks(&NeighborSampler::labor([3]), &graph, &hub_seed(&graph, time, hidden));
        let all = batches.concat();
        assert!(all.iter().all(is_visible) && (29_400..30_600).contains(&all.len()));
        let bin = |bin: u32| (bin * 300 + 1..=bin * 300 + 300).filter(is_visible).count() as f64;
        let bins = (0..100).map(|at| (at, bin(at))).filter(|bin| bin.1 > 0.0);
        assert_distributed(all.iter().map(|leaf| (leaf - 1) / 300), bins);
    }
}

#[test]
fn labor_gives_a_hub_and_a_smaller_node_the_same_numbers() {
    // With a lower degree, node 1 has the higher bar: it keeps whichever of its sources the hub keeps.
    let pairs = (2..LEAVES).map(|leaf| (leaf, 0)).chain((2..1000).map(|leaf| (leaf, 1)));
    let (graph, mut shared) = (plain(LEAVES as usize, Edges::from_pairs(pairs)), 0);
    for step in 0..200 {
        let sampler = NeighborSampler::labor([20]);
        let batch =
            sample(&sampler, &graph, nodes(&[0, 1]), step, &mut Scratch::default()).unwrap();
        let kept = global_pairs(batch.nodes(), batch.blocks()[0].edges());
        for &(leaf, _) in kept.iter().filter(|&&(leaf, to)| to == 0 && leaf < 1000) {
            assert!(kept.contains(&(leaf, 1)));
            shared += 1;
        }
    }
    assert!(shared > 80);
}

#[test]
fn weighted_draws_pass_over_hidden_and_later_edges() {
    // Leaves 10, 5000 and 9000 send early, and 4000 and 8000 late.
    for heavy in [5.0, 1e30] {
        let graph = hub(|leaf| match leaf {
            10 => 1.0,
            5000 => 2.0,
            9000 => 3.0,
            4000 | 8000 => heavy,
            _ => 0.0,
        });
        let sights = [(None, &[7, 4000, 8000][..]), (Some(20_000.0), &[])];
        // Beside so heavy a hidden edge the whole row is read, so a shorter one keeps this quick.
        let keeps = |leaf: NodeId| heavy == 5.0 || leaf.0 % 1000 <= 10;
        let graph = graph.map_relations(|_, edges| edges.retained(|leaf, _| keeps(leaf)));
        for seeds in sights.map(|(time, hidden)| hub_seed(&graph, time, hidden)) {
            let chance = |a: f64, b: f64| a * b / (6.0 - a) + a * b / (6.0 - b);
            let pairs = [([10, 5000], 1.0, 2.0), ([10, 9000], 1.0, 3.0), ([5000, 9000], 2.0, 3.0)];
            let distinct = NeighborSampler::new([2]).by_weight(&graph).unwrap();
            let chances = pairs.map(|(pair, a, b)| (pair.to_vec(), chance(a, b)));
            assert_distributed(picks(&distinct, &graph, &seeds), chances);
            let repeated = NeighborSampler::with_replacement([4]).by_weight(&graph).unwrap();
            let all = picks(&repeated, &graph, &seeds).concat();
            assert_eq!(all.len(), 40_000);
            assert_distributed(all, [(10, 1.0), (5000, 2.0), (9000, 3.0)]);
        }
    }
}

#[test]
fn a_hub_that_lacks_few_nodes_draws_them_evenly() {
    for step in [50, 5000] {
        let pairs = (1..LEAVES).filter(|leaf| leaf % step > 0).map(|leaf| (0, leaf));
        let graph = plain(LEAVES as usize, Edges::from_pairs(pairs));
        let (sampler, rng) =
            (NegativeSampler::uniform(graph.plain().unwrap()), &mut random::stream(0, "test", &[]));
        let drawn = (0..1500).flat_map(|_| sampler.draw(&[NodeId(0)], 4, rng).unwrap());
        let free = (step..LEAVES).step_by(step as usize);
        assert_distributed(drawn.map(|node| node.0), free.map(|node| (node, 1.0)));
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn an_induced_subgraph_holds_every_edge_of_its_hubs(
        others in prop::collection::btree_set(2..1500u32, 0..12),
        turn in 0..14usize,
    ) {
        let copies = |leaf: u32| (0..leaf % 3).flat_map(move |_| [(leaf, 0), (leaf + 1, 1)]);
        let pairs: Vec<_> = (0..1499).flat_map(copies).chain((1..1500).map(|v| (v - 1, v))).collect();
        let members = &others | &BTreeSet::from([0, 1]);
        let mut order: Vec<_> = members.iter().copied().map(NodeId).collect();
        order.rotate_left(turn % members.len());
        let edges = Scratch::default().induced_edges(&directed(1500, &pairs), &order).unwrap();
        let inside = pairs.iter().filter(|(u, v)| members.contains(u) && members.contains(v));
        prop_assert_eq!(sorted(global_pairs(&order, &edges)), sorted(inside.copied().collect()));
    }
}
