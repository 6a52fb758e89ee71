use std::sync::Arc;

use graphfeed_loader::NodeTargets;

use crate::{
    Activation, Adjacency,
    kernels::{Kernel, attention, dense, layer_norm, loss, sparse},
};

/// A differentiable function of up to three matrices, which each backend has kernels for.
#[derive(Clone, Debug)]
pub(crate) enum Operation {
    Aggregate { edges: Adjacency, joined: bool },
    Sum(Adjacency),
    Max(Adjacency),
    WeightedSum(Adjacency),
    EdgeSum(Adjacency),
    EdgeSoftmax(Adjacency),
    Dense(Activation),
    Activate(Activation),
    LayerNorm(Activation),
    Loss(Arc<NodeTargets>),
}

impl Operation {
    pub fn on_cpu(&self) -> Box<dyn Kernel> {
        match self {
            Self::Aggregate { edges, joined } => {
                Box::new(sparse::Aggregate { edges: edges.shared(), joined: *joined })
            }
            Self::Sum(edges) => Box::new(sparse::Sum(edges.shared())),
            Self::Max(edges) => Box::new(sparse::Max(edges.shared())),
            Self::WeightedSum(edges) => Box::new(attention::WeightedSum(edges.shared())),
            Self::EdgeSum(edges) => Box::new(attention::EdgeSum(edges.shared())),
            Self::EdgeSoftmax(edges) => Box::new(attention::EdgeSoftmax(edges.shared())),
            Self::Dense(activation) => Box::new(dense::Dense(*activation)),
            Self::Activate(activation) => Box::new(dense::Activate(*activation)),
            Self::LayerNorm(activation) => Box::new(layer_norm::LayerNorm(*activation)),
            Self::Loss(targets) => Box::new(loss::Loss(targets.clone())),
        }
    }
}
