//! Operations on per-edge values, which have a row for each edge and a column for each head.
//!
//! `order` gives, for each entry of `by_source`, its edge.

use std::ops::Range;

use rayon::prelude::*;

use super::sum;
use crate::{
    Matrix, Operand, Precision, View,
    parallel::{by_blocks, by_rows, each_row, even_block, in_parallel},
    product::Sparse,
    simd::sum_pairs,
};

/// Per-edge values that `fill(destination, its edges, their values)` writes, in parallel.
pub(super) fn by_destination(
    edges: Sparse,
    heads: usize,
    fill: impl Fn(usize, Range<usize>, &mut [f32]) + Sync,
) -> Matrix {
    let (offsets, destinations) = (edges.offsets, edges.rows());
    let (mut matrix, block) = (Matrix::stale(edges.columns.len(), heads), even_block(destinations));
    let mut rest = matrix.values_mut();
    let split = |start: usize| {
        let rows = start..destinations.min(start + block);
        let len = (offsets[rows.end] - offsets[start]) as usize * heads;
        (rows, rest.split_off_mut(..len).unwrap_or_default())
    };
    let blocks: Vec<_> = (0..destinations).step_by(block).map(split).collect();
    let fill_block = |(rows, mut rest): (Range<usize>, &mut [f32])| {
        for row in rows {
            let range = edges.range(row);
            fill(row, range.clone(), rest.split_off_mut(..range.len() * heads).unwrap_or_default());
        }
    };
    in_parallel(|| blocks.into_par_iter().for_each(fill_block));
    matrix
}

/// For each edge, its source's row of `sources` plus its destination's row of `destinations`.
pub fn edge_sum(edges: Sparse, sources: View, destinations: View) -> Matrix {
    let heads = sources.width();
    by_destination(edges, heads, |row, range, out| {
        for (&source, out) in edges.columns[range].iter().zip(out.chunks_exact_mut(heads.max(1))) {
            let ends = sources.row(source as usize).iter().zip(destinations.row(row));
            out.iter_mut().zip(ends).for_each(|(out, (from, to))| *out = from + to);
        }
    })
}

/// The gradients of [`edge_sum`]'s `sources` and `destinations`.
pub fn edge_sum_backward(
    edges: Sparse,
    by_source: Sparse,
    order: &[u32],
    gradient: Operand,
) -> [Matrix; 2] {
    let in_order = Vec::from_iter(0..order.len() as u32);
    [Sparse { columns: order, ..by_source }, Sparse { columns: &in_order, ..edges }]
        .map(|edges_of_each| sum(edges_of_each, gradient))
}

/// Softmax over the edges into each destination, head by head.
pub fn edge_softmax(edges: Sparse, scores: View) -> Matrix {
    let heads = scores.width();
    by_destination(edges, heads, |_, range, out| {
        for head in 0..heads.min(out.len()) {
            let scores = range.clone().map(|edge| scores.row(edge)[head]);
            let (largest, mut total) = (scores.clone().fold(f32::NEG_INFINITY, f32::max), 0.0);
            for (out, score) in out[head..].iter_mut().step_by(heads).zip(scores) {
                *out = (score - largest).exp();
                total += *out;
            }
            out[head..].iter_mut().step_by(heads).for_each(|out| *out /= total);
        }
    })
}

/// The gradient of [`edge_softmax`]'s `scores`.
pub fn edge_softmax_backward(edges: Sparse, output: View, gradient: View) -> Matrix {
    let heads = output.width();
    by_destination(edges, heads, |_, range, out| {
        for head in 0..heads.min(out.len()) {
            let pairs =
                range.clone().map(|edge| (output.row(edge)[head], gradient.row(edge)[head]));
            let mean: f32 = pairs.clone().map(|(share, gradient)| share * gradient).sum();
            for (out, (share, gradient)) in out[head..].iter_mut().step_by(heads).zip(pairs) {
                *out = share * (gradient - mean);
            }
        }
    })
}

/// Aggregates `x` with `weights` in place of the edges' own. Each head weighs its share of the columns.
pub fn weighted_sum(edges: Sparse, x: Operand, weights: View) -> Matrix {
    let (heads, width) = (weights.width(), x.width());
    let share = width / heads;
    let of_head = |head: usize| {
        let values = Some(weights.columns(head..head + 1));
        Sparse { values, row_scales: None, ..edges }
            .times(x.columns(head * share..(head + 1) * share))
    };
    let products: Vec<_> = (0..heads).map(of_head).collect();
    by_blocks([edges.rows(), width], x.precision(), &|rows, out| {
        for (head, product) in products.iter().enumerate() {
            product.write(rows.clone(), &mut out[head * share..], width);
        }
    })
}

/// The gradient of [`weighted_sum`]'s `x`.
pub fn weighted_sum_to_x(
    by_source: Sparse,
    order: &[u32],
    weights: View,
    gradient: Operand,
) -> Matrix {
    let reordered = by_rows([order.len(), weights.width()], Precision::F32, |entry, out| {
        out.copy_from_slice(weights.row(order[entry] as usize))
    });
    weighted_sum(by_source, gradient, reordered.view())
}

/// The gradient of [`weighted_sum`]'s `weights`.
pub fn weighted_sum_to_weights(edges: Sparse, x: View, heads: usize, gradient: View) -> Matrix {
    let share = (x.width() / heads).max(1);
    by_destination(edges, heads, |row, range, out| {
        each_row(
            range,
            out,
            #[inline(always)]
            |edge, out| {
                out.fill(0.0);
                let source = x.row(edges.columns[edge] as usize);
                let shares = gradient.row(row).chunks_exact(share).zip(source.chunks_exact(share));
                for (out, (gradient, x)) in out.iter_mut().zip(shares) {
                    *out = sum_pairs(gradient, x, |gradient, x| gradient * x);
                }
            },
        );
    })
}
