//! A data set in one memory-mapped file, which opens at once and whose pages processes share.
//!
//! `docs/store.md` describes the format. A store is never changed once written: writing again
//! swaps a new file in, and whoever has the old one mapped keeps it.

mod format;
mod mapped;
mod read;
mod write;

use std::{
    collections::BTreeMap,
    fs::File,
    path::{Path, PathBuf},
    sync::Arc,
};

pub use format::{Element, VERSION};
pub use read::Store;
pub use write::{Precision, check_destination, write};

/// The name of the store's file in its folder.
#[doc(hidden)]
pub const FILE_NAME: &str = "dataset.graphfeed";

/// Free text that a store keeps for whoever wrote it.
pub type Metadata = BTreeMap<String, String>;

/// Where a mapped table's rows lie, end to end, for readers that bypass the mapping.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[doc(hidden)]
pub struct Location {
    /// The file that is mapped. Read from this: after another import, `path` names another file.
    pub file: Arc<File>,
    /// The name under which the file was opened.
    pub path: Arc<Path>,
    /// The byte at which row 0 starts.
    pub offset: u64,
    /// The type of the values.
    pub element: Element,
}

/// The store's file, if `path` is a store's folder or is named like that file.
pub fn find(path: &Path) -> Option<PathBuf> {
    let is_named_so = path.is_file() && path.extension() == Path::new(FILE_NAME).extension();
    if is_named_so { Some(path.into()) } else { Some(path.join(FILE_NAME)).filter(|f| f.exists()) }
}
