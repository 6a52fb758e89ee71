//! A batch's edges as a layer reads them.

mod derive;

use std::{ops::Range, sync::OnceLock};

use bytemuck::{Pod, Zeroable};
use graphfeed_kernels::{counting_sort, product::Sparse};

use crate::{Buffer, Error, Result, View, error::ensure};

/// A node's row in one batch, counted within its type.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Pod, Zeroable)]
#[repr(transparent)]
pub struct LocalId(pub u32);

impl LocalId {
    /// The row as an index.
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// What each edge's message is multiplied by.
#[derive(Clone, Debug, PartialEq)]
pub enum Weights {
    /// 1.
    Unit,
    /// One factor for all edges into a destination.
    PerDestination(Buffer<f32>),
    /// A factor for each edge.
    PerEdge(Buffer<f32>),
}

/// Where edges got their weights, which tells a layer whether they are the ones that it needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Weighting {
    /// No norm has been applied. Any weights are a sampler's, and count as copies of their edges.
    Sampled,
    /// From [`LocalEdges::with_weights`], to be used as they stand.
    Given,
    /// The mean, as no norm was asked for.
    DefaultMean,
    /// A [`Norm`](crate::Norm) that was asked for.
    Chosen,
}

/// How a destination's edges were picked from all that it has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Draw {
    #[default]
    IgnoringWeights,
    ByWeight,
    ByWeightWithReplacement,
}

/// One relation's edges in one layer of a batch, grouped by destination.
///
/// Destination `i` aggregates `weight * x[source]` over its edges, plus `loop_weights[i] * x[i]`:
/// destinations come first among the rows, so a node has the same number on both sides.
#[derive(Clone, Debug)]
pub struct LocalEdges {
    offsets: Buffer<u32>,
    sources: Buffer<LocalId>,
    source_rows: usize,
    weights: Weights,
    pub(crate) weighting: Weighting,
    loop_weights: Option<Buffer<f32>>,
    ids: Option<Buffer<u64>>,
    times: Option<Buffer<f64>>,
    /// Where each edge stands in its relation, if that is known.
    pub(crate) positions: Option<Buffer<u64>>,
    pub(crate) draw: Draw,
    pub(crate) data_weights: Option<Buffer<f32>>,
    by_source: OnceLock<BySource>,
}

impl LocalEdges {
    /// Destination `i` has the sources `sources[offsets[i]..offsets[i + 1]]`, all below `source_rows`.
    pub fn new(offsets: Buffer<u32>, sources: Buffer<LocalId>, source_rows: usize) -> Result<Self> {
        let edges = sources.len();
        let spans =
            offsets.first() == Some(&0) && offsets.last().is_some_and(|&end| end as usize == edges);
        ensure!(
            spans && offsets.is_sorted(),
            "a block's offsets must rise from 0 to its {edges} edges"
        );
        let last = sources.iter().fold(0, |last, source| source.0.max(last)) as usize;
        ensure!(
            edges == 0 || last < source_rows,
            "a block has the source {last}, but only {source_rows} rows"
        );
        Ok(Self::trusted(offsets, sources, source_rows))
    }

    /// From (source, destination) pairs in any order. Each destination's edges keep their order.
    pub fn from_pairs(
        pairs: &[(u32, u32)],
        source_rows: usize,
        destinations: usize,
    ) -> Result<Self> {
        let last =
            pairs.iter().map(|&(_, destination)| destination as usize + 1).max().unwrap_or(0);
        ensure!(
            last <= destinations,
            "a block has the destination {}, but only {destinations}",
            last - 1
        );
        check_edge_count(pairs.len())?;
        let keys = Buffer::from_exact(pairs.iter().map(|&(_, destination)| destination));
        let (offsets, order) = group_by(&keys, destinations);
        let sources = Buffer::from_exact(order.iter().map(|&edge| LocalId(pairs[edge as usize].0)));
        Self::new(offsets, sources, source_rows)
    }

    /// For arrays that this crate has just built.
    pub(crate) fn trusted(
        offsets: Buffer<u32>,
        sources: Buffer<LocalId>,
        source_rows: usize,
    ) -> Self {
        let (weights, by_source) = (Weights::Unit, OnceLock::new());
        let (weighting, loop_weights, ids, times) = (Weighting::Sampled, None, None, None);
        Self {
            offsets,
            sources,
            source_rows,
            weights,
            weighting,
            loop_weights,
            ids,
            times,
            positions: None,
            draw: Draw::default(),
            data_weights: None,
            by_source,
        }
    }

    /// Gives each edge a weight, in the order of [`sources`](Self::sources).
    pub fn with_weights(mut self, weights: Buffer<f32>) -> Result<Self> {
        ensure!(
            weights.len() == self.edges(),
            "{} weights for {} edges",
            weights.len(),
            self.edges()
        );
        self.set_weights(Weights::PerEdge(weights), None);
        Ok(Self { weighting: Weighting::Given, ..self })
    }

    /// Records each edge's id in the data set, in the order of [`sources`](Self::sources).
    pub fn with_ids(mut self, ids: Buffer<u64>) -> Result<Self> {
        ensure!(ids.len() == self.edges(), "{} ids for {} edges", ids.len(), self.edges());
        self.ids = Some(ids);
        Ok(self)
    }

    pub(crate) fn with_times(self, times: Option<Buffer<f64>>) -> Self {
        Self { times, ..self }
    }

    pub(crate) fn set_weights(&mut self, weights: Weights, loop_weights: Option<Buffer<f32>>) {
        (self.weights, self.loop_weights, self.by_source) =
            (weights, loop_weights, OnceLock::new());
    }

    pub(crate) fn set_source_rows(&mut self, rows: usize) {
        (self.source_rows, self.by_source) = (rows, OnceLock::new());
    }

    /// The number of rows that the layer computes.
    pub fn destinations(&self) -> usize {
        self.offsets.len() - 1
    }

    /// The number of rows that the layer reads.
    pub fn source_rows(&self) -> usize {
        self.source_rows
    }

    /// The number of edges, without loops that a norm added.
    pub fn edges(&self) -> usize {
        self.sources.len()
    }

    /// Where each destination's edges start, then where the last ones end.
    pub fn offsets(&self) -> &[u32] {
        &self.offsets
    }

    /// Each edge's source.
    pub fn sources(&self) -> &[LocalId] {
        &self.sources
    }

    /// Each destination's range of edges.
    pub fn ranges(&self) -> impl ExactSizeIterator<Item = Range<usize>> + Clone {
        self.offsets.array_windows().map(|&[start, end]| start as usize..end as usize)
    }

    /// One destination's range of edges. Panics if there is none such.
    #[inline]
    pub fn range(&self, destination: usize) -> Range<usize> {
        self.offsets[destination] as usize..self.offsets[destination + 1] as usize
    }

    /// Each edge's destination.
    pub fn edge_destinations(&self) -> Buffer<u32> {
        // Marking where rows start and summing the marks has no branch for short rows to mispredict.
        let mut destinations = Buffer::filled(self.edges() + 1, 0u32);
        let (marks, mut row) = (&mut *destinations, 0u32);
        self.offsets[1..].iter().for_each(|&end| marks[end as usize] += 1);
        for mark in marks {
            row = row.wrapping_add(*mark);
            *mark = row;
        }
        destinations.truncate(self.edges());
        destinations
    }

    /// Multiplies each edge's value by its destination's factor.
    pub(crate) fn scale_by_destination(&self, values: &mut [f32], factors: &[f32]) {
        let destinations = self.edge_destinations();
        let pairs = values.iter_mut().zip(destinations.iter());
        pairs.for_each(|(value, &row)| *value *= factors[row as usize]);
    }

    /// The edges' weights.
    pub fn weights(&self) -> &Weights {
        &self.weights
    }

    /// Where the weights come from.
    pub fn weighting(&self) -> Weighting {
        self.weighting
    }

    /// Each edge's weight, spelt out.
    pub fn edge_weights(&self) -> Buffer<f32> {
        match &self.weights {
            Weights::Unit => Buffer::filled(self.edges(), 1.0),
            Weights::PerDestination(scales) => {
                let mut weights = Buffer::stale(self.edges());
                self.ranges()
                    .zip(scales.iter())
                    .for_each(|(range, &scale)| weights[range].fill(scale));
                weights
            }
            Weights::PerEdge(weights) => weights.clone(),
        }
    }

    /// The weight of each destination's own row, if the norm adds any.
    pub fn loop_weights(&self) -> Option<&[f32]> {
        self.loop_weights.as_deref()
    }

    /// Each edge's id in the data set, if the sampler was asked for them.
    pub fn ids(&self) -> Option<&[u64]> {
        self.ids.as_deref()
    }

    /// Each edge's position in [`Relation::incoming`](graphfeed_graph::Relation::incoming), once it is
    /// [located](crate::Subgraph::locate_edges).
    pub fn positions(&self) -> Option<&[u64]> {
        self.positions.as_deref()
    }

    /// Each edge's weight in the data, before the norm, if the norm [counts them](crate::Normalization::weighted).
    ///
    /// An edge that was drawn by weight also has its share of those that were not drawn.
    pub fn data_weights(&self) -> Option<&[f32]> {
        self.data_weights.as_deref()
    }

    /// Each edge's time, if edges have times and the seeds had query times.
    pub fn times(&self) -> Option<&[f64]> {
        self.times.as_deref()
    }

    /// The edges without the added loops, as a sparse matrix from sources to destinations.
    pub fn sparse(&self) -> Sparse<'_> {
        let (values, row_scales) = match &self.weights {
            Weights::Unit => (None, None),
            Weights::PerDestination(scales) => (None, Some(&**scales)),
            Weights::PerEdge(weights) => (Some(column(weights)), None),
        };
        Sparse {
            offsets: &self.offsets,
            columns: bytemuck::cast_slice(&self.sources),
            values,
            row_scales,
        }
    }

    /// The edges grouped by source. Built on first use, unless a loader's worker did it already.
    pub fn by_source(&self) -> &BySource {
        self.by_source.get_or_init(|| {
            let (offsets, edges) = group_by(bytemuck::cast_slice(&self.sources), self.source_rows);
            let destinations = select(&self.edge_destinations(), &edges);
            let weights = match &self.weights {
                Weights::Unit => None,
                Weights::PerDestination(scales) => Some(select(scales, &destinations)),
                Weights::PerEdge(weights) => Some(select(weights, &edges)),
            };
            BySource { offsets, destinations, edges, weights }
        })
    }

    /// Roughly the memory that the edges hold.
    pub fn bytes(&self) -> usize {
        let words = [
            (1, matches!(self.weights, Weights::PerEdge(_))),
            (1, self.data_weights.is_some()),
            (2, self.ids.is_some()),
            (2, self.times.is_some()),
            (2, self.positions.is_some()),
            (3, self.by_source.get().is_some()),
        ];
        let extras: usize = words.iter().map(|&(words, has)| words * usize::from(has)).sum();
        4 * (self.edges() * (1 + extras) + 2 * self.destinations())
    }
}

/// The weights' origin, the edges' positions and a grouping by source make no difference.
impl PartialEq for LocalEdges {
    fn eq(&self, other: &Self) -> bool {
        (&self.offsets, &self.sources, self.source_rows)
            == (&other.offsets, &other.sources, other.source_rows)
            && (&self.weights, &self.loop_weights, &self.ids, &self.times)
                == (&other.weights, &other.loop_weights, &other.ids, &other.times)
    }
}

/// [`LocalEdges`] grouped by source, as a backward pass needs them.
#[derive(Clone, Debug)]
pub struct BySource {
    offsets: Buffer<u32>,
    destinations: Buffer<u32>,
    edges: Buffer<u32>,
    weights: Option<Buffer<f32>>,
}

impl BySource {
    /// The transpose of [`LocalEdges::sparse`].
    pub fn sparse(&self) -> Sparse<'_> {
        let values = self.weights.as_deref().map(column);
        Sparse { offsets: &self.offsets, columns: &self.destinations, values, row_scales: None }
    }

    /// For each entry of [`sparse`](Self::sparse), the edge's index in destination order.
    pub fn edges(&self) -> &[u32] {
        &self.edges
    }
}

/// A block's offsets are 32-bit, with room to spare for a loop at each node.
pub(crate) fn check_edge_count(edges: usize) -> Result<()> {
    let limit = i32::MAX as usize;
    if edges <= limit { Ok(()) } else { Err(Error::TooManyEdges { edges, limit }) }
}

fn column(values: &[f32]) -> View<'_> {
    View::new(values, values.len(), 1, 1)
}

pub(crate) fn select<T: Pod>(values: &[T], indices: &[u32]) -> Buffer<T> {
    Buffer::from_exact(indices.iter().map(|&index| values[index as usize]))
}

/// A stable counting sort: where each group starts, and the indices of `keys` in the groups' order.
fn group_by(keys: &[u32], groups: usize) -> (Buffer<u32>, Buffer<u32>) {
    let (mut offsets, mut order) = (Buffer::filled(groups + 1, 0), Buffer::stale(keys.len()));
    counting_sort(keys, &mut offsets, &mut order);
    (offsets, order)
}
