//! What a loader did, and what held it back.

mod bottleneck;
pub mod counters;

use std::{fmt, fs};

use serde::Serialize;

/// How long one stage takes for a batch.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct StageTime {
    /// The stage's name.
    pub name: String,
    /// Whether the time is spent waiting on tokio, not holding a worker.
    pub is_async: bool,
    /// The mean, in milliseconds.
    pub mean_ms: f64,
    /// The median, to within 2%.
    pub median_ms: f64,
    /// The 99th percentile, to within 2%.
    pub p99_ms: f64,
}

/// How well the row cache of [features on disk](crate::disk) did.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct CacheUse {
    /// Rows that came from the cache.
    pub hits: u64,
    /// Rows that were read from the file.
    pub misses: u64,
    /// The hits' share of all rows.
    pub hit_share: f64,
}

/// The most memory that this process has held, on systems with Linux's `/proc`.
pub fn peak_rss_mib() -> Option<f64> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
    Some(line.split_whitespace().next()?.parse::<f64>().ok()? / 1024.0)
}

/// A loader's work since it started, or since its statistics were reset. It prints as a summary.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Statistics {
    /// Batches handed out.
    pub batches: u64,
    /// The time since the first was asked for.
    pub seconds: f64,
    /// Batches a second.
    pub batches_per_s: f64,
    /// Sampled nodes a second.
    pub nodes_per_s: f64,
    /// Sampled edges a second.
    pub edges_per_s: f64,
    /// Bytes of batches a second.
    pub bytes_per_s: f64,
    /// Sampled nodes a batch.
    pub mean_nodes: f64,
    /// Sampled edges a batch, over its distinct blocks and without added loops.
    pub mean_edges: f64,
    /// The share of the time that the consumer waited for a batch.
    pub wait_share: f64,
    /// The mean share of the window that was ready when the consumer asked.
    pub window_fullness: f64,
    /// The loader's threads.
    pub workers: usize,
    /// The most batches that may be ready or under way.
    pub prefetch: usize,
    /// How many of those the window's bytes allow.
    pub window_depth: usize,
    /// Each stage's time.
    pub stages: Vec<StageTime>,
    /// The row cache, if the features are on disk.
    pub cache: Option<CacheUse>,
    /// The most memory that the process has held, where the system tells.
    pub peak_rss_mib: Option<f64>,
    /// One sentence on what limits the rate, and what to change.
    pub bottleneck: String,
}

impl fmt::Display for Statistics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { batches_per_s, mean_nodes, mean_edges, workers, window_depth, .. } = self;
        let [nodes, edges, bytes] =
            [self.nodes_per_s, self.edges_per_s, self.bytes_per_s].map(|rate| rate / 1e6);
        let [waited, full] = [self.wait_share, self.window_fullness].map(|share| 100.0 * share);
        writeln!(
            f,
            "{batches_per_s:.1} batches/s: {nodes:.2} M nodes/s, {edges:.2} M edges/s, {bytes:.0} MB/s"
        )?;
        writeln!(f, "A batch has {mean_nodes:.0} nodes and {mean_edges:.0} edges")?;
        writeln!(f, "The consumer waited {waited:.0}% of the time")?;
        writeln!(f, "Workers: {workers}; the window of {window_depth} was {full:.0}% full")?;
        if let Some(CacheUse { hits, misses, hit_share }) = self.cache {
            writeln!(f, "Cache hits: {:.0}% of {} rows", 100.0 * hit_share, hits + misses)?;
        }
        if let Some(peak) = self.peak_rss_mib {
            writeln!(f, "Peak memory: {peak:.0} MiB")?;
        }
        writeln!(f, "\n{:<24}{:>12}{:>12}{:>12}", "stage", "mean ms", "median ms", "p99 ms")?;
        for StageTime { name, is_async, mean_ms, median_ms, p99_ms } in &self.stages {
            let name = format!("{name}{}", if *is_async { " (async)" } else { "" });
            writeln!(f, "{name:<24}{mean_ms:>12.3}{median_ms:>12.3}{p99_ms:>12.3}")?;
        }
        write!(f, "\n{}", self.bottleneck)
    }
}
