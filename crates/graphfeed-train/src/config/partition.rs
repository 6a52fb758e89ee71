use std::path::PathBuf;

use graphfeed_partition::{Method, PartitionOptions};
use serde::{Deserialize, Serialize};

/// The `[partition]` table.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct PartitionConfig {
    /// The number of parts; unset, about 160 nodes a part.
    pub parts: Option<usize>,
    /// How the parts are found.
    pub method: Method,
    /// An `.npy` file with each node's part, to use instead.
    pub file: Option<PathBuf>,
}

impl PartitionConfig {
    /// The table as the partitioner takes it.
    pub fn options(&self, seed: u64) -> PartitionOptions {
        PartitionOptions { parts: self.parts, method: self.method, seed }
    }
}
