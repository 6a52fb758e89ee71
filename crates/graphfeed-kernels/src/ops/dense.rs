//! A layer's product with its weights.
//!
//! If `weight` has several times as many rows as `x` has columns, each such block of it is
//! applied, and the products stand side by side.

use std::{ops::Range, sync::LazyLock};

use super::{Activation, activation::undo_activation};
use crate::{
    Matrix, Operand, Precision, View,
    matmul::{
        gemm,
        nonzeros::{self, Nonzeros},
        paired::{Left, Right},
    },
    matrix::rounded,
    parallel::{by_blocks, by_blocks_summing, by_rows},
    view::Widened,
};

/// Skipping a gradient's zeros means transposing the weights, at this many products for each.
const TRANSPOSING_COST: f32 = 32.0;

/// Where the gradient of an input is going to be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Needed {
    /// It may have any values.
    Nowhere,
    /// It may have any values where the input is zero, as ReLU ignores those.
    AtNonzeros,
    /// All of it.
    Everywhere,
}

/// The time of a product with `x` that has `outputs` columns, as a share of what it would take if
/// `x` had no zeros to skip.
pub fn product_cost(x: Operand, outputs: usize) -> f32 {
    if let Operand::F32(x) = x { nonzeros::cost(x, outputs) } else { 1.0 }
}

/// `activation(x weight + bias)`. Each block of rows is activated while it is still in the cache.
pub fn dense(x: Operand, weight: View, bias: &[f32], activation: Activation) -> Matrix {
    let weight = side_by_side(weight, x.width());
    let weight = weight.view();
    let (inner, outer) = (weight.rows(), weight.width());
    let activated = |multiply: &(dyn Fn(Range<usize>, &mut [f32]) + Sync)| {
        by_blocks([x.rows(), outer], x.precision(), &|rows, out| {
            multiply(rows.clone(), out);
            activation.forward_block(rows, out, bias);
        })
    };
    match x {
        Operand::F32(x) => {
            // Of `[x, Ax]`, only the first half keeps the zeros of the layer before.
            let is_sparse = |end: &usize| nonzeros::cost(x.columns(end / 2..*end), outer) < 1.0;
            let sparse = [inner, inner / 2].into_iter().find(is_sparse).unwrap_or(0);
            activated(&|rows, out| {
                let x = x.slice(rows);
                gemm::multiply(x.columns(sparse..inner), weight.slice(sparse..inner), out);
                if sparse > 0 {
                    Nonzeros::of(x.columns(0..sparse)).multiply_add(weight.slice(0..sparse), out);
                }
            })
        }
        Operand::Bf16(x) => {
            let weight = Right::rounding(weight);
            activated(&|rows, out| {
                out.fill(0.0);
                Left::of(x.slice(rows)).multiply_add(&weight, out);
            })
        }
    }
}

/// The gradients of [`dense`]'s `x`, `weight` and `bias`. They have a meaning only where they are `needed`.
pub fn dense_backward(
    x: Operand,
    weight: View,
    activation: Activation,
    output: Operand,
    gradient: Operand,
    needed: [Needed; 3],
) -> [Matrix; 3] {
    let (shape, weight) = ([weight.rows(), weight.width()], side_by_side(weight, x.width()));
    let (inner, outer) = (x.width(), weight.view().width());
    let plan = Plan::new(x, weight.view(), activation.relu.then_some(output), needed[0]);
    let [needs_x, needs_weight, needs_bias] = needed.map(|needed| needed != Needed::Nowhere);
    let to_x = [x.rows(), if needs_x { inner } else { 0 }];
    let (to_x, sums) =
        by_blocks_summing(to_x, x.precision(), (inner + 1) * outer, &|rows, to_x, sums| {
            let (to_weight, to_bias) = sums.split_at_mut(inner * outer);
            let before = if activation.relu || activation.drops() || needs_bias {
                let mut before = Matrix::stale(rows.len(), outer);
                let out = before.values_mut();
                undo_activation(activation, rows.clone(), output, gradient, out, to_bias);
                Widened::Owned(before)
            } else {
                gradient.slice(rows.clone()).widened()
            };
            let results = [needs_x.then_some(to_x), needs_weight.then_some(to_weight)];
            plan.multiply(rows, before.view(), results);
        });
    let to_bias = Matrix::from_row(&sums.values()[inner * outer..]);
    let to_weight = match plan {
        Plan::F32 { to_weight: Skipping::Gradient, .. } => {
            transposed(sums.reshaped(outer, inner).view())
        }
        _ => sums.reshaped(inner, outer),
    };
    [to_x, stacked(to_weight, shape), to_bias]
}

/// Whose zeros a backward product skips.
#[derive(Clone, Copy, PartialEq)]
enum Skipping {
    Nothing,
    /// For the weight's gradient, this gives its transpose.
    Gradient,
    Input,
}

impl Skipping {
    fn cheapest(by_gradient: f32, by_input: f32) -> Self {
        match by_gradient.min(by_input) {
            1.0.. => Self::Nothing,
            _ if by_gradient < by_input => Self::Gradient,
            _ => Self::Input,
        }
    }
}

/// How the two products of a backward pass are made, with the weight in the form that they take.
enum Plan<'a> {
    F32 { x: View<'a>, weight: Widened<'a>, to_x: Skipping, to_weight: Skipping },
    Bf16 { x: View<'a, half::bf16>, weight: Option<Right> },
}

impl<'a> Plan<'a> {
    /// ReLU zeroes the gradient wherever it zeroed its output, which is `rectified`.
    fn new(x: Operand<'a>, weight: View<'a>, rectified: Option<Operand>, needed: Needed) -> Self {
        let needs_x = needed != Needed::Nowhere;
        let x = match x {
            Operand::F32(x) => x,
            Operand::Bf16(x) => {
                let weight = needs_x.then(|| Right::rounding(transposed(weight).view()));
                return Self::Bf16 { x, weight };
            }
        };
        let by_gradient = rectified.map_or(1.0, |output| {
            product_cost(output, x.width()) + TRANSPOSING_COST / x.rows().max(1) as f32
        });
        let by_input = nonzeros::cost(x, weight.width());
        let sampling = if needed == Needed::AtNonzeros { by_input } else { 1.0 };
        let to_x = Skipping::cheapest(by_gradient, sampling);
        let weight = match needs_x && to_x == Skipping::Gradient {
            true => Widened::Owned(transposed(weight)),
            false => Widened::Borrowed(weight),
        };
        Self::F32 { x, weight, to_x, to_weight: Skipping::cheapest(by_gradient, by_input) }
    }

    /// Writes the gradient of these rows of `x`, and adds to that of the weight. The two run side by
    /// side, since there may be fewer groups of rows than cores.
    fn multiply(&self, rows: Range<usize>, gradient: View, outs: [Option<&mut [f32]>; 2]) {
        let [x_out, weight_out] = outs;
        match self {
            &Self::F32 { x, ref weight, to_x, to_weight } => {
                let (x, weight) = (x.slice(rows), weight.view());
                let of_gradient = LazyLock::new(|| Nonzeros::of(gradient));
                let of_x = LazyLock::new(|| Nonzeros::of(x));
                let for_x = |out: &mut [f32]| match to_x {
                    Skipping::Nothing => gemm::multiply(gradient, gemm::transposed(weight), out),
                    Skipping::Input => of_x.sample_product(gradient, weight, out),
                    Skipping::Gradient => {
                        out.fill(0.0);
                        of_gradient.multiply_add(weight, out);
                    }
                };
                let for_weight = |out: &mut [f32]| match to_weight {
                    Skipping::Nothing => gemm::multiply_add(gemm::transposed(x), gradient, out),
                    Skipping::Input => of_x.transposed_multiply_add(gradient, out),
                    Skipping::Gradient => of_gradient.transposed_multiply_add(x, out),
                };
                rayon::join(|| x_out.map(for_x), || weight_out.map(for_weight));
            }
            Self::Bf16 { x, weight } => {
                let values = rounded(gradient.span());
                let gradient = View::new(&values, rows.len(), gradient.width(), gradient.stride());
                let for_x = |(out, weight): (&mut [f32], &Right)| {
                    out.fill(0.0);
                    Left::of(gradient).multiply_add(weight, out);
                };
                let for_weight = |out: &mut [f32]| {
                    Left::transposed(x.slice(rows)).multiply_add(&Right::of(gradient), out);
                };
                rayon::join(
                    || x_out.zip(weight.as_ref()).map(for_x),
                    || weight_out.map(for_weight),
                );
            }
        }
    }
}

/// The blocks of `inner` rows, moved beside each other.
fn side_by_side(weight: View, inner: usize) -> Widened {
    if weight.rows() == inner {
        return Widened::Borrowed(weight);
    }
    let (blocks, width) = (weight.rows() / inner, weight.width());
    Widened::Owned(by_rows([inner, blocks * width], Precision::F32, |row, out| {
        for (block, out) in out.chunks_exact_mut(width).enumerate() {
            out.copy_from_slice(weight.row(block * inner + row));
        }
    }))
}

/// Undoes [`side_by_side`].
fn stacked(matrix: Matrix, shape @ [_, width]: [usize; 2]) -> Matrix {
    if matrix.shape() == shape {
        return matrix;
    }
    let (view, inner) = (matrix.view(), matrix.shape()[0]);
    by_rows(shape, Precision::F32, |row, out| {
        out.copy_from_slice(&view.row(row % inner)[row / inner * width..][..width]);
    })
}

/// Goes in narrow bands of columns, so that the lines being written stay in the cache.
fn transposed(matrix: View) -> Matrix {
    const BAND: usize = 8;
    let rows = matrix.rows();
    by_blocks([matrix.width(), rows], Precision::F32, &|columns, out| {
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
