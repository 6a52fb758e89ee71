use std::path::Path;

use graphfeed_graph::{Dataset, Edges, GraphBuilder, NodeId};
use indexmap::IndexMap;
use rayon::prelude::*;

use crate::{
    DatasetConfig, Result,
    config::{Part, TableFile},
    features::{FeatureColumns, Gaps},
    file_names::stem,
    npy::Fold,
    report::FileReport,
    units::Scale,
};

/// What the readers of one data set are told, and what they report besides the data.
#[derive(Default)]
pub(crate) struct Reading<'a> {
    /// The key `dataset.undirected`.
    pub wants_undirected: Option<bool>,
    /// The config. The reader of a whole graph takes out the `arrays` and `labels` that it heeds.
    pub keys: DatasetConfig,
    /// The key `dataset.fold`.
    pub fold: Fold,
    /// If features may be larger than memory, the folder that dense features pass through instead of memory.
    pub scratch: Option<&'a Path>,
    /// What was assumed, filled in or left out.
    pub notes: Vec<String>,
    /// Whether reverse edges were added and repeats merged.
    pub is_undirected: bool,
    /// Whether the files could mean directed or undirected edges.
    pub direction_is_open: bool,
    /// The shares that an import was given, for data without a split of its own.
    pub shares: Option<[f64; 3]>,
    /// The headings of the columns that features were read from.
    pub feature_names: Vec<String>,
    /// Where each node type's features came from, in the order of reading, unless from a whole array.
    pub columns: IndexMap<usize, FeatureColumns>,
    /// Whether the graph came from a store.
    pub is_stored: bool,
    /// Whether the data is known to have passed the checks of its labels and times.
    pub is_checked: bool,
    /// The keys that the files were read with, if that was at an import.
    pub imported_with: Option<DatasetConfig>,
    /// The unit of the times in each table of edges that has some.
    pub scales: Vec<Scale>,
    /// How a run read its files, if this is new data for one.
    pub kept: &'a [FileReport],
    /// How each file was read.
    pub files: Vec<FileReport>,
    /// The files of a folder that were not.
    pub unread: Vec<String>,
    /// The tables of features, whose empty cells wait for the split.
    pub gaps: Vec<Gaps>,
}

impl<'a> Reading<'a> {
    /// The file of `part`, which is at `index` among those of its role.
    pub fn file<'p>(&self, part: &'p impl Part, index: usize) -> Result<TableFile<'p>>
    where
        'a: 'p,
    {
        Ok(self.complete(part.file()?, index))
    }

    /// Adds what the rest of the config, and an earlier run, say of a file.
    pub fn complete<'p>(&self, file: TableFile<'p>, index: usize) -> TableFile<'p>
    where
        'a: 'p,
    {
        let role = file.key.trim_start_matches("dataset.");
        let kept = || self.kept.iter().filter(|kept| kept.role == role);
        let namesakes =
            Vec::from_iter(kept().filter(|kept| stem(Path::new(&kept.path)) == stem(file.path)));
        TableFile {
            index: (self.keys.count(role) > 1).then_some(index),
            text_ids: self.keys.text_ids,
            is_version_1: self.keys.first_release,
            kept: if let [only] = namesakes[..] {
                Some(only)
            } else {
                kept().nth(index).or(kept().next_back())
            },
            ..file
        }
    }

    pub fn record(&mut self, report: FileReport) {
        self.notes.extend(report.note());
        self.files.push(report);
    }

    pub fn begin(&mut self, config: &DatasetConfig) {
        (self.wants_undirected, self.keys) = (config.undirected, config.clone());
        self.fold.index = config.fold.unwrap_or(0);
    }

    /// Whether a reader is to make its edges undirected, which its format may do `by_default`.
    pub fn undirected(&mut self, by_default: bool) -> bool {
        self.is_undirected = self.wants_undirected.unwrap_or(by_default);
        self.is_undirected
    }

    /// Starts a plain graph.
    pub fn plain(
        &mut self,
        nodes: usize,
        edges: Edges,
        undirected_by_default: bool,
    ) -> Result<GraphBuilder> {
        GraphBuilder::plain(nodes, edges.undirected(self.undirected(undirected_by_default)))
    }

    /// Leaves the direction of arrays open if no edge has its reverse, and none has a time.
    ///
    /// That is how undirected graphs are published. A directed one nearly always has a mutual pair.
    pub fn ask_direction_if_listed_once(&mut self, dataset: &Dataset) {
        let Ok(edges) = dataset.graph().plain() else { return };
        let csr = edges.incoming();
        let has_mutual = |node: NodeId| {
            let mut below = csr.neighbors(node).iter().take_while(|&&other| other < node);
            below.any(|&other| !csr.find(other, node).is_empty())
        };
        self.direction_is_open = self.wants_undirected.is_none()
            && !self.keys.as_stored
            && edges.times().is_none()
            && !(0..csr.rows() as u32).into_par_iter().map(NodeId).any(has_mutual);
    }

    /// Points out edges that were left directed, for data that is mostly used the other way.
    pub fn note_if_directed(&mut self, dataset: &Dataset) {
        if self.wants_undirected.is_none()
            && dataset.graph().plain().is_ok_and(|edges| !edges.is_symmetric())
        {
            self.notes.push(
                "edges are directed, as published; most results use `dataset.undirected = true`"
                    .into(),
            );
        }
    }
}
