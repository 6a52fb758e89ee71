//! The sparse product behind every aggregation, in the loader and in the model alike.
//!
//! Each output row is summed in vector registers, edge by edge in storage order, and stored once.
//! The instructions are chosen at run time.

use std::ops::Range;

use graphfeed_graph::memory;
use pulp::{Arch, Simd, WithSimd};

use crate::View;

/// AVX2 has 16 registers; the others hold the weight and a loaded value.
const MOST_ACCUMULATORS: usize = 13;
/// An input larger than this is unlikely to be in the cache, so its rows are prefetched.
const CACHED_VALUES: usize = 2 << 20;
const PREFETCH_EDGES: usize = 8;
const PREFETCH_VALUES: usize = 256;
/// Few enough that their own rows, prefetched first, are still in the cache after the product.
const JOINED_ROWS: usize = 8;

/// A sparse matrix in compressed rows.
#[derive(Clone, Copy, Debug)]
pub struct Sparse<'a> {
    /// Where each row's entries start, then where the last ends.
    pub offsets: &'a [u32],
    /// Each entry's column.
    pub columns: &'a [u32],
    /// Each entry's value, as a matrix of one column; 1 if absent.
    pub values: Option<View<'a>>,
    /// A factor for each row; 1 if absent.
    pub row_scales: Option<&'a [f32]>,
}

impl Sparse<'_> {
    /// Writes `rows` of the product with `x` to the start of each `stride` values of `out`.
    ///
    /// Panics if a row or column is out of range, or `out` is too short.
    pub fn multiply(self, rows: Range<usize>, x: View, out: &mut [f32], stride: usize) {
        Arch::new().dispatch(Product { sparse: self, rows, x, out, stride });
    }

    /// Writes `rows` of `[own, product + loop_weights * own]`, where `own(row)` is a row of `x`.
    pub fn join(
        self,
        rows: Range<usize>,
        x: View,
        own: impl Fn(usize) -> usize,
        loop_weights: Option<&[f32]>,
        out: &mut [f32],
    ) {
        let width = x.width();
        let pieces = out.chunks_mut((JOINED_ROWS * 2 * width).max(1));
        for (start, out) in rows.clone().step_by(JOINED_ROWS).zip(pieces) {
            let rows = start..rows.end.min(start + JOINED_ROWS);
            rows.clone().for_each(|row| {
                memory::prefetch_all(&x.row(own(row))[..width.min(PREFETCH_VALUES)])
            });
            self.multiply(rows.clone(), x, &mut out[width..], 2 * width);
            for (row, out) in rows.zip(out.chunks_exact_mut(2 * width)) {
                let (left, right) = out.split_at_mut(width);
                left.copy_from_slice(x.row(own(row)));
                if let Some(weights) = loop_weights {
                    add_scaled(right, weights[row], left);
                }
            }
        }
    }
}

/// `out += weight * x`.
#[inline(always)]
pub fn add_scaled(out: &mut [f32], weight: f32, x: &[f32]) {
    out.iter_mut().zip(x).for_each(|(out, x)| *out += weight * x);
}

struct Product<'a> {
    sparse: Sparse<'a>,
    rows: Range<usize>,
    x: View<'a>,
    out: &'a mut [f32],
    stride: usize,
}

impl WithSimd for Product<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        if self.x.width() < S::F32_LANES { self.run_scalar() } else { self.run(simd) }
    }
}

impl Product<'_> {
    #[inline(never)]
    fn run_scalar(self) {
        self.run(pulp::Scalar::new());
    }

    /// Splits the width into equal strips that each fit the registers.
    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let (width, lanes) = (self.x.width(), S::F32_LANES);
        let vectors = width.div_ceil(lanes);
        let strip = vectors.div_ceil(vectors.div_ceil(MOST_ACCUMULATORS).max(1)).max(1) * lanes;
        for (index, row) in self.rows.clone().enumerate() {
            let out = &mut self.out[index * self.stride..][..width];
            for start in (0..width).step_by(strip) {
                // A last strip narrower than a vector reaches back, and computes some values twice.
                let (start, end) = (start.min(width - lanes), width.min(start + strip));
                let out = &mut out[start..end];
                macro_rules! with_accumulators {
                    ($($n:literal)*) => {
                        match out.len().div_ceil(lanes) {
                            $($n => sum_strip::<S, $n>(simd, &self.sparse, row, self.x, start, out),)*
                            _ => unreachable!("a strip has 1 to {MOST_ACCUMULATORS} vectors"),
                        }
                    };
                }
                with_accumulators!(1 2 3 4 5 6 7 8 9 10 11 12 13);
            }
        }
    }
}

/// The last of the `N` vectors ends where `out` does, overlapping the one before it if need be.
#[inline(always)]
fn sum_strip<S: Simd, const N: usize>(
    simd: S,
    sparse: &Sparse,
    row: usize,
    x: View,
    start: usize,
    out: &mut [f32],
) {
    let (lanes, len) = (S::F32_LANES, out.len());
    assert!(len >= lanes && len > (N - 1) * lanes);
    let place = |vector: usize| if vector + 1 < N { vector * lanes } else { len - lanes };
    let (values, stride) = (x.span(), x.stride());
    let prefetched =
        if start == 0 && values.len() > CACHED_VALUES { x.width().min(PREFETCH_VALUES) } else { 0 };
    let mut sums = [simd.splat_f32s(0.0); N];
    for edge in sparse.offsets[row] as usize..sparse.offsets[row + 1] as usize {
        if prefetched > 0
            && let Some(&ahead) = sparse.columns.get(edge + PREFETCH_EDGES)
        {
            memory::prefetch_all(&values[ahead as usize * stride..][..prefetched]);
        }
        let weight = simd
            .splat_f32s(sparse.values.map_or(1.0, |values| values.span()[edge * values.stride()]));
        let source = &values[sparse.columns[edge] as usize * stride + start..][..len];
        for (vector, sum) in sums.iter_mut().enumerate() {
            let loaded = S::as_simd_f32s(&source[place(vector)..][..lanes]).0[0];
            *sum = simd.mul_add_e_f32s(weight, loaded, *sum);
        }
    }
    let scale = simd.splat_f32s(sparse.row_scales.map_or(1.0, |scales| scales[row]));
    for (vector, sum) in sums.into_iter().enumerate() {
        S::as_mut_simd_f32s(&mut out[place(vector)..][..lanes]).0[0] = simd.mul_f32s(scale, sum);
    }
}
