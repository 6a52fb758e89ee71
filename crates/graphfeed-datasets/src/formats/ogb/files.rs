//! Where each of the four variants keeps its counts, edges, features and labels.

use std::{
    cell::RefCell,
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use graphfeed_graph::{Edges, Features, GraphBuilder, Labels, MAX_NODES, NodeId};

use super::super::grid::{self, open, values};
use crate::{
    Error, LabelTable, Result,
    features::{self, DenseWriter},
    file_names::stem,
    labels,
    npy::{Archive, Array, EdgeArray},
    numbers,
    reading::Reading,
    text::{Table, cells},
};

const SEVERAL_GRAPHS: &str =
    "it describes several graphs, which are read only from OGB's text files with one type of node";

/// A relation's head type, name and tail type.
pub(super) type Triplet = [String; 3];

/// A table's file, which someone may have unpacked.
pub(super) fn table(folder: &Path, name: &str) -> PathBuf {
    let plain = folder.join(format!("{name}.csv"));
    if plain.exists() { plain } else { folder.join(format!("{name}.csv.gz")) }
}

pub(super) struct Raw<'a> {
    folder: &'a Path,
    pub is_typed: bool,
    pub is_binary: bool,
    opened: RefCell<Vec<PathBuf>>,
}

impl<'a> Raw<'a> {
    pub fn new(folder: &'a Path) -> Self {
        let is_typed_binary = folder.join("num_nodes_dict.npz").exists();
        Self {
            folder,
            is_typed: is_typed_binary || table(folder, "num-node-dict").exists(),
            is_binary: is_typed_binary || folder.join("data.npz").exists(),
            opened: RefCell::default(),
        }
    }

    /// A table, which in a typed graph lies in the folder `within`.
    pub fn text(&self, within: &str, name: &str) -> PathBuf {
        let path = table(&self.folder.join(if self.is_typed { within } else { "" }), name);
        self.opened.borrow_mut().push(path.clone());
        path
    }

    fn archive(&self, name: &str) -> Result<Archive> {
        let path = self.folder.join(format!("{name}.npz"));
        self.opened.borrow_mut().push(path.clone());
        Archive::open(&path)
    }

    /// An array by its file and key in the `plain` or the `typed` variant, if it is there.
    fn array(&self, plain: [&str; 2], typed: [&str; 2]) -> Result<Option<Array>> {
        let [file, key] = if self.is_typed { typed } else { plain };
        let archive = self
            .folder
            .join(format!("{file}.npz"))
            .exists()
            .then(|| self.archive(file))
            .transpose()?;
        archive.filter(|archive| archive.has(key)).map(|archive| archive.array(key)).transpose()
    }

    pub fn node_counts(&self) -> Result<Vec<(String, u64)>> {
        let plain = || GraphBuilder::PLAIN_NODES.to_string();
        let of_array = |array: Array| match array.vector::<NodeId>()?[..] {
            [count] => Ok(u64::from(count.0)),
            _ => Err(array.error(SEVERAL_GRAPHS)),
        };
        let counts = match (self.is_binary, self.is_typed) {
            (true, false) => {
                vec![(plain(), of_array(self.archive("data")?.array("num_nodes_list")?)?)]
            }
            (true, true) => {
                let archive = self.archive("num_nodes_dict")?;
                let count = |key: &String| Ok((key.clone(), of_array(archive.array(key)?)?));
                archive.keys.iter().map(count).collect::<Result<_>>()?
            }
            (false, false) => vec![(plain(), only_count(&self.text("", "num-node-list"))?)],
            (false, true) => {
                let path = self.text("", "num-node-dict");
                let [names, counts] = &rows(&path)?[..] else {
                    return Err(Error::content(path, SEVERAL_GRAPHS));
                };
                let counts = counts.iter().map(|cell| {
                    cells::count(cell.as_bytes()).map_err(|e| Error::at_line(&path, 2, e))
                });
                names.iter().cloned().zip(counts.collect::<Result<Vec<_>>>()?).collect()
            }
        };
        if counts.is_empty() {
            Err(Error::content(self.folder, "it names no node type"))
        } else {
            Ok(counts)
        }
    }

    pub fn triplets(&self) -> Result<Vec<Triplet>> {
        let (nodes, edges) = (GraphBuilder::PLAIN_NODES, GraphBuilder::PLAIN_EDGES);
        let lists = match (self.is_typed, self.is_binary) {
            (false, _) => return Ok(vec![[nodes, edges, nodes].map(String::from)]),
            (true, false) => rows(&self.text("", "triplet-type-list"))?,
            (true, true) => {
                let keys = self.archive("num_edges_dict")?.keys;
                keys.iter().map(|key| key.split("___").map(String::from).collect()).collect()
            }
        };
        let refuse = |list: Vec<String>| {
            Error::content(self.folder, format!("{list:?} is no head, relation and tail"))
        };
        lists.into_iter().map(|list| list.try_into().map_err(refuse)).collect()
    }

    /// A relation's edges, and how many they are.
    pub fn edges(&self, triplet: &Triplet) -> Result<(Edges<'static>, usize)> {
        let key = triplet.join("___");
        if self.is_binary {
            let array = self.array(["data", "edge_index"], ["edge_index_dict", &key])?;
            let array = array.ok_or_else(|| {
                Error::content(self.folder, format!("the edges of {key} are missing"))
            })?;
            let count = array.len() / 2;
            return Ok((Edges::new(EdgeArray::new(array)?), count));
        }
        let within = format!("relations/{key}");
        let (path, claimed) =
            (self.text(&within, "edge"), only_count(&self.text(&within, "num-edge-list"))?);
        let node = |cell: &[u8]| {
            NodeId::checked(cells::count(cell)?, MAX_NODES, || "the id".into())
                .map_err(|error| error.to_string())
        };
        let mut ends = (Vec::new(), Vec::new());
        let width = values(&path, node, |piece| {
            ends.extend(piece.as_chunks().0.iter().map(|&[u, v]| (u, v)));
            Ok(())
        })?;
        let count = ends.0.len();
        if count as u64 != claimed || (count > 0 && width != 2) {
            return Err(Error::content(
                path,
                format!("it must hold {claimed} pairs, as the file beside it says, not {count}"),
            ));
        }
        Ok((Edges::new(ends), count))
    }

    pub fn features(
        &self,
        node_type: &str,
        scratch: Option<&Path>,
    ) -> Result<Option<Arc<dyn Features>>> {
        if self.is_binary {
            let array = self.array(["data", "node_feat"], ["node_feat", node_type])?;
            return array.map(|array| features::from_array(&array, scratch)).transpose();
        }
        let path = self.text(&format!("node-feat/{node_type}"), "node-feat");
        if !path.exists() {
            return Ok(None);
        }
        let mut writer = DenseWriter::new(scratch)?;
        let width = values(&path, |cell| cells::single(cell, false), |piece| writer.push(&piece))?;
        writer.finish(width.max(1), false).map(Some)
    }

    pub fn labels(&self, node_type: &str, reading: &mut Reading) -> Result<Option<Labels>> {
        let (keys, is_regression, notes) =
            (LabelTable::default(), reading.keys.regression, &mut reading.notes);
        if self.is_binary {
            let array = self.array(["node-label", "node_label"], ["node-label", node_type])?;
            let read = |array| match is_regression {
                true => numbers::from_array(&array, &keys, notes),
                false => labels::from_array(&array, &keys, true, notes),
            };
            return array.map(read).transpose();
        }
        let path = self.text(&format!("node-label/{node_type}"), "node-label");
        if !path.exists() {
            return Ok(None);
        }
        let label = |cell: &[u8]| {
            if cells::is_missing(cells::text(cell)?) {
                Ok(f64::NAN)
            } else {
                cells::number(cell, false)
            }
        };
        let (all, width) = grid::all_values(&path, label)?;
        let labels = match is_regression {
            true => numbers::from_values(all, width.max(1), &keys, notes),
            false => labels::from_numbers(&all, width.max(1), None, notes),
        };
        labels.map(Some).map_err(Error::in_file(path))
    }

    /// The files with further data about nodes or edges, such as years.
    pub fn unread(&self) -> Result<Vec<PathBuf>> {
        let (mut folders, mut files) = (vec![self.folder.to_path_buf()], Vec::new());
        while let Some(folder) = folders.pop() {
            for entry in fs::read_dir(&folder).map_err(Error::io(&folder))?.flatten() {
                let is_folder = entry.file_type().is_ok_and(|kind| kind.is_dir());
                if is_folder { &mut folders } else { &mut files }.push(entry.path());
            }
        }
        let says_nothing_new =
            |file: &Path| matches!(&*stem(file), "nodetype-has-label" | "edge_reltype");
        files.retain(|file| !self.opened.borrow().contains(file) && !says_nothing_new(file));
        files.sort();
        Ok(files)
    }
}

fn rows(path: &Path) -> Result<Vec<Vec<String>>> {
    let mut rows = Vec::new();
    let Table { columns, body } = open(path)?;
    body.for_each(&columns, |row| {
        rows.push(row.to_strings());
        Ok(())
    })?;
    Ok(rows)
}

/// The number in a file that has one for each graph.
fn only_count(path: &Path) -> Result<u64> {
    match &open(path)?.columns.sample[..] {
        [only] => {
            cells::count(only[0].as_bytes()).map_err(|problem| Error::at_line(path, 1, problem))
        }
        [] => Err(Error::content(path, "it is empty")),
        _ => Err(Error::content(path, SEVERAL_GRAPHS)),
    }
}
