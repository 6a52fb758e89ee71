use std::sync::{Arc, OnceLock};

use burn::Tensor;
use graphfeed_kernels::product::Sparse;
use graphfeed_sample::{Buffer, LocalEdges, LocalId, Norm, Weighting};

use crate::{Error, Result, extension::run, operation::Operation, tensors::column_like};

/// One layer's weighted edges, as layers and [`ops`](crate::ops) take them. Cloning is cheap.
#[derive(Clone, Debug)]
pub struct Adjacency {
    edges: Arc<LocalEdges>,
    /// The layer's input is already `[x, Ax]`.
    aggregated: bool,
    /// And both its halves have been multiplied by their weights.
    multiplied: bool,
    features: Option<Tensor<2>>,
    derived: Arc<Derived>,
    /// What a GPU keeps of the edges, in a type that only its kernels know.
    #[cfg(feature = "gpu")]
    pub(crate) uploaded: Arc<OnceLock<Arc<dyn std::any::Any + Send + Sync>>>,
}

/// Other edges that follow from these, made when they are first needed and shared by all layers.
#[derive(Debug, Default)]
struct Derived {
    looped: OnceLock<Adjacency>,
    sources_to_edges: OnceLock<Adjacency>,
    destinations_to_edges: OnceLock<Adjacency>,
    edges_to_destinations: OnceLock<Adjacency>,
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
            features: None,
            derived: Arc::default(),
            #[cfg(feature = "gpu")]
            uploaded: Arc::default(),
        }
    }

    /// An edge from each of `picks`, which are below `rows`, to a destination of its own.
    pub(crate) fn picking(picks: Buffer<LocalId>, rows: usize) -> Self {
        let edges = LocalEdges::new((0..=picks.len() as u32).collect(), picks, rows);
        Self::new(edges.expect("the picks are among the rows"))
    }

    /// The same edges with a row of features for each. Panics if the number of rows differs.
    #[track_caller]
    pub fn with_edge_features(self, features: Tensor<2>) -> Self {
        self.along(&features);
        Self { features: Some(features), ..self }
    }

    /// A row for each edge, if the model [asked](crate::GraphModel::edge_inputs) for a feature and
    /// this relation has it.
    pub fn edge_features(&self) -> Option<Tensor<2>> {
        self.features.clone()
    }

    /// Each edge's weight in the data, as a column like `x`, if the model
    /// [asked](crate::GraphModel::edge_inputs) for weights and this relation has them.
    pub fn data_weights(&self, x: &Tensor<2>) -> Option<Tensor<2>> {
        Some(column_like(self.edges.data_weights()?.iter().copied(), x))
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

    /// The same edges without a norm, plus a loop at each destination that has none. A new loop has
    /// the weight 1, and zeros as its features.
    pub fn with_self_loops(&self) -> Self {
        let looped = self.derived.looped.get_or_init(|| Self::new(self.edges.with_self_loops()));
        let features = self.edge_features().map(|features| {
            let [rows, width] = features.dims();
            let own = Vec::from_iter((0..rows as u32).map(LocalId));
            let picks = self.edges.spread(&own, looped.edges(), LocalId(rows as u32));
            let zeros = Tensor::zeros([1, width], (&features.device(), features.dtype()));
            let padded = Tensor::cat(vec![features, zeros], 0);
            let picks = Self::picking(picks, rows + 1);
            run(Operation::Sum(picks), [padded])
        });
        Self { aggregated: self.aggregated, features, ..looped.clone() }
    }

    pub(crate) fn sources_to_edges(&self) -> &Self {
        let make = || Self::picking(self.edges.sources().into(), self.edges.source_rows());
        self.derived.sources_to_edges.get_or_init(make)
    }

    pub(crate) fn destinations_to_edges(&self) -> &Self {
        self.derived.destinations_to_edges.get_or_init(|| {
            let picks = self.edges.edge_destinations().iter().copied().map(LocalId).collect();
            Self::picking(picks, self.destinations())
        })
    }

    /// The same edges with the same weights, each with a source of its own.
    pub(crate) fn edges_to_destinations(&self) -> &Self {
        self.derived.edges_to_destinations.get_or_init(|| {
            let (offsets, count) = (self.edges.offsets().into(), self.edges.edges());
            let edges = LocalEdges::new(offsets, (0..count as u32).map(LocalId).collect(), count)
                .and_then(|edges| edges.with_weights(self.edges.edge_weights()));
            Self::new(edges.expect("they are as many, and grouped alike"))
        })
    }

    /// The edges for a layer that needs `norm`. Weights that the program asked for stand.
    pub(crate) fn weighted_for(&self, norm: Norm) -> Result<Self> {
        let problem = match (self.edges.weighting(), norm) {
            (Weighting::Given | Weighting::Chosen, _)
            | (Weighting::DefaultMean, Norm::Mean)
            | (_, Norm::None) => return Ok(self.clone()),
            (Weighting::Sampled, Norm::Mean) if !self.aggregated => {
                return Ok(Self {
                    features: self.edge_features(),
                    ..Self::new(self.edges.averaged())
                });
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

    /// The transpose, with each of its entries' edge.
    pub(crate) fn by_source(&self) -> (Sparse<'_>, &[u32]) {
        (self.transposed(), self.edges.by_source().edges())
    }

    /// An operation keeps its edges until the backward pass, and must keep no tensor.
    fn bare(&self) -> Self {
        Self { features: None, ..self.clone() }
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
        self.bare()
    }

    /// The edges, for an operation on `values`, which has a row for each.
    #[track_caller]
    pub(crate) fn along(&self, values: &Tensor<2>) -> Self {
        let (rows, edges) = (values.dims()[0], self.edges.edges());
        assert_eq!(rows, edges, "there are {rows} rows of edge values for {edges} edges");
        self.bare()
    }
}
