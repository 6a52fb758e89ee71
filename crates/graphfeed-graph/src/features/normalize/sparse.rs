//! Rescales a sparse table without filling it in. Its rows get the same bits as dense ones.

use super::{LANES, Normalizer, scale_to_unit_sum};
use crate::{Features, SparseTable};

/// A column whose zeros become larger than this is mostly filled. It gets an entry in every row,
/// since the difference from a large background would lose digits.
const LARGEST_BACKGROUND: f32 = 1.0;

impl Normalizer {
    /// `raw` has no background.
    pub(super) fn apply_to_sparse(&self, raw: &SparseTable) -> SparseTable {
        let (rows, width) = (0..raw.rows() as u32, raw.width());
        if *self == Self::Row {
            let scaled = |row: u32| {
                let scale = scale_to_unit_sum(absolute_sum(raw.row(row), width));
                raw.row(row).map(move |(column, value)| (column, value * scale))
            };
            return SparseTable::collected(width, None, rows.map(scaled)).derived_from(raw);
        }
        let (mut background, mut filled) = (vec![0.0; width], Vec::new());
        self.rescale(0, &mut background);
        for (column, value) in (0..).zip(&mut background) {
            if value.abs() > LARGEST_BACKGROUND {
                filled.push((column, std::mem::take(value)));
            }
        }
        let scaled = |row: u32| {
            let scale = |(column, value): (u32, f32)| {
                let mut value = [value];
                self.rescale(column as usize, &mut value);
                (column, value[0])
            };
            let mut entries = Vec::from_iter(raw.row(row).map(scale));
            let lacks =
                |entry: &&(u32, f32)| entries.binary_search_by_key(&entry.0, |own| own.0).is_err();
            let lacking = Vec::from_iter(filled.iter().filter(lacks));
            entries.extend(lacking);
            entries
        };
        let has_background = background.iter().any(|value| value.to_bits() != 0);
        let background = has_background.then(|| background.into());
        SparseTable::collected(width, background, rows.map(scaled)).derived_from(raw)
    }
}

/// Adds in the order of the dense sum.
fn absolute_sum(entries: impl Iterator<Item = (u32, f32)>, width: usize) -> f32 {
    let (mut lanes, in_lanes) = ([0.0; 2 * LANES], width / LANES * LANES);
    for (column, value) in entries.map(|(column, value)| (column as usize, value)) {
        lanes[column % LANES + if column < in_lanes { 0 } else { LANES }] += value.abs();
    }
    lanes.iter().sum()
}
