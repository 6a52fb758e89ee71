//! Where caches live, and how files are written so that neither a crash nor a slip loses data.

mod inputs;
mod output;
mod partial;

use std::{env, path::PathBuf};

pub use inputs::{note_input, open_input, protect_inputs};
pub use output::{
    Existing, check_output, is_standard_output, is_stream, output_format, write_atomically,
};
pub use partial::{PARTIAL_PREFIX, PartialFolder, clear_partials};

use crate::{Error, Result};

/// `GRAPHFEED_CACHE`, else `graphfeed` in the platform's cache folder.
pub fn cache_dir() -> Result<PathBuf> {
    let chosen = env::var_os("GRAPHFEED_CACHE").filter(|path| !path.is_empty());
    chosen
        .map(PathBuf::from)
        .or_else(|| Some(dirs::cache_dir()?.join("graphfeed")))
        .ok_or(Error::NoCacheFolder)
}
