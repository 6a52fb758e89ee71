use anyhow::Result;
use clap::Args;

use super::args::{Resume, Source};

#[derive(Args)]
pub(super) struct Train {
    #[command(flatten)]
    source: Source,
    #[command(flatten)]
    resume: Resume,
}

impl Train {
    pub fn run(self) -> Result<()> {
        let config = self.source.config()?;
        let trainer = self.resume.trainer(&config)?;
        self.source.options.print(&graphfeed_train::train(&trainer.job(config)?, trainer)?)
    }
}
