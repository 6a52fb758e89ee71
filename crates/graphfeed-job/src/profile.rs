//! Runs a loader flat out.

use std::{
    fmt,
    time::{Duration, Instant},
};

use graphfeed_loader::{Loader, Position, Statistics, Window};
use serde::Serialize;

use crate::{Result, config::PrecisionKind};

/// Long enough to fill the buffer pools and the caches.
const LONGEST_WARM_UP: Duration = Duration::from_secs(1);
/// Rates this near to the highest are within the noise of a short measurement.
const AS_FAST: f64 = 0.97;

/// A loader's measured rates. It prints as a summary.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Profile {
    /// Rates, waits and stage times, without the warm-up; after a sweep, those of the best setting.
    #[serde(flatten)]
    pub statistics: Statistics,
    /// With training, what the model computed in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub precision: Option<PrecisionKind>,
    /// With training on a CPU, the share of the steps' time that was outside our parallel kernels.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub serial_share: Option<f64>,
    /// The settings that [`profile_sweep`] tried.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub sweep: Vec<Trial>,
}

/// One setting of a sweep, with its rate.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct Trial {
    /// The loader's threads.
    pub workers: usize,
    /// The most batches that were ready or under way.
    pub prefetch: usize,
    /// Batches a second.
    pub batches_per_s: f64,
}

/// Takes batches for `time`, after a warm-up, and drops them.
pub fn profile_loading(loader: &mut Loader, time: Duration) -> Result<Profile> {
    Profile::measure(time, |phase| {
        loader.reset_statistics();
        for batch in phase.steps(1).flat_map(|()| loader.take(1).next()) {
            let batch = batch?;
            let Position { epoch, step } = batch.position;
            tracing::debug_span!("consume", epoch, step).in_scope(|| drop(batch));
        }
        Ok(loader.statistics())
    })
}

/// Calls `measure` with several numbers of workers and prefetch depths, and returns the best profile.
///
/// Of the settings within 3% of the highest rate, the best has the fewest workers, and then the
/// shallowest window.
pub fn profile_sweep(mut measure: impl FnMut(usize, usize) -> Result<Profile>) -> Result<Profile> {
    let mut tried = Vec::new();
    for (workers, prefetch) in settings(Window::default().workers) {
        let profile = measure(workers, prefetch)?;
        let rate = profile.statistics.batches_per_s;
        tracing::info!("workers {workers}, prefetch {prefetch}: {rate:.1} batches/s");
        tried.push(profile);
    }
    let trial = |&Statistics { workers, prefetch, batches_per_s, .. }: &Statistics| Trial {
        workers,
        prefetch,
        batches_per_s,
    };
    let sweep: Vec<_> = tried.iter().map(|profile| trial(&profile.statistics)).collect();
    let highest = sweep.iter().map(|trial| trial.batches_per_s).fold(0.0, f64::max);
    let best = sweep.iter().position(|trial| trial.batches_per_s >= AS_FAST * highest);
    Ok(Profile { sweep, ..tried.swap_remove(best.unwrap_or(0)) })
}

/// Workers and prefetch depths, the cheapest first.
fn settings(cores: usize) -> impl Iterator<Item = (usize, usize)> {
    let fewer = (0..).map(|power| 1 << power).take_while(move |&workers| workers < cores);
    let with_depths = |workers| [1, 2, 4].map(|factor| (workers, factor * workers));
    [(0, 1)].into_iter().chain(fewer.chain([cores, 2 * cores]).flat_map(with_depths))
}

/// A stretch of a measurement: the warm-up, or the part that counts.
#[derive(Clone, Copy, Debug)]
pub struct Phase {
    time: Duration,
    least_batches: usize,
}

impl Phase {
    /// Yields once for each step of this many batches, until the phase is over.
    pub fn steps(self, batches: usize) -> impl Iterator<Item = ()> {
        let (started, least) = (Instant::now(), self.least_batches.div_ceil(batches));
        (0..).take_while(move |&step| step < least || started.elapsed() < self.time).map(drop)
    }
}

impl Profile {
    /// Warms up, then measures for `time`. `run` takes the steps of a phase, and returns its statistics.
    pub fn measure(
        time: Duration,
        mut run: impl FnMut(Phase) -> Result<Statistics>,
    ) -> Result<Self> {
        // The warm-up outlasts the window, so that batches made during a slow first step do not count.
        let depth = run(Phase { time: Duration::ZERO, least_batches: 1 })?.window_depth;
        run(Phase { time: LONGEST_WARM_UP.min(time / 3), least_batches: depth.min(64) })?;
        let statistics = run(Phase { time, least_batches: 1 })?;
        Ok(Self { statistics, precision: None, serial_share: None, sweep: Vec::new() })
    }
}

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Statistics { workers, prefetch, .. } = self.statistics;
        write!(f, "{}", self.statistics)?;
        if let Some(share) = self.serial_share {
            write!(f, "\nSerial share of the training steps: {:.1}%", 100.0 * share)?;
        }
        if self.sweep.is_empty() {
            return Ok(());
        }
        writeln!(f, "\n\n{:>8}{:>10}{:>12}", "workers", "prefetch", "batches/s")?;
        for Trial { workers, prefetch, batches_per_s } in &self.sweep {
            writeln!(f, "{workers:>8}{prefetch:>10}{batches_per_s:>12.1}")?;
        }
        write!(f, "\nBest: --set loader.workers={workers} --set loader.prefetch={prefetch}")
    }
}
