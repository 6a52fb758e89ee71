use std::{
    fs::{self, File, TryLockError},
    io::{self, BufWriter, Write},
    path::{Path, PathBuf},
};

use graphfeed_datasets::npy;
use graphfeed_graph::{
    Error as FileError,
    files::{Existing, clear_partials, write_atomically},
};

use super::{
    Checkpoint, History, Records, Standing,
    description::Description,
    files::{
        CHECKPOINT, CONFIG, CURVES, DESCRIPTION, LOCK, METRICS, RESULT, ROW_IDS, SPLIT, WEIGHTS,
        checksum,
    },
    plot, row_ids, split,
};
use crate::{Config, Error, Job, Report, Result};

/// A folder that this process alone writes a run to.
pub(crate) struct RunFolder {
    path: PathBuf,
    config: Config,
    description: Description,
    _lock: File,
}

impl RunFolder {
    pub(super) fn lock(path: PathBuf, config: Config, description: Description) -> Result<Self> {
        let lock = File::create(path.join(LOCK)).map_err(FileError::io(&path))?;
        // Some network file systems have no locks, which is no reason not to train.
        if let Err(TryLockError::WouldBlock) = lock.try_lock() {
            return Err(Error::RunInUse(path));
        }
        clear_partials(&path);
        Ok(Self { path, config, description, _lock: lock })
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

    /// Makes every file agree with where the run now stands. An earlier result no longer does.
    pub fn begin(&mut self, job: &Job, history: &History, best: &[u8]) -> Result<()> {
        let result = self.path.join(RESULT);
        if result.exists() {
            fs::remove_file(&result).map_err(FileError::io(result))?;
        }
        self.config.train.out = Some(".".into());
        self.config.train.epochs = self.config.train.epochs.max(history.epochs());
        let text = self.config.to_table()?.to_string();
        self.write(CONFIG, |out| out.write_all(text.as_bytes()))?;
        let links = job.training_links()?.map(|_| job.held_out_links()).transpose()?;
        self.write(SPLIT, |out| match links {
            Some(links) => split::write_links(links, out),
            None => split::write_nodes(job.dataset(), out),
        })?;
        let ids = row_ids::of(job);
        if !ids.is_empty() {
            self.write(ROW_IDS, |out| npy::write(out, &[ids.len()], &ids))?;
            self.description.row_ids = Some(checksum(bytemuck::cast_slice(&ids)));
        }
        // The description is last, as it marks a run.
        if history.epochs() > 0 { self.publish(history, best) } else { self.describe(Vec::new()) }
    }

    fn describe(&mut self, weights: Vec<String>) -> Result<()> {
        self.description.weights = Some(weights);
        self.write(DESCRIPTION, |out| self.description.write(out))
    }

    pub fn save(&self, standing: &Standing, records: Records) -> Result<()> {
        // A device's failure is not one of the file.
        self.write(CHECKPOINT, |out| standing.write(records, out)).map_err(|error| match error {
            Error::Graph(FileError::Io { path, cause }) => {
                cause.downcast().unwrap_or_else(|cause| FileError::io(path)(cause).into())
            }
            other => other,
        })
    }

    /// Writes what people and `predict` read.
    pub fn publish(&mut self, history: &History, best: &[u8]) -> Result<()> {
        let new = vec![checksum(best)];
        if self.description.weights.as_ref() != Some(&new) {
            // Two files cannot change at once, so for a moment the description admits both weights.
            let old = fs::read(self.path.join(WEIGHTS)).map(|old| checksum(&old));
            self.describe(old.into_iter().chain(new.clone()).collect())?;
            self.write(WEIGHTS, |out| out.write_all(best))?;
            self.describe(new)?;
        }
        let metric = self.config.train.metric.as_deref().unwrap_or_default();
        self.write(METRICS, |out| history.write_csv(metric, out))?;
        self.write(CURVES, |out| {
            out.write_all(plot::curves(history, metric).map_err(io::Error::other)?.as_bytes())
        })
    }

    pub fn conclude(&self, report: &Report) -> Result<()> {
        self.write(RESULT, |out| {
            serde_json::to_writer_pretty(&mut *out, report)?;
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
