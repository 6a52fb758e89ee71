const MIB: usize = 1 << 20;

/// Bytes for features [on disk](crate::disk), batches and the model, and how they are shared out.
/// Without a number, only inference has limits.
///
/// The row cache, the window and the rows being read take half, also during evaluation. The
/// training step and exact inference take turns with the rest.
#[derive(Clone, Copy, Debug, Default)]
pub struct Budget(pub Option<usize>);

impl Budget {
    fn share(self, denominator: usize, unlimited: usize) -> usize {
        self.0.map_or(unlimited, |bytes| bytes / denominator)
    }

    pub(crate) fn cache(self) -> usize {
        self.share(6, 0)
    }

    /// Batches that are ready or under way.
    pub fn window(self) -> Option<usize> {
        self.0.map(|bytes| bytes / 4)
    }

    /// Rows that are read only to be summed or copied.
    pub fn rows_at_once(self, width: usize) -> usize {
        rows_in(self.share(12, 128 * MIB), width)
    }

    /// The rows of a table on disk that a pass over it holds at a time.
    pub fn block_rows(self, width: usize) -> usize {
        rows_in(self.share(24, 128 * MIB), width)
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
        self.share(96, usize::MAX).min(32 * MIB)
    }
}

fn rows_in(bytes: usize, width: usize) -> usize {
    (bytes / (width * size_of::<f32>())).max(1)
}
