use graphfeed_sample::{Matrix, View};

use super::{
    Kernel, by_blocks, by_blocks_summing, dense::undo_activation, each_row, matrix_of, sum_pairs,
};
use crate::Activation;

/// Added to the variance, as in PyTorch and burn.
pub(crate) const EPSILON: f32 = 1e-5;

/// `activation(gain * standardised(x) + bias)`, row by row.
#[derive(Debug)]
pub(crate) struct LayerNorm(pub Activation);

/// A row's mean, and one over its deviation.
#[inline(always)]
fn moments(row: &[f32]) -> (f32, f32) {
    let mean = sum_pairs(row, row, |value, _| value) / row.len() as f32;
    let variance =
        sum_pairs(row, row, |value, _| (value - mean) * (value - mean)) / row.len() as f32;
    (mean, (variance + EPSILON).sqrt().recip())
}

impl Kernel for LayerNorm {
    fn forward(&self, inputs: &[View]) -> Matrix {
        let (x, gain, bias) = (inputs[0], inputs[1].row(0), inputs[2].row(0));
        by_blocks(x.rows(), x.width(), |rows, out| {
            each_row(
                rows,
                out,
                #[inline(always)]
                |row, out| {
                    let (mean, scale) = moments(x.row(row));
                    for (out, (value, gain)) in out.iter_mut().zip(x.row(row).iter().zip(gain)) {
                        *out = (value - mean) * scale * gain;
                    }
                    self.0.forward(row, out, bias);
                },
            );
        })
    }

    fn backward(
        &self,
        inputs: &[View],
        output: View,
        gradient: View,
        _: &[bool],
    ) -> Vec<Option<Matrix>> {
        let (x, gain, width) = (inputs[0], inputs[1].row(0), output.width());
        let (to_x, sums) = by_blocks_summing(x.rows(), width, 2 * width, |rows, to_x, sums| {
            let (to_gain, to_bias) = sums.split_at_mut(width);
            undo_activation(self.0, rows.clone(), output, gradient, to_x, to_bias);
            each_row(
                rows,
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
        vec![Some(to_x), Some(matrix_of(to_gain, 1, width)), Some(matrix_of(to_bias, 1, width))]
    }
}
