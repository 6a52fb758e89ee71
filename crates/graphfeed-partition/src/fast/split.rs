//! Splits blocks into smaller ones, as far as a level's vertices are fine enough for it.

use graphfeed_graph::random;
use rayon::prelude::*;

use super::bisect::{Target, bisect};
use crate::{groups::Groups, load::Goal, refine::Blocks, weighted::Weighted};

/// An input with fewer vertices and edges than this is small.
pub(super) const SMALL_SIZE: usize = 1_000_000;
/// A block is split once it has this many vertices, or the next number for each of its parts.
const BLOCK_VERTICES: usize = 1000;
const PART_VERTICES: usize = 4;
/// A bisection costs about this many passes over its graph.
const ATTEMPT_PASSES: usize = 6;
const MOST_ATTEMPTS: usize = 8;
/// The first split of a small input may take this many passes over it, up to [`SMALL_SIZE`].
const SMALL_PASSES: usize = 16;

pub(super) struct Splitter<'a> {
    pub goal: &'a Goal,
    /// Whether this is the input graph, on which every block must become one part.
    pub finish: bool,
    pub input_size: usize,
    pub level_size: usize,
    pub key: u64,
}

/// A block's name and quota.
type Block = (u32, u32);

impl Splitter<'_> {
    fn is_ready(&self, vertices: usize, quota: u32) -> bool {
        let enough = BLOCK_VERTICES.min(PART_VERTICES * quota as usize);
        quota > 1 && (self.finish || vertices >= enough)
    }

    pub fn split(&self, graph: &Weighted, blocks: &mut Blocks) {
        let groups = Groups::new(&blocks.of, self.goal.parts);
        let ready: Vec<Block> = (0..)
            .zip(blocks.quotas.iter().copied())
            .filter(|&(name, quota)| self.is_ready(groups.members(name as usize).len(), quota))
            .collect();
        let places = groups.places();
        let divide = |&block: &Block| {
            let group = block.0 as usize;
            self.divide(graph.induced(&groups, &places, group), groups.members(group), block)
        };
        let pieces: Vec<_> = ready.par_iter().with_max_len(1).flat_map_iter(divide).collect();
        for ((name, quota), members) in pieces {
            blocks.quotas[name as usize] = quota;
            members.iter().for_each(|&member| blocks.of[member as usize] = name);
        }
    }

    /// Bisects a block, whose subgraph is `graph`, and then those halves that are ready.
    fn divide(&self, graph: Weighted, members: &[u32], block: Block) -> Vec<(Block, Vec<u32>)> {
        let (name, quota) = block;
        let halves = [(name, quota - quota / 2), (name + quota - quota / 2, quota / 2)];
        let sides = if members.is_empty() { Vec::new() } else { self.sides(&graph, block) };
        let groups = Groups::new(&Vec::from_iter(sides.into_iter().map(u32::from)), 2);
        let places = groups.places();
        let half = |side: usize| {
            let locals = groups.members(side).iter();
            let members: Vec<_> = locals.map(|&local| members[local as usize]).collect();
            if !self.is_ready(members.len(), halves[side].1) {
                return vec![(halves[side], members)];
            }
            self.divide(graph.induced(&groups, &places, side), &members, halves[side])
        };
        let (mut pieces, more) = rayon::join(|| half(0), || half(1));
        pieces.extend(more);
        pieces
    }

    /// How many bisections to choose the best from. Each level may cost one pass over the input, so
    /// the first splits, which matter most, get the most. A small input can afford more for those.
    fn attempts(&self, quota: u32) -> u64 {
        let share = quota as f32 / self.goal.parts as f32;
        let small_work = (SMALL_PASSES * self.input_size).min(SMALL_SIZE) as f32 * share.sqrt();
        let work = self.input_size.max(small_work as usize);
        (work / (ATTEMPT_PASSES * self.level_size)).clamp(1, MOST_ATTEMPTS) as u64
    }

    fn sides(&self, graph: &Weighted, (name, quota): Block) -> Vec<bool> {
        let target = Target {
            load: graph.total_load() * ((quota / 2) as f32 / quota as f32),
            slack: self.goal.slack(quota / 2),
        };
        let attempts = (0..self.attempts(quota)).into_par_iter().map(|attempt| {
            let position = [name.into(), quota.into(), attempt];
            bisect(graph, target, random::key(self.key, "bisect", &position))
        });
        let attempts: Vec<_> = attempts.collect();
        let best = attempts.into_iter().min_by(|a, b| a.cost.total_cmp(&b.cost));
        best.expect("there is an attempt").sides
    }
}
