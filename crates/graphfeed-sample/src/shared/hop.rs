//! One step along out-edges, taken by many walkers at once.
//!
//! A lone walker waits for two cache misses a step, each depending on the last. Here every pass
//! over the group prefetches what the next pass reads, so the misses of different walkers overlap.

use std::{hint::select_unpredictable, ops::Range, sync::Arc};

use graphfeed_graph::{
    Csr, NodeId, Storage,
    memory::{self, prefetch},
    random,
};

use super::{
    NO_NODE,
    alias::{self, Slot},
    draw::WeightTable,
};
use crate::Result;

/// Each node's out-neighbours, and their weights if steps are drawn by weight.
#[derive(Clone)]
pub(crate) struct Hop {
    pub csr: Csr,
    /// The offsets in half the bytes, so that more of them stay cached; empty if they do not fit.
    short_offsets: Storage<u32>,
    pub weights: Option<Arc<HopWeights>>,
}

/// Edge weights in two forms, for 24 bytes an edge.
pub(crate) struct HopWeights {
    /// For draws without replacement, or from a part of a row.
    pub table: WeightTable,
    slots: Vec<Slot>,
}

impl HopWeights {
    pub fn new(csr: &Csr, weights: Vec<f32>) -> Result<Self> {
        let slots = alias::slots(csr, &weights);
        Ok(Self { table: WeightTable::new(csr.offsets(), weights)?, slots })
    }
}

/// A [`Hop`]'s arrays, taken once for a loop.
#[derive(Clone, Copy)]
pub(crate) struct CsrView<'a> {
    short_offsets: &'a [u32],
    offsets: &'a [u64],
    pub neighbors: &'a [NodeId],
}

impl<'a> From<&'a Csr> for CsrView<'a> {
    fn from(csr: &'a Csr) -> Self {
        Self { short_offsets: &[], offsets: csr.offsets(), neighbors: csr.all_neighbors() }
    }
}

impl CsrView<'_> {
    /// The positions of a node's edges; none for [`NO_NODE`].
    #[inline(always)]
    pub fn of(&self, node: NodeId) -> Range<usize> {
        let ends = node.index()..node.index().saturating_add(2);
        if let Some(&[start, end]) = self.short_offsets.get(ends.clone()) {
            return start as usize..end as usize;
        }
        self.offsets.get(ends).map_or(0..0, |ends| ends[0] as usize..ends[1] as usize)
    }

    /// Starts loading what [`of`](Self::of) reads.
    #[inline(always)]
    pub fn prefetch(&self, node: NodeId) {
        match self.short_offsets {
            [] => prefetch(self.offsets, node.index()),
            short => prefetch(short, node.index()),
        }
    }
}

impl Hop {
    pub fn uniform(csr: Csr) -> Self {
        let fits = u32::try_from(csr.edges()).is_ok();
        let mut short = memory::zeroed(if fits { csr.offsets().len() } else { 0 });
        short.iter_mut().zip(csr.offsets()).for_each(|(short, &offset)| *short = offset as u32);
        Self { csr, short_offsets: short.into(), weights: None }
    }

    #[inline]
    pub fn rows(&self) -> CsrView<'_> {
        CsrView { short_offsets: &self.short_offsets, ..CsrView::from(&self.csr) }
    }

    /// A node's neighbours; none for [`NO_NODE`].
    pub fn neighbors(&self, node: NodeId) -> &[NodeId] {
        let rows = self.rows();
        &rows.neighbors[rows.of(node)]
    }

    /// For a loop that has reached `index` in `nodes`, starts loading the rows that it reads soon.
    #[inline]
    pub fn prefetch_neighbors(&self, nodes: &[NodeId], index: usize) {
        let ahead = |by: usize| nodes.get(index + by).copied().unwrap_or(NO_NODE);
        self.rows().prefetch(ahead(12));
        let row = self.neighbors(ahead(6));
        memory::prefetch_all(&row[..row.len().min(64)]);
    }

    /// Moves each node to a random neighbour, or to [`NO_NODE`]. `random` gives each index 64 bits.
    #[inline]
    pub fn step(
        &self,
        nodes: &mut [NodeId],
        random: impl Fn(usize) -> u64,
        positions: &mut Vec<usize>,
    ) {
        positions.resize(nodes.len(), 0);
        let rows = self.rows();
        match &self.weights {
            None => {
                advance(rows, rows.neighbors, nodes, positions, random, |&neighbor, _| neighbor)
            }
            Some(weights) => {
                advance(rows, &weights.slots, nodes, positions, &random, |slot, index| {
                    slot.choose(random::value_at(random(index), 0) as u32)
                })
            }
        }
    }

    /// The weight of the edges at `span`, within the row that starts at `start`.
    pub fn mass(&self, start: usize, span: &Range<usize>) -> f64 {
        let Some(weights) = &self.weights else { return span.len() as f64 };
        let before = |end: usize| weights.table.sums()[start..end].last().copied().unwrap_or(0.0);
        before(span.end) - before(span.start)
    }

    /// Draws one of the edges at `span`, whose [`mass`](Self::mass) must not be 0.
    pub fn pick(&self, start: usize, span: &Range<usize>, random: u64) -> NodeId {
        let position = self.weights.as_ref().map_or(within(span, random), |weights| {
            let sums = &weights.table.sums()[span.clone()];
            let point =
                self.mass(start, &(start..span.start)) + fraction(random) * self.mass(start, span);
            let point = point.min(sums[sums.len() - 1].next_down());
            span.start + sums.partition_point(|&sum| sum <= point)
        });
        self.csr.all_neighbors()[position]
    }
}

/// Picks one of `entries` in each node's row, and replaces the node by what `read` makes of it.
// Inlined into a caller's loop, these loops run out of registers.
#[inline(never)]
#[allow(clippy::needless_range_loop, reason = "`enumerate` checks for overflow, which slows these")]
fn advance<T>(
    rows: CsrView,
    entries: &[T],
    nodes: &mut [NodeId],
    positions: &mut [usize],
    random: impl Fn(usize) -> u64,
    read: impl Fn(&T, usize) -> NodeId,
) {
    let positions = &mut positions[..nodes.len()];
    for index in 0..nodes.len() {
        let row = rows.of(nodes[index]);
        let position =
            select_unpredictable(row.is_empty(), usize::MAX, within(&row, random(index)));
        positions[index] = position;
        prefetch(entries, position);
    }
    for index in 0..nodes.len() {
        nodes[index] = entries.get(positions[index]).map_or(NO_NODE, |entry| read(entry, index));
        rows.prefetch(nodes[index]);
    }
}

/// Scales 64 random bits into a range. Each chance is right to within 2^-64.
#[inline(always)]
fn within(range: &Range<usize>, random: u64) -> usize {
    let len = range.end.wrapping_sub(range.start);
    range.start.wrapping_add(((u128::from(random) * len as u128) >> 64) as usize)
}

/// A uniform number from 0 to below 1. Times a positive number, it stays below that number.
#[inline(always)]
pub(crate) fn fraction(random: u64) -> f64 {
    (random >> 11) as f64 / (1u64 << 53) as f64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn offsets_past_32_bits_are_exact() {
        let far = (1 << 32) + 5;
        let rows = CsrView {
            short_offsets: &[],
            offsets: &[0, far as u64, far as u64 + 3],
            neighbors: &[],
        };
        assert_eq!((rows.of(NodeId(1)), rows.of(NO_NODE)), (far..far + 3, 0..0));
        assert_eq!(within(&rows.of(NodeId(1)), u64::MAX), far + 2);
    }
}
