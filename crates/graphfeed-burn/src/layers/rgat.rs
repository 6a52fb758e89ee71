use burn::{
    Tensor,
    module::{Module, Param},
};

use super::{
    Init, Rgcn,
    gat::{NEGATIVE_SLOPE, attention_bound, score_weights},
    rgcn::product,
};
use crate::{Activation, Adjacency, TypedAdjacency, ops};

/// How attention scores an edge.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scoring {
    /// As [`Gat`](super::Gat) does.
    Gat,
    /// As [`Gatv2`](super::Gatv2) does.
    Gatv2,
}

/// Attention on a typed graph: an [`Rgcn`] in which a node attends to its sources within each
/// relation, in place of taking their mean.
///
/// A node's product with its type's own weights is both its query and its share of the output.
#[derive(Module, Debug)]
pub struct Rgat {
    /// The weights of each type and relation.
    pub linear: Rgcn,
    /// For each relation, `[outputs, 2]` as in `Gat`, or `[outputs, 1]` as in `Gatv2`.
    pub attention: Vec<Param<Tensor<2>>>,
    heads: usize,
    #[module(skip)]
    scoring: Scoring,
}

impl Rgat {
    /// Adds attention to `linear`. Panics unless `heads` divides its outputs.
    pub fn new(linear: Rgcn, scoring: Scoring, heads: usize, init: &mut Init) -> Self {
        let columns = if scoring == Scoring::Gat { 2 } else { 1 };
        let attention = linear.relations.iter().map(|weight| {
            let outputs = weight.dims()[1];
            init.uniform([outputs, columns], attention_bound(outputs, heads))
        });
        Self { attention: attention.collect(), linear, heads, scoring }
    }

    /// As [`Rgcn::forward_typed`].
    #[track_caller]
    pub fn forward_typed(
        &self,
        xs: Vec<Tensor<2>>,
        adjacency: &TypedAdjacency,
        activation: Activation,
    ) -> Vec<Tensor<2>> {
        self.linear.combine(xs, adjacency, activation, |of, xs, own| {
            let arriving = adjacency.arriving(of, &self.linear.ends);
            let arriving = arriving.filter(|(.., edges)| edges.edges().edges() > 0);
            arriving.fold(own.clone(), |sum, (relation, from, edges)| {
                let messages = product(xs[from.0].clone(), self.linear.relations[relation].val());
                let scores = self.scores(relation, [messages.clone(), own.clone()], edges);
                sum + ops::weighted_sum(messages, ops::edge_softmax(scores, edges), edges)
            })
        })
    }

    fn scores(&self, relation: usize, ends: [Tensor<2>; 2], edges: &Adjacency) -> Tensor<2> {
        let (attention, heads) = (self.attention[relation].val(), self.heads);
        if self.scoring == Scoring::Gatv2 {
            return ops::additive_scores(
                ends,
                attention.squeeze_dim(1),
                heads,
                NEGATIVE_SLOPE,
                edges,
            );
        }
        let [sources, destinations] = [0, 1].map(|end| {
            let weights = score_weights(attention.clone().slice_dim(1, end..end + 1), heads);
            product(ends[end].clone(), weights)
        });
        ops::leaky_relu(ops::edge_sum(sources, destinations, edges), NEGATIVE_SLOPE)
    }
}
