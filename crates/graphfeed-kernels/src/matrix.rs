use std::{
    ops::Range,
    sync::{Arc, OnceLock},
};

use bytemuck::{cast_slice, cast_slice_mut};
use half::bf16;
use ndarray::ArrayView2;

use crate::{
    Buffer, Operand, Precision, SparseRows, View, parallel::split, precision::round,
    precision::widen,
};

/// The rows that are rounded together, while they are in the cache.
const ROUNDED_ROWS: usize = 128;

/// A table whose rows [`Matrix::gather`] can fetch, such as a graph's `dyn Features`.
pub trait Gather {
    /// Why rows could not be fetched.
    type Error;

    /// The given rows, in that order.
    fn matrix(&self, rows: &[u32]) -> Result<Matrix, Self::Error>;
}

/// A row-major matrix in a pooled buffer.
///
/// It may be held in a smaller form, in bf16 or as its [nonzeros](Self::sparse). Its f32
/// [`values`](Self::values) are then filled in when they are first asked for.
#[derive(Clone, Debug, Default)]
pub struct Matrix {
    rows: usize,
    width: usize,
    precision: Precision,
    sparse: Option<Arc<SparseRows>>,
    singles: OnceLock<Buffer<f32>>,
    halves: OnceLock<Buffer<bf16>>,
}

impl PartialEq for Matrix {
    fn eq(&self, other: &Self) -> bool {
        self.shape() == other.shape() && self.values() == other.values()
    }
}

impl From<SparseRows> for Matrix {
    fn from(sparse: SparseRows) -> Self {
        let (rows, width) = (sparse.rows(), sparse.width());
        Self { rows, width, sparse: Some(Arc::new(sparse)), ..Self::default() }
    }
}

impl Matrix {
    fn new(values: Buffer<f32>, rows: usize, width: usize) -> Self {
        Self { singles: values.into(), rows, width, ..Self::default() }
    }

    /// A matrix of leftover values, all of which the caller overwrites.
    pub fn stale(rows: usize, width: usize) -> Self {
        Self::new(Buffer::stale(rows * width), rows, width)
    }

    pub(crate) fn stale_in(rows: usize, width: usize, precision: Precision) -> Self {
        if precision == Precision::F32 {
            return Self::stale(rows, width);
        }
        let halves = Buffer::stale(rows * width).into();
        Self { halves, rows, width, precision, ..Self::default() }
    }

    /// A matrix of zeros.
    pub fn zeros(rows: usize, width: usize) -> Self {
        Self::new(Buffer::filled(rows * width, 0.0), rows, width)
    }

    /// A matrix of one row.
    pub(crate) fn from_row(values: &[f32]) -> Self {
        Self::new(values.into(), 1, values.len())
    }

    /// The given rows of `table`.
    pub fn gather<T: Gather + ?Sized>(table: &T, rows: &[u32]) -> Result<Self, T::Error> {
        table.matrix(rows)
    }

    /// A matrix in `precision`, whose rows `fill` writes in runs, on this thread.
    pub fn written<E>(
        [rows, width]: [usize; 2],
        precision: Precision,
        mut fill: impl FnMut(Range<usize>, &mut [f32]) -> Result<(), E>,
    ) -> Result<Self, E> {
        let mut matrix = Self::stale_in(rows, width, precision);
        let run = if precision == Precision::F32 { rows.max(1) } else { ROUNDED_ROWS };
        for (rows, slots) in split(matrix.slots(), 0..rows, run, width) {
            slots.write(|out| fill(rows, out))?;
        }
        Ok(matrix)
    }

    /// Rows, then columns.
    pub fn shape(&self) -> [usize; 2] {
        [self.rows, self.width]
    }

    /// The type that the values are held in, or are filled in as.
    pub fn precision(&self) -> Precision {
        self.precision
    }

    /// The same matrix, rounded or widened if need be. Nonzeros stay in f32 until they are filled in.
    pub fn into_precision(self, precision: Precision) -> Self {
        let Self { rows, width, .. } = self;
        match (precision, &self.sparse) {
            _ if precision == self.precision => self,
            (_, Some(_)) => Self { rows, width, precision, sparse: self.sparse, ..Self::default() },
            (Precision::F32, None) => Self::new(self.into_values(), rows, width),
            (Precision::Bf16, None) => {
                let halves = rounded(self.values()).into();
                Self { rows, width, precision, halves, ..Self::default() }
            }
        }
    }

    /// The nonzeros, if that is how the matrix is held.
    pub fn sparse(&self) -> Option<&Arc<SparseRows>> {
        self.sparse.as_ref()
    }

    /// The memory that it holds by now.
    pub fn held_bytes(&self) -> usize {
        self.sparse.as_ref().map_or(0, |sparse| sparse.bytes())
            + self.singles.get().map_or(0, |values| size_of_val(&**values))
            + self.halves.get().map_or(0, |values| size_of_val(&**values))
    }

    /// The values, row after row.
    #[inline]
    pub fn values(&self) -> &[f32] {
        self.singles.get_or_init(|| self.fill_singles())
    }

    fn fill_singles(&self) -> Buffer<f32> {
        if self.precision == Precision::F32 {
            return self.filled_in();
        }
        let mut values = Buffer::stale(self.rows * self.width);
        widen(self.halves(), &mut values);
        values
    }

    fn halves(&self) -> &[bf16] {
        self.halves.get_or_init(|| rounded(&self.filled_in()))
    }

    fn filled_in(&self) -> Buffer<f32> {
        self.sparse.as_ref().map(|sparse| sparse.filled_in()).unwrap_or_default()
    }

    /// The values, row after row. From now on the matrix is held as these.
    pub fn values_mut(&mut self) -> &mut [f32] {
        self.values();
        (self.precision, self.sparse, self.halves) = Default::default();
        self.singles.get_mut().expect("they were just filled in")
    }

    /// The values in the matrix's [`precision`](Self::precision), as a tensor library reads them.
    pub fn bytes(&self) -> &[u8] {
        match self.precision {
            Precision::F32 => cast_slice(self.values()),
            Precision::Bf16 => cast_slice(self.halves()),
        }
    }

    /// As [`bytes`](Self::bytes). From now on the matrix is held as these.
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        match self.slots() {
            Slots::F32(values) => cast_slice_mut(values),
            Slots::Bf16(values) => cast_slice_mut(values),
        }
    }

    pub(crate) fn slots(&mut self) -> Slots<'_> {
        if self.precision == Precision::F32 {
            return Slots::F32(self.values_mut());
        }
        self.halves();
        (self.sparse, self.singles) = Default::default();
        Slots::Bf16(self.halves.get_mut().expect("they were just filled in"))
    }

    /// The first values, in another shape. Panics if there are too few.
    pub(crate) fn reshaped(self, rows: usize, width: usize) -> Self {
        let mut values = self.into_values();
        assert!(rows * width <= values.len(), "the shape needs more values");
        values.truncate(rows * width);
        Self::new(values, rows, width)
    }

    /// Gives up the buffer.
    pub fn into_values(mut self) -> Buffer<f32> {
        self.singles.take().unwrap_or_else(|| self.fill_singles())
    }

    /// The matrix as an ndarray view.
    pub fn as_array(&self) -> ArrayView2<'_, f32> {
        ArrayView2::from_shape(self.shape(), self.values()).expect("the buffer has this shape")
    }

    /// The matrix in f32.
    #[inline]
    pub fn view(&self) -> View<'_> {
        View::new(self.values(), self.rows, self.width, self.width)
    }

    /// The matrix in its own precision.
    pub fn operand(&self) -> Operand<'_> {
        match self.precision {
            Precision::F32 => self.view().into(),
            Precision::Bf16 => View::new(self.halves(), self.rows, self.width, self.width).into(),
        }
    }
}

pub(crate) fn rounded(values: &[f32]) -> Buffer<bf16> {
    let mut halves = Buffer::stale(values.len());
    round(values, &mut halves);
    halves
}

/// Values of a matrix that are yet to be written.
pub(crate) enum Slots<'a> {
    F32(&'a mut [f32]),
    Bf16(&'a mut [bf16]),
}

impl Slots<'_> {
    /// Takes the first `len` away.
    pub fn split_off(&mut self, len: usize) -> Self {
        match self {
            Self::F32(rest) => Self::F32(rest.split_off_mut(..len).unwrap_or_default()),
            Self::Bf16(rest) => Self::Bf16(rest.split_off_mut(..len).unwrap_or_default()),
        }
    }

    /// Has `fill` write them in f32, and rounds them if need be.
    pub fn write<T>(self, fill: impl FnOnce(&mut [f32]) -> T) -> T {
        match self {
            Self::F32(out) => fill(out),
            Self::Bf16(out) => {
                let mut values = Buffer::stale(out.len());
                let result = fill(&mut values);
                round(&values, out);
                result
            }
        }
    }
}
