//! Configs, jobs and scores, without a tensor library.

mod samplers;
mod scores;
