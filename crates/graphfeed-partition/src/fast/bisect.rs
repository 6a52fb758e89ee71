//! Splits a small graph in two: shrink it, grow one side from several starts, and improve the best
//! on the way back with Fiduccia and Mattheyses's local search.

use graphfeed_graph::random;

use super::{cluster::cluster, contract::contract, heap::Heap};
use crate::{
    load::{Fill, Load},
    weighted::Weighted,
};

/// A graph of this many vertices is split as it is.
const SMALLEST: usize = 48;
/// A cluster holds up to this many mean vertices.
const GROWTH: f32 = 4.0;
const STARTS: usize = 4;
const PASSES: usize = 4;
/// The price of one node of imbalance, in mean weights of a node's edges.
const PRICE: f32 = 0.3;

/// A split, and its cut plus the price of its imbalance.
pub(super) struct Bisection {
    /// Whether each vertex is on the second side.
    pub sides: Vec<bool>,
    pub cost: f32,
}

/// What the second side should hold, and by how much it may miss that.
#[derive(Clone, Copy)]
pub(super) struct Target {
    pub load: Load,
    pub slack: Load,
}

pub(super) fn bisect(graph: &Weighted, target: Target, key: u64) -> Bisection {
    let (vertices, total) = (graph.vertices(), graph.total_load());
    let mut search = Search::new(graph, target, total);
    if vertices > SMALLEST {
        let limit = total.nodes() * (GROWTH / vertices as f32).min(0.1);
        let clusters = cluster(graph, limit, key);
        if clusters.count < vertices * 4 / 5 {
            let level = contract(graph, clusters, usize::MAX);
            let coarse = bisect(&level.graph, target, random::value_at(key, 0));
            return search.improve(level.project(&coarse.sides));
        }
    }
    let tries = (0..STARTS.min(vertices) as u64).map(|attempt| {
        let grown = search.grow(random::value_at(key, attempt) as usize % vertices);
        search.improve(grown)
    });
    tries.min_by(|a, b| a.cost.total_cmp(&b.cost)).expect("the graph has a vertex")
}

struct Search<'a> {
    graph: &'a Weighted<'a>,
    /// The second side while it is empty.
    empty: Fill,
    knee: f32,
    price: f32,
    /// The weight of each vertex's edges.
    strengths: Vec<f32>,
    /// By how much the cut falls if a vertex changes sides.
    gains: Vec<f32>,
    /// Whether a vertex has more than its share of training nodes, and of edges, as two bits. The
    /// best move of each kind is weighed, or none might be found that evens out those loads.
    kinds: Vec<u8>,
    /// One for each kind and side.
    heaps: Vec<Heap>,
}

impl<'a> Search<'a> {
    fn new(graph: &'a Weighted<'a>, target: Target, total: Load) -> Self {
        let vertices = graph.vertices();
        let mut strengths = vec![0.0; vertices];
        for (vertex, strength) in strengths.iter_mut().enumerate() {
            graph.for_edges(vertex, |_, weight| *strength += weight);
        }
        // Balance is only as fine as the vertices.
        let slack = target.slack.zip(total * (0.49 / vertices as f32), f32::max);
        let kind = |vertex| {
            let load = graph.load(vertex);
            let is_rich = |lane: usize| load.0[lane] * total.nodes() > total.0[lane] * load.nodes();
            u8::from(is_rich(1)) | u8::from(is_rich(2)) << 1
        };
        let kinds: Vec<_> = (0..vertices).map(kind).collect();
        let heaps = 2 * (1 + kinds.iter().max().map_or(0, |&kind| usize::from(kind)));
        // Later steps can repair sizes, but hardly the other loads.
        let price = if total.has_others() { 2.0 * PRICE } else { PRICE };
        Self {
            graph,
            empty: Fill { over: target.load * -1.0, slack },
            knee: slack.nodes().max(1.0),
            price: price * strengths.iter().sum::<f32>().max(1.0) / total.nodes(),
            strengths,
            gains: vec![0.0; vertices],
            kinds,
            heaps: (0..heaps).map(|_| Heap::new(vertices)).collect(),
        }
    }

    /// Grows the second side from `start`, by the vertex with the largest share of its edges in it.
    fn grow(&mut self, start: usize) -> Vec<bool> {
        let (graph, heap, shares) = (self.graph, &mut self.heaps[0], &mut self.gains);
        let (mut sides, mut fill) = (vec![false; graph.vertices()], self.empty);
        shares.fill(0.0);
        heap.fill((start..graph.vertices()).chain(0..start).map(|vertex| (vertex, 0.0)));
        while let Some(vertex) = heap.pop() {
            if fill.over.nodes() + graph.load(vertex).nodes() / 2.0 > 0.0 {
                break;
            }
            sides[vertex] = true;
            fill.over += graph.load(vertex);
            graph.for_edges(vertex, |other, weight| {
                shares[other] += weight / self.strengths[other];
                heap.update(other, shares[other]);
            });
        }
        sides
    }

    fn improve(&mut self, mut sides: Vec<bool>) -> Bisection {
        let (mut cut, mut fill) = (0.0, self.empty);
        for (vertex, &side) in sides.iter().enumerate() {
            let mut across = 0.0;
            self.graph.for_edges(vertex, |other, weight| {
                across += weight * f32::from(sides[other] != side);
            });
            self.gains[vertex] = 2.0 * across - self.strengths[vertex];
            if side {
                cut += across;
                fill.over += self.graph.load(vertex);
            }
        }
        let mut cost = cut + self.price * fill.penalty(self.knee);
        for _ in 0..PASSES {
            let saved = self.pass(&mut sides, &mut fill);
            cost -= saved;
            if saved <= 0.001 * cost {
                break;
            }
        }
        Bisection { sides, cost }
    }

    /// Moves each vertex once at most, the best first, even at a loss; then goes back to the best
    /// state that it met. Returns by how much the cost fell.
    fn pass(&mut self, sides: &mut [bool], fill: &mut Fill) -> f32 {
        let graph = self.graph;
        let heap_of =
            |vertex: usize, side: bool| usize::from(2 * self.kinds[vertex] + u8::from(side));
        for (index, heap) in self.heaps.iter_mut().enumerate() {
            let members =
                (0..graph.vertices()).filter(|&vertex| heap_of(vertex, sides[vertex]) == index);
            heap.fill(members.map(|vertex| (vertex, self.gains[vertex])));
        }
        let shift = |vertex, side: bool| graph.load(vertex) * if side { -1.0 } else { 1.0 };
        let patience = (graph.vertices() / 4).clamp(6, 150);
        let (mut moved, mut saved, mut best) = (Vec::new(), 0.0, (0, 0.0));
        while moved.len() < best.0 + patience {
            let tops = self.heaps.iter().filter_map(Heap::peek).map(|vertex| {
                let imbalance = fill.cost_of(shift(vertex, sides[vertex]), self.knee);
                (vertex, self.gains[vertex] - self.price * imbalance)
            });
            let Some((vertex, saving)) = tops.max_by(|a, b| a.1.total_cmp(&b.1)) else { break };
            self.heaps[heap_of(vertex, sides[vertex])].pop();
            fill.over += shift(vertex, sides[vertex]);
            flip(graph, vertex, sides, &mut self.gains, |other, side, gain| {
                self.heaps[heap_of(other, side)].update(other, gain);
            });
            moved.push(vertex);
            saved += saving;
            if saved > best.1 {
                best = (moved.len(), saved);
            }
        }
        for &vertex in &moved[best.0..] {
            fill.over += shift(vertex, sides[vertex]);
            flip(graph, vertex, sides, &mut self.gains, |_, _, _| {});
        }
        best.1
    }
}

/// Moves a vertex across, and tells `changed` each neighbour's side and new gain.
#[inline]
fn flip(
    graph: &Weighted,
    vertex: usize,
    sides: &mut [bool],
    gains: &mut [f32],
    mut changed: impl FnMut(usize, bool, f32),
) {
    let side = !sides[vertex];
    (sides[vertex], gains[vertex]) = (side, -gains[vertex]);
    graph.for_edges(vertex, |other, weight| {
        gains[other] += weight * (4.0 * f32::from(sides[other] != side) - 2.0);
        changed(other, sides[other], gains[other]);
    });
}
