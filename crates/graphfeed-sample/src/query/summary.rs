use std::fmt;

use graphfeed_graph::{Columns, EDGE_ID_FEATURE, Graph, NodeSet};
use serde::Serialize;

use super::ids::{edge_type, integers};

/// A graph's types, counts and feature names. It prints as text, and serialises as JSON.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Summary {
    /// In the graph's order.
    pub node_types: Vec<NodeTypeSummary>,
    /// In the order of their first relations.
    pub edge_types: Vec<EdgeTypeSummary>,
}

/// The nodes of one type.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct NodeTypeSummary {
    /// The type.
    pub name: String,
    /// How many nodes have it.
    pub nodes: usize,
    /// Their features.
    pub features: Vec<FeatureSummary>,
}

/// The edges of one type: one relation, or all that are named `source:type:destination`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct EdgeTypeSummary {
    /// The type.
    pub name: String,
    /// How many directed edges have it.
    pub edges: usize,
    /// The source and destination type of each of its relations.
    pub between: Vec<[String; 2]>,
    /// Whether all its edges have weights.
    pub weighted: bool,
    /// Their features.
    pub features: Vec<FeatureSummary>,
}

/// One named feature.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct FeatureSummary {
    /// The name.
    pub name: String,
    /// The values for each node or edge.
    pub width: usize,
    /// Whether they are integers rather than floats.
    pub integer: bool,
}

impl Summary {
    /// Reads no node or edge.
    pub fn new(graph: &Graph) -> Self {
        let of_nodes = |set: &NodeSet| NodeTypeSummary {
            name: set.name().into(),
            nodes: set.count(),
            features: describe(set.features()).collect(),
        };
        let mut edge_types: Vec<EdgeTypeSummary> = Vec::new();
        for relation in graph.relations() {
            let name = edge_type(graph, relation).to_owned();
            let index =
                edge_types.iter().position(|known| known.name == name).unwrap_or_else(|| {
                    edge_types.push(EdgeTypeSummary {
                        name,
                        edges: 0,
                        between: Vec::new(),
                        weighted: true,
                        features: Vec::new(),
                    });
                    edge_types.len() - 1
                });
            let summary = &mut edge_types[index];
            summary.edges += relation.incoming().edges();
            summary.between.push(
                [relation.source(), relation.destination()]
                    .map(|end| graph.node_set(end).name().into()),
            );
            summary.weighted &= relation.weights().is_some();
            for feature in describe(relation.features()) {
                if feature.name != EDGE_ID_FEATURE && !summary.features.contains(&feature) {
                    summary.features.push(feature);
                }
            }
        }
        Self { node_types: graph.node_sets().iter().map(of_nodes).collect(), edge_types }
    }
}

fn describe(columns: &Columns) -> impl Iterator<Item = FeatureSummary> {
    columns.iter().map(|(name, column)| FeatureSummary {
        name: name.into(),
        width: column.width(),
        integer: integers(column).is_some(),
    })
}

/// One line for each type.
impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for NodeTypeSummary { name, nodes, features } in &self.node_types {
            write!(f, "Node type `{name}`: {nodes} nodes")?;
            end_with_features(f, features)?;
        }
        for EdgeTypeSummary { name, edges, between, weighted, features } in &self.edge_types {
            let between: Vec<_> =
                between.iter().map(|[from, to]| format!("{from} -> {to}")).collect();
            let weighted = if *weighted { "weighted " } else { "" };
            write!(f, "Edge type `{name}`: {edges} {weighted}edges ({})", between.join(", "))?;
            end_with_features(f, features)?;
        }
        Ok(())
    }
}

fn end_with_features(f: &mut fmt::Formatter<'_>, features: &[FeatureSummary]) -> fmt::Result {
    for (index, FeatureSummary { name, width, integer }) in features.iter().enumerate() {
        let lead = if index == 0 { "; features" } else { "," };
        write!(f, "{lead} `{name}` ({width} {})", if *integer { "integer" } else { "float" })?;
    }
    writeln!(f)
}
