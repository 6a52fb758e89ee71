//! Some queries' products with every node of a type, in blocks of bounded size.

use std::ops::Range;

use burn::{Tensor, tensor::Device};
use graphfeed_burn::{Activation, ops, tensor_from};
use graphfeed_graph::NodeId;
use graphfeed_sample::Matrix;

use super::links::Embedded;
use crate::{Result, device::values_of};

/// About this many scores (64 MiB) are held at once.
const BLOCK_SCORES: usize = 16 << 20;
/// With fewer queries, a product would spend its time reading the nodes' rows.
const LEAST_QUERIES: usize = 16;
/// Rows are turned into columns this many at a time, so that they stay in the cache.
const TILE: usize = 64;

/// A column for each node.
pub(crate) struct Catalogue(Tensor<2>);

impl Catalogue {
    /// `rows` must have every node of its type.
    pub fn new(rows: &Embedded, columns: Range<usize>, device: &Device) -> Self {
        let count = rows.nodes();
        let mut matrix = Matrix::stale(columns.len(), count);
        for first in (0..count).step_by(TILE) {
            for (out, column) in matrix.values_mut().chunks_exact_mut(count).zip(columns.clone()) {
                let tile = out[first..count.min(first + TILE)].iter_mut().zip(first as u32..);
                tile.for_each(|(out, node)| *out = rows.row(NodeId(node))[column]);
            }
        }
        Self(tensor_from(matrix, device))
    }

    pub fn nodes(&self) -> usize {
        self.0.dims()[1]
    }

    pub fn device(&self) -> Device {
        self.0.device()
    }

    /// How many queries to ask at once.
    pub fn block(&self) -> usize {
        (BLOCK_SCORES / self.nodes().max(1)).max(LEAST_QUERIES)
    }

    /// For each query in turn, a score for each node.
    pub fn scores(&self, queries: Tensor<2>) -> Result<Vec<f32>> {
        values_of(ops::dense(queries, self.0.clone(), None, Activation::NONE))
    }
}

/// These columns of each of `rows`.
pub(crate) fn stacked<'a>(
    rows: impl ExactSizeIterator<Item = &'a [f32]>,
    columns: Range<usize>,
    device: &Device,
) -> Tensor<2> {
    let mut matrix = Matrix::stale(rows.len(), columns.len());
    let out = matrix.values_mut().chunks_exact_mut(columns.len());
    out.zip(rows).for_each(|(out, row)| out.copy_from_slice(&row[columns.clone()]));
    tensor_from(matrix, device)
}
