//! An item is a pair that is certain not to be an edge.

use divan::Bencher;
use graphfeed::{
    graph::random,
    sample::{NegativeSampler, Queries},
};

use crate::{GRAPH, random_nodes};

/// As many as DGL's `global_uniform_negative_sampling` is timed with.
const PAIRS: usize = 1_000_000;

#[divan::bench]
fn pairs(bencher: Bencher) {
    let queries = Queries::new(&GRAPH);
    let draw = |seed| queries.negative_pairs("node", "node", PAIRS, seed).unwrap();
    let edges = queries.edges_between(draw(0).view()).unwrap();
    assert!(edges.iter().all(|&edge| edge == -1));
    let mut seeds = 1..;
    bencher.counter(PAIRS).bench_local(|| draw(seeds.next().unwrap()));
}

/// On one thread, as a loader's worker runs it.
fn for_sources(bencher: Bencher, sampler: NegativeSampler) {
    let (sources, mut rng) = (random_nodes(PAIRS / 5), random::stream(0, "bench", &[]));
    bencher.counter(PAIRS).bench_local(|| sampler.draw(&sources, 5, &mut rng).unwrap());
}

#[divan::bench]
fn uniform_for_sources(bencher: Bencher) {
    for_sources(bencher, NegativeSampler::uniform(GRAPH.plain().unwrap()));
}

#[divan::bench]
fn by_degree_for_sources(bencher: Bencher) {
    for_sources(bencher, NegativeSampler::by_degree(GRAPH.plain().unwrap(), 0.75).unwrap());
}
