//! Chooses which edges of one relation a hop follows.

use std::ops::Range;

use graphfeed_graph::{NodeId, Relation, Timeline, memory, random::Rng};

use super::labor::Variates;
use crate::{
    Buffer, HiddenEdge, Result,
    draw::{self, WeightTable},
    shared::prefetch_row,
    subgraph::edges::{Draw, check_edge_count},
};

const PREFETCH_NODES: usize = 16;
const PREFETCH_ROWS: usize = 4;

/// How many neighbours one hop draws for each node, per relation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fanout {
    /// This many, or all if there are fewer and repeats are not allowed.
    Count(u32),
    /// Every neighbour.
    All,
}

/// As in DGL and PyTorch Geometric, a negative number takes all neighbours.
impl From<i32> for Fanout {
    fn from(count: i32) -> Self {
        u32::try_from(count).map_or(Self::All, Self::Count)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Method {
    Distinct,
    Repeated,
    Labor,
    Recent,
}

/// One hop's rule for one relation. Picks are edge positions, appended to `out`.
pub(crate) struct Picker<'a> {
    pub relation: &'a Relation,
    /// For [`pick_before`](Self::pick_before), each row is in the timeline's order.
    pub weights: Option<&'a WeightTable>,
    pub method: Method,
    pub fanout: Fanout,
    pub variates: Variates,
}

impl Picker<'_> {
    pub fn draw(&self) -> Draw {
        match (self.weights, self.fanout, self.method) {
            (None, ..) | (_, Fanout::All, _) => Draw::IgnoringWeights,
            (.., Method::Repeated) => Draw::ByWeightWithReplacement,
            _ => Draw::ByWeight,
        }
    }

    /// Picks for each of `destinations` as if the `hidden` edges were not there. Returns the offsets.
    pub fn pick(
        &self,
        destinations: &[NodeId],
        hidden: &[HiddenEdge],
        rng: &mut Rng,
        out: &mut Vec<u64>,
    ) -> Result<Buffer<u32>> {
        let mut offsets = self.start(destinations.len(), out)?;
        let (ends, mut done, mut gaps) = (&mut offsets[1..], 0, Vec::new());
        for edges in hidden.chunk_by(|a, b| a.destination == b.destination) {
            let row = edges[0].destination.index();
            self.whole_rows(&destinations[done..row], &mut ends[done..row], rng, out)?;
            gaps.clear();
            gaps.extend(edges.iter().flat_map(|edge| edge.positions.clone()).map(|at| at as u64));
            self.pick_excluding(destinations[row], &gaps, rng, out);
            ends[row] = end_of(out)?;
            done = row + 1;
        }
        self.whole_rows(&destinations[done..], &mut ends[done..], rng, out)?;
        Ok(offsets)
    }

    /// Picks for each destination among the edges before its time. `arrivals` are the sources' times.
    pub fn pick_before(
        &self,
        (timeline, arrivals): (&Timeline, Option<&[f64]>),
        destinations: &[NodeId],
        times: &[f64],
        rng: &mut Rng,
        out: &mut Vec<u64>,
    ) -> Result<Buffer<u32>> {
        let (mut offsets, csr) = (self.start(destinations.len(), out)?, self.relation.incoming());
        let rows = destinations.iter().zip(times).zip(&mut offsets[1..]);
        for (index, ((&node, &time), end)) in rows.enumerate() {
            timeline.prefetch(destinations, index);
            let (seen, first) = (timeline.before(node, time), out.len());
            if let (Some(table), Fanout::Count(count)) = (self.weights, self.fanout) {
                let start = csr.positions(node).start as u64;
                let row = start..start + seen.len() as u64;
                match self.method {
                    Method::Repeated => table.repeated(rng, row, count as usize, out),
                    _ => table.distinct(rng, row, count as usize, out),
                }
                out[first..].iter_mut().for_each(|pick| *pick = seen[(*pick - start) as usize].1);
            } else {
                let is_seen = |at: usize| {
                    self.relation.times().is_none_or(|sent| sent[at] < time)
                        && arrivals.is_none_or(|all| all[csr.all_neighbors()[at].index()] < time)
                };
                self.pick_visible(node, seen.len(), |rank| seen[rank].1, is_seen, rng, out);
            }
            *end = end_of(out)?;
        }
        Ok(offsets)
    }

    /// Empties `out`, and returns offsets of which only the first is set.
    fn start(&self, destinations: usize, out: &mut Vec<u64>) -> Result<Buffer<u32>> {
        if let (Method::Repeated, Fanout::Count(count)) = (self.method, self.fanout) {
            check_edge_count((count as usize).saturating_mul(destinations))?;
        }
        let mut offsets = Buffer::stale(destinations + 1);
        offsets[0] = 0;
        out.clear();
        Ok(offsets)
    }

    /// Picks for one node among its edges but those at the ascending positions `hidden`.
    fn pick_excluding(&self, node: NodeId, hidden: &[u64], rng: &mut Rng, out: &mut Vec<u64>) {
        let all = self.relation.incoming().positions(node);
        let row = all.start as u64..all.end as u64;
        match (self.weights, self.fanout, self.method) {
            (Some(table), Fanout::Count(count), Method::Repeated) => {
                (0..count).for_each(|_| table.distinct_without(rng, row.clone(), hidden, 1, out))
            }
            (Some(table), Fanout::Count(count), _) => {
                table.distinct_without(rng, row, hidden, count as usize, out)
            }
            _ => {
                let shown_before: Vec<_> =
                    hidden.iter().zip(row.clone()).map(|(at, earlier)| at - earlier).collect();
                let position = |rank: usize| {
                    let passed = shown_before.partition_point(|&shown| shown <= rank as u64);
                    (all.start + rank + passed) as u64
                };
                let is_shown = |at: usize| hidden.binary_search(&(at as u64)).is_err();
                self.pick_visible(node, all.len() - hidden.len(), position, is_shown, rng, out)
            }
        }
    }

    /// Picks without weights among the edges of `node` at `position(0..visible)`, which are those
    /// for which `is_visible` holds.
    #[inline]
    fn pick_visible(
        &self,
        node: NodeId,
        visible: usize,
        position: impl Fn(usize) -> u64,
        is_visible: impl Fn(usize) -> bool,
        rng: &mut Rng,
        out: &mut Vec<u64>,
    ) {
        let (ranks, first) = (0..visible as u64, out.len());
        match (self.fanout, self.method) {
            (Fanout::All, _) => out.extend(ranks),
            (Fanout::Count(count), Method::Recent) => {
                out.extend(ranks.end.saturating_sub(count.into())..ranks.end)
            }
            (Fanout::Count(count), Method::Distinct) => {
                draw::distinct(rng, ranks, count as usize, out)
            }
            (Fanout::Count(count), Method::Repeated) => {
                draw::repeated(rng, ranks, count as usize, out)
            }
            (Fanout::Count(count), Method::Labor) => {
                let (csr, positions) = (self.relation.incoming(), (0..visible).map(position));
                return self.variates.pick((csr, node), positions, is_visible, count as usize, out);
            }
        }
        out[first..].iter_mut().for_each(|pick| *pick = position(*pick as usize));
    }

    /// The hot path: the method is chosen once, outside the loop over rows.
    fn whole_rows(
        &self,
        destinations: &[NodeId],
        ends: &mut [u32],
        rng: &mut Rng,
        out: &mut Vec<u64>,
    ) -> Result<()> {
        let rows =
            Destinations { starts: self.relation.incoming().offsets(), destinations, ends, out };
        let Fanout::Count(count) = self.fanout else {
            return rows.pick_each(|_, row, out| out.extend(row));
        };
        let count = count as usize;
        match (self.method, self.weights) {
            // Edges without times are all equally recent.
            (Method::Distinct, None) | (Method::Recent, _) => {
                rows.pick_each(|_, row, out| draw::distinct(rng, row, count, out))
            }
            (Method::Repeated, None) => {
                rows.pick_each(|_, row, out| draw::repeated(rng, row, count, out))
            }
            (Method::Distinct, Some(table)) => rows.pick_ahead(
                |row| table.prefetch(row),
                |_, row, out| table.distinct(rng, row, count, out),
            ),
            (Method::Repeated, Some(table)) => rows.pick_ahead(
                |row| table.prefetch(row),
                |_, row, out| table.repeated(rng, row, count, out),
            ),
            (Method::Labor, _) => {
                let csr = self.relation.incoming();
                let prefetch = |row| prefetch_row(csr.all_neighbors(), row);
                rows.pick_ahead(prefetch, |node, row, out| {
                    let positions = (row.start as usize..row.end as usize).map(|at| at as u64);
                    self.variates.pick((csr, node), positions, |_| true, count, out)
                })
            }
        }
    }
}

/// Where the picks so far end.
#[inline]
fn end_of(picks: &[u64]) -> Result<u32> {
    check_edge_count(picks.len())?;
    Ok(picks.len() as u32)
}

struct Destinations<'a> {
    starts: &'a [u64],
    destinations: &'a [NodeId],
    ends: &'a mut [u32],
    out: &'a mut Vec<u64>,
}

impl Destinations<'_> {
    /// For a method that reads the rows: `prefetch` gets each a little before `pick` does.
    fn pick_ahead(
        self,
        prefetch: impl Fn(Range<usize>),
        mut pick: impl FnMut(NodeId, Range<u64>, &mut Vec<u64>),
    ) -> Result<()> {
        let (starts, mut upcoming) = (self.starts, self.destinations.iter().skip(PREFETCH_ROWS));
        self.pick_each(|node, row, out| {
            if let Some(ahead) = upcoming.next() {
                prefetch(starts[ahead.index()] as usize..starts[ahead.index() + 1] as usize);
            }
            pick(node, row, out)
        })
    }

    fn pick_each(self, mut pick: impl FnMut(NodeId, Range<u64>, &mut Vec<u64>)) -> Result<()> {
        let Self { starts, destinations, ends, out } = self;
        for (index, (node, end)) in destinations.iter().zip(ends).enumerate() {
            if let Some(ahead) = destinations.get(index + PREFETCH_NODES) {
                memory::prefetch(starts, ahead.index());
            }
            pick(*node, starts[node.index()]..starts[node.index() + 1], out);
            *end = end_of(out)?;
        }
        Ok(())
    }
}
