use burn::{
    Tensor,
    module::{Module, Param},
};

use super::Init;
use crate::{Activation, ops};

/// `activation(x W + b)`, row by row. It reads no edges.
#[derive(Module, Debug)]
pub struct Dense {
    /// `[inputs, outputs]`.
    pub weight: Param<Tensor<2>>,
    /// `[outputs]`.
    pub bias: Param<Tensor<1>>,
}

impl Dense {
    /// Initialised as PyTorch's `Linear` is.
    pub fn new(inputs: usize, outputs: usize, init: &mut Init) -> Self {
        let bound = (inputs.max(1) as f32).sqrt().recip();
        Self {
            weight: init.uniform([inputs, outputs], bound),
            bias: init.uniform([outputs], bound),
        }
    }

    /// See [`ops::dense`].
    #[track_caller]
    pub fn forward(&self, x: Tensor<2>, activation: Activation) -> Tensor<2> {
        ops::dense(x, self.weight.val(), Some(self.bias.val()), activation)
    }
}
