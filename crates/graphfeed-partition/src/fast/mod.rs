//! The parallel method: a deep multilevel scheme.
//!
//! Label propagation shrinks the graph level by level. On the way back, each level first splits the
//! blocks that have gained enough vertices, and then refines all of them. So every bisection works
//! on a small graph, and thousands of parts cost little more than a few.

mod bisect;
mod cluster;
mod communities;
mod contract;
mod heap;
mod split;

use graphfeed_graph::random;

use crate::{
    Progress,
    load::Goal,
    refine::{Blocks, refine},
    weighted::Weighted,
};
pub use communities::community_order;
use contract::Level;
use split::{SMALL_SIZE, Splitter};

/// Shrinking ends at this many vertices, or the next number for a small input.
const COARSEST: usize = 4000;
const SMALL_COARSEST: usize = 1000;
/// A level may keep this many edges, or the next number for each vertex, whatever came before it.
const KEPT_EDGES: usize = 1 << 20;
const KEPT_DEGREE: usize = 32;
/// About the share of the time that shrinking takes.
const SHRINKING_SHARE: f64 = 0.3;

/// Gives each vertex a part. Parts may be a little uneven, or empty.
pub(crate) fn assign(
    graph: &Weighted,
    goal: &Goal,
    seed: u64,
    report: &mut dyn FnMut(Progress),
) -> Vec<u32> {
    let mut levels = shrink(graph, seed, report);
    let coarsest = levels.last().map_or(graph, |level| &level.graph);
    let mut blocks = Blocks { of: vec![0; coarsest.vertices()], quotas: vec![0; goal.parts] };
    blocks.quotas[0] = goal.parts as u32;

    let sizes = graph.size() + levels.iter().map(|level| level.graph.size()).sum::<usize>();
    let mut done = SHRINKING_SHARE;
    loop {
        let (depth, level) = (levels.len() as u64, levels.pop());
        let current = level.as_ref().map_or(graph, |level| &level.graph);
        let share = (1.0 - SHRINKING_SHARE) * current.size() as f64 / sizes as f64;

        report(Progress { stage: "splitting", done });
        let key = random::key(seed, "split", &[depth]);
        let (input_size, level_size) = (graph.size(), current.size());
        Splitter { goal, finish: level.is_none(), input_size, level_size, key }
            .split(current, &mut blocks);

        report(Progress { stage: "refining", done: done + share / 3.0 });
        refine(current, &mut blocks, goal, graph.size(), random::key(seed, "refine", &[depth]));
        done += share;
        match level {
            Some(level) => blocks.of = level.project(&blocks.of),
            None => return blocks.of,
        }
    }
}

/// The coarser graphs, finest first.
fn shrink(graph: &Weighted, seed: u64, report: &mut dyn FnMut(Progress)) -> Vec<Level> {
    let (mut levels, mut limit) = (Vec::<Level>::new(), 1.0f32);
    let coarsest = if graph.size() < SMALL_SIZE { SMALL_COARSEST } else { COARSEST };
    loop {
        let fine = levels.last().map_or(graph, |level| &level.graph);
        if fine.vertices() <= coarsest {
            return levels;
        }
        let done = SHRINKING_SHARE * (1.0 - 0.4f64.powi(levels.len() as i32));
        report(Progress { stage: "shrinking", done });

        // A coarse edge takes twice the bytes of a plain one. With a quarter of the input's edges at
        // first, and then half as many each time, all levels together are no larger than the input.
        let (most_growth, divisor) = if levels.is_empty() { (24.0, 4) } else { (6.0, 2) };
        // Edges merge only in clusters that hold a good share of a vertex's neighbours.
        let growth = (0.8 * fine.edges() as f32 / fine.vertices() as f32).clamp(4.0, most_growth);
        limit = (2.0 * limit).max(growth * graph.vertices() as f32 / fine.vertices() as f32);
        let key = random::key(seed, "cluster", &[levels.len() as u64]);
        let clusters = cluster::cluster(fine, limit, key);
        let most_edges = (fine.edges() / divisor).max(KEPT_DEGREE * clusters.count).max(KEPT_EDGES);
        levels.push(contract::contract(fine, clusters, most_edges));
    }
}

#[cfg(test)]
mod tests {
    use graphfeed_graph::memory;

    use crate::{
        load::{Goal, Load},
        weighted::Weighted,
    };

    #[test]
    #[ignore = "reserves 16 GiB of address space"]
    fn edges_past_2_to_the_32_are_found() {
        // Cliques of 10 nodes, whose rows straddle position 2^32 of memory that is never touched.
        let (nodes, start) = (20_000, (1 << 32) - 100_000);
        let mut neighbors = memory::zeroed::<u32>(start + 10 * nodes);
        for (position, neighbor) in neighbors[start..].iter_mut().enumerate() {
            *neighbor = (position / 100 * 10 + position % 10) as u32;
        }
        let offsets = (0..=nodes).map(|node| (start + 10 * node) as u64).collect();
        let graph = Weighted { offsets, neighbors: neighbors.into(), ..Weighted::default() };
        let goal = Goal::new(nodes, graph.total_load(), Load::NODE, 8);
        let parts = super::assign(&graph, &goal, 0, &mut |_| {});
        assert!(graph.cut(&parts) < 0.01 * 9.0 * nodes as f64);
        assert!((0..8).all(|part| parts.iter().filter(|&&found| found == part).count() > 2000));
    }
}
