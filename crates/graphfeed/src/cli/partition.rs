use std::{fmt, path::PathBuf, time::Instant};

use anyhow::{Context, Result};
use clap::Args;
use graphfeed_datasets::npy;
use graphfeed_graph::files::write_atomically;
use graphfeed_partition::partition;
use graphfeed_train::Job;
use serde::Serialize;

use super::args::{Overwrite, Source};

#[derive(Args)]
pub(super) struct Partition {
    #[command(flatten)]
    source: Source,
    /// The .npy file for each node's part
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    #[command(flatten)]
    overwrite: Overwrite,
}

#[derive(Serialize)]
struct Report {
    parts: usize,
    seconds: f64,
    edge_cut: f64,
    imbalance: f64,
    out: PathBuf,
}

impl Partition {
    pub fn run(self) -> Result<()> {
        let (existing, job) = (self.overwrite.check(&self.out)?, Job::new(self.source.config()?)?);
        let (graph, config, started) = (job.dataset().graph(), job.config(), Instant::now());
        let found = partition(graph, &config.partition.options(config.seed));
        let (found, seconds) =
            (found.context("`partition.parts`")?, started.elapsed().as_secs_f64());
        let parts: Vec<i64> = found.assignment().iter().map(|&part| part.into()).collect();
        write_atomically(&self.out, existing, |out| npy::write(out, &[parts.len()], &parts))?;
        self.source.options.print(&Report {
            parts: found.parts(),
            seconds,
            edge_cut: found.edge_cut(graph),
            imbalance: found.imbalance(),
            out: self.out,
        })
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{} parts in {:.2} s", self.parts, self.seconds)?;
        writeln!(f, "Edges cut: {:.1}%", 100.0 * self.edge_cut)?;
        writeln!(f, "Largest part: {:.3} times the mean", self.imbalance)?;
        write!(f, "Saved in {}", self.out.display())
    }
}
