//! Borrowed matrices, as the kernels take them.

use std::ops::Range;

use half::bf16;

use crate::{
    Matrix, Precision, memory,
    parallel::each_row,
    precision::{Float, widen},
};

/// Borrowed rows that lie a fixed stride apart, so that a range of columns is a view too.
#[derive(Clone, Copy, Debug)]
pub struct View<'a, T = f32> {
    values: &'a [T],
    rows: usize,
    width: usize,
    stride: usize,
}

impl<'a, T: Copy> View<'a, T> {
    /// Panics if the rows overlap or `values` is too short for them.
    pub fn new(values: &'a [T], rows: usize, width: usize, stride: usize) -> Self {
        let stride = if width == 0 { 0 } else { stride };
        let span =
            rows.checked_sub(1).map_or(0, |last| last.saturating_mul(stride).saturating_add(width));
        assert!(width <= stride && span <= values.len(), "the rows do not fit the slice");
        Self { values: &values[..span], rows, width, stride }
    }

    /// The number of rows.
    #[inline]
    pub fn rows(self) -> usize {
        self.rows
    }

    /// The number of columns.
    #[inline]
    pub fn width(self) -> usize {
        self.width
    }

    /// The distance from one row's start to the next.
    #[inline]
    pub fn stride(self) -> usize {
        self.stride
    }

    /// Everything from the first row's start to the last row's end.
    #[inline]
    pub fn span(self) -> &'a [T] {
        self.values
    }

    /// One row. Panics if there is none such.
    #[inline(always)]
    pub fn row(self, row: usize) -> &'a [T] {
        &self.values[row * self.stride..][..self.width]
    }

    /// Some of the rows. Panics if they are out of range.
    pub fn slice(self, rows: Range<usize>) -> Self {
        assert!(rows.end <= self.rows, "rows {rows:?} of {}", self.rows);
        let values = self.values.get(rows.start * self.stride..).unwrap_or_default();
        Self::new(values, rows.len(), self.width, self.stride)
    }

    /// Some of the columns. Panics if they are out of range.
    pub fn columns(self, columns: Range<usize>) -> Self {
        assert!(columns.end <= self.width, "columns {columns:?} of {}", self.width);
        let values = self.values.get(columns.start..).unwrap_or_default();
        Self::new(values, self.rows, columns.len(), self.stride)
    }
}

/// A view in either precision.
#[derive(Clone, Copy, Debug)]
pub enum Operand<'a> {
    /// Of f32 values.
    F32(View<'a>),
    /// Of bf16 values.
    Bf16(View<'a, bf16>),
}

/// Evaluates `$body` with the operand's view, whichever type that has.
macro_rules! with_view {
    ($view:ident = $operand:expr, $body:expr) => {
        match $operand {
            $crate::Operand::F32($view) => $body,
            $crate::Operand::Bf16($view) => $body,
        }
    };
}
pub(crate) use with_view;

impl<'a> From<View<'a>> for Operand<'a> {
    fn from(view: View<'a>) -> Self {
        Self::F32(view)
    }
}

impl<'a> From<View<'a, bf16>> for Operand<'a> {
    fn from(view: View<'a, bf16>) -> Self {
        Self::Bf16(view)
    }
}

impl<'a> Operand<'a> {
    /// The number of rows.
    #[inline]
    pub fn rows(self) -> usize {
        with_view!(view = self, view.rows())
    }

    /// The number of columns.
    #[inline]
    pub fn width(self) -> usize {
        with_view!(view = self, view.width())
    }

    /// The type of the values.
    pub fn precision(self) -> Precision {
        match self {
            Self::F32(_) => Precision::F32,
            Self::Bf16(_) => Precision::Bf16,
        }
    }

    /// See [`View::slice`].
    pub fn slice(self, rows: Range<usize>) -> Self {
        with_view!(view = self, view.slice(rows).into())
    }

    /// See [`View::columns`].
    pub fn columns(self, columns: Range<usize>) -> Self {
        with_view!(view = self, view.columns(columns).into())
    }

    /// The values in f32; a copy only if they are not.
    pub fn widened(self) -> Widened<'a> {
        let view = match self {
            Self::F32(view) => return Widened::Borrowed(view),
            Self::Bf16(view) => view,
        };
        let mut matrix = Matrix::stale(view.rows(), view.width());
        each_row(
            0..view.rows(),
            matrix.values_mut(),
            #[inline(always)]
            |row, out| widen(view.row(row), out),
        );
        Widened::Owned(matrix)
    }

    /// `out = row`.
    #[inline(always)]
    pub(crate) fn copy_row(self, row: usize, out: &mut [f32]) {
        match self {
            Self::F32(view) => out.copy_from_slice(view.row(row)),
            Self::Bf16(view) => widen(view.row(row), out),
        }
    }

    /// `out += weight * row`, as far as `out` reaches.
    #[inline(always)]
    pub(crate) fn add_row(self, row: usize, weight: f32, out: &mut [f32]) {
        with_view!(view = self, {
            out.iter_mut().zip(view.row(row)).for_each(|(out, x)| *out += weight * x.widened());
        })
    }

    /// Starts loading some of a row's columns into the cache.
    #[inline(always)]
    pub(crate) fn prefetch(self, row: usize, columns: Range<usize>) {
        with_view!(view = self, memory::prefetch_all(&view.row(row)[columns]))
    }
}

/// An [`Operand`] in f32.
pub enum Widened<'a> {
    /// It was so already.
    Borrowed(View<'a>),
    /// Its copy.
    Owned(Matrix),
}

impl Widened<'_> {
    /// The values.
    #[inline]
    pub fn view(&self) -> View<'_> {
        match self {
            Self::Borrowed(view) => *view,
            Self::Owned(matrix) => matrix.view(),
        }
    }
}
