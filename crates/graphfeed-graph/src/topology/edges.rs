use std::sync::{Arc, OnceLock};

use bytemuck::Pod;
use ndarray::ArrayView2;
use rayon::prelude::*;

use super::csr::{counts_to_offsets, rows_mut};
use crate::{Columns, Csr, Error, Features, MAX_NODES, NodeId, Result, Storage, memory};

/// How many edges ahead a row's place is fetched; its counter is fetched twice as early.
const AHEAD: usize = 16;

/// Takes a piece of an edge list: its sources, and as many destinations.
pub type EdgeVisitor<'a> = dyn FnMut(&[NodeId], &[NodeId]) -> Result<()> + 'a;

/// Edges that can be read more than once, so that a graph is built without holding their list.
pub trait EdgeSource {
    /// Passes all edges to `visit`, in pieces of (sources, destinations), in the same order each time.
    fn read(&self, visit: &mut EdgeVisitor) -> Result<()>;
}

impl EdgeSource for (Vec<NodeId>, Vec<NodeId>) {
    fn read(&self, visit: &mut EdgeVisitor) -> Result<()> {
        visit(&self.0, &self.1)
    }
}

impl EdgeSource for Csr {
    fn read(&self, visit: &mut EdgeVisitor) -> Result<()> {
        let mut destinations = Vec::new();
        self.iter().try_for_each(|(node, sources)| {
            destinations.clear();
            destinations.resize(sources.len(), node);
            visit(sources, &destinations)
        })
    }
}

/// The edges of one relation, on their way into a [`GraphBuilder`](crate::GraphBuilder).
///
/// Weights, times and features are given in the edges' order.
pub struct Edges<'a> {
    source: Box<dyn EdgeSource + 'a>,
    pub(super) undirected: bool,
    keep_ids: bool,
    weights: Option<Vec<f32>>,
    times: Option<Vec<f64>>,
    features: Columns,
}

/// Edges in storage order.
#[derive(Clone, Debug)]
pub(crate) struct Compressed {
    pub incoming: Csr,
    /// Whether the edges are symmetric, once that is known.
    pub symmetric: OnceLock<bool>,
    pub ids: Option<Storage<u64>>,
    pub weights: Option<Storage<f32>>,
    pub times: Option<Storage<f64>>,
    pub features: Columns,
}

impl<'a> Edges<'a> {
    /// Edges that are streamed from `source`.
    pub fn new(source: impl EdgeSource + 'a) -> Self {
        Self {
            source: Box::new(source),
            undirected: false,
            keep_ids: false,
            weights: None,
            times: None,
            features: Columns::default(),
        }
    }

    /// Edges from (source, destination) pairs.
    pub fn from_pairs(pairs: impl IntoIterator<Item = (u32, u32)>) -> Self {
        let ends: (Vec<_>, Vec<_>) = pairs.into_iter().map(|(u, v)| (NodeId(u), NodeId(v))).unzip();
        Self::new(ends)
    }

    /// Edges from a `[2, E]` array of any integer type: sources, then destinations.
    pub fn from_array<T: Copy + Into<i128>>(array: ArrayView2<T>) -> Result<Self> {
        Error::check_len("rows in a [2, E] edge array", 2, array.nrows())?;
        let ends = |row: usize, end: &str| -> Result<Vec<_>> {
            let ids = array.row(row).into_iter().enumerate();
            ids.map(|(edge, &id)| {
                NodeId::checked(id, MAX_NODES, || format!("the {end} of edge {edge}"))
            })
            .collect()
        };
        Ok(Self::new((ends(0, "source")?, ends(1, "destination")?)))
    }

    /// Adds each edge's reverse and merges repeats; the first copy gives the id, weight and features.
    ///
    /// Copies at different times are different events, and stay apart.
    pub fn undirected(mut self, undirected: bool) -> Self {
        self.undirected = undirected;
        self
    }

    /// Remembers each edge's index in the given order as its id, for 8 bytes an edge.
    pub fn with_ids(mut self) -> Self {
        self.keep_ids = true;
        self
    }

    /// Gives each edge a finite weight.
    pub fn with_weights(mut self, weights: Vec<f32>) -> Self {
        self.weights = Some(weights);
        self
    }

    /// Gives each edge a finite time.
    pub fn with_times(mut self, times: Vec<f64>) -> Self {
        self.times = Some(times);
        self
    }

    /// Adds a named feature with a row per edge. Rows are found by edge id, so ids are kept.
    pub fn with_feature(mut self, name: &str, feature: impl Features + 'static) -> Result<Self> {
        self.features.insert(name, Arc::new(feature))?;
        Ok(self.with_ids())
    }

    pub(crate) fn compress(self, sources: usize, destinations: usize) -> Result<Compressed> {
        let (mut offsets, given) = self.count(sources, destinations)?;
        self.check_attributes(given)?;
        let needs_ids = self.keep_ids || self.weights.is_some() || self.times.is_some();
        let (neighbors, ids) = if needs_ids && u32::try_from(given).is_ok() {
            // One word holds the source and the id, and then becomes the id where it lies.
            let (neighbors, mut entries) = self.group_with_ids(
                &mut offsets,
                |source, id| u64::from(source.0) << 32 | id,
                |entry| (NodeId((entry >> 32) as u32), u64::from(entry as u32)),
            )?;
            entries.par_iter_mut().for_each(|entry| *entry &= u64::from(u32::MAX));
            (neighbors, entries)
        } else if needs_ids {
            let (neighbors, entries) = self.group_with_ids(
                &mut offsets,
                |source, id| [u64::from(source.0), id],
                |[source, id]| (NodeId(source as u32), id),
            )?;
            (neighbors, entries.par_iter().map(|entry| entry[1]).collect())
        } else {
            let mut neighbors = self.group(&offsets, |source, _| source)?;
            if self.undirected {
                merge_repeats(&mut offsets, &mut neighbors, |source| source);
            }
            (neighbors, Vec::new())
        };
        Ok(Compressed {
            incoming: Csr::new(offsets.into(), Vec::into(neighbors), sources)?,
            symmetric: if self.undirected { true.into() } else { OnceLock::new() },
            weights: self.weights.map(|weights| select(&weights, &ids)),
            times: self.times.map(|times| select(&times, &ids)),
            ids: self.keep_ids.then(|| ids.into()),
            features: self.features,
        })
    }

    /// The first pass: checks the ids, and returns the rows' offsets and the number of edges given.
    fn count(&self, sources: usize, destinations: usize) -> Result<(Vec<u64>, usize)> {
        let mut counts = memory::try_zeroed::<u64>(destinations + 1)?;
        let mut seen = 0;
        self.source.read(&mut |from, to| {
            Error::check_len("destinations, one for each source", from.len(), to.len())?;
            for (at, (&u, &v)) in from.iter().zip(to).enumerate() {
                memory::prefetch(&counts, to.get(at + AHEAD).map_or(0, |later| later.index()));
                NodeId::checked(u.0, sources, || format!("the source of edge {seen}"))?;
                NodeId::checked(v.0, destinations, || format!("the destination of edge {seen}"))?;
                counts[v.index()] += 1;
                if self.undirected {
                    counts[u.index()] += 1;
                }
                seen += 1;
            }
            Ok(())
        })?;
        counts_to_offsets(&mut counts);
        Ok((counts, seen))
    }

    /// The second pass: puts `entry(source, edge id)` in each destination's row, and sorts the rows.
    fn group<T: Pod + Ord + Send>(
        &self,
        offsets: &[u64],
        entry: impl Fn(NodeId, u64) -> T,
    ) -> Result<Vec<T>> {
        let changed = || Error::Invalid("the edges changed while they were being read".into());
        let mut entries = memory::try_zeroed::<T>(offsets[offsets.len() - 1] as usize)?;
        let mut next = offsets[..offsets.len() - 1].to_vec();
        let mut id = 0;
        self.source.read(&mut |from, to| {
            let mut place = |values: &[NodeId], rows: &[NodeId]| {
                let (next, entries) = (&mut next[..], &mut entries[..]);
                for (at, (&value, &row)) in values.iter().zip(rows).enumerate() {
                    if let Some(later) = rows.get(at + 2 * AHEAD) {
                        memory::prefetch(next, later.index());
                        memory::prefetch(entries, *next.get(rows[at + AHEAD].index())? as usize);
                    }
                    let position = next.get_mut(row.index())?;
                    *entries.get_mut(*position as usize)? = entry(value, id + at as u64);
                    *position += 1;
                }
                Some(())
            };
            place(from, to).ok_or_else(changed)?;
            if self.undirected {
                place(to, from).ok_or_else(changed)?;
            }
            id += from.len() as u64;
            Ok(())
        })?;
        if next != offsets[1..] {
            return Err(changed());
        }
        rows_mut(offsets, &mut entries).for_each(|row| row.sort_unstable());
        Ok(entries)
    }

    /// As [`group`](Self::group) for entries that hold a source and an id, with an undirected graph's
    /// repeats merged. Returns the sources too.
    fn group_with_ids<T: Pod + Ord + Send + Sync>(
        &self,
        offsets: &mut [u64],
        pack: impl Fn(NodeId, u64) -> T,
        unpack: impl Fn(T) -> (NodeId, u64) + Sync,
    ) -> Result<(Vec<NodeId>, Vec<T>)> {
        let (mut entries, times) = (self.group(offsets, pack)?, self.times.as_deref());
        if self.undirected {
            let key = |entry| {
                let (source, id) = unpack(entry);
                (source, times.map(|times| times[id as usize].to_bits()))
            };
            // Copies with one time must be adjacent to merge.
            if times.is_some() {
                rows_mut(offsets, &mut entries)
                    .for_each(|row| row.sort_by_key(|&entry| key(entry)));
            }
            merge_repeats(offsets, &mut entries, key);
        }
        let mut sources = memory::try_zeroed(entries.len())?;
        sources.par_iter_mut().zip(&entries).for_each(|(source, &entry)| *source = unpack(entry).0);
        Ok((sources, entries))
    }

    fn check_attributes(&self, edges: usize) -> Result<()> {
        self.weights.iter().try_for_each(|weights| check_finite("weight", weights, edges))?;
        self.times.iter().try_for_each(|times| check_finite("time", times, edges))?;
        self.features.iter().try_for_each(|(name, feature)| {
            Error::check_len(format!("rows of edge feature `{name}`"), edges, feature.rows())
        })
    }
}

pub(crate) fn check_finite<T: Copy + Into<f64>>(
    what: &str,
    values: &[T],
    edges: usize,
) -> Result<()> {
    Error::check_len(format!("{what}s, one for each edge"), edges, values.len())?;
    match values.iter().position(|&value| !value.into().is_finite()) {
        Some(edge) => Err(Error::Invalid(format!(
            "the {what} of edge {edge} is {}, but must be finite",
            values[edge].into()
        ))),
        None => Ok(()),
    }
}

/// Keeps the first of each run of equal keys in a row.
fn merge_repeats<T: Copy, K: PartialEq>(
    offsets: &mut [u64],
    entries: &mut Vec<T>,
    key: impl Fn(T) -> K,
) {
    let (mut start, mut kept) = (0, 0);
    for end in &mut offsets[1..] {
        let first = kept;
        for position in start..*end as usize {
            if kept == first || key(entries[kept - 1]) != key(entries[position]) {
                entries[kept] = entries[position];
                kept += 1;
            }
        }
        start = std::mem::replace(end, kept as u64) as usize;
    }
    entries.truncate(kept);
    entries.shrink_to_fit();
}

pub(crate) fn select<T: Copy + Send + Sync + 'static>(
    values: &[T],
    positions: &[u64],
) -> Storage<T> {
    positions.par_iter().map(|&position| values[position as usize]).collect::<Vec<_>>().into()
}
