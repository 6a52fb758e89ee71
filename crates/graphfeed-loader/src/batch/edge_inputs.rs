//! What a model reads of edges, beside their ends.

use graphfeed_graph::{Graph, Relation};
use graphfeed_sample::{LocalEdges, Matrix, Norm, Normalization, Subgraph};

use crate::{Error, Result};

/// What a model reads of edges, beside their ends. By default it reads nothing, and nothing is gathered.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct EdgeInputs {
    /// Whether an edge with a weight counts as that many copies of the edge.
    pub weights: bool,
    /// The name of an edge feature, which for the columns of a table is
    /// [`INPUT_FEATURE`](graphfeed_graph::INPUT_FEATURE).
    pub feature: Option<String>,
}

impl EdgeInputs {
    /// What either asks for. If both name a feature, it is this one's.
    pub fn or(self, other: Self) -> Self {
        Self { weights: self.weights || other.weights, feature: self.feature.or(other.feature) }
    }

    /// Whether any weight of `graph` counts.
    pub(crate) fn weighs(&self, graph: &Graph) -> bool {
        self.weights && graph.relations().iter().any(|relation| relation.weights().is_some())
    }

    pub(crate) fn needs_positions(&self, graph: &Graph) -> bool {
        self.weighs(graph) || self.feature.is_some()
    }

    pub(crate) fn normalization(&self, graph: &Graph, norm: Option<Norm>) -> Result<Normalization> {
        Ok(match self.weights {
            true => Normalization::weighted(graph, norm),
            false => Normalization::new(graph, norm),
        }?)
    }

    /// The columns of the feature in the relation that has most; an error if none has it.
    pub(crate) fn feature_width(&self, graph: &Graph) -> Result<usize> {
        let Some(name) = &self.feature else { return Ok(0) };
        let features = graph.relations().iter().filter_map(|edges| edges.features().find(name));
        let lacking = || Error::Invalid(format!("no relation has an edge feature named `{name}`"));
        features.map(|feature| feature.width()).max().ok_or_else(lacking)
    }

    /// For each block and relation, a row per edge. A relation without the feature has no columns.
    pub(crate) fn rows(&self, graph: &Graph, subgraph: &Subgraph) -> Result<Vec<Vec<Matrix>>> {
        let Some(name) = &self.feature else { return Ok(Vec::new()) };
        let of_relation = |(edges, relation): (&LocalEdges, &Relation)| {
            Ok(match relation.features().find(name) {
                Some(features) => Matrix::gather(&**features, &feature_rows(edges, relation)?)?,
                None => Matrix::stale(edges.edges(), 0),
            })
        };
        let blocks = subgraph.blocks().iter();
        blocks
            .map(|block| block.relations.iter().zip(graph.relations()).map(of_relation).collect())
            .collect()
    }
}

fn feature_rows(edges: &LocalEdges, relation: &Relation) -> Result<Vec<u32>> {
    let invalid = |message: &str| Error::Invalid(message.into());
    let rows: Result<_, _> = match (edges.ids(), edges.positions().zip(relation.ids())) {
        (Some(ids), _) => ids.iter().map(|&id| id.try_into()).collect(),
        (_, Some((positions, ids))) => {
            positions.iter().map(|&position| ids[position as usize].try_into()).collect()
        }
        _ => return Err(invalid("edge features need a stage to call `Subgraph::locate_edges`")),
    };
    rows.map_err(|_| invalid("edge features are limited to 2^32 edges a relation"))
}
