//! The Open Graph Benchmark's raw layout: plain or typed, as text or binary.

mod files;
mod graphs;

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

use files::{Raw, Triplet};
use graphfeed_graph::{Dataset, GraphBuilder, NodeType, Splits};

use super::folder::{names, note_unread};
use crate::{Error, Result, limits, reading::Reading, tables::table_nodes};

/// The package adds reverse edges to ogbn-products and ogbn-proteins. The files do not say so, but
/// only those two have splits of these names.
const UNDIRECTED_SPLITS: [&str; 2] = ["sales_ranking", "species"];

/// The `raw` folder, given it or the one around it.
pub(super) fn raw_folder(path: &Path) -> Option<PathBuf> {
    let is_raw = |raw: &PathBuf| {
        let texts = ["num-node-list", "num-node-dict"].map(|name| files::table(raw, name));
        texts.iter().any(|file| file.is_file())
            || raw.join("num_nodes_dict.npz").is_file()
            || (raw.ends_with("raw") && raw.join("data.npz").is_file())
    };
    [path.join("raw"), path.into()].into_iter().find(is_raw)
}

pub(super) fn read(folder: &Path, reading: &mut Reading) -> Result<Dataset> {
    let (raw, split) = (Raw::new(folder), split_folder(folder)?);
    if let Some(dataset) = graphs::read(&raw, reading)? {
        note_unread(folder, &raw.unread()?, reading);
        return match split.filter(|_| dataset.labels().is_some()) {
            Some(split) => with_splits(dataset, &split, false),
            None => Ok(dataset),
        };
    }
    if !reading.keys.as_stored {
        refuse_link_set(folder, split.as_deref())?;
    }
    let (node_counts, triplets) = (raw.node_counts()?, raw.triplets()?);
    let by_default = split
        .as_ref()
        .is_some_and(|split| UNDIRECTED_SPLITS.iter().any(|name| split.ends_with(name)));
    let undirected = !raw.is_typed && reading.undirected(by_default);
    let lists = triplets.iter().map(|triplet| raw.edges(triplet)).collect::<Result<Vec<_>>>()?;
    let listed = lists.iter().map(|(_, count)| count).sum::<usize>();

    let (mut builder, mut features) = (GraphBuilder::new(), Vec::new());
    for (name, count) in &node_counts {
        let rows = raw.features(name, reading.scratch)?;
        let count = limits::nodes(*count, listed + rows.as_ref().map_or(0, |rows| rows.rows()));
        builder =
            count.and_then(|count| builder.nodes(name, count)).map_err(Error::in_file(folder))?;
        features.push(rows);
    }
    let distinct: BTreeSet<_> = triplets.iter().map(|[_, name, _]| name).collect();
    for (triplet, (edges, _)) in triplets.iter().zip(lists) {
        let [head, name, tail]: &Triplet = triplet;
        let name =
            if distinct.len() == triplets.len() { name.clone() } else { triplet.join("___") };
        builder = builder
            .edges(head, &name, tail, edges.undirected(undirected))
            .map_err(Error::in_file(folder))?;
    }

    let mut labelled = None;
    for (name, _) in &node_counts {
        if labelled.is_none() {
            labelled = raw.labels(name, reading)?.map(|labels| (name, labels));
        }
    }
    let mut dataset = match labelled {
        Some((name, labels)) => Dataset::about(builder.build(), name)?
            .with_labels(labels)
            .map_err(Error::in_file(folder))?,
        None => Dataset::new(builder.build()),
    };
    for (index, rows) in features.into_iter().enumerate() {
        if let Some(rows) = rows {
            dataset =
                dataset.with_features_of(NodeType(index), rows).map_err(Error::in_file(folder))?;
        }
    }
    note_unread(folder, &raw.unread()?, reading);
    reading.note_if_directed(&dataset);
    if dataset.labels().is_none() && !undirected {
        reading.ask_direction_if_listed_once(&dataset);
    }
    match split.filter(|_| dataset.labels().is_some()) {
        Some(split) => with_splits(dataset, &split, raw.is_typed),
        None => Ok(dataset),
    }
}

/// A link set's split is saved by PyTorch, and only the package knows whether its edges are directed.
/// Without those, a score would look like the benchmark's and be another.
fn refuse_link_set(raw: &Path, split: Option<&Path>) -> Result<()> {
    let has_labels = files::table(raw, "node-label").exists()
        || ["node-label", "node-label.npz"].iter().any(|name| raw.join(name).exists());
    let is_pickled =
        |split: &Path| ["train.pt", "split_dict.pt"].iter().any(|name| split.join(name).exists());
    if !has_labels && (split.is_some_and(is_pickled) || files::table(raw, "edge_reltype").exists())
    {
        return Err(Error::content(
            raw,
            "this is one of OGB's link sets, whose split (.pt files) and types of edge are not \
             read. Save the three parts of the package's `get_edge_split()` as tables or .npy \
             arrays, and give them as `dataset.edges`, `links.val` and `links.test`, with \
             `dataset.undirected = true` for ppa, collab and ddi. For the raw edges alone, \
             without OGB's split, add `--set dataset.as_stored=true`",
        ));
    }
    Ok(())
}

/// The one folder in `split`, which lies beside `raw`.
fn split_folder(raw: &Path) -> Result<Option<PathBuf>> {
    let all = raw.join("../split");
    let Ok(entries) = fs::read_dir(&all) else { return Ok(None) };
    let mut schemes: Vec<_> =
        entries.flatten().map(|entry| entry.path()).filter(|path| path.is_dir()).collect();
    if schemes.len() > 1 {
        return Err(Error::content(
            all,
            format!("it must hold one split, not {}", names(&schemes)),
        ));
    }
    Ok(schemes.pop())
}

fn with_splits(dataset: Dataset, folder: &Path, is_typed: bool) -> Result<Dataset> {
    let nodes = dataset.examples();
    let folder = if is_typed { folder.join(nodes.name()) } else { folder.into() };
    let [train, val, test] =
        ["train", "valid", "test"].map(|name| table_nodes(&files::table(&folder, name), nodes));
    let splits = Splits { train: train?.into(), val: val?.into(), test: test?.into() };
    dataset.with_splits(splits).map_err(Error::in_file(folder))
}
