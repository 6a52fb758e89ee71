//! What a model is trained for: a loss, and scores.

mod examples;
mod link;
mod link_lists;
mod link_pairs;
mod node;
mod regression;
mod task;
mod triples;

pub use link::LinkTask;
pub use node::{GraphTask, NodeTask};
pub use regression::RegressionTask;
pub use task::{Split, Task};
pub use triples::TripleTask;
