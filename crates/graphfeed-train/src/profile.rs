//! Runs a loader flat out, alone or feeding training steps.

use std::{
    fmt, fs,
    time::{Duration, Instant},
};

use burn::module::Module;
use graphfeed_loader::{Batch, Loader, Statistics};
use serde::Serialize;

use crate::{Result, Task, config::TrainConfig, learner::Learner};

/// Long enough to fill the buffer pools and the caches.
const LONGEST_WARM_UP: Duration = Duration::from_secs(1);

/// A loader's measured rates. It prints as a summary.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Profile {
    /// Rates, waits and stage times, without the warm-up.
    #[serde(flatten)]
    pub statistics: Statistics,
    /// The loader's threads.
    pub workers: usize,
    /// The most batches that were ready or under way.
    pub prefetch: usize,
    /// The most memory that the process has held, where the system tells.
    pub peak_rss_mib: Option<f64>,
}

/// Takes batches for `time`, after a warm-up, and drops them.
pub fn profile_loading(loader: &mut Loader, time: Duration) -> Result<Profile> {
    profile(loader, time, |_| Ok(()))
}

/// As [`profile_loading`], but each batch feeds an optimiser step.
pub fn profile_training<M: Module>(
    loader: &mut Loader,
    time: Duration,
    task: &impl Task<M>,
    model: M,
    config: &TrainConfig,
) -> Result<Profile> {
    let mut learner = Learner::new(model, config)?;
    profile(loader, time, |batch| learner.step(task, batch))
}

fn profile(
    loader: &mut Loader,
    time: Duration,
    mut consume: impl FnMut(Batch) -> Result<()>,
) -> Result<Profile> {
    let window = loader.window();
    // The warm-up outlasts the window, so that batches made during a slow first step do not count.
    for (time, least) in [(LONGEST_WARM_UP.min(time / 3), window.items.min(64) + 1), (time, 1)] {
        loader.reset_statistics();
        let started = Instant::now();
        for (taken, batch) in (1..).zip(loader.take(usize::MAX)) {
            consume(batch?)?;
            if taken >= least && started.elapsed() >= time {
                break;
            }
        }
    }
    let (statistics, peak_rss_mib) = (loader.statistics(), peak_rss_mib());
    Ok(Profile { statistics, workers: window.workers, prefetch: window.items, peak_rss_mib })
}

/// The most memory that this process has held, on systems with Linux's `/proc`.
pub fn peak_rss_mib() -> Option<f64> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
    Some(line.split_whitespace().next()?.parse::<f64>().ok()? / 1024.0)
}

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { statistics: measured, workers, prefetch, .. } = self;
        writeln!(
            f,
            "{:.1} batches/s: {:.2} M nodes/s, {:.2} M edges/s, {:.0} MB/s",
            measured.batches_per_s,
            measured.nodes_per_s / 1e6,
            measured.edges_per_s / 1e6,
            measured.bytes_per_s / 1e6
        )?;
        writeln!(
            f,
            "A batch has {:.0} nodes and {:.0} edges",
            measured.mean_nodes, measured.mean_edges
        )?;
        let full = 100.0 * measured.window_fullness;
        writeln!(f, "{workers} workers; the window of {prefetch} batches was {full:.0}% full")?;
        if let Some(peak) = self.peak_rss_mib {
            writeln!(f, "Peak memory: {peak:.0} MiB")?;
        }
        writeln!(f, "\n{:<16}{:>12}{:>12}{:>12}", "stage", "mean ms", "median ms", "p99 ms")?;
        for stage in &measured.stages {
            let (mean, median, p99) = (stage.mean_ms, stage.median_ms, stage.p99_ms);
            writeln!(f, "{:<16}{mean:>12.3}{median:>12.3}{p99:>12.3}", stage.name)?;
        }
        write!(f, "\n{}", measured.bottleneck)
    }
}
