//! The product for a dense matrix whose rows are each read many times, as in a cluster batch.
//!
//! The matrix is copied into narrow strips of columns. A strip of the rows that a part reads fits
//! the cache where the whole rows would not, and its vectors are aligned.

use pulp::{Simd, WithSimd};

use super::sparse::Task;
use crate::{
    Buffer, memory,
    simd::{arch, store},
};

/// The vectors in a strip's row. With AVX2, a part's rows then fit the first-level cache.
const VECTORS: usize = 4;
/// With fewer reads of each row, the copy costs more than it saves.
const LEAST_READS: usize = 16;
/// Strips are not prefetched, so they must stay within the last-level cache.
const MOST_VALUES: usize = 8 << 20;
const PREFETCH_ROWS: usize = 2;

pub(super) struct Strips {
    /// Strip after strip. The last ends where the rows do, so it may overlap the one before it.
    values: Buffer<f32>,
    rows: usize,
    width: usize,
}

impl Strips {
    pub fn if_faster<'a>(
        reads: usize,
        rows: usize,
        width: usize,
        row: impl Fn(usize) -> &'a [f32],
    ) -> Option<Self> {
        let pays = reads >= LEAST_READS * rows && (1..=MOST_VALUES).contains(&(rows * width));
        let values = pays.then(|| arch().dispatch(Cut { rows, width, row })).flatten()?;
        Some(Self { values, rows, width })
    }
}

/// The first column of each strip.
fn starts(width: usize, strip: usize) -> impl Iterator<Item = usize> {
    (0..width).step_by(strip).map(move |start| start.min(width - strip))
}

struct Cut<F> {
    rows: usize,
    width: usize,
    row: F,
}

impl<'a, F: Fn(usize) -> &'a [f32]> WithSimd for Cut<F> {
    type Output = Option<Buffer<f32>>;

    #[inline(always)]
    fn with_simd<S: Simd>(self, _: S) -> Self::Output {
        let (Self { rows, width, row }, strip) = (self, VECTORS * S::F32_LANES);
        let mut buffer =
            (width >= 2 * strip).then(|| Buffer::stale(width.div_ceil(strip) * rows * strip))?;
        let values = &mut *buffer;
        for index in 0..rows {
            let (row, ahead) = (row(index), row((index + PREFETCH_ROWS).min(rows - 1)));
            for (start, out) in starts(width, strip).zip(values.chunks_exact_mut(rows * strip)) {
                memory::prefetch_all(&ahead[start..][..strip]);
                out[index * strip..][..strip].copy_from_slice(&row[start..][..strip]);
            }
        }
        Some(buffer)
    }
}

impl WithSimd for Task<'_, &Strips> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self { sparse, rows, x, out, stride } = self;
        let strip = VECTORS * S::F32_LANES;
        let strips = S::as_simd_f32s(&x.values).0.as_chunks::<VECTORS>().0.chunks_exact(x.rows);
        for (start, sources) in starts(x.width, strip).zip(strips) {
            for (index, row) in rows.clone().enumerate() {
                let sums = sparse.sum_row(
                    simd,
                    row,
                    #[inline(always)]
                    |_, column| sources[column],
                );
                store::<S, VECTORS>(sums, &mut out[index * stride + start..][..strip]);
            }
        }
    }
}
