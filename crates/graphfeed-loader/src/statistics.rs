//! What a loader did, and what held it back.

use std::{
    fmt, fs,
    time::{Duration, Instant},
};

use serde::Serialize;

use crate::{Batch, Window, bottleneck, stages::Stage};

/// Buckets are 4% wide.
const BUCKETS_PER_DOUBLING: f64 = 16.0;

/// Durations in logarithmic buckets, so that memory stays flat however long a run is.
#[derive(Default)]
pub(crate) struct Histogram {
    buckets: Vec<u64>,
    count: u64,
    total: Duration,
}

impl Histogram {
    pub fn add(&mut self, time: Duration) {
        let bucket = ((time.as_nanos() as f64).log2() * BUCKETS_PER_DOUBLING).round() as usize;
        self.buckets.resize(self.buckets.len().max(bucket + 1), 0);
        self.buckets[bucket] += 1;
        self.count += 1;
        self.total += time;
    }

    fn quantile_ms(&self, share: f64) -> f64 {
        let mut below = 0;
        let bucket = self.buckets.iter().position(|count| {
            below += count;
            below as f64 >= share * self.count as f64
        });
        bucket.map_or(0.0, |bucket| (bucket as f64 / BUCKETS_PER_DOUBLING).exp2() / 1e6)
    }

    pub fn summary(&self, stage: &Stage) -> StageTime {
        StageTime {
            name: stage.name().into(),
            is_async: stage.is_async(),
            mean_ms: self.total.as_secs_f64() * 1e3 / self.count.max(1) as f64,
            median_ms: self.quantile_ms(0.5),
            p99_ms: self.quantile_ms(0.99),
        }
    }
}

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

/// What the consumer has been handed. The clock starts at its first request.
#[derive(Default)]
pub(crate) struct Tally {
    started: Option<Instant>,
    /// When the open request was made, and how full the window was then.
    asked: Option<(Instant, f64)>,
    waited: Duration,
    fullness: f64,
    batches: u64,
    nodes: u64,
    edges: u64,
    bytes: u64,
}

impl Tally {
    pub fn ask(&mut self, fullness: f64) {
        self.started.get_or_insert(self.asked.insert((Instant::now(), fullness)).0);
    }

    /// A request that was abandoned, or not timed, does not count.
    pub fn answer(&mut self, batch: Option<&Batch>) {
        let Some((asked, fullness)) = self.asked.take() else { return };
        self.waited += asked.elapsed();
        if let Some(batch) = batch {
            self.batches += 1;
            self.fullness += fullness;
            self.nodes += batch.sampled.nodes as u64;
            self.edges += batch.sampled.edges as u64;
            self.bytes += batch.bytes() as u64;
        }
    }

    /// `depth` is how many batches the window's bytes allow.
    pub fn summary(
        &self,
        stages: Vec<StageTime>,
        window: Window,
        depth: usize,
        cache: Option<CacheUse>,
    ) -> Statistics {
        let seconds = self.started.map_or(0.0, |started| started.elapsed().as_secs_f64());
        let per_second = |amount: f64| if seconds > 0.0 { amount / seconds } else { 0.0 };
        let per_batch = |amount: f64| amount / self.batches.max(1) as f64;
        let wait_share = per_second(self.waited.as_secs_f64());
        let mut statistics = Statistics {
            batches: self.batches,
            seconds,
            batches_per_s: per_second(self.batches as f64),
            nodes_per_s: per_second(self.nodes as f64),
            edges_per_s: per_second(self.edges as f64),
            bytes_per_s: per_second(self.bytes as f64),
            mean_nodes: per_batch(self.nodes as f64),
            mean_edges: per_batch(self.edges as f64),
            wait_share,
            window_fullness: per_batch(self.fullness),
            workers: window.workers,
            prefetch: window.items,
            window_depth: depth,
            stages,
            cache,
            peak_rss_mib: peak_rss_mib(),
            bottleneck: String::new(),
        };
        statistics.bottleneck = bottleneck::sentence(&statistics);
        statistics
    }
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
