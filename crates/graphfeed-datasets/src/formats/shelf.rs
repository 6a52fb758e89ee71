//! Arrays by name, in one `.npz` file or as a folder's files.

use std::path::{Path, PathBuf};

use npyz::TypeChar;

use super::{Folder, extension, folder::note_unread, is_numpy, stem};
use crate::{
    Error, Result,
    npy::{Archive, Array},
    reading::Reading,
};

/// A message describes at most this many arrays.
const MOST_LISTED: usize = 24;

pub(super) struct Shelf {
    pub path: PathBuf,
    archive: Option<Archive>,
    entries: Vec<Entry>,
}

struct Entry {
    /// Empty for a file that is no array.
    name: String,
    file: PathBuf,
    is_read: bool,
}

/// A place on a [`Shelf`].
#[derive(Clone, Copy)]
pub(super) struct Slot(usize);

impl Shelf {
    pub fn open(path: &Path) -> Result<Self> {
        if extension(path) == "npz" && !path.is_dir() {
            return Archive::open(path).map(Self::of_archive);
        }
        let entry = |file: PathBuf| {
            let name = if is_numpy(&file) { stem(&file) } else { String::new() };
            Entry { name, file, is_read: false }
        };
        let entries = Folder::open(path)?.files.into_iter().map(entry).collect();
        Ok(Self { path: path.into(), archive: None, entries })
    }

    pub fn of_archive(archive: Archive) -> Self {
        let entry = |key: &String| Entry { name: key.clone(), file: key.into(), is_read: false };
        let entries = archive.keys.iter().map(entry).collect();
        Self { path: archive.path.clone(), archive: Some(archive), entries }
    }

    pub fn is_archive(&self) -> bool {
        self.archive.is_some()
    }

    pub fn find(&self, name: &str) -> Option<Slot> {
        let name = if self.is_archive() { name.into() } else { name.to_lowercase() };
        self.entries.iter().position(|entry| !name.is_empty() && entry.name == name).map(Slot)
    }

    /// The array that `dataset.arrays.KEY` names or, if that is unset, the first of the `usual`.
    pub fn take(
        &mut self,
        key: &str,
        given: &Option<String>,
        usual: &[impl AsRef<str>],
    ) -> Result<Option<Slot>> {
        let found = match given.as_deref() {
            None => usual.iter().find_map(|name| self.find(name.as_ref())),
            Some("") => None,
            Some(name) => Some(self.find(name).ok_or_else(|| {
                self.error(format!(
                    "`dataset.arrays.{key}` is `{name}`, but there is no such array"
                ))
            })?),
        };
        found.inspect(|slot| self.entries[slot.0].is_read = true);
        Ok(found)
    }

    /// In a folder, the array's own file.
    pub fn file(&self, slot: Slot) -> Option<&Path> {
        self.archive.is_none().then(|| &*self.entries[slot.0].file)
    }

    pub fn array(&self, slot: Slot) -> Result<Array> {
        let Entry { name, file, .. } = &self.entries[slot.0];
        match &self.archive {
            Some(archive) => archive.array(name),
            None => Array::open_either(file, name),
        }
    }

    /// The arrays that were not taken and can be read.
    pub fn unread(&self) -> impl Iterator<Item = (&str, Array)> {
        let unread = self.entries.iter().enumerate().filter(|(_, entry)| !entry.is_read);
        let named = unread.filter(|(_, entry)| !entry.name.is_empty()).take(MOST_LISTED);
        named.filter_map(|(at, entry)| Some((&*entry.name, self.array(Slot(at)).ok()?)))
    }

    pub fn note_unread(&self, reading: &mut Reading) {
        let unread = self.entries.iter().filter(|entry| !entry.is_read);
        note_unread(&self.path, &Vec::from_iter(unread.map(|entry| &entry.file)), reading);
    }

    /// `problem`, followed by a line for each array.
    pub fn error(&self, problem: impl ToString) -> Error {
        let named = self.entries.iter().enumerate().filter(|(_, entry)| !entry.name.is_empty());
        let line = |(at, entry): (usize, &Entry)| {
            let name = entry.name.escape_debug();
            match self.array(Slot(at)) {
                Ok(array) => format!("\n  {name}: {:?} of {}", array.shape, kind(&array)),
                Err(_) => format!("\n  {name}: not readable"),
            }
        };
        let mut lines: String = named.clone().take(MOST_LISTED).map(line).collect();
        match named.count() {
            0 => lines.push_str(" none"),
            count if count > MOST_LISTED => {
                lines.push_str(&format!("\n  and {} more", count - MOST_LISTED));
            }
            _ => {}
        }
        Error::content(&self.path, format!("{}\nIts arrays are:{lines}", problem.to_string()))
    }
}

pub(super) fn kind(array: &Array) -> &'static str {
    match array.dtype.type_char() {
        TypeChar::Bool => "bool",
        TypeChar::Int | TypeChar::Uint => "int",
        TypeChar::Float => "float",
        TypeChar::DateTime | TypeChar::TimeDelta => "time",
        TypeChar::ByteStr | TypeChar::UnicodeStr => "text",
        _ => "another type",
    }
}

/// The option that gives `dataset.arrays.KEY` a name, as a shell takes it.
pub(super) fn option(key: &str, name: &str) -> String {
    if name.chars().all(|c| c.is_alphanumeric() || "_-./".contains(c)) {
        return format!("--set dataset.arrays.{key}={name}");
    }
    let quoted = serde_json::Value::from(name).to_string().replace('\'', "\\u0027");
    format!("--set 'dataset.arrays.{key}={quoted}'")
}
