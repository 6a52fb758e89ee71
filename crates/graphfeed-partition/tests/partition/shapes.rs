use std::{env, process::Command};

use graphfeed_graph::Graph;
use graphfeed_partition::{Partition, partition};
use proptest::{
    prelude::*,
    test_runner::{Config, RngSeed},
};

use crate::{graph, grid, into};

#[track_caller]
fn balanced(graph: &Graph, parts: usize) -> Partition {
    let found = partition(graph, &into(parts)).unwrap();
    assert_eq!((found.parts(), found.order().len()), (parts, graph.nodes()));
    let mean = graph.nodes() as f64 / parts as f64;
    let allowed = (0.9 * mean - 1.0).max(1.0)..=(1.03 * mean + 1e-9).max(mean.ceil());
    for part in 0..parts {
        let members = found.members(part);
        assert!(allowed.contains(&(members.len() as f64)), "{} of {mean}", members.len());
        assert!(members.is_sorted_by(|a, b| a < b));
        assert!(members.iter().all(|node| found.assignment()[node.index()] == part as u32));
    }
    found
}

#[test]
fn awkward_shapes_give_balanced_parts() {
    let n = 3000;
    let shapes = [
        graph(n, (1..n).map(|leaf| (0, leaf))),
        graph(n, (1..n).map(|node| (node - 1, node))),
        graph(n, []),
        graph(n, [(5, 6)]),
        graph(n, (0..n).map(|node| (node, node))),
        graph(n, (0..n).map(|node| (node, node ^ 1))),
        graph(n, (1..n).map(|node| (node, node.isqrt() - 1))),
        graph(n, (1..n).map(|node| (node, if node < 1000 { 0 } else { node - 1 }))),
        graph(200, (0..200 * 200).map(|pair| (pair / 200, pair % 200))),
    ];
    for shape in &shapes {
        let nodes = shape.nodes();
        for parts in [1, 2, 3, 7, nodes / 40, nodes / 16, nodes / 3, nodes - 1, nodes] {
            balanced(shape, parts);
        }
    }
}

/// The test harness cannot capture what C prints, so this reads another process's output.
#[test]
fn metis_prints_nothing() {
    let tests = ["shapes::awkward_shapes_give_balanced_parts", "shapes::any_graph_is_balanced"];
    let run = Command::new(env::current_exe().unwrap()).arg("-q").args(tests).output().unwrap();
    let printed = String::from_utf8(run.stdout).unwrap();
    let harness =
        |line: &str| line.starts_with("running 2 ") || line.starts_with("test result: ok");
    assert!(run.status.success(), "{printed}");
    assert!(printed.lines().all(|line| harness(line) || line.len() <= 2), "{printed}");
}

#[test]
fn loops_repeats_and_directions_are_safe() {
    let repeats = [(0, 1), (1, 0)].repeat(3);
    let messy = graph(4, repeats.into_iter().chain([(0, 0), (1, 2), (2, 3), (3, 2)]));
    assert_eq!(balanced(&messy, 2).edge_cut(&messy), 0.1);
}

#[test]
fn few_edges_are_cut() {
    // Squares would cut 3.8% and 24% of this grid; parts drawn at random nearly all of it.
    let grid = grid(80);
    assert!(balanced(&grid, 16).edge_cut(&grid) < 0.06);
    assert!(balanced(&grid, 400).edge_cut(&grid) < 0.35);
    assert!(balanced(&grid, 1600).edge_cut(&grid) < 0.7);
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_graph_is_balanced(
        nodes in 1u32..500,
        hubs in 1u32..500,
        part_size in 1u32..50,
        ends in prop::collection::vec(any::<(u32, u32)>(), 0..900),
    ) {
        let edges: Vec<_> = ends.iter().map(|(u, v)| (u % nodes, v % hubs % nodes)).collect();
        let random = graph(nodes, edges.clone());
        let found = balanced(&random, nodes.div_ceil(part_size) as usize);
        let part = |node: u32| found.assignment()[node as usize];
        let cut = edges.iter().filter(|&&(u, v)| part(u) != part(v)).count();
        prop_assert_eq!(found.edge_cut(&random), cut as f64 / edges.len().max(1) as f64);
    }
}
