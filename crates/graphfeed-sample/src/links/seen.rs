use std::sync::Arc;

use graphfeed_graph::{Graph, NodeId, NodeType};

/// For each end of a relation's links, the nodes that training sees.
///
/// A node without any edge in training may exist only because of a held-out link. Ranked against
/// other nodes, it would give that link away.
#[derive(Clone, Debug)]
pub struct SeenNodes([Arc<[bool]>; 2]);

impl SeenNodes {
    /// The nodes with an edge of any relation up to the time `until`, and all that have a time of
    /// their own, since that says when they exist.
    pub(super) fn new(graph: &Graph, ends: [NodeType; 2], until: Option<f64>) -> Self {
        let sets = graph.node_sets().iter();
        let mut seen: Vec<_> = sets.map(|set| vec![set.times().is_some(); set.count()]).collect();
        for relation in graph.relations() {
            let (rows, times) = (relation.incoming().iter(), relation.times().zip(until));
            let edges = rows.flat_map(|(to, row)| row.iter().map(move |&from| (from, to)));
            for (at, (from, to)) in edges.enumerate() {
                if times.is_none_or(|(times, until)| times[at] <= until) {
                    seen[relation.source().0][from.index()] = true;
                    seen[relation.destination().0][to.index()] = true;
                }
            }
        }
        Self(ends.map(|of| seen[of.0][..].into()))
    }

    /// Whether training sees this source (`end` 0) or destination (`end` 1).
    pub fn has(&self, end: usize, node: NodeId) -> bool {
        self.0[end][node.index()]
    }

    /// Whether it sees both ends of a link.
    pub fn has_ends(&self, [source, destination]: [NodeId; 2]) -> bool {
        self.has(0, source) && self.has(1, destination)
    }
}
