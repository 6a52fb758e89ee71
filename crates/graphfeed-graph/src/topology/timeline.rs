use crate::{NodeId, Relation, memory};

const PREFETCH_NODES: usize = 6;
/// A search and a few draws read most cache lines of a row this long, but few of a longer one.
const MOST_PREFETCHED: usize = 64;

/// Each node's in-edges of one relation, in the order in which they become visible.
///
/// An edge is visible after its own time and its source's, whichever of them exist.
#[derive(Debug)]
pub struct Timeline {
    offsets: Vec<u64>,
    /// Row by row: each edge's time and position, ascending.
    events: Vec<(f64, u64)>,
}

impl Timeline {
    /// `None` if neither the edges nor their sources have times.
    pub(crate) fn new(relation: &Relation, sources: Option<&[f64]>) -> Option<Self> {
        let (own, csr) = (relation.times(), relation.incoming());
        own.or(sources)?;
        let event = |(position, source): (usize, &NodeId)| {
            let own = own.map_or(f64::MIN, |times| times[position]);
            (own.max(sources.map_or(f64::MIN, |times| times[source.index()])), position as u64)
        };
        let mut events: Vec<_> = csr.all_neighbors().iter().enumerate().map(event).collect();
        for &[start, end] in csr.offsets().array_windows() {
            events[start as usize..end as usize].sort_by(|a, b| a.0.total_cmp(&b.0));
        }
        Some(Self { offsets: csr.offsets().to_vec(), events })
    }

    /// For a loop that has reached `index` in `nodes`, starts loading the rows that it searches soon.
    #[inline]
    pub fn prefetch(&self, nodes: &[NodeId], index: usize) {
        if let Some(later) = nodes.get(index + 2 * PREFETCH_NODES) {
            memory::prefetch(&self.offsets, later.index());
        }
        if let Some(soon) = nodes.get(index + PREFETCH_NODES) {
            let row = self.row(*soon);
            memory::prefetch_all(&row[..row.len().min(MOST_PREFETCHED)]);
            memory::prefetch(row, row.len() / 2);
        }
    }

    /// The time and position of each edge into `node` that is strictly earlier than `time`, oldest
    /// first. Panics if there is no such node.
    #[inline]
    pub fn before(&self, node: NodeId, time: f64) -> &[(f64, u64)] {
        let row = self.row(node);
        &row[..row.partition_point(|event| event.0 < time)]
    }

    #[inline]
    fn row(&self, node: NodeId) -> &[(f64, u64)] {
        let ends = &self.offsets[node.index()..][..2];
        &self.events[ends[0] as usize..ends[1] as usize]
    }
}
