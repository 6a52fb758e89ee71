//! `loader.memory_mib`: what the graph takes is set aside, and the loader shares out the rest.

use graphfeed_datasets::{self as datasets, FileReport, Loaded};
use graphfeed_graph::{Dataset, INPUT_FEATURE, Relation, files};
use graphfeed_loader::{disk, peak_rss_mib};

use crate::{Config, Result};

const MIB: usize = 1 << 20;
/// The program's code, and its threads with their heaps.
const PROGRAM_BYTES: usize = 96 * MIB;
/// The allocator holds freed memory for a while: about one part in this many of what comes and goes.
const ALLOCATOR_SHARE: usize = 4;
/// Labels, splits, the seeds' order, evaluation's plans and the indices of scratch files.
const BYTES_PER_NODE: usize = 48;
/// A column and a value, as they were read and as they are rescaled.
const BYTES_PER_NONZERO: usize = 16;
/// Each worker's table for numbering nodes.
const BYTES_PER_NODE_AND_WORKER: usize = 4;
/// However large the graph, features and batches get one part in this many of the budget.
const LEAST_SHARE: usize = 4;

/// The data that the config names. Under a budget, its features are not read into memory.
pub(crate) fn load(config: &Config, earlier: &[FileReport]) -> Result<Loaded> {
    let scratch = config.loader.memory_mib.map(|_| files::cache_dir()).transpose()?;
    Ok(datasets::load_like(&config.dataset, config.seed, scratch.as_deref(), earlier)?)
}

/// The data with its features on disk, if the config sets a budget.
pub(crate) fn within_budget(dataset: Dataset, config: &Config) -> Result<Dataset> {
    let Some(mib) = config.loader.memory_mib else { return Ok(dataset) };
    let (budget, fixed) = (mib.saturating_mul(MIB), fixed_bytes(&dataset, config));
    let left = budget.saturating_sub(fixed);
    let spare = (left - left / ALLOCATOR_SHARE).max(budget / LEAST_SHARE);
    if fixed + spare > budget {
        tracing::warn!(
            "`loader.memory_mib` is {mib}, but the graph and the program take about {} MiB before any features, so memory will reach about {} MiB",
            fixed / MIB,
            (fixed + spare) / MIB
        );
    }
    Ok(disk::within(&dataset, spare)?)
}

pub(crate) fn warn_if_exceeded(config: &Config) {
    if let Some((mib, peak)) = config.loader.memory_mib.zip(peak_rss_mib())
        && peak > mib as f64
    {
        tracing::warn!(
            "memory reached {peak:.0} MiB, over `loader.memory_mib` = {mib}: the graph, its import or partitioning, or one batch with its training step needs more; raise the budget, or use smaller batches"
        );
    }
}

fn fixed_bytes(dataset: &Dataset, config: &Config) -> usize {
    let stored = |relation: &Relation| {
        size_of_val(relation.incoming().offsets())
            + size_of_val(relation.incoming().all_neighbors())
            + relation.ids().map_or(0, size_of_val)
            + relation.weights().map_or(0, size_of_val)
            + relation.times().map_or(0, size_of_val)
    };
    let (graph, sampler) = (dataset.graph(), &config.sampler);
    let copies = 1 + usize::from(sampler.recipe().copies_edges()) + usize::from(sampler.inductive);
    let per_node = BYTES_PER_NODE + BYTES_PER_NODE_AND_WORKER * config.loader.window().workers;
    let sparse = graph.node_features(INPUT_FEATURE).flatten().filter_map(|x| x.as_sparse());
    PROGRAM_BYTES
        + sparse.map(|table| BYTES_PER_NONZERO * table.entries()).sum::<usize>()
        + copies * graph.relations().iter().map(stored).sum::<usize>()
        + per_node * graph.nodes()
}
