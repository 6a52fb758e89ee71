use std::fmt::Debug;

use bytemuck::cast_slice;
use graphfeed_kernels::{Gather, Matrix, Operand, View};
use half::{bf16, f16};
use ndarray::Array2;

use super::budget::Budget;
use crate::{Element, Error, NodeId, Result, RowFile, SparseTable, Storage, memory};

/// Far enough ahead to hide a miss to main memory, near enough to stay in the first-level cache.
pub(crate) const PREFETCH_ROWS: usize = 8;
/// Past this much of a row, the processor's own prefetcher has taken over.
pub(crate) const PREFETCH_BYTES: usize = 1024;
/// A batch of this size is out of the cache again before anything reads it.
const UNCACHED_BYTES: usize = 16 << 20;

/// A read-only matrix whose rows are fetched by number.
pub trait Features: Debug + Send + Sync {
    /// The number of rows.
    fn rows(&self) -> usize;

    /// The number of values in a row.
    fn width(&self) -> usize;

    /// Writes the given rows end to end over all of `out`, which has `rows.len() * width()` values.
    ///
    /// The same row must give the same values every time. A row out of range is an error.
    fn gather(&self, rows: &[u32], out: &mut [f32]) -> Result<()>;

    /// The values as they rest in memory, if they do.
    fn as_table(&self) -> Option<&Table> {
        None
    }

    /// The nonzeros, if they are so few that batches should hold only them.
    fn as_sparse(&self) -> Option<&SparseTable> {
        None
    }

    /// Set under a [budget](crate::disk), where rows may be read from disk, so that gathering may wait.
    fn paging(&self) -> Option<Paging> {
        None
    }
}

impl Gather for dyn Features + '_ {
    type Error = Error;

    fn matrix(&self, rows: &[u32]) -> Result<Matrix> {
        if let Some(sparse) = self.as_sparse() {
            return sparse.matrix(rows);
        }
        let mut matrix = Matrix::stale(rows.len(), self.width());
        self.gather(rows, matrix.values_mut())?;
        Ok(matrix)
    }
}

impl Gather for Table {
    type Error = Error;

    fn matrix(&self, rows: &[u32]) -> Result<Matrix> {
        (self as &dyn Features).matrix(rows)
    }
}

/// What readers of [`Features`] [on disk](crate::disk) need to know.
#[derive(Clone, Debug, Default)]
pub struct Paging {
    /// The memory that the features and everything computed from them may take.
    pub budget: Budget,
    /// The rows that a cache has served so far.
    pub hits: u64,
    /// The rows that were read from the file so far.
    pub misses: u64,
    /// The rows as they lie in the file, unless that is in ascending order.
    pub order: Option<Storage<NodeId>>,
}

/// A table's values, row after row.
#[derive(Clone, Debug, PartialEq)]
pub enum Values {
    /// Single precision.
    F32(Storage<f32>),
    /// IEEE half precision.
    F16(Storage<f16>),
    /// Single precision's range in 16 bits.
    Bf16(Storage<bf16>),
    /// Integers.
    I64(Storage<i64>),
}

macro_rules! values_from {
    ($($variant:ident($element:ty)),*) => {$(
        impl From<Vec<$element>> for Values {
            fn from(values: Vec<$element>) -> Self {
                Self::$variant(values.into())
            }
        })*

        impl Values {
            #[inline]
            pub(crate) fn as_bytes(&self) -> (Element, &[u8]) {
                match self {
                    $(Self::$variant(values) => (Element::$variant, cast_slice(values)),)*
                }
            }
        }
    };
}
values_from!(F32(f32), F16(f16), Bf16(bf16), I64(i64));

/// Features in memory or in a mapped file.
#[derive(Clone, Debug)]
pub struct Table {
    values: Values,
    width: usize,
    rows: usize,
    location: Option<RowFile>,
}

impl PartialEq for Table {
    fn eq(&self, other: &Self) -> bool {
        self.width == other.width && self.values == other.values
    }
}

impl Table {
    /// A table of whole rows of finite values.
    pub fn new(values: impl Into<Values>, width: usize) -> Result<Self> {
        let table = Self::unscanned(values.into(), width)?;
        let (element, bytes) = table.values.as_bytes();
        match element.first_not_finite(bytes) {
            Some((at, value)) => {
                Err(Error::NotFinite { row: at / width, column: at % width, value })
            }
            None => Ok(table),
        }
    }

    /// As [`new`](Self::new), but reads no value: the caller vouches that they are finite.
    pub fn unscanned(values: Values, width: usize) -> Result<Self> {
        let (element, bytes) = values.as_bytes();
        let len = bytes.len() / element.bytes();
        if width == 0 || len % width != 0 {
            return Err(Error::Invalid(format!(
                "{len} feature values make no rows of width {width}"
            )));
        }
        Ok(Self { values, width, rows: len / width, location: None })
    }

    /// Takes over an array of `f32`, `f16`, `bf16` or `i64`, with no copy if it is row-major.
    pub fn from_array<T: Copy>(array: Array2<T>) -> Result<Self>
    where
        Vec<T>: Into<Values>,
    {
        let (len, width) = (array.len(), array.ncols());
        if !array.is_standard_layout() {
            return Self::new(array.iter().copied().collect::<Vec<_>>(), width);
        }
        let (mut values, start) = array.into_raw_vec_and_offset();
        values.drain(..start.unwrap_or(0));
        values.truncate(len);
        Self::new(values, width)
    }

    /// The values at rest.
    pub fn values(&self) -> &Values {
        &self.values
    }

    /// All the rows, if the kernels can read their type where they lie.
    pub fn operand(&self) -> Option<Operand<'_>> {
        let Self { rows, width, .. } = *self;
        match &self.values {
            Values::F32(values) => Some(View::new(values, rows, width, width).into()),
            Values::Bf16(values) => Some(View::new(values, rows, width, width).into()),
            Values::F16(_) | Values::I64(_) => None,
        }
    }

    /// As [`Features::gather`], for rows that lie in long runs. Each run is one copy.
    pub fn gather_runs(&self, rows: &[u32], mut out: &mut [f32]) -> Result<()> {
        check_gather(self, rows, out)?;
        let (element, bytes) = self.values.as_bytes();
        let len = self.width * element.bytes();
        for run in rows.chunk_by(|row, next| row + 1 == *next) {
            let own = out.split_off_mut(..run.len() * self.width).unwrap_or_default();
            element.decode(&bytes[run[0] as usize * len..][..run.len() * len], own);
        }
        Ok(())
    }

    /// Where the values lie on disk, if they are mapped from a store.
    pub fn location(&self) -> Option<&RowFile> {
        self.location.as_ref()
    }

    pub(crate) fn mapped_from(self, location: RowFile) -> Self {
        Self { location: Some(location), ..self }
    }
}

/// The checks that [`Features::gather`] owes its caller.
pub fn check_gather(features: &dyn Features, rows: &[u32], out: &[f32]) -> Result<()> {
    Error::check_len("values in the output buffer", rows.len() * features.width(), out.len())?;
    check_rows(rows, features.rows())
}

pub(super) fn check_rows(rows: &[u32], count: usize) -> Result<()> {
    match rows.iter().max() {
        Some(&last) => NodeId::checked(last, count, || "a requested feature row".into()).map(drop),
        None => Ok(()),
    }
}

impl Features for Table {
    fn rows(&self) -> usize {
        self.rows
    }

    fn width(&self) -> usize {
        self.width
    }

    fn gather(&self, rows: &[u32], out: &mut [f32]) -> Result<()> {
        check_gather(self, rows, out)?;
        let (element, bytes) = self.values.as_bytes();
        let len = self.width * element.bytes();
        let (row, head) = (|row: u32| &bytes[row as usize * len..][..len], len.min(PREFETCH_BYTES));
        let mut upcoming = rows.iter().map(|&next| memory::prefetch_all(&row(next)[..head]));
        upcoming.nth(PREFETCH_ROWS - 1);
        if element == Element::F32 && size_of_val(out) >= UNCACHED_BYTES {
            let rows = rows.iter().inspect(|_| _ = upcoming.next());
            memory::stream_rows(rows.map(|&current| cast_slice(row(current))), out);
            return Ok(());
        }
        for (&current, out) in rows.iter().zip(out.chunks_exact_mut(self.width)) {
            upcoming.next();
            element.decode(row(current), out);
        }
        Ok(())
    }

    fn as_table(&self) -> Option<&Table> {
        Some(self)
    }
}
