//! Makes one set of a batch's edges from another: with loops or reverses added, or with fewer.

use std::{convert::identity, sync::OnceLock};

use bytemuck::Pod;
use graphfeed_kernels::memory;

use super::{LocalEdges, LocalId, Weights, check_edge_count, group_by, select};
use crate::{Buffer, Result, error::ensure};

impl LocalEdges {
    /// The same aggregation with the added loops written as edges; a node never gets a second loop.
    pub fn with_explicit_loops(&self) -> Self {
        let own = |row: usize| self.loop_weights().map_or(0.0, |loops| loops[row]);
        let mut looped = self.looped(|row| own(row) != 0.0);
        let mut weights = self.spread(&self.edge_weights(), &looped, 0.0);
        for (row, range) in looped.ranges().enumerate() {
            if let Some(edge) = range.into_iter().find(|&edge| looped.sources[edge].index() == row)
            {
                weights[edge] += own(row);
            }
        }
        (looped.weights, looped.weighting) = (Weights::PerEdge(weights), self.weighting);
        looped
    }

    /// The bare edges, plus a loop at each destination that has none, last in its row. All weights
    /// are 1, and so is a new loop's weight in the data.
    pub fn with_self_loops(&self) -> Self {
        let looped = self.looped(|_| true);
        let data_weights = self.data_weights().map(|weights| self.spread(weights, &looped, 1.0));
        Self { data_weights, ..looped }
    }

    fn looped(&self, wants_loop: impl Fn(usize) -> bool) -> Self {
        let mut offsets = Buffer::filled(self.destinations() + 1, 0);
        let (old, mut sources) =
            (self.sources(), Buffer::stale(self.edges() + self.destinations()));
        let (out, mut len) = (&mut *sources, 0);
        for ((own, range), end) in (0..).map(LocalId).zip(self.ranges()).zip(&mut offsets[1..]) {
            let row = &old[range];
            out[len..][..row.len()].copy_from_slice(row);
            out[len + row.len()] = own;
            len += row.len() + usize::from(wants_loop(own.index()) && !row.contains(&own));
            *end = len as u32;
        }
        sources.truncate(len);
        Self::trusted(offsets, sources, self.source_rows)
    }

    /// The `values` of these edges at their places in `looped`, with `added` for the new loops.
    pub fn spread<T: Pod>(&self, values: &[T], looped: &Self, added: T) -> Buffer<T> {
        let mut spread = Buffer::filled(looped.edges(), added);
        for (old, new) in self.ranges().zip(looped.ranges()) {
            spread[new.start..][..old.len()].copy_from_slice(&values[old]);
        }
        spread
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
        self.positions = self.positions().map(|positions| select(positions, &kept));
        self.data_weights = self.data_weights().map(|weights| select(weights, &kept));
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
            positions: (self.positions())
                .map(|positions| self.edge_values(positions, destinations, &offsets, identity)),
            data_weights: (self.data_weights())
                .map(|weights| self.edge_values(weights, destinations, &offsets, identity)),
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
