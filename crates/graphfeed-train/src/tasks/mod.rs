//! What a model is trained for: a loss, and scores.

mod link;
mod link_lists;
mod link_pairs;
mod node;
mod task;

pub use link::LinkTask;
pub use node::NodeTask;
pub use task::{Split, Task};
