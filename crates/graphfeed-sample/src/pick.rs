//! Chooses which edges of one relation a hop follows.

use std::ops::Range;

use graphfeed_graph::{
    NodeId, Relation, memory,
    random::{self, Rng},
};

use crate::{
    Buffer, Fanout, HiddenEdge, Result,
    draw::{self, WeightTable},
    local_edges::check_edge_count,
};

const PREFETCH_NODES: usize = 16;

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
    pub weights: Option<&'a WeightTable>,
    pub method: Method,
    pub fanout: Fanout,
    /// Decides the random number that LABOR gives each source.
    pub key: u64,
}

impl Picker<'_> {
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
            let all = self.relation.incoming().positions(destinations[row]);
            // For each gap, the visible edges before it and the hidden ones up to its end.
            let mut skipped = 0;
            gaps.clear();
            for HiddenEdge { positions, .. } in edges {
                gaps.push((positions.start - all.start - skipped, skipped + positions.len()));
                skipped += positions.len();
            }
            let position = |rank: usize| {
                let passed = &gaps[..gaps.partition_point(|gap| gap.0 <= rank)];
                (all.start + rank + passed.last().map_or(0, |gap| gap.1)) as u64
            };
            ends[row] = self.among(all.len() - skipped, position, rng, out)?;
            done = row + 1;
        }
        self.whole_rows(&destinations[done..], &mut ends[done..], rng, out)?;
        Ok(offsets)
    }

    /// Empties `out`, and returns offsets of which only the first is set.
    pub fn start(&self, destinations: usize, out: &mut Vec<u64>) -> Result<Buffer<u32>> {
        if let (Method::Repeated, Fanout::Count(count)) = (self.method, self.fanout) {
            check_edge_count((count as usize).saturating_mul(destinations))?;
        }
        let mut offsets = Buffer::stale(destinations + 1);
        offsets[0] = 0;
        out.clear();
        Ok(offsets)
    }

    /// Picks for one node among the edges at `position(0..visible)`. Returns where its picks end.
    #[inline]
    pub fn among(
        &self,
        visible: usize,
        position: impl Fn(usize) -> u64,
        rng: &mut Rng,
        out: &mut Vec<u64>,
    ) -> Result<u32> {
        let (ranks, first) = (0..visible as u64, out.len());
        match (self.fanout, self.method, self.weights.and(self.relation.weights())) {
            (Fanout::All, ..) => out.extend(ranks),
            (Fanout::Count(count), Method::Recent, _) => {
                out.extend(ranks.end.saturating_sub(count.into())..ranks.end)
            }
            (Fanout::Count(count), Method::Labor, _) => {
                let neighbors = self.relation.incoming().all_neighbors();
                let sources = (0..visible).map(|rank| neighbors[position(rank) as usize]);
                pick_shared(self.key, sources, ranks, count as usize, out)
            }
            (Fanout::Count(count), Method::Distinct, None) => {
                draw::distinct(rng, ranks, count as usize, out)
            }
            (Fanout::Count(count), Method::Repeated, None) => {
                draw::repeated(rng, ranks, count as usize, out)
            }
            (Fanout::Count(count), method, Some(weights)) => {
                let weights = (0..visible).map(|rank| weights[position(rank) as usize]);
                let table = WeightTable::new(&[0, ranks.end], weights.collect())?;
                match method {
                    Method::Repeated => table.repeated(rng, ranks, count as usize, out),
                    _ => table.distinct(rng, ranks, count as usize, out),
                }
            }
        }
        out[first..].iter_mut().for_each(|pick| *pick = position(*pick as usize));
        check_edge_count(out.len())?;
        Ok(out.len() as u32)
    }

    /// The hot path: the method is chosen once, outside the loop over rows.
    fn whole_rows(
        &self,
        destinations: &[NodeId],
        ends: &mut [u32],
        rng: &mut Rng,
        out: &mut Vec<u64>,
    ) -> Result<()> {
        let rows = Rows { starts: self.relation.incoming().offsets(), destinations, ends, out };
        let Fanout::Count(count) = self.fanout else {
            return rows.pick_each(|row, out| out.extend(row));
        };
        let count = count as usize;
        match (self.method, self.weights) {
            // Edges without times are all equally recent.
            (Method::Distinct, None) | (Method::Recent, _) => {
                rows.pick_each(|row, out| draw::distinct(rng, row, count, out))
            }
            (Method::Repeated, None) => {
                rows.pick_each(|row, out| draw::repeated(rng, row, count, out))
            }
            (Method::Distinct, Some(table)) => {
                rows.pick_each(|row, out| table.distinct(rng, row, count, out))
            }
            (Method::Repeated, Some(table)) => {
                rows.pick_each(|row, out| table.repeated(rng, row, count, out))
            }
            (Method::Labor, _) => {
                let neighbors = self.relation.incoming().all_neighbors();
                rows.pick_each(|row, out| {
                    let sources = neighbors[row.start as usize..].iter().copied();
                    pick_shared(self.key, sources, row, count, out)
                })
            }
        }
    }
}

/// Keeps each of `choices` whose source's own random number is below `count / degree`.
#[inline]
fn pick_shared(
    key: u64,
    sources: impl Iterator<Item = NodeId>,
    choices: Range<u64>,
    count: usize,
    out: &mut Vec<u64>,
) {
    let (degree, mut kept) = (choices.end - choices.start, out.len());
    out.extend(choices.clone());
    if degree > count as u64 {
        let threshold = (u64::MAX / degree) * count as u64;
        for (choice, node) in choices.zip(sources) {
            out[kept] = choice;
            kept += usize::from(random::value_at(key, node.0.into()) < threshold);
        }
        out.truncate(kept);
    }
}

struct Rows<'a> {
    starts: &'a [u64],
    destinations: &'a [NodeId],
    ends: &'a mut [u32],
    out: &'a mut Vec<u64>,
}

impl Rows<'_> {
    fn pick_each(self, mut pick: impl FnMut(Range<u64>, &mut Vec<u64>)) -> Result<()> {
        let Self { starts, destinations, ends, out } = self;
        for (index, (node, end)) in destinations.iter().zip(ends).enumerate() {
            if let Some(ahead) = destinations.get(index + PREFETCH_NODES) {
                memory::prefetch(starts, ahead.index());
            }
            pick(starts[node.index()]..starts[node.index() + 1], out);
            check_edge_count(out.len())?;
            *end = out.len() as u32;
        }
        Ok(())
    }
}
