//! NumPy arrays under PyTorch Geometric's names, in a folder or in one `.npz` file.

use std::{cell::RefCell, path::Path, sync::Arc};

use graphfeed_graph::{Dataset, EdgeSource, Edges, Features, NodeId, Splits};

use super::{Folder, GRAPH_LEVEL, folder::note_unread, is_numpy, stem};
use crate::{
    Error, Result, features, labels, limits,
    npy::{Archive, Array, EdgeArray},
    reading::Reading,
    tables::array_nodes,
};

type Find<'a> = &'a dyn Fn(&str) -> Result<Option<Array>>;

pub(super) fn read_folder(folder: &Folder, reading: &mut Reading) -> Result<Dataset> {
    let unread = RefCell::new(Vec::from_iter(folder.files.iter()));
    let take = |name: &str| {
        let mut unread = unread.borrow_mut();
        unread
            .iter()
            .position(|file| is_numpy(file) && stem(file) == name)
            .map(|at| unread.remove(at))
    };
    let x = take("x").map(|path| features::from_numpy(path, reading.scratch)).transpose()?;
    let find = |name: &str| take(name).map(|path| Array::open_either(path, name)).transpose();
    let dataset = read(&folder.path, x, &find, reading)?;
    note_unread(&folder.path, &unread.into_inner(), reading);
    Ok(dataset)
}

pub(super) fn read_archive(archive: &Archive, reading: &mut Reading) -> Result<Dataset> {
    let unread = RefCell::new(archive.keys.clone());
    let find = |name: &str| {
        unread.borrow_mut().retain(|key| key != name);
        archive.has(name).then(|| archive.array(name)).transpose()
    };
    let x = find("x")?.map(|array| features::from_array(&array, reading.scratch)).transpose()?;
    let dataset = read(&archive.path, x, &find, reading)?;
    note_unread(&archive.path, &unread.into_inner(), reading);
    Ok(dataset)
}

fn read(
    place: &Path,
    x: Option<Arc<dyn Features>>,
    find: Find,
    reading: &mut Reading,
) -> Result<Dataset> {
    if let Some(batch) = find("batch")?
        && batch.vector::<i64>()?.iter().any(|&graph| graph != 0)
    {
        return Err(batch.error(GRAPH_LEVEL));
    }
    let edge_index =
        find("edge_index")?.ok_or_else(|| Error::content(place, "it has no `edge_index`"))?;
    let (source, y) = (EdgeArray::new(edge_index.clone())?, find("y")?);
    let nodes = match (&x, y.as_ref().and_then(|y| y.shape.first())) {
        (Some(x), _) => x.rows(),
        (None, Some(&rows)) => rows,
        (None, None) => count_nodes(&source).map_err(|error| edge_index.blame(error))?,
    };
    let mut edges = Edges::new(source);
    if let Some(weights) = find("edge_weight")? {
        edges = edges.with_weights(weights.vector()?);
    }
    if let Some(times) = find("edge_time")? {
        edges = edges.with_times(times.vector()?);
    }
    let graph = reading.plain(nodes, edges, false).map_err(|error| edge_index.blame(error))?;
    let mut dataset = Dataset::new(graph.build());
    if let Some(x) = x {
        dataset = dataset.with_features(x)?;
    }
    if let Some(y) = y {
        dataset = with_labels(dataset, &y, reading)?;
    }
    let split = |names: &[&str]| {
        for name in names
            .iter()
            .flat_map(|name| ["_idx", "_mask", "_index", ""].map(|end| format!("{name}{end}")))
        {
            if let Some(array) = find(&name)? {
                return array_nodes(&array, dataset.graph().node_set(dataset.target()));
            }
        }
        Ok(Vec::new())
    };
    let (train, val, test) = (split(&["train"])?, split(&["val", "valid"])?, split(&["test"])?);
    let splits = Splits { train: train.into(), val: val.into(), test: test.into() };
    dataset.with_splits(splits).map_err(Error::in_file(place))
}

pub(super) fn with_labels(
    dataset: Dataset,
    labels: &Array,
    reading: &mut Reading,
) -> Result<Dataset> {
    let values = labels::from_array(labels, None, &mut reading.notes)?;
    dataset.with_labels(values).map_err(|error| labels.blame(error))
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
