use crate::Buffer;

/// The rows of a tile: one for each bit of a mask.
pub const DEPTH: usize = 64;

/// For each row of the result, its nonzero factors of one tile's rows.
pub struct Factors {
    pub counts: Vec<u8>,
    /// List after list: the tile's row, then the factor's bits.
    pub entries: Buffer<[u32; 2]>,
}
