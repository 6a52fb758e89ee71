//! The files that the process has read, so that it does not write over one.
//!
//! Only the readers know which of a folder's files are data, so they report each as they open it.

use std::{
    collections::BTreeSet,
    fs::File,
    path::{Path, PathBuf},
    sync::{Mutex, MutexGuard, OnceLock, PoisonError},
};

use crate::{Error, Result};

static INPUTS: OnceLock<Mutex<BTreeSet<PathBuf>>> = OnceLock::new();

/// For the rest of the process, refuses to [write](super::write_atomically) over any data file, store
/// or config that graphfeed reads from now on. The commands that take `--overwrite` begin with this.
pub fn protect_inputs() {
    INPUTS.get_or_init(Mutex::default);
}

/// Counts `path` among the inputs, if those are [protected](protect_inputs).
pub fn note_input(path: &Path) {
    if let Some(mut inputs) = inputs() {
        inputs.insert(path.into());
    }
}

/// Opens a file for reading, and [counts it among the inputs](note_input).
pub fn open_input(path: &Path) -> Result<File> {
    note_input(path);
    File::open(path).map_err(Error::io(path))
}

fn inputs() -> Option<MutexGuard<'static, BTreeSet<PathBuf>>> {
    Some(INPUTS.get()?.lock().unwrap_or_else(PoisonError::into_inner))
}

/// The input that `path` is a name of, if any.
pub(super) fn input_at(path: &Path) -> Option<PathBuf> {
    inputs()?.iter().find(|input| are_one_file(input, path)).cloned()
}

/// Whether both paths lead to the same existing file, through links of any kind.
pub(super) fn are_one_file(one: &Path, other: &Path) -> bool {
    #[cfg(unix)]
    let identity = |path: &Path| {
        use std::os::unix::fs::MetadataExt;
        path.metadata().ok().map(|file| (file.dev(), file.ino()))
    };
    #[cfg(not(unix))]
    let identity = |path: &Path| path.canonicalize().ok();
    identity(one).is_some_and(|one| Some(one) == identity(other))
}
