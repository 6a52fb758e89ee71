//! Where caches live, and how files are written so that a crash never leaves half of one.

use std::{
    env,
    fs::{self, File},
    io::{self, BufWriter},
    path::{Path, PathBuf},
};

use crate::{Error, Result};

/// How the names of files and folders begin while they are being written.
pub const PARTIAL_PREFIX: &str = ".partial-";

/// `GRAPHFEED_CACHE`, else `graphfeed` in the platform's cache folder.
pub fn cache_dir() -> Result<PathBuf> {
    let chosen = env::var_os("GRAPHFEED_CACHE").filter(|path| !path.is_empty());
    chosen
        .map(PathBuf::from)
        .or_else(|| Some(dirs::cache_dir()?.join("graphfeed")))
        .ok_or(Error::NoCacheFolder)
}

/// What to do when the file to be written exists.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Existing {
    /// Fail, and leave it alone.
    Refuse,
    /// Swap the new file in. Whoever has the old one open or mapped keeps it.
    Replace,
}

/// Fills a temporary file beside `path`, then renames it. Missing folders are created.
pub fn write_atomically(
    path: &Path,
    existing: Existing,
    fill: impl FnOnce(&mut BufWriter<&File>) -> io::Result<()>,
) -> Result<()> {
    let write = || {
        let folder = path.parent().unwrap_or(path);
        fs::create_dir_all(folder)?;
        // Made by `File::create_new`, it gets the user's usual permissions rather than 0600.
        let temporary = tempfile::Builder::new()
            .prefix(PARTIAL_PREFIX)
            .make_in(folder, |path| File::create_new(path))?;
        let mut writer = BufWriter::with_capacity(1 << 16, temporary.as_file());
        fill(&mut writer)?;
        writer.into_inner()?.sync_data()?;
        match existing {
            Existing::Refuse => temporary.persist_noclobber(path)?,
            Existing::Replace => temporary.persist(path)?,
        };
        Ok(())
    };
    write().map_err(Error::io(path))
}
