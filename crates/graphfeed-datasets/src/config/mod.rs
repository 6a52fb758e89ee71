mod arrays;
mod file;
mod parts;

use std::path::PathBuf;

pub use arrays::ArrayNames;
pub(crate) use file::TableFile;
use graphfeed_graph::Normalize;
pub(crate) use parts::Part;
pub use parts::{
    Column, EdgeTable, FeatureTable, Fill, IdList, LabelTable, NodeTable, Parts, TimeTable,
    Transform,
};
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
    /// A published data set, which is downloaded once: `cora`, `ogbn-arxiv` and so on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// The address of a folder that holds the files of `name`, in place of the publisher's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mirror: Option<String>,
    /// Adds reverse edges and merges repeats. Unset, the format or its publisher decides.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub undirected: Option<bool>,
    /// How features are rescaled. [`load`](crate::load) leaves this to its caller.
    pub normalize: Normalize,
    /// The shares of train, val and test when the data has no split; unset, [`DEFAULT_SPLIT`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub split: Option<[f64; 3]>,
    /// Decides a split that is drawn at random; unset, 0. No other seed changes the split.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub split_seed: Option<u64>,
    /// Whether all ids are compared as text. Otherwise, rare text among numbers is a bad row.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub text_ids: bool,
    /// Whether what tables leave open is taken as release 0.1.0 took it. Its runs have this set.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub first_release: bool,
    /// The edges: one table, or one for each relation.
    #[serde(skip_serializing_if = "Parts::is_empty")]
    pub edges: Parts<EdgeTable>,
    /// Lists of nodes, for those that no other table names.
    #[serde(skip_serializing_if = "Parts::is_empty")]
    pub nodes: Parts<NodeTable>,
    /// The input features: one file, or one for each node type.
    #[serde(skip_serializing_if = "Parts::is_empty")]
    pub features: Parts<FeatureTable>,
    /// The labels: one file.
    #[serde(skip_serializing_if = "Parts::is_empty")]
    pub labels: Parts<LabelTable>,
    /// The nodes' times: one file, or one for each node type.
    #[serde(skip_serializing_if = "Parts::is_empty")]
    pub times: Parts<TimeTable>,
    /// The training nodes.
    #[serde(skip_serializing_if = "Parts::is_empty")]
    pub train: Parts<IdList>,
    /// The validation nodes.
    #[serde(skip_serializing_if = "Parts::is_empty")]
    pub val: Parts<IdList>,
    /// The test nodes.
    #[serde(skip_serializing_if = "Parts::is_empty")]
    pub test: Parts<IdList>,
    /// One `.npz` or JSON file with the training, validation and test nodes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub split_file: Option<PathBuf>,
    /// Which of several published splits, as in masks of `[10, N]` or `[N, 10]`; unset, 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fold: Option<usize>,
    /// Whether it is links that are split, so that a folder's `train`, `val` and `test` list no
    /// nodes. It follows from the task, and is no key.
    #[serde(skip)]
    pub splits_links: bool,
    /// Whether the labels are numbers to predict, and not classes. It follows from the task, and is no key.
    #[serde(skip)]
    pub regression: bool,
    /// Whether the user's tables hold many graphs, even if none has a `graph` key. It follows from
    /// the task, and is no key.
    #[serde(skip)]
    pub whole_graphs: bool,
    /// The names of the arrays in an `.npz` file or a folder, where they are not the usual ones.
    #[serde(skip_serializing_if = "ArrayNames::is_empty")]
    pub arrays: ArrayNames,
    /// Takes arrays as PyTorch Geometric would: only its names count, a label is its class's
    /// index, and every stored entry is a directed edge.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub as_stored: bool,
    /// Generates a graph instead of reading one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub generate: Option<Generator>,
}

impl DatasetConfig {
    /// The data in one file or folder, with every other key at its default.
    pub fn at(path: impl Into<PathBuf>) -> Self {
        Self { path: Some(path.into()), ..Self::default() }
    }

    /// The seed of a split that is drawn at random.
    pub fn split_seed(&self) -> u64 {
        self.split_seed.unwrap_or(0)
    }

    /// Every path in the table, so that relative ones can be resolved.
    pub fn paths_mut(&mut self) -> Vec<&mut PathBuf> {
        let mut paths = vec![&mut self.path, &mut self.split_file];
        paths.extend(self.edges.0.iter_mut().map(|part| &mut part.path));
        paths.extend(self.nodes.0.iter_mut().map(|part| &mut part.path));
        paths.extend(self.features.0.iter_mut().flat_map(|part| [&mut part.path, &mut part.ids]));
        paths.extend(self.labels.0.iter_mut().flat_map(|part| [&mut part.path, &mut part.ids]));
        paths.extend(self.times.0.iter_mut().map(|part| &mut part.path));
        let splits = [&mut self.train, &mut self.val, &mut self.test];
        paths.extend(splits.into_iter().flat_map(|split| &mut split.0).map(|part| &mut part.path));
        paths.into_iter().flatten().collect()
    }

    /// The key `labels.transform`.
    pub(crate) fn transform(&self) -> Option<Transform> {
        self.labels.0.first()?.transform
    }

    /// The columns of graph ids that the tables' keys name.
    pub(crate) fn graph_columns(&self) -> impl Iterator<Item = &Column> {
        let edges = self.edges.0.iter().map(|part| &part.graph);
        let nodes = self.nodes.0.iter().map(|part| &part.graph);
        let features = self.features.0.iter().map(|part| &part.graph);
        let labels = self.labels.0.iter().map(|part| &part.graph);
        edges.chain(nodes).chain(features).chain(labels).flatten()
    }

    /// Whether the user's tables are read as a collection of graphs.
    pub(crate) fn has_graphs(&self) -> bool {
        self.whole_graphs || self.graph_columns().next().is_some()
    }

    /// How many files the key `dataset.ROLE` lists.
    pub(crate) fn count(&self, role: &str) -> usize {
        match role {
            "edges" => self.edges.0.len(),
            "nodes" => self.nodes.0.len(),
            "features" => self.features.0.len(),
            "times" => self.times.0.len(),
            "train" => self.train.0.len(),
            "val" => self.val.0.len(),
            "test" => self.test.0.len(),
            _ => self.labels.0.len(),
        }
    }

    /// The lists of training, validation and test nodes.
    pub(crate) fn splits(&self) -> [&Parts<IdList>; 3] {
        [&self.train, &self.val, &self.test]
    }
}
