use std::ops::Range;

use graphfeed_graph::{NodeId, NodeType};

use crate::LocalId;

/// How much of the graph a batch may see.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Visibility {
    /// Every edge.
    #[default]
    All,
    /// Every edge but these, which are listed for each relation, by row and position.
    Without(Vec<Vec<HiddenEdge>>),
    /// For each node type, each row's query time. A row sees only what is strictly earlier, and
    /// hands its time on to its sources.
    Before(Vec<Vec<f64>>),
}

/// An edge into a seed that a batch must not see.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HiddenEdge {
    /// The seed's row.
    pub destination: LocalId,
    /// The node that sends.
    pub source: NodeId,
    /// Where its copies stand in the relation.
    pub positions: Range<usize>,
}

impl Visibility {
    /// The hidden edges of a relation.
    pub fn hidden(&self, relation: usize) -> &[HiddenEdge] {
        match self {
            Self::Without(hidden) => &hidden[relation],
            _ => &[],
        }
    }

    /// The query time of each row of a type, if rows have them.
    pub fn times(&self, node_type: NodeType) -> Option<&[f64]> {
        match self {
            Self::Before(times) => Some(&times[node_type.0]),
            _ => None,
        }
    }
}
