//! A model's outputs without dropout or gradients: for nodes, exactly or at their times, and for links.

mod exact;
pub mod links;
mod outputs;

pub use exact::Inference;
pub(crate) use outputs::{Outputs, TimedInference, timed_sampler};
