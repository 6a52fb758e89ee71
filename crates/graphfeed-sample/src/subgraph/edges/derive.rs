//! Makes one set of a batch's edges from another: with loops or reverses added, or with fewer.

use std::{convert::identity, sync::OnceLock};

use bytemuck::Pod;
use graphfeed_kernels::memory;

use super::{LocalEdges, LocalId, Weights, check_edge_count, group_by, select};
use crate::{Buffer, Result, error::ensure};

impl LocalEdges {
    /// The same aggregation with the added loops written as edges; a node never gets a second loop.
    pub fn with_explicit_loops(&self) -> Self {
        let own = |destination: usize| self.loop_weights().map_or(0.0, |loops| loops[destination]);
        Self { weighting: self.weighting, ..self.looped(own) }
    }

    /// The bare edges, plus a loop at each destination that has none. All weights are 1.
    pub fn with_self_loops(&self) -> Self {
        let mut offsets = Buffer::filled(self.destinations() + 1, 0);
        let (old, mut sources) =
            (self.sources(), Buffer::stale(self.edges() + self.destinations()));
        let (out, mut len) = (&mut *sources, 0);
        for ((own, range), end) in (0..).map(LocalId).zip(self.ranges()).zip(&mut offsets[1..]) {
            let row = &old[range];
            out[len..][..row.len()].copy_from_slice(row);
            out[len + row.len()] = own;
            len += row.len() + usize::from(!row.contains(&own));
            *end = len as u32;
        }
        sources.truncate(len);
        Self::trusted(offsets, sources, self.source_rows)
    }

    fn looped(&self, extra: impl Fn(usize) -> f32) -> Self {
        let (old_sources, old_weights) = (self.sources(), self.edge_weights());
        let (mut offsets, mut sources, mut weights) = (vec![0], Vec::new(), Vec::new());
        for (destination, range) in self.ranges().enumerate() {
            let (own, start, extra) =
                (LocalId(destination as u32), sources.len(), extra(destination));
            sources.extend_from_slice(&old_sources[range.clone()]);
            weights.extend_from_slice(&old_weights[range]);
            match sources[start..].iter().position(|&source| source == own) {
                Some(edge) => weights[start + edge] += extra,
                None if extra != 0.0 => {
                    sources.push(own);
                    weights.push(extra);
                }
                None => {}
            }
            offsets.push(sources.len() as u32);
        }
        let edges = Self::trusted(offsets.into(), sources.into(), self.source_rows);
        Self { weights: Weights::PerEdge(weights.into()), ..edges }
    }

    /// The bare edges of a square block, plus the reverse of each but the loops. With them come
    /// `weights`, of which a reverse has its edge's.
    pub(crate) fn mirrored(&self, weights: &[f32]) -> Result<(Self, Buffer<f32>)> {
        check_edge_count(2 * self.edges())?;
        let (rows, destinations) = (self.destinations(), self.edge_destinations());
        let sources: &[u32] = bytemuck::cast_slice(&self.sources);
        // The reverses of loops go to a spare row, which is cut off.
        let reverses = sources.iter().zip(&*destinations);
        let reverses = reverses.map(|(&from, &to)| if from == to { rows as u32 } else { from });
        let keys = Vec::from_iter(destinations.iter().copied().chain(reverses));
        let (mut offsets, order) = group_by(&keys, rows + 1);
        offsets.truncate(rows + 1);
        let (order, ends) = (&order[..offsets[rows] as usize], [sources, &destinations].concat());
        let sources = select(bytemuck::cast_slice(&ends), order);
        Ok((Self::trusted(offsets, sources, rows), select(&weights.repeat(2), order)))
    }

    /// The same edges, with each source replaced by its place among `rows` rows.
    pub fn renumbered(mut self, places: &[u32], rows: usize) -> Result<Self> {
        const PREFETCH_EDGES: usize = 48;
        let (sources, mut last) = (&mut *self.sources, 0);
        for edge in 0..sources.len() {
            if let Some(ahead) = sources.get(edge + PREFETCH_EDGES) {
                memory::prefetch(places, ahead.index());
            }
            sources[edge].0 = places.get(sources[edge].index()).copied().unwrap_or(u32::MAX);
            last = last.max(sources[edge].index());
        }
        ensure!(self.edges() == 0 || last < rows, "a source has no place among the {rows} rows");
        self.set_source_rows(rows);
        Ok(self)
    }

    /// Drops the edges for which `keep(source, destination)` is false. Their values follow.
    pub fn retain(&mut self, mut keep: impl FnMut(LocalId, LocalId) -> bool) {
        let (mut offsets, mut kept) = (vec![0], Vec::new());
        for (destination, range) in (0..).map(LocalId).zip(self.ranges()) {
            kept.extend(
                range.filter(|&edge| keep(self.sources[edge], destination)).map(|edge| edge as u32),
            );
            offsets.push(kept.len() as u32);
        }
        (self.offsets, self.sources) = (offsets.into(), select(&self.sources, &kept));
        (self.ids, self.by_source) = (self.ids().map(|ids| select(ids, &kept)), OnceLock::new());
        self.times = self.times().map(|times| select(times, &kept));
        if let Weights::PerEdge(weights) = &mut self.weights {
            *weights = select(weights, &kept);
        }
    }

    /// The edges into `destinations`, in that order, with each source replaced by `new_ids[source]`.
    pub(crate) fn select_destinations(
        &self,
        destinations: &[u32],
        new_ids: &[u32],
        source_rows: usize,
    ) -> Self {
        let mut offsets = Buffer::filled(destinations.len() + 1, 0);
        for (new, &old) in destinations.iter().enumerate() {
            offsets[new + 1] = offsets[new] + self.range(old as usize).len() as u32;
        }
        let renamed = move |source: LocalId| LocalId(new_ids[source.index()]);
        let sources = self.edge_values(&self.sources, destinations, &offsets, renamed);
        Self {
            weights: match &self.weights {
                Weights::Unit => Weights::Unit,
                Weights::PerDestination(scales) => {
                    Weights::PerDestination(select(scales, destinations))
                }
                Weights::PerEdge(weights) => {
                    Weights::PerEdge(self.edge_values(weights, destinations, &offsets, identity))
                }
            },
            weighting: self.weighting,
            loop_weights: self.loop_weights().map(|loops| select(loops, destinations)),
            ids: self.ids().map(|ids| self.edge_values(ids, destinations, &offsets, identity)),
            times: self
                .times()
                .map(|times| self.edge_values(times, destinations, &offsets, identity)),
            ..Self::trusted(offsets, sources, source_rows)
        }
    }

    fn edge_values<T: Pod>(
        &self,
        values: &[T],
        destinations: &[u32],
        offsets: &[u32],
        convert: impl Fn(T) -> T,
    ) -> Buffer<T> {
        let mut selected = Buffer::stale(offsets[destinations.len()] as usize);
        let (out, starts) = (&mut *selected, self.offsets());
        for (&old, &start) in destinations.iter().zip(offsets) {
            let row = &values[starts[old as usize] as usize..starts[old as usize + 1] as usize];
            let pairs = out[start as usize..].iter_mut().zip(row);
            pairs.for_each(|(slot, &value)| *slot = convert(value));
        }
        selected
    }
}
