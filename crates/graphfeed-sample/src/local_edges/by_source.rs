//! The transpose of a batch's edges.

use graphfeed_kernels::product::Sparse;

use super::{LocalEdges, Weights, column, group_by, select};
use crate::Buffer;

/// [`LocalEdges`] grouped by source, as a backward pass needs them.
#[derive(Clone, Debug)]
#[doc(hidden)]
pub struct BySource {
    offsets: Buffer<u32>,
    destinations: Buffer<u32>,
    edges: Buffer<u32>,
    weights: Option<Buffer<f32>>,
}

impl LocalEdges {
    /// The edges grouped by source. Built on first use, unless a loader's worker did it already.
    #[doc(hidden)]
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
