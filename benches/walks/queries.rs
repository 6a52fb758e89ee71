//! An item is an id that the query is given or, if it takes none, one that it returns.

use std::sync::LazyLock;

use divan::Bencher;
use graphfeed::{
    graph::{INPUT_FEATURE, random},
    sample::{Queries, Result, TreeHop},
};
use ndarray::aview1;
use rand::RngExt;

use crate::{GRAPH, WEIGHTED};

const IDS: usize = 100_000;

static PLAIN: LazyLock<Queries> = LazyLock::new(|| Queries::new(&GRAPH));
static WITH_WEIGHTS: LazyLock<Queries> = LazyLock::new(|| Queries::new(&WEIGHTED));

fn random_ids(count: usize, below: usize) -> Vec<i64> {
    let rng = &mut random::stream(0, "ids", &[]);
    (0..count).map(|_| rng.random_range(0..below as i64)).collect()
}

/// The first call builds the query's indexes, and is not timed.
fn time<T>(bencher: Bencher, items: usize, query: impl Fn() -> Result<T>) {
    query().unwrap();
    bencher.counter(items).bench_local(|| query().unwrap());
}

fn on_nodes<T>(bencher: Bencher, count: usize, query: impl Fn(&[i64]) -> Result<T>) {
    let nodes = random_ids(count, GRAPH.nodes());
    time(bencher, count, || query(&nodes));
}

fn on_edges<T>(bencher: Bencher, query: impl Fn(&[i64]) -> Result<T>) {
    let edges = random_ids(IDS, GRAPH.edges());
    time(bencher, IDS, || query(&edges));
}

#[divan::bench]
fn summary(bencher: Bencher) {
    time(bencher, 1, || Ok(PLAIN.summary()));
}

#[divan::bench]
fn nodes(bencher: Bencher) {
    time(bencher, GRAPH.nodes(), || PLAIN.nodes("node"));
}

#[divan::bench]
fn edges(bencher: Bencher) {
    time(bencher, GRAPH.edges(), || PLAIN.edges("edge"));
}

#[divan::bench]
fn edge_ends(bencher: Bencher) {
    on_edges(bencher, |edges| PLAIN.edge_ends(edges));
}

#[divan::bench]
fn edges_between(bencher: Bencher) {
    let pairs = PLAIN.edge_ends(&random_ids(IDS, GRAPH.edges())).unwrap();
    time(bencher, IDS, || PLAIN.edges_between(pairs.view()));
}

#[divan::bench]
fn all_edges_between(bencher: Bencher) {
    let pairs = PLAIN.edge_ends(&random_ids(IDS, GRAPH.edges())).unwrap();
    time(bencher, IDS, || PLAIN.all_edges_between(pairs.view()));
}

#[divan::bench]
fn neighbors(bencher: Bencher) {
    on_nodes(bencher, IDS, |nodes| PLAIN.neighbors(nodes, "node"));
}

#[divan::bench]
fn neighbor_pairs(bencher: Bencher) {
    on_nodes(bencher, IDS, |nodes| PLAIN.neighbor_pairs(nodes, "node"));
}

/// Few nodes, because the table is as wide as the largest degree among them.
#[divan::bench]
fn neighbor_table(bencher: Bencher) {
    on_nodes(bencher, 1024, |nodes| PLAIN.neighbor_table(nodes, "node", true));
}

#[divan::bench(args = ["uniform", "weighted"])]
fn sampled_tree(bencher: Bencher, draws: &str) {
    let hops = [10, 5].map(|count| TreeHop { count, node_type: "node" });
    let weighted = draws == "weighted";
    let queries = if weighted { &WITH_WEIGHTS } else { &PLAIN };
    on_nodes(bencher, 10_000, |nodes| queries.sampled_tree(nodes, &hops, weighted, 0));
}

#[divan::bench]
fn negative_neighbors(bencher: Bencher) {
    on_nodes(bencher, IDS, |nodes| PLAIN.negative_neighbors(nodes, 5, "node", 0));
}

#[divan::bench]
fn node_features(bencher: Bencher) {
    on_nodes(bencher, IDS, |nodes| PLAIN.node_features(aview1(nodes), &[INPUT_FEATURE]));
}

#[divan::bench]
fn edge_features(bencher: Bencher) {
    on_edges(bencher, |edges| WITH_WEIGHTS.edge_features(aview1(edges), &[INPUT_FEATURE]));
}
