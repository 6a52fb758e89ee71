use std::{env, process::Command};

use graphfeed_graph::{Graph, NodeId};
use graphfeed_partition::{Method, Partition, PartitionOptions, partition};
use proptest::{
    prelude::*,
    test_runner::{Config, RngSeed},
};

use crate::{METHODS, by, graph, grid};

#[track_caller]
fn balanced(graph: &Graph, options: &PartitionOptions) -> Partition {
    let (found, parts) = (partition(graph, options).unwrap(), options.parts.unwrap());
    assert_eq!((found.parts(), found.order().len()), (parts, graph.nodes()));
    let mean = graph.nodes() as f64 / parts as f64;
    let allowed = (0.96 * mean - 1e-9).min(mean.floor())..=(1.03 * mean + 1e-9).max(mean.ceil());
    for part in 0..parts {
        let members = found.members(part);
        assert!(allowed.contains(&(members.len() as f64)), "{} of {mean}", members.len());
        assert!(members.is_sorted_by(|a, b| a < b));
        assert!(members.iter().all(|node| found.assignment()[node.index()] == part as u32));
    }
    found
}

fn awkward_shapes(n: u32) -> [Graph; 9] {
    [
        graph(n, (1..n).map(|leaf| (0, leaf))),
        graph(n, (1..n).map(|node| (node - 1, node))),
        graph(n, []),
        graph(n, [(5, 6)]),
        graph(n, (0..n).map(|node| (node, node))),
        graph(n, (0..n).map(|node| (node, node ^ 1))),
        graph(n, (1..n).map(|node| (node, node.isqrt() - 1))),
        graph(n, (1..n).map(|node| (node, if node < n / 3 { 0 } else { node - 1 }))),
        graph(200, (0..200 * 200).map(|pair| (pair / 200, pair % 200))),
    ]
}

#[test]
fn awkward_shapes_give_balanced_parts() {
    // The fast method only shrinks graphs of more than 4000 nodes.
    for (method, n) in [(Method::Metis, 3000), (Method::Fast, 6000)] {
        for shape in &awkward_shapes(n) {
            let nodes = shape.nodes();
            for parts in [1, 2, 3, 7, nodes / 40, nodes / 16, nodes / 3, nodes - 1, nodes] {
                balanced(shape, &by(method, parts));
            }
        }
    }
}

#[test]
fn awkward_shapes_take_any_loads() {
    for (method, shape) in METHODS.into_iter().flat_map(|m| awkward_shapes(1000).map(|s| (m, s))) {
        for (parts, marked) in [(2, 1), (12, 1), (12, 30), (60, 7), (150, 200)] {
            let balance_nodes = (0..marked).map(NodeId).collect();
            let options = by(method, parts);
            balanced(&shape, &PartitionOptions { balance_nodes, balance_edges: true, ..options });
        }
    }
}

/// The test harness cannot capture what C prints, so this reads another process's output.
#[test]
fn metis_prints_nothing() {
    let tests = ["shapes::awkward_shapes", "shapes::any_graph_is_balanced"];
    let run = Command::new(env::current_exe().unwrap()).arg("-q").args(tests).output().unwrap();
    let printed = String::from_utf8(run.stdout).unwrap();
    let harness = |line: &str| {
        ["running 3 ", "has been running", "test result: ok"].iter().any(|own| line.contains(own))
    };
    assert!(run.status.success(), "{printed}");
    assert!(printed.lines().all(|line| harness(line) || line.len() <= 3), "{printed}");
}

#[test]
fn loops_repeats_and_directions_are_safe() {
    let repeats = [(0, 1), (1, 0)].repeat(3);
    let messy = graph(4, repeats.into_iter().chain([(0, 0), (1, 2), (2, 3), (3, 2)]));
    for method in METHODS {
        assert_eq!(balanced(&messy, &by(method, 2)).edge_cut(&messy), 0.1);
    }
}

#[test]
fn few_edges_are_cut() {
    // Squares would cut 3.8%, 24% and 49% of this grid; parts drawn at random nearly all of it.
    let grid = grid(80);
    for method in METHODS {
        for (parts, most) in [(16, 0.06), (400, 0.35), (1600, 0.7)] {
            let cut = balanced(&grid, &by(method, parts)).edge_cut(&grid);
            assert!(cut < most, "{method:?} cuts {cut} for {parts} parts");
        }
    }
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_graph_is_balanced(
        nodes in 1u32..500,
        hubs in 1u32..500,
        part_size in 1u32..50,
        ends in prop::collection::vec(any::<(u32, u32)>(), 0..900),
        method in prop::sample::select(&METHODS),
        marked in prop::collection::vec(any::<u32>(), 0..3),
        balance_edges in prop::bool::weighted(0.3),
    ) {
        let edges: Vec<_> = ends.iter().map(|(u, v)| (u % nodes, v % hubs % nodes)).collect();
        let random = graph(nodes, edges.clone());
        let options = by(method, nodes.div_ceil(part_size) as usize);
        let balance_nodes = marked.iter().map(|node| NodeId(node % nodes)).collect();
        let found = balanced(&random, &PartitionOptions { balance_nodes, balance_edges, ..options });
        let part = |node: u32| found.assignment()[node as usize];
        let cut = edges.iter().filter(|&&(u, v)| part(u) != part(v)).count();
        prop_assert_eq!(found.edge_cut(&random), cut as f64 / edges.len().max(1) as f64);
    }
}
