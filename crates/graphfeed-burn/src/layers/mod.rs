//! Graph layers, as ordinary burn modules. Each works with every sampler.
//!
//! A layer takes a row per source and gives a row per destination. It applies its [`Activation`]
//! itself, because doing so in the same pass over memory is most of its speed.

mod dense;
mod embedding;
mod gat;
mod gin;
mod light;
mod linear;
mod linear_part;
mod normalize;
mod rgat;
mod rgcn;

use burn::{
    Tensor,
    module::Param,
    tensor::{Device, TensorData},
};
pub use dense::Dense;
pub use embedding::Embedding;
pub use gat::{Gat, Gatv2};
pub use gin::{Gin, GinRelation};
use graphfeed_graph::random::{self, Rng};
pub use light::LightGcn;
pub use linear::{ClusterGcn, Gcn, Sage};
pub use linear_part::LinearPart;
pub use normalize::{BatchNorm, LayerNorm, RowNorm};
use rand::RngExt;
pub use rgat::{Rgat, Scoring};
pub use rgcn::Rgcn;

use crate::{Activation, Adjacency};

/// What every graph layer does.
pub trait Layer {
    /// One round of message passing, then `activation`.
    fn forward(&self, x: Tensor<2>, adjacency: &Adjacency, activation: Activation) -> Tensor<2>;

    /// The product that [`GraphModel::linear_part`](crate::GraphModel::linear_part) asks for, if the layer starts with one.
    fn linear_part(&self) -> Option<LinearPart> {
        None
    }
}

/// Draws layers' first weights from a seed.
///
/// burn's own initialisers share one global generator, so their result depends on what else runs.
pub struct Init {
    rng: Rng,
    device: Device,
}

impl Init {
    /// Layers made in the same order from the same seed are equal.
    pub fn new(seed: u64, device: &Device) -> Self {
        Self { rng: random::stream(seed, "weights", &[]), device: device.clone() }
    }

    /// A parameter with values between `-bound` and `bound`.
    pub fn uniform<const D: usize>(&mut self, shape: [usize; D], bound: f32) -> Param<Tensor<D>> {
        let count = shape.iter().product();
        let values: Vec<f32> =
            (0..count).map(|_| bound * (2.0 * self.rng.random::<f32>() - 1.0)).collect();
        Param::from_tensor(Tensor::from_data(TensorData::new(values, shape), &self.device))
    }

    /// A matrix whose bound keeps the variance of values and gradients level (Glorot's rule).
    pub fn glorot(&mut self, inputs: usize, outputs: usize) -> Param<Tensor<2>> {
        self.uniform([inputs, outputs], (6.0 / (inputs + outputs) as f32).sqrt())
    }

    /// A vector of one value.
    pub fn constant(&self, len: usize, value: f32) -> Param<Tensor<1>> {
        Param::from_tensor(Tensor::full([len], value, &self.device))
    }
}
