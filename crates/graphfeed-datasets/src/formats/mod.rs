//! One reader for each published layout, and the choice among them by file names.

mod arrays;
mod collections;
mod folder;
mod foreign;
mod graphsage;
mod grid;
mod matrix_market;
mod metis;
mod ogb;
#[cfg(feature = "parquet")]
mod pandas;
mod pickle;
mod planetoid;
mod predicted;
mod shelf;
mod sparse;
pub(crate) mod splits;
pub(crate) mod stored;
mod tu;

use std::path::{Path, PathBuf};

pub(crate) use folder::Folder;
use graphfeed_graph::{Dataset, store};

use crate::{
    DatasetConfig, Error, Result,
    config::Part,
    file_names::{extension, is_numpy, says, stem},
    mindrecord,
    reading::Reading,
    tables,
};

/// The three ways in which data is given.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Layout {
    /// The user's own files, which keys describe one by one.
    Tables,
    /// A whole graph in a format of its own.
    Whole,
    Store,
}

/// How `config` gives its data; `None` if that is missing or cannot be read.
pub(crate) fn layout(config: &DatasetConfig) -> Option<Layout> {
    let Some(path) = config.path.as_deref().or(whole_graph_as_edges(config)) else {
        let has_edges = config.edges.0.iter().any(|part| part.path.is_some());
        return Some(if has_edges { Layout::Tables } else { Layout::Whole });
    };
    if store::find(path).is_some() {
        return Some(Layout::Store);
    }
    path.metadata().ok()?;
    let only = Folder::open(path).ok().and_then(|folder| folder.only_file());
    let format = recognise(only.as_deref().unwrap_or(path), config).ok()?;
    Some(format.map_or(Layout::Tables, |_| Layout::Whole))
}

/// The file of `dataset.edges`, if it is all that is said of them and is really a whole graph.
fn whole_graph_as_edges(config: &DatasetConfig) -> Option<&Path> {
    let (None, [only]) = (&config.path, &config.edges.0[..]) else { return None };
    only.path.as_deref().filter(|&path| holds_whole_graph(path) && *only == path.to_owned().into())
}

/// Reads `dataset.path` or `dataset.edges`, with the other files that the config names.
pub(crate) fn read(config: &DatasetConfig, reading: &mut Reading) -> Result<(Dataset, String)> {
    let mut config = config.clone();
    if let Some(path) = whole_graph_as_edges(&config) {
        config.path = Some(path.into());
        config.edges.0.clear();
    }
    if let Some(mut path) = config.path.clone() {
        path.metadata().map_err(Error::io(&path))?;
        if path.is_dir() && store::find(&path).is_none() {
            let mut folder = Folder::open(&path)?;
            folder.sort_out_predictions(&mut config, reading);
            path = folder.only_file().unwrap_or(path);
        }
        if let Some((base, source)) = read_whole(&path, reading)? {
            if !(config.edges.is_empty() && config.nodes.is_empty()) {
                let problem =
                    "it is a whole graph, so `dataset.edges` and `dataset.nodes` must be unset";
                return Err(Error::content(path, problem));
            }
            if reading.keys.labels.is_empty() {
                config.labels.0.retain(|keys| *keys != arrays::keys_of_values(keys));
            }
            return Ok((tables::extend(base, &config, reading)?, source));
        }
        folder::name_tables(&path, &mut config, reading)?;
        config = with_indexes(&config)?;
    }
    let edges = Vec::from_iter(config.edges.0.iter().filter_map(|part| part.path.as_deref()));
    edges.iter().try_for_each(|file| foreign::refuse(file))?;
    let dataset = tables::read(&config, reading)?;
    if matches!(edges[..], [only] if is_numpy(only)) {
        reading.ask_direction_if_listed_once(&dataset);
    }
    let first =
        config.path.as_deref().map_or_else(|| config.edges.0[0].file().map(|f| f.path), Ok)?;
    Ok((dataset, format!("tables from {}", first.display())))
}

/// `config`, with the keys that say where pandas put the ids of its Parquet files.
pub(crate) fn with_indexes(config: &DatasetConfig) -> Result<DatasetConfig> {
    #[cfg(feature = "parquet")]
    return pandas::name_ids(config.clone());
    #[cfg(not(feature = "parquet"))]
    Ok(config.clone())
}

/// A sparse matrix may store a zero, which is no edge.
fn note_zeros(path: &Path, zeros: usize, reading: &mut Reading) {
    if zeros > 0 {
        reading.notes.push(format!("{}: {zeros} stored zeros are no edges", path.display()));
    }
}

/// Whether a file's name says that it is a graph with its own nodes, rather than a list of edges.
fn holds_whole_graph(path: &Path) -> bool {
    matches!(&*extension(path), "mtx" | "graph" | "mgraph" | "metis" | "npz")
}

/// The data in a file or folder of any layout but the user's own tables.
pub(crate) fn read_whole(path: &Path, reading: &mut Reading) -> Result<Option<(Dataset, String)>> {
    if store::find(path).is_some() {
        return stored::read(path, reading).map(Some);
    }
    let Some(Format { name, place, file, read }) = recognise(path, &reading.keys)? else {
        return Ok(None);
    };
    Ok(Some((read(&file, reading)?, format!("{name} in {}", place.display()))))
}

/// A published layout that was found in `place`, and the file or folder that its reader takes.
struct Format {
    name: &'static str,
    place: PathBuf,
    file: PathBuf,
    read: Reader,
}

type Reader = fn(&Path, &mut Reading) -> Result<Dataset>;

fn recognise(path: &Path, keys: &DatasetConfig) -> Result<Option<Format>> {
    let found = |name, file: &Path, read: Reader| {
        Ok(Some(Format { name, place: path.into(), file: file.into(), read }))
    };
    if !path.is_dir() {
        return match &*extension(path) {
            _ if planetoid::is_graph_file(path) => found("Planetoid files", path, planetoid::read),
            _ if graphsage::is_graph_file(path) => {
                found("GraphSAGE's files", path, graphsage::read)
            }
            _ if tu::is_indicator(path) => found("TU's files", path, tu::read),
            "cites" | "content" => found("LINQS files", path, folder::read_linqs),
            "mtx" => found("a Matrix Market file", path, matrix_market::read),
            "graph" | "mgraph" | "metis" => found("a METIS graph", path, metis::read),
            "npz" => found("NumPy arrays", path, sparse::read_archive),
            _ if mindrecord::recognises(path) => {
                found("a MindRecord graph", path, |path, reading| {
                    mindrecord::read(path, &mut reading.notes)
                })
            }
            "pt" | "pth" | "pkl" | "pickle" | "mat" | "bin" => {
                let problem = "this format is not read; save the edges as a table or an .npy array";
                Err(Error::content(path, problem))
            }
            _ => Ok(None),
        };
    }
    let folder = Folder::open(path)?;
    if let Some(indicator) = folder.one("TU collections", tu::is_indicator)? {
        found("TU's files", &indicator, tu::read)
    } else if let Some(raw) = ogb::raw_folder(path) {
        found("OGB's raw files", &raw, ogb::read)
    } else if let Some(graph) = folder.one("Planetoid graphs", planetoid::is_graph_file)? {
        found("Planetoid files", &graph, planetoid::read)
    } else if let Some(cites) = folder.one("LINQS graphs", |file| extension(file) == "cites")? {
        found("LINQS files", &cites, folder::read_linqs)
    } else if let Some(graph) = folder.one("GraphSAGE graphs", graphsage::is_graph_file)? {
        found("GraphSAGE's files", &graph, graphsage::read)
    } else if folder.has("adj_full.npz") {
        found("GraphSAINT's files", path, sparse::read_graphsaint)
    } else if folder.has("reddit_data.npz") {
        found("DGL's Reddit files", path, |path, reading| {
            sparse::read_reddit(&Folder::open(path)?, reading)
        })
    } else if folder.has("edge_index.npy")
        || folder.has("edge_index.npz")
        || (keys.arrays.edge_index.is_some() && folder.files.iter().any(|file| is_numpy(file)))
    {
        found("NumPy arrays", path, arrays::read_folder)
    } else if folder.files.is_empty() && path.join("raw").is_dir() {
        // PyTorch Geometric keeps its downloads there.
        recognise(&path.join("raw"), keys)
    } else {
        Ok(None)
    }
}
