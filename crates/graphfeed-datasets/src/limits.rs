//! Sizes that a file merely claims are believed only in proportion to what it holds.

use graphfeed_graph::{Error, MAX_NODES, Result};

/// Any graph may have this many nodes that no entry of its files mentions.
const UNMENTIONED_NODES: u64 = 1 << 24;
/// Any sparse matrix may have this many columns that no entry mentions.
const UNMENTIONED_COLUMNS: u64 = 1 << 16;
/// The most features of a node.
const MAX_WIDTH: u64 = 1 << 22;
/// Any grid may have this many empty places, and so many times more for each entry than a list.
const EMPTY_PLACES: u64 = 1 << 26;
const GRID_SPARSITY: usize = 128;
/// What each entry adds to those allowances.
const PER_ENTRY: u64 = 8;

/// A node count that a header, or the largest id, gives for so many edges or other `entries`.
pub(crate) fn nodes(claimed: u64, entries: usize) -> Result<usize> {
    check("nodes", claimed, entries, UNMENTIONED_NODES, MAX_NODES as u64)
}

/// A number of features that a header, or the largest index, gives for so many `entries`.
pub(crate) fn width(claimed: u64, entries: usize) -> Result<usize> {
    check("features", claimed, entries, UNMENTIONED_COLUMNS, MAX_WIDTH)
}

/// The size of an array with a place for each pair of two things, of which `entries` occur.
pub(crate) fn grid(what: &str, [rows, columns]: [usize; 2], entries: usize) -> Result<usize> {
    let claimed = (rows as u64).saturating_mul(columns as u64);
    check(what, claimed, entries.saturating_mul(GRID_SPARSITY), EMPTY_PLACES, u64::MAX)
}

fn check(what: &str, claimed: u64, entries: usize, free: u64, most: u64) -> Result<usize> {
    let limit = (entries as u64).saturating_mul(PER_ENTRY).saturating_add(free).min(most);
    if claimed > limit {
        return Err(Error::Invalid(format!(
            "{claimed} {what} are too many for data with {entries} entries; the limit is {limit}"
        )));
    }
    Ok(claimed as usize)
}
