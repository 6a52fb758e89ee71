use std::{collections::BTreeMap, fmt::Debug};

use graphfeed_graph::{Edges, Graph, GraphBuilder, NodeId, random};
use graphfeed_sample::{LocalEdges, Result, Sampler, Scratch, Seeds, Subgraph};
use proptest::{
    prelude::*,
    test_runner::{Config, RngSeed},
};
use statrs::distribution::{ChiSquared, ContinuousCDF};

/// Fixed seeds, so that a failure repeats.
pub fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// Directed edges with loops and repeats.
pub fn any_pairs(nodes: u32) -> impl Strategy<Value = Vec<(u32, u32)>> {
    prop::collection::vec((0..nodes, 0..nodes), 0..6 * nodes as usize)
}

pub fn plain(nodes: usize, edges: Edges) -> Graph {
    GraphBuilder::plain(nodes, edges).unwrap().build()
}

pub fn directed(nodes: usize, pairs: &[(u32, u32)]) -> Graph {
    plain(nodes, Edges::from_pairs(pairs.to_vec()))
}

pub fn sample(
    sampler: &impl Sampler,
    graph: &Graph,
    seeds: Seeds,
    step: u64,
    scratch: &mut Scratch,
) -> Result<Subgraph> {
    let subgraph =
        sampler.sample(graph, seeds, &mut random::stream(0, "test", &[step]), scratch)?;
    subgraph.check(graph).unwrap();
    Ok(subgraph)
}

pub fn nodes(ids: &[u32]) -> Seeds<'_> {
    bytemuck::cast_slice::<_, NodeId>(ids).into()
}

/// (source, destination) in the graph's numbering, in the block's order.
pub fn global_pairs(nodes: &[NodeId], edges: &LocalEdges) -> Vec<(u32, u32)> {
    let destinations = edges.edge_destinations();
    let ends = edges.sources().iter().zip(destinations.iter());
    ends.map(|(source, &row)| (nodes[source.index()].0, nodes[row as usize].0)).collect()
}

pub fn sorted<T: Ord>(mut values: Vec<T>) -> Vec<T> {
    values.sort();
    values
}

/// Fails if the outcomes are unlikely (p < 0.001) under the given relative chances.
#[track_caller]
pub fn assert_distributed<K: Ord + Debug>(
    outcomes: impl IntoIterator<Item = K>,
    chances: impl IntoIterator<Item = (K, f64)>,
) {
    let mut cells: BTreeMap<K, (f64, f64)> =
        chances.into_iter().map(|(key, chance)| (key, (chance, 0.0))).collect();
    for outcome in outcomes {
        cells.get_mut(&outcome).unwrap_or_else(|| panic!("{outcome:?} is impossible")).1 += 1.0;
    }
    let (total, draws) =
        cells.values().fold((0.0, 0.0), |sum, cell| (sum.0 + cell.0, sum.1 + cell.1));
    let term = |&(chance, seen): &(f64, f64)| {
        (seen - draws * chance / total).powi(2) / (draws * chance / total)
    };
    let p = ChiSquared::new(cells.len() as f64 - 1.0).unwrap().sf(cells.values().map(term).sum());
    assert!(p > 0.001, "p = {p} for (chance, count) {cells:?}");
}

#[track_caller]
pub fn assert_fails<T>(result: Result<T>, cause: &str) {
    let message = result.err().expect("an error").to_string();
    assert!(message.contains(cause), "`{message}` does not say `{cause}`");
}

pub fn on_threads<T: Send>(threads: usize, work: impl FnOnce() -> T + Send) -> T {
    rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(work)
}
