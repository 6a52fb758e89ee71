use std::ops::Range;

use pulp::Simd;

use crate::View;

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

/// Some rows of `sparse` times `x`, to be written to the start of each `stride` values of `out`.
pub(super) struct Task<'a, X> {
    pub sparse: Sparse<'a>,
    pub rows: Range<usize>,
    pub x: X,
    pub out: &'a mut [f32],
    pub stride: usize,
}

impl Sparse<'_> {
    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.offsets.len() - 1
    }

    /// One row's range of entries. Panics if there is none such.
    #[inline(always)]
    pub fn range(&self, row: usize) -> Range<usize> {
        self.offsets[row] as usize..self.offsets[row + 1] as usize
    }

    /// The value of an entry of `row`, with that row's factor.
    #[inline(always)]
    pub(crate) fn value(&self, row: usize, entry: usize) -> f32 {
        self.values.map_or(1.0, |values| values.row(entry)[0])
            * self.row_scales.map_or(1.0, |scales| scales[row])
    }

    /// `N` vectors of one row of the product. `source` loads them for an entry and its column.
    #[inline(always)]
    pub(super) fn sum_row<S: Simd, const N: usize>(
        &self,
        simd: S,
        row: usize,
        source: impl Fn(usize, usize) -> [S::f32s; N],
    ) -> [S::f32s; N] {
        let range = self.range(row);
        let entries = range.clone().zip(&self.columns[range]);
        let mut sums = [simd.splat_f32s(0.0); N];
        if let Some((values, stride)) = self.values.map(|values| (values.span(), values.stride())) {
            for (entry, &column) in entries {
                let value = simd.splat_f32s(values[entry * stride]);
                for (sum, &vector) in sums.iter_mut().zip(&source(entry, column as usize)) {
                    *sum = simd.mul_add_e_f32s(value, vector, *sum);
                }
            }
        } else {
            for (entry, &column) in entries {
                for (sum, &vector) in sums.iter_mut().zip(&source(entry, column as usize)) {
                    *sum = simd.add_f32s(vector, *sum);
                }
            }
        }
        let scale = simd.splat_f32s(self.row_scales.map_or(1.0, |scales| scales[row]));
        for sum in &mut sums {
            *sum = simd.mul_f32s(scale, *sum);
        }
        sums
    }
}
