//! Empty cells of a table of features, which are filled once the training nodes are known.

use std::sync::{Arc, OnceLock};

use graphfeed_graph::{Features, NodeId};

use super::NO_ROW;
use crate::{Error, Fill, Result};

const PIECE_VALUES: usize = 1 << 18;

/// A table's features, in which NaN stands for an empty cell.
pub(crate) struct Gaps {
    pub file: Arc<dyn Features>,
    /// The table's place among the reports on files.
    pub report: usize,
    /// For each feature, its column, unless it is the flag of a category.
    pub columns: Vec<Option<usize>>,
    /// For each feature, what a run filled it with.
    pub kept: Vec<Option<f32>>,
    pub fill: Fill,
    pub has_any: bool,
    pub node_type: usize,
    /// Each node's row in the table.
    pub row_of: Vec<u32>,
    pub values: Arc<OnceLock<Vec<f32>>>,
}

impl Gaps {
    /// The table's features with the values that [`settle`](Self::settle) is going to find.
    pub fn filled(&self) -> Arc<dyn Features> {
        match self.has_any {
            true => Arc::new(Filled { raw: self.file.clone(), values: self.values.clone() }),
            false => self.file.clone(),
        }
    }

    /// Decides what each feature's empty cells become. Only the `train` nodes count, if there are any.
    pub fn settle(&self, train: &[NodeId]) -> Result<&[f32]> {
        let (rows, width) = (self.file.rows(), self.file.width());
        let mut counts = vec![train.is_empty(); rows];
        for row in train.iter().map(|node| self.row_of[node.index()]).filter(|&row| row != NO_ROW) {
            counts[row as usize] = true;
        }
        let (mut sums, mut piece) = (vec![(0f64, 0u32); width], Vec::new());
        let rows = Vec::from_iter((0..rows as u32).filter(|_| self.fill == Fill::Mean));
        for rows in rows.chunks(PIECE_VALUES.div_ceil(width)) {
            piece.resize(rows.len() * width, 0.0);
            self.file.gather(rows, &mut piece)?;
            for (values, _) in
                piece.chunks(width).zip(rows).filter(|(_, row)| counts[**row as usize])
            {
                for ((sum, count), &value) in sums.iter_mut().zip(values) {
                    *sum += if value.is_nan() { 0.0 } else { f64::from(value) };
                    *count += u32::from(!value.is_nan());
                }
            }
        }
        let means = sums.iter().map(|&(sum, count)| (sum / f64::from(count.max(1))) as f32);
        Ok(self.values.get_or_init(|| {
            means.zip(&self.kept).map(|(mean, kept)| kept.unwrap_or(mean)).collect()
        }))
    }
}

#[derive(Debug)]
struct Filled {
    raw: Arc<dyn Features>,
    values: Arc<OnceLock<Vec<f32>>>,
}

impl Features for Filled {
    fn rows(&self) -> usize {
        self.raw.rows()
    }

    fn width(&self) -> usize {
        self.raw.width()
    }

    fn gather(&self, rows: &[u32], out: &mut [f32]) -> Result<()> {
        let unfilled = || Error::Invalid("the features have empty cells".into());
        let values = self.values.get().ok_or_else(unfilled)?;
        self.raw.gather(rows, out)?;
        for row in out.chunks_exact_mut(values.len()) {
            for (value, &fill) in row.iter_mut().zip(values) {
                *value = if value.is_nan() { fill } else { *value };
            }
        }
        Ok(())
    }
}
