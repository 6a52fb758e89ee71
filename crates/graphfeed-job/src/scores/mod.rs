//! Scores from plain slices of a model's outputs. They equal scikit-learn's where it has them.

mod assessment;
mod classes;
mod lists;
mod numbers;
mod ranking;

pub use assessment::{Assessment, Baseline, ClassScore, choose_metric, usual_name};
pub use classes::{ClassPrior, ClassTally, best_class, is_flagged};
pub use lists::{ListTally, pick_best};
pub use numbers::{NUMBER_METRICS, NumberTally};
pub use ranking::Ranking;
