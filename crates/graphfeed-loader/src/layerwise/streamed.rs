//! Aggregates whole neighbourhoods from features on disk, in sequential passes.
//!
//! Reading each destination's sources on demand would cost a random read an edge. Instead, as many
//! sums as fit stay in memory while the rows that they need go past in ascending order. That is also
//! the order of each node's edges, so the sums are bit for bit those of a table in memory.

use std::{collections::VecDeque, sync::Arc};

use graphfeed_graph::{Features, NodeId, disk::Budget, memory};
use graphfeed_kernels::{
    Buffer, BufferPool, Matrix,
    product::{Sparse, add_scaled},
};
use graphfeed_sample::Subgraph;
use rayon::prelude::*;

use crate::{Input, Result};

/// Gives one-block subgraphs their `[x, Ax]`.
pub(crate) struct Streamed<I> {
    subgraphs: I,
    features: Arc<dyn Features>,
    budget: Budget,
    summed: VecDeque<Piece>,
}

struct Piece {
    subgraph: Subgraph,
    /// For each edge, its source's place among the rows of this pass.
    columns: Buffer<u32>,
    /// For each destination, its first edge that is not yet in its sum.
    cursors: Vec<u32>,
    sums: Matrix,
}

impl<I: Iterator<Item = Result<Subgraph>>> Streamed<I> {
    pub fn new(subgraphs: I, features: Arc<dyn Features>, budget: Budget) -> Self {
        Self { subgraphs, features, budget, summed: VecDeque::new() }
    }

    fn pass(&mut self) -> Result<VecDeque<Piece>> {
        let (features, width) = (&*self.features, self.features.width());
        let (mut subgraphs, mut bytes) = (Vec::new(), 0);
        // Idle buffers of the wrong sizes, from training or the last pass, would add to the peak.
        BufferPool::trim_current();
        for subgraph in &mut self.subgraphs {
            let subgraph = subgraph?;
            let edges = subgraph.blocks()[0].edges();
            let words = edges.destinations() * (width + 1) + edges.edges() + subgraph.node_count();
            bytes += edges.bytes() + words * size_of::<f32>();
            subgraphs.push(subgraph);
            if bytes >= self.budget.sums() {
                break;
            }
        }
        let (needed, places) = distinct_nodes(&subgraphs, features.rows());
        let mut pieces: VecDeque<_> = subgraphs
            .into_par_iter()
            .map(|subgraph| Piece::new(subgraph, &places, width))
            .collect();
        let block_rows = self.budget.block_rows(width);
        let mut block = Matrix::stale(block_rows.min(needed.len()), width);
        for (first, rows) in (0..).step_by(block_rows).zip(needed.chunks(block_rows)) {
            features.gather(rows, &mut block.values_mut()[..rows.len() * width])?;
            let block = block.view().slice(0..rows.len());
            pieces.par_iter_mut().for_each(|Piece { subgraph, columns, cursors, sums }| {
                let sparse = Sparse { columns, ..subgraph.blocks()[0].edges().sparse() };
                sparse.add_block(block, first, cursors, sums.values_mut());
            });
        }
        Ok(pieces)
    }
}

impl<I: Iterator<Item = Result<Subgraph>>> Iterator for Streamed<I> {
    type Item = Result<(Subgraph, Input)>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.summed.is_empty() {
            self.summed = match self.pass() {
                Ok(pieces) => pieces,
                Err(error) => return Some(Err(error)),
            };
        }
        Some(self.summed.pop_front()?.finish(&*self.features))
    }
}

impl<I> Drop for Streamed<I> {
    fn drop(&mut self) {
        BufferPool::trim_current();
    }
}

/// The nodes of all the subgraphs, ascending, and each one's place among them.
fn distinct_nodes(subgraphs: &[Subgraph], nodes: usize) -> (Vec<u32>, Vec<u32>) {
    let (mut distinct, mut places) = (Vec::new(), memory::zeroed::<u32>(nodes));
    subgraphs.iter().flat_map(Subgraph::nodes).for_each(|node| places[node.index()] = 1);
    for (node, place) in (0..).zip(&mut places).filter(|(_, is_used)| **is_used == 1) {
        *place = distinct.len() as u32;
        distinct.push(node);
    }
    (distinct, places)
}

impl Piece {
    fn new(subgraph: Subgraph, places: &[u32], width: usize) -> Self {
        let (nodes, edges) = (subgraph.nodes(), subgraph.blocks()[0].edges());
        let columns = edges.sources().iter().map(|source| places[nodes[source.index()].index()]);
        Self {
            columns: Buffer::from_exact(columns),
            cursors: edges.offsets()[..edges.destinations()].to_vec(),
            sums: Matrix::zeros(edges.destinations(), width),
            subgraph,
        }
    }

    fn finish(self, features: &dyn Features) -> Result<(Subgraph, Input)> {
        let (edges, [rows, width]) = (self.subgraph.blocks()[0].edges(), self.sums.shape());
        let own = Matrix::gather(features, &NodeId::rows(self.subgraph.nodes())[..rows])?;
        let (scales, loops) = (edges.sparse().row_scales, edges.loop_weights());
        let mut joined = Matrix::stale(rows, 2 * width);
        joined.values_mut().par_chunks_exact_mut(2 * width).enumerate().for_each(|(row, out)| {
            let (left, right) = out.split_at_mut(width);
            let scale = scales.map_or(1.0, |scales| scales[row]);
            left.copy_from_slice(own.view().row(row));
            for (out, sum) in right.iter_mut().zip(self.sums.view().row(row)) {
                *out = scale * sum;
            }
            if let Some(weights) = loops {
                add_scaled(right, weights[row], left);
            }
        });
        Ok((self.subgraph, Input::Aggregated(joined)))
    }
}
