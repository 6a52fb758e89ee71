//! Each node type's input, from what the files hold to what a model reads.

use std::{collections::BTreeSet, sync::Arc};

use graphfeed_datasets::{DatasetConfig, FileReport};
use graphfeed_graph::{
    Dataset, Graph, INPUT_FEATURE, NodeId, NodeType, Normalize, Normalizer, Table,
};
use serde::{Deserialize, Serialize};

use super::{EdgeScales, degrees::Degrees};
use crate::{Result, TargetScale, ensure};

/// How a job's features were made. A run keeps it, so that new data gets the same treatment.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Preprocessing {
    /// Whether nodes without features were given random ones.
    pub random_features: bool,
    /// The node types that have their degrees in place of features.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub degree_types: Vec<String>,
    /// The headings of the features' columns, if they had any.
    pub feature_names: Vec<String>,
    /// One for each node type.
    pub normalizers: Vec<Normalizer>,
    #[serde(default)]
    pub(crate) edges: EdgeScales,
    /// For regression, how a model's outputs stand for the targets.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub targets: Option<TargetScale>,
    /// In a collection, the mean number of nodes in a training graph.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub graph_nodes: Option<f32>,
    /// In a typed graph, the node type that has the labels. New data may have none to show it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub labelled_type: Option<String>,
    /// If the data was a store, the keys that its files were read with.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub imported_with: Option<DatasetConfig>,
    /// How its files were read: their layout, their categories, and what fills an empty cell.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<FileReport>,
}

impl Preprocessing {
    /// Fails if new data has headed features, and these are not as many as the run's.
    pub(crate) fn check_headings(&self, now: &[String]) -> Result<()> {
        let then = &self.feature_names[..];
        let only_in = |own: &[String], other: &[String]| {
            let other = BTreeSet::from_iter(other.iter().map(|name| name.to_lowercase()));
            let own = own.iter().filter(|name| !other.contains(&name.to_lowercase()));
            Vec::from_iter(own.take(12).cloned())
        };
        let (lacking, added) = (only_in(then, now), only_in(now, then));
        ensure!(
            then.is_empty()
                || now.is_empty()
                || then.len() == now.len()
                || lacking.len() + added.len() == 0,
            "the data lacks the run's feature columns {lacking:?}, and has the others {added:?}: choose with `dataset.features.skip` or `columns`"
        );
        Ok(())
    }

    /// Fails if `files` were read with other categories than these, as those of a store can be.
    pub(crate) fn check_categories(&self, files: &[FileReport]) -> Result<()> {
        let categories = |files: &[FileReport]| {
            let columns = files.iter().flat_map(|file| &file.columns);
            BTreeSet::from_iter(columns.filter_map(|column| column.categories.clone()))
        };
        let (then, now) = (categories(&self.files), categories(files));
        ensure!(
            then.is_empty() || now.is_empty() || then == now,
            "the data's categorical features have other categories than the run's: predict from the files, and not from a store of them"
        );
        Ok(())
    }

    /// A normaliser for each node type, with the statistics of its `training_nodes`, or of all its
    /// nodes if training is about other types. [`Normalize::Auto`] scales only the `number_tables`.
    pub(crate) fn fit(
        how: Normalize,
        dataset: &Dataset,
        number_tables: &[NodeType],
        training_nodes: impl FnOnce() -> Result<Vec<(NodeType, Vec<NodeId>)>>,
    ) -> Result<Vec<Normalizer>> {
        let tables = match how {
            Normalize::Auto | Normalize::Scale => number_tables,
            // The flags that stand for a collection's codes stay flags, as a table's do.
            Normalize::Standardize if dataset.collection().is_some() => &[NodeType(0)],
            _ => &[],
        };
        let needs_nodes =
            matches!(how, Normalize::Standardize | Normalize::Scale) || !tables.is_empty();
        let training = needs_nodes.then(training_nodes).transpose()?;
        let fit = |of: NodeType| {
            let (set, is_table) = (dataset.graph().node_set(of), tables.contains(&of));
            let Some(raw) = set.features().find(INPUT_FEATURE) else { return Ok(Normalizer::None) };
            let nodes =
                training.as_ref().map(|lists| match lists.iter().find(|list| list.0 == of) {
                    // A table without labels has no split, and can still be sampled.
                    Some((_, nodes)) if !(is_table && nodes.is_empty()) => nodes.clone(),
                    _ => (0..set.count() as u32).map(NodeId).collect(),
                });
            let nodes = nodes.unwrap_or_default();
            Ok(if is_table {
                Normalizer::for_table(&**raw, &nodes)
            } else {
                how.fit(&**raw, &nodes)
            }?)
        };
        (0..dataset.graph().node_sets().len()).map(NodeType).map(fit).collect()
    }

    /// `dataset`, where the [types without features](Self::degree_types) have their degrees in `seen`.
    pub fn with_degrees(&self, dataset: Dataset, seen: &Graph) -> Result<Dataset> {
        self.degree_types.iter().try_fold(dataset, |dataset, name| {
            let of = seen.node_type(name)?;
            Ok(dataset.with_features_of(of, Arc::new(Degrees::new(seen, of)))?)
        })
    }

    pub(crate) fn normalize(&self, mut dataset: Dataset) -> Result<Dataset> {
        if let Some(graph) = self.edges.normalize(dataset.graph())? {
            dataset = dataset.with_graph(graph)?;
        }
        let graph = dataset.graph().clone();
        for (of, (set, normalizer)) in graph.node_sets().iter().zip(&self.normalizers).enumerate() {
            if let Some(raw) = set.features().find(INPUT_FEATURE) {
                let mut scaled = normalizer.apply(raw.clone())?;
                // The loader sums a table in memory in place, which the default must not cost it.
                let is_in_memory = raw.as_table().is_some_and(|table| table.location().is_none());
                if is_in_memory && matches!(normalizer, Normalizer::Table { .. }) {
                    // Without room for the copy, rows are scaled as they are gathered.
                    scaled = Table::written_out(&*scaled).map_or(scaled, |table| Arc::new(table));
                }
                dataset = dataset.with_features_of(NodeType(of), scaled)?;
            }
        }
        Ok(dataset)
    }
}
