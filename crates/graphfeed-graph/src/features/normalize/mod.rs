mod sparse;
mod table;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::table::check_rows;
use crate::{Error, Features, NodeId, Paging, Result, SparseTable};

/// Rows are scaled in pieces of about this many values, while the copy is still in the cache.
const PIECE_VALUES: usize = 1 << 15;
/// One running sum cannot be vectorised, so a row has this many.
const LANES: usize = 16;
const DISK_PIECE_VALUES: usize = 1 << 20;

/// How features are rescaled before a model sees them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Normalize {
    /// As they are, unless they are a table's: a job fits [`Normalizer::for_table`] to those.
    #[default]
    Auto,
    /// As they are.
    None,
    /// Each row's absolute values sum to 1. A row of zeros stays so.
    Row,
    /// Each column has mean 0 and variance 1 over the training nodes.
    Standardize,
    /// Arrays are [scaled](Normalizer::for_array) much as a table's columns are.
    Scale,
}

/// A [`Normalize`] with its statistics, to be saved with a model and applied to other graphs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Normalizer {
    /// See [`Normalize::None`].
    None,
    /// See [`Normalize::Row`].
    Row,
    /// Each value becomes `(value - mean) * scale`.
    Standardize {
        /// Each column's mean.
        mean: Vec<f32>,
        /// One over each column's standard deviation; 1 for a constant column.
        scale: Vec<f32>,
    },
    /// Each value is kept within its column's bounds, and then becomes `(value - center) * scale`.
    Table {
        /// Each column's lowest value.
        least: Vec<f32>,
        /// Each column's highest value.
        most: Vec<f32>,
        /// Each column's mean, or 0 if its zeros are to stay.
        center: Vec<f32>,
        /// One over each column's spread; 0 if training shows it none.
        scale: Vec<f32>,
    },
}

impl Normalize {
    /// This choice, or `other` if this is [`Auto`](Self::Auto).
    pub fn or(self, other: Self) -> Self {
        if self == Self::Auto { other } else { self }
    }

    /// Takes any statistics from the rows of `train` alone, so that held-out nodes do not leak.
    pub fn fit(self, features: &dyn Features, train: &[NodeId]) -> Result<Normalizer> {
        match self {
            Self::Auto | Self::None => Ok(Normalizer::None),
            Self::Row => Ok(Normalizer::Row),
            Self::Standardize => column_statistics(features, NodeId::rows(train)),
            Self::Scale => Normalizer::for_array(features, train),
        }
    }
}

/// A disk is only quick when it is asked for many rows together.
fn rows_at_once(features: &dyn Features, from_disk: usize) -> usize {
    features.paging().map_or(PIECE_VALUES.div_ceil(features.width()), |_| from_disk.max(1))
}

fn for_each_row(
    features: &dyn Features,
    rows: &[u32],
    mut visit: impl FnMut(&[f32]),
) -> Result<()> {
    let (width, mut piece) = (features.width(), Vec::new());
    for rows in rows.chunks(rows_at_once(features, DISK_PIECE_VALUES / width)) {
        piece.resize(rows.len() * width, 0.0);
        features.gather(rows, &mut piece)?;
        piece.chunks_exact(width).for_each(&mut visit);
    }
    Ok(())
}

/// A sparse table whose other values are 0.
fn plain_sparse(features: &dyn Features) -> Option<&SparseTable> {
    features.as_sparse().filter(|table| table.background().is_none())
}

fn column_statistics(features: &dyn Features, rows: &[u32]) -> Result<Normalizer> {
    let Some(&first) = rows.first() else {
        return Err(Error::Invalid(
            "features cannot be standardized without training nodes".into(),
        ));
    };
    let width = features.width();
    // Sums are taken around the first row, so that a large mean does not cancel the variance.
    let mut origin = vec![0.0; width];
    features.gather(&[first], &mut origin)?;
    let mut sums = vec![(0f64, 0f64); width];
    let add = |(sum, squares): &mut (f64, f64), value: f32, origin: f32| {
        let offset = f64::from(value) - f64::from(origin);
        *sum += offset;
        *squares += offset * offset;
    };
    match plain_sparse(features) {
        // A zero adds nothing, unless the first row has an entry in its column.
        Some(table) => {
            check_rows(rows, table.rows())?;
            let mut values = vec![0.0; width];
            for &row in rows {
                table.row(row).for_each(|(column, value)| values[column as usize] = value);
                for at in table.row(first).map(|(column, _)| column as usize) {
                    add(&mut sums[at], std::mem::take(&mut values[at]), origin[at]);
                }
                for at in table.row(row).map(|(column, _)| column as usize) {
                    add(&mut sums[at], std::mem::take(&mut values[at]), 0.0);
                }
            }
        }
        None => for_each_row(features, rows, |row| {
            for (sums, (&value, &origin)) in sums.iter_mut().zip(row.iter().zip(&origin)) {
                add(sums, value, origin);
            }
        })?,
    }
    let count = rows.len() as f64;
    let column = |(&(sum, squares), &origin): (&(f64, f64), &f32)| {
        let scale = (squares / count - (sum / count).powi(2)).sqrt().recip() as f32;
        ((f64::from(origin) + sum / count) as f32, if scale.is_finite() { scale } else { 1.0 })
    };
    let (mean, scale) = sums.iter().zip(&origin).map(column).unzip();
    Ok(Normalizer::Standardize { mean, scale })
}

impl Normalizer {
    /// Features that are rescaled as they are gathered, so no second table is made.
    ///
    /// Sparse features are rescaled at once, and stay sparse.
    pub fn apply(&self, raw: Arc<dyn Features>) -> Result<Arc<dyn Features>> {
        match self {
            Self::None => return Ok(raw),
            Self::Row => {}
            Self::Standardize { mean, scale } => {
                Error::check_len("feature columns to standardize", mean.len(), raw.width())?;
                Error::check_len("scales, one for each mean", mean.len(), scale.len())?;
            }
            Self::Table { least, most, center, scale } => {
                for values in [least, most, center, scale] {
                    Error::check_len("feature columns to standardize", values.len(), raw.width())?;
                }
            }
        }
        Ok(match plain_sparse(&*raw) {
            Some(table) => Arc::new(self.apply_to_sparse(table)),
            None => Arc::new(Normalized { raw, normalizer: self.clone() }),
        })
    }

    /// `row` holds the columns from `first` on.
    fn rescale(&self, first: usize, row: &mut [f32]) {
        match self {
            Self::None => {}
            Self::Row => {
                let scale = scale_to_unit_sum(absolute_sum(row));
                row.iter_mut().for_each(|value| *value *= scale);
            }
            Self::Standardize { mean, scale } => {
                for (value, (mean, scale)) in
                    row.iter_mut().zip(mean[first..].iter().zip(&scale[first..]))
                {
                    *value = (*value - mean) * scale;
                }
            }
            Self::Table { least, most, center, scale } => {
                let [least, most, center, scale] =
                    [least, most, center, scale].map(|all| &all[first..]);
                let columns = least.iter().zip(most).zip(center.iter().zip(scale));
                for (value, ((&least, &most), (center, scale))) in row.iter_mut().zip(columns) {
                    *value = (value.max(least).min(most) - center) * scale;
                }
            }
        }
    }
}

fn scale_to_unit_sum(sum: f32) -> f32 {
    Some(sum.recip()).filter(|scale| scale.is_finite()).unwrap_or(1.0)
}

fn absolute_sum(row: &[f32]) -> f32 {
    let (chunks, rest) = row.as_chunks::<LANES>();
    let mut lanes = [0.0; LANES];
    for chunk in chunks {
        lanes.iter_mut().zip(chunk).for_each(|(lane, value)| *lane += value.abs());
    }
    lanes.iter().chain(rest).map(|value| value.abs()).sum()
}

#[derive(Debug)]
struct Normalized {
    raw: Arc<dyn Features>,
    normalizer: Normalizer,
}

impl Features for Normalized {
    fn rows(&self) -> usize {
        self.raw.rows()
    }

    fn width(&self) -> usize {
        self.raw.width()
    }

    fn gather(&self, rows: &[u32], out: &mut [f32]) -> Result<()> {
        let width = self.width();
        Error::check_len("values in the output buffer", rows.len() * width, out.len())?;
        let piece = rows_at_once(&*self.raw, rows.len());
        for (rows, out) in rows.chunks(piece).zip(out.chunks_mut(piece * width)) {
            self.raw.gather(rows, out)?;
            out.chunks_exact_mut(width).for_each(|row| self.normalizer.rescale(0, row));
        }
        Ok(())
    }

    fn paging(&self) -> Option<Paging> {
        self.raw.paging()
    }
}
