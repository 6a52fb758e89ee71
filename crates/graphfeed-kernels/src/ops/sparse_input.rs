//! [`dense`](super::dense) and dropout for an input that is held as its nonzeros.

use super::{Activation, activate_backward};
use crate::{
    Matrix, Operand, Precision, SparseRows, View,
    parallel::{by_blocks, by_blocks_summing, each_row},
    product::add_scaled,
};

/// The blocks of `weight` that each have a row for every column of `x`.
fn blocks<'a>(x: &SparseRows, weight: View<'a>) -> impl Iterator<Item = View<'a>> {
    let inner = x.width();
    (0..weight.rows()).step_by(inner.max(1)).map(move |start| weight.slice(start..start + inner))
}

/// `activation(x weight + bias)`, in `precision`. The products of `x`'s shift join the bias.
pub fn sparse_dense(
    x: &SparseRows,
    weight: View,
    bias: &[f32],
    activation: Activation,
    precision: Precision,
) -> Matrix {
    let (width, outer, mut bias) = (weight.width(), bias.len(), bias.to_vec());
    if let Some(shift) = x.shift() {
        for (block, bias) in blocks(x, weight).zip(bias.chunks_mut(width.max(1))) {
            let add = |rows: std::ops::Range<usize>, _: &mut [f32], sums: &mut [f32]| {
                rows.for_each(|row| add_scaled(sums, shift[row], block.row(row)));
            };
            let (_, sums) = by_blocks_summing([block.rows(), 0], Precision::F32, width, &add);
            add_scaled(bias, 1.0, sums.values());
        }
    }
    by_blocks([x.rows(), outer], precision, &|rows, out| {
        for (index, block) in blocks(x, weight).enumerate() {
            let out = &mut out[index * width..];
            x.by_row().times_in_place(block).write(rows.clone(), out, outer);
        }
        activation.forward_block(rows, out, &bias);
    })
}

/// The dropout of `activation` on the entries of `x`. Its shift stays, so that it stays sparse.
pub fn sparse_dropout(x: &SparseRows, activation: Activation) -> SparseRows {
    x.changed(|row, columns, values| {
        activation.mask_columns(row, columns.iter().map(|&column| column as usize).zip(values));
    })
}

/// The gradients of [`sparse_dense`]'s `weight`, which has this `shape`, and of its `bias`.
pub fn sparse_dense_backward(
    x: &SparseRows,
    shape @ [_, width]: [usize; 2],
    activation: Activation,
    output: Operand,
    gradient: Operand,
) -> [Matrix; 2] {
    let [before, to_bias] = activate_backward(activation, output, gradient);
    let (by_column, before, inner) = (x.by_column(), before.operand(), x.width());
    let to_weight = by_blocks(shape, Precision::F32, &|rows, out| {
        for block in rows.start / inner..rows.end.div_ceil(inner) {
            let (first, columns) = (block * inner, block * width..(block + 1) * width);
            let own = rows.start.max(first) - first..rows.end.min(first + inner) - first;
            let out = &mut out[(first + own.start - rows.start) * width..][..own.len() * width];
            let product = by_column.times_in_place(before.columns(columns.clone()));
            product.write(own.clone(), out, width);
            if let Some(shift) = x.shift() {
                let sums = &to_bias.values()[columns];
                each_row(
                    own,
                    out,
                    #[inline(always)]
                    |row, out| add_scaled(out, shift[row], sums),
                );
            }
        }
    });
    [to_weight, to_bias]
}
