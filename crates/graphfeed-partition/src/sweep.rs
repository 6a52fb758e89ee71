//! Visits vertices in parallel, with a result that does not depend on the threads.
//!
//! The vertices come in waves. All those of a wave plan their moves at once, on a state that nobody
//! writes to; the plans are then checked and carried out one by one. A wave is a small random share
//! of the graph, so few plans are out of date by then.

use graphfeed_graph::random;
use rayon::prelude::*;

use crate::{groups::Groups, tally::Tally, weighted::Weighted};

const WAVES: usize = 32;
/// Below this many edges, a wave is not worth waking other threads for.
const PARALLEL_EDGES: usize = 8192;
const TASK_EDGES: usize = 4096;

/// Something that moves vertices one at a time.
pub(crate) trait Mover: Sync {
    type Plan: Send;

    fn plan(&self, vertex: usize, tally: &mut Tally) -> Option<Self::Plan>;

    fn apply(&mut self, vertex: usize, plan: Self::Plan);
}

/// Orders `vertices` by `rank`, which must be below `ranks`, and within a rank by a random wave.
///
/// They keep their order within a wave, so that it reads the graph from front to back.
pub(crate) fn scatter(
    vertices: &[u32],
    key: u64,
    ranks: usize,
    rank: impl Fn(usize) -> usize + Sync,
) -> Vec<u32> {
    let wave = |vertex: u32| random::value_at(key, vertex.into()) as usize % WAVES;
    let label = |&vertex: &u32| (rank(vertex as usize) * WAVES + wave(vertex)) as u32;
    let labels: Vec<_> = vertices.iter().map(label).collect();
    let mut order = Groups::new(&labels, ranks * WAVES).order;
    order.iter_mut().for_each(|at| *at = vertices[*at as usize]);
    order
}

/// Runs `work` on one of the pool's threads. From outside, each of its thousands of short parallel
/// steps would wait for a thread to wake, which on a busy machine takes far longer than the step.
pub(crate) fn in_pool(work: impl FnOnce() + Send) {
    rayon::scope(|_| work());
}

/// Gives each vertex of `order` the chance to move.
pub(crate) fn sweep(graph: &Weighted, order: &[u32], mover: &mut impl Mover) {
    let mean_degree = graph.edges() / graph.vertices() + 1;
    let wave_len = order.len() / WAVES;
    if wave_len * mean_degree < PARALLEL_EDGES {
        let mut tally = Tally::default();
        for (at, &vertex) in order.iter().enumerate() {
            graph.prefetch_ahead(order, at);
            if let Some(plan) = mover.plan(vertex as usize, &mut tally) {
                mover.apply(vertex as usize, plan);
            }
        }
        return;
    }
    let task_len = TASK_EDGES.div_ceil(mean_degree);
    for wave in order.chunks(wave_len) {
        let plan_task = |tally: &mut Tally, task: &[u32]| {
            let mut plans = Vec::with_capacity(task.len());
            for (at, &vertex) in task.iter().enumerate() {
                graph.prefetch_ahead(task, at);
                plans.extend(mover.plan(vertex as usize, tally).map(|plan| (vertex, plan)));
            }
            plans
        };
        let plans: Vec<_> = wave.par_chunks(task_len).map_init(Tally::default, plan_task).collect();
        for (vertex, plan) in plans.into_iter().flatten() {
            mover.apply(vertex as usize, plan);
        }
    }
}
