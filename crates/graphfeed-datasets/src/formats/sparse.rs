//! The layouts whose graph is a sparse matrix: scipy's own, gnn-benchmark's, GraphSAINT's and Reddit's.

use std::path::Path;

use graphfeed_graph::{Dataset, Edges, GraphBuilder, Labels, Names, NodeId, Splits};
use serde::Deserialize;

use super::{Folder, arrays, note_zeros, shelf::Shelf, stem};
use crate::{
    DatasetConfig, Error, FeatureTable, LabelTable, Result, features, json, labels,
    npy::{Archive, Array, SparseMatrix},
    reading::Reading,
    tables,
};

/// An `.npz` file with an adjacency matrix, a whole data set, or arrays under PyTorch Geometric's names.
pub(super) fn read_archive(path: &Path, reading: &mut Reading) -> Result<Dataset> {
    let archive = Archive::open(path)?;
    let prefix = |options: &[&'static str]| {
        options.iter().copied().find(|p| SparseMatrix::is_in(&archive, p))
    };
    let adjacency = prefix(&["", "adj_", "adj_matrix."]);
    let Some(adjacency) = adjacency.filter(|_| reading.keys.arrays.edge_index.is_none()) else {
        return arrays::read(Shelf::of_archive(archive), reading);
    };
    let matrix = SparseMatrix::open(&archive, adjacency)?;
    let (nodes, (edges, zeros)) = (matrix.nodes()?, matrix.edges(reading.keys.as_stored)?);
    note_zeros(path, zeros, reading);
    let mut graph = reading.plain(nodes, edges, false).map_err(Error::in_file(path))?;
    let tell_apart = |names: &Names| match names.repeated() {
        Some(name) => {
            Err(format!("{}: not read: `node_names`, as `{name}` repeats", path.display()))
        }
        None => Ok(()),
    };
    if let Some(names) = names(&archive, "node_names", reading)
        && tell_apart(&names).map_err(|note| reading.notes.push(note)).is_ok()
    {
        graph = graph
            .distinct_node_names(GraphBuilder::PLAIN_NODES, names)
            .map_err(Error::in_file(path))?;
    }
    let mut dataset = Dataset::new(graph.build());
    let features = match prefix(&["attr_", "attr_matrix."]) {
        Some(prefix) => Some(features::from_matrix(&SparseMatrix::open(&archive, prefix)?)?),
        None if archive.has("attr_matrix") => {
            Some(features::from_array(&archive.array("attr_matrix")?, reading.scratch)?)
        }
        None => None,
    };
    if let Some(features) = features {
        dataset = dataset.with_features(features).map_err(Error::in_file(path))?;
    }
    let labels = archive.has("labels").then(|| archive.array("labels")).transpose()?;
    if let Some((array, names)) = labels.as_ref().zip(names(&archive, "class_names", reading)) {
        let named = class_indices(array, reading)?.with_class_names(names);
        dataset = named.and_then(|named| dataset.with_labels(named)).map_err(|e| array.blame(e))?;
    } else {
        dataset = arrays::with_labels(dataset, labels.as_ref(), reading)?;
    }
    reading.note_if_directed(&dataset);
    Ok(dataset)
}

/// Labels that a layout defines as the indices of their classes.
fn class_indices(array: &Array, reading: &mut Reading) -> Result<Labels> {
    labels::from_array(array, &LabelTable::default(), true, &mut reading.notes)
}

/// Names are an extra, and some files pickle them.
fn names(archive: &Archive, key: &str, reading: &mut Reading) -> Option<Names> {
    let texts = archive.has(key).then(|| archive.array(key)?.texts())?;
    texts.map(Names::texts).map_err(|error| reading.notes.push(format!("not read: {error}"))).ok()
}

/// A graph with an edge for each entry of a matrix, whatever its value.
fn unweighted(path: &Path, reading: &mut Reading) -> Result<Dataset> {
    let matrix = SparseMatrix::open(&Archive::open(path)?, "")?;
    let graph = reading.plain(matrix.nodes()?, Edges::new(matrix.places), false);
    Ok(Dataset::new(graph.map_err(Error::in_file(path))?.build()))
}

/// `adj_train.npz` is not read: it is the training nodes' subgraph, which `inductive` takes.
pub(super) fn read_graphsaint(folder: &Path, reading: &mut Reading) -> Result<Dataset> {
    #[derive(Deserialize)]
    struct Roles {
        tr: Vec<i64>,
        va: Vec<i64>,
        te: Vec<i64>,
    }
    let parts = DatasetConfig {
        features: FeatureTable::from(folder.join("feats.npy")).into(),
        labels: LabelTable::from(folder.join("class_map.json")).into(),
        ..DatasetConfig::default()
    };
    let dataset =
        tables::extend(unweighted(&folder.join("adj_full.npz"), reading)?, &parts, reading)?;
    let path = folder.join("role.json");
    let Roles { tr, va, te } = json::read(&path)?;
    Splits::from_indices(tr, va, te)
        .and_then(|splits| dataset.with_splits(splits))
        .map_err(Error::in_file(path))
}

pub(super) fn read_reddit(folder: &Folder, reading: &mut Reading) -> Result<Dataset> {
    let plain = folder.path.join("reddit_graph.npz");
    let with_loops = folder.files.iter().find(|file| stem(file) == "reddit_self_loop_graph");
    let graph = unweighted(with_loops.filter(|_| !plain.exists()).unwrap_or(&plain), reading)?;
    let data = Archive::open(&folder.path.join("reddit_data.npz"))?;
    let features = features::from_array(&data.array("feature")?, reading.scratch)?;
    let dataset = graph.with_features(features).map_err(Error::in_file(&data.path))?;
    let roles = data.array("node_types")?.vector::<i64>()?;
    let [train, val, test] = [1, 2, 3].map(|role| {
        (0..).zip(&roles).filter(|(_, own)| **own == role).map(|(row, _)| NodeId(row)).collect()
    });
    let labelled = dataset.with_labels(class_indices(&data.array("label")?, reading)?);
    labelled
        .and_then(|all| all.with_splits(Splits { train, val, test }))
        .map_err(Error::in_file(&data.path))
}
