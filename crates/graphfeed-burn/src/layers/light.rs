use burn::{Tensor, module::Module};
use graphfeed_graph::NodeType;
use graphfeed_sample::Norm;

use crate::{Activation, TypedAdjacency, ops};

/// One hop of LightGCN (He et al.), which has no weights. A stack of them gives each node
/// `e + Ae + AAe + ...` of the input `e`, where `A` takes each relation's mean.
///
/// Between two hops a row has twice the columns: the input, then the sum so far.
#[derive(Module, Debug)]
pub struct LightGcn {
    width: usize,
    is_first: bool,
    is_last: bool,
    #[module(skip)]
    ends: Vec<[NodeType; 2]>,
}

impl LightGcn {
    /// Hop `index` of `depth`, on inputs of `width` columns. `ends` has each relation's source and
    /// destination type.
    pub fn new(width: usize, ends: &[[NodeType; 2]], [index, depth]: [usize; 2]) -> Self {
        Self { width, is_first: index == 0, is_last: index + 1 == depth, ends: ends.to_vec() }
    }

    /// Whether the edges have as many relations as the layer.
    pub fn fits(&self, adjacency: &TypedAdjacency) -> bool {
        adjacency.relations().len() == self.ends.len()
    }

    /// For each node type, from a row per source to a row per destination.
    pub fn forward_typed(&self, xs: Vec<Tensor<2>>, adjacency: &TypedAdjacency) -> Vec<Tensor<2>> {
        let half = |x: Tensor<2>, which: usize| match self.is_first {
            true => x,
            false => x.slice_dim(1, which * self.width..(which + 1) * self.width),
        };
        let outputs = self.width * (2 - usize::from(self.is_last));
        adjacency.map_types(&xs, outputs, |of, own| {
            let input = half(own, 0);
            let heard = adjacency.arriving(of, &self.ends).map(|(_, from, edges)| {
                ops::aggregate(half(xs[from.0].clone(), 1), &edges.expecting(Norm::Mean))
            });
            let sum = heard.fold(input.clone(), |sum, heard| heard + sum);
            if self.is_last { sum } else { Tensor::cat(vec![input, sum], 1) }
        })
    }

    /// The rows, centred and scaled so that the product of two is their correlation over `temperature`.
    pub fn scaled(x: Tensor<2>, temperature: f32) -> Tensor<2> {
        let ([rows, width], device) = (x.dims(), x.device());
        if rows == 0 {
            return x;
        }
        let gain = Tensor::full([width], (width as f32 * temperature).sqrt().recip(), &device);
        ops::layer_norm(x, gain, Tensor::zeros([width], &device), Activation::NONE)
    }
}
