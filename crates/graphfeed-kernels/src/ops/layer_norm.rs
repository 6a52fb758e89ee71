use super::{Activation, activation::undo_activation};
use crate::{
    Matrix, Operand,
    parallel::{by_blocks_summing, by_rows, each_row},
    simd::sum_pairs,
};

/// What [`layer_norm`] adds to the variance, as in PyTorch and burn.
pub const EPSILON: f32 = 1e-5;

/// A row's mean, and one over its deviation.
#[inline(always)]
fn moments(row: &[f32]) -> (f32, f32) {
    let mean = sum_pairs(row, row, |value, _| value) / row.len() as f32;
    let variance =
        sum_pairs(row, row, |value, _| (value - mean) * (value - mean)) / row.len() as f32;
    (mean, (variance + EPSILON).sqrt().recip())
}

/// `activation(gain * standardised(x) + bias)`, row by row.
pub fn layer_norm(x: Operand, gain: &[f32], bias: &[f32], activation: Activation) -> Matrix {
    by_rows(
        [x.rows(), x.width()],
        x.precision(),
        #[inline(always)]
        |row, out| {
            x.copy_row(row, out);
            let (mean, scale) = moments(out);
            out.iter_mut().zip(gain).for_each(|(out, gain)| *out = (*out - mean) * scale * gain);
            activation.forward(row, out, bias);
        },
    )
}

/// The gradients of [`layer_norm`]'s `x`, `gain` and `bias`.
pub fn layer_norm_backward(
    x: Operand,
    gain: &[f32],
    activation: Activation,
    output: Operand,
    gradient: Operand,
) -> [Matrix; 3] {
    let width = output.width();
    let (to_x, sums) =
        by_blocks_summing([x.rows(), width], x.precision(), 2 * width, &|rows, to_x, sums| {
            let (to_gain, to_bias) = sums.split_at_mut(width);
            undo_activation(activation, rows.clone(), output, gradient, to_x, to_bias);
            let x = x.slice(rows.clone()).widened();
            let x = x.view();
            each_row(
                0..rows.len(),
                to_x,
                #[inline(always)]
                |row, out| {
                    let x = x.row(row);
                    let (mean, scale) = moments(x);
                    for ((out, to_gain), (value, gain)) in
                        out.iter_mut().zip(&mut *to_gain).zip(x.iter().zip(gain))
                    {
                        *to_gain += *out * (value - mean) * scale;
                        *out *= gain;
                    }
                    let shift = sum_pairs(out, x, |out, _| out) / width as f32;
                    let slope =
                        sum_pairs(out, x, |out, value| out * (value - mean)) * scale * scale
                            / width as f32;
                    for (out, value) in out.iter_mut().zip(x) {
                        *out = (*out - shift - (value - mean) * slope) * scale;
                    }
                },
            );
        });
    let (to_gain, to_bias) = sums.values().split_at(width);
    [to_x, Matrix::from_row(to_gain), Matrix::from_row(to_bias)]
}
