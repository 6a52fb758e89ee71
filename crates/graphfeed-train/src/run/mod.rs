//! A run's folder, which `docs/runs.md` describes file by file.

mod checkpoint;
mod description;
mod destination;
mod digest;
pub mod files;
mod folder;
mod history;
mod plot;
mod report;
pub mod row_ids;
mod saved;
mod settings;
mod split;
pub mod weights;

pub(crate) use checkpoint::{Checkpoint, Records, Standing};
pub(crate) use destination::Destination;
pub(crate) use folder::RunFolder;
pub(crate) use history::{Epoch, History, LossSum};
pub use report::Report;
pub use saved::SavedRun;
