use std::{
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use graphfeed_graph::Dataset;
use graphfeed_partition::{
    self as partition, Method, Partition, PartitionOptions, partition_cached,
    partition_with_progress, training_nodes,
};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::{Deserialize, Serialize};

use crate::{Error, Result, ensure};

const LOG_EVERY: Duration = Duration::from_secs(2);

/// The `[partition]` table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct PartitionConfig {
    /// The number of parts; unset, about 160 nodes a part.
    pub parts: Option<usize>,
    /// How the parts are found.
    pub method: Method,
    /// Cutting an edge costs the magnitude of its weight, where edges have weights.
    pub weighted: bool,
    /// Also spreads the training nodes evenly over the parts.
    pub balance_train: bool,
    /// Also evens out the edges that lead into each part's nodes.
    pub balance_edges: bool,
    /// An `.npy` file with each node's part, to use instead.
    pub file: Option<PathBuf>,
}

impl Default for PartitionConfig {
    fn default() -> Self {
        Self {
            parts: None,
            method: Method::Auto,
            weighted: true,
            balance_train: false,
            balance_edges: false,
            file: None,
        }
    }
}

impl PartitionConfig {
    /// Partitions the graph, with progress on standard error, unless `cache_dir` has the result.
    /// It does not read [`file`](Self::file).
    pub fn find(
        &self,
        dataset: &Dataset,
        seed: u64,
        cache_dir: Option<&Path>,
    ) -> Result<Partition> {
        let (graph, options) = (dataset.graph(), self.options(dataset, seed)?);
        let found = match cache_dir {
            Some(cache_dir) => partition_cached(graph, &options, cache_dir, progress()),
            None => partition_with_progress(graph, &options, progress()),
        };
        found.map_err(|cause| match cause {
            partition::Error::Parts { .. } => Error::Invalid(format!("`partition.parts`: {cause}")),
            partition::Error::TooLarge { .. } | partition::Error::Metis(_) => {
                Error::Invalid(format!("{cause}; set `partition.method = \"fast\"`"))
            }
            _ => cause.into(),
        })
    }

    fn options(&self, dataset: &Dataset, seed: u64) -> Result<PartitionOptions> {
        ensure!(
            !self.balance_train || !dataset.splits().train.is_empty(),
            "`partition.balance_train` is set, but the data has no training nodes"
        );
        Ok(PartitionOptions {
            parts: self.parts,
            method: self.method,
            seed,
            ignore_weights: !self.weighted,
            balance_edges: self.balance_edges,
            balance_nodes: if self.balance_train { training_nodes(dataset) } else { Vec::new() },
        })
    }
}

/// A bar on a terminal, and else a log line now and then. A partition from the cache stays silent.
fn progress() -> impl FnMut(partition::Progress) {
    let style = ProgressStyle::with_template("{bar:24} {percent:>3}%  partitioning: {msg}")
        .expect("the template is valid");
    let bar = ProgressBar::new(100).with_style(style).with_finish(ProgressFinish::AndClear);
    let mut logged = Instant::now();
    move |now| {
        let percent = (100.0 * now.done) as u64;
        if bar.is_hidden() && logged.elapsed() >= LOG_EVERY {
            tracing::info!("partitioning: {percent}%, {}", now.stage);
            logged = Instant::now();
        }
        bar.set_position(percent);
        bar.set_message(now.stage);
    }
}
