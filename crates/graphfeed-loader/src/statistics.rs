//! What a loader did, and what held it back.

use std::time::{Duration, Instant};

use serde::Serialize;

use crate::{Batch, stages::Stage};

/// Buckets are 4% wide.
const BUCKETS_PER_DOUBLING: f64 = 16.0;
/// A consumer that waits less than this share of the time is not held back by the loader.
const NEGLIGIBLE_WAIT: f64 = 0.05;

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

/// What the consumer has been handed. The clock starts at its first request.
#[derive(Default)]
pub(crate) struct Tally {
    started: Option<Instant>,
    asked: Option<Instant>,
    waited: Duration,
    fullness: f64,
    batches: u64,
    nodes: u64,
    edges: u64,
    bytes: u64,
}

impl Tally {
    /// A request that is polled again counts once.
    pub fn ask(&mut self, fullness: f64) {
        if self.asked.is_none() {
            self.started.get_or_insert(*self.asked.insert(Instant::now()));
            self.fullness += fullness;
        }
    }

    pub fn answer(&mut self, batch: Option<&Batch>) {
        self.waited += self.asked.take().map_or(Duration::ZERO, |asked| asked.elapsed());
        if let Some(batch) = batch {
            self.batches += 1;
            self.nodes += batch.sampled.nodes as u64;
            self.edges += batch.sampled.edges as u64;
            self.bytes += batch.bytes() as u64;
        }
    }

    pub fn summary(&self, stages: Vec<StageTime>, workers: usize, prefetch: usize) -> Statistics {
        let seconds = self.started.map_or(0.0, |started| started.elapsed().as_secs_f64());
        let per_second = |amount: f64| if seconds > 0.0 { amount / seconds } else { 0.0 };
        let per_batch = |amount: f64| amount / self.batches.max(1) as f64;
        let wait_share = per_second(self.waited.as_secs_f64());
        Statistics {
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
            bottleneck: bottleneck(wait_share, &stages, workers, prefetch),
            stages,
        }
    }
}

/// A loader's work since it started, or since its statistics were reset.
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
    /// Each stage's time.
    pub stages: Vec<StageTime>,
    /// One sentence on what limits the rate, and what to change.
    pub bottleneck: String,
}

/// Blocking stages share the workers, and each async one shares the window.
fn bottleneck(wait_share: f64, stages: &[StageTime], workers: usize, prefetch: usize) -> String {
    let waited = format!("{:.0}% of the time", 100.0 * wait_share);
    let slowest = |is_async: bool| {
        stages
            .iter()
            .filter(|stage| stage.is_async == is_async)
            .max_by(|a, b| a.mean_ms.total_cmp(&b.mean_ms))
    };
    let work: f64 = stages.iter().filter(|stage| !stage.is_async).map(|stage| stage.mean_ms).sum();
    match (slowest(false), slowest(true)) {
        (Some(_), Some(stage))
            if wait_share >= NEGLIGIBLE_WAIT
                && stage.mean_ms / prefetch as f64 > work / workers.clamp(1, prefetch) as f64 =>
        {
            format!(
                "The async stage `{}` is the bottleneck: it takes {:.1} ms a batch and the consumer waits {waited}, so raise prefetch above {prefetch}.",
                stage.name, stage.mean_ms
            )
        }
        (Some(stage), _) if wait_share >= NEGLIGIBLE_WAIT => format!(
            "The stage `{}` is the bottleneck: it is {:.0}% of the loader's work and the consumer waits {waited}, so {}.",
            stage.name,
            100.0 * stage.mean_ms / work,
            if prefetch < workers {
                "raise prefetch to at least the number of workers"
            } else {
                "add workers if cores are idle, or give it less to do"
            }
        ),
        _ => format!(
            "The consumer is the bottleneck, not the loader: it waits for a batch {waited}."
        ),
    }
}
