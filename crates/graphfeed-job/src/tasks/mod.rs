//! The tasks that a config can name. Each has a file that says what it needs from the data.

mod link;
mod needs;
mod node;

pub(crate) use needs::TaskData;

use crate::{Config, config::TaskKind};

pub(crate) fn of(config: &Config) -> &'static dyn TaskData {
    match config.train.task {
        TaskKind::Node => &node::NodeClasses,
        TaskKind::Link => &link::LinkPrediction,
    }
}
