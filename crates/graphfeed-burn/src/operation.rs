use std::sync::Arc;

use graphfeed_kernels::{
    Matrix, Operand, Widened,
    ops::{self, Activation, Labels, Needed, Targets},
};
use graphfeed_loader::{NodeTargets, TargetLabels};

use crate::Adjacency;

/// A differentiable function of up to three matrices, which each backend has kernels for.
#[derive(Clone, Debug)]
pub(crate) enum Operation {
    Aggregate {
        edges: Adjacency,
        joined: bool,
    },
    Sum(Adjacency),
    Max(Adjacency),
    WeightedSum(Adjacency),
    EdgeSum(Adjacency),
    EdgeSoftmax(Adjacency),
    EdgeDot {
        edges: Adjacency,
        heads: usize,
    },
    /// Only the CPU has it.
    AdditiveScores {
        edges: Adjacency,
        heads: usize,
        slope: f32,
    },
    /// Only the CPU has it.
    RectifiedSum(Adjacency),
    /// If the input is the output of a ReLU, its gradient is only read where it is not zero.
    Dense {
        activation: Activation,
        reads_rectified: bool,
    },
    /// Only the CPU has it.
    Combine {
        edges: Adjacency,
        joined: bool,
        activation: Activation,
    },
    Activate(Activation),
    /// Only the CPU has it.
    LeakyRelu(f32),
    LayerNorm(Activation),
    /// Only the CPU has it. The `moments` are two rows, and if they `are_own`, those of the input.
    BatchNorm {
        moments: Arc<Matrix>,
        are_own: bool,
        activation: Activation,
    },
    Loss(Arc<NodeTargets>),
}

impl Operation {
    /// Whether it ends in a ReLU.
    pub fn rectifies(&self) -> bool {
        match self {
            Self::Dense { activation, .. }
            | Self::Combine { activation, .. }
            | Self::BatchNorm { activation, .. }
            | Self::Activate(activation)
            | Self::LayerNorm(activation) => activation.relu,
            _ => false,
        }
    }

    /// Whether its gradient depends on the values of its first input.
    pub fn needs_input(&self) -> bool {
        use Operation::*;
        match self {
            Max(_) | WeightedSum(_) | Dense { .. } | LeakyRelu(_) | LayerNorm(_) | Loss(_) => true,
            EdgeDot { .. } | AdditiveScores { .. } | RectifiedSum(_) | BatchNorm { .. } => true,
            Aggregate { .. }
            | Sum(_)
            | EdgeSum(_)
            | EdgeSoftmax(_)
            | Combine { .. }
            | Activate(_) => false,
        }
    }

    /// Whether its gradient depends on the values of its output.
    pub fn needs_output(&self) -> bool {
        self.rectifies() || matches!(self, Self::Max(_) | Self::EdgeSoftmax(_))
    }

    /// The output, computed on the CPU. It has the precision of the first input, unless it is a loss.
    ///
    /// Weights, values on edges and logits are small, so their kernels take only f32.
    pub fn forward(&self, inputs: &[Operand]) -> Matrix {
        let (x, wide) = (inputs[0], |input: usize| inputs[input].widened());
        let output = match self {
            Self::Aggregate { edges, joined } => {
                ops::aggregate(edges.sparse(), edges.edges().loop_weights(), *joined, x)
            }
            Self::Sum(edges) => ops::sum(edges.sparse(), x),
            Self::Max(edges) => ops::max(edges.sparse(), wide(0).view()),
            Self::WeightedSum(edges) => ops::weighted_sum(edges.sparse(), x, wide(1).view()),
            Self::EdgeSum(edges) => ops::edge_sum(edges.sparse(), wide(0).view(), wide(1).view()),
            Self::EdgeSoftmax(edges) => ops::edge_softmax(edges.sparse(), wide(0).view()),
            Self::EdgeDot { edges, heads } => {
                ops::weighted_sum_to_weights(edges.sparse(), wide(0).view(), *heads, wide(1).view())
            }
            &Self::AdditiveScores { ref edges, heads, slope } => {
                additive_scores(&[0, 1, 2].map(wide), heads, slope).forward(edges.sparse())
            }
            Self::RectifiedSum(edges) => {
                rectified_sum(&[0, 1, 2].map(wide)).forward(edges.sparse(), x.precision())
            }
            Self::BatchNorm { moments, activation, .. } => {
                let rows = [1, 2].map(wide);
                let rows = rows.each_ref().map(|row| row.view().row(0));
                ops::batch_norm(x, moments.view(), rows, *activation)
            }
            Self::Dense { activation, .. } => {
                ops::dense(x, wide(1).view(), wide(2).view().row(0), *activation)
            }
            Self::Combine { edges, joined, activation } => {
                let (loops, bias) = (edges.edges().loop_weights(), wide(1));
                ops::combine(edges.sparse(), loops, *joined, x, bias.view().row(0), *activation)
            }
            Self::Activate(activation) => ops::activate(x, wide(1).view().row(0), *activation),
            Self::LayerNorm(activation) => {
                ops::layer_norm(x, wide(1).view().row(0), wide(2).view().row(0), *activation)
            }
            Self::LeakyRelu(slope) => ops::leak(x, *slope, x),
            Self::Loss(targets) => return ops::loss(wide(0).view(), borrowed(targets)),
        };
        output.into_precision(x.precision())
    }

    /// The gradient of each input, computed on the CPU. It may leave out those that are not `needed`.
    pub fn backward(
        &self,
        inputs: &[Operand],
        output: Operand,
        gradient: Operand,
        needed: &[bool],
    ) -> Vec<Option<Matrix>> {
        fn all<const N: usize>(gradients: [Matrix; N]) -> Vec<Option<Matrix>> {
            gradients.map(Some).into()
        }
        let (x, wide) = (inputs[0], |input: usize| inputs[input].widened());
        match self {
            Self::Aggregate { edges, joined } => {
                let loops = edges.edges().loop_weights();
                all([ops::aggregate_backward(edges.transposed(), loops, *joined, gradient)])
            }
            Self::Sum(edges) => all([ops::sum(edges.transposed(), gradient)]),
            Self::Max(edges) => {
                let wide = [x, output, gradient].map(Operand::widened);
                let [x, output, gradient] = wide.each_ref().map(|wide| wide.view());
                all([ops::max_backward(edges.sparse(), edges.transposed(), x, output, gradient)])
            }
            Self::WeightedSum(edges) => {
                let (weights, order) = (wide(1), || edges.edges().by_source().edges());
                let weights = weights.view();
                let to_x =
                    || ops::weighted_sum_to_x(edges.transposed(), order(), weights, gradient);
                let to_weights = || {
                    let (x, gradient, heads) = (wide(0), gradient.widened(), weights.width());
                    ops::weighted_sum_to_weights(edges.sparse(), x.view(), heads, gradient.view())
                };
                vec![needed[0].then(to_x), needed[1].then(to_weights)]
            }
            Self::EdgeSum(edges) => {
                let order = edges.edges().by_source().edges();
                all(ops::edge_sum_backward(edges.sparse(), edges.transposed(), order, gradient))
            }
            Self::EdgeSoftmax(edges) => {
                let (output, gradient) = (output.widened(), gradient.widened());
                all([ops::edge_softmax_backward(edges.sparse(), output.view(), gradient.view())])
            }
            Self::EdgeDot { edges, .. } => {
                let ((by_source, order), gradient) = (edges.by_source(), gradient.widened());
                let to_sources =
                    ops::weighted_sum_to_x(by_source, order, gradient.view(), inputs[1]);
                all([to_sources, ops::weighted_sum(edges.sparse(), x, gradient.view())])
            }
            &Self::AdditiveScores { ref edges, heads, slope } => {
                let (inputs, gradient) = ([0, 1, 2].map(wide), gradient.widened());
                let scores = additive_scores(&inputs, heads, slope);
                all(scores.backward(edges.sparse(), edges.by_source(), gradient.view()))
            }
            Self::RectifiedSum(edges) => {
                let (inputs, gradient) = ([0, 1, 2].map(wide), gradient.widened());
                let (sum, gradient) = (rectified_sum(&inputs), gradient.view());
                let [to_x, to_weight] = sum.backward(edges.by_source(), gradient);
                let to_features = needed[1].then(|| sum.to_features(edges.sparse(), gradient));
                vec![Some(to_x), to_features, Some(to_weight)]
            }
            &Self::BatchNorm { ref moments, are_own, activation } => {
                let (gain, moments) = (wide(1), (moments.view(), are_own));
                let gain = gain.view().row(0);
                all(ops::batch_norm_backward(x, moments, gain, activation, [output, gradient]))
            }
            &Self::Dense { activation, reads_rectified } => {
                let needed =
                    [(0, reads_rectified), (1, false), (2, false)].map(|(input, is_rectified)| {
                        match (needed[input], is_rectified) {
                            (false, _) => Needed::Nowhere,
                            (true, true) => Needed::AtNonzeros,
                            (true, false) => Needed::Everywhere,
                        }
                    });
                all(ops::dense_backward(x, wide(1).view(), activation, output, gradient, needed))
            }
            &Self::Combine { ref edges, joined, activation } => {
                let (by_source, loops) = (edges.transposed(), edges.edges().loop_weights());
                all(ops::combine_backward(by_source, loops, joined, activation, output, gradient))
            }
            Self::Activate(activation) => {
                all(ops::activate_backward(*activation, output, gradient))
            }
            Self::LayerNorm(activation) => {
                let gain = wide(1);
                all(ops::layer_norm_backward(x, gain.view().row(0), *activation, output, gradient))
            }
            Self::LeakyRelu(slope) => all([ops::leak(x, *slope, gradient)]),
            Self::Loss(targets) => {
                let scale = gradient.widened().view().row(0)[0];
                all([ops::loss_backward(wide(0).view(), borrowed(targets), scale)])
            }
        }
    }
}

fn additive_scores<'a>(
    inputs: &'a [Widened; 3],
    heads: usize,
    slope: f32,
) -> ops::AdditiveScores<'a> {
    let [sources, destinations, attention] = inputs.each_ref().map(Widened::view);
    ops::AdditiveScores { sources, destinations, attention: attention.row(0), heads, slope }
}

fn rectified_sum<'a>(inputs: &'a [Widened; 3]) -> ops::RectifiedSum<'a> {
    let [x, features, weight] = inputs.each_ref().map(Widened::view);
    ops::RectifiedSum { x, features, weight }
}

fn borrowed(targets: &NodeTargets) -> Targets<'_> {
    let labels = match &targets.labels {
        TargetLabels::None | TargetLabels::Numbers(_) => None,
        TargetLabels::Classes(classes) => Some(Labels::Classes(classes)),
        TargetLabels::Flags(flags) => Some(Labels::Flags(flags.view())),
    };
    Targets { rows: bytemuck::cast_slice(&targets.rows), weights: &targets.weights, labels }
}
