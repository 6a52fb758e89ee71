//! A config, made into data, splits and loaders; and scores from plain slices.
//!
//! A [`Config`] describes a [`Job`], which holds the data and makes loaders. Nothing here knows a
//! tensor library, so the same job can feed any of them.

pub mod config;
mod data;
mod defaults;
mod error;
mod export;
mod job;
mod profile;
mod samplers;
pub mod scores;
mod tasks;

pub use config::Config;
pub use data::{HeldOut, NodeInput, Preprocessing, Schema, TargetScale, has_times, id_key};
pub use error::{Error, Result};
pub use export::{ArrayValues, NamedArray, batch_arrays, write_batch};
pub use job::{Job, Peers};
pub use profile::{Phase, Profile, Trial, profile_loading, profile_sweep};
