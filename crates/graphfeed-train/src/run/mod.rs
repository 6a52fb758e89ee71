//! A run's folder, which `docs/runs.md` describes file by file.

mod checkpoint;
mod destination;
mod folder;
mod history;
mod plot;
mod saved;

pub(crate) use checkpoint::Checkpoint;
pub(crate) use destination::Destination;
pub(crate) use folder::RunFolder;
pub(crate) use history::{Epoch, History};
pub(crate) use saved::Description;
pub use saved::SavedRun;

/// Covers every file of the folder. Raise it with any change that an older reader would misread.
const FORMAT_VERSION: u32 = 1;

pub(crate) const CONFIG: &str = "config.toml";
pub(crate) const DESCRIPTION: &str = "run.json";
const CHECKPOINT: &str = "checkpoint.zip";
pub(crate) const WEIGHTS: &str = "best.bpk";
const METRICS: &str = "metrics.csv";
const CURVES: &str = "curves.svg";
const RESULT: &str = "result.json";
const LOCK: &str = ".lock";
