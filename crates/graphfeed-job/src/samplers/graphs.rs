use std::sync::Arc;

use graphfeed_sample::{GraphSampler, Sampler};
use serde::{Deserialize, Serialize};

use super::recipe::{Inputs, MOST_SEEDS, Recipe};
use crate::{Result, config::ModelKind, error::within};

/// The keys of batches of whole graphs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct GraphConfig {
    /// The graphs in a batch; unset, 32.
    pub batch_size: Option<usize>,
}

impl Recipe for GraphConfig {
    fn check(&self) -> Result<()> {
        within("sampler.batch_size", self.batch_size, 1..=MOST_SEEDS)
    }

    fn sampler(&self, inputs: &Inputs) -> Result<Arc<dyn Sampler>> {
        Ok(Arc::new(GraphSampler::new(inputs.dataset)?))
    }

    fn batch_size(&self) -> Option<usize> {
        self.batch_size
    }

    fn default_model(&self) -> ModelKind {
        ModelKind::Gin
    }
}
