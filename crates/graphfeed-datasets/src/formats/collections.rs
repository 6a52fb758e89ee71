//! What the published layouts of many small graphs share.

use std::{
    fmt::Write,
    path::{Path, PathBuf},
    sync::Arc,
};

use graphfeed_graph::{
    Collection, Dataset, Edges, Features, GraphBuilder, INPUT_FEATURE, Names, NodeId, Table,
};

use super::{arrays::keys_of_values, grid};
use crate::{
    Error, Result,
    config::TableFile,
    features::FeatureColumns,
    labels, limits, numbers,
    reading::Reading,
    report::{ColumnReport, FileReport, Role},
    tables::categories::Codes,
    text::cells,
};

/// What a file of features holds.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Numbers,
    /// Each value of a column becomes a feature of 0 and 1, so that a linear layer embeds it.
    Codes,
    /// Codes if all are whole numbers.
    Either,
}

/// From each node's graph, where the graphs' ids must rise.
pub(super) fn from_runs(graphs: &[i64]) -> Result<Collection> {
    if let Some(at) = graphs.array_windows().position(|[one, next]| one > next) {
        return Err(Error::Invalid(format!(
            "graph {} follows graph {}, but the nodes must be listed in the order of their graphs",
            graphs[at + 1],
            graphs[at]
        )));
    }
    let runs = || graphs.chunk_by(i64::eq);
    let collection = Collection::from_sizes(runs().map(<[_]>::len))?;
    match runs().zip(0..).all(|(run, row)| run[0] == row) {
        true => Ok(collection),
        false => collection.with_names(Names::integers(runs().map(|run| run[0]))),
    }
}

/// The graphs with the features in those `files` that exist: first the nodes', then the edges'.
pub(super) fn assemble(
    collection: Collection,
    ends: (Vec<NodeId>, Vec<NodeId>),
    files: [&[(PathBuf, Kind)]; 2],
    edge_file: &Path,
    reading: &mut Reading,
) -> Result<Dataset> {
    let (nodes, listed) = (collection.bounds()[collection.graphs().count()] as usize, ends.0.len());
    let (x, has_numbers) = features(files[0], "node", nodes, reading)?;
    let entries = listed + x.as_ref().map_or(0, |x| x.rows());
    limits::nodes(nodes as u64, entries).map_err(Error::in_file(edge_file))?;
    let mut edges = Edges::new(ends).undirected(reading.is_undirected);
    // Edges are read in any order, which a scratch file is slow for.
    let scratch = reading.scratch.take();
    let of_edges = features(files[1], "edge", listed, reading);
    reading.scratch = scratch;
    if let Some(table) = of_edges?.0.as_ref().and_then(|x| x.as_table()) {
        edges = edges.with_feature(INPUT_FEATURE, table.clone())?;
    }
    let graph = GraphBuilder::plain(nodes, edges).map(GraphBuilder::build);
    let dataset = graph.and_then(|graph| Dataset::of_graphs(graph, collection));
    let dataset = dataset.map_err(Error::in_file(edge_file))?;
    let Some(x) = x else { return Ok(dataset) };
    reading.columns.insert(0, FeatureColumns { has_numbers, ..FeatureColumns::default() });
    dataset.with_features(x)
}

/// The files' features side by side, and whether any of them is a measurement.
fn features(
    files: &[(PathBuf, Kind)],
    of: &str,
    count: usize,
    reading: &mut Reading,
) -> Result<(Option<Arc<dyn Features>>, bool)> {
    let (mut parts, mut has_numbers) = (Vec::new(), false);
    for (path, kind) in files.iter().filter(|(path, _)| path.exists()) {
        let (mut values, width) = grid::all_values(path, |cell| cells::single(cell, false))?;
        let rows = values.len() / width.max(1);
        if rows != count {
            return Err(Error::content(path, format!("it has {rows} rows for {count} {of}s")));
        }
        let key = format!("{of}_{}", if *kind == Kind::Codes { "codes" } else { "features" });
        let file = reading.complete(TableFile { key: &key, ..TableFile::bare(path) }, 0);
        let kept = file.kept.filter(|kept| !kept.columns.is_empty());
        let width = match kept.map(|kept| kept.columns.len()) {
            Some(then) if rows > 0 && then != width => {
                return Err(file.error(format!("it has {width} columns, but the run's had {then}")));
            }
            then => then.unwrap_or(width),
        };
        let are_codes = match (kind, kept) {
            (_, Some(kept)) => kept.columns[0].categories.is_some(),
            _ if reading.keys.as_stored => false,
            (Kind::Either, _) => values.iter().all(|value| value.fract() == 0.0),
            _ => *kind == Kind::Codes,
        };
        let (mut codes, mut text) =
            (Codes::new((0..width).map(|at| (at, are_codes))), String::new());
        for (value, column) in values.iter_mut().zip((0..width).cycle()).filter(|_| are_codes) {
            text.clear();
            _ = write!(text, "{value}");
            *value = codes.code(column, &text).map_err(|error| {
                file.error(format!(
                    "{error}; `--set dataset.as_stored=true` reads codes as numbers"
                ))
            })?;
        }
        let column = ColumnReport { role: Role::Feature, ..ColumnReport::default() };
        let mut report =
            FileReport { separator: Some(','), columns: vec![column; width], ..file.report(rows) };
        let part = codes.expand(values, (&mut report, kept), reading.scratch, &mut reading.notes);
        parts.extend(part.map_err(Error::in_file(path))?);
        has_numbers |= !are_codes;
        reading.record(report);
    }
    let all = if parts.len() > 1 { Some(side_by_side(&parts, count)?) } else { parts.pop() };
    Ok((all, has_numbers))
}

fn side_by_side(parts: &[Arc<dyn Features>], rows: usize) -> Result<Arc<dyn Features>> {
    let width = parts.iter().map(|part| part.width()).sum();
    let (all, mut values, mut start) = (Vec::from_iter(0..rows as u32), vec![0.0; rows * width], 0);
    for part in parts {
        let mut own = vec![0.0; rows * part.width()];
        part.gather(&all, &mut own)?;
        for (row, own) in values.chunks_mut(width).zip(own.chunks(part.width())) {
            row[start..][..own.len()].copy_from_slice(own);
        }
        start += part.width();
    }
    Ok(Arc::new(Table::unscanned(values.into(), width)?))
}

/// Adds a row of labels for each graph, unless `dataset.labels` names a file to take their place.
/// As classes, several columns are tasks of their own, each with a flag that may be missing.
pub(super) fn with_labels(
    dataset: Dataset,
    path: &Path,
    are_numbers: bool,
    reading: &mut Reading,
) -> Result<Dataset> {
    let keys = std::mem::take(&mut reading.keys.labels).0.pop().unwrap_or_default();
    if keys.path.is_some() {
        return Ok(dataset);
    }
    let (keys, notes) = (keys_of_values(&keys), &mut reading.notes);
    let (values, width) = grid::labels(path, dataset.example_count())?;
    let labels = match width {
        _ if are_numbers => numbers::from_values(values, width, &keys, notes),
        1 => labels::from_classes(&values, keys.missing.as_deref(), notes),
        _ => labels::from_numbers(&values, width, keys.multi.or(Some(true)), notes),
    };
    labels.and_then(|labels| dataset.with_labels(labels)).map_err(Error::in_file(path))
}
