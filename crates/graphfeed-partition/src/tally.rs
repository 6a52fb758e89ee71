//! Sums a vertex's edge weights by the label at their other end.

use graphfeed_graph::memory;

use crate::weighted::Weighted;

const EMPTY: u32 = u32::MAX;
/// More labels than this do not stay in the cache.
const CACHED_LABELS: usize = 1 << 18;

/// A hash table sized for one row at a time, so that it stays in the nearest cache.
#[derive(Default)]
pub(crate) struct Tally {
    slots: Vec<(u32, f32)>,
    used: Vec<u32>,
    len: usize,
    bits: u32,
}

impl Tally {
    /// Empties the table, and makes room for `labels` distinct labels.
    #[inline]
    pub fn reset(&mut self, labels: usize) {
        for &slot in &self.used[..self.len] {
            self.slots[slot as usize] = (EMPTY, 0.0);
        }
        self.len = 0;
        // Nearly empty while that is cheap, because a collision is a mispredicted branch.
        let size = (16 * labels).min(4096).max(2 * labels).next_power_of_two();
        self.bits = size.trailing_zeros().clamp(8, 32);
        if self.slots.len() < 1 << self.bits {
            self.slots.resize(1 << self.bits, (EMPTY, 0.0));
            self.used.resize(1 << self.bits, 0);
        }
    }

    /// Adds each edge of `vertex` to the label of its other end.
    #[inline]
    pub fn add_row(&mut self, graph: &Weighted, vertex: usize, labels: &[u32]) {
        if labels.len() > CACHED_LABELS {
            // In the loop below, each miss would wait for the one before it.
            graph.for_edges(
                vertex,
                #[inline(always)]
                |other, _| memory::prefetch(labels, other),
            );
        }
        let (slots, used) = (&mut self.slots[..1 << self.bits], &mut self.used[..]);
        let (mut len, shift) = (self.len, 32 - self.bits);
        graph.for_edges(
            vertex,
            #[inline(always)]
            |other, weight| {
                let label = labels[other];
                let mut slot = (label.wrapping_mul(0x9e37_79b1) >> shift) as usize;
                // One test for "neither this label nor empty", as either of those is unpredictable.
                while (slots[slot].0 ^ label).min(!slots[slot].0) != 0 {
                    slot = (slot + 1) & (slots.len() - 1);
                }
                let (found, sum) = slots[slot];
                slots[slot] = (label, sum + weight);
                used[len] = slot as u32;
                len += usize::from(found == EMPTY);
            },
        );
        self.len = len;
    }

    /// The sums for one vertex alone. There are `count` labels in all.
    #[inline]
    pub fn of(
        &mut self,
        graph: &Weighted,
        vertex: usize,
        labels: &[u32],
        count: usize,
    ) -> impl Iterator<Item = (u32, f32)> {
        self.reset(graph.degree(vertex).min(count));
        self.add_row(graph, vertex, labels);
        self.sums()
    }

    /// Each label with its sum, in the order in which they first came.
    #[inline]
    pub fn sums(&self) -> impl Iterator<Item = (u32, f32)> {
        self.used[..self.len].iter().map(|&slot| self.slots[slot as usize])
    }
}
