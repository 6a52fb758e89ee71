use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use graphfeed_datasets::{DatasetConfig, import_with};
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
        // A store serves any split, so it takes from the task only what the labels are.
        let DatasetConfig { regression, whole_graphs, .. } = config.dataset_for_task();
        let loaded = import_with(
            &DatasetConfig { regression, whole_graphs, ..config.dataset.clone() },
            config.seed,
            &self.out,
            self.precision,
            self.overwrite.existing(),
        )?;
        self.source.options.print(&Report::new(loaded, &config.dataset))
    }
}
