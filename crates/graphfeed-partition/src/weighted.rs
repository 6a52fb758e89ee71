//! The graph that every step of partitioning works on.

use std::{borrow::Cow, ops::Range};

use graphfeed_graph::memory;

use crate::{
    groups::Groups,
    load::{Load, LoadSum},
};

/// A symmetric graph with positive edge weights, whose vertices stand for one or more nodes.
///
/// Rows are in any order, and may hold repeats and loops, so a user's graph is borrowed as it is.
/// Weights are floats: no sum of them overflows, however many edges there are.
#[derive(Clone, Debug, Default)]
pub(crate) struct Weighted<'a> {
    pub offsets: Cow<'a, [u64]>,
    pub neighbors: Cow<'a, [u32]>,
    /// Empty if every edge weighs 1.
    pub weights: Vec<f32>,
    /// Empty if every vertex is [`Load::NODE`].
    pub loads: Vec<Load>,
}

impl Weighted<'_> {
    pub fn vertices(&self) -> usize {
        self.offsets.len() - 1
    }

    pub fn edges(&self) -> usize {
        self.neighbors.len()
    }

    /// The cost of one pass over the graph.
    pub fn size(&self) -> usize {
        self.vertices() + self.edges()
    }

    #[inline]
    fn row(&self, vertex: usize) -> Range<usize> {
        self.offsets[vertex] as usize..self.offsets[vertex + 1] as usize
    }

    #[inline]
    pub fn degree(&self, vertex: usize) -> usize {
        self.row(vertex).len()
    }

    #[inline]
    pub fn load(&self, vertex: usize) -> Load {
        self.loads.get(vertex).copied().unwrap_or(Load::NODE)
    }

    pub fn total_load(&self) -> Load {
        let mut total = LoadSum::default();
        (0..self.vertices()).for_each(|vertex| total += self.load(vertex));
        total.into()
    }

    pub fn total_weight(&self) -> f32 {
        match self.weights.is_empty() {
            true => self.edges() as f32,
            false => self.weights.iter().map(|&weight| f64::from(weight)).sum::<f64>() as f32,
        }
    }

    /// The weight of the edges whose ends have different labels, counted from both ends.
    pub fn cut(&self, labels: &[u32]) -> f64 {
        let mut cut = 0.0;
        for (vertex, &label) in labels.iter().enumerate() {
            self.for_edges(vertex, |other, weight| {
                cut += f64::from(weight) * f64::from(labels[other] != label);
            });
        }
        cut
    }

    /// Calls `visit` with the other end and the weight of each edge of `vertex`, except loops.
    #[inline(always)]
    pub fn for_edges(&self, vertex: usize, mut visit: impl FnMut(usize, f32)) {
        let row = self.row(vertex);
        let others = self.neighbors[row.clone()].iter().map(|&other| other as usize);
        if self.weights.is_empty() {
            for other in others.filter(|&other| other != vertex) {
                visit(other, 1.0);
            }
        } else {
            for (other, &weight) in others.zip(&self.weights[row]).filter(|edge| edge.0 != vertex) {
                visit(other, weight);
            }
        }
    }

    /// Starts loading the rows that a walk through `vertices` reaches soon after position `at`.
    #[inline(always)]
    pub fn prefetch_ahead(&self, vertices: &[u32], at: usize) {
        /// The hardware finds the rest of a longer row by itself.
        const HEAD: usize = 96;
        if let Some(&far) = vertices.get(at + 12) {
            memory::prefetch(&self.offsets, far as usize);
        }
        if let Some(&near) = vertices.get(at + 4) {
            let row = self.row(near as usize);
            let head = row.start..row.end.min(row.start + HEAD);
            memory::prefetch_all(&self.neighbors[head.clone()]);
            if let Some(weights) = self.weights.get(head) {
                memory::prefetch_all(weights);
            }
        }
    }

    /// The subgraph of one group's members. `places` are those of [`Groups::places`].
    pub fn induced(&self, groups: &Groups, places: &[u32], group: usize) -> Weighted<'static> {
        let (members, first) = (groups.members(group), groups.bounds[group]);
        let most: usize = members.iter().map(|&member| self.degree(member as usize)).sum();
        let (mut neighbors, mut weights) = (vec![0; most], vec![0.0; most]);
        let (mut offsets, mut kept) = (Vec::with_capacity(members.len() + 1), 0);
        offsets.push(0);
        for (at, &member) in members.iter().enumerate() {
            self.prefetch_ahead(members, at);
            // Without a branch, which could not be predicted.
            self.for_edges(member as usize, |other, weight| {
                let place = places[other].wrapping_sub(first);
                (neighbors[kept], weights[kept]) = (place, weight);
                kept += usize::from((place as usize) < members.len());
            });
            offsets.push(kept as u64);
        }
        neighbors.truncate(kept);
        weights.truncate(kept);
        let loads = members.iter().map(|&member| self.load(member as usize)).collect();
        Weighted { offsets: offsets.into(), neighbors: neighbors.into(), weights, loads }
    }
}
