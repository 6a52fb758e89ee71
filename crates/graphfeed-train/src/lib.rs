//! Config-driven training, inference and profiling.
//!
//! A [`Config`] describes a [`Job`], which holds the data and makes loaders. A [`Trainer`] fits any
//! burn module to a [`Task`], and writes a run folder that [`SavedRun`] opens again. Nothing here is
//! needed to use the loader in a loop of your own.

mod adam;
pub mod config;
mod error;
mod export;
mod features;
mod feed;
mod gradients;
mod inference;
mod job;
mod learner;
mod link;
mod memory;
mod metric;
mod model;
mod outputs;
mod pinsage;
mod predict;
mod profile;
mod progress;
mod ranks;
mod report;
mod run;
mod schema;
mod standard;
mod stop;
mod task;
mod trainer;

pub use config::Config;
pub use error::{Error, Result};
pub use export::write_batch;
pub use inference::Inference;
pub use job::Job;
pub use link::{LinkOutput, LinkTask, predict_links};
pub use model::Gnn;
pub use predict::{Output, predict};
pub use profile::{Profile, Trial, peak_rss_mib, profile_loading, profile_sweep, profile_training};
pub use ranks::Ranks;
pub use report::Report;
pub use run::SavedRun;
pub use schema::Schema;
pub use standard::{profile_job, train};
pub use stop::Stopper;
pub use task::{NodeTask, Split, Task};
pub use trainer::Trainer;
