//! Where a command's file and summary go.

use std::{
    io::{self, ErrorKind::BrokenPipe, Write},
    path::Path,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
};

use anyhow::{Context, Result, ensure};
use clap::Args;
use graphfeed_graph::{
    Error as FileError,
    files::{self, Existing},
};
use graphfeed_train::{Config, Error, RUN_FILES, config::RUN_DESCRIPTION};

/// Whether the command's file goes to standard output, where a summary would spoil it.
static STDOUT_IS_TAKEN: AtomicBool = AtomicBool::new(false);

#[derive(Args)]
pub(super) struct Overwrite {
    /// Replaces the output if it exists, unless it is one of the command's inputs
    #[arg(long)]
    overwrite: bool,
}

impl Overwrite {
    pub fn existing(&self) -> Existing {
        if self.overwrite { Existing::Replace } else { Existing::Refuse }
    }

    /// Fails now if `path` could not be written later. Only the inputs read so far are known.
    pub fn check(&self, path: &Path) -> Result<Existing> {
        files::check_output(path, Existing::Replace)?;
        ensure!(
            files::check_output(path, self.existing()).is_ok(),
            "{} exists: choose another name, or pass `--overwrite`",
            path.display()
        );
        STDOUT_IS_TAKEN.fetch_or(files::is_standard_output(path), Relaxed);
        Ok(self.existing())
    }
}

/// If `source` is a run's folder or a file in one, all the run's files are inputs, read or not.
pub(super) fn note_run(source: &Path) {
    let folder = source.parent().filter(|_| source.is_file()).unwrap_or(source);
    if folder.join(RUN_DESCRIPTION).is_file() {
        RUN_FILES.iter().for_each(|name| files::note_input(&folder.join(name)));
    }
}

/// The files that a config names as its data are inputs, even to a command that does not read them.
pub(super) fn note_data(config: &Config) {
    let Config { mut dataset, mut links, .. } = config.clone();
    let paths = dataset.paths_mut().into_iter().chain(links.paths_mut());
    paths.filter(|path| path.is_file()).for_each(|path| files::note_input(path));
}

/// The work is done by now, so it is no failure if nobody listens.
pub(super) fn print_summary(text: &str) -> Result<()> {
    let printed = match STDOUT_IS_TAKEN.load(Relaxed) {
        true => writeln!(io::stderr(), "{text}"),
        false => writeln!(io::stdout(), "{text}"),
    };
    match printed {
        Err(cause) if cause.kind() == BrokenPipe => Ok(()),
        printed => printed.context("standard output"),
    }
}

/// Whether the command failed because the reader of its file went away, as `head` does.
pub(super) fn is_broken_pipe(error: &anyhow::Error) -> bool {
    let of_file = match error.downcast_ref() {
        Some(Error::Graph(error)) => Some(error),
        _ => error.downcast_ref(),
    };
    matches!(of_file, Some(FileError::Io { cause, .. }) if cause.kind() == BrokenPipe)
}
