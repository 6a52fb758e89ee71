//! What a file's name says, and which files make up a table.

use std::{
    fs::{self, File},
    io::{self, Read, Seek, SeekFrom},
    path::{Path, PathBuf},
};

use crate::{Error, Result};

/// A file's name in lower case, without `.gz`, cut at its last dot.
fn name_parts(path: &Path) -> (String, String) {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let name = name.strip_suffix(".gz").unwrap_or(&name);
    let (stem, extension) = name.rsplit_once('.').unwrap_or((name, ""));
    (stem.into(), extension.into())
}

pub(crate) fn stem(path: &Path) -> String {
    name_parts(path).0
}

pub(crate) fn extension(path: &Path) -> String {
    name_parts(path).1
}

/// What the names of a series of files share, as `edges_1` and `edges_2` do.
pub(crate) fn series(path: &Path) -> String {
    stem(path).replace(|c: char| c.is_ascii_digit(), "")
}

/// Whether one of `words` stands in a file's name, or is its extension.
pub(crate) fn says(file: &Path, words: &[&str]) -> bool {
    let (stem, extension) = name_parts(file);
    let mut own = stem.split(|c: char| !c.is_ascii_alphanumeric()).chain([extension.as_str()]);
    own.any(|word| words.contains(&word))
}

pub(crate) fn is_numpy(path: &Path) -> bool {
    matches!(&*extension(path), "npy" | "npz")
}

/// Whether a file is Parquet by its extension, or by how it starts and ends.
pub(crate) fn is_parquet(path: &Path) -> bool {
    let has_marks = || -> io::Result<bool> {
        let (mut file, mut start, mut end) = (File::open(path)?, [0; 4], [0; 5]);
        file.read_exact(&mut start)?;
        file.seek(SeekFrom::End(-5))?;
        file.read_exact(&mut end)?;
        // The zero ends the length of the footer. Text has none.
        Ok(start == *b"PAR1" && end == *b"\0PAR1")
    };
    // A pipe can be read only once.
    matches!(&*extension(path), "parquet" | "pq")
        || (path.is_file() && has_marks().unwrap_or(false))
}

/// Whether a file has rows and columns that keys can name.
pub(crate) fn is_table(path: &Path) -> bool {
    !is_numpy(path) && extension(path) != "json"
}

/// A folder's entries in order, without the hidden ones and marks such as Spark's `_SUCCESS`.
pub(crate) fn parts(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(folder).and_then(|all| all.map(|entry| Ok(entry?.path())).collect());
    let mut parts: Vec<PathBuf> = entries.map_err(Error::io(folder))?;
    parts.retain(|part| !stem(part).is_empty() && !stem(part).starts_with(['.', '_']));
    parts.sort();
    Ok(parts)
}

/// Whether a folder holds one table, in files that are named as Spark, Hive or DuckDB name them.
pub(crate) fn holds_parts(folder: &Path) -> bool {
    let is_part = |file: &PathBuf| {
        let name = stem(file);
        let number = name.strip_prefix("part").or(name.strip_prefix("data")).unwrap_or(&name);
        let number = number.trim_start_matches(['-', '_', '.', 'r', 'm']);
        is_table(file) && number.starts_with(|c: char| c.is_ascii_digit())
    };
    parts(folder).is_ok_and(|parts| !parts.is_empty() && parts.iter().all(is_part))
}
