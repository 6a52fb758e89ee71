//! The product that reads the dense matrix where it lies, a whole row at a time.

use pulp::{Simd, WithSimd};

use super::sparse::{Sparse, Task};
use crate::{
    View, memory,
    precision::Float,
    simd::{load, store, with_vectors},
};

/// AVX2 has 16 registers; the others hold the weight and a loaded value.
const MOST_ACCUMULATORS: usize = 13;
/// An input larger than this is unlikely to be in the cache, so its rows are prefetched.
const CACHED_VALUES: usize = 2 << 20;
const PREFETCH_EDGES: usize = 8;
pub(super) const PREFETCH_VALUES: usize = 256;

impl<T: Float> WithSimd for Task<'_, View<'_, T>> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        if self.x.width() < S::F32_LANES { self.run_scalar() } else { self.run(simd) }
    }
}

impl<T: Float> Task<'_, View<'_, T>> {
    #[inline(never)]
    fn run_scalar(self) {
        self.run(pulp::Scalar::new());
    }

    /// Splits the width into equal runs that each fit the registers.
    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let (width, lanes) = (self.x.width(), S::F32_LANES);
        let vectors = width.div_ceil(lanes);
        let run = vectors.div_ceil(vectors.div_ceil(MOST_ACCUMULATORS).max(1)).max(1) * lanes;
        for (index, row) in self.rows.clone().enumerate() {
            let out = &mut self.out[index * self.stride..][..width];
            for start in (0..width).step_by(run) {
                // A last run narrower than a vector reaches back, and computes some values twice.
                let (start, end) = (start.min(width - lanes), width.min(start + run));
                let out = &mut out[start..end];
                with_vectors!(
                    N = out.len().div_ceil(lanes),
                    [1 2 3 4 5 6 7 8 9 10 11 12 13],
                    sum_run::<S, N>(simd, &self.sparse, row, self.x, start, out)
                );
            }
        }
    }
}

#[inline(always)]
fn sum_run<S: Simd, const N: usize>(
    simd: S,
    sparse: &Sparse,
    row: usize,
    x: View<impl Float>,
    start: usize,
    out: &mut [f32],
) {
    let (values, stride, len) = (x.span(), x.stride(), out.len());
    let prefetched =
        if start == 0 && values.len() > CACHED_VALUES { x.width().min(PREFETCH_VALUES) } else { 0 };
    let sums = sparse.sum_row::<S, N>(
        simd,
        row,
        #[inline(always)]
        |entry, column| {
            if prefetched > 0
                && let Some(&ahead) = sparse.columns.get(entry + PREFETCH_EDGES)
            {
                memory::prefetch_all(&values[ahead as usize * stride..][..prefetched]);
            }
            load(simd, &values[column * stride + start..][..len])
        },
    );
    store::<S, N>(sums, out);
}
