//! LABOR-0's shared random numbers: an edge is kept if its source's is below `fan-out / degree`.
//!
//! The numbers are a random permutation of the ids, which can be undone. So a hub's row need not be
//! read: the few nodes with a number that low are listed, and searched for in it.

use graphfeed_graph::{Csr, NodeId, random::value_at};

use crate::shared::hop::fraction;

/// So many numbers that those of a small graph are as good as independent.
const FEWEST_BITS: u32 = 16;
/// One search costs about as much as reading this many edges.
const SEARCH_COST: usize = 48;

/// A distinct number below `2^bits` for each node of a type.
#[derive(Clone, Copy)]
pub(crate) struct Variates {
    bits: u32,
    /// Each round's odd factor and its addend.
    rounds: [(u32, u32); 3],
    /// Rounds each bar up or down at random, which makes every chance exact.
    jitter: f64,
}

impl Variates {
    pub fn new(key: u64, nodes: usize) -> Self {
        let rounds = [0, 1, 2].map(|round| value_at(key, round));
        Self {
            bits: (nodes as u64).next_power_of_two().ilog2().max(FEWEST_BITS),
            rounds: rounds.map(|random| (random as u32 | 1, (random >> 32) as u32)),
            jitter: fraction(value_at(key, 3)),
        }
    }

    #[inline]
    fn wrap(&self, value: u32) -> u32 {
        value & (u32::MAX >> (32 - self.bits))
    }

    /// Mixes the high half into the low one. It is its own inverse.
    #[inline]
    fn fold(&self, value: u32) -> u32 {
        value ^ (value >> self.bits.div_ceil(2))
    }

    #[inline]
    fn of(&self, node: NodeId) -> u32 {
        let spin = |value: u32, (factor, addend): (u32, u32)| {
            self.wrap(value.wrapping_mul(factor).wrapping_add(addend))
        };
        let [first, rest @ ..] = self.rounds;
        rest.into_iter().fold(spin(node.0, first), |value, round| spin(self.fold(value), round))
    }

    /// The ids whose variates are below `bar`. Some may be past the last node.
    fn nodes_below(&self, bar: u64) -> impl Iterator<Item = NodeId> {
        let [first, rest @ ..] = self.rounds.map(|(factor, addend)| (inverse(factor), addend));
        let unspin = |value: u32, (inverse, addend): (u32, u32)| {
            self.wrap(value.wrapping_sub(addend).wrapping_mul(inverse))
        };
        (0..bar).map(move |variate| {
            let undo = |value, round| self.fold(unspin(value, round));
            NodeId(unspin(rest.into_iter().rfold(variate as u32, undo), first))
        })
    }

    /// Appends `count` of `positions` on average. They are the ones in the row of `node` for which
    /// `is_visible` holds.
    #[inline]
    pub fn pick(
        &self,
        (csr, node): (&Csr, NodeId),
        positions: impl ExactSizeIterator<Item = u64>,
        is_visible: impl Fn(usize) -> bool,
        count: usize,
        out: &mut Vec<u64>,
    ) {
        let (degree, first) = (positions.len(), out.len());
        if degree <= count {
            return out.extend(positions);
        }
        let bar = (((count as u64) << self.bits) as f64 / degree as f64 + self.jitter) as u64;
        if bar < (degree / SEARCH_COST) as u64 {
            let nodes = self.nodes_below(bar).filter(|source| source.index() < csr.columns());
            let found = nodes.flat_map(|source| csr.find(node, source));
            out.extend(found.filter(|&at| is_visible(at)).map(|at| at as u64));
            return out[first..].sort_unstable();
        }
        out.resize(first + degree, 0);
        let (variates, sources, slots, mut kept) =
            (*self, csr.all_neighbors(), &mut out[first..], 0);
        for position in positions {
            slots[kept] = position;
            kept += usize::from(u64::from(variates.of(sources[position as usize])) < bar);
        }
        out.truncate(first + kept);
    }
}

/// An odd number's inverse modulo 2^32. Each of Newton's steps doubles the 3 bits that start right.
fn inverse(odd: u32) -> u32 {
    (0..4).fold(odd, |guess, _| guess.wrapping_mul(2u32.wrapping_sub(odd.wrapping_mul(guess))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_variates_can_be_undone() {
        for (key, nodes) in (0..).zip([1, 70_000, 2_000_000, (1 << 31) - 1, u32::MAX as usize]) {
            let variates = Variates::new(key, nodes);
            assert!(variates.nodes_below(1 << 16).map(|node| variates.of(node)).eq(0..1 << 16));
        }
    }
}
