use std::sync::Arc;

use graphfeed_graph::{Graph, NodeId, NodeSet, NodeType};

/// For each end of a relation's links, the nodes that training sees.
///
/// A node without any edge in training may exist only because of a held-out link. Ranked against
/// other nodes, it would give that link away.
#[derive(Clone, Debug)]
pub struct SeenNodes {
    /// For each end, the time of each node's first edge: the least if it has no time, and infinity if there is none.
    first_edges: [Arc<[f64]>; 2],
    until: f64,
}

impl SeenNodes {
    /// The nodes with an edge of any relation up to the time `until`, and all that have a time of
    /// their own, since that says when they exist.
    pub(super) fn new(graph: &Graph, ends: [NodeType; 2], until: Option<f64>) -> Self {
        let start = |set: &NodeSet| if set.times().is_some() { f64::MIN } else { f64::INFINITY };
        let sets = graph.node_sets().iter();
        let mut first: Vec<_> = sets.map(|set| vec![start(set); set.count()]).collect();
        for relation in graph.relations() {
            let (rows, times) = (relation.incoming().iter(), until.and(relation.times()));
            let edges = rows.flat_map(|(to, row)| row.iter().map(move |&from| (from, to)));
            for (at, (from, to)) in edges.enumerate() {
                for (of, node) in [(relation.source(), from), (relation.destination(), to)] {
                    let first = &mut first[of.0][node.index()];
                    *first = first.min(times.map_or(f64::MIN, |times| times[at]));
                }
            }
        }
        Self {
            first_edges: ends.map(|of| first[of.0][..].into()),
            until: until.unwrap_or(f64::MAX),
        }
    }

    pub(super) fn first_edges(&self, end: usize) -> &Arc<[f64]> {
        &self.first_edges[end]
    }

    /// Whether training sees this source (`end` 0) or destination (`end` 1).
    pub fn has(&self, end: usize, node: NodeId) -> bool {
        self.first_edges[end][node.index()] <= self.until
    }

    /// Whether it sees both ends of a link.
    pub fn has_ends(&self, [source, destination]: [NodeId; 2]) -> bool {
        self.has(0, source) && self.has(1, destination)
    }
}
