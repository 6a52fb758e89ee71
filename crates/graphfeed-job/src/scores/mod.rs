//! Scores from plain slices of a model's outputs.

mod classes;
mod ranking;

pub use classes::{ClassTally, best_class, is_flagged};
pub use ranking::Ranking;
