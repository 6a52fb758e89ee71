//! The shapes that queries and walks return.

use std::ops::Index;

use bytemuck::Pod;
use graphfeed_graph::memory;
use ndarray::Array2;
use rayon::prelude::*;

use crate::{Error, Result};

/// Lists of different lengths, end to end. Indexing gives one list.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ragged {
    /// Where each list starts in `values`, then where the last ends.
    pub offsets: Vec<usize>,
    /// All lists.
    pub values: Vec<i64>,
}

impl Ragged {
    /// Lists of the given lengths, each written by `fill(index, list)`, in parallel.
    pub(crate) fn build(
        lengths: Vec<usize>,
        fill: impl Fn(usize, &mut [i64]) + Sync,
    ) -> Result<Self> {
        let mut offsets = vec![0usize];
        offsets.extend(lengths.iter().scan(0usize, |total, &length| {
            *total = total.saturating_add(length);
            Some(*total)
        }));
        let mut values = memory::try_zeroed(offsets[lengths.len()])?;
        let mut rest = &mut values[..];
        let lists: Vec<_> =
            lengths.iter().filter_map(|&length| rest.split_off_mut(..length)).collect();
        lists
            .into_par_iter()
            .enumerate()
            .with_min_len(256)
            .for_each(|(index, list)| fill(index, list));
        Ok(Self { offsets, values })
    }

    /// Each list.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[i64]> {
        self.offsets.array_windows().map(|&[start, end]| &self.values[start..end])
    }
}

impl Index<usize> for Ragged {
    type Output = [i64];

    fn index(&self, list: usize) -> &[i64] {
        &self.values[self.offsets[list]..self.offsets[list + 1]]
    }
}

/// A table that `fill` writes row after row, or an error if it is too large to allocate.
///
/// A size that overflowed may be given saturated. `fill` is not called for a table without cells.
pub(crate) fn zeroed_table<T: Pod>(
    rows: usize,
    width: usize,
    fill: impl FnOnce(&mut [T]),
) -> Result<Array2<T>> {
    let too_large = || Error::TooLarge(rows, width);
    let mut values = memory::try_zeroed(rows.saturating_mul(width)).map_err(|_| too_large())?;
    if !values.is_empty() {
        fill(&mut values);
    }
    Array2::from_shape_vec((rows, width), values).map_err(|_| too_large())
}
