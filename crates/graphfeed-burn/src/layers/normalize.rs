//! Modules that standardise a layer's output, and activate it in the same pass.

use std::sync::Arc;

use burn::{
    Tensor,
    module::{Module, Param, RunningState},
};
use graphfeed_kernels::Matrix;
use rand::RngExt;

use super::Init;
use crate::{
    Activation, cpu,
    extension::{has_cpu_kernels, run},
    operation::Operation,
    ops::{self, for_mode_of, row_or_zeros},
    plain,
    tensors::tensor_from,
};

/// How far each training batch moves the running moments, as in PyTorch.
const MOMENTUM: f32 = 0.1;

/// Standardises each row, then gives `activation(gain * row + bias)`.
#[derive(Module, Debug)]
pub struct LayerNorm {
    /// `[width]`.
    pub gain: Param<Tensor<1>>,
    /// `[width]`.
    pub bias: Param<Tensor<1>>,
}

impl LayerNorm {
    /// With gains of 1 and biases of 0.
    pub fn new(width: usize, init: &mut Init) -> Self {
        Self { gain: init.constant(width, 1.0), bias: init.constant(width, 0.0) }
    }

    /// See [`ops::layer_norm`].
    #[track_caller]
    pub fn forward(&self, x: Tensor<2>, activation: Activation) -> Tensor<2> {
        ops::layer_norm(x, self.gain.val(), self.bias.val(), activation)
    }
}

/// Standardises each column, then gives `activation(gain * column + bias)`.
///
/// Training takes the batch's moments, and keeps a running mean of them. Evaluation takes that, so
/// that a row does not depend on the others. A batch of one row does too.
#[derive(Module, Debug)]
pub struct BatchNorm {
    /// `[width]`.
    pub gain: Param<Tensor<1>>,
    /// `[width]`.
    pub bias: Param<Tensor<1>>,
    /// `[2, width]`: the means, and the variances.
    pub running: RunningState<Tensor<2>>,
}

impl BatchNorm {
    /// With gains of 1 and biases of 0.
    pub fn new(width: usize, init: &mut Init) -> Self {
        let LayerNorm { gain, bias } = LayerNorm::new(width, init);
        let moments = [0.0, 1.0].map(|value| Tensor::full([1, width], value, &init.device));
        // burn would draw the id at random, and save it.
        let id = init.rng.random::<u64>().into();
        Self { gain, bias, running: RunningState::with_id(id, Tensor::cat(moments.into(), 0)) }
    }

    /// A row for each of `x`.
    #[track_caller]
    pub fn forward(&self, x: Tensor<2>, activation: Activation) -> Tensor<2> {
        let ([rows, width], device) = (x.dims(), x.device());
        let [gain, bias] =
            [&self.gain, &self.bias].map(|row| row_or_zeros(Some(row.val()), width, &x));
        let (activation, are_own) =
            (for_mode_of(&gain, activation), device.is_autodiff() && rows > 1);
        if !has_cpu_kernels(&x) {
            let own = are_own.then(|| plain::column_moments(x.clone()));
            own.iter().for_each(|own| self.follow(own.clone().detach(), rows));
            let moments = own.unwrap_or_else(|| self.running.value());
            return plain::batch_norm(x, moments, [gain, bias], activation);
        }
        let own = are_own.then(|| cpu::column_moments(&x)).flatten();
        own.iter().for_each(|own| self.follow(tensor_from(own.clone(), &device), rows));
        let moments = Arc::new(own.unwrap_or_else(|| {
            let (mut moments, running) =
                (Matrix::stale(2, width), self.running.value().into_data());
            moments.values_mut().iter_mut().zip(running.iter()).for_each(|(slot, x)| *slot = x);
            moments
        }));
        run(Operation::BatchNorm { moments, are_own, activation }, [x, gain, bias])
    }

    fn follow(&self, moments: Tensor<2>, rows: usize) {
        let shares = [[MOMENTUM], [MOMENTUM * rows as f32 / (rows - 1) as f32]];
        let shares = Tensor::<2>::from_floats(shares, &moments.device());
        self.running.update(self.running.value() * (1.0 - MOMENTUM) + moments * shares);
        // burn holds an update back until the same thread asks, but the next step may run on another.
        self.running.value_sync();
    }
}

/// Either way of standardising.
#[derive(Module, Debug)]
pub enum RowNorm {
    /// By row.
    Layer(LayerNorm),
    /// By column.
    Batch(BatchNorm),
}

impl RowNorm {
    /// Standardises `x`, and activates it.
    #[track_caller]
    pub fn forward(&self, x: Tensor<2>, activation: Activation) -> Tensor<2> {
        match self {
            Self::Layer(norm) => norm.forward(x, activation),
            Self::Batch(norm) => norm.forward(x, activation),
        }
    }
}
