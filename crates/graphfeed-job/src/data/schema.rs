//! What a model must know of a graph, and what other data must share with it.

use graphfeed_graph::{Graph, INPUT_FEATURE, Name, NodeSet, NodeType, random};
use serde::{Deserialize, Serialize};

use crate::{Result, ensure};

/// A graph's node types and relations, without its nodes and edges.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Schema {
    node_types: Vec<(String, NodeInput)>,
    /// Each name, with its source and destination type.
    relations: Vec<(String, [usize; 2])>,
    /// For each relation, the columns of edge features that the model reads; empty if it reads none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    edge_features: Vec<usize>,
    /// See [`EdgeInputs::weight_units`](graphfeed_loader::EdgeInputs::weight_units).
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    weight_units: Vec<Option<f32>>,
    /// The indices of the relations that the model scores, if those are several.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    scored_relations: Vec<usize>,
}

/// A hash of a node's id, which is the same for a number and for the text that spells it.
pub fn id_key(id: Name) -> u64 {
    match id {
        Name::Integer(number) => random::value_at(0, number as u64),
        Name::Text(text) => match text.parse::<i64>() {
            Ok(number) if number.to_string() == text => id_key(Name::Integer(number)),
            _ => random::key(0, text, &[]),
        },
    }
}

/// What the first layer reads of one node type.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NodeInput {
    /// This many columns.
    Features(usize),
    /// A row for each node.
    Learned {
        /// How many there are.
        nodes: usize,
        /// A hash of their ids.
        ids: String,
        /// The columns of features that stand beside the rows.
        #[serde(default)]
        features: usize,
    },
}

impl NodeInput {
    /// The columns of features that are read.
    pub fn features(&self) -> usize {
        let (Self::Features(features) | Self::Learned { features, .. }) = *self;
        features
    }

    /// How many rows are learned, if any are.
    pub fn rows(&self) -> Option<usize> {
        if let Self::Learned { nodes, .. } = *self { Some(nodes) } else { None }
    }
}

impl Schema {
    /// A node type without features will get learned rows.
    pub fn of(graph: &Graph) -> Self {
        Self::with_rows(graph, |_| false)
    }

    /// So will each type that `learns_rows`.
    pub(crate) fn with_rows(graph: &Graph, learns_rows: impl Fn(&NodeSet) -> bool) -> Self {
        let input = |set: &NodeSet| match set.features().find(INPUT_FEATURE) {
            Some(features) if !learns_rows(set) => NodeInput::Features(features.width()),
            features => {
                let names = set.names().into_iter().flat_map(|names| names.iter());
                let ids = names.fold(0, |key, name| random::key(key, &name.to_string(), &[]));
                let features = features.map_or(0, |features| features.width());
                NodeInput::Learned { nodes: set.count(), ids: format!("{ids:016x}"), features }
            }
        };
        let relations = graph.relations().iter();
        Self {
            node_types: graph
                .node_sets()
                .iter()
                .map(|set| (set.name().into(), input(set)))
                .collect(),
            relations: relations
                .map(|edges| (edges.name().into(), [edges.source().0, edges.destination().0]))
                .collect(),
            edge_features: Vec::new(),
            weight_units: Vec::new(),
            scored_relations: Vec::new(),
        }
    }

    /// The same, for a model that reads the edge features of `graph`.
    pub fn with_edge_features(self, graph: &Graph) -> Self {
        let features = graph.relations().iter().map(|edges| edges.features().find(INPUT_FEATURE));
        let widths = Vec::from_iter(features.map(|x| x.map_or(0, |x| x.width())));
        if widths.iter().all(|&width| width == 0) {
            self
        } else {
            Self { edge_features: widths, ..self }
        }
    }

    pub(crate) fn with_weight_units(self, units: &[Option<f32>]) -> Self {
        Self { weight_units: units.into(), ..self }
    }

    pub(crate) fn scoring(self, relations: Vec<usize>) -> Self {
        Self { scored_relations: if relations.len() > 1 { relations } else { Vec::new() }, ..self }
    }

    /// The indices of the relations that the model scores; empty unless those are several.
    pub fn scored_relations(&self) -> &[usize] {
        &self.scored_relations
    }

    /// For each relation, the weight that counts as one edge; empty unless a job has set them.
    pub fn weight_units(&self) -> &[Option<f32>] {
        &self.weight_units
    }

    /// The columns of edge features that the model reads of a relation.
    pub fn edge_features(&self, relation: usize) -> usize {
        self.edge_features.get(relation).copied().unwrap_or(0)
    }

    /// Whether it reads any.
    pub fn has_edge_features(&self) -> bool {
        !self.edge_features.is_empty()
    }

    /// One node type with this many features, and one relation.
    pub fn plain(features: usize) -> Self {
        Self {
            node_types: vec![(String::new(), NodeInput::Features(features))],
            relations: vec![(String::new(), [0, 0])],
            edge_features: Vec::new(),
            weight_units: Vec::new(),
            scored_relations: Vec::new(),
        }
    }

    /// Each node type's name and input.
    pub fn node_types(&self) -> &[(String, NodeInput)] {
        &self.node_types
    }

    /// Whether it has one node type and one relation.
    pub fn is_plain(&self) -> bool {
        (self.node_types.len(), self.relations.len()) == (1, 1)
    }

    /// Each relation's source and destination type. A saved schema may be damaged.
    pub fn ends(&self) -> Result<Vec<[NodeType; 2]>> {
        let is_sound = self.relations.iter().flat_map(|r| r.1).all(|of| of < self.node_types.len());
        ensure!(is_sound, "the run's description names a node type that it does not list");
        Ok(self.relations.iter().map(|(_, ends)| ends.map(NodeType)).collect())
    }

    /// Fails unless weights that were trained for `self` mean the same for `data`, whose nodes may be others.
    pub fn check_serves(&self, data: &Self) -> Result<()> {
        let outline = |schema: &Self| {
            let name = |of: usize| &schema.node_types[of].0;
            let types = schema.node_types.iter().map(|(name, _)| name.clone());
            let relations = (schema.relations.iter())
                .map(|(edges, [from, to])| format!("{} -{edges}-> {}", name(*from), name(*to)));
            types.chain(relations).collect::<Vec<_>>().join(", ")
        };
        self.ends()?;
        let (found, expected) = (outline(data), outline(self));
        ensure!(
            found == expected || self.is_plain() && data.is_plain(),
            "the data has the types and relations [{found}], but the run had [{expected}]"
        );
        for (index, (name, _)) in self.relations.iter().enumerate() {
            let (found, expected) = (data.edge_features(index), self.edge_features(index));
            ensure!(
                found == expected || expected == 0,
                "the data has {found} edge features for `{name}`, but the run had {expected}"
            );
        }
        for ((name, then), (_, now)) in self.node_types.iter().zip(&data.node_types) {
            let (found, expected) = (now.features(), then.features());
            let of = if self.is_plain() { String::new() } else { format!(" for `{name}`") };
            ensure!(
                found == expected,
                "the data has {found} features{of}, but the run had {expected}"
            );
        }
        Ok(())
    }
}
