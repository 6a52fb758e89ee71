//! Groups vertices into clusters of limited size, by label propagation.

use graphfeed_graph::random;

use crate::{
    sweep::{Mover, in_pool, scatter, sweep},
    tally::Tally,
    weighted::Weighted,
};

const NONE: u32 = u32::MAX;
/// A third round costs as much as the second, and did not lower the final cuts.
const ROUNDS: usize = 2;

/// Each vertex's cluster, numbered from 0.
pub(super) struct Clusters {
    pub of: Vec<u32>,
    pub count: usize,
}

struct Propagation<'a> {
    graph: &'a Weighted<'a>,
    labels: Vec<u32>,
    sizes: Vec<f32>,
    limit: f32,
    key: u64,
}

/// No cluster of several vertices stands for more than `limit` nodes.
pub(super) fn cluster(graph: &Weighted, limit: f32, key: u64) -> Clusters {
    let vertices = graph.vertices();
    let labels: Vec<_> = (0..vertices as u32).collect();
    // Low degrees first: they settle around the hubs before those fill each other's clusters.
    let rank = |vertex| ((graph.degree(vertex) + 1).ilog2() as usize).min(11);
    let order = scatter(&labels, key, 12, rank);
    let sizes = (0..vertices).map(|vertex| graph.load(vertex).nodes()).collect();
    let mut state = Propagation { graph, labels, sizes, limit, key };
    for _ in 0..ROUNDS {
        state.key = random::value_at(state.key, u64::MAX);
        in_pool(|| sweep(graph, &order, &mut state));
    }
    state.gather_loners();

    let (mut numbers, mut count) = (vec![NONE; vertices], 0);
    for label in &mut state.labels {
        let number = &mut numbers[*label as usize];
        if *number == NONE {
            *number = count;
            count += 1;
        }
        *label = *number;
    }
    Clusters { of: state.labels, count: count as usize }
}

impl Propagation<'_> {
    fn has_room(&self, label: u32, size: f32) -> bool {
        self.sizes[label as usize] + size <= self.limit
    }

    /// Joins vertices that are still alone to others that were kept out of the same cluster, or that
    /// have no edges either. Otherwise a star would not shrink.
    fn gather_loners(&mut self) {
        let (graph, vertices) = (self.graph, self.graph.vertices());
        let is_loner = |&vertex: &usize| {
            let size = graph.load(vertex).nodes();
            self.sizes[self.labels[vertex] as usize] == size && 2.0 * size <= self.limit
        };
        let loners: Vec<_> = (0..vertices).filter(is_loner).collect();
        let stalled = loners.len() > vertices / 5;
        let (mut open, mut tally) = (vec![NONE; vertices + 1], Tally::default());
        for vertex in loners.into_iter().filter(|&vertex| stalled || graph.degree(vertex) == 0) {
            let sums = tally.of(graph, vertex, &self.labels, vertices);
            let favorite = sums.max_by(|a, b| a.1.total_cmp(&b.1));
            let open = &mut open[favorite.map_or(vertices, |(label, _)| label as usize)];
            if *open != NONE && self.has_room(*open, graph.load(vertex).nodes()) {
                self.apply(vertex, *open);
            } else {
                *open = self.labels[vertex];
            }
        }
    }
}

impl Mover for Propagation<'_> {
    type Plan = u32;

    #[inline]
    fn plan(&self, vertex: usize, tally: &mut Tally) -> Option<u32> {
        let (own, size) = (self.labels[vertex], self.graph.load(vertex).nodes());
        let salt = random::value_at(self.key, vertex as u64) as u32 | 1;
        let (mut target, mut best) = (own, 0);
        for (label, weight) in tally.of(self.graph, vertex, &self.labels, self.labels.len()) {
            // Positive floats order as their bits do. The low half breaks ties at random.
            let score = u64::from(weight.to_bits()) << 32 | u64::from(label.wrapping_mul(salt));
            if score > best && (label == own || self.has_room(label, size)) {
                (target, best) = (label, score);
            }
        }
        (target != own).then_some(target)
    }

    #[inline]
    fn apply(&mut self, vertex: usize, target: u32) {
        let size = self.graph.load(vertex).nodes();
        if self.has_room(target, size) && self.sizes[target as usize] > 0.0 {
            self.sizes[self.labels[vertex] as usize] -= size;
            self.sizes[target as usize] += size;
            self.labels[vertex] = target;
        }
    }
}
