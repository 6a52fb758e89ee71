//! What the writer and the reader agree on.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::Element;

const _: () = assert!(cfg!(target_endian = "little"), "stores are mapped as little-endian");

/// The name of the store's file in its folder.
pub const FILE_NAME: &str = "dataset.graphfeed";
/// The version of the format that this build writes. It reads the earlier ones too.
pub const VERSION: u64 = 2;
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

/// Free text that a store keeps for whoever wrote it.
pub type Metadata = BTreeMap<String, String>;

/// The store's file, if `path` is a store's folder or is named like that file.
pub fn find(path: &Path) -> Option<PathBuf> {
    let is_named_so = path.is_file() && path.extension() == Path::new(FILE_NAME).extension();
    if is_named_so { Some(path.into()) } else { Some(path.join(FILE_NAME)).filter(|f| f.exists()) }
}

/// The hash of each block of `bytes`.
pub fn block_hashes(bytes: &[u8]) -> Vec<u64> {
    bytes.par_chunks(BLOCK).map(xxh3_64).collect()
}

/// A section's checksum.
pub fn checksum(block_hashes: &[u64]) -> u64 {
    xxh3_64(bytemuck::cast_slice(block_hashes))
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Section {
    pub offset: u64,
    pub bytes: u64,
    pub checksum: u64,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    pub node_types: Vec<StoredNodes>,
    pub relations: Vec<StoredRelation>,
    pub target: usize,
    /// Version 1 lacks it.
    pub collection: Option<StoredCollection>,
    pub labels: Option<StoredLabels>,
    pub splits: [Section; 3],
    pub metadata: Metadata,
}

impl Manifest {
    /// The features of all nodes and edges.
    pub fn features(&self) -> impl Iterator<Item = &StoredFeature> {
        let of_nodes = self.node_types.iter().flat_map(|set| &set.features);
        of_nodes.chain(self.relations.iter().flat_map(|relation| &relation.features))
    }
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct StoredNodes {
    pub name: String,
    pub count: usize,
    pub names: Option<StoredNames>,
    pub times: Option<Section>,
    pub features: Vec<StoredFeature>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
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

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StoredNames {
    Integers(Section),
    Texts { offsets: Section, bytes: Section },
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct StoredFeature {
    pub name: String,
    pub element: Element,
    pub width: usize,
    pub values: Section,
    /// Present if `values` has only some values of each row. Version 1 lacks it.
    pub sparse: Option<StoredPlaces>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct StoredPlaces {
    pub offsets: Section,
    pub columns: Section,
    pub background: Option<Section>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct StoredLabels {
    pub classes: usize,
    pub names: Option<StoredNames>,
    pub values: Section,
    /// Present for multi-label targets.
    pub known: Option<Section>,
    /// For regression, the targets of each node, which `values` then holds. Version 1 lacks it.
    pub numbers: Option<usize>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct StoredCollection {
    pub bounds: Section,
    pub names: Option<StoredNames>,
}
