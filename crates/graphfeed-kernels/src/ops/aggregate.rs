//! Sums and maxima over each destination's sources.

use std::ops::Range;

use super::{Activation, activate_backward};
use crate::{
    Matrix, Operand, Precision, View,
    parallel::{by_blocks, by_rows, each_row},
    product::Sparse,
};

/// `Ax`, where `loops` weighs each destination's own row; or `[x, Ax]` for the destinations if `joined`.
pub fn aggregate(edges: Sparse, loops: Option<&[f32]>, joined: bool, x: Operand) -> Matrix {
    if joined { join(edges, loops, x) } else { fold(edges, loops, false, x, &|_, _| {}) }
}

/// The gradient of [`aggregate`]'s `x`.
pub fn aggregate_backward(
    by_source: Sparse,
    loops: Option<&[f32]>,
    joined: bool,
    gradient: Operand,
) -> Matrix {
    fold(by_source, loops, joined, gradient, &|_, _| {})
}

/// What is left of a layer that has multiplied first: `activation(Ax + bias)` or, if `joined`,
/// `activation(own + A messages + bias)` for `x = [own, messages]`.
pub fn combine(
    edges: Sparse,
    loops: Option<&[f32]>,
    joined: bool,
    x: Operand,
    bias: &[f32],
    activation: Activation,
) -> Matrix {
    fold(edges, loops, joined, x, &|rows, out| activation.forward_block(rows, out, bias))
}

/// The gradients of [`combine`]'s `x` and `bias`.
pub fn combine_backward(
    by_source: Sparse,
    loops: Option<&[f32]>,
    joined: bool,
    activation: Activation,
    output: Operand,
    gradient: Operand,
) -> [Matrix; 2] {
    let [before, to_bias] = activate_backward(activation, output, gradient);
    [aggregate(by_source, loops, joined, before.operand()), to_bias]
}

/// Those of `rows` that `x` has too. In a backward pass, the others are no destinations.
fn shared_rows(rows: &Range<usize>, x: Operand) -> Range<usize> {
    rows.start..x.rows().clamp(rows.start, rows.end)
}

/// `[x, Ax]`, with zeros for the rows that `x` lacks.
fn join(edges: Sparse, loops: Option<&[f32]>, x: Operand) -> Matrix {
    let (product, width) = (edges.times(x), x.width());
    by_blocks([edges.rows(), 2 * width], x.precision(), &|rows, out| {
        let shared = shared_rows(&rows, x);
        let (out, rest) = out.split_at_mut(shared.len() * 2 * width);
        product.join(shared.clone(), |row| row, loops, out);
        if !rest.is_empty() {
            rest.fill(0.0);
            product.write(shared.end..rows.end, &mut rest[width..], 2 * width);
        }
    })
}

/// Changes some rows of a result.
type Finish<'a> = &'a (dyn Fn(Range<usize>, &mut [f32]) + Sync);

/// `Ax` or, if `joined`, the left half of `x` plus `A` times its right half.
fn fold(edges: Sparse, loops: Option<&[f32]>, joined: bool, x: Operand, finish: Finish) -> Matrix {
    let width = x.width() / if joined { 2 } else { 1 };
    let sent = x.columns(x.width() - width..x.width());
    let product = edges.times(sent);
    by_blocks([edges.rows(), width], x.precision(), &|rows, out| {
        product.write(rows.clone(), out, width);
        let shared = shared_rows(&rows, x);
        each_row(
            shared.clone(),
            &mut out[..shared.len() * width],
            #[inline(always)]
            |row, out| {
                if joined {
                    x.add_row(row, 1.0, out);
                }
                if let Some(loops) = loops {
                    sent.add_row(row, loops[row], out);
                }
            },
        );
        finish(rows, out);
    })
}

/// The plain sum of each destination's sources, whatever the weights. Its gradient is the sum by source.
pub fn sum(edges: Sparse, x: Operand) -> Matrix {
    aggregate(Sparse { values: None, row_scales: None, ..edges }, None, false, x)
}

/// The largest of each destination's sources, column by column; 0 if it has none.
pub fn max(edges: Sparse, x: View) -> Matrix {
    by_rows(
        [edges.rows(), x.width()],
        Precision::F32,
        #[inline(always)]
        |row, out| {
            let sources = &edges.columns[edges.range(row)];
            out.fill(if sources.is_empty() { 0.0 } else { f32::NEG_INFINITY });
            for &source in sources {
                for (out, &value) in out.iter_mut().zip(x.row(source as usize)) {
                    *out = if value > *out || value.is_nan() { value } else { *out };
                }
            }
        },
    )
}

/// The gradient of [`max`]'s `x`. Sources that tie for the largest value share its gradient equally.
pub fn max_backward(
    edges: Sparse,
    by_source: Sparse,
    x: View,
    output: View,
    gradient: View,
) -> Matrix {
    let shares = by_rows(
        [output.rows(), x.width()],
        Precision::F32,
        #[inline(always)]
        |row, out| {
            out.fill(0.0);
            for &source in &edges.columns[edges.range(row)] {
                let pairs = x.row(source as usize).iter().zip(output.row(row));
                for (ties, (value, largest)) in out.iter_mut().zip(pairs) {
                    *ties += f32::from(value == largest);
                }
            }
            for (out, gradient) in out.iter_mut().zip(gradient.row(row)) {
                *out = gradient / out.max(1.0);
            }
        },
    );
    let shares = shares.view();
    by_rows(
        [x.rows(), x.width()],
        Precision::F32,
        #[inline(always)]
        |row, out| {
            out.fill(0.0);
            for &to in &by_source.columns[by_source.range(row)] {
                let won = output.row(to as usize).iter().zip(shares.row(to as usize));
                for ((out, value), (largest, &share)) in out.iter_mut().zip(x.row(row)).zip(won) {
                    *out += if value == largest { share } else { 0.0 };
                }
            }
        },
    )
}
