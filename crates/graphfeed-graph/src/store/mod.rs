//! A data set in one memory-mapped file, which opens at once and whose pages processes share.
//!
//! `docs/store.md` describes the format. A store is never changed once written: writing again
//! swaps a new file in, and whoever has the old one mapped keeps it.

mod format;
mod mapped;
mod read;
mod receipt;
mod write;

pub use format::{FILE_NAME, Metadata, VERSION, find};
pub use read::Store;
pub use write::{Precision, check_destination, write, write_with};
