//! A layer's edges in a GPU's memory.

use std::sync::{Arc, OnceLock};

use burn_cubecl::CubeDevice;
use graphfeed_kernels::product::Sparse;
use graphfeed_sample::LocalEdges;

use super::array::{Array, Gpu, words};
use crate::Adjacency;

/// A sparse matrix in compressed rows; see [`Sparse`].
#[derive(Clone, Debug)]
pub(crate) struct Groups {
    pub offsets: Array,
    /// Absent, entry `i` is in column `i`.
    pub columns: Option<Array>,
    pub values: Option<Array>,
    pub row_scales: Option<Array>,
    pub entries: usize,
    /// The entries of the longest row.
    pub longest: usize,
}

impl Groups {
    pub fn upload(gpu: &Gpu, sparse: Sparse) -> Self {
        let lengths = sparse.offsets.windows(2).map(|ends| ends[1] - ends[0]);
        let [offsets, columns, values, row_scales] = gpu.upload_together([
            sparse.offsets,
            sparse.columns,
            sparse.values.map_or(&[], |values| words(values.span())),
            sparse.row_scales.map_or(&[], words),
        ]);
        Self {
            offsets,
            columns: Some(columns),
            values: sparse.values.and(Some(values)),
            row_scales: sparse.row_scales.and(Some(row_scales)),
            entries: sparse.columns.len(),
            longest: lengths.max().unwrap_or(0) as usize,
        }
    }

    pub fn rows(&self) -> usize {
        self.offsets.rows - 1
    }

    pub fn unweighted(&self) -> Self {
        Self { values: None, row_scales: None, ..self.clone() }
    }

    /// The same groups, of other rows and without weights.
    pub fn of(&self, columns: Option<&Array>) -> Self {
        Self { columns: columns.cloned(), ..self.unweighted() }
    }
}

/// Each array is uploaded when it is first needed, and then kept.
#[derive(Debug, Default)]
struct Uploaded {
    device: OnceLock<CubeDevice>,
    by_destination: OnceLock<Groups>,
    by_source: OnceLock<Groups>,
    loop_weights: OnceLock<Option<Array>>,
    destinations: OnceLock<Array>,
    source_order: OnceLock<Array>,
}

/// A layer's edges, as the kernels on one device take them.
pub(crate) struct Edges<'a> {
    pub gpu: Gpu,
    pub host: &'a LocalEdges,
    uploaded: Arc<Uploaded>,
}

impl Adjacency {
    /// The arrays are kept for the first GPU that asks; another gets its own each time.
    pub(crate) fn on(&self, gpu: &Gpu) -> Edges<'_> {
        let kept = self.uploaded.get_or_init(|| Arc::new(Uploaded::default())).clone();
        let is_here =
            |kept: &Arc<Uploaded>| *kept.device.get_or_init(|| gpu.device.clone()) == gpu.device;
        let uploaded = kept.downcast().ok().filter(is_here).unwrap_or_default();
        Edges { gpu: gpu.clone(), host: self.edges(), uploaded }
    }
}

impl Edges<'_> {
    pub fn by_destination(&self) -> &Groups {
        self.uploaded.by_destination.get_or_init(|| Groups::upload(&self.gpu, self.host.sparse()))
    }

    pub fn by_source(&self) -> &Groups {
        let upload = || Groups::upload(&self.gpu, self.host.by_source().sparse());
        self.uploaded.by_source.get_or_init(upload)
    }

    pub fn loop_weights(&self) -> Option<&Array> {
        let upload = || self.host.loop_weights().map(|weights| self.gpu.upload(weights));
        self.uploaded.loop_weights.get_or_init(upload).as_ref()
    }

    /// Each edge's source.
    pub fn sources(&self) -> &Array {
        self.by_destination().columns.as_ref().expect("uploaded groups have columns")
    }

    /// Each edge's destination.
    pub fn destinations(&self) -> &Array {
        self.uploaded.destinations.get_or_init(|| self.gpu.upload(&self.host.edge_destinations()))
    }

    /// For each entry of [`by_source`](Self::by_source), its edge.
    pub fn source_order(&self) -> &Array {
        self.uploaded.source_order.get_or_init(|| self.gpu.upload(self.host.by_source().edges()))
    }
}

impl Gpu {
    /// Uploads what an aggregation needs and, if `transposed`, what its gradient does.
    pub fn upload_edges(&self, adjacency: &Adjacency, transposed: bool) {
        // The loader has done the layer's aggregation.
        if adjacency.is_aggregated() {
            return;
        }
        let edges = adjacency.on(self);
        edges.by_destination();
        edges.loop_weights();
        if transposed {
            edges.by_source();
        }
    }
}
