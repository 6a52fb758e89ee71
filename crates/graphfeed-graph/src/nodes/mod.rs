//! What nodes are called, what a model should predict for them, and which of them it may see.

pub mod ids;
pub mod labels;
pub mod names;
pub mod splits;
