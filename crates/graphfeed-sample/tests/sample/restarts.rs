//! Walks with restart, and PinSAGE on top of them.

use std::collections::BTreeMap;

use graphfeed_graph::{Edges, Graph, GraphBuilder, NodeId, NodeType};
use graphfeed_sample::{
    Frequent, PinSageSampler, RestartOptions, RestartWalker, Scratch, Stride, Traces,
};
use proptest::prelude::*;

use crate::support::{
    any_pairs, assert_distributed, assert_fails, directed, global_pairs, nodes, on_threads, plain,
    sample, seeded,
};

fn restarting(probability: f64, total_length: usize) -> RestartOptions {
    RestartOptions { probability, total_length, ..RestartOptions::default() }
}

/// For each start, its traces.
fn traces(graph: &Graph, starts: &[u32], options: &RestartOptions) -> Vec<Vec<Vec<u32>>> {
    let Traces { counts, lengths, nodes } = RestartWalker::new(graph, options)
        .unwrap()
        .traces(bytemuck::cast_slice(starts), 0)
        .unwrap();
    assert_eq!(counts.iter().sum::<u32>() as usize, lengths.len());
    assert_eq!(lengths.iter().sum::<u32>() as usize, nodes.len());
    let mut nodes = nodes.iter().map(|node| node.0);
    let mut traces = lengths.iter().map(|&length| nodes.by_ref().take(length as usize).collect());
    counts.iter().map(|&count| traces.by_ref().take(count as usize).collect()).collect()
}

/// Items 0 to 2 have the typed ids 2 to 4. Item 2 leads nowhere.
fn shop() -> Graph {
    let builder = GraphBuilder::new().nodes("user", 2).unwrap().nodes("item", 3).unwrap();
    let builder = builder
        .edges("user", "buys", "item", Edges::from_pairs([(0, 0), (0, 1), (1, 1), (1, 2)]))
        .unwrap();
    builder
        .edges("item", "sold", "user", Edges::from_pairs([(0, 0), (1, 0), (1, 1)]))
        .unwrap()
        .build()
}

#[test]
fn every_seed_ends() {
    let edge = directed(2, &[(0, 1)]);
    assert_eq!(traces(&edge, &[0, 1], &restarting(0.1, 3)), [vec![vec![1]; 3], vec![]]);
    let two_hops = RestartOptions { stride: Stride::TwoHops, ..restarting(0.1, 3) };
    assert!(traces(&edge, &[0], &two_hops)[0].is_empty());
    let cycle = directed(3, &[(0, 1), (1, 2), (2, 0)]);
    assert_eq!(traces(&cycle, &[0], &restarting(0.0, 4)), [[[1, 2, 0, 1]]]);
    assert_eq!(traces(&cycle, &[0], &restarting(1.0, 2)), [[[1], [1]]]);
}

#[test]
fn lengths_are_geometric_and_steps_follow_the_weights() {
    let edges =
        Edges::from_pairs([(0, 0), (0, 1), (1, 0), (1, 1)]).with_weights(vec![1.0, 3.0, 1.0, 0.0]);
    let (graph, options) =
        (plain(2, edges), RestartOptions { weighted: true, ..restarting(0.3, 60) });
    let all = traces(&graph, &[0; 2000], &options).concat();
    let chance =
        |length: usize| 0.7f64.powi(length as i32 - 1) * if length < 10 { 0.3 } else { 1.0 };
    assert_distributed(
        all.iter().map(|trace| trace.len().min(10)),
        (1..=10).map(|length| (length, chance(length))),
    );
    let openings = all.iter().filter_map(|trace| trace.first_chunk().copied());
    assert_distributed(openings, [([0, 0], 1.0), ([0, 1], 3.0), ([1, 0], 12.0)]);
}

#[test]
fn two_hops_record_only_the_seeds_side() {
    let found = traces(
        &shop(),
        &[1, 3],
        &RestartOptions { stride: Stride::TwoHops, ..restarting(1.0, 9000) },
    );
    assert_eq!((found[0].len(), found[1].len()), (9000, 9000));
    assert_distributed(found[0].concat(), [(0, 1.0), (1, 1.0)]);
    assert_distributed(found[1].concat(), [(2, 1.0), (3, 2.0), (4, 1.0)]);
    let stride = Stride::Metapath(vec!["user".into(), "item".into()]);
    let named = traces(&shop(), &[1, 3], &RestartOptions { stride, ..restarting(1.0, 9000) });
    assert_eq!((named[0].len(), &named[1]), (0, &found[1]));
}

#[test]
fn threads_change_nothing() {
    let starts: Vec<_> = (0..1000).map(|start| start % 5).collect();
    let run = |threads| on_threads(threads, || traces(&shop(), &starts, &restarting(0.2, 30)));
    assert_eq!(run(1), run(5));
}

#[test]
fn bad_settings_are_errors() {
    let run = |options| RestartWalker::new(&shop(), &options)?.traces(&vec![NodeId(0); 1 << 20], 0);
    for bad in [-0.1, 1.1, f64::NAN] {
        assert_fails(run(restarting(bad, 1)), "must be 0 to 1");
    }
    assert_fails(run(restarting(0.5, 0)), "must be 1 to");
    assert_fails(run(restarting(0.5, 1 << 30)), "could not allocate");
    assert_fails(
        run(RestartOptions {
            frequent: Some(Frequent { nodes: 1, visits: 0 }),
            ..restarting(0.5, 1)
        }),
        "1 visit",
    );
    assert_fails(
        PinSageSampler::new(&shop(), NodeType(1), [2], &restarting(0.5, 9)),
        "back to `item`",
    );
}

#[test]
fn pinsage_keeps_the_most_visited_and_breaks_ties_by_id() {
    // From 3, the one trace is 2, 1, 0, 4, 3, 2, 1.
    let cycle = directed(5, &[(4, 3), (3, 2), (2, 1), (1, 0), (0, 4)]);
    let sampler = PinSageSampler::new(&cycle, NodeType(0), [3, 1], &restarting(0.0, 7)).unwrap();
    let batch = sample(&sampler, &cycle, nodes(&[3]), 0, &mut Scratch::default()).unwrap();
    let [outer, inner] = [0, 1].map(|layer| batch.blocks()[layer].edges());
    assert_eq!(global_pairs(batch.nodes(), inner), [(1, 3), (2, 3), (0, 3)]);
    assert_eq!(*inner.edge_weights(), [2.0, 2.0, 1.0]);
    assert_eq!(global_pairs(batch.nodes(), outer), [(1, 3), (0, 1), (0, 2), (3, 0)]);
    let all = sampler.neighborhoods(0).unwrap();
    assert_eq!((all.rows(), NodeId::rows(all.neighbors(NodeId(3)))), (5, &[0, 1, 1, 2, 2][..]));
}

#[test]
fn pinsage_links_items_through_users() {
    let options = RestartOptions { stride: Stride::TwoHops, ..restarting(1.0, 4000) };
    let sampler = PinSageSampler::new(&shop(), NodeType(1), [5], &options).unwrap();
    let batch =
        sample(&sampler, &directed(3, &[]), nodes(&[1, 2]), 0, &mut Scratch::default()).unwrap();
    let edges = batch.blocks()[0].edges();
    let (pairs, weights) = (global_pairs(batch.nodes(), edges), edges.edge_weights());
    let visits =
        pairs.iter().zip(weights.iter()).flat_map(|(&pair, &count)| vec![pair; count as usize]);
    assert_distributed(visits, [((0, 1), 1.0), ((1, 1), 2.0), ((2, 1), 1.0)]);
    assert_fails(
        sample(&sampler, &shop(), nodes(&[1]), 0, &mut Scratch::default()),
        "a plain graph of the 3 nodes",
    );
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_seed_stops_with_the_trace_that_meets_a_limit(
        pairs in any_pairs(8),
        total in 1usize..60,
        frequent in prop::option::of((1usize..4, 1usize..5)),
    ) {
        let frequent = frequent.map(|(nodes, visits)| Frequent { nodes, visits });
        let options = RestartOptions { frequent, ..restarting(0.3, total) };
        let is_enough = |traces: &[Vec<u32>]| {
            let mut counts = BTreeMap::<_, usize>::new();
            traces.iter().flatten().for_each(|node| *counts.entry(node).or_default() += 1);
            let often = |stop: Frequent| counts.values().filter(|&&count| count >= stop.visits).count() >= stop.nodes;
            counts.values().sum::<usize>() >= total || frequent.is_some_and(often)
        };
        for (start, traces) in (0..).zip(traces(&directed(8, &pairs), &[0, 1, 2], &options)) {
            prop_assert_eq!(traces.is_empty(), pairs.iter().all(|pair| pair.0 != start));
            prop_assert!(traces.is_empty() || is_enough(&traces) && !is_enough(&traces[..traces.len() - 1]));
            for trace in traces {
                prop_assert!((1..=total).contains(&trace.len()));
                prop_assert!([start].iter().chain(&trace).zip(&trace).all(|(&u, &v)| pairs.contains(&(u, v))));
            }
        }
    }
}
