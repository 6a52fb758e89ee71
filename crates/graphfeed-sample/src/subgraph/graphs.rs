//! Which rows of a batch make up each of its whole graphs.

use graphfeed_graph::NodeId;

use crate::{Buffer, LocalEdges, LocalId, Result, error::ensure};

/// The whole graphs in a batch, each a run of its rows.
#[derive(Clone, Debug, PartialEq)]
pub struct BatchGraphs {
    ids: Buffer<NodeId>,
    bounds: Buffer<u32>,
}

impl BatchGraphs {
    /// The collection's graph `ids[i]` has the rows `bounds[i]..bounds[i + 1]`.
    pub fn new(ids: Buffer<NodeId>, bounds: Buffer<u32>) -> Result<Self> {
        ensure!(
            bounds.len() == ids.len() + 1 && bounds[0] == 0 && bounds.is_sorted(),
            "a batch of {} graphs needs one boundary more, and they must rise from 0",
            ids.len()
        );
        Ok(Self { ids, bounds })
    }

    /// Each graph's number in the collection.
    pub fn ids(&self) -> &[NodeId] {
        &self.ids
    }

    /// Where each graph's rows start, then where the last one's end. PyTorch Geometric calls it `ptr`.
    pub fn bounds(&self) -> &[u32] {
        &self.bounds
    }

    /// The number of rows in all.
    pub fn rows(&self) -> usize {
        self.bounds[self.ids.len()] as usize
    }

    /// An edge from each row to its graph. Their destinations are PyTorch Geometric's `batch`.
    pub fn membership(&self) -> LocalEdges {
        let rows = Buffer::from_exact((0..self.rows() as u32).map(LocalId));
        LocalEdges::trusted(self.bounds.clone(), rows, self.rows())
    }
}
