//! Layers that are linear in the aggregate, and so may multiply before or after they aggregate.

use burn::{
    Tensor,
    module::{Module, Param},
};
use graphfeed_sample::Norm;

use super::{Init, Layer};
use crate::{Activation, Adjacency, ops};

/// A value summed along an edge takes about as long as this many multiplications in a dense product.
const EDGE_COST: usize = 6;
/// Likewise a value that is written to memory and read back.
const COPY_COST: usize = 24;

/// Whether `A (x W)` is less work than `(A x) W`, as when a layer narrows and keeps most rows.
pub(super) fn multiplies_first(adjacency: &Adjacency, inputs: usize, outputs: usize) -> bool {
    let (edges, sources, destinations) =
        (adjacency.edges().edges(), adjacency.edges().source_rows(), adjacency.destinations());
    let first = sources * (inputs + COPY_COST) * outputs
        + (edges * EDGE_COST + destinations * COPY_COST) * outputs;
    let after = destinations * inputs * (outputs + COPY_COST) + edges * EDGE_COST * inputs;
    !adjacency.is_aggregated() && first < after
}

/// `activation([x, Ax] weight + bias)`.
fn joined(
    x: Tensor<2>,
    adjacency: &Adjacency,
    weight: Tensor<2>,
    bias: Tensor<1>,
    activation: Activation,
) -> Tensor<2> {
    let [rows, outputs] = weight.dims();
    if !multiplies_first(adjacency, rows / 2, outputs) {
        return ops::dense(ops::join(x, adjacency), weight, Some(bias), activation);
    }
    let times = |x, weight| ops::dense(x, weight, None, Activation::NONE);
    let [for_own, for_sources] =
        [0..rows / 2, rows / 2..rows].map(|half| weight.clone().slice_dim(0, half));
    // If most rows are destinations, one product for both halves is cheaper than padding and adding
    // two wide gradients.
    let (own, messages) = if 2 * adjacency.destinations() >= x.dims()[0] {
        let both = times(x, Tensor::cat(vec![for_own, for_sources], 1));
        (
            adjacency.own_rows(both.clone().slice_dim(1, 0..outputs)),
            both.slice_dim(1, outputs..2 * outputs),
        )
    } else {
        (times(adjacency.own_rows(x.clone()), for_own), times(x, for_sources))
    };
    ops::activate(own + ops::aggregate(messages, adjacency), Some(bias), activation)
}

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
}

impl Layer for Gcn {
    fn forward(&self, x: Tensor<2>, adjacency: &Adjacency, activation: Activation) -> Tensor<2> {
        let adjacency = &adjacency.expecting(Norm::Symmetric);
        let (weight, bias) = (self.weight.val(), Some(self.bias.val()));
        let [inputs, outputs] = weight.dims();
        if multiplies_first(adjacency, inputs, outputs) {
            let messages = ops::dense(x, weight, None, Activation::NONE);
            return ops::activate(ops::aggregate(messages, adjacency), bias, activation);
        }
        ops::dense(ops::aggregate(x, adjacency), weight, bias, activation)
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
}

impl Layer for Sage {
    fn forward(&self, x: Tensor<2>, adjacency: &Adjacency, activation: Activation) -> Tensor<2> {
        joined(x, &adjacency.expecting(Norm::Mean), self.weight.val(), self.bias.val(), activation)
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
}
