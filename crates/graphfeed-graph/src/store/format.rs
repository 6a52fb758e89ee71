//! What the writer and the reader agree on.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::Metadata;

const _: () = assert!(cfg!(target_endian = "little"), "stores are mapped as little-endian");

/// The version of the format that this build writes and reads.
pub const VERSION: u64 = 1;
/// Opens and closes the file.
pub const MAGIC: &[u8; 8] = b"GRAPHFD\n";
/// The magic and the version.
pub const HEADER_BYTES: usize = 16;
/// The manifest's length and checksum, and the magic.
pub const TRAILER_BYTES: usize = 24;
/// Sections start on cache lines.
pub const ALIGNMENT: u64 = 64;
/// Sections are hashed in blocks of this size, so that all cores can check one.
pub const BLOCK: usize = 1 << 20;

/// The hash of each block of `bytes`.
pub fn block_hashes(bytes: &[u8]) -> Vec<u64> {
    bytes.par_chunks(BLOCK).map(xxh3_64).collect()
}

/// A section's checksum.
pub fn checksum(block_hashes: &[u64]) -> u64 {
    xxh3_64(bytemuck::cast_slice(block_hashes))
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Section {
    pub offset: u64,
    pub bytes: u64,
    pub checksum: u64,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Manifest {
    pub node_types: Vec<StoredNodes>,
    pub relations: Vec<StoredRelation>,
    pub target: usize,
    pub labels: Option<StoredLabels>,
    pub splits: [Section; 3],
    pub metadata: Metadata,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct StoredNodes {
    pub name: String,
    pub count: usize,
    pub names: Option<StoredNames>,
    pub times: Option<Section>,
    pub features: Vec<StoredFeature>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct StoredRelation {
    pub name: String,
    pub source: usize,
    pub destination: usize,
    pub offsets: Section,
    pub sources: Section,
    pub ids: Option<Section>,
    pub weights: Option<Section>,
    pub times: Option<Section>,
    pub features: Vec<StoredFeature>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StoredNames {
    Integers(Section),
    Texts { offsets: Section, bytes: Section },
}

#[derive(Debug, Serialize, Deserialize)]
pub struct StoredFeature {
    pub name: String,
    pub element: Element,
    pub width: usize,
    pub values: Section,
}

/// The type of a stored feature's values, which are little-endian.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[doc(hidden)]
pub enum Element {
    /// Single precision.
    F32,
    /// IEEE half precision.
    F16,
    /// Single precision's range in 16 bits.
    Bf16,
    /// Integers.
    I64,
}

impl Element {
    /// The size of one value.
    pub fn bytes(self) -> usize {
        match self {
            Self::F16 | Self::Bf16 => 2,
            Self::F32 => 4,
            Self::I64 => 8,
        }
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct StoredLabels {
    pub classes: usize,
    pub names: Option<StoredNames>,
    pub values: Section,
    /// Present for multi-label targets.
    pub known: Option<Section>,
}
