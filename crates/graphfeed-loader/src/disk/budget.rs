//! How a memory budget is shared out.
//!
//! The row cache and the window take a quarter each. Training and exact inference take turns with
//! the other half.

use graphfeed_graph::{Graph, INPUT_FEATURE};

const MIB: usize = 1 << 20;

/// Bytes for features, batches and the model. Without a number, only inference has limits.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Budget(pub Option<usize>);

impl Budget {
    /// The budget that the graph's input features were put on disk with.
    pub fn of(graph: &Graph) -> Self {
        let sets = graph.node_sets().iter();
        Self(sets.filter_map(|set| set.features().find(INPUT_FEATURE)?.paging()?.budget).min())
    }

    fn share(self, denominator: usize, unlimited: usize) -> usize {
        self.0.map_or(unlimited, |bytes| bytes / denominator)
    }

    pub fn cache(self) -> usize {
        self.share(4, 0)
    }

    /// Batches that are ready or under way.
    pub fn window(self) -> Option<usize> {
        self.0.map(|bytes| bytes / 4)
    }

    /// Rows that are read only to be summed or copied.
    pub fn rows_at_once(self, width: usize) -> usize {
        (self.share(8, 128 * MIB) / (width * size_of::<f32>())).max(1)
    }

    /// The largest table of hidden rows that stays in memory. Inference holds two.
    pub fn table(self) -> usize {
        self.share(8, 640 * MIB)
    }

    /// The sums, with their edges, that one pass over a table on disk completes.
    pub fn sums(self) -> usize {
        self.share(6, 384 * MIB)
    }

    /// What a model gets at once in exact inference.
    pub fn piece(self) -> usize {
        self.share(64, usize::MAX).min(32 * MIB)
    }
}
