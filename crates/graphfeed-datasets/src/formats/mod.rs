//! One reader for each published layout, and the choice among them by file names.

mod arrays;
mod folder;
mod graphsage;
mod matrix_market;
mod metis;
mod ogb;
mod pickle;
mod planetoid;
mod predicted;
mod sparse;
pub(crate) mod stored;

use std::path::Path;

use folder::Folder;
use graphfeed_graph::{Dataset, store};

use crate::{
    DatasetConfig, Error, Result, config::Part, mindrecord, named, reading::Reading, tables,
};

pub(crate) const GRAPH_LEVEL: &str = "this is a collection of graphs for a graph-level task; \
    graphfeed learns on the nodes and links of one graph";

/// A file's name in lower case, without `.gz`, cut at its last dot.
fn name_parts(path: &Path) -> (String, String) {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let name = name.strip_suffix(".gz").unwrap_or(&name);
    let (stem, extension) = name.rsplit_once('.').unwrap_or((name, ""));
    (stem.into(), extension.into())
}

pub(crate) fn stem(path: &Path) -> String {
    name_parts(path).0
}

pub(crate) fn extension(path: &Path) -> String {
    name_parts(path).1
}

/// Whether one of `words` stands in a file's name, or is its extension.
fn says(file: &Path, words: &[&str]) -> bool {
    let (stem, extension) = name_parts(file);
    let mut own = stem.split(|c: char| !c.is_ascii_alphanumeric()).chain([extension.as_str()]);
    own.any(|word| words.contains(&word))
}

pub(crate) fn is_numpy(path: &Path) -> bool {
    matches!(&*extension(path), "npy" | "npz")
}

/// Reads `dataset.path` or `dataset.edges`, with the other files that the config names.
pub(crate) fn read(config: &DatasetConfig, reading: &mut Reading) -> Result<(Dataset, String)> {
    let mut config = config.clone();
    if let (None, [only]) = (&config.path, &mut config.edges.0[..])
        && only
            .path
            .as_ref()
            .is_some_and(|path| holds_whole_graph(path) && *only == path.clone().into())
    {
        config.path = only.path_mut().take();
        config.edges.0.clear();
    }
    if let Some(mut path) = config.path.clone() {
        path.metadata().map_err(|cause| match named::advice(&path) {
            Some(advice) => Error::content(&path, format!("{cause}; {advice}")),
            None => Error::io(&path)(cause),
        })?;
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
            return Ok((tables::extend(base, &config, reading)?, source));
        }
        folder::name_tables(&path, &mut config, reading)?;
    }
    let dataset = tables::read(&config, reading)?;
    let first =
        config.path.as_deref().map_or_else(|| config.edges.0[0].file().map(|f| f.path), Ok)?;
    Ok((dataset, format!("tables from {}", first.display())))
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
    let (dataset, format) = if path.is_dir() {
        let folder = Folder::open(path)?;
        if folder.files.iter().any(|file| stem(file).ends_with("_graph_indicator")) {
            return Err(Error::content(path, GRAPH_LEVEL));
        } else if let Some(raw) = ogb::raw_folder(path) {
            (ogb::read(&raw, reading)?, "OGB's raw files")
        } else if let Some(graph) = folder.one("Planetoid graphs", planetoid::is_graph_file)? {
            (planetoid::read(&graph, reading)?, "Planetoid files")
        } else if let Some(cites) = folder.one("LINQS graphs", |file| extension(file) == "cites")? {
            (folder::read_linqs(&cites, reading)?, "LINQS files")
        } else if let Some(graph) = folder.one("GraphSAGE graphs", graphsage::is_graph_file)? {
            (graphsage::read(&graph, reading)?, "GraphSAGE's files")
        } else if folder.has("adj_full.npz") {
            (sparse::read_graphsaint(path, reading)?, "GraphSAINT's files")
        } else if folder.has("reddit_data.npz") {
            (sparse::read_reddit(&folder, reading)?, "DGL's Reddit files")
        } else if folder.has("edge_index.npy") || folder.has("edge_index.npz") {
            (arrays::read_folder(&folder, reading)?, "NumPy arrays")
        } else if folder.files.is_empty() && path.join("raw").is_dir() {
            // PyTorch Geometric keeps its downloads there.
            return read_whole(&path.join("raw"), reading);
        } else {
            return Ok(None);
        }
    } else {
        match &*extension(path) {
            _ if planetoid::is_graph_file(path) => {
                (planetoid::read(path, reading)?, "Planetoid files")
            }
            _ if graphsage::is_graph_file(path) => {
                (graphsage::read(path, reading)?, "GraphSAGE's files")
            }
            "cites" | "content" => (folder::read_linqs(path, reading)?, "LINQS files"),
            "mtx" => (matrix_market::read(path, reading)?, "a Matrix Market file"),
            "graph" | "mgraph" | "metis" => (metis::read(path, reading)?, "a METIS graph"),
            "npz" => (sparse::read_archive(path, reading)?, "NumPy arrays"),
            "pt" | "pth" | "pkl" | "pickle" | "mat" | "bin" if !mindrecord::recognises(path) => {
                let problem = "this format is not read; save the edges as a table or an .npy array";
                return Err(Error::content(path, problem));
            }
            _ if mindrecord::recognises(path) => {
                (mindrecord::read(path, &mut reading.notes)?, "a MindRecord graph")
            }
            _ => return Ok(None),
        }
    };
    Ok(Some((dataset, format!("{format} in {}", path.display()))))
}
