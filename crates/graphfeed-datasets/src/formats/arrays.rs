//! A graph as NumPy arrays, in a folder or in one `.npz` file.

use std::{mem, path::Path};

use graphfeed_graph::{Dataset, EdgeSource, Edges, NodeId};
use npyz::TypeChar;

use super::{
    Folder, collections,
    shelf::{Shelf, option},
    splits,
};
use crate::{
    DatasetConfig, Error, LabelTable, Result, features, labels, limits,
    npy::{Array, EdgeArray},
    reading::Reading,
};

/// PyTorch Geometric's name for each array, and then those of published archives.
const EDGES: &[&str] = &["edge_index", "edges"];
const FEATURES: &[&str] = &["x", "node_features", "node_feat", "features"];
const LABELS: &[&str] = &["y", "node_labels", "node_label", "labels"];

pub(super) fn read_folder(folder: &Path, reading: &mut Reading) -> Result<Dataset> {
    read(Shelf::open(folder)?, reading)
}

pub(super) fn read(mut shelf: Shelf, reading: &mut Reading) -> Result<Dataset> {
    let (names, as_stored) = (mem::take(&mut reading.keys.arrays), reading.keys.as_stored);
    // In a folder, the other names are those of files that keys describe one by one.
    let knows_all = shelf.is_archive() && !as_stored;
    let usual = |all: &'static [&'static str]| if knows_all { all } else { &all[..1] };
    let x = shelf.take("x", &names.x, usual(FEATURES))?;
    let y = shelf.take("y", &names.y, usual(LABELS))?;
    let Some(edge_index) = shelf.take("edge_index", &names.edge_index, usual(EDGES))? else {
        return Err(which_arrays(&shelf, x.is_some(), y.is_some()));
    };
    let weights = shelf.take("edge_weight", &names.edge_weight, &["edge_weight"])?;
    let times = shelf.take("edge_time", &names.edge_time, &["edge_time"])?;
    let mut collection = None;
    if let Some(batch) = shelf.take("batch", &None, &["batch"])? {
        let batch = shelf.array(batch)?;
        let graphs = batch.vector::<i64>()?;
        if reading.keys.whole_graphs || graphs.iter().any(|&graph| graph != 0) {
            collection = Some(collections::from_runs(&graphs).map_err(|error| batch.blame(error))?);
        }
    }

    let x = x.map(|x| match shelf.file(x) {
        Some(file) => features::from_numpy(file, reading.scratch),
        None => features::from_array(&shelf.array(x)?, reading.scratch),
    });
    let (x, y) = (x.transpose()?, y.map(|y| shelf.array(y)).transpose()?);
    let edge_index = shelf.array(edge_index)?;
    let source = EdgeArray::new(edge_index.clone())?;
    let nodes = match (&x, y.as_ref().and_then(|y| y.shape.first())) {
        (Some(x), _) => x.rows(),
        _ if let Some(graphs) = &collection => graphs.bounds()[graphs.graphs().count()] as usize,
        (None, Some(&rows)) => rows,
        (None, None) => count_nodes(&source).map_err(|error| edge_index.blame(error))?,
    };
    if knows_all && x.is_none() && names.x.is_none() && reading.keys.features.is_empty() {
        check_no_features(&shelf, nodes)?;
    }
    let mut edges = Edges::new(source);
    if let Some(weights) = weights {
        edges = edges.with_weights(shelf.array(weights)?.vector()?);
    }
    if let Some(times) = times {
        edges = edges.with_times(shelf.array(times)?.times()?);
    }
    let graph = reading.plain(nodes, edges, false).map_err(|error| edge_index.blame(error))?;
    let mut dataset = match collection {
        Some(graphs) => Dataset::of_graphs(graph.build(), graphs),
        None => Ok(Dataset::new(graph.build())),
    }
    .map_err(|error| edge_index.blame(error))?;
    reading.ask_direction_if_listed_once(&dataset);
    if let Some(x) = x {
        dataset = dataset.with_features(x)?;
    }
    dataset = with_labels(dataset, y.as_ref(), reading)?;
    if reading.keys.split_file.is_none() {
        let slots = splits::take(&mut shelf, &names, as_stored)?;
        dataset = splits::apply(dataset, &shelf, slots, &mut reading.fold)?;
    }
    shelf.note_unread(reading);
    Ok(dataset)
}

/// Adds the labels of a whole graph, unless `dataset.labels` names a file to take their place.
pub(super) fn with_labels(
    dataset: Dataset,
    labels: Option<&Array>,
    reading: &mut Reading,
) -> Result<Dataset> {
    let keys = mem::take(&mut reading.keys.labels).0.pop().unwrap_or_default();
    let Some(array) = labels.filter(|_| keys.path.is_none()) else { return Ok(dataset) };
    let values = labels::for_task(array, &keys, reading)?;
    dataset.with_labels(values).map_err(|error| array.blame(error))
}

/// Of the keys of `dataset.labels`, those that [`with_labels`] takes without a `path`.
pub(super) fn keys_of_values(keys: &LabelTable) -> LabelTable {
    let LabelTable { missing, multi, transform, .. } = keys.clone();
    LabelTable { missing, multi, transform, ..LabelTable::default() }
}

/// Asks for the arrays' roles, and offers the first whose shapes fit them.
fn which_arrays(shelf: &Shelf, has_x: bool, has_y: bool) -> Error {
    let unread = Vec::from_iter(shelf.unread());
    let first = |fits: &dyn Fn(&Array) -> bool| unread.iter().find(|(_, array)| fits(array));
    let are_pairs = |array: &Array| EdgeArray::layout(array).is_ok() && !array.is_bool();
    let edges = first(&|array| are_pairs(array) && !is_float(array)).or(first(&are_pairs));
    let Some((edges, _)) = edges else {
        return shelf.error(format!(
            "it holds no edges: neither a sparse matrix, nor an array of [2, edges] or [edges, 2] \
             to name with `{}`",
            option("edge_index", "NAME")
        ));
    };
    let is_x =
        |(name, array): &&(&str, Array)| name != edges && array.shape.len() == 2 && is_float(array);
    let x = unread.iter().find(is_x).filter(|_| !has_x);
    let is_y = |array: &Array| {
        let is_per_node = x.is_none_or(|(_, x)| array.shape.first() == x.shape.first());
        array.shape.len() == 1 && is_per_node && !array.is_bool() && !is_float(array)
    };
    let y = first(&is_y).filter(|_| !has_y);
    let others = [("x", x), ("y", y)].into_iter();
    let others = others.filter_map(|(key, found)| Some(format!(" {}", option(key, found?.0))));
    shelf.error(format!(
        "no array is named `edge_index`, so say which is which; by their shapes, add `{}{}`",
        option("edge_index", edges),
        String::from_iter(others)
    ))
}

/// Without this question, a model would train on random features while the real ones lay unread.
fn check_no_features(shelf: &Shelf, nodes: usize) -> Result<()> {
    let fits = |array: &Array| matches!(array.shape[..], [rows, (2..)] if rows == nodes);
    match shelf.unread().find(|(_, array)| fits(array) && is_float(array)) {
        None => Ok(()),
        Some((name, _)) => Err(shelf.error(format!(
            "no array is named `x`; add `{}` if those are the nodes' features, or `{}` if there \
             are none",
            option("x", name),
            option("x", "")
        ))),
    }
}

fn is_float(array: &Array) -> bool {
    array.dtype.type_char() == TypeChar::Float
}

/// One more than the largest id.
fn count_nodes(edges: &EdgeArray) -> Result<usize> {
    let (mut count, mut entries) = (0, 0);
    edges.read(&mut |from, to| {
        count =
            from.iter().chain(to).fold(count, |count, &NodeId(id)| count.max(u64::from(id) + 1));
        entries += from.len();
        Ok(())
    })?;
    limits::nodes(count, entries)
}

impl DatasetConfig {
    /// Takes from `earlier` the keys about arrays that this data has a use for.
    pub(crate) fn carry_arrays(&mut self, earlier: &Self) {
        self.fold = self.fold.or(earlier.fold);
        let only_edges = self.edges.0.first().and_then(|part| part.path.as_ref());
        let Some(path) = self.path.as_ref().or(only_edges) else { return };
        let namesake = earlier.split_file.as_ref().and_then(|old| old.file_name());
        if self.splits().iter().all(|parts| parts.is_empty()) && self.split_file.is_none() {
            self.split_file = namesake.map(|name| path.join(name)).filter(|file| file.is_file());
        }
        let only = Folder::open(path).ok().and_then(|folder| folder.only_file());
        let Ok(shelf) = Shelf::open(only.as_ref().unwrap_or(path)) else { return };
        let split = self.split_file.as_ref().and_then(|file| Shelf::open(file).ok());
        let edges = [&self.arrays.edge_index, &earlier.arrays.edge_index];
        let edges = edges.map(|name| name.as_deref().unwrap_or(EDGES[0]));
        let is_graph = shelf.is_archive() || edges.iter().any(|name| shelf.find(name).is_some());
        let mut old = earlier.arrays.clone();
        for (new, old) in self.arrays.all_mut().into_iter().zip(old.all_mut()) {
            let is_there = |name: &String| {
                (is_graph && (name.is_empty() || shelf.find(name).is_some()))
                    || split.as_ref().is_some_and(|split| split.find(name).is_some())
            };
            *new = new.take().or(old.take().filter(is_there));
        }
        if is_graph && self.labels.is_empty() {
            let keys = earlier.labels.0.iter().map(keys_of_values);
            self.labels.0.extend(keys.filter(|keys| *keys != LabelTable::default()));
        }
    }
}
