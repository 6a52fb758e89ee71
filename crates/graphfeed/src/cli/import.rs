use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use graphfeed_datasets::import_with;
use graphfeed_graph::store::Precision;

use super::{args::Source, info::Report, output::Overwrite};

#[derive(Args)]
pub(super) struct Import {
    #[command(flatten)]
    source: Source,
    /// The store's folder: a new or empty one, or an earlier store of the same data
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// How features are kept: f32, f16 or bf16
    #[arg(long, value_name = "TYPE", default_value = "f32")]
    precision: Precision,
    #[command(flatten)]
    overwrite: Overwrite,
}

impl Import {
    pub fn run(self) -> Result<()> {
        let config = self.source.config()?;
        let loaded = import_with(
            &config.dataset,
            config.seed,
            &self.out,
            self.precision,
            self.overwrite.existing(),
        )?;
        self.source.options.print(&Report::new(loaded, &config.dataset))
    }
}
