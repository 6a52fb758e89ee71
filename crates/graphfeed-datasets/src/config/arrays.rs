//! The key `dataset.arrays`.

use serde::{Deserialize, Serialize};

/// What an `.npz` file or a folder calls each array, where that is not its usual name.
///
/// An empty name says that there is no such array.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ArrayNames {
    /// The edges, as `[2, E]` or `[E, 2]`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub edge_index: Option<String>,
    /// The nodes' features.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub x: Option<String>,
    /// The labels.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub y: Option<String>,
    /// A weight for each edge.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub edge_weight: Option<String>,
    /// A time for each edge.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub edge_time: Option<String>,
    /// The training nodes, as ids or masks.
    #[serde(alias = "train_mask", alias = "train_idx", skip_serializing_if = "Option::is_none")]
    pub train: Option<String>,
    /// The validation nodes.
    #[serde(alias = "val_mask", alias = "val_idx", skip_serializing_if = "Option::is_none")]
    pub val: Option<String>,
    /// The test nodes.
    #[serde(alias = "test_mask", alias = "test_idx", skip_serializing_if = "Option::is_none")]
    pub test: Option<String>,
}

impl ArrayNames {
    /// Whether no key is set.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub(crate) fn all_mut(&mut self) -> [&mut Option<String>; 8] {
        let Self { edge_index, x, y, edge_weight, edge_time, train, val, test } = self;
        [edge_index, x, y, edge_weight, edge_time, train, val, test]
    }
}
