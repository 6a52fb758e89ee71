//! Typed queries, walks and negatives.
//!
//! They run on the plain graph at `GRAPHFEED_BENCH_GRAPH`, or else on a generated one.

mod negatives;
mod queries;
mod walks;

use std::{env, sync::LazyLock};

use graphfeed::{
    datasets::{DatasetConfig, Generator, load},
    graph::{Edges, Graph, GraphBuilder, INPUT_FEATURE, NodeId, Table, random},
};
use rand::RngExt;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

static GRAPH: LazyLock<Graph> = LazyLock::new(|| {
    let generate = Some(Generator { nodes: 200_000, ..Generator::default() });
    let generated = DatasetConfig { generate, ..DatasetConfig::default() };
    let config = env::var_os("GRAPHFEED_BENCH_GRAPH").map_or(generated, DatasetConfig::at);
    load(&config, 0).unwrap().dataset.graph().clone()
});

/// The same edges, each with a weight that is also its feature.
static WEIGHTED: LazyLock<Graph> = LazyLock::new(|| {
    let rng = &mut random::stream(0, "weights", &[]);
    let weights: Vec<f32> = (0..GRAPH.edges()).map(|_| rng.random_range(0.1..10.0)).collect();
    let edges = Edges::new(GRAPH.plain().unwrap().incoming().clone())
        .with_weights(weights.clone())
        .with_feature(INPUT_FEATURE, Table::new(weights, 1).unwrap());
    GraphBuilder::plain(GRAPH.nodes(), edges.unwrap()).unwrap().build()
});

fn random_nodes(count: usize) -> Vec<NodeId> {
    let (rng, nodes) = (&mut random::stream(0, "nodes", &[]), GRAPH.nodes() as u32);
    (0..count).map(|_| NodeId(rng.random_range(0..nodes))).collect()
}

fn main() {
    divan::Divan::default().sample_count(20).config_with_args().main();
}
