use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use graphfeed_datasets::import;
use graphfeed_graph::store::Precision;

use super::{args::Source, info::Report};

#[derive(Args)]
pub(super) struct Import {
    #[command(flatten)]
    source: Source,
    /// The store's folder: a new or empty one, or an earlier store, which is replaced
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// How features are kept: f32, f16 or bf16
    #[arg(long, value_name = "TYPE", default_value = "f32")]
    precision: Precision,
}

impl Import {
    pub fn run(self) -> Result<()> {
        let config = self.source.config()?;
        let loaded = import(&config.dataset, config.seed, &self.out, self.precision)?;
        self.source.options.print(&Report::new(loaded, &config.dataset))
    }
}
