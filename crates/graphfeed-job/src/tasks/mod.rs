//! The tasks that a config can name. Each has a file that says what it needs from the data.

mod link;
mod needs;
mod node;

pub(crate) use needs::TaskData;

use graphfeed_datasets::DatasetConfig;

use crate::{Config, config::TaskKind};

pub(crate) fn of(config: &Config) -> &'static dyn TaskData {
    match config.train.task {
        TaskKind::Node => &node::NodeClasses,
        TaskKind::Link => &link::LinkPrediction,
    }
}

impl Config {
    /// The `[dataset]` table as the task reads it: a task that holds out links splits no nodes.
    pub fn dataset_for_task(&self) -> DatasetConfig {
        let mut dataset = self.dataset.clone();
        if !of(self).holds_out_nodes() {
            // A run of version 1 did read a folder's lists of nodes.
            (dataset.split, dataset.splits_links) = (None, !dataset.first_release);
        }
        dataset
    }
}
