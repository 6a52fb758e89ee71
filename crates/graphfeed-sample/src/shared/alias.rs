//! Walker's alias method, for weighted steps that read one cache line as uniform ones do.

use bytemuck::{Pod, Zeroable};
use graphfeed_graph::{Csr, NodeId, memory};

use crate::NO_NODE;

/// An equal share of a row's weight, split between at most two neighbours.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Slot {
    /// The chance of `own`, in 2^-32.
    threshold: u32,
    own: NodeId,
    other: NodeId,
}

impl Slot {
    #[inline(always)]
    pub fn choose(&self, coin: u32) -> NodeId {
        std::hint::select_unpredictable(coin < self.threshold, self.own, self.other)
    }
}

/// A slot for each edge, by Vose's construction. A row without weight gives [`NO_NODE`].
pub(crate) fn slots(csr: &Csr, weights: &[f32]) -> Vec<Slot> {
    let mut slots = memory::zeroed::<Slot>(csr.edges());
    let (mut light, mut heavy) = (Vec::new(), Vec::new());
    for (node, neighbors) in csr.iter() {
        let (slots, weights) = (&mut slots[csr.positions(node)], &weights[csr.positions(node)]);
        let mean = weights.iter().copied().map(f64::from).sum::<f64>() / weights.len() as f64;
        light.clear();
        heavy.clear();
        for (edge, (&own, &weight)) in neighbors.iter().zip(weights).enumerate() {
            slots[edge] = Slot { threshold: 0, own, other: if mean > 0.0 { own } else { NO_NODE } };
            let share = f64::from(weight) / mean;
            if share < 1.0 { &mut light } else { &mut heavy }.push((edge, share));
        }
        // Edges left over have a share of 1 but for rounding, and keep their whole slot.
        while let (Some((edge, share)), Some((donor, rest))) = (light.pop(), heavy.last_mut()) {
            slots[edge].threshold = (share * (1u64 << 32) as f64) as u32;
            slots[edge].other = neighbors[*donor];
            *rest -= 1.0 - share;
            if *rest < 1.0 {
                light.extend(heavy.pop());
            }
        }
    }
    slots
}
