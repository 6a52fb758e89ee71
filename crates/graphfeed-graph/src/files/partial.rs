//! Files and folders that are being written, and the removal of those whose writer was killed.
//!
//! A writer locks what it writes, and the system drops that lock when the writer ends in any way. So
//! whatever has our name and can be locked is abandoned. Where locks do not work, nothing is removed.

use std::{
    fs::{self, DirEntry, File},
    io,
    path::{Path, PathBuf},
    sync::{Mutex, PoisonError},
};

use tempfile::{Builder, NamedTempFile, TempDir};

use crate::{Error, Result};

/// How the names of files and folders begin while they are being written.
pub const PARTIAL_PREFIX: &str = ".partial-";
/// Tells our names from other programs'.
const OUR_PREFIX: &str = ".partial-graphfeed-";
const RANDOM_SIGNS: usize = 6;
/// A folder with more entries is not listed again for each of a series of files.
const CROWDED: usize = 1000;

/// A temporary folder that goes when it is dropped or, if its process is killed, with the next
/// write beside it.
#[derive(Debug)]
pub struct PartialFolder {
    folder: TempDir,
    _lock: Option<File>,
}

impl PartialFolder {
    /// An empty folder inside `parent`.
    pub fn new_in(parent: &Path) -> Result<Self> {
        loop {
            let folder = builder().tempdir_in(parent).map_err(Error::io(parent))?;
            let lock = File::open(folder.path()).ok();
            if claim(lock.as_ref(), folder.path()) {
                return Ok(Self { folder, _lock: lock });
            }
        }
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}

/// A locked, empty file in `folder`. It has the user's usual permissions, unless it `is_private`.
pub(super) fn file(folder: &Path, is_private: bool) -> io::Result<NamedTempFile> {
    static LAST_CROWDED: Mutex<Option<PathBuf>> = Mutex::new(None);
    let last_crowded = || LAST_CROWDED.lock().unwrap_or_else(PoisonError::into_inner);
    let was_cleared = last_crowded().as_deref() == Some(folder);
    if !was_cleared && clear(folder, is_ours) > CROWDED {
        *last_crowded() = Some(folder.into());
    }
    loop {
        let file = match is_private {
            true => builder().tempfile_in(folder)?,
            false => builder().make_in(folder, |path| File::create_new(path))?,
        };
        if claim(Some(file.as_file()), file.path()) {
            return Ok(file);
        }
    }
}

fn builder() -> Builder<'static, 'static> {
    let mut builder = Builder::new();
    builder.prefix(OUR_PREFIX).rand_bytes(RANDOM_SIGNS);
    builder
}

/// Locks what was just made at `path`. False if another process took it for abandoned before that.
fn claim(made: Option<&File>, path: &Path) -> bool {
    _ = made.map(File::lock);
    path.exists()
}

/// Removes what killed writers left in a folder that graphfeed alone writes to, such as a store's.
///
/// In such a folder, random signs straight after [`PARTIAL_PREFIX`] are ours too, from earlier builds.
pub fn clear_partials(folder: &Path) {
    let is_word = |signs: &str| signs.bytes().all(|sign| sign.is_ascii_lowercase());
    clear(folder, |name| {
        is_ours(name) || random_part(name, PARTIAL_PREFIX).is_some_and(|signs| !is_word(signs))
    });
}

fn is_ours(name: &str) -> bool {
    random_part(name, OUR_PREFIX).is_some()
}

fn random_part<'a>(name: &'a str, prefix: &str) -> Option<&'a str> {
    name.strip_prefix(prefix).filter(|signs| {
        signs.len() == RANDOM_SIGNS && signs.bytes().all(|sign| sign.is_ascii_alphanumeric())
    })
}

/// Returns the number of entries that it saw. What cannot be removed does no harm if it stays.
fn clear(folder: &Path, is_partial: impl Fn(&str) -> bool) -> usize {
    let mut seen = 0;
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        seen += 1;
        if entry.file_name().to_str().is_some_and(&is_partial) {
            _ = remove_if_abandoned(&entry);
        }
    }
    seen
}

fn remove_if_abandoned(entry: &DirEntry) -> io::Result<()> {
    let (path, kind) = (entry.path(), entry.file_type()?);
    if !kind.is_file() && !kind.is_dir() {
        return Ok(());
    }
    let held = File::open(&path)?;
    held.try_lock_shared()?;
    if kind.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) }
}
