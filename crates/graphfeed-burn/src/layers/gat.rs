use burn::{
    Tensor,
    module::{Module, Param},
};

use super::{Dense, Init, Layer};
use crate::{Activation, Adjacency, ops, tensors::head_masks};

pub(super) const NEGATIVE_SLOPE: f64 = 0.2;

/// Graph attention (Veličković et al.), with the heads side by side in the output.
///
/// Each node attends to its sources and to itself. The batch's norm is not used.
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
        let weight = init.glorot(inputs, outputs);
        let attention = init.uniform([outputs, 2], attention_bound(outputs, heads));
        Self { weight, attention, bias: init.constant(outputs, 0.0), heads }
    }
}

impl Layer for Gat {
    fn forward(&self, x: Tensor<2>, adjacency: &Adjacency, activation: Activation) -> Tensor<2> {
        adjacency.reading(&x);
        let (looped, heads) = (adjacency.with_self_loops(), self.heads);
        let messages = ops::dense(x, self.weight.val(), None, Activation::NONE);
        let ends = ops::dense(
            messages.clone(),
            score_weights(self.attention.val(), heads),
            None,
            Activation::NONE,
        );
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

/// GATv2 (Brody et al.), in which the ranking of a node's sources depends on that node.
///
/// Each node attends to its sources and to itself. The batch's norm is not used.
#[derive(Module, Debug)]
pub struct Gatv2 {
    /// Makes what a node sends.
    pub source: Dense,
    /// Makes what a node adds to that, to score it.
    pub destination: Dense,
    /// `[outputs]`: how each column counts towards its head's score.
    pub attention: Param<Tensor<1>>,
    /// `[outputs]`.
    pub bias: Param<Tensor<1>>,
    heads: usize,
}

impl Gatv2 {
    /// Initialised as in PyTorch Geometric. Panics unless `heads` divides `outputs`.
    pub fn new(inputs: usize, outputs: usize, heads: usize, init: &mut Init) -> Self {
        let [source, destination] = [(); 2].map(|()| Dense {
            weight: init.glorot(inputs, outputs),
            ..Dense::new(inputs, outputs, init)
        });
        let attention = init.uniform([outputs], attention_bound(outputs, heads));
        Self { source, destination, attention, bias: init.constant(outputs, 0.0), heads }
    }
}

impl Layer for Gatv2 {
    fn forward(&self, x: Tensor<2>, adjacency: &Adjacency, activation: Activation) -> Tensor<2> {
        let looped = &adjacency.with_self_loops();
        let queries = self.destination.forward(looped.own_rows(x.clone()), Activation::NONE);
        let messages = self.source.forward(x, Activation::NONE);
        let (ends, attention) = ([messages.clone(), queries], self.attention.val());
        let scores = ops::additive_scores(ends, attention, self.heads, NEGATIVE_SLOPE, looped);
        let sums = ops::weighted_sum(messages, ops::edge_softmax(scores, looped), looped);
        ops::activate(sums, Some(self.bias.val()), activation)
    }
}

/// Glorot's bound for a `[heads, outputs / heads]` array of attention weights.
#[track_caller]
pub(super) fn attention_bound(outputs: usize, heads: usize) -> f32 {
    assert!(
        heads > 0 && outputs.is_multiple_of(heads),
        "{outputs} outputs do not divide among {heads} heads"
    );
    (6.0 / (heads + outputs / heads) as f32).sqrt()
}

/// `heads` columns for each of `attention`, zero outside the head's rows, so that one product gives all scores.
pub(super) fn score_weights(attention: Tensor<2>, heads: usize) -> Tensor<2> {
    let [outputs, ends] = attention.dims();
    let masks = head_masks(outputs, heads, &attention.device()).reshape([outputs, 1, heads]);
    (masks * attention.reshape([outputs, ends, 1])).reshape([outputs, ends * heads])
}
