//! Configs, jobs and scores, without a tensor library.

mod data;
mod samplers;
mod scores;
mod settings;
