use std::slice::Chunks;

use super::{LEAST_SPARSITY, LEAST_WIDTH, SparseTable, is_sparse};
use crate::{Features, Result, Table, Values};

/// Values are given up as dense once those seen so far have this many nonzeros too many.
const SLACK: usize = 1 << 14;
/// A sample of rows turns features down if it has twice the nonzeros that it may.
const SAMPLED_ROWS: usize = 32;
const PIECE_VALUES: usize = 1 << 16;
/// Zeros are passed over this many at a time.
const RUN: usize = 16;

/// Takes a dense table's values, end to end, for as long as they may turn out to be sparse.
pub struct SparseWriter {
    shape: [usize; 2],
    offsets: Vec<u64>,
    columns: Vec<u32>,
    values: Vec<f32>,
    seen: usize,
}

impl SparseWriter {
    /// For a table of this many rows and columns.
    pub fn new(shape: [usize; 2]) -> Self {
        Self { shape, offsets: vec![0], columns: Vec::new(), values: Vec::new(), seen: 0 }
    }

    /// Adds finite values, and says whether it is worth going on.
    #[must_use]
    pub fn push(&mut self, mut values: &[f32]) -> bool {
        let width = self.shape[1];
        while width >= LEAST_WIDTH && !values.is_empty() {
            let first = self.seen % width;
            let row = values.split_off(..values.len().min(width - first)).unwrap_or_default();
            for (start, run) in (first..).step_by(RUN).zip(row.chunks(RUN)) {
                if run.iter().fold(0, |bits, value| bits | value.to_bits()) != 0 {
                    let entries = (start..).zip(run).filter(|(_, value)| value.to_bits() != 0);
                    entries.for_each(|(column, &value)| self.push_entry(column as u32, value));
                }
            }
            self.seen += row.len();
            if first + row.len() == width {
                self.end_row();
            }
        }
        let nonzeros = self.values.len();
        is_sparse(self.shape, nonzeros) && nonzeros <= self.seen / LEAST_SPARSITY + SLACK
    }

    pub(super) fn push_entry(&mut self, column: u32, value: f32) {
        self.columns.push(column);
        self.values.push(value);
    }

    pub(super) fn end_row(&mut self) {
        self.offsets.push(self.columns.len() as u64);
    }

    /// The table, if all its values have come and they are sparse.
    pub fn finish(self) -> Option<SparseTable> {
        let is_whole = self.seen == self.shape[0] * self.shape[1];
        (is_whole && is_sparse(self.shape, self.values.len())).then(|| self.into_table())
    }

    pub(super) fn into_table(self) -> SparseTable {
        SparseTable {
            offsets: self.offsets.into(),
            columns: self.columns.into(),
            values: self.values.into(),
            width: self.shape[1],
            background: None,
            budget: None,
            is_derived: false,
        }
    }
}

pub(super) fn compress(features: &dyn Features) -> Result<Option<SparseTable>> {
    let shape @ [rows, width] = [features.rows(), features.width()];
    let is_whole_numbers = matches!(features.as_table().map(Table::values), Some(Values::I64(_)));
    if rows == 0 || width < LEAST_WIDTH || is_whole_numbers || features.paging().is_some() {
        return Ok(None);
    }
    let (mut piece, at_once) = (Vec::new(), PIECE_VALUES.div_ceil(width));
    let mut has_over = |most: usize, runs: Chunks<u32>| -> Result<bool> {
        let mut nonzeros = 0;
        for rows in runs {
            piece.resize(rows.len() * width, 0.0);
            features.gather(rows, &mut piece)?;
            nonzeros += piece.iter().filter(|&&value| value != 0.0).count();
            if nonzeros > most {
                return Ok(true);
            }
        }
        Ok(false)
    };
    let sample =
        Vec::from_iter((0..SAMPLED_ROWS).map(|index| (index * rows / SAMPLED_ROWS) as u32));
    if has_over(2 * SAMPLED_ROWS * width / LEAST_SPARSITY, sample.chunks(1))? {
        return Ok(None);
    }
    // Counting first takes no memory for features that turn out to be dense.
    let all = Vec::from_iter(0..rows as u32);
    if has_over(rows * width / LEAST_SPARSITY, all.chunks(at_once))? {
        return Ok(None);
    }
    let mut writer = SparseWriter::new(shape);
    for rows in all.chunks(at_once) {
        piece.resize(rows.len() * width, 0.0);
        features.gather(rows, &mut piece)?;
        // A mask leaves negative zeros, which this makes plain ones.
        piece.iter_mut().for_each(|value| *value += 0.0);
        _ = writer.push(&piece);
    }
    Ok(writer.finish())
}
