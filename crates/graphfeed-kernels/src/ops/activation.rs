use std::ops::Range;

use super::noise::{Noise, key_of_next_use};
use crate::{
    Matrix, Operand,
    parallel::{by_blocks, by_blocks_summing, each_row},
    precision::Float,
    product::add_scaled,
    value_at,
    view::with_view,
};

/// What follows a layer's linear part, in the same pass over memory: ReLU, then dropout.
///
/// As with burn's own dropout, none is applied unless the layer is on an autodiff device.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Activation {
    /// Whether negative values become 0.
    pub relu: bool,
    /// A value is dropped if its random number is below this.
    pub threshold: u32,
    /// Makes up for the dropped values.
    pub scale: f32,
    /// What the random numbers are hashed from.
    pub key: u64,
}

impl Activation {
    /// Leaves the values as they are.
    pub const NONE: Self = Self { relu: false, threshold: 0, scale: 1.0, key: 0 };
    /// Sets negative values to 0.
    pub const RELU: Self = Self { relu: true, ..Self::NONE };

    /// Also zeroes each value with the chance `rate`, and scales the rest by `1 / (1 - rate)`.
    ///
    /// Each call takes the next mask of `noise`. Panics unless `rate` is from 0 to 1.
    pub fn with_dropout(self, rate: f64, noise: Noise) -> Self {
        assert!((0.0..=1.0).contains(&rate), "the dropout rate is {rate}, but must be from 0 to 1");
        let Some(key) = noise.next_key(rate > 0.0) else { return self };
        let scale = if rate < 1.0 { (1.0 - rate).recip() as f32 } else { 0.0 };
        Self { threshold: (rate * 2f64.powi(32)) as u32, scale, key, ..self }
    }

    /// The same with another mask, for one of several tensors that a layer makes.
    pub fn for_tensor(self, index: usize) -> Self {
        Self { key: value_at(self.key, !(index as u64)), ..self }
    }

    /// What an operation applies. With a layer's noise, that has another mask at each use after the first.
    pub fn next_use(self) -> Self {
        if self.drops() { Self { key: key_of_next_use(self.key), ..self } } else { self }
    }

    /// Whether there is any dropout.
    pub fn drops(self) -> bool {
        self.threshold > 0
    }

    /// Multiplies row number `row` by its dropout mask.
    #[inline(always)]
    pub fn mask(self, row: usize, values: &mut [f32]) {
        self.mask_columns(row, values.iter_mut().enumerate());
    }

    /// Each value's random number is a hash of its place, in 32 bits so that it vectorises.
    #[inline(always)]
    pub(crate) fn mask_columns<'a>(
        self,
        row: usize,
        values: impl Iterator<Item = (usize, &'a mut f32)>,
    ) {
        if !self.drops() {
            return;
        }
        let start = value_at(self.key, row as u64) as u32;
        for (column, value) in values {
            let bits = start.wrapping_add((column as u32).wrapping_mul(0x9e37_79b9));
            let bits = (bits ^ (bits >> 16)).wrapping_mul(0x21f0_aaad);
            let bits = (bits ^ (bits >> 15)).wrapping_mul(0x735a_2d97);
            *value *= if bits >= self.threshold { self.scale } else { 0.0 };
        }
    }

    /// Adds `bias` to a row and activates it. A NaN stays one, so that divergence reaches the loss.
    #[inline(always)]
    pub(crate) fn forward(self, row: usize, values: &mut [f32], bias: &[f32]) {
        let floor = if self.relu { 0.0 } else { f32::NEG_INFINITY };
        for (value, bias) in values.iter_mut().zip(bias) {
            let sum = *value + bias;
            *value = if sum < floor { floor } else { sum };
        }
        self.mask(row, values);
    }

    /// As [`forward`](Self::forward), for these rows.
    pub(crate) fn forward_block(self, rows: Range<usize>, values: &mut [f32], bias: &[f32]) {
        each_row(
            rows,
            values,
            #[inline(always)]
            |row, values| self.forward(row, values, bias),
        );
    }

    /// Turns a row's gradient into that before the activation. After ReLU, the output shows what was kept.
    #[inline(always)]
    fn backward(self, row: usize, output: &[impl Float], gradient: &mut [f32]) {
        if !self.relu {
            return self.mask(row, gradient);
        }
        for (gradient, output) in gradient.iter_mut().zip(output) {
            *gradient *= if output.widened() > 0.0 { self.scale } else { 0.0 };
        }
    }
}

/// `activation(x + bias)`.
pub fn activate(x: Operand, bias: &[f32], activation: Activation) -> Matrix {
    by_blocks([x.rows(), x.width()], x.precision(), &|rows, out| {
        each_row(
            rows,
            out,
            #[inline(always)]
            |row, out| {
                x.copy_row(row, out);
                activation.forward(row, out, bias);
            },
        );
    })
}

/// The gradients of [`activate`]'s `x` and `bias`.
pub fn activate_backward(
    activation: Activation,
    output: Operand,
    gradient: Operand,
) -> [Matrix; 2] {
    let shape @ [_, width] = [output.rows(), output.width()];
    by_blocks_summing(shape, output.precision(), width, &|rows, to_x, to_bias| {
        undo_activation(activation, rows, output, gradient, to_x, to_bias);
    })
    .into()
}

/// `gradient`, times `slope` wherever `x` is negative. With `x` as its own gradient, that is leaky ReLU.
pub fn leak(x: Operand, slope: f32, gradient: Operand) -> Matrix {
    by_blocks([x.rows(), x.width()], x.precision(), &|rows, out| {
        let blocks = [x, gradient].map(|values| values.slice(rows.clone()).widened());
        let [x, gradient] = blocks.each_ref().map(|block| block.view());
        for (row, out) in out.chunks_exact_mut(x.width()).enumerate() {
            for (out, (x, value)) in out.iter_mut().zip(x.row(row).iter().zip(gradient.row(row))) {
                *out = value * [1.0, slope][usize::from(*x < 0.0)];
            }
        }
    })
}

/// Writes the gradient before the activation to `out`, and adds its rows to `to_bias`.
pub(super) fn undo_activation(
    activation: Activation,
    rows: Range<usize>,
    output: Operand,
    gradient: Operand,
    out: &mut [f32],
    to_bias: &mut [f32],
) {
    each_row(
        rows,
        out,
        #[inline(always)]
        |row, out| {
            gradient.copy_row(row, out);
            with_view!(output = output, activation.backward(row, output.row(row), out));
            add_scaled(to_bias, 1.0, out);
        },
    );
}
