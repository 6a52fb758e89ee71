use std::{fmt::Debug, sync::Arc};

use graphfeed_kernels::{Gather, Matrix};
use half::{bf16, f16, slice::HalfFloatSliceExt};
use ndarray::Array2;
use rayon::prelude::*;

use crate::{Error, NodeId, Result, Storage, memory, store::Location};

/// The name of the node feature that models take as input.
pub const INPUT_FEATURE: &str = "x";
/// The name of the integer edge feature that holds the ids which the user's files give edges.
pub const EDGE_ID_FEATURE: &str = "edge_id";

/// Far enough ahead to hide a miss to main memory, near enough to stay in the first-level cache.
const PREFETCH_ROWS: usize = 8;
/// Past this much of a row, the processor's own prefetcher has taken over.
const PREFETCH_BYTES: usize = 1024;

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

    /// Set if rows are read from disk when they are asked for, so that gathering may wait.
    fn paging(&self) -> Option<Paging> {
        None
    }
}

impl Gather for dyn Features + '_ {
    type Error = Error;

    fn matrix(&self, rows: &[u32]) -> Result<Matrix> {
        let mut matrix = Matrix::stale(rows.len(), self.width());
        self.gather(rows, matrix.values_mut())?;
        Ok(matrix)
    }
}

/// What readers of [`Features`] on disk need to know.
#[derive(Clone, Debug)]
#[doc(hidden)]
pub struct Paging {
    /// The bytes that the features and everything computed from them may take, if that is limited.
    pub budget: Option<usize>,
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
        }
    )*};
}
values_from!(F32(f32), F16(f16), Bf16(bf16), I64(i64));

/// Features in memory or in a mapped file.
#[derive(Clone, Debug)]
pub struct Table {
    values: Values,
    width: usize,
    rows: usize,
    location: Option<Location>,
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
        let found = match &table.values {
            Values::F32(values) => first_not_finite(values, f32::is_finite),
            Values::F16(values) => first_not_finite(values, f16::is_finite),
            Values::Bf16(values) => first_not_finite(values, bf16::is_finite),
            Values::I64(_) => None,
        };
        match found {
            Some((index, value)) => Err(Error::Invalid(format!(
                "the feature in row {}, column {} is {value}, but features must be finite",
                index / width,
                index % width
            ))),
            None => Ok(table),
        }
    }

    /// As [`new`](Self::new), but reads no value: for data that was checked when it was written.
    #[doc(hidden)]
    pub fn unscanned(values: Values, width: usize) -> Result<Self> {
        let len = match &values {
            Values::F32(values) => values.len(),
            Values::F16(values) => values.len(),
            Values::Bf16(values) => values.len(),
            Values::I64(values) => values.len(),
        };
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

    /// Where the values lie on disk, if they are mapped from a store.
    pub fn location(&self) -> Option<&Location> {
        self.location.as_ref()
    }

    pub(crate) fn mapped_from(self, location: Location) -> Self {
        Self { location: Some(location), ..self }
    }

    #[inline]
    fn copy_rows<T>(
        &self,
        values: &[T],
        rows: &[u32],
        out: &mut [f32],
        convert: impl Fn(&[T], &mut [f32]),
    ) {
        let row = |row: u32| &values[row as usize * self.width..][..self.width];
        let head = self.width.min(PREFETCH_BYTES / size_of::<T>());
        let mut upcoming = rows.iter().map(|&next| memory::prefetch_all(&row(next)[..head]));
        upcoming.nth(PREFETCH_ROWS - 1);
        for (&current, out) in rows.iter().zip(out.chunks_exact_mut(self.width)) {
            upcoming.next();
            convert(row(current), out);
        }
    }
}

fn first_not_finite<T: Copy + Sync + Into<f32>>(
    values: &[T],
    is_finite: impl Fn(T) -> bool + Sync,
) -> Option<(usize, f32)> {
    first_not(values, is_finite).map(|index| (index, values[index].into()))
}

/// The index of the first value that is not `sound`.
pub(crate) fn first_not<T: Copy + Sync>(
    values: &[T],
    sound: impl Fn(T) -> bool + Sync,
) -> Option<usize> {
    const CHUNK: usize = 1 << 14;
    // No early exit inside a chunk, so that the scan vectorises.
    let spoilt = |chunk: &[T]| chunk.iter().fold(false, |found, &value| found | !sound(value));
    let start = values.par_chunks(CHUNK).position_first(spoilt)? * CHUNK;
    Some(start + values[start..].iter().position(|&value| !sound(value))?)
}

/// The checks that [`Features::gather`] owes its caller.
pub fn check_gather(features: &dyn Features, rows: &[u32], out: &[f32]) -> Result<()> {
    Error::check_len("values in the output buffer", rows.len() * features.width(), out.len())?;
    check_rows(rows, features.rows())
}

fn check_rows(rows: &[u32], count: usize) -> Result<()> {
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
        match &self.values {
            Values::F32(values) => {
                self.copy_rows(values, rows, out, |row, out| out.copy_from_slice(row))
            }
            Values::F16(values) => self.copy_rows(values, rows, out, <[f16]>::convert_to_f32_slice),
            Values::Bf16(values) => {
                self.copy_rows(values, rows, out, <[bf16]>::convert_to_f32_slice)
            }
            Values::I64(values) => self.copy_rows(values, rows, out, |row, out| {
                out.iter_mut().zip(row).for_each(|(out, &value)| *out = value as f32);
            }),
        }
        Ok(())
    }

    fn as_table(&self) -> Option<&Table> {
        Some(self)
    }
}

/// Some rows of other features, renumbered from 0.
#[derive(Debug)]
struct Selected {
    all: Arc<dyn Features>,
    rows: Storage<NodeId>,
}

impl Features for Selected {
    fn rows(&self) -> usize {
        self.rows.len()
    }

    fn width(&self) -> usize {
        self.all.width()
    }

    fn gather(&self, rows: &[u32], out: &mut [f32]) -> Result<()> {
        let selected = &*self.rows;
        check_rows(rows, selected.len())?;
        let rows: Vec<_> = rows.iter().map(|&row| selected[row as usize].0).collect();
        self.all.gather(&rows, out)
    }

    fn paging(&self) -> Option<Paging> {
        Some(Paging { order: None, ..self.all.paging()? })
    }
}

/// The named features of a node type or relation, in the order they were added.
#[derive(Clone, Debug, Default)]
pub struct Columns(Vec<(String, Arc<dyn Features>)>);

impl Columns {
    /// The feature of this name, if there is one.
    pub fn find(&self, name: &str) -> Option<&Arc<dyn Features>> {
        self.iter().find_map(|(known, feature)| (known == name).then_some(feature))
    }

    /// The feature of this name, or an error that lists the names.
    pub fn get(&self, name: &str) -> Result<&Arc<dyn Features>> {
        self.find(name)
            .ok_or_else(|| Error::unknown("feature", name, self.iter().map(|(name, _)| name)))
    }

    /// Each name with its feature.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Arc<dyn Features>)> {
        self.0.iter().map(|(name, feature)| (name.as_str(), feature))
    }

    pub(crate) fn insert(&mut self, name: &str, feature: Arc<dyn Features>) -> Result<()> {
        if self.find(name).is_some() {
            return Err(Error::RepeatedName { kind: "feature", name: name.into() });
        }
        self.replace(name, feature);
        Ok(())
    }

    pub(crate) fn replace(&mut self, name: &str, feature: Arc<dyn Features>) {
        match self.0.iter_mut().find(|(known, _)| known == name) {
            Some(column) => column.1 = feature,
            None => self.0.push((name.into(), feature)),
        }
    }

    pub(crate) fn selected(&self, rows: &Storage<NodeId>) -> Self {
        let select = |(name, all): (&str, &Arc<dyn Features>)| -> (String, Arc<dyn Features>) {
            (name.into(), Arc::new(Selected { all: all.clone(), rows: rows.clone() }))
        };
        Self(self.iter().map(select).collect())
    }
}
