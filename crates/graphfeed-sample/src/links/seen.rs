use std::sync::Arc;

use graphfeed_graph::{NodeId, Relation};

/// For each end of a relation's links, the nodes that have a training link.
///
/// Any other node may be in the data, with its features and its other edges, only because of a
/// held-out link. Ranked against these nodes, it would give that link away.
#[derive(Clone, Debug)]
pub struct SeenNodes {
    /// For each end, the time of each node's first link: the least if it has no time, and infinity if there is none.
    first_edges: [Arc<[f64]>; 2],
    until: f64,
}

impl SeenNodes {
    /// The ends of the edges of `links`, up to the time `until`. Loops are no links.
    pub(super) fn new(links: &Relation, until: Option<f64>) -> Self {
        let (csr, times) = (links.incoming(), until.and(links.times()));
        let is_one_type = links.source() == links.destination();
        let mut first = [csr.columns(), csr.rows()].map(|count| vec![f64::INFINITY; count]);
        let edges = csr.iter().flat_map(|(to, row)| row.iter().map(move |&from| [from, to]));
        for (at, pair) in edges.enumerate().filter(|(_, [u, v])| !is_one_type || u != v) {
            for (end, node) in pair.into_iter().enumerate() {
                let first = &mut first[if is_one_type { 0 } else { end }][node.index()];
                *first = first.min(times.map_or(f64::MIN, |times| times[at]));
            }
        }
        let first_edges = [0, usize::from(!is_one_type)].map(|end| first[end][..].into());
        Self { first_edges, until: until.unwrap_or(f64::MAX) }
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
