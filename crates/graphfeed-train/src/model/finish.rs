use burn::{
    Tensor,
    module::{Module, Param},
};
use graphfeed_burn::{
    Activation,
    layers::{Init, RowNorm},
    ops,
};

/// What follows a graph layer for one node type: a skip connection, standardising, and the activation.
#[derive(Module, Debug)]
pub(super) struct Finish {
    residual: bool,
    /// Leads the skip connection from one width to another.
    projection: Option<Param<Tensor<2>>>,
    norm: Option<RowNorm>,
}

impl Finish {
    /// `None` if only the activation is left, which the layer applies faster.
    pub fn new(
        [inputs, outputs]: [usize; 2],
        residual: bool,
        norm: Option<RowNorm>,
        init: &mut Init,
    ) -> Option<Self> {
        let bound = (inputs.max(1) as f32).sqrt().recip();
        let projection =
            (residual && inputs != outputs).then(|| init.uniform([inputs, outputs], bound));
        (residual || norm.is_some()).then_some(Self { residual, projection, norm })
    }

    /// Whether it reads the layer's input.
    pub fn is_residual(&self) -> bool {
        self.residual
    }

    /// `own` has the destinations' rows of the layer's input.
    pub fn forward(&self, output: Tensor<2>, own: Tensor<2>, activation: Activation) -> Tensor<2> {
        let sum = match &self.projection {
            Some(weight) => output + ops::dense(own, weight.val(), None, Activation::NONE),
            None if self.residual => output + own,
            None => output,
        };
        match &self.norm {
            Some(norm) => norm.forward(sum, activation),
            None => ops::activate(sum, None, activation),
        }
    }
}
