use std::{cell::LazyCell, ops::Range};

use super::Activation;
use crate::{
    Matrix, View,
    matmul::{
        gemm,
        nonzeros::{self, Nonzeros},
    },
    parallel::{by_blocks, by_blocks_summing, by_rows, each_row},
    product::add_scaled,
};

/// Skipping a gradient's zeros means transposing the weights, at this many products for each.
const TRANSPOSING_COST: f32 = 32.0;

/// `activation(x weight + bias)`. Each block of rows is activated while it is still in the cache.
pub fn dense(x: View, weight: View, bias: &[f32], activation: Activation) -> Matrix {
    let (inner, outer) = (weight.rows(), weight.width());
    // Of `[x, Ax]`, only the first half keeps the zeros of the layer before.
    let is_sparse = |columns: &usize| nonzeros::cost(x.columns(columns / 2..*columns), outer) < 1.0;
    let sparse = [inner, inner / 2].into_iter().find(is_sparse).unwrap_or(0);
    by_blocks(x.rows(), outer, |rows, out| {
        let x = x.slice(rows.clone());
        gemm::multiply(x.columns(sparse..inner), weight.slice(sparse..inner), out);
        if sparse > 0 {
            Nonzeros::of(x.columns(0..sparse)).multiply_add(weight.slice(0..sparse), out);
        }
        each_row(
            rows,
            out,
            #[inline(always)]
            |row, out| activation.forward(row, out, bias),
        );
    })
}

/// The gradients of [`dense`]'s `x`, `weight` and `bias`. Of the first two, one that is not `needed`
/// has no meaning.
pub fn dense_backward(
    x: View,
    weight: View,
    activation: Activation,
    output: View,
    gradient: View,
    needed: [bool; 2],
) -> [Matrix; 3] {
    let (inner, outer) = (weight.rows(), weight.width());
    // ReLU zeroes the gradient wherever it zeroed the output.
    let by_gradient = match activation.relu {
        true => nonzeros::cost(output, inner) + TRANSPOSING_COST / x.rows().max(1) as f32,
        false => 1.0,
    };
    let by_input = nonzeros::cost(x, outer);
    let (skips_gradient, is_transposed) = (by_gradient < 1.0, by_gradient < by_input);
    let backward_weight = (needed[0] && skips_gradient).then(|| transposed(weight));

    let x_width = if needed[0] { inner } else { 0 };
    let (to_x, sums) =
        by_blocks_summing(x.rows(), x_width, (inner + 1) * outer, |rows, to_x, sums| {
            let (to_weight, to_bias) = sums.split_at_mut(inner * outer);
            let (x, mut before) = (x.slice(rows.clone()), Matrix::stale(rows.len(), outer));
            undo_activation(activation, rows, output, gradient, before.values_mut(), to_bias);
            let nonzeros = LazyCell::new(|| Nonzeros::of(before.view()));
            if let Some(weight) = &backward_weight {
                to_x.fill(0.0);
                nonzeros.multiply_add(weight.view(), to_x);
            } else if needed[0] {
                gemm::multiply(before.view(), gemm::transposed(weight), to_x);
            }
            match needed[1] {
                true if is_transposed => nonzeros.transposed_multiply_add(x, to_weight),
                true if by_input < 1.0 => {
                    Nonzeros::of(x).transposed_multiply_add(before.view(), to_weight)
                }
                true => gemm::multiply_add(gemm::transposed(x), before.view(), to_weight),
                false => {}
            }
        });
    let to_bias = Matrix::from_row(&sums.values()[inner * outer..]);
    let to_weight = match is_transposed {
        true => transposed(sums.reshaped(outer, inner).view()),
        false => sums.reshaped(inner, outer),
    };
    [to_x, to_weight, to_bias]
}

/// Goes in narrow bands of columns, so that the lines being written stay in the cache.
fn transposed(matrix: View) -> Matrix {
    const BAND: usize = 8;
    let rows = matrix.rows();
    by_blocks(matrix.width(), rows, |columns, out| {
        for (start, out) in columns.clone().step_by(BAND).zip(out.chunks_mut(BAND * rows)) {
            for row in 0..rows {
                let values = &matrix.row(row)[start..columns.end.min(start + BAND)];
                values
                    .iter()
                    .enumerate()
                    .for_each(|(column, &value)| out[column * rows + row] = value);
            }
        }
    })
}

/// `activation(x + bias)`.
pub fn activate(x: View, bias: &[f32], activation: Activation) -> Matrix {
    by_rows(
        x.rows(),
        x.width(),
        #[inline(always)]
        |row, out| {
            out.copy_from_slice(x.row(row));
            activation.forward(row, out, bias);
        },
    )
}

/// The gradients of [`activate`]'s `x` and `bias`.
pub fn activate_backward(activation: Activation, output: View, gradient: View) -> [Matrix; 2] {
    let width = output.width();
    by_blocks_summing(output.rows(), width, width, |rows, to_x, to_bias| {
        undo_activation(activation, rows, output, gradient, to_x, to_bias);
    })
    .into()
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
