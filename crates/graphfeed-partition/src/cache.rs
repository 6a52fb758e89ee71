//! Partitions on disk: each node's part as a little-endian `u32`, then a checksum.

use std::{fs, io::Write, path::Path};

use graphfeed_graph::{
    Graph,
    files::{Existing, write_atomically},
    random,
};
use xxhash_rust::xxh3::{xxh3_64_with_seed, xxh3_128};

use crate::{Partition, PartitionOptions, Progress, Result, partition_with_progress};

/// Raise this when the layout changes, or the parts that the same options give.
const FORMAT_VERSION: u32 = 4;

/// As [`partition_with_progress`], but kept in `cache_dir` under a hash of the graph's edges and the options.
///
/// A damaged file is rebuilt. If the folder cannot be written, that only costs a warning.
pub fn partition_cached(
    graph: &Graph,
    options: &PartitionOptions,
    cache_dir: &Path,
    report: impl FnMut(Progress),
) -> Result<Partition> {
    let parts = options.parts_for(graph.nodes())?;
    let PartitionOptions { method, seed, ignore_weights, balance_edges, balance_nodes, parts: _ } =
        options;
    let balanced = random::digest(balance_nodes);
    let settings = (parts, method, seed, ignore_weights, balance_edges, balanced);
    let job = format!("{FORMAT_VERSION} {} {settings:?}", graph.fingerprint());
    let key = xxh3_128(job.as_bytes());
    let path = cache_dir.join("partitions").join(format!("{key:032x}.parts"));
    // Seeded by the key, so that a sound file under the wrong name fails too.
    let checksum = |bytes: &[u8]| xxh3_64_with_seed(bytes, key as u64).to_le_bytes();

    if let Ok(file) = fs::read(&path) {
        let intact = file.split_last_chunk().filter(|(body, sum)| checksum(body) == **sum);
        match intact.and_then(|(body, _)| decode(body, graph.nodes(), parts)) {
            Some(cached) => return Ok(cached),
            None => tracing::warn!("{} is damaged, and will be rebuilt", path.display()),
        }
    }
    tracing::info!("partitioning {} nodes into {parts} parts", graph.nodes());
    let fresh = partition_with_progress(graph, options, report)?;
    let body: Vec<u8> = fresh.assignment().iter().flat_map(|part| part.to_le_bytes()).collect();
    let saved = write_atomically(&path, Existing::Replace, |file| {
        file.write_all(&body)?;
        file.write_all(&checksum(&body))
    });
    if let Err(cause) = saved {
        tracing::warn!("the partition was not cached: {cause}");
    }
    Ok(fresh)
}

fn decode(body: &[u8], nodes: usize, parts: usize) -> Option<Partition> {
    let assignment: Vec<_> = body.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect();
    Partition::new(assignment, parts).ok().filter(|cached| cached.nodes() == nodes)
}
