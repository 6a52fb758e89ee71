//! Each node type's input, from what the files hold to what a model reads.

use graphfeed_graph::{Dataset, INPUT_FEATURE, NodeId, NodeType, Normalize, Normalizer};
use serde::{Deserialize, Serialize};

use crate::Result;

/// How a job's features were made. A run keeps it, so that new data gets the same treatment.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Preprocessing {
    /// Whether nodes without features were given random ones.
    pub random_features: bool,
    /// The headings of the features' columns, if they had any.
    pub feature_names: Vec<String>,
    /// One for each node type.
    pub normalizers: Vec<Normalizer>,
}

impl Preprocessing {
    /// A normaliser for each node type, with the statistics of its `training_nodes`, or of all its
    /// nodes if training is about other types.
    pub(crate) fn fit(
        how: Normalize,
        dataset: &Dataset,
        training_nodes: impl FnOnce() -> Result<Vec<(NodeType, Vec<NodeId>)>>,
    ) -> Result<Vec<Normalizer>> {
        let training = if how == Normalize::Standardize { Some(training_nodes()?) } else { None };
        let fit = |of: NodeType| {
            let set = dataset.graph().node_set(of);
            let Some(raw) = set.features().find(INPUT_FEATURE) else { return Ok(Normalizer::None) };
            let nodes =
                training.as_ref().map(|lists| match lists.iter().find(|list| list.0 == of) {
                    Some((_, nodes)) => nodes.clone(),
                    None => (0..set.count() as u32).map(NodeId).collect(),
                });
            Ok(how.fit(&**raw, &nodes.unwrap_or_default())?)
        };
        (0..dataset.graph().node_sets().len()).map(NodeType).map(fit).collect()
    }

    pub(crate) fn normalize(&self, mut dataset: Dataset) -> Result<Dataset> {
        let graph = dataset.graph().clone();
        for (of, (set, normalizer)) in graph.node_sets().iter().zip(&self.normalizers).enumerate() {
            if let Some(raw) = set.features().find(INPUT_FEATURE) {
                dataset = dataset.with_features_of(NodeType(of), normalizer.apply(raw.clone())?)?;
            }
        }
        Ok(dataset)
    }
}
