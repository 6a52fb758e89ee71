use graphfeed_datasets::DatasetConfig;
use graphfeed_sample::WalkOptions;
use serde::{Deserialize, Serialize};

use super::{
    LinksConfig, LoaderConfig, ModelConfig, PartitionConfig, SamplerTable, TrainConfig,
    written::Written,
};

/// Everything that decides a run.
///
/// Some defaults depend on other keys. Those fields are options, and a method gives the value in use.
/// Without a `model.kind`, [training](crate::Job::for_training) chooses others from the data. It keeps each
/// that a file or [`with`](Self::with) gave, or that differs from its fixed default.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Config {
    /// The seed of all randomness.
    pub seed: u64,
    /// Where the data comes from.
    pub dataset: DatasetConfig,
    /// How the graph is cut into parts.
    pub partition: PartitionConfig,
    /// How a batch's nodes and edges are chosen.
    pub sampler: SamplerTable,
    /// What random walks to make.
    pub walk: WalkOptions,
    /// Which links are predicted, and against which negatives.
    pub links: LinksConfig,
    /// How batches are made.
    pub loader: LoaderConfig,
    /// The network.
    pub model: ModelConfig,
    /// The training loop.
    pub train: TrainConfig,
    #[serde(skip)]
    pub(crate) written: Written,
}
