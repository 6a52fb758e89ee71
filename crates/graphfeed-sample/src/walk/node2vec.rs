//! node2vec's second-order step: exact, and without a table for each edge.
//!
//! A walker proposes a first-order step and keeps it in proportion to its bias, which takes at most
//! one search in the previous node's row. A heavy step back would make all other proposals fail, so
//! its excess is a separate slice of the draw (as in KnightKing). A walker whose proposals keep
//! failing weighs its choices outright, at a cost that follows the shorter of the two rows.
//!
//! If far nodes have the lowest bias, that much of every edge's bias is a plain step, which never
//! fails. On a simple undirected graph only the rest is proposed, from the shorter of the two rows.
//! Which way a step is made does not change its distribution.

use std::{hint::select_unpredictable, ops::Range};

use graphfeed_graph::{Graph, NodeId, memory::prefetch, random::value_at};
use rayon::prelude::*;

use crate::{
    NO_NODE, Result,
    error::ensure,
    shared::{
        hop::{Hop, fraction},
        search::Searches,
    },
};

/// Within this range, no product of a bias and a row's weight leaves the range of `f64`.
const ALLOWED: std::ops::RangeInclusive<f64> = 1e-100..=1e100;
/// Weighing costs about this many proposals, plus one for every two nodes in the shorter row.
const FREE_ROUNDS: usize = 6;

#[derive(Clone, Copy)]
pub(super) struct Bias {
    back: f64,
    far: f64,
    /// Whether each step has exactly one way back, of the same weight as any other step.
    mirrored: bool,
}

#[derive(Default)]
pub(super) struct BiasScratch {
    next: Vec<NodeId>,
    /// For each walker, the top of its draw: the ceiling, plus the excess of the step back.
    heights: Vec<f64>,
    /// For each walker, the positions of its row and of the edges back.
    ways_back_at: Vec<(Range<usize>, Range<usize>)>,
    /// The degrees of the previous nodes, and of the current ones.
    degrees: [Vec<u32>; 2],
    /// For each walker, the chance of going back; and that plus the chance of trying for a near node.
    cuts: Vec<[f64; 2]>,
    pending: Vec<u32>,
    unsure: Vec<u32>,
    proposals: Vec<NodeId>,
    /// For each proposal from the shorter of two rows, the node with the longer.
    others: Vec<NodeId>,
    positions: Vec<usize>,
    searches: Searches,
    spans: Vec<(Range<usize>, f64)>,
}

impl Bias {
    /// `None` if there is no bias.
    pub fn new(graph: &Graph, p: f64, q: f64, weighted: bool) -> Result<Option<Self>> {
        for (name, value) in [("p", p), ("q", q)] {
            ensure!(
                ALLOWED.contains(&value),
                "`{name}` is {value:?}, but must be above 0, within {ALLOWED:?}"
            );
        }
        let mut bias = Self { back: p.recip(), far: q.recip(), mirrored: false };
        if p == 1.0 && q == 1.0 {
            return Ok(None);
        }
        let would_gain = bias.back > bias.ceiling() || bias.far_is_lowest();
        if let (Ok(relation), false, true) = (graph.plain(), weighted, would_gain) {
            let (offsets, ids) =
                (relation.incoming().offsets(), relation.incoming().all_neighbors());
            let has_repeats = |ends: &[u64]| {
                let row = &ids[ends[0] as usize..ends[1] as usize];
                row.windows(2).fold(false, |found, pair| found | (pair[0] == pair[1]))
            };
            bias.mirrored = relation.is_symmetric() && !offsets.par_windows(2).any(has_repeats);
        }
        Ok(Some(bias))
    }

    fn far_is_lowest(&self) -> bool {
        self.far <= self.back.min(1.0)
    }

    /// The largest bias of any step but the one back.
    fn ceiling(&self) -> f64 {
        self.far.max(1.0)
    }

    /// Advances walkers that are numbered from `first`, with the random numbers of `key`.
    pub fn step(
        &self,
        hop: &Hop,
        previous: &mut Vec<NodeId>,
        current: &mut Vec<NodeId>,
        (key, first): (u64, usize),
        scratch: &mut BiasScratch,
    ) {
        let starts_plain = self.mirrored && self.far_is_lowest();
        scratch.next.clone_from(current);
        if starts_plain {
            let key = value_at(key, u64::MAX);
            let random = |lane| value_at(key, first.wrapping_add(lane) as u64);
            hop.step(&mut scratch.next, random, &mut scratch.positions);
            self.set_cuts(hop, [previous, current], scratch);
        } else {
            self.set_heights(hop, previous, current, scratch);
        }
        scratch.unsure.resize(current.len(), 0);
        scratch.pending.clear();
        scratch.pending.extend(0..current.len() as u32);
        let mut round = 0;
        while !scratch.pending.is_empty() {
            let keys = [0, 1, 2, 3].map(|draw| value_at(key, 4 * round as u64 + draw));
            let random = |draw: usize, lane: u32| {
                value_at(keys[draw], first.wrapping_add(lane as usize) as u64)
            };
            match starts_plain {
                true => self.propose_nearer(hop, previous, current, random, scratch),
                false => self.propose(hop, previous, current, random, scratch),
            }
            round += 1;
            if round >= FREE_ROUNDS {
                let BiasScratch { pending, next, spans, .. } = scratch;
                pending.retain(|&lane| {
                    let (from, at) = (previous[lane as usize], current[lane as usize]);
                    let goes_on =
                        round - FREE_ROUNDS < hop.csr.degree(from).min(hop.csr.degree(at)) / 2;
                    if !goes_on {
                        next[lane as usize] =
                            self.weigh(hop, from, at, [random(2, lane), random(3, lane)], spans);
                    }
                    goes_on
                });
            }
        }
        std::mem::swap(previous, current);
        std::mem::swap(current, &mut scratch.next);
    }

    fn set_heights(
        &self,
        hop: &Hop,
        previous: &[NodeId],
        current: &[NodeId],
        scratch: &mut BiasScratch,
    ) {
        let BiasScratch { heights, searches, ways_back_at, .. } = scratch;
        let rows = hop.rows();
        let (ceiling, excess) = (self.ceiling(), self.back - self.ceiling());
        heights.clear();
        if excess <= 0.0 {
            heights.resize(current.len(), ceiling);
        } else if self.mirrored {
            let degree = |&at| rows.of(at).len() as u32;
            heights
                .extend(current.iter().map(|at| ceiling + excess / f64::from(degree(at).max(1))));
        } else {
            let ways_back = current.iter().copied().zip(previous.iter().copied());
            let found = searches.find(rows, ways_back);
            ways_back_at.clear();
            ways_back_at.extend(found.zip(current).map(|(back, &at)| (rows.of(at), back)));
            let sums = hop.weights.as_ref().map_or(&[][..], |weights| weights.table.sums());
            for (row, back) in &*ways_back_at {
                prefetch(sums, row.end.wrapping_sub(1));
                prefetch(sums, back.start);
            }
            heights.extend(ways_back_at.iter().map(|(row, back)| {
                let total = hop.mass(row.start, row).max(f64::MIN_POSITIVE);
                ceiling + excess * (hop.mass(row.start, back) / total)
            }));
        }
    }

    /// One proposal for each pending walker. Those whose proposal is kept stop being pending.
    #[inline(never)]
    fn propose(
        &self,
        hop: &Hop,
        previous: &[NodeId],
        current: &[NodeId],
        random: impl Fn(usize, u32) -> u64,
        scratch: &mut BiasScratch,
    ) {
        let BiasScratch { next, heights, pending, unsure, proposals, positions, searches, .. } =
            scratch;
        proposals.clear();
        proposals.extend(pending.iter().map(|&lane| current[lane as usize]));
        hop.step(proposals, |index| random(0, pending[index]), positions);

        // Whether a proposal is kept is a coin toss, so these loops sort the walkers without branching.
        let (floor, ceiling) = (self.far.min(1.0), self.ceiling());
        let (mut failed, mut open) = (0, 0);
        for (index, &proposal) in proposals.iter().enumerate() {
            let lane = pending[index];
            let (from, level) =
                (previous[lane as usize], fraction(random(1, lane)) * heights[lane as usize]);
            let is_alive = proposal != NO_NODE;
            let proposal = select_unpredictable(is_alive & (level >= ceiling), from, proposal);
            next[lane as usize] = proposal;
            (pending[failed], unsure[open]) = (lane, lane);
            failed += usize::from(is_alive & (proposal == from) & (level >= self.back));
            open += usize::from(is_alive & (proposal != from) & (level >= floor));
        }
        let pairs =
            unsure[..open].iter().map(|&lane| (previous[lane as usize], next[lane as usize]));
        for (is_near, &lane) in searches.are_edges(hop.rows(), pairs).zip(&unsure[..open]) {
            pending[failed] = lane;
            failed += usize::from(is_near == (self.far > 1.0));
        }
        pending.truncate(failed);
    }

    fn set_cuts(&self, hop: &Hop, nodes: [&[NodeId]; 2], scratch: &mut BiasScratch) {
        let (BiasScratch { degrees, cuts, .. }, rows) = (scratch, hop.rows());
        for (degrees, nodes) in degrees.iter_mut().zip(nodes) {
            degrees.clear();
            degrees.extend(nodes.iter().map(|&node| rows.of(node).len() as u32));
        }
        let (far, back, near) = (self.far, self.back - self.far, 1.0 - self.far);
        cuts.clear();
        cuts.extend(degrees[0].iter().zip(&degrees[1]).map(|(&before, &own)| {
            let nearer = back + near * f64::from(own.min(before));
            let scale = (nearer + far * f64::from(own)).recip();
            if own > 0 { [back * scale, nearer * scale] } else { [0.0; 2] }
        }));
    }

    /// As [`propose`](Self::propose), for walkers whose `next` is already a plain step.
    ///
    /// Each keeps that step, goes back, or tries for a node that both rows hold.
    #[inline(never)]
    fn propose_nearer(
        &self,
        hop: &Hop,
        previous: &[NodeId],
        current: &[NodeId],
        random: impl Fn(usize, u32) -> u64,
        scratch: &mut BiasScratch,
    ) {
        let BiasScratch { next, pending, unsure, degrees, cuts, .. } = scratch;
        let BiasScratch { proposals, others, positions, searches, .. } = scratch;
        let (rows, next, unsure) = (hop.rows(), &mut next[..], &mut unsure[..]);
        let mut open = 0;
        for &lane in &*pending {
            let (level, [back, near]) = (fraction(random(1, lane)), cuts[lane as usize]);
            let step = &mut next[lane as usize];
            *step = select_unpredictable(level < back, previous[lane as usize], *step);
            unsure[open] = lane;
            open += usize::from((level >= back) & (level < near));
        }
        let unsure = &unsure[..open];
        proposals.resize(open, NO_NODE);
        others.resize(open, NO_NODE);
        for ((&lane, shorter), longer) in unsure.iter().zip(&mut *proposals).zip(&mut *others) {
            let (from, at) = (previous[lane as usize], current[lane as usize]);
            let is_from = degrees[0][lane as usize] < degrees[1][lane as usize];
            (*shorter, *longer) = select_unpredictable(is_from, (from, at), (at, from));
        }
        hop.step(proposals, |index| random(0, unsure[index]), positions);

        let pairs = others.iter().copied().zip(proposals.iter().copied());
        let tries = searches.are_edges(rows, pairs).zip(unsure).zip(&*proposals);
        let (lanes, mut failed) = (&mut pending[..], 0);
        for ((is_shared, &lane), &proposal) in tries {
            let is_kept = is_shared & (proposal != previous[lane as usize]);
            next[lane as usize] = select_unpredictable(is_kept, proposal, next[lane as usize]);
            lanes[failed] = lane;
            failed += usize::from(!is_kept);
        }
        pending.truncate(failed);
    }

    /// Cuts the row of `at` into spans with one bias each, then draws a span and an edge in it.
    fn weigh(
        &self,
        hop: &Hop,
        from: NodeId,
        at: NodeId,
        random: [u64; 2],
        spans: &mut Vec<(Range<usize>, f64)>,
    ) -> NodeId {
        let mut rows = [hop.neighbors(from), hop.neighbors(at)];
        rows.sort_by_key(|row| row.len());
        let distinct = rows[0].chunk_by(NodeId::eq).map(|copies| copies[0]);
        let near = distinct.filter(|&node| node != from && rows[1].binary_search(&node).is_ok());
        spans.clear();
        spans.extend(near.map(|node| (hop.csr.find(at, node), 1.0)));
        let back = hop.csr.find(at, from);
        spans.insert(spans.partition_point(|(span, _)| span.end <= back.start), (back, self.back));

        let row = hop.csr.positions(at);
        let mut gap_start = row.start;
        for index in 0..spans.len() {
            let marked = spans[index].0.clone();
            spans.push((std::mem::replace(&mut gap_start, marked.end)..marked.start, self.far));
        }
        spans.push((gap_start..row.end, self.far));
        let mut total = 0.0;
        for (span, bias_then_sum) in spans.iter_mut() {
            total += *bias_then_sum * hop.mass(row.start, span);
            *bias_then_sum = total;
        }
        let point = fraction(random[0]) * total;
        hop.pick(row.start, &spans[spans.partition_point(|&(_, sum)| sum <= point)].0, random[1])
    }
}
