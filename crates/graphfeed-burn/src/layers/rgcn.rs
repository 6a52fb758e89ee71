use burn::{
    Tensor,
    module::{Module, Param},
};
use graphfeed_graph::NodeType;
use graphfeed_sample::{LocalEdges, Norm};

use super::{Init, Layer, linear_part::multiplies_first};
use crate::{Activation, Adjacency, TypedAdjacency, ops};

/// With more relations, most reach few nodes, and a row for every node in each would fill the memory.
const MANY_RELATIONS: usize = 128;

/// `x W_type + sum over relations of A x W_relation + b_type` (R-GCN, Schlichtkrull et al.).
///
/// It takes each relation's mean, as GraphSAGE does, unless another norm was chosen.
#[derive(Module, Debug)]
pub struct Rgcn {
    /// For each node type, `[its inputs, outputs]`: the weights of a node's own row.
    pub own: Vec<Param<Tensor<2>>>,
    /// For each relation, `[its sources' inputs, outputs]`.
    pub relations: Vec<Param<Tensor<2>>>,
    /// For each node type, `[outputs]`.
    pub biases: Vec<Param<Tensor<1>>>,
    #[module(skip)]
    pub(super) ends: Vec<[NodeType; 2]>,
}

impl Rgcn {
    /// `inputs` has each node type's width, and `ends` each relation's source and destination type.
    ///
    /// Panics if a relation names a type that has no width.
    pub fn new(inputs: &[usize], ends: &[[NodeType; 2]], outputs: usize, init: &mut Init) -> Self {
        let mut weight =
            |inputs: usize| init.uniform([inputs, outputs], (inputs.max(1) as f32).sqrt().recip());
        let own = inputs.iter().map(|&inputs| weight(inputs)).collect();
        let relations = ends.iter().map(|[from, _]| weight(inputs[from.0])).collect();
        let biases = inputs.iter().map(|_| init.constant(outputs, 0.0)).collect();
        Self { own, relations, biases, ends: ends.to_vec() }
    }

    /// Whether the edges have as many node types and relations as the layer.
    pub fn fits(&self, adjacency: &TypedAdjacency) -> bool {
        (adjacency.node_types(), adjacency.relations().len()) == (self.own.len(), self.ends.len())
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
        self.combine(xs, adjacency, activation, |of, xs, mut sum| {
            let mut messages = Messages::default();
            for (relation, from, edges) in adjacency.arriving(of, &self.ends) {
                let edges = &edges.expecting(Norm::Mean);
                let (x, weight) = (xs[from.0].clone(), self.relations[relation].val());
                if self.ends.len() > MANY_RELATIONS && edges.edges().loop_weights().is_none() {
                    messages.add(x, edges.edges(), weight);
                    continue;
                }
                let shape = (false, weight.dims()[1]);
                sum = sum
                    + match multiplies_first(&x, edges, shape, activation) {
                        true => ops::aggregate(product(x, weight), edges),
                        false => product(ops::aggregate(x, edges), weight),
                    };
            }
            messages.added_to(sum)
        })
    }

    /// For each type, `activation(add_messages(type, xs, own rows × own weights) + bias)`.
    #[track_caller]
    pub(super) fn combine(
        &self,
        xs: Vec<Tensor<2>>,
        adjacency: &TypedAdjacency,
        activation: Activation,
        add_messages: impl Fn(NodeType, &[Tensor<2>], Tensor<2>) -> Tensor<2>,
    ) -> Vec<Tensor<2>> {
        assert!(self.fits(adjacency), "the layer was made for other node types or relations");
        let activation = activation.next_use();
        adjacency.map_types(&xs, self.biases[0].dims()[0], |of, own| {
            let sum = add_messages(of, &xs, product(own, self.own[of.0].val()));
            ops::activate(sum, Some(self.biases[of.0].val()), activation.for_tensor(of.0))
        })
    }
}

/// For a plain graph.
impl Layer for Rgcn {
    fn forward(&self, x: Tensor<2>, adjacency: &Adjacency, activation: Activation) -> Tensor<2> {
        self.forward_typed(vec![x], &adjacency.clone().into(), activation).swap_remove(0)
    }
}

/// What relations send, with a row only for each destination that a relation reaches.
#[derive(Default)]
struct Messages {
    rows: Vec<Tensor<2>>,
    destinations: Vec<u32>,
}

impl Messages {
    fn add(&mut self, x: Tensor<2>, edges: &LocalEdges, weight: Tensor<2>) {
        let mut offsets = vec![0];
        for (destination, range) in (0..).zip(edges.ranges()).filter(|row| !row.1.is_empty()) {
            self.destinations.push(destination);
            offsets.push(range.end as u32);
        }
        let sources = edges.sources().to_vec().into();
        let reached = LocalEdges::new(offsets.into(), sources, edges.source_rows())
            .and_then(|reached| reached.with_weights(edges.edge_weights()))
            .expect("they are a block's edges, without its empty rows");
        self.rows.push(product(ops::aggregate(x, &Adjacency::new(reached)), weight));
    }

    fn added_to(self, sum: Tensor<2>) -> Tensor<2> {
        if self.rows.is_empty() {
            return sum;
        }
        let pairs = Vec::from_iter((0..).zip(self.destinations));
        let edges = LocalEdges::from_pairs(&pairs, pairs.len(), sum.dims()[0])
            .expect("each row goes to one of the block's destinations");
        sum + ops::sum(Tensor::cat(self.rows, 0), &Adjacency::new(edges))
    }
}

pub(super) fn product(x: Tensor<2>, weight: Tensor<2>) -> Tensor<2> {
    ops::dense(x, weight, None, Activation::NONE)
}
