//! A product of which only some values are wanted: those where another matrix is not zero.
//!
//! The gradient of what ReLU and dropout have zeroed is never read, and that is three values in four.

use pulp::{Simd, WithSimd};

use super::{
    factors::{DEPTH, Factors},
    nonzeros::{Aligned, Nonzeros},
};
use crate::{Buffer, View, simd::arch};

/// The vectors of a left row that stay in registers while it meets the rows of a tile.
const VECTORS: usize = 8;

impl Nonzeros<'_> {
    /// `out = a bᵀ` where this matrix is not zero, and 0 elsewhere, on this thread.
    pub fn sample_product(&self, a: View, b: View, out: &mut [f32]) {
        arch().dispatch(Sampled { wanted: self, a, b, out });
    }
}

struct Sampled<'a> {
    wanted: &'a Nonzeros<'a>,
    a: View<'a>,
    b: View<'a>,
    out: &'a mut [f32],
}

impl WithSimd for Sampled<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self { wanted, a, b, out } = self;
        let (rows, width) = (a.rows(), b.rows());
        assert!(a.width() == b.width() && rows * width == out.len(), "the shapes do not fit");
        let mut factors = Factors { counts: vec![0; rows], entries: Buffer::stale(rows * DEPTH) };
        // Each wanted value is a vector of partial sums until all of its terms are in.
        let mut partials = Buffer::<S::f32s>::stale(rows * DEPTH);
        let zero = simd.splat_f32s(0.0);
        let mut tile = Aligned([[zero; VECTORS]; DEPTH]);
        out.fill(0.0);
        for first in (0..width).step_by(DEPTH) {
            let columns = first..width.min(first + DEPTH);
            wanted.list(columns.clone(), false, &mut factors);
            let count = factors.counts.iter().map(|&count| usize::from(count)).sum();
            let (entries, partials) = (&factors.entries[..count], &mut partials[..count]);
            partials.fill(zero);
            for start in (0..a.width()).step_by(VECTORS * S::F32_LANES) {
                for (vectors, column) in tile.0.iter_mut().zip(columns.clone()) {
                    *vectors = load_padded(simd, &b.row(column)[start..]);
                }
                let mut pairs = entries.iter().zip(partials.iter_mut());
                for (row, &count) in factors.counts.iter().enumerate() {
                    let own = load_padded(simd, &a.row(row)[start..]);
                    for (&[column, _], partial) in pairs.by_ref().take(count.into()) {
                        let other = &tile.0[column as usize % DEPTH];
                        let mut sums = [*partial, simd.mul_f32s(own[0], other[0])];
                        for at in 1..VECTORS {
                            let sum = &mut sums[(at + 1) % 2];
                            *sum = simd.mul_add_e_f32s(own[at], other[at], *sum);
                        }
                        *partial = simd.add_f32s(sums[0], sums[1]);
                    }
                }
            }
            let mut pairs = entries.iter().zip(partials.iter());
            for (out, &count) in out.chunks_exact_mut(width).zip(&factors.counts) {
                for (&[column, _], &partial) in pairs.by_ref().take(count.into()) {
                    out[first + column as usize] = simd.reduce_sum_f32s(partial);
                }
            }
        }
    }
}

/// The first values, and zeros if they are too few.
#[inline(always)]
fn load_padded<S: Simd>(simd: S, values: &[f32]) -> [S::f32s; VECTORS] {
    let (whole, rest) = S::as_simd_f32s(values);
    if let Some(vectors) = whole.first_chunk() {
        return *vectors;
    }
    let mut vectors = [simd.splat_f32s(0.0); VECTORS];
    for (at, vector) in vectors.iter_mut().enumerate() {
        if at < whole.len() {
            *vector = whole[at];
        } else if at == whole.len() && !rest.is_empty() {
            *vector = simd.partial_load_f32s(rest);
        }
    }
    vectors
}
