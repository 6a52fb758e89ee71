//! Times both partitioning methods on generated graphs with communities.

use divan::{Bencher, counter::ItemsCount};
use graphfeed::{
    datasets::Generator,
    partition::{Method, PartitionOptions, partition},
};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Nodes, mean degree and parts.
const CASES: [(usize, u8, usize); 4] =
    [(20_000, 16, 125), (200_000, 14, 64), (200_000, 14, 1250), (200_000, 50, 1250)];

fn main() {
    divan::main();
}

fn time(bencher: Bencher, (nodes, degree, parts): (usize, u8, usize), options: PartitionOptions) {
    let generator = Generator { nodes, degree: degree.into(), features: 1, ..Generator::default() };
    let dataset = generator.generate(0).expect("the settings are valid");
    let (graph, options) = (dataset.graph(), PartitionOptions { parts: Some(parts), ..options });
    bencher
        .counter(ItemsCount::new(graph.edges()))
        .bench_local(|| partition(graph, &options).expect("there are enough nodes"));
}

#[divan::bench(args = CASES, sample_count = 3)]
fn fast(bencher: Bencher, case: (usize, u8, usize)) {
    time(bencher, case, PartitionOptions { method: Method::Fast, ..Default::default() });
}

#[divan::bench(args = CASES, sample_count = 3)]
fn fast_with_even_edges(bencher: Bencher, case: (usize, u8, usize)) {
    let options =
        PartitionOptions { method: Method::Fast, balance_edges: true, ..Default::default() };
    time(bencher, case, options);
}

#[divan::bench(args = CASES, sample_count = 1)]
fn metis(bencher: Bencher, case: (usize, u8, usize)) {
    time(bencher, case, PartitionOptions { method: Method::Metis, ..Default::default() });
}
