use std::sync::OnceLock;

use graphfeed_graph::Dataset;

use super::link_split::{self, HeldOut};
use crate::{Config, Result};

/// A config with its data, and the link split that follows from the two.
pub(crate) struct Prepared {
    pub config: Config,
    pub dataset: Dataset,
    links: OnceLock<HeldOut>,
}

impl Prepared {
    pub fn new(config: Config, dataset: Dataset) -> Self {
        Self { config, dataset, links: OnceLock::new() }
    }

    pub fn links(&self) -> Result<&HeldOut> {
        if let Some(split) = self.links.get() {
            return Ok(split);
        }
        let split = link_split::split(&self.config, self.dataset.graph())?;
        link_split::announce(&split.split);
        Ok(self.links.get_or_init(|| split))
    }
}

/// Whether the nodes of the target type have times.
pub fn has_times(dataset: &Dataset) -> bool {
    dataset.graph().node_sets().get(dataset.target().0).is_some_and(|set| set.times().is_some())
}
