//! The sparse product behind every aggregation, in the loader and in the model alike.
//!
//! Each output row is summed in vector registers, edge by edge in storage order, and stored once.
//! So every way of reading the dense operand gives the same bits. The instructions are chosen at
//! run time.

mod blocks;
mod rows;
mod sparse;
mod strips;

use std::ops::Range;

pub use sparse::Sparse;
use sparse::Task;
use strips::Strips;

use crate::{Buffer, Operand, simd::arch, view::with_view};

/// Few enough that their own rows, prefetched first, are still in the cache after the product.
const JOINED_ROWS: usize = 8;

impl<'a> Sparse<'a> {
    /// The product with `x`. It keeps a copy of `x` in a faster layout if that pays.
    pub fn times(self, x: impl Into<Operand<'a>>) -> Product<'a> {
        let x = x.into();
        let strips = Strips::if_faster(self.columns.len(), x, None);
        Product {
            reading: strips.map_or(Reading::InPlace, Reading::Strips),
            ..self.times_in_place(x)
        }
    }

    /// The product with `x`, which is never copied.
    pub fn times_in_place(self, x: impl Into<Operand<'a>>) -> Product<'a> {
        Product { sparse: self, x: x.into(), reading: Reading::InPlace }
    }

    /// The product with the rows `ids` of `table`, which are copied only if that pays.
    pub fn times_rows(self, table: Operand<'a>, ids: &[u32]) -> Product<'a> {
        let reading = match Strips::if_faster(self.columns.len(), table, Some(ids)) {
            Some(strips) => Reading::Strips(strips),
            None => Reading::Renumbered(Buffer::from_exact(
                self.columns.iter().map(|&column| ids[column as usize]),
            )),
        };
        Product { sparse: self, x: table, reading }
    }
}

/// A sparse matrix times a dense one, ready to write any of its rows, from any thread.
pub struct Product<'a> {
    sparse: Sparse<'a>,
    x: Operand<'a>,
    reading: Reading,
}

enum Reading {
    InPlace,
    /// Each entry's row of `x`, in place of its column.
    Renumbered(Buffer<u32>),
    Strips(Strips),
}

impl Product<'_> {
    /// Writes `rows` to the start of each `stride` values of `out`.
    ///
    /// Panics if a row or column is out of range, or `out` is too short.
    pub fn write(&self, rows: Range<usize>, out: &mut [f32], stride: usize) {
        let sparse = match &self.reading {
            Reading::InPlace => self.sparse,
            Reading::Renumbered(columns) => Sparse { columns, ..self.sparse },
            Reading::Strips(strips) => {
                return arch().dispatch(Task { sparse: self.sparse, rows, x: strips, out, stride });
            }
        };
        with_view!(x = self.x, arch().dispatch(Task { sparse, rows, x, out, stride }));
    }

    /// Writes `rows` of `[own, product + loop_weights * own]`, where `own(row)` is a row of the
    /// dense matrix or table.
    pub fn join(
        &self,
        rows: Range<usize>,
        own: impl Fn(usize) -> usize,
        loop_weights: Option<&[f32]>,
        out: &mut [f32],
    ) {
        let (x, width) = (self.x, self.x.width());
        // A strip serves all the rows while it is in the cache.
        let has_strips = matches!(self.reading, Reading::Strips(_));
        let piece = if has_strips { rows.len().max(1) } else { JOINED_ROWS };
        let prefetch = |row| x.prefetch(own(row), 0..width.min(rows::PREFETCH_VALUES));
        let pieces = out.chunks_mut((piece * 2 * width).max(1));
        for (start, out) in rows.clone().step_by(piece).zip(pieces) {
            let rows = start..rows.end.min(start + piece);
            rows.clone().take(JOINED_ROWS).for_each(prefetch);
            self.write(rows.clone(), &mut out[width..], 2 * width);
            for (row, out) in rows.clone().zip(out.chunks_exact_mut(2 * width)) {
                if row + JOINED_ROWS < rows.end {
                    prefetch(row + JOINED_ROWS);
                }
                let (left, right) = out.split_at_mut(width);
                x.copy_row(own(row), left);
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
