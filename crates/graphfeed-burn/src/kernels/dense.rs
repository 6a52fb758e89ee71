use std::ops::Range;

use graphfeed_sample::{Matrix, View, product::add_scaled};

use super::{Kernel, by_blocks, by_blocks_summing, each_row, gemm, matrix_of};
use crate::Activation;

/// `activation(x weight + bias)`. Each block of rows is activated while it is still in the cache.
#[derive(Debug)]
pub(crate) struct Dense(pub Activation);

impl Kernel for Dense {
    fn forward(&self, inputs: &[View]) -> Matrix {
        let (x, weight, bias) = (inputs[0], inputs[1], inputs[2].row(0));
        by_blocks(x.rows(), weight.width(), |rows, out| {
            gemm::multiply(x.slice(rows.clone()), weight, out);
            each_row(
                rows,
                out,
                #[inline(always)]
                |row, out| self.0.forward(row, out, bias),
            );
        })
    }

    fn backward(
        &self,
        inputs: &[View],
        output: View,
        gradient: View,
        needed: &[bool],
    ) -> Vec<Option<Matrix>> {
        let (x, weight) = (inputs[0], inputs[1]);
        let (inner, outer) = (weight.rows(), weight.width());
        let x_width = if needed[0] { inner } else { 0 };
        let (to_x, sums) =
            by_blocks_summing(x.rows(), x_width, (inner + 1) * outer, |rows, to_x, sums| {
                let (to_weight, to_bias) = sums.split_at_mut(inner * outer);
                let mut before = Matrix::stale(rows.len(), outer);
                undo_activation(
                    self.0,
                    rows.clone(),
                    output,
                    gradient,
                    before.values_mut(),
                    to_bias,
                );
                if needed[0] {
                    gemm::multiply(before.view(), gemm::transposed(weight), to_x);
                }
                if needed[1] {
                    gemm::multiply_add(gemm::transposed(x.slice(rows)), before.view(), to_weight);
                }
            });
        let (to_weight, to_bias) = sums.split_at(inner * outer);
        vec![
            Some(to_x),
            Some(matrix_of(to_weight, inner, outer)),
            Some(matrix_of(to_bias, 1, outer)),
        ]
    }
}

/// `activation(x + bias)`.
#[derive(Debug)]
pub(crate) struct Activate(pub Activation);

impl Kernel for Activate {
    fn forward(&self, inputs: &[View]) -> Matrix {
        let (x, bias) = (inputs[0], inputs[1].row(0));
        by_blocks(x.rows(), x.width(), |rows, out| {
            each_row(
                rows,
                out,
                #[inline(always)]
                |row, out| {
                    out.copy_from_slice(x.row(row));
                    self.0.forward(row, out, bias);
                },
            );
        })
    }

    fn backward(
        &self,
        _: &[View],
        output: View,
        gradient: View,
        _: &[bool],
    ) -> Vec<Option<Matrix>> {
        let width = output.width();
        let (to_x, to_bias) =
            by_blocks_summing(output.rows(), width, width, |rows, to_x, to_bias| {
                undo_activation(self.0, rows, output, gradient, to_x, to_bias);
            });
        vec![Some(to_x), Some(matrix_of(&to_bias, 1, width))]
    }
}

/// Writes the gradient before the activation to `out`, and adds its rows to `to_bias`.
pub(super) fn undo_activation(
    activation: Activation,
    rows: Range<usize>,
    output: View,
    gradient: View,
    out: &mut [f32],
    to_bias: &mut [f32],
) {
    each_row(
        rows,
        out,
        #[inline(always)]
        |row, out| {
            activation.backward(row, output.row(row), gradient.row(row), out);
            add_scaled(to_bias, 1.0, out);
        },
    );
}
