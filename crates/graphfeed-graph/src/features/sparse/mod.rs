//! Features that are mostly zeros, in compressed rows.

mod writer;

use std::{ops::Range, sync::Arc};

use graphfeed_kernels::{Buffer, Matrix, SparseRows};
pub use writer::SparseWriter;

use super::{budget::Budget, table::check_rows};
use crate::{Error, Features, NodeId, Paging, Result, Storage, check_gather};

/// With more than one nonzero in this many values, or fewer columns, dense products are as fast.
const LEAST_SPARSITY: usize = 16;
const LEAST_WIDTH: usize = 64;

/// Whether a table is better held, and multiplied, as its nonzeros.
fn is_sparse([rows, width]: [usize; 2], nonzeros: usize) -> bool {
    width >= LEAST_WIDTH && nonzeros <= rows.saturating_mul(width) / LEAST_SPARSITY
}

/// Features that are held as their nonzeros. Cloning copies no data.
///
/// If at most one value in 16 is one, among 64 columns or more, batches hold them so too, and
/// the first layer multiplies only them.
#[derive(Clone, Debug, PartialEq)]
pub struct SparseTable {
    pub(crate) offsets: Storage<u64>,
    pub(crate) columns: Storage<u32>,
    pub(crate) values: Storage<f32>,
    width: usize,
    /// Each column's value in a row that has no entry for it, unless that is 0.
    pub(crate) background: Option<Arc<[f32]>>,
    /// The table stays in memory under a budget, but what is computed from it must keep to that.
    budget: Option<usize>,
    /// Rescaled or selected from a table that batches hold sparse, though it has too many entries itself.
    is_derived: bool,
}

impl SparseTable {
    /// Row `i` has the entries `offsets[i]..offsets[i + 1]`, whose columns must ascend.
    pub fn new(
        offsets: Storage<u64>,
        columns: Storage<u32>,
        values: Storage<f32>,
        width: usize,
    ) -> Result<Self> {
        Error::check_len("values, one for each column index", columns.len(), values.len())?;
        let spans = offsets.first() == Some(&0) && offsets.last() == Some(&(columns.len() as u64));
        if !spans || !offsets.is_sorted() || width == 0 {
            let entries = columns.len();
            return Err(Error::Invalid(format!(
                "sparse rows need a column, and offsets that rise from 0 to their {entries} entries"
            )));
        }
        let table = Self {
            offsets,
            columns,
            values,
            width,
            background: None,
            budget: None,
            is_derived: false,
        };
        for row in 0..table.rows() {
            let mut least = 0;
            for (column, value) in table.row(row as u32) {
                let column = NodeId::checked(column, width, || format!("a column in row {row}"))?;
                if column.index() < least {
                    return Err(Error::Invalid(format!("the columns of row {row} do not ascend")));
                }
                if !value.is_finite() {
                    return Err(Error::NotFinite { row, column: column.index(), value });
                }
                least = column.index() + 1;
            }
        }
        Ok(table)
    }

    /// From each row's columns and values. Values in one place add up, as in scipy.
    pub fn from_rows<R: IntoIterator<Item = (u32, f32)>>(
        width: usize,
        rows: impl IntoIterator<Item = R>,
    ) -> Result<Self> {
        let Self { offsets, columns, values, .. } = Self::collected(width, None, rows);
        Self::new(offsets, columns, values, width)
    }

    /// Leaves out what equals the background. The caller vouches for the columns and values.
    pub(crate) fn collected<R: IntoIterator<Item = (u32, f32)>>(
        width: usize,
        background: Option<Arc<[f32]>>,
        rows: impl IntoIterator<Item = R>,
    ) -> Self {
        let (mut writer, mut entries) = (SparseWriter::new([0, width]), Vec::new());
        for row in rows {
            entries.clear();
            entries.extend(row);
            entries.sort_by_key(|&(column, _)| column);
            for copies in entries.chunk_by(|a, b| a.0 == b.0) {
                let (column, value) = (copies[0].0, copies.iter().map(|copy| copy.1).sum::<f32>());
                let usual = background.as_ref().map_or(0.0, |row| row[column as usize]);
                if value.to_bits() != usual.to_bits() {
                    writer.push_entry(column, value);
                }
            }
            writer.end_row();
        }
        Self { background, ..writer.into_table() }
    }

    /// The same features as such a table, if they are sparse enough for batches to stay so.
    ///
    /// Dense features cost a few rows to turn down. Integers and features on disk are left alone.
    pub fn compressing(features: &dyn Features) -> Result<Option<Self>> {
        writer::compress(features)
    }

    /// The number of values that are held.
    pub fn entries(&self) -> usize {
        self.columns.len()
    }

    fn range(&self, row: u32) -> Range<usize> {
        let offsets = &self.offsets[row as usize..];
        offsets[0] as usize..offsets[1] as usize
    }

    /// A row's entries, by ascending column. Panics if there is none such.
    pub fn row(&self, row: u32) -> impl Iterator<Item = (u32, f32)> + Clone {
        let range = self.range(row);
        self.columns[range.clone()].iter().copied().zip(self.values[range].iter().copied())
    }

    /// Each column's value in a row that has no entry for it, unless all of those are 0.
    pub fn background(&self) -> Option<&[f32]> {
        self.background.as_deref()
    }

    pub(crate) fn with_background(self, background: Option<Arc<[f32]>>) -> Self {
        Self { background, ..self }
    }

    pub(crate) fn within(self, budget: Budget) -> Self {
        Self { budget: budget.0, ..self }
    }

    /// It keeps the budget of `source`, and batches hold it as they do that.
    pub(crate) fn derived_from(self, source: &Self) -> Self {
        Self { budget: source.budget, is_derived: self.as_sparse().is_none(), ..self }
    }

    pub(crate) fn selected(&self, rows: &[NodeId]) -> Self {
        let rows = rows.iter().map(|row| self.row(row.0));
        Self::collected(self.width, self.background.clone(), rows).derived_from(self)
    }

    /// The given rows, still compressed.
    pub(crate) fn matrix(&self, rows: &[u32]) -> Result<Matrix> {
        check_rows(rows, self.rows())?;
        let (starts, all_columns, all_values) = (&*self.offsets, &*self.columns, &*self.values);
        let range = |row: u32| starts[row as usize] as usize..starts[row as usize + 1] as usize;
        let (mut offsets, mut count) = (Buffer::filled(rows.len() + 1, 0), 0);
        for (end, &row) in offsets[1..].iter_mut().zip(rows) {
            count += range(row).len();
            *end = count as u32;
        }
        if count > u32::MAX as usize {
            return Err(Error::Invalid(format!("{count} feature values are too many for a batch")));
        }
        let (mut columns, mut values) = (Buffer::stale(count), Buffer::stale(count));
        let (to_columns, to_values) = (&mut *columns, &mut *values);
        for (&start, &row) in offsets.iter().zip(rows) {
            let (from, start) = (range(row), start as usize);
            to_columns[start..][..from.len()].copy_from_slice(&all_columns[from.clone()]);
            to_values[start..][..from.len()].copy_from_slice(&all_values[from]);
        }
        if let Some(background) = self.background() {
            let entries = to_values.iter_mut().zip(to_columns);
            entries.for_each(|(value, column)| *value -= background[*column as usize]);
        }
        Ok(SparseRows::new(offsets, (columns, values), self.width, self.background.clone()).into())
    }
}

impl Features for SparseTable {
    fn rows(&self) -> usize {
        self.offsets.len() - 1
    }

    fn width(&self) -> usize {
        self.width
    }

    fn gather(&self, rows: &[u32], out: &mut [f32]) -> Result<()> {
        check_gather(self, rows, out)?;
        for (&row, out) in rows.iter().zip(out.chunks_exact_mut(self.width)) {
            match self.background() {
                Some(background) => out.copy_from_slice(background),
                None => out.fill(0.0),
            }
            self.row(row).for_each(|(column, value)| out[column as usize] = value);
        }
        Ok(())
    }

    fn as_sparse(&self) -> Option<&Self> {
        (self.is_derived || is_sparse([self.rows(), self.width], self.entries())).then_some(self)
    }

    fn paging(&self) -> Option<Paging> {
        self.budget.map(|_| Paging { budget: Budget(self.budget), ..Paging::default() })
    }
}
