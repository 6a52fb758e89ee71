use burn::{
    Tensor,
    module::{Module, Param},
};
use graphfeed_graph::NodeId;

use super::Init;
use crate::{Result, ops::select_rows};

/// A learned row for each node of a type, in place of features.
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

    /// The rows of `nodes`.
    pub fn forward(&self, nodes: &[NodeId]) -> Result<Tensor<2>> {
        select_rows(self.table.val(), nodes.iter().map(|node| node.0))
    }
}
