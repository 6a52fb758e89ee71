//! The one rule for what an output's path may name, and how each such thing is written.

use std::{
    fs::{self, File, Metadata},
    io::{self, BufWriter, Write},
    iter,
    path::{self, Path, PathBuf},
};

use super::{
    inputs::{are_one_file, input_at},
    partial,
};
use crate::{Error, Result};

const BUFFER_BYTES: usize = 1 << 16;
/// More symbolic links than any system follows in a row.
const MOST_LINKS: usize = 64;
const STANDARD_OUTPUT: &str = "/dev/stdout";
const STANDARD_ERROR: &str = "/dev/stderr";

/// What to do when the file to be written exists.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Existing {
    /// Fail, and leave it alone.
    Refuse,
    /// Swap the new file in. Whoever has the old one open or mapped keeps it.
    Replace,
}

/// Whether `path` leads to where the process's standard output goes.
pub fn is_standard_output(path: &Path) -> bool {
    are_one_file(path, STANDARD_OUTPUT.as_ref())
}

/// Whether `path` leads to something that is written to and never replaced: a pipe, a device, the
/// process's standard output or error, or an open file that has no name.
pub fn is_stream(path: &Path) -> bool {
    path.metadata().is_ok_and(|found| match found.is_file() {
        true => is_standard(path) || (path.is_symlink() && !followed(path).exists()),
        false => !found.is_dir(),
    })
}

/// Which of `extensions` the output at `path` is to have. A [stream](is_stream) whose name says
/// none gets the first.
pub fn output_format<'a>(path: &Path, extensions: &[&'a str]) -> Result<&'a str> {
    let is_named = |end: &&&str| path.extension().is_some_and(|own| own.eq_ignore_ascii_case(end));
    let found = extensions.iter().find(is_named).or(extensions.first().filter(|_| is_stream(path)));
    found.copied().ok_or_else(|| {
        Error::Invalid(format!("{} must end in .{}", path.display(), extensions.join(" or .")))
    })
}

/// Fails if [`write_atomically`] would refuse `path`, so that no work is done in vain.
pub fn check_output(path: &Path, existing: Existing) -> Result<()> {
    let found = match path.metadata() {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(()),
        found => found.map_err(Error::io(path))?,
    };
    if found.is_dir() {
        return Err(Error::Invalid(format!("{} is a folder, not a file", path.display())));
    }
    if let Some(input) = input_at(path) {
        return Err(Error::OutputIsInput { output: path.into(), input });
    }
    if existing == Existing::Refuse && (is_disk(&found) || !is_stream(path)) {
        return Err(Error::io(path)(io::ErrorKind::AlreadyExists.into()));
    }
    Ok(())
}

/// Fills a temporary file beside `path`, then renames it. Missing folders are created, and what
/// killed writers left in the folder is removed.
///
/// A symbolic link is followed and stays, a replaced file keeps its mode, a [stream](is_stream) is
/// written to directly, and a [protected input](super::protect_inputs) is refused.
pub fn write_atomically(
    path: &Path,
    existing: Existing,
    fill: impl FnOnce(&mut BufWriter<&File>) -> io::Result<()>,
) -> Result<()> {
    check_output(path, existing)?;
    let fill = |file: &File| {
        let mut writer = BufWriter::with_capacity(BUFFER_BYTES, file);
        fill(&mut writer)?;
        writer.flush()
    };
    let write = || {
        if is_stream(path) {
            return fill(&open_stream(path)?);
        }
        let path = path::absolute(followed(path))?;
        let (folder, old) = (path.parent().unwrap_or(&path), path.metadata().ok());
        fs::create_dir_all(folder)?;
        let temporary = partial::file(folder, old.is_some())?;
        if let Some(old) = &old {
            copy_access(old, temporary.as_file());
        }
        fill(temporary.as_file())?;
        temporary.as_file().sync_data()?;
        match existing {
            Existing::Refuse => temporary.persist_noclobber(&path)?,
            Existing::Replace => temporary.persist(&path)?,
        };
        Ok(())
    };
    write().map_err(Error::io(path))
}

/// Where the symbolic links at `path` end, even if no file is there yet.
fn followed(path: &Path) -> PathBuf {
    let next = |link: &PathBuf| Some(link.parent()?.join(link.read_link().ok()?));
    iter::successors(Some(path.to_path_buf()), next).take(MOST_LINKS).last().unwrap_or_default()
}

fn is_standard(path: &Path) -> bool {
    is_standard_output(path) || are_one_file(path, STANDARD_ERROR.as_ref())
}

fn open_stream(path: &Path) -> io::Result<File> {
    // Opened by name, a socket would fail, and a file would lose the position that the shell gave it.
    #[cfg(unix)]
    if is_standard(path) {
        use std::os::fd::AsFd;
        return Ok(File::from(match is_standard_output(path) {
            true => io::stdout().as_fd().try_clone_to_owned()?,
            false => io::stderr().as_fd().try_clone_to_owned()?,
        }));
    }
    File::options().append(true).open(path)
}

cfg_select! {
    unix => {
        use std::os::unix::fs::{FileTypeExt, MetadataExt, fchown};

        fn is_disk(file: &Metadata) -> bool {
            file.file_type().is_block_device()
        }

        /// Where the file system refuses, the new file stays its writer's alone.
        fn copy_access(old: &Metadata, new: &File) {
            let group = Some(old.gid());
            _ = fchown(new, Some(old.uid()), group).or_else(|_| fchown(new, None, group));
            _ = new.set_permissions(old.permissions());
        }
    }
    _ => {
        fn is_disk(_: &Metadata) -> bool {
            false
        }

        fn copy_access(_: &Metadata, _: &File) {}
    }
}
