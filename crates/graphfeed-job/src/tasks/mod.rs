//! The tasks that a config can name. Each has a file that says what it needs from the data.

mod graph;
mod link;
mod needs;
mod node;
mod regression;

pub(crate) use needs::TaskData;

use graphfeed_datasets::DatasetConfig;
use graphfeed_graph::Dataset;

use crate::{
    Config, Result,
    config::{SamplerKind, TaskKind},
    ensure,
};

pub(crate) fn of(config: &Config) -> &'static dyn TaskData {
    match config.train.task {
        TaskKind::Node => &node::NodeClasses,
        TaskKind::Link => &link::LinkPrediction,
        TaskKind::Regression => &regression::NodeNumbers,
        TaskKind::Graph => &graph::OfGraphs(node::NodeClasses),
        TaskKind::GraphRegression => &graph::OfGraphs(regression::NodeNumbers),
    }
}

/// Fails if another table of the config does not suit its task.
pub(crate) fn check(config: &Config) -> Result<()> {
    let task = of(config);
    ensure!(
        task.is_about_graphs() == (config.sampler.kind() == SamplerKind::Graph),
        "`sampler.kind = \"graph\"` goes with `train.task = \"graph\"` or `\"graph_regression\"`, and they with no other"
    );
    task.check(config)
}

/// Fails unless the data is of the kind that the task is about.
pub(crate) fn check_data(config: &Config, dataset: &Dataset) -> Result<()> {
    let (task, are_graphs) = (of(config), dataset.collection().is_some());
    let labels = dataset.labels().filter(|_| task.holds_out_nodes());
    let are_numbers = labels.map_or(task.predicts_numbers(), |labels| labels.numbers().is_some());
    ensure!(
        are_graphs || !task.is_about_graphs(),
        "`train.task` is about whole graphs, but the data is one graph"
    );
    ensure!(
        are_numbers || !task.predicts_numbers(),
        "`train.task` is a regression, but the data has its labels as classes: give the numbers as `dataset.labels` or, for a store, import it again with this task"
    );
    let (found, fitting) = match (are_graphs, are_numbers) {
        (true, true) => ("is a collection of graphs with numbers to predict", "graph_regression"),
        (true, false) => ("is a collection of graphs", "graph"),
        (false, _) => ("has numbers to predict, and no classes", "regression"),
    };
    ensure!(
        (are_graphs, are_numbers) == (task.is_about_graphs(), task.predicts_numbers()),
        "the data {found}: add `--set train.task={fitting}`"
    );
    Ok(())
}

impl Config {
    /// The `[dataset]` table as the task reads it: it says what the labels are, and a task that holds
    /// out links splits no nodes.
    pub fn dataset_for_task(&self) -> DatasetConfig {
        let (task, mut dataset) = (of(self), self.dataset.clone());
        (dataset.regression, dataset.whole_graphs) =
            (task.predicts_numbers(), task.is_about_graphs());
        if !task.holds_out_nodes() {
            // A run of version 1 did read a folder's lists of nodes.
            (dataset.split, dataset.splits_links) = (None, !dataset.first_release);
        }
        dataset
    }
}
