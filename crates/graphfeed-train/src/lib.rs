//! Config-driven training, inference and profiling.
//!
//! A [`Config`] describes a [`Job`], which holds the data and makes loaders. A [`Trainer`] fits any
//! burn module to a [`Task`], and writes a run folder that [`SavedRun`] opens again. Nothing here is
//! needed to use the loader in a loop of your own.

mod device;
mod inference;
mod model;
mod pooling;
mod predict;
mod predictor;
mod ranks;
mod run;
mod tasks;
mod training;

pub use device::Burn;
use graphfeed_job::ensure;
pub use graphfeed_job::{
    Config, Error, Job, Profile, Result, Schema, Trial, config, profile_loading, profile_sweep,
    scores, write_batch,
};
pub use graphfeed_loader::peak_rss_mib;
pub use inference::Inference;
pub use model::Gnn;
pub use predict::{LinkOutput, Output, PREDICTION_FORMATS, predict, predict_links};
pub use predictor::{NewEdge, NewNode, Node, Prediction, Predictor};
pub use ranks::Ranks;
pub use run::{Report, SavedRun, files::RUN_FILES};
pub use tasks::{GraphTask, LinkTask, NodeTask, RegressionTask, Split, Task, TripleTask};
pub use training::{Stopper, Trainer, profile_job, profile_training, train};
