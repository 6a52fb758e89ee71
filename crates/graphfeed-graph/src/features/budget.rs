const MIB: usize = 1 << 20;
/// Without a budget, a table of up to this size is always held whole.
const SMALL_TABLE: usize = 256 * MIB;
/// Of a larger one, this many bytes of each row are: about what the graph itself takes for a node.
const HELD_OF_ROW: usize = 256;
const LARGEST_HELD: usize = 4096 * MIB;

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

    /// The largest table of hidden rows that stays in memory, if a layer reads them at random.
    pub fn table(self) -> usize {
        self.share(8, 640 * MIB)
    }

    /// What is held at a time of a layer's `rows`, while they are summed over neighbours.
    pub(crate) fn summed(self, rows: usize) -> usize {
        self.share(8, rows.saturating_mul(HELD_OF_ROW).clamp(SMALL_TABLE, LARGEST_HELD))
    }

    /// The largest table that stays in memory though each of its rows is read only once.
    pub(crate) fn read_once(self) -> usize {
        self.share(24, SMALL_TABLE / 2)
    }

    /// Whether the memory of such a table may stay idle until the next validation.
    pub(crate) fn pools(self, bytes: usize) -> bool {
        self.0.is_none() && bytes <= SMALL_TABLE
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
