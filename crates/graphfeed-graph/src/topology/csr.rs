use std::{num::Wrapping, ops::Range};

use rayon::prelude::*;

use crate::{Error, MAX_NODES, NodeId, Result, Storage, memory, random};

/// Compressed rows: for each node, the sorted list of its neighbours. Repeats are kept.
#[derive(Clone, Debug, PartialEq)]
pub struct Csr {
    offsets: Storage<u64>,
    neighbors: Storage<NodeId>,
    columns: usize,
}

impl Csr {
    /// Checks that offsets rise from 0 to the edge count, and rows are sorted and below `columns`.
    pub fn new(offsets: Storage<u64>, neighbors: Storage<NodeId>, columns: usize) -> Result<Self> {
        let (bounds, ids) = (&*offsets, &*neighbors);
        let spans_edges = bounds.first() == Some(&0) && bounds.last() == Some(&(ids.len() as u64));
        if !spans_edges || !bounds.is_sorted() {
            let edges = ids.len();
            return Err(Error::Invalid(format!("row offsets must rise from 0 to {edges}")));
        }
        if columns.max(bounds.len() - 1) > MAX_NODES {
            return Err(Error::Invalid(format!("a graph has at most {MAX_NODES} nodes")));
        }
        let damaged = bounds.par_windows(2).position_first(|ends| {
            let row = &ids[ends[0] as usize..ends[1] as usize];
            // No early exit, so that the comparison vectorises.
            let descends = row.array_windows().fold(false, |found, [a, b]| found | (a > b));
            descends || row.last().is_some_and(|last| last.index() >= columns)
        });
        match damaged {
            Some(row) => Err(Error::Invalid(format!(
                "the neighbours of node {row} must be sorted and below {columns}"
            ))),
            None => Ok(Self { offsets, neighbors, columns }),
        }
    }

    /// For rows that this crate has just built.
    pub(crate) fn from_sorted(offsets: Vec<u64>, neighbors: Vec<NodeId>, columns: usize) -> Self {
        Self { offsets: offsets.into(), neighbors: neighbors.into(), columns }
    }

    /// The number of nodes that have a row.
    pub fn rows(&self) -> usize {
        self.offsets.len() - 1
    }

    /// The number of nodes that can be a neighbour.
    pub fn columns(&self) -> usize {
        self.columns
    }

    /// The number of edges.
    pub fn edges(&self) -> usize {
        self.neighbors.len()
    }

    /// Where each row starts in [`all_neighbors`](Self::all_neighbors), then where the last ends.
    pub fn offsets(&self) -> &[u64] {
        &self.offsets
    }

    /// All rows, end to end. An index into this is an edge's *position*.
    pub fn all_neighbors(&self) -> &[NodeId] {
        &self.neighbors
    }

    /// The positions of a node's edges. Panics if there is no such node.
    #[inline]
    pub fn positions(&self, node: NodeId) -> Range<usize> {
        let offsets = self.offsets();
        offsets[node.index()] as usize..offsets[node.index() + 1] as usize
    }

    /// A node's neighbours. Panics if there is no such node.
    #[inline]
    pub fn neighbors(&self, node: NodeId) -> &[NodeId] {
        &self.neighbors[self.positions(node)]
    }

    /// How many neighbours a node has. Panics if there is no such node.
    #[inline]
    pub fn degree(&self, node: NodeId) -> usize {
        self.positions(node).len()
    }

    /// The positions in `node`'s row that hold `neighbor`: one for each copy of that edge.
    pub fn find(&self, node: NodeId, neighbor: NodeId) -> Range<usize> {
        let positions = self.positions(node);
        let row = &self.neighbors[positions.clone()];
        positions.start + row.partition_point(|&id| id < neighbor)
            ..positions.start + row.partition_point(|&id| id <= neighbor)
    }

    /// Each node with its neighbours.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (NodeId, &[NodeId])> {
        let neighbors = self.all_neighbors();
        let rows = self.offsets.array_windows().map(|&[start, end]| start as usize..end as usize);
        rows.enumerate().map(|(node, row)| (NodeId(node as u32), &neighbors[row]))
    }

    /// The same edges, listed by their other end.
    pub fn transposed(&self) -> Self {
        let (offsets, neighbors) = self.by_column(|node, _| node);
        Self::from_sorted(offsets, neighbors, self.rows())
    }

    /// Lists `value(row, position)` of each edge, grouped by column, with the groups' offsets.
    pub(crate) fn by_column<T: bytemuck::Pod>(
        &self,
        value: impl Fn(NodeId, usize) -> T,
    ) -> (Vec<u64>, Vec<T>) {
        let mut offsets = memory::zeroed::<u64>(self.columns + 1);
        for neighbor in self.all_neighbors() {
            offsets[neighbor.index()] += 1;
        }
        counts_to_offsets(&mut offsets);
        let (mut next, mut values) = (offsets.clone(), memory::zeroed(self.edges()));
        let edges = self.iter().flat_map(|(node, row)| row.iter().map(move |&other| (node, other)));
        edges.enumerate().for_each(|(position, (node, neighbor))| {
            values[next[neighbor.index()] as usize] = value(node, position);
            next[neighbor.index()] += 1;
        });
        (offsets, values)
    }

    /// Whether every edge stands as often as its reverse.
    ///
    /// An edge adds a hash of its ends and its reverse takes that away, so rows are read once and
    /// in order. The hash's key is drawn afresh, so any file fools it about once in 2^64 calls.
    pub fn is_symmetric(&self) -> bool {
        let key: u64 = rand::random();
        let (offsets, neighbors) = (self.offsets(), self.all_neighbors());
        let balance = |(node, ends): (usize, &[u64])| {
            let row = &neighbors[ends[0] as usize..ends[1] as usize];
            let hash = |low: u32, high: u32| {
                Wrapping(random::value_at(key, u64::from(low) << 32 | u64::from(high)))
            };
            let node = node as u32;
            let below = &row[..row.partition_point(|other| other.0 < node)];
            let above = &row[row.partition_point(|other| other.0 <= node)..];
            below.iter().map(|other| hash(other.0, node)).sum::<Wrapping<u64>>()
                - above.iter().map(|other| hash(node, other.0)).sum::<Wrapping<u64>>()
        };
        self.rows() == self.columns
            && offsets.par_windows(2).enumerate().map(balance).sum::<Wrapping<u64>>().0 == 0
    }
}

/// Turns each count into the sum of those before it. The last slot becomes the total.
pub(crate) fn counts_to_offsets(counts: &mut [u64]) {
    let mut total = 0;
    for slot in counts {
        total += std::mem::replace(slot, total);
    }
}

/// Splits `values` into the rows that `offsets` describes.
pub(crate) fn rows_mut<'a, T: Send>(
    offsets: &'a [u64],
    values: &'a mut [T],
) -> impl ParallelIterator<Item = &'a mut [T]> {
    let halve = |(offsets, values): (&'a [u64], &'a mut [T])| {
        if offsets.len() <= 1024 {
            return ((offsets, values), None);
        }
        let middle = offsets.len() / 2;
        let (left, right) = values.split_at_mut((offsets[middle] - offsets[0]) as usize);
        ((&offsets[..=middle], left), Some((&offsets[middle..], right)))
    };
    rayon::iter::split((offsets, values), halve).flat_map_iter(|(offsets, mut rest)| {
        let lengths = offsets.array_windows().map(|[start, end]| (end - start) as usize);
        lengths.filter_map(move |len| rest.split_off_mut(..len))
    })
}
