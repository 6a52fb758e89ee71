//! The scaling of a table's columns, each of which may have a unit of its own.

use std::ops::RangeInclusive;

use super::{Normalizer, for_each_row};
use crate::{Error, Features, NodeId, Result};

/// The training rows that show a column's shape, and the most values to keep of them.
const SAMPLE_ROWS: usize = 4096;
const SAMPLE_VALUES: usize = 1 << 22;
/// A column with this share of zeros says "absent" with them, as a flag does.
const MOSTLY_ZEROS: f64 = 0.8;
/// The usual values are all but one in this many at either end.
const TAIL: usize = 50;
/// An outlier lies this many times the usual values' range beyond them.
const FENCE: f32 = 3.0;
/// Fewer values do not show what is usual.
const LEAST_USUAL: usize = 20;
/// Such factors are not worth a copy of an array.
const NEAR_SCALE: RangeInclusive<f32> = 0.4..=2.5;

impl Normalizer {
    /// Standardises each column of numbers by the rows of `train`, and leaves those of 0 and 1 alone.
    ///
    /// - A column that is mostly zeros keeps them, and its other values get a mean square of 1.
    /// - Far outliers are moved in, so that they do not flatten the rest of their column.
    /// - A column that is the same for all training nodes becomes 0, as no weight is learnt for it.
    pub fn for_table(features: &dyn Features, train: &[NodeId]) -> Result<Self> {
        let (rows, width) = (NodeId::rows(train), features.width());
        let (_, mut columns) = sampled(features, rows)?;
        for_each_row(features, rows, |row| {
            columns.iter_mut().zip(row).for_each(|(column, &value)| column.add(value));
        })?;
        // Zeros alone, or ones, do not show whether a column holds flags, so the other nodes must.
        let is_open =
            |column: &Column| !column.has_numbers && column.filled.is_multiple_of(rows.len());
        let mut unseen = Vec::from_iter((0..width).filter(|&at| is_open(&columns[at])));
        if !unseen.is_empty() {
            for_each_row(features, &Vec::from_iter(0..features.rows() as u32), |row| {
                for at in unseen.extract_if(.., |at| !is_flag(row[*at])) {
                    columns[at].has_numbers = true;
                }
            })?;
        }
        if columns.iter().all(|column| !column.has_numbers) {
            return Ok(Self::None);
        }
        Ok(Self::of_columns(columns.iter().map(|column| column.scaling(rows.len())).collect()))
    }

    /// As [`for_table`](Self::for_table), from a sample of `train`, for columns that may be words.
    ///
    /// Those that the sample rarely fills share one factor, which brings their usual value to 1.
    /// Features that are near their scale already stay as they are.
    pub fn for_array(features: &dyn Features, train: &[NodeId]) -> Result<Self> {
        let (sample, mut columns) = sampled(features, NodeId::rows(train))?;
        let rows = sample.chunks_exact(columns.len());
        for row in rows.clone() {
            columns.iter_mut().zip(row).for_each(|(column, &value)| column.add(value));
        }
        let is_rare = |column: &Column| {
            column.is_sparse
                && column.filled < LEAST_USUAL
                && (column.has_numbers || column.filled == 0)
        };
        let values = sample.iter().zip(columns.iter().cycle());
        let rare = values.filter(|&(value, column)| value.is_normal() && is_rare(column));
        let mut sizes = Vec::from_iter(rare.map(|(value, _)| value.abs()));
        sizes.sort_unstable_by(f32::total_cmp);
        let shared =
            [f32::MIN, f32::MAX, 0.0, sizes.get(sizes.len() / 2).map_or(1.0, |x| x.recip())];
        let scaling = |column| if is_rare(column) { shared } else { column.scaling(rows.len()) };
        let scalings = Vec::from_iter(columns.iter().map(scaling));
        let is_near = |&[.., center, scale]: &[f32; 4]| {
            NEAR_SCALE.contains(&scale) && (center * scale).abs() < 1.0
        };
        Ok(if scalings.iter().all(is_near) { Self::None } else { Self::of_columns(scalings) })
    }

    fn of_columns(scalings: Vec<[f32; 4]>) -> Self {
        let [least, most, center, scale] =
            [0, 1, 2, 3].map(|part| scalings.iter().map(|scaling| scaling[part]).collect());
        Self::Table { least, most, center, scale }
    }
}

/// Evenly spaced ones of `rows`, end to end, and the shape that they give each column.
fn sampled(features: &dyn Features, rows: &[u32]) -> Result<(Vec<f32>, Vec<Column>)> {
    if rows.is_empty() {
        return Err(Error::Invalid("features cannot be scaled without training nodes".into()));
    }
    let width = features.width();
    let count = (SAMPLE_VALUES / width).clamp(LEAST_USUAL, SAMPLE_ROWS);
    let spaced = Vec::from_iter(rows.iter().copied().step_by(rows.len().div_ceil(count)));
    let mut sample = vec![0.0; spaced.len() * width];
    features.gather(&spaced, &mut sample)?;
    let values = |at: usize| Vec::from_iter(sample[at..].iter().step_by(width).copied());
    let columns = (0..width).map(values).map(Column::shaped_like).collect();
    Ok((sample, columns))
}

fn is_flag(value: f32) -> bool {
    value == 0.0 || value == 1.0
}

/// One column's shape, and the sums of its values once they are within its bounds.
struct Column {
    bounds: [f32; 2],
    is_sparse: bool,
    /// Sums are taken around this, so that a large mean does not cancel the variance.
    origin: f64,
    sum: f64,
    squares: f64,
    filled: usize,
    has_numbers: bool,
}

impl Column {
    fn shaped_like(mut sample: Vec<f32>) -> Self {
        let zeros = sample.iter().filter(|&&value| value == 0.0).count();
        let is_sparse = zeros as f64 >= MOSTLY_ZEROS * sample.len() as f64;
        sample.retain(|&value| !is_sparse || value != 0.0);
        sample.sort_unstable_by(f32::total_cmp);
        let origin = if is_sparse { 0.0 } else { sample[sample.len() / 2] };
        let mut bounds = [f32::MIN, f32::MAX];
        if sample.len() >= LEAST_USUAL {
            let tail = sample.len().div_ceil(TAIL);
            let (low, high) =
                (sample[tail].min(origin), sample[sample.len() - 1 - tail].max(origin));
            let margin = FENCE * (high - low);
            if margin > 0.0 {
                bounds = [(low - margin).max(f32::MIN), (high + margin).min(f32::MAX)];
            }
        }
        let origin = origin.into();
        Self { bounds, is_sparse, origin, sum: 0.0, squares: 0.0, filled: 0, has_numbers: false }
    }

    #[inline]
    fn add(&mut self, value: f32) {
        let offset = f64::from(value.max(self.bounds[0]).min(self.bounds[1])) - self.origin;
        self.sum += offset;
        self.squares += offset * offset;
        self.filled += usize::from(value != 0.0);
        self.has_numbers |= !is_flag(value);
    }

    /// The bounds, the center and the scale.
    fn scaling(&self, rows: usize) -> [f32; 4] {
        let mean = self.sum / rows as f64;
        let (center, spread) = match self.is_sparse {
            true => (0.0, self.squares / self.filled as f64),
            false => (self.origin + mean, self.squares / rows as f64 - mean * mean),
        };
        let scale = spread.sqrt().recip() as f32;
        match self.bounds {
            _ if !self.has_numbers => [f32::MIN, f32::MAX, 0.0, 1.0],
            [least, most] if scale.is_finite() => [least, most, center as f32, scale],
            _ => [0.0; 4],
        }
    }
}
