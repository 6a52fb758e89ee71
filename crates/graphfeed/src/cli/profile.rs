use std::time::Duration;

use anyhow::{Result, ensure};
use clap::Args;
use graphfeed_train::{Job, profile_loading};

use super::args::Source;

#[derive(Args)]
pub(super) struct Profile {
    #[command(flatten)]
    source: Source,
    /// How long to measure, after a warm-up
    #[arg(long, default_value_t = 5.0, allow_negative_numbers = true)]
    seconds: f64,
    /// Feeds each batch to a training step
    #[arg(long)]
    train: bool,
}

impl Profile {
    pub fn run(self) -> Result<()> {
        let seconds = self.seconds;
        ensure!(
            seconds > 0.0 && seconds <= 1e7,
            "`--seconds` is {seconds}, but must be above 0 and at most 10000000"
        );
        let (job, time) = (Job::new(self.source.config()?)?, Duration::from_secs_f64(seconds));
        let profile = match self.train {
            true => graphfeed_train::profile_job(&job, time)?,
            false => profile_loading(&mut job.loader()?.build()?, time)?,
        };
        self.source.options.print(&profile)
    }
}
