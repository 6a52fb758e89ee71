//! The running totals that statistics are made from.

use std::time::{Duration, Instant};

use super::{CacheUse, StageTime, Statistics, bottleneck, peak_rss_mib};
use crate::{Batch, Window, stages::Stage};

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

/// What the consumer has been handed. The clock starts at its first request.
#[derive(Default)]
pub(crate) struct Throughput {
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

impl Throughput {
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
