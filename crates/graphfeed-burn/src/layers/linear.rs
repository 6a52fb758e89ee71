//! Layers that are linear in the aggregate.

use burn::{
    Tensor,
    module::{Module, Param},
};
use graphfeed_sample::Norm;

use super::{Init, Layer, LinearPart};
use crate::{Activation, Adjacency, ops};

/// `A x W + b` (Kipf and Welling). It needs `Norm::Symmetric`, and panics if no norm was chosen.
#[derive(Module, Debug)]
pub struct Gcn {
    /// `[inputs, outputs]`.
    pub weight: Param<Tensor<2>>,
    /// `[outputs]`.
    pub bias: Param<Tensor<1>>,
}

impl Gcn {
    /// Initialised as in PyTorch Geometric.
    pub fn new(inputs: usize, outputs: usize, init: &mut Init) -> Self {
        Self { weight: init.glorot(inputs, outputs), bias: init.constant(outputs, 0.0) }
    }

    fn part(&self) -> LinearPart {
        LinearPart { weight: self.weight.val(), is_joined: false }
    }
}

impl Layer for Gcn {
    fn forward(&self, x: Tensor<2>, adjacency: &Adjacency, activation: Activation) -> Tensor<2> {
        let adjacency = &adjacency.expecting(Norm::Symmetric);
        self.part().forward(x, adjacency, self.bias.val(), activation)
    }

    fn linear_part(&self) -> Option<LinearPart> {
        Some(self.part())
    }
}

/// `[x, Ax] W + b` (GraphSAGE). It takes the mean, unless another norm was chosen.
#[derive(Module, Debug)]
pub struct Sage {
    /// `[2 * inputs, outputs]`: the rows for a node's own features, then those for its aggregate.
    pub weight: Param<Tensor<2>>,
    /// `[outputs]`.
    pub bias: Param<Tensor<1>>,
}

impl Sage {
    /// Initialised as in PyTorch Geometric.
    pub fn new(inputs: usize, outputs: usize, init: &mut Init) -> Self {
        let bound = (inputs.max(1) as f32).sqrt().recip();
        Self {
            weight: init.uniform([2 * inputs, outputs], bound),
            bias: init.uniform([outputs], bound),
        }
    }

    fn part(&self) -> LinearPart {
        LinearPart { weight: self.weight.val(), is_joined: true }
    }
}

impl Layer for Sage {
    fn forward(&self, x: Tensor<2>, adjacency: &Adjacency, activation: Activation) -> Tensor<2> {
        self.part().forward(x, &adjacency.expecting(Norm::Mean), self.bias.val(), activation)
    }

    fn linear_part(&self) -> Option<LinearPart> {
        Some(self.part())
    }
}

/// The Cluster-GCN paper's layer: `[x, Ax] W + b`, then layer norm. It needs `Norm::Diagonal`, and
/// panics if no norm was chosen.
///
/// For the paper's precomputed first aggregation, give the loader `InputKind::Precomputed`.
#[derive(Module, Debug)]
pub struct ClusterGcn {
    /// The linear part.
    pub linear: Sage,
    /// The layer norm's gain and bias, if there is one.
    pub layer_norm: Option<[Param<Tensor<1>>; 2]>,
}

impl ClusterGcn {
    /// A hidden layer.
    pub fn new(inputs: usize, outputs: usize, init: &mut Init) -> Self {
        let layer_norm = Some([init.constant(outputs, 1.0), init.constant(outputs, 0.0)]);
        Self { layer_norm, ..Self::without_layer_norm(inputs, outputs, init) }
    }

    /// An output layer.
    pub fn without_layer_norm(inputs: usize, outputs: usize, init: &mut Init) -> Self {
        Self {
            linear: Sage {
                weight: init.glorot(2 * inputs, outputs),
                bias: init.constant(outputs, 0.0),
            },
            layer_norm: None,
        }
    }
}

impl Layer for ClusterGcn {
    fn forward(&self, x: Tensor<2>, adjacency: &Adjacency, activation: Activation) -> Tensor<2> {
        let adjacency = &adjacency.expecting(Norm::Diagonal { lambda: 1.0 });
        match &self.layer_norm {
            Some([gain, bias]) => ops::layer_norm(
                self.linear.forward(x, adjacency, Activation::NONE),
                gain.val(),
                bias.val(),
                activation,
            ),
            None => self.linear.forward(x, adjacency, activation),
        }
    }

    fn linear_part(&self) -> Option<LinearPart> {
        self.linear.linear_part()
    }
}
