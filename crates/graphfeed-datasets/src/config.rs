use std::path::PathBuf;

use graphfeed_graph::Normalize;
use serde::{Deserialize, Serialize};

use crate::Generator;

/// The shares of train, val and test when neither the data nor the config gives a split.
pub const DEFAULT_SPLIT: [f64; 3] = [0.6, 0.2, 0.2];

/// The `[dataset]` table of a config.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DatasetConfig {
    /// A file or folder, recognised by its names.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<PathBuf>,
    /// Adds reverse edges and merges repeats. Unset, the format or its publisher decides.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub undirected: Option<bool>,
    /// How features are rescaled. [`load`](crate::load) leaves this to its caller.
    pub normalize: Normalize,
    /// The shares of train, val and test when the data has no split; unset, [`DEFAULT_SPLIT`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub split: Option<[f64; 3]>,
    /// Generates a graph instead of reading one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub generate: Option<Generator>,
}

impl DatasetConfig {
    /// The data in one file or folder, with every other key at its default.
    pub fn at(path: impl Into<PathBuf>) -> Self {
        Self { path: Some(path.into()), ..Self::default() }
    }

    /// Every path in the table, so that relative ones can be resolved.
    pub fn paths_mut(&mut self) -> Vec<&mut PathBuf> {
        self.path.iter_mut().collect()
    }
}
