use std::ops::Range;

use ndarray::ArrayView2;

use crate::Buffer;

/// A table whose rows [`Matrix::gather`] can fetch, such as a graph's `dyn Features`.
pub trait Gather {
    /// Why rows could not be fetched.
    type Error;

    /// The given rows, in that order.
    fn matrix(&self, rows: &[u32]) -> Result<Matrix, Self::Error>;
}

/// A row-major matrix in a pooled buffer.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Matrix {
    values: Buffer<f32>,
    rows: usize,
    width: usize,
}

impl Matrix {
    /// A matrix of leftover values, all of which the caller overwrites.
    pub fn stale(rows: usize, width: usize) -> Self {
        Self { values: Buffer::stale(rows * width), rows, width }
    }

    /// A matrix of zeros.
    pub fn zeros(rows: usize, width: usize) -> Self {
        Self { values: Buffer::filled(rows * width, 0.0), rows, width }
    }

    /// A matrix of one row.
    pub(crate) fn from_row(values: &[f32]) -> Self {
        Self { values: values.into(), rows: 1, width: values.len() }
    }

    /// The given rows of `table`.
    pub fn gather<T: Gather + ?Sized>(table: &T, rows: &[u32]) -> Result<Self, T::Error> {
        table.matrix(rows)
    }

    /// Rows, then columns.
    pub fn shape(&self) -> [usize; 2] {
        [self.rows, self.width]
    }

    /// The values, row after row.
    pub fn values(&self) -> &[f32] {
        &self.values
    }

    /// The values, row after row.
    pub fn values_mut(&mut self) -> &mut [f32] {
        &mut self.values
    }

    /// The first values, in another shape. Panics if there are too few.
    pub(crate) fn reshaped(mut self, rows: usize, width: usize) -> Self {
        assert!(rows * width <= self.values.len(), "the shape needs more values");
        self.values.truncate(rows * width);
        Self { rows, width, ..self }
    }

    /// Gives up the buffer.
    pub fn into_values(self) -> Buffer<f32> {
        self.values
    }

    /// The matrix as an ndarray view.
    pub fn as_array(&self) -> ArrayView2<'_, f32> {
        ArrayView2::from_shape(self.shape(), self.values()).expect("the buffer has this shape")
    }

    /// The matrix as the kernels take it.
    pub fn view(&self) -> View<'_> {
        View::new(&self.values, self.rows, self.width, self.width)
    }
}

/// Borrowed rows that lie a fixed stride apart, so that a range of columns is a view too.
#[derive(Clone, Copy, Debug)]
pub struct View<'a> {
    values: &'a [f32],
    rows: usize,
    width: usize,
    stride: usize,
}

impl<'a> View<'a> {
    /// Panics if the rows overlap or `values` is too short for them.
    pub fn new(values: &'a [f32], rows: usize, width: usize, stride: usize) -> Self {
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
    pub fn span(self) -> &'a [f32] {
        self.values
    }

    /// One row. Panics if there is none such.
    #[inline(always)]
    pub fn row(self, row: usize) -> &'a [f32] {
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
