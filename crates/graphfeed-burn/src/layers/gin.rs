use burn::{
    Tensor,
    module::{Module, Param},
};
use graphfeed_graph::NodeType;
use graphfeed_sample::Norm;

use super::{Dense, Init, Layer, RowNorm, rgcn::product};
use crate::{Activation, Adjacency, TypedAdjacency, ops};

/// What a [`Gin`] must know of a relation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GinRelation {
    /// Its source and destination type.
    pub ends: [NodeType; 2],
    /// The columns of its edge features; 0 if it has none.
    pub edge_features: usize,
}

/// `mlp(x + sum of the sources' x)` (GIN-0, Xu et al.). With edge features, a source sends
/// `relu(x + features × weight)` instead (GINE, Hu et al.). It needs `Norm::Sum`, and panics if no
/// norm was chosen.
///
/// On a typed graph, each type has its own perceptron, and each relation's sum its own weights.
#[derive(Module, Debug)]
pub struct Gin {
    /// For each node type, the perceptron's first layer, `[width, width]`.
    pub hidden: Vec<Dense>,
    /// For each node type, what standardises that layer before its ReLU; or empty.
    pub norms: Vec<RowNorm>,
    /// For each node type, the second layer, `[width, outputs]`.
    pub output: Vec<Dense>,
    /// For each relation with edge features, `[their columns, width]`.
    pub edges: Vec<Option<Param<Tensor<2>>>>,
    /// For each of several relations, `[width, width]`; empty if there is only one.
    pub relations: Vec<Param<Tensor<2>>>,
    #[module(skip)]
    ends: Vec<[NodeType; 2]>,
}

impl Gin {
    /// A layer for a plain graph, whose edge features have this many columns, or 0.
    pub fn new(width: usize, outputs: usize, edge_features: usize, init: &mut Init) -> Self {
        let relation = GinRelation { ends: [NodeType(0); 2], edge_features };
        Self::typed([width, outputs], 1, &[relation], init)
    }

    /// A layer for this many node `types`, which all have rows of one width.
    pub fn typed(
        [width, outputs]: [usize; 2],
        types: usize,
        relations: &[GinRelation],
        init: &mut Init,
    ) -> Self {
        let embedding = |&GinRelation { edge_features, .. }: &GinRelation| {
            (edge_features > 0).then(|| init.glorot(edge_features, width))
        };
        let edges = relations.iter().map(embedding).collect();
        let several = relations.iter().filter(|_| relations.len() > 1);
        Self {
            edges,
            relations: several.map(|_| init.glorot(width, width)).collect(),
            hidden: (0..types).map(|_| Dense::new(width, width, init)).collect(),
            norms: Vec::new(),
            output: (0..types).map(|_| Dense::new(width, outputs, init)).collect(),
            ends: relations.iter().map(|relation| relation.ends).collect(),
        }
    }

    /// Gives each node type's perceptron what standardises its first layer.
    pub fn with_norms(self, norms: Vec<RowNorm>) -> Self {
        Self { norms, ..self }
    }

    /// Whether the edges have the layer's node types and relations, with the features that it reads.
    pub fn fits(&self, adjacency: &TypedAdjacency) -> bool {
        let has_features = |(weight, edges): (&Option<Param<Tensor<2>>>, &Adjacency)| {
            let found = edges.edge_features().map(|features| features.dims()[1]);
            weight.as_ref().is_none_or(|weight| found == Some(weight.dims()[0]))
        };
        (adjacency.node_types(), adjacency.relations().len())
            == (self.hidden.len(), self.ends.len())
            && self.edges.iter().zip(adjacency.relations()).all(has_features)
    }

    /// For each node type, from a row per source to a row per destination, then `activation`.
    ///
    /// Panics unless the layer [`fits`](Self::fits).
    #[track_caller]
    pub fn forward_typed(
        &self,
        xs: Vec<Tensor<2>>,
        adjacency: &TypedAdjacency,
        activation: Activation,
    ) -> Vec<Tensor<2>> {
        assert!(
            self.fits(adjacency),
            "the layer was made for other node types, relations or edge features: see `GraphModel::edge_inputs`"
        );
        let activation = activation.next_use();
        adjacency.map_types(&xs, self.output[0].bias.dims()[0], |of, own| {
            let arriving = adjacency.arriving(of, &self.ends);
            let sum = arriving.fold(own, |sum, (relation, from, edges)| {
                sum + self.received(relation, xs[from.0].clone(), &edges.expecting(Norm::Sum))
            });
            let hidden = match (&self.hidden[of.0], self.norms.get(of.0)) {
                (first, Some(norm)) => {
                    norm.forward(first.forward(sum, Activation::NONE), Activation::RELU)
                }
                (first, None) => first.forward(sum, Activation::RELU),
            };
            self.output[of.0].forward(hidden, activation.for_tensor(of.0))
        })
    }

    fn received(&self, relation: usize, x: Tensor<2>, edges: &Adjacency) -> Tensor<2> {
        let sum = match self.edges[relation].as_ref().zip(edges.edge_features()) {
            Some((weight, features)) => ops::rectified_sum(x, features, weight.val(), edges),
            None => ops::aggregate(x, edges),
        };
        self.relations.get(relation).into_iter().fold(sum, |sum, weight| product(sum, weight.val()))
    }
}

/// For a plain graph.
impl Layer for Gin {
    fn forward(&self, x: Tensor<2>, adjacency: &Adjacency, activation: Activation) -> Tensor<2> {
        self.forward_typed(vec![x], &adjacency.clone().into(), activation).swap_remove(0)
    }
}
