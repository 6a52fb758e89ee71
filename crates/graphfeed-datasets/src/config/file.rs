//! One file, with all that is known of its layout before it is opened.

use std::path::Path;

use crate::{Error, report::FileReport};

/// A table's file, the keys that say how it is laid out, and what an earlier reading found.
#[derive(Clone, Copy)]
pub(crate) struct TableFile<'a> {
    pub path: &'a Path,
    /// Its key in a config.
    pub key: &'a str,
    /// Its place in that key's list, if the config lists several files.
    pub index: Option<usize>,
    pub header: Option<bool>,
    pub separator: Option<char>,
    pub skip_rows: Option<usize>,
    pub skip_last: Option<usize>,
    pub quote: Option<bool>,
    pub escape: Option<bool>,
    pub comments: Option<bool>,
    pub row_names: Option<bool>,
    pub decimal: Option<char>,
    pub encoding: Option<&'a str>,
    /// The key `dataset.text_ids`.
    pub text_ids: bool,
    /// How a run read the file that had this role. It answers what this file leaves open.
    pub kept: Option<&'a FileReport>,
    /// Whether a run of format version 1 read it, so that its assumptions stand.
    pub is_version_1: bool,
    /// Whether its rows are scored as true links, so that none may be marked as false.
    pub is_held_out: bool,
}

impl<'a> TableFile<'a> {
    /// A file of which nothing is known.
    pub fn new(path: &'a Path, key: &'a str) -> Self {
        Self {
            path,
            key,
            index: None,
            header: None,
            separator: None,
            skip_rows: None,
            skip_last: None,
            quote: None,
            escape: None,
            comments: None,
            row_names: None,
            decimal: None,
            encoding: None,
            text_ids: false,
            kept: None,
            is_version_1: false,
            is_held_out: false,
        }
    }

    /// A file of a published layout: commas, and no header.
    pub fn bare(path: &'a Path) -> Self {
        Self { header: Some(false), separator: Some(','), ..Self::new(path, "dataset") }
    }

    pub fn error(&self, problem: impl ToString) -> Error {
        Error::content(self.path, problem)
    }

    /// The option that gives this file's keys these values, as a shell takes it.
    pub fn set(&self, keys: &[(&str, &str)]) -> String {
        let index = self.index.map_or(String::new(), |index| format!(".{index}"));
        let options = keys.iter().map(|(key, value)| {
            let setting = format!("{}{index}.{key}={value}", self.key);
            let is_plain =
                setting.chars().all(|c| c.is_ascii_alphanumeric() || "._=-,".contains(c));
            match is_plain {
                true => format!("--set {setting}"),
                false => format!("--set '{}'", setting.replace('\'', r"'\''")),
            }
        });
        format!("`{}`", Vec::from_iter(options).join(" "))
    }

    /// A report on a file that is no table.
    pub fn report(&self, rows: usize) -> FileReport {
        FileReport {
            path: self.path.display().to_string(),
            role: self.key.trim_start_matches("dataset.").into(),
            rows: rows as u64,
            ..FileReport::default()
        }
    }
}
