//! The training loop: batches to a device, optimiser steps, epochs and checkpoints.

mod adam;
mod epochs;
mod feed;
mod gradients;
mod learner;
mod profile;
mod progress;
mod standard;
mod stop;
mod trainer;

pub use profile::profile_training;
pub use standard::{profile_job, train};
pub use stop::Stopper;
pub use trainer::Trainer;
