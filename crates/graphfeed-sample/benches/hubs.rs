//! Times one thread's batches on the graph at `GRAPHFEED_BENCH_GRAPH`, which must have weights.
//!
//! Run it on both graphs of `benches/hubs.py`, to see what hubs cost.

use std::{env, sync::LazyLock};

use divan::{Bencher, counter::ItemsCount};
use graphfeed_datasets::{DatasetConfig, load};
use graphfeed_graph::{
    Graph, NodeId,
    random::{self, Rng},
};
use graphfeed_sample::{
    LinkSplit, NegativeDraw, NeighborSampler, Result, SaintDraw, SaintSampler, Sampler, Scratch,
    Seeds, Subgraph, draw,
};

const KINDS: [&str; 3] = ["uniform", "weighted", "labor"];

static GRAPH: LazyLock<Graph> = LazyLock::new(|| {
    let path = env::var_os("GRAPHFEED_BENCH_GRAPH").expect("GRAPHFEED_BENCH_GRAPH is set");
    let config = DatasetConfig { path: Some(path.into()), ..Default::default() };
    load(&config, 0).expect("the graph can be read").dataset.graph().clone()
});

fn main() {
    divan::main();
}

fn sampler(kind: &str, graph: &Graph, fanouts: &[i32]) -> NeighborSampler {
    let fanouts = fanouts.iter().copied();
    match kind {
        "weighted" => NeighborSampler::new(fanouts).by_weight(graph).expect("it has weights"),
        "labor" => NeighborSampler::labor(fanouts),
        _ => NeighborSampler::new(fanouts),
    }
}

fn some_of(all: usize, count: usize, rng: &mut Rng) -> Vec<u32> {
    let mut picks = Vec::new();
    draw::distinct(rng, 0..all as u64, count, &mut picks);
    picks.into_iter().map(|pick| pick as u32).collect()
}

/// The first batch builds what is built on first use, and its edges stand for every batch's.
fn time(bencher: Bencher, batch: impl Fn(&mut Rng, &mut Scratch) -> Result<Subgraph>) {
    let (mut rng, mut scratch) = (random::stream(0, "bench", &[]), Scratch::default());
    let mut edges = || batch(&mut rng, &mut scratch).expect("the batch is valid").edge_count();
    bencher.counter(ItemsCount::new(edges())).bench_local(edges);
}

fn time_links(bencher: Bencher, kind: &str, graph: &Graph, count: usize) {
    let split = LinkSplit::new(graph, 0, [1.0, 0.0, 0.0], 0, None).expect("it has links");
    let links = split.train.with_negatives(1, NegativeDraw::Uniform).expect("it has negatives");
    let sampler = sampler(kind, links.graph(), &[15, 10]);
    time(bencher, |rng, scratch| {
        let drawn = links.draw(&some_of(links.len(), count, rng), rng)?;
        sampler.sample(links.graph(), Seeds::Set(&links.seeds(&drawn)?.0), rng, scratch)
    });
}

#[divan::bench(args = KINDS)]
fn nodes(bencher: Bencher, kind: &str) {
    let sampler = sampler(kind, &GRAPH, &[15, 10, 5]);
    time(bencher, |rng, scratch| {
        let seeds = Vec::from_iter(some_of(GRAPH.nodes(), 1024, rng).into_iter().map(NodeId));
        sampler.sample(&GRAPH, seeds.as_slice().into(), rng, scratch)
    });
}

#[divan::bench(args = KINDS)]
fn links(bencher: Bencher, kind: &str) {
    time_links(bencher, kind, &GRAPH, 1024);
}

#[divan::bench(args = KINDS)]
fn timed_links(bencher: Bencher, kind: &str) {
    let sent = |u: NodeId, v: NodeId, _| f64::from(random::value_at(0, (u.0 ^ v.0).into()) as u32);
    time_links(bencher, kind, &GRAPH.map_relations(|_, edges| edges.retimed(sent)), 64);
}

#[divan::bench]
fn saint(bencher: Bencher) {
    let walks = SaintDraw::Walks { roots: 3000, length: 2 };
    let sampler = SaintSampler::new(&GRAPH, walks, 1, 0).expect("the graph is plain");
    time(bencher, |rng, scratch| sampler.sample(&GRAPH, Seeds::Units(&[0]), rng, scratch));
}
