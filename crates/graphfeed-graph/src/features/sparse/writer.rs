use super::{LEAST_WIDTH, SparseTable, is_sparse};
use crate::{Features, Result, Table, Values};

/// Values are given up as dense once this many have been seen, and one in four of them is not zero.
const TRIAL_VALUES: usize = 1 << 16;
const TRIAL_SPARSITY: usize = 4;
const SAMPLED_ROWS: usize = 16;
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
        is_sparse(self.shape, nonzeros) && nonzeros <= self.seen.max(TRIAL_VALUES) / TRIAL_SPARSITY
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
        }
    }
}

pub(super) fn compress(features: &dyn Features) -> Result<Option<SparseTable>> {
    let shape @ [rows, width] = [features.rows(), features.width()];
    let is_whole_numbers = matches!(features.as_table().map(Table::values), Some(Values::I64(_)));
    if rows == 0 || width < LEAST_WIDTH || is_whole_numbers || features.paging().is_some() {
        return Ok(None);
    }
    let (mut piece, mut nonzeros) = (vec![0.0; width], 0);
    for row in (0..SAMPLED_ROWS).map(|index| index * rows / SAMPLED_ROWS) {
        features.gather(&[row as u32], &mut piece)?;
        nonzeros += piece.iter().filter(|&&value| value != 0.0).count();
        if nonzeros > SAMPLED_ROWS * width / TRIAL_SPARSITY {
            return Ok(None);
        }
    }
    let mut writer = SparseWriter::new(shape);
    for rows in Vec::from_iter(0..rows as u32).chunks(PIECE_VALUES.div_ceil(width)) {
        piece.resize(rows.len() * width, 0.0);
        features.gather(rows, &mut piece)?;
        // The sample has shown that dense rows at the start are not the rule.
        if !writer.push(&piece) && !is_sparse(shape, writer.values.len()) {
            return Ok(None);
        }
    }
    Ok(writer.finish())
}
