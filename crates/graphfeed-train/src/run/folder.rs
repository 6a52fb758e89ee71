use std::{
    fs::{self, File, TryLockError},
    io::{self, BufWriter, Write},
    path::{Path, PathBuf},
};

use graphfeed_graph::{
    Error as FileError,
    files::{Existing, PARTIAL_PREFIX, write_atomically},
};
use serde::Serialize;

use super::{
    Checkpoint, History,
    files::{CHECKPOINT, CONFIG, CURVES, DESCRIPTION, LOCK, METRICS, RESULT, WEIGHTS},
    plot,
    saved::Description,
};
use crate::{Error, Job, Report, Result};

/// A folder that this process alone writes a run to.
pub(crate) struct RunFolder {
    path: PathBuf,
    _lock: File,
}

impl RunFolder {
    pub(super) fn lock(path: PathBuf) -> Result<Self> {
        let lock = File::create(path.join(LOCK)).map_err(FileError::io(&path))?;
        // Some network file systems have no locks, which is no reason not to train.
        if let Err(TryLockError::WouldBlock) = lock.try_lock() {
            return Err(Error::RunInUse(path));
        }
        for entry in fs::read_dir(&path).map_err(FileError::io(&path))?.flatten() {
            if entry.file_name().to_string_lossy().starts_with(PARTIAL_PREFIX) {
                // A killed run left it, and it does no harm if it stays.
                let _ = fs::remove_file(entry.path());
            }
        }
        Ok(Self { path, _lock: lock })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn checkpoint(&self) -> Result<Option<Checkpoint>> {
        let path = self.path.join(CHECKPOINT);
        match File::open(&path) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => {
                let lost = "is missing, and starting afresh would overwrite the run's weights";
                match self.path.join(RESULT).exists() {
                    true => Err(FileError::content(path, lost).into()),
                    false => Ok(None),
                }
            }
            file => Ok(Some(file.and_then(Checkpoint::read).map_err(FileError::io(path))?)),
        }
    }

    /// Writes what does not change during the run. The description is last, as it marks a run.
    pub fn describe(&self, job: &Job, epochs_done: usize) -> Result<()> {
        let mut config = job.config().resolved();
        config.train.out = Some(".".into());
        config.train.epochs = config.train.epochs.max(epochs_done);
        let text = config.to_table()?.to_string();
        self.write(CONFIG, |out| out.write_all(text.as_bytes()))?;
        self.write_json(DESCRIPTION, &Description::of(job)?)
    }

    pub fn save(&self, checkpoint: &Checkpoint) -> Result<()> {
        self.write(CHECKPOINT, |out| checkpoint.write(out))
    }

    /// Writes what people and `predict` read.
    pub fn publish(&self, history: &History, metric: &str, best: &[u8]) -> Result<()> {
        self.write(WEIGHTS, |out| out.write_all(best))?;
        self.write(METRICS, |out| history.write_csv(metric, out))?;
        self.write(CURVES, |out| {
            out.write_all(plot::curves(history, metric).map_err(io::Error::other)?.as_bytes())
        })
    }

    pub fn conclude(&self, report: &Report) -> Result<()> {
        self.write_json(RESULT, report)
    }

    fn write_json(&self, name: &str, value: &impl Serialize) -> Result<()> {
        self.write(name, |out| {
            serde_json::to_writer_pretty(&mut *out, value)?;
            writeln!(out)
        })
    }

    fn write(
        &self,
        name: &str,
        fill: impl FnOnce(&mut BufWriter<&File>) -> io::Result<()>,
    ) -> Result<()> {
        Ok(write_atomically(&self.path.join(name), Existing::Replace, fill)?)
    }
}
