//! Features that are mostly zeros stay so, however their file holds them.

use std::sync::Arc;

use graphfeed_graph::{Dataset, INPUT_FEATURE, NodeId, NodeType, SparseTable, SparseWriter};

use crate::{Error, Result, limits, npy::Array};

/// From (row, column, value) in any order. Values in one place add up, as in scipy.
pub(crate) fn from_entries(
    [rows, width]: [usize; 2],
    mut entries: Vec<(u32, u32, f32)>,
) -> Result<SparseTable> {
    if limits::width(width as u64, entries.len())? == 0 {
        return Err(Error::Invalid("there is not one feature".into()));
    }
    entries.sort_by_key(|entry| entry.0);
    if let Some(&(last, ..)) = entries.last() {
        NodeId::checked(last, rows, || "the row of an entry".into())?;
    }
    let mut rest = &entries[..];
    let entries_of = |row: u32| {
        let count = rest.iter().take_while(|entry| entry.0 == row).count();
        let own = rest.split_off(..count).unwrap_or_default();
        own.iter().map(|&(_, column, value)| (column, value))
    };
    SparseTable::from_rows(width, (0..rows as u32).map(entries_of))
}

/// A row-major array as its nonzeros, without ever holding the zeros. `None` if it is dense, which
/// its first values usually show, or cannot be read.
pub(super) fn from_sparse_array(array: &Array, shape: [usize; 2]) -> Option<SparseTable> {
    let mut writer = SparseWriter::new(shape);
    let dense = || Error::Invalid("the values are dense".into());
    array.pieces(|piece| writer.push(piece).then_some(()).ok_or_else(dense)).ok()?;
    writer.finish()
}

/// The same data, with each node type's input held as its nonzeros if they are few.
pub(crate) fn compressed(mut dataset: Dataset) -> Result<Dataset> {
    let graph = dataset.graph().clone();
    for (of, features) in graph.node_features(INPUT_FEATURE).enumerate() {
        if let Some(features) = features.filter(|features| features.as_sparse().is_none())
            && let Some(table) = SparseTable::compressing(&**features)?
        {
            dataset = dataset.with_features_of(NodeType(of), Arc::new(table))?;
        }
    }
    Ok(dataset)
}
