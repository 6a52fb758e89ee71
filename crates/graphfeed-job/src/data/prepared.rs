use std::sync::OnceLock;

use graphfeed_datasets::{DatasetConfig, FileReport};
use graphfeed_graph::Dataset;

use super::link_split::{self, HeldOut};
use crate::{Config, Result};

/// A config with its data, and the link split that follows from the two.
pub(crate) struct Prepared {
    pub config: Config,
    pub dataset: Dataset,
    /// The keys that the data's files were read with, and how they were read.
    pub origin: (DatasetConfig, Vec<FileReport>),
    links: OnceLock<HeldOut>,
}

impl Prepared {
    pub fn new(config: Config, dataset: Dataset, origin: (DatasetConfig, Vec<FileReport>)) -> Self {
        Self { config, dataset, origin, links: OnceLock::new() }
    }

    /// A split that is not kept, and so may be made before the features are final.
    pub fn split_links(&self) -> Result<HeldOut> {
        link_split::split(&self.config, self.dataset.graph(), (&self.origin.0, &self.origin.1))
    }

    pub fn links(&self) -> Result<&HeldOut> {
        if let Some(split) = self.links.get() {
            return Ok(split);
        }
        let split = self.split_links()?;
        link_split::announce(&split);
        Ok(self.links.get_or_init(|| split))
    }
}

/// Whether the nodes of the target type have times.
pub fn has_times(dataset: &Dataset) -> bool {
    dataset.graph().node_sets().get(dataset.target().0).is_some_and(|set| set.times().is_some())
}
