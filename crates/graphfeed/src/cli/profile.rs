use std::{path::PathBuf, time::Duration};

use anyhow::{Result, ensure};
use clap::Args;
use graphfeed_graph::files::write_atomically;
use graphfeed_train::{Job, profile_job, profile_loading, profile_sweep};

use super::{args::Source, output::Overwrite, trace};

#[derive(Args)]
pub(super) struct Profile {
    #[command(flatten)]
    source: Source,
    /// How long to measure, after a warm-up [default: 5; with --sweep, 2 for each setting]
    #[arg(long, allow_negative_numbers = true)]
    seconds: Option<f64>,
    /// Feeds each batch to a training step
    #[arg(long)]
    train: bool,
    /// Tries several workers and prefetch depths, and prints the best
    #[arg(long)]
    sweep: bool,
    /// Writes a timeline of the stages, as JSON that Perfetto opens
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
    #[command(flatten)]
    overwrite: Overwrite,
}

impl Profile {
    pub fn run(self) -> Result<()> {
        let seconds = self.seconds.unwrap_or(if self.sweep { 2.0 } else { 5.0 });
        ensure!(
            seconds > 0.0 && seconds <= 1e7,
            "`--seconds` is {seconds}, but must be above 0 and at most 10000000"
        );
        let existing = self.trace.as_ref().map(|path| self.overwrite.check(path)).transpose()?;
        let (config, time) = (self.source.config()?, Duration::from_secs_f64(seconds));
        let mut job =
            if self.train { Job::for_training(config, None, 1) } else { Job::new(config) }?;
        if self.train {
            job.require_fair_data()?;
        }
        if let Some(path) = &self.trace {
            self.overwrite.check(path)?;
            trace::start();
        }
        let measure = |job: &Job| match self.train {
            true => profile_job(job, time),
            false => profile_loading(&mut job.loader()?.build()?, time),
        };
        let profile = match self.sweep {
            true => profile_sweep(|workers, prefetch| {
                job.set_window(workers, prefetch);
                measure(&job)
            }),
            false => measure(&job),
        }?;
        if let Some((path, existing)) = self.trace.as_ref().zip(existing) {
            write_atomically(path, existing, |out| trace::write(out))?;
        }
        self.source.options.print(&profile)
    }
}
