use std::sync::Arc;

use graphfeed_kernels::{
    Matrix, View,
    ops::{self, Activation, Labels, Targets},
};
use graphfeed_loader::{NodeTargets, TargetLabels};

use crate::Adjacency;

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
    /// The output, computed on the CPU.
    pub fn forward(&self, inputs: &[View]) -> Matrix {
        let (x, row) = (inputs[0], |input: usize| inputs[input].row(0));
        match self {
            Self::Aggregate { edges, joined } => {
                ops::aggregate(edges.sparse(), edges.edges().loop_weights(), *joined, x)
            }
            Self::Sum(edges) => ops::sum(edges.sparse(), x),
            Self::Max(edges) => ops::max(edges.sparse(), x),
            Self::WeightedSum(edges) => ops::weighted_sum(edges.sparse(), x, inputs[1]),
            Self::EdgeSum(edges) => ops::edge_sum(edges.sparse(), x, inputs[1]),
            Self::EdgeSoftmax(edges) => ops::edge_softmax(edges.sparse(), x),
            Self::Dense(activation) => ops::dense(x, inputs[1], row(2), *activation),
            Self::Activate(activation) => ops::activate(x, row(1), *activation),
            Self::LayerNorm(activation) => ops::layer_norm(x, row(1), row(2), *activation),
            Self::Loss(targets) => ops::loss(x, borrowed(targets)),
        }
    }

    /// The gradient of each input, computed on the CPU. It may leave out those that are not `needed`.
    pub fn backward(
        &self,
        inputs: &[View],
        output: View,
        gradient: View,
        needed: &[bool],
    ) -> Vec<Option<Matrix>> {
        fn all<const N: usize>(gradients: [Matrix; N]) -> Vec<Option<Matrix>> {
            gradients.map(Some).into()
        }
        let x = inputs[0];
        match self {
            Self::Aggregate { edges, joined } => {
                let loops = edges.edges().loop_weights();
                all([ops::aggregate_backward(edges.transposed(), loops, *joined, gradient)])
            }
            Self::Sum(edges) => all([ops::sum(edges.transposed(), gradient)]),
            Self::Max(edges) => {
                all([ops::max_backward(edges.sparse(), edges.transposed(), x, output, gradient)])
            }
            Self::WeightedSum(edges) => {
                let (weights, order) = (inputs[1], || edges.edges().by_source().edges());
                let to_x =
                    || ops::weighted_sum_to_x(edges.transposed(), order(), weights, gradient);
                let to_weights =
                    || ops::weighted_sum_to_weights(edges.sparse(), x, weights.width(), gradient);
                vec![needed[0].then(to_x), needed[1].then(to_weights)]
            }
            Self::EdgeSum(edges) => {
                let order = edges.edges().by_source().edges();
                all(ops::edge_sum_backward(edges.sparse(), edges.transposed(), order, gradient))
            }
            Self::EdgeSoftmax(edges) => {
                all([ops::edge_softmax_backward(edges.sparse(), output, gradient)])
            }
            Self::Dense(activation) => {
                let needed = [needed[0], needed[1]];
                all(ops::dense_backward(x, inputs[1], *activation, output, gradient, needed))
            }
            Self::Activate(activation) => {
                all(ops::activate_backward(*activation, output, gradient))
            }
            Self::LayerNorm(activation) => {
                all(ops::layer_norm_backward(x, inputs[1].row(0), *activation, output, gradient))
            }
            Self::Loss(targets) => {
                all([ops::loss_backward(x, borrowed(targets), gradient.row(0)[0])])
            }
        }
    }
}

fn borrowed(targets: &NodeTargets) -> Targets<'_> {
    let labels = match &targets.labels {
        TargetLabels::None => None,
        TargetLabels::Classes(classes) => Some(Labels::Classes(classes)),
        TargetLabels::Flags(flags) => Some(Labels::Flags(flags.view())),
    };
    Targets { rows: bytemuck::cast_slice(&targets.rows), weights: &targets.weights, labels }
}
