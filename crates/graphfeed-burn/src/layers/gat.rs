use burn::{
    Tensor,
    module::{Module, Param},
    tensor::TensorData,
};

use super::{Init, Layer};
use crate::{Activation, Adjacency, ops};

const NEGATIVE_SLOPE: f64 = 0.2;

/// Graph attention (Veličković et al.), with the heads side by side in the output.
///
/// Each node attends to its sources and to itself. The batch's edge weights are not used.
#[derive(Module, Debug)]
pub struct Gat {
    /// `[inputs, outputs]`.
    pub weight: Param<Tensor<2>>,
    /// `[outputs, 2]`: how each column counts towards its head's score, as a source and as a destination.
    pub attention: Param<Tensor<2>>,
    /// `[outputs]`.
    pub bias: Param<Tensor<1>>,
    heads: usize,
}

impl Gat {
    /// Initialised as in PyTorch Geometric. Panics unless `heads` divides `outputs`.
    pub fn new(inputs: usize, outputs: usize, heads: usize, init: &mut Init) -> Self {
        assert!(
            heads > 0 && outputs.is_multiple_of(heads),
            "{outputs} outputs do not divide among {heads} heads"
        );
        let weight = init.glorot(inputs, outputs);
        let attention = init.uniform([outputs, 2], (6.0 / (heads + outputs / heads) as f32).sqrt());
        Self { weight, attention, bias: init.constant(outputs, 0.0), heads }
    }

    /// `[outputs, 2 * heads]`, zero outside each head's rows, so that one product gives all scores.
    fn score_weights(&self) -> Tensor<2> {
        let ([outputs, _], heads) = (self.attention.dims(), self.heads);
        let is_own = |index: usize| f32::from(index / heads / (outputs / heads) == index % heads);
        let mask = TensorData::new((0..outputs * heads).map(is_own).collect(), [outputs, 1, heads]);
        let attention = self.attention.val().reshape([outputs, 2, 1]);
        (Tensor::<3>::from_data(mask, &attention.device()) * attention)
            .reshape([outputs, 2 * heads])
    }
}

impl Layer for Gat {
    fn forward(&self, x: Tensor<2>, adjacency: &Adjacency, activation: Activation) -> Tensor<2> {
        adjacency.reading(&x);
        let (looped, heads) = (adjacency.with_self_loops(), self.heads);
        let messages = ops::dense(x, self.weight.val(), None, Activation::NONE);
        let ends = ops::dense(messages.clone(), self.score_weights(), None, Activation::NONE);
        let scores = ops::edge_sum(
            ends.clone().slice_dim(1, 0..heads),
            ends.slice_dim(1, heads..2 * heads),
            &looped,
        );
        let shares = ops::edge_softmax(ops::leaky_relu(scores, NEGATIVE_SLOPE), &looped);
        ops::activate(
            ops::weighted_sum(messages, shares, &looped),
            Some(self.bias.val()),
            activation,
        )
    }
}
