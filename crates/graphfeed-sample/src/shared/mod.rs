//! The parts that samplers, walks and queries share.

mod alias;
pub mod draw;
pub mod forward;
pub mod hop;
pub mod negatives;
pub mod numbering;
pub mod scratch;
pub mod search;
pub mod tables;
pub mod trees;

use std::ops::Range;

use graphfeed_graph::{Csr, NodeId, memory};

use crate::Buffer;

/// Stands where a walk has ended, or a node has no neighbour to give.
pub const NO_NODE: NodeId = NodeId(u32::MAX);

const PREFETCH_EDGES: usize = 96;
/// Enough of a row to start the processor's own prefetcher on the rest.
const PREFETCH_NEIGHBORS: usize = 96;

/// Starts to load a row that will be read from end to end.
#[inline(always)]
pub(crate) fn prefetch_row(neighbors: &[NodeId], row: Range<usize>) {
    memory::prefetch_all(&neighbors[row.start..][..row.len().min(PREFETCH_NEIGHBORS)]);
}

/// Each node's positions. In a loop of their own, the cache misses overlap.
pub(crate) fn rows_of(csr: &Csr, nodes: &[NodeId]) -> Vec<Range<usize>> {
    let starts = csr.offsets();
    let row = |node: &NodeId| starts[node.index()] as usize..starts[node.index() + 1] as usize;
    nodes.iter().map(row).collect()
}

/// `values[position]` for each position, which lie far apart.
pub(crate) fn read_scattered<T: bytemuck::Pod>(values: &[T], positions: &[u64]) -> Buffer<T> {
    Buffer::from_exact(positions.iter().enumerate().map(|(index, &position)| {
        if let Some(&ahead) = positions.get(index + PREFETCH_EDGES) {
            memory::prefetch(values, ahead as usize);
        }
        values[position as usize]
    }))
}
