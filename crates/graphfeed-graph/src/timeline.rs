use crate::{Graph, NodeId, Relation};

/// Each node's in-edges of one relation, in the order in which they come into sight.
///
/// An edge is in sight after its own time and its source's, whichever of them exist.
#[derive(Debug)]
#[doc(hidden)]
pub struct Timeline {
    offsets: Vec<u64>,
    /// Row by row: each edge's time and position, ascending.
    events: Vec<(f64, u64)>,
}

impl Timeline {
    /// `None` if neither the edges nor their sources have times.
    pub(crate) fn new(graph: &Graph, relation: &Relation) -> Option<Self> {
        let (own, sources) = (relation.times(), graph.node_set(relation.source()).times());
        own.or(sources)?;
        let csr = relation.incoming();
        let event = |(position, source): (usize, &NodeId)| {
            let own = own.map_or(f64::MIN, |times| times[position]);
            (own.max(sources.map_or(f64::MIN, |times| times[source.index()])), position as u64)
        };
        let mut events: Vec<_> = csr.all_neighbors().iter().enumerate().map(event).collect();
        for ends in csr.offsets().windows(2) {
            events[ends[0] as usize..ends[1] as usize].sort_by(|a, b| a.0.total_cmp(&b.0));
        }
        Some(Self { offsets: csr.offsets().to_vec(), events })
    }

    /// The time and position of each edge into `node` that is strictly earlier than `time`, oldest
    /// first. Panics if there is no such node.
    #[inline]
    pub fn before(&self, node: NodeId, time: f64) -> &[(f64, u64)] {
        let ends = &self.offsets[node.index()..][..2];
        let row = &self.events[ends[0] as usize..ends[1] as usize];
        &row[..row.partition_point(|event| event.0 < time)]
    }
}
