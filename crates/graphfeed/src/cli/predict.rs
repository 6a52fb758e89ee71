use std::{fmt, path::PathBuf, time::Instant};

use anyhow::Result;
use clap::Args;
use graphfeed_train::{Config, Output, SavedRun, predict};
use serde::Serialize;

use super::args::{Options, Overwrite};

#[derive(Args)]
pub(super) struct Predict {
    /// The data to predict for, as a config, file or folder [default: what the run was trained on]
    source: Option<PathBuf>,
    /// The folder that `train` wrote
    #[arg(long, value_name = "DIR")]
    run: PathBuf,
    /// The .npy or .csv file to write
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// Writes the last hidden layer's values instead of classes
    #[arg(long)]
    embeddings: bool,
    /// Writes each class's probability instead of classes
    #[arg(long, conflicts_with = "embeddings")]
    probabilities: bool,
    #[command(flatten)]
    overwrite: Overwrite,
    #[command(flatten)]
    options: Options,
}

#[derive(Serialize)]
struct Report {
    nodes: usize,
    seconds: f64,
    out: PathBuf,
}

impl Predict {
    pub fn run(self) -> Result<()> {
        let (existing, run) = (self.overwrite.check(&self.out)?, SavedRun::open(&self.run)?);
        let mut config = run.config().clone();
        if let Some(source) = &self.source {
            config = config.with_data(Config::at(source)?.dataset);
        }
        let output = match (self.embeddings, self.probabilities) {
            (true, _) => Output::Embeddings,
            (_, true) => Output::Probabilities,
            _ => Output::Classes,
        };
        let (job, started) = (run.job(config.with(&self.options.set)?)?, Instant::now());
        let nodes = predict(&run, &job, output, &self.out, existing)?;
        self.options.print(&Report {
            nodes,
            seconds: started.elapsed().as_secs_f64(),
            out: self.out,
        })
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Wrote {} nodes to {} in {:.2} s", self.nodes, self.out.display(), self.seconds)
    }
}
