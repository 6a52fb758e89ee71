use std::{
    fmt,
    io::{Cursor, Write},
    path::PathBuf,
};

use anyhow::{Result, ensure};
use clap::{Args, value_parser};
use graphfeed_graph::files::{is_stream, write_atomically};
use graphfeed_loader::Precision;
use graphfeed_train::{Job, write_batch};
use serde::Serialize;

use super::{
    args::{Source, counted},
    output::Overwrite,
};

#[derive(Args)]
pub(super) struct Sample {
    #[command(flatten)]
    source: Source,
    /// How many batches to write, going on into later epochs
    #[arg(long, default_value_t = 1, value_parser = value_parser!(u32).range(1..=1_000_000))]
    batches: u32,
    /// The folder for batch_00000.npz and so on
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    #[command(flatten)]
    overwrite: Overwrite,
}

#[derive(Serialize)]
struct Report {
    batches: u32,
    out: PathBuf,
}

impl Sample {
    pub fn run(self) -> Result<()> {
        ensure!(
            self.out.is_dir() || !self.out.exists(),
            "{} is a file, not a folder",
            self.out.display()
        );
        let path = |index: u32| self.out.join(format!("batch_{index:05}.npz"));
        let paths = (0..self.batches).map(path);
        paths.clone().try_for_each(|path| self.overwrite.check(&path).map(drop))?;
        ensure!(
            !path(self.batches).exists(),
            "{} holds more batches than would be replaced, and the two sets would mix: choose another folder",
            self.out.display()
        );
        let job = Job::new(self.source.config()?)?;
        let (mut loader, graph) =
            (job.loader()?.precision(Precision::F32).build()?, job.dataset().graph());
        for (batch, path) in loader.take(self.batches as usize).zip(paths) {
            let batch = batch?;
            write_atomically(&path, self.overwrite.check(&path)?, |out| {
                if !is_stream(&path) {
                    return write_batch(&batch, graph, out);
                }
                // Writing an archive seeks, which a pipe cannot.
                let mut archive = Cursor::new(Vec::new());
                write_batch(&batch, graph, &mut archive)?;
                out.write_all(archive.get_ref())
            })?;
        }
        self.source.options.print(&Report { batches: self.batches, out: self.out })
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "Wrote {} to {}",
            counted(self.batches as usize, "batch", "batches"),
            self.out.display()
        )
    }
}
