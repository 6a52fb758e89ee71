//! Kernels on per-edge values, which have a row for each edge and a column for each head.

use std::{ops::Range, sync::Arc};

use graphfeed_kernels::{Matrix, View, product::Sparse};
use graphfeed_sample::LocalEdges;
use rayon::prelude::*;

use super::{Kernel, by_blocks, each_row, even_block, sparse::unweighted_product, sum_pairs};

/// Per-edge values that `fill(destination, its edges, their values)` writes, in parallel.
fn by_destination(
    edges: &LocalEdges,
    heads: usize,
    fill: impl Fn(usize, Range<usize>, &mut [f32]) + Sync,
) -> Matrix {
    let (offsets, destinations) = (edges.offsets(), edges.destinations());
    let (mut matrix, block) = (Matrix::stale(edges.edges(), heads), even_block(destinations));
    let mut rest = matrix.values_mut();
    let split = |start: usize| {
        let rows = start..destinations.min(start + block);
        let len = (offsets[rows.end] - offsets[start]) as usize * heads;
        (rows, rest.split_off_mut(..len).unwrap_or_default())
    };
    let blocks: Vec<_> = (0..destinations).step_by(block).map(split).collect();
    blocks.into_par_iter().for_each(|(rows, mut rest)| {
        for row in rows {
            let range = offsets[row] as usize..offsets[row + 1] as usize;
            fill(row, range.clone(), rest.split_off_mut(..range.len() * heads).unwrap_or_default());
        }
    });
    matrix
}

/// For each edge, its source's row of the first input plus its destination's row of the second.
#[derive(Debug)]
pub(crate) struct EdgeSum(pub Arc<LocalEdges>);

impl Kernel for EdgeSum {
    fn forward(&self, inputs: &[View]) -> Matrix {
        let (sources, heads) = (self.0.sources(), inputs[0].width());
        by_destination(&self.0, heads, |row, range, out| {
            for (source, out) in sources[range].iter().zip(out.chunks_exact_mut(heads.max(1))) {
                let ends = inputs[0].row(source.index()).iter().zip(inputs[1].row(row));
                out.iter_mut().zip(ends).for_each(|(out, (from, to))| *out = from + to);
            }
        })
    }

    fn backward(&self, _: &[View], _: View, gradient: View, _: &[bool]) -> Vec<Option<Matrix>> {
        let (by_source, in_order) = (self.0.by_source(), Vec::from_iter(0..self.0.edges() as u32));
        let groupings = [
            Sparse { columns: by_source.edges(), ..by_source.sparse() },
            Sparse { columns: &in_order, ..self.0.sparse() },
        ];
        groupings.map(|edges_of_each| Some(unweighted_product(edges_of_each, gradient))).into()
    }
}

/// Softmax over the edges into each destination, head by head.
#[derive(Debug)]
pub(crate) struct EdgeSoftmax(pub Arc<LocalEdges>);

impl Kernel for EdgeSoftmax {
    fn forward(&self, inputs: &[View]) -> Matrix {
        let (scores, heads) = (inputs[0], inputs[0].width());
        by_destination(&self.0, heads, |_, range, out| {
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

    fn backward(
        &self,
        _: &[View],
        output: View,
        gradient: View,
        _: &[bool],
    ) -> Vec<Option<Matrix>> {
        let heads = output.width();
        vec![Some(by_destination(&self.0, heads, |_, range, out| {
            for head in 0..heads.min(out.len()) {
                let pairs =
                    range.clone().map(|edge| (output.row(edge)[head], gradient.row(edge)[head]));
                let mean: f32 = pairs.clone().map(|(share, gradient)| share * gradient).sum();
                for (out, (share, gradient)) in out[head..].iter_mut().step_by(heads).zip(pairs) {
                    *out = share * (gradient - mean);
                }
            }
        }))]
    }
}

/// Aggregates the first input with the second as edge weights. Each head weighs its share of the columns.
#[derive(Debug)]
pub(crate) struct WeightedSum(pub Arc<LocalEdges>);

fn product_by_head(sparse: Sparse, weights: View, x: View) -> Matrix {
    let (heads, width) = (weights.width(), x.width());
    let share = width / heads;
    let of_head = |head: usize| {
        let values = Some(weights.columns(head..head + 1));
        Sparse { values, row_scales: None, ..sparse }
            .times(x.columns(head * share..(head + 1) * share))
    };
    let products: Vec<_> = (0..heads).map(of_head).collect();
    by_blocks(sparse.offsets.len() - 1, width, |rows, out| {
        for (head, product) in products.iter().enumerate() {
            product.write(rows.clone(), &mut out[head * share..], width);
        }
    })
}

impl Kernel for WeightedSum {
    fn forward(&self, inputs: &[View]) -> Matrix {
        product_by_head(self.0.sparse(), inputs[1], inputs[0])
    }

    fn backward(
        &self,
        inputs: &[View],
        _: View,
        gradient: View,
        needed: &[bool],
    ) -> Vec<Option<Matrix>> {
        let (x, weights, sources) = (inputs[0], inputs[1], self.0.sources());
        let (heads, share) = (weights.width(), (x.width() / weights.width()).max(1));
        let to_x = needed[0].then(|| {
            let (by_source, order) = (self.0.by_source(), self.0.by_source().edges());
            let reordered = by_blocks(order.len(), heads, |entries, out| {
                each_row(entries, out, |entry, out| {
                    out.copy_from_slice(weights.row(order[entry] as usize))
                });
            });
            product_by_head(by_source.sparse(), reordered.view(), gradient)
        });
        let to_weights = needed[1].then(|| {
            by_destination(&self.0, heads, |row, range, out| {
                each_row(
                    range,
                    out,
                    #[inline(always)]
                    |edge, out| {
                        out.fill(0.0);
                        let shares = gradient
                            .row(row)
                            .chunks_exact(share)
                            .zip(x.row(sources[edge].index()).chunks_exact(share));
                        for (out, (gradient, x)) in out.iter_mut().zip(shares) {
                            *out = sum_pairs(gradient, x, |gradient, x| gradient * x);
                        }
                    },
                );
            })
        });
        vec![to_x, to_weights]
    }
}
