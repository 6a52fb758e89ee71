//! The product for a dense matrix whose rows are each read many times, as in a cluster batch.
//!
//! The matrix is copied into narrow strips of columns. A strip of the rows that a part reads fits
//! the cache where the whole rows would not, and its vectors are aligned.

use pulp::{Simd, WithSimd};

use super::sparse::Task;
use crate::{
    Buffer, Operand, View, memory,
    precision::{Float, widen},
    simd::{arch, store},
    view::with_view,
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
    /// Of the rows `ids` of `x`, or else of all.
    pub fn if_faster(reads: usize, x: Operand, ids: Option<&[u32]>) -> Option<Self> {
        let (rows, width) = (ids.map_or(x.rows(), <[u32]>::len), x.width());
        let pays = reads >= LEAST_READS * rows && (1..=MOST_VALUES).contains(&(rows * width));
        let values =
            pays.then(|| with_view!(x = x, arch().dispatch(Cut { rows, x, ids }))).flatten()?;
        Some(Self { values, rows, width })
    }
}

/// The first column of each strip.
fn starts(width: usize, strip: usize) -> impl Iterator<Item = usize> {
    (0..width).step_by(strip).map(move |start| start.min(width - strip))
}

struct Cut<'a, T> {
    rows: usize,
    x: View<'a, T>,
    ids: Option<&'a [u32]>,
}

impl<T: Float> WithSimd for Cut<'_, T> {
    type Output = Option<Buffer<f32>>;

    #[inline(always)]
    fn with_simd<S: Simd>(self, _: S) -> Self::Output {
        let (Self { rows, x, ids }, strip) = (self, VECTORS * S::F32_LANES);
        let (width, row) =
            (x.width(), |row: usize| x.row(ids.map_or(row, |ids| ids[row] as usize)));
        let mut buffer =
            (width >= 2 * strip).then(|| Buffer::stale(width.div_ceil(strip) * rows * strip))?;
        let values = &mut *buffer;
        for index in 0..rows {
            let (row, ahead) = (row(index), row((index + PREFETCH_ROWS).min(rows - 1)));
            for (start, out) in starts(width, strip).zip(values.chunks_exact_mut(rows * strip)) {
                memory::prefetch_all(&ahead[start..][..strip]);
                widen(&row[start..][..strip], &mut out[index * strip..][..strip]);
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
