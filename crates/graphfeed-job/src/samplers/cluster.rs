use std::sync::Arc;

use graphfeed_graph::Dataset;
use graphfeed_loader::disk;
use graphfeed_sample::{ClusterSampler, Sampler};
use serde::{Deserialize, Serialize};

use super::recipe::{Inputs, MOST_SEEDS, Recipe};
use crate::{Result, config::ModelKind, error::within};

/// The keys of cluster batches.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct ClusterConfig {
    /// The parts in a batch.
    pub parts_per_batch: usize,
}

impl Default for ClusterConfig {
    fn default() -> Self {
        Self { parts_per_batch: 20 }
    }
}

impl Recipe for ClusterConfig {
    fn check(&self) -> Result<()> {
        within("sampler.parts_per_batch", self.parts_per_batch, 1..=MOST_SEEDS)
    }

    fn sampler(&self, inputs: &Inputs) -> Result<Arc<dyn Sampler>> {
        Ok(Arc::new(ClusterSampler::new(inputs.dataset.graph(), (inputs.partition)()?)?))
    }

    fn batch_size(&self) -> Option<usize> {
        Some(self.parts_per_batch)
    }

    fn copies_edges(&self) -> bool {
        true
    }

    fn default_model(&self) -> ModelKind {
        ModelKind::ClusterGcn
    }

    /// On disk, each part's rows are laid side by side.
    fn loaded_set(&self, inputs: &Inputs, _: &Dataset) -> Result<Dataset> {
        match inputs.on_disk && inputs.dataset.graph().plain().is_ok() {
            true => Ok(disk::in_order(inputs.dataset, (inputs.partition)()?.order())?),
            false => Ok(inputs.dataset.clone()),
        }
    }
}
