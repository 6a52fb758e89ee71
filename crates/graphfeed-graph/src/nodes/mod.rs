//! What nodes are called, what a model should predict for them, and which of them it may see.

pub mod collection;
pub mod ids;
pub mod labels;
pub mod names;
pub mod numbers;
pub mod splits;
