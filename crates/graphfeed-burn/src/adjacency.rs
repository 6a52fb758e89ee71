use std::sync::Arc;

use burn::Tensor;
use graphfeed_kernels::product::Sparse;
use graphfeed_sample::LocalEdges;

/// One layer's weighted edges, as layers and [`ops`](crate::ops) take them. Cloning is cheap.
#[derive(Clone, Debug)]
pub struct Adjacency {
    edges: Arc<LocalEdges>,
    /// The layer's input is already `[x, Ax]`.
    aggregated: bool,
    #[cfg(feature = "gpu")]
    pub(crate) uploaded: Arc<crate::gpu::Uploaded>,
}

impl Adjacency {
    /// Takes over a block's edges.
    pub fn new(edges: LocalEdges) -> Self {
        Self {
            edges: Arc::new(edges),
            aggregated: false,
            #[cfg(feature = "gpu")]
            uploaded: Arc::default(),
        }
    }

    pub(crate) fn already_aggregated(self) -> Self {
        Self { aggregated: true, ..self }
    }

    /// The number of rows that the layer computes.
    pub fn destinations(&self) -> usize {
        self.edges.destinations()
    }

    /// The edges, in the order that per-edge tensors have.
    pub fn edges(&self) -> &LocalEdges {
        &self.edges
    }

    /// The destinations' own rows of a layer's input, for a skip connection.
    pub fn own_rows(&self, x: Tensor<2>) -> Tensor<2> {
        let [rows, width] = x.dims();
        match (self.aggregated, self.destinations()) {
            (true, _) => x.slice_dim(1, 0..width / 2),
            (false, destinations) if destinations == rows => x,
            (false, destinations) => x.slice_dim(0, 0..destinations),
        }
    }

    /// The same edges without weights, plus a loop at each destination that has none.
    pub fn with_self_loops(&self) -> Self {
        Self { aggregated: self.aggregated, ..Self::new(self.edges.with_self_loops()) }
    }

    pub(crate) fn sparse(&self) -> Sparse<'_> {
        self.edges.sparse()
    }

    pub(crate) fn transposed(&self) -> Sparse<'_> {
        self.edges.by_source().sparse()
    }

    pub(crate) fn is_aggregated(&self) -> bool {
        self.aggregated
    }

    /// The edges, for an operation that needs each source's row in `x`.
    #[track_caller]
    pub(crate) fn reading(&self, x: &Tensor<2>) -> Self {
        assert!(
            !self.aggregated,
            "this operation needs the sources' rows, but the loader aggregated the input"
        );
        let (rows, sources) = (x.dims()[0], self.edges.source_rows());
        assert_eq!(
            rows, sources,
            "the input has {rows} rows, but this layer's edges read {sources}"
        );
        self.clone()
    }

    /// The edges, for an operation on `values`, which has a row for each.
    #[track_caller]
    pub(crate) fn along(&self, values: &Tensor<2>) -> Self {
        let (rows, edges) = (values.dims()[0], self.edges.edges());
        assert_eq!(rows, edges, "there are {rows} rows of edge values for {edges} edges");
        self.clone()
    }
}
