use burn::{
    Tensor,
    module::{Module, Param},
};
use graphfeed_graph::NodeId;
use graphfeed_sample::LocalEdges;

use super::Init;
use crate::{Adjacency, Result, ops, row_gradients::look_up};

/// A learned row for each node of a type, in place of features or beside them.
#[derive(Module, Debug)]
pub struct Embedding {
    /// `[nodes, width]`.
    pub table: Param<Tensor<2>>,
}

impl Embedding {
    /// Each row starts with a length of about 1.
    pub fn new(nodes: usize, width: usize, init: &mut Init) -> Self {
        Self { table: init.uniform([nodes, width], (3.0 / width.max(1) as f32).sqrt()) }
    }

    /// Each row starts at zero, so that it adds no noise to the node's other input.
    pub fn zeros(nodes: usize, width: usize, init: &Init) -> Self {
        Self { table: Param::from_tensor(Tensor::zeros([nodes, width], &init.device)) }
    }

    /// A table for other nodes, which have these rows here. One that has none gets zeros.
    pub fn rearranged(&self, rows: &[Option<NodeId>]) -> Result<Self> {
        let kept = rows.iter().zip(0..).filter_map(|(row, place)| Some((row.as_ref()?.0, place)));
        let edges =
            LocalEdges::from_pairs(&Vec::from_iter(kept), self.table.dims()[0], rows.len())?;
        let table = ops::sum(self.table.val(), &Adjacency::new(edges));
        Ok(Self { table: Param::from_tensor(table.detach()) })
    }

    /// The rows of `nodes`.
    pub fn forward(&self, nodes: &[NodeId]) -> Result<Tensor<2>> {
        look_up(&self.table, nodes)
    }
}
