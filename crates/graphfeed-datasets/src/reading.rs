use std::path::Path;

use graphfeed_graph::{Dataset, Edges, GraphBuilder, NodeId};
use indexmap::IndexMap;
use rayon::prelude::*;

use crate::{DatasetConfig, Result, features::FeatureColumns, npy::Fold, tables::Scale};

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
}

impl Reading<'_> {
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
