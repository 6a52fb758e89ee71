//! An item is a step, or for PinSAGE a seed.

use divan::Bencher;
use graphfeed::{
    graph::{Graph, NodeId, NodeType, random},
    sample::{
        Frequent, PinSageSampler, RestartOptions, RestartWalker, Sampler, Scratch, Stride,
        WalkOptions, Walker,
    },
};

use crate::{GRAPH, WEIGHTED, random_nodes};

const STARTS: usize = 10_000;

fn walk(bencher: Bencher, graph: &Graph, options: WalkOptions) {
    let (walker, starts) = (Walker::new(graph, &options).unwrap(), random_nodes(STARTS));
    let mut seeds = 0..;
    let bencher = bencher.counter(STARTS * options.length);
    bencher.bench_local(|| walker.walks(&starts, seeds.next().unwrap()).unwrap());
}

#[divan::bench]
fn uniform(bencher: Bencher) {
    walk(bencher, &GRAPH, WalkOptions::default());
}

#[divan::bench]
fn weighted(bencher: Bencher) {
    walk(bencher, &WEIGHTED, WalkOptions { weighted: true, ..WalkOptions::default() });
}

#[divan::bench(args = [(0.5, 2.0), (0.25, 0.25), (4.0, 0.5), (1e-6, 1.0), (1.0, 1e-6), (1e6, 1e6)])]
fn node2vec(bencher: Bencher, (p, q): (f64, f64)) {
    walk(bencher, &GRAPH, WalkOptions { p, q, ..WalkOptions::default() });
}

#[divan::bench]
fn weighted_node2vec(bencher: Bencher) {
    let options = WalkOptions { p: 0.5, q: 2.0, weighted: true, ..WalkOptions::default() };
    walk(bencher, &WEIGHTED, options);
}

fn restart_with(bencher: Bencher, options: RestartOptions) {
    let (walker, starts) = (RestartWalker::new(&GRAPH, &options).unwrap(), random_nodes(STARTS));
    let traces = || walker.traces(&starts, 0).unwrap();
    bencher.counter(traces().nodes.len()).bench(traces);
}

#[divan::bench(args = [Stride::OneHop, Stride::TwoHops])]
fn restart(bencher: Bencher, stride: &Stride) {
    restart_with(bencher, RestartOptions { stride: stride.clone(), ..RestartOptions::default() });
}

#[divan::bench]
fn restart_until_frequent(bencher: Bencher) {
    let frequent = Some(Frequent { nodes: 5, visits: 4 });
    restart_with(bencher, RestartOptions { frequent, ..RestartOptions::default() });
}

/// On one thread, as a loader's worker runs it.
#[divan::bench]
fn pinsage(bencher: Bencher) {
    let walks = RestartOptions::default();
    let sampler = PinSageSampler::new(&GRAPH, NodeType(0), [10, 10], &walks).unwrap();
    let seeds: Vec<_> = (0..GRAPH.nodes().min(1024) as u32).map(NodeId).collect();
    let (mut rng, mut scratch) = (random::stream(0, "bench", &[]), Scratch::default());
    let sample = || sampler.sample(&GRAPH, seeds[..].into(), &mut rng, &mut scratch).unwrap();
    bencher.counter(seeds.len()).bench_local(sample);
}
