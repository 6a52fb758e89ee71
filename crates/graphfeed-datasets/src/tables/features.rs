//! One file of features: a table, an array, a sparse matrix or JSON.

use std::sync::Arc;

use graphfeed_graph::{Features, Table as Matrix};

use super::{
    feature_table,
    labels::LabelColumns,
    rows::{self, RowIds},
};
use crate::{
    Error, FeatureTable, Result,
    features::{self, FeatureColumns, Gaps},
    file_names::{is_numpy, is_table},
    ids::Ids,
    json::{self, PerNode},
    limits,
    reading::Reading,
};

/// What a file of features holds.
pub(super) struct FeatureFile {
    pub rows: RowIds,
    pub features: Arc<dyn Features>,
    /// If it is a table, what fills its empty cells.
    pub gaps: Option<Gaps>,
}

/// `index` is the file's place among those of features.
pub(super) fn read(
    (index, part): (usize, &FeatureTable),
    node_type: usize,
    ids: &mut Ids,
    labels: Option<&LabelColumns>,
    reading: &mut Reading,
) -> Result<FeatureFile> {
    let file = reading.file(part, index)?;
    let ((tokens, graphs), features, gaps, columns) = if is_table(file.path) {
        let (keys, gaps, columns) = feature_table::read(file, part, ids, labels, reading)?;
        (keys, gaps.filled(), Some(gaps), columns)
    } else if part.id.is_some() || part.graph.is_some() || part.categorical.is_some() {
        return Err(file.error("`id`, `graph` and `categorical` choose columns of tables only"));
    } else {
        let (tokens, all) = if is_numpy(file.path) {
            (None, features::from_numpy(file.path, reading.scratch)?)
        } else {
            let PerNode { ids: keys, values } = json::read(file.path)?;
            let features = from_lists(part, &values).map_err(Error::in_file(file.path))?;
            (rows::keys(keys, file.path, ids)?, features)
        };
        reading.record(file.report(all.rows()));
        let mut columns = FeatureColumns::default();
        (
            (tokens, None),
            columns.choose(part, all).map_err(Error::in_file(file.path))?,
            None,
            columns,
        )
    };
    reading.columns.shift_remove(&node_type);
    reading.columns.insert(node_type, columns);
    let (path, count) = (file.path.into(), features.rows());
    let mut rows = RowIds { path, key: "dataset.features", node_type, count, tokens, graphs };
    rows.configure(part.first_id, part.ids.as_deref(), ids, reading)?;
    Ok(FeatureFile { rows, features, gaps })
}

/// Lists that hold each node's values, or the indices of its ones.
fn from_lists(part: &FeatureTable, lists: &[Vec<f64>]) -> Result<Arc<dyn Features>> {
    let invalid = |problem: &str| Err(Error::Invalid(problem.into()));
    let is_index = |value: &f64| *value >= 0.0 && value.fract() == 0.0;
    let could_be_indices = lists.iter().flatten().all(is_index);
    let width = lists.first().map_or(0, Vec::len);
    let is_even = lists.iter().all(|list| list.len() == width);
    let distinct = |list: &Vec<f64>| {
        let mut list = list.clone();
        list.sort_by(f64::total_cmp);
        list.dedup();
        list
    };
    let are_indices = match part.indices.or(part.width.map(|_| true)) {
        Some(given) => given,
        None if !could_be_indices || !is_even => could_be_indices,
        None if lists.iter().any(|list| distinct(list).len() < width) => false,
        None => {
            return invalid(
                "the lists may hold indices or values; add `--set dataset.features.indices=true` or `--set dataset.features.indices=false`",
            );
        }
    };
    if !are_indices {
        if !is_even {
            return invalid("the lists of values differ in length");
        }
        let values: Vec<_> = lists.iter().flatten().map(|&value| value as f32).collect();
        return Ok(Arc::new(Matrix::new(values, width)?));
    }
    if !could_be_indices {
        return invalid("indices must be whole numbers, at least 0");
    }
    let needed =
        lists.iter().flatten().fold(0, |most, &index| most.max((index as u64).saturating_add(1)));
    let entries: Vec<_> = (0..)
        .zip(lists)
        .flat_map(|(row, list)| {
            distinct(list).into_iter().map(move |index| (row, index as u32, 1.0))
        })
        .collect();
    let needed = limits::width(needed, entries.len())?;
    Ok(Arc::new(features::from_entries([lists.len(), part.width.unwrap_or(needed)], entries)?))
}
