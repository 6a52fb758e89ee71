use std::sync::Arc;

use burn::Tensor;
use graphfeed_kernels::product::Sparse;
use graphfeed_sample::{LocalEdges, Norm, Weighting};

use crate::{Error, Result};

/// One layer's weighted edges, as layers and [`ops`](crate::ops) take them. Cloning is cheap.
#[derive(Clone, Debug)]
pub struct Adjacency {
    edges: Arc<LocalEdges>,
    /// The layer's input is already `[x, Ax]`.
    aggregated: bool,
    /// And both its halves have been multiplied by their weights.
    multiplied: bool,
    /// What a GPU keeps of the edges, in a type that only its kernels know.
    #[cfg(feature = "gpu")]
    pub(crate) uploaded: Arc<std::sync::OnceLock<Arc<dyn std::any::Any + Send + Sync>>>,
}

impl Adjacency {
    /// Takes over a block's edges.
    ///
    /// If no norm has weighted them, layers that need the mean take it, and those that need another panic.
    pub fn new(edges: LocalEdges) -> Self {
        Self {
            edges: Arc::new(edges),
            aggregated: false,
            multiplied: false,
            #[cfg(feature = "gpu")]
            uploaded: Arc::default(),
        }
    }

    pub(crate) fn already_aggregated(self) -> Self {
        Self { aggregated: true, ..self }
    }

    /// The edges for a layer whose input is the two terms of its [`linear_part`](crate::GraphModel::linear_part), side by side.
    pub fn already_multiplied(self) -> Self {
        Self { aggregated: true, multiplied: true, ..self }
    }

    pub(crate) fn is_multiplied(&self) -> bool {
        self.multiplied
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

    /// The edges for a layer that needs `norm`. Weights that the program asked for stand.
    pub(crate) fn weighted_for(&self, norm: Norm) -> Result<Self> {
        let problem = match (self.edges.weighting(), norm) {
            (Weighting::Given | Weighting::Chosen, _)
            | (Weighting::DefaultMean, Norm::Mean)
            | (_, Norm::None) => return Ok(self.clone()),
            (Weighting::Sampled, Norm::Mean) if !self.aggregated => {
                return Ok(Self::new(self.edges.averaged()));
            }
            (Weighting::Sampled, _) => {
                "no norm has weighted its edges: call `Normalization::apply` on the subgraph"
            }
            (Weighting::DefaultMean, _) => {
                "its edges have the default mean: return the norm from `GraphModel::norm` and call `configure`, or set `LoaderBuilder::norm` after any `configure`"
            }
        };
        Err(Error::Invalid(format!("a layer needs a norm such as `Norm::{norm:?}`, but {problem}")))
    }

    /// As [`weighted_for`](Self::weighted_for), within a layer, which returns no errors.
    #[track_caller]
    pub(crate) fn expecting(&self, norm: Norm) -> Self {
        match self.weighted_for(norm) {
            Ok(weighted) => weighted,
            Err(error) => panic!("{error}"),
        }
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
