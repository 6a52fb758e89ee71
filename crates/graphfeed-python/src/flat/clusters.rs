//! A graph that is numbered part by part, and the batches that join its parts.

use std::sync::Arc;

use graphfeed_graph::{Csr, NodeId, random};
use graphfeed_kernels::Buffer;
use graphfeed_sample::flat::Sample;
use numpy::{IntoPyArray, PyArray1};
use pyo3::prelude::*;
use rayon::prelude::*;

use super::draw::Draw;
use crate::{
    arrays::{edge_list::EdgeList, foreign::Foreign},
    error::{Error, Result},
    runtime::waiting::in_parallel,
};

const PIECE: usize = 1 << 16;

type Integers<'py> = Bound<'py, PyArray1<i64>>;

/// Sorts edges by one end and then the other. Returns where each row starts, the other ends, and
/// each edge's place in the given order.
#[pyfunction]
pub fn compress(
    py: Python<'_>,
    edges: EdgeList,
    nodes: usize,
    by_source: bool,
) -> Result<[Integers<'_>; 3]> {
    let arrays: [Vec<i64>; 3] = in_parallel(py, move |caller| {
        let graph = edges.plain(nodes, by_source, &caller, |edges| edges.with_ids())?.build();
        let (relation, signed) = (graph.plain()?, |all: &[u64]| bytemuck::cast_slice(all).to_vec());
        let ends = relation.incoming().all_neighbors().par_iter().map(|node| node.0.into());
        let ids = signed(relation.ids().unwrap_or_default());
        Ok([signed(relation.incoming().offsets()), ends.collect(), ids])
    })?;
    Ok(arrays.map(|values| values.into_pyarray(py)))
}

#[pyclass(frozen, module = "graphfeed._graphfeed")]
pub struct Adjacency {
    csr: Csr,
    /// Where each part's nodes start, then where the last ends.
    bounds: Arc<[NodeId]>,
    by_source: bool,
}

#[pymethods]
impl Adjacency {
    #[new]
    fn new(
        py: Python<'_>,
        offsets: Foreign<i64>,
        ends: Foreign<i64>,
        bounds: Foreign<i64>,
        by_source: bool,
    ) -> Result<Self> {
        in_parallel(py, move |_| {
            let (nodes, mut neighbors) =
                (offsets.len().saturating_sub(1), graphfeed_graph::memory::try_zeroed(ends.len())?);
            neighbors.par_chunks_mut(PIECE).enumerate().try_for_each(|(index, piece)| {
                let range = index * PIECE..index * PIECE + piece.len();
                ends.ids(range, nodes, "the partition's index")
                    .map(|ids| piece.copy_from_slice(&ids))
            })?;
            let offsets: Vec<u64> = bytemuck::cast_vec(offsets.to_vec());
            let bounds = bounds.all_ids(nodes + 1, "the partition's bound")?;
            if bounds.is_empty() || !bounds.is_sorted() {
                return Err(Error::value("the partition's bounds must rise"));
            }
            let csr = Csr::new(offsets.into(), neighbors.into(), nodes)?;
            Ok(Self { csr, bounds: bounds.into(), by_source })
        })
    }

    /// An edge's id is its position, and is left out unless `with_ids`.
    fn draw(&self, parts: Foreign<i64>, with_ids: bool) -> Result<Draw> {
        let parts = parts.all_ids(self.bounds.len() - 1, "the part at place")?;
        let (csr, bounds, by_source) = (self.csr.clone(), self.bounds.clone(), self.by_source);
        Ok(Draw::new((0, 0), move |_, scratch| {
            let members = |part: &NodeId| bounds[part.index()].0..bounds[part.index() + 1].0;
            let nodes = parts.iter().flat_map(members).map(NodeId).collect();
            let ids = |positions: &[u64]| with_ids.then(|| Buffer::from(positions));
            Sample::induced(&csr, by_source, nodes, ids, scratch)
        }))
    }

    fn fingerprint(&self) -> [u64; 3] {
        let Self { csr, bounds, .. } = self;
        [random::digest(csr.offsets()), random::digest(csr.all_neighbors()), random::digest(bounds)]
    }
}
