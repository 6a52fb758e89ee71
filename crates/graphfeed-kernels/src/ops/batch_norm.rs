use std::ops::Range;

use super::{Activation, EPSILON, activation::undo_activation};
use crate::{
    Matrix, Operand, Precision, View,
    parallel::{by_blocks_summing, by_rows, each_row},
    simd::arch,
};

/// Two rows: each column's mean, and its variance about that.
pub fn column_moments(x: Operand) -> Matrix {
    let (width, count) = (x.width(), x.rows().max(1) as f32);
    let mut moments = Matrix::zeros(2, width);
    let (means, variances) = moments.values_mut().split_at_mut(width);
    let sums = sum_rows(x, means, |value, _| value);
    means.iter_mut().zip(sums.values()).for_each(|(mean, sum)| *mean = sum / count);
    let sums = sum_rows(x, means, |value, mean| (value - mean) * (value - mean));
    variances.iter_mut().zip(sums.values()).for_each(|(variance, sum)| *variance = sum / count);
    moments
}

/// Each column's sum of `term(value, the column's entry of others)`.
fn sum_rows(x: Operand, others: &[f32], term: impl Fn(f32, f32) -> f32 + Sync) -> Matrix {
    let add = |rows: Range<usize>, _: &mut [f32], sums: &mut [f32]| {
        let block = x.slice(rows.clone()).widened();
        let block = block.view();
        arch().dispatch(
            #[inline(always)]
            || {
                for row in 0..rows.len() {
                    let pairs = block.row(row).iter().zip(others);
                    sums.iter_mut().zip(pairs).for_each(|(sum, (&a, &b))| *sum += term(a, b));
                }
            },
        );
    };
    by_blocks_summing([x.rows(), 0], Precision::F32, x.width(), &add).1
}

fn inverse_deviations(moments: View) -> impl Iterator<Item = f32> {
    moments.row(1).iter().map(|variance| (variance + EPSILON).sqrt().recip())
}

/// `activation(gain * standardised(x) + bias)`, where each column is standardised by its `moments`.
pub fn batch_norm(
    x: Operand,
    moments: View,
    [gain, bias]: [&[f32]; 2],
    activation: Activation,
) -> Matrix {
    let scales = Vec::from_iter(inverse_deviations(moments).zip(gain).map(|(a, b)| a * b));
    by_rows(
        [x.rows(), x.width()],
        x.precision(),
        #[inline(always)]
        |row, out| {
            x.copy_row(row, out);
            let columns = moments.row(0).iter().zip(&scales);
            out.iter_mut()
                .zip(columns)
                .for_each(|(out, (mean, scale))| *out = (*out - mean) * scale);
            activation.forward(row, out, bias);
        },
    )
}

/// The gradients of [`batch_norm`]'s `x`, `gain` and `bias`. If the moments `are_own`, they are those
/// of `x` and move with it.
pub fn batch_norm_backward(
    x: Operand,
    (moments, are_own): (View, bool),
    gain: &[f32],
    activation: Activation,
    [output, gradient]: [Operand; 2],
) -> [Matrix; 3] {
    let (shape @ [count, width], means) = ([x.rows(), x.width()], moments.row(0));
    let (before, sums) = by_blocks_summing(shape, Precision::F32, 2 * width, &|rows, out, sums| {
        let (products, to_bias) = sums.split_at_mut(width);
        undo_activation(activation, rows.clone(), output, gradient, out, to_bias);
        let block = x.slice(rows.clone()).widened();
        let block = block.view();
        each_row(
            0..rows.len(),
            out,
            #[inline(always)]
            |row, out| {
                let centred = block.row(row).iter().zip(means).map(|(value, mean)| value - mean);
                let terms = out.iter().zip(centred);
                products.iter_mut().zip(terms).for_each(|(sum, (a, b))| *sum += a * b);
            },
        );
    });
    let (products, to_bias) = sums.values().split_at(width);
    let inverses = Vec::from_iter(inverse_deviations(moments));
    let share = if are_own { (count as f32).recip() } else { 0.0 };
    let each = |value: &dyn Fn(usize) -> f32| Vec::from_iter((0..width).map(value));
    let to_gain = each(&|at| products[at] * inverses[at]);
    let scales = each(&|at| gain[at] * inverses[at]);
    let slopes = each(&|at| share * to_gain[at] * inverses[at]);
    let before = before.view();
    let to_x = by_rows(
        shape,
        x.precision(),
        #[inline(always)]
        |row, out| {
            x.copy_row(row, out);
            for (out, (mean, slope)) in out.iter_mut().zip(means.iter().zip(&slopes)) {
                *out = (*out - mean) * slope;
            }
            let columns = to_bias.iter().zip(&scales);
            for ((out, before), (sum, scale)) in out.iter_mut().zip(before.row(row)).zip(columns) {
                *out = (before - (share * sum + *out)) * scale;
            }
        },
    );
    [to_x, Matrix::from_row(&to_gain), Matrix::from_row(to_bias)]
}
