use graphfeed_graph::{Edges, Graph, GraphBuilder, NodeId, NodeType, random};
use graphfeed_sample::{NeighborSampler, Scratch, Seeds, draw};
use proptest::prelude::*;

use crate::support::*;

/// Leaves `1..=weights.len()` all sending to node 0.
fn star(weights: &[f32]) -> Graph {
    let pairs = (1..=weights.len() as u32).map(|leaf| (leaf, 0));
    plain(weights.len() + 1, Edges::from_pairs(pairs).with_weights(weights.to_vec()))
}

/// The sorted sources of node 0, for each of many batches.
fn picks(sampler: &NeighborSampler, graph: &Graph, batches: u64) -> Vec<Vec<u32>> {
    let mut scratch = Scratch::default();
    let pick = |step| {
        let batch = sample(sampler, graph, nodes(&[0]), step, &mut scratch).unwrap();
        sorted(
            global_pairs(batch.nodes(), batch.blocks()[0].edges())
                .iter()
                .map(|pair| pair.0)
                .collect(),
        )
    };
    (0..batches).map(pick).collect()
}

fn leaf_pairs(leaves: u32) -> impl Iterator<Item = (u32, u32)> {
    (1..=leaves).flat_map(move |a| (a + 1..=leaves).map(move |b| (a, b)))
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn each_hop_draws_real_distinct_edges_for_every_node_so_far(
        pairs in any_pairs(15),
        seeds in Just((0..15u32).collect::<Vec<_>>()).prop_shuffle(),
        fanouts in prop::collection::vec(-1..5, 1..4),
    ) {
        let graph = plain(15, Edges::from_pairs(pairs.clone()).with_ids());
        let sampler = NeighborSampler::new(fanouts.clone()).with_edge_ids();
        let batch = sample(&sampler, &graph, nodes(&seeds[..3]), 0, &mut Scratch::default()).unwrap();
        prop_assert_eq!(NodeId::rows(batch.outputs(NodeType(0))), &seeds[..3]);
        prop_assert!(sorted(batch.nodes().to_vec()).is_sorted_by(|a, b| a < b));
        for (block, &fanout) in batch.blocks().iter().rev().zip(&fanouts) {
            let (edges, ids) = (block.edges(), block.edges().ids().unwrap());
            let by_id: Vec<_> = ids.iter().map(|&id| pairs[id as usize]).collect();
            prop_assert_eq!(global_pairs(batch.nodes(), edges), by_id);
            prop_assert!(sorted(ids.to_vec()).is_sorted_by(|a, b| a < b));
            for (range, node) in edges.ranges().zip(batch.nodes()) {
                let degree = pairs.iter().filter(|pair| pair.1 == node.0).count();
                prop_assert_eq!(range.len(), degree.min(fanout as usize));
            }
            let is_read = |row: usize| edges.sources().iter().any(|source| source.index() == row);
            prop_assert!((edges.destinations()..edges.source_rows()).all(is_read));
        }
    }
}

#[test]
fn sampling_follows_edges_backward() {
    let graph = directed(2, &[(0, 1)]);
    let from = |seed| {
        sample(&NeighborSampler::new([5]), &graph, nodes(&[seed]), 0, &mut Scratch::default())
            .unwrap()
    };
    assert_eq!(from(1).nodes(), [NodeId(1), NodeId(0)]);
    assert_eq!((from(0).nodes(), from(0).edge_count()), (&[NodeId(0)][..], 0));
}

#[test]
fn the_first_fanout_is_the_seeds_own() {
    let tree: Vec<_> = (1..111).map(|child| (child, (child - 1) / 10)).collect();
    let batch = sample(
        &NeighborSampler::new([2, 3]),
        &directed(111, &tree),
        nodes(&[0]),
        0,
        &mut Scratch::default(),
    );
    let edges: Vec<_> = batch.unwrap().blocks().iter().map(|block| block.edges().edges()).collect();
    assert_eq!(edges, [9, 2]);
}

#[test]
fn all_pairs_are_equally_likely() {
    let outcomes = picks(&NeighborSampler::new([2]), &star(&[1.0; 4]), 60_000);
    assert_distributed(outcomes, leaf_pairs(4).map(|(a, b)| (vec![a, b], 1.0)));
}

#[test]
fn a_hub_is_unbiased_at_small_and_large_fanouts() {
    let hub = star(&[1.0; 5000]);
    for (fanout, batches) in [(3, 20_000), (300, 200)] {
        let outcomes = picks(&NeighborSampler::new([fanout]), &hub, batches);
        assert!(
            outcomes
                .iter()
                .all(|leaves| leaves.len() == fanout as usize && leaves.is_sorted_by(|a, b| a < b))
        );
        assert_distributed(
            outcomes.concat().iter().map(|leaf| (leaf - 1) / 100),
            (0..50).map(|bin| (bin, 1.0)),
        );
    }
}

#[test]
fn positions_past_32_bits_are_exact() {
    let (start, mut rng, mut out) = (5 << 32, random::stream(0, "test", &[]), Vec::new());
    (0..3000).for_each(|_| draw::distinct(&mut rng, start..start + (3 << 32), 2, &mut out));
    assert_distributed(out.iter().map(|position| position >> 32), (5..8).map(|high| (high, 1.0)));
}

#[test]
fn replacement_draws_independently() {
    let weights = [1.0, 0.0, 3.0];
    let graph = star(&weights);
    let uniform = picks(&NeighborSampler::with_replacement([5]), &graph, 4000);
    assert!(uniform.iter().all(|leaves| leaves.len() == 5));
    assert_distributed(uniform.concat(), (1..=3).map(|leaf| (leaf, 1.0)));
    let weighted =
        picks(&NeighborSampler::with_replacement([2]).by_weight(&graph).unwrap(), &graph, 10_000);
    assert_distributed(weighted, [(vec![1, 1], 1.0), (vec![1, 3], 6.0), (vec![3, 3], 9.0)]);
}

#[test]
fn weighted_draws_follow_the_weights_that_are_left() {
    let graph = star(&[1.0, 2.0, 3.0, 4.0, 0.0]);
    let chance = |a: f64, b: f64| a * b / (10.0 - a) + a * b / (10.0 - b);
    let outcomes = picks(&NeighborSampler::new([2]).by_weight(&graph).unwrap(), &graph, 40_000);
    assert_distributed(
        outcomes,
        leaf_pairs(4).map(|(a, b)| (vec![a, b], chance(a.into(), b.into()))),
    );

    // The small weights vanish in any sum with the first.
    let skewed = star(&[1e30, 1.0, 0.0, 3.0]);
    let sampler = |fanout| NeighborSampler::new([fanout]).by_weight(&skewed).unwrap();
    assert_distributed(picks(&sampler(2), &skewed, 10_000), [(vec![1, 2], 1.0), (vec![1, 4], 3.0)]);
    assert_eq!(picks(&sampler(9), &skewed, 1), [[1, 2, 4]]);
}

#[test]
fn labor_keeps_each_neighbour_by_chance_and_shares_its_choices() {
    let outcomes = picks(&NeighborSampler::labor([1]), &star(&[1.0; 3]), 30_000);
    let subset = |bits: u32| (1..=3).filter(|leaf| bits >> (leaf - 1) & 1 == 1).collect::<Vec<_>>();
    assert_distributed(
        outcomes,
        (0..8).map(|bits| (subset(bits), 0.5f64.powi(bits.count_ones() as i32))),
    );

    let all_to_twenty: Vec<_> = (20..220).flat_map(|u| (0..20).map(move |v| (u, v))).collect();
    let (graph, seeds) = (directed(220, &all_to_twenty), Vec::from_iter(0..20));
    let batch =
        sample(&NeighborSampler::labor([10]), &graph, nodes(&seeds), 0, &mut Scratch::default())
            .unwrap();
    assert_eq!(batch.edge_count(), 20 * (batch.node_count() - 20));
}

#[test]
fn a_graph_too_large_for_a_flat_table_is_numbered_alike() {
    let pairs: Vec<_> =
        (0..20_000u32).map(|edge| (edge.wrapping_mul(2_654_435_761) % 3001, edge % 3001)).collect();
    let (small, large) = (directed(3001, &pairs), directed((1 << 24) + 1, &pairs));
    let (sampler, mut scratch) = (NeighborSampler::new([3, 3, 3, 3]), Scratch::default());
    for step in 0..5 {
        let seeds = Vec::from_iter(0..1 + 30 * (step as u32 % 3));
        let expected =
            sample(&sampler, &small, nodes(&seeds), step, &mut Scratch::default()).unwrap();
        assert_eq!(sample(&sampler, &large, nodes(&seeds), step, &mut scratch).unwrap(), expected);
    }
}

#[test]
fn a_typed_graph_is_sampled_along_every_relation() {
    let graph = GraphBuilder::new().nodes("user", 3).unwrap().nodes("item", 2).unwrap();
    let graph = graph.edges("user", "buys", "item", Edges::from_pairs([(2, 1)])).unwrap();
    let graph = graph
        .edges("user", "follows", "user", Edges::from_pairs([(0, 2), (1, 0)]))
        .unwrap()
        .build();
    let seeds = Seeds::Nodes(NodeType(1), &[NodeId(1)]);
    let batch =
        sample(&NeighborSampler::new([-1, -1]), &graph, seeds, 0, &mut Scratch::default()).unwrap();
    assert_eq!(batch.nodes_of(NodeType(0)), [NodeId(2), NodeId(0)]);
    assert_eq!((&batch.blocks()[0].destinations[..], batch.edge_count()), (&[1, 1][..], 3));
}

#[test]
fn bad_seeds_and_settings_are_errors() {
    let graph = directed(3, &[(0, 1)]);
    let run =
        |sampler, seeds: &[u32]| sample(&sampler, &graph, nodes(seeds), 0, &mut Scratch::default());
    assert_fails(run(NeighborSampler::new([1]), &[1, 2, 1]), "node 1 is a seed twice");
    assert_fails(run(NeighborSampler::new([1]), &[3]), "a seed is 3");
    assert_fails(run(NeighborSampler::new([0; 0]), &[0]), "at least one fan-out");
    assert_fails(run(NeighborSampler::new([1]).with_edge_ids(), &[0]), "no edge ids");
    assert_fails(run(NeighborSampler::with_replacement([i32::MAX]), &[0, 1]), "over the limit");
    assert_fails(NeighborSampler::new([1]).by_weight(&graph), "no weights");
    assert_fails(NeighborSampler::new([1]).by_weight(&star(&[-1.0])), "weight -1");
}
