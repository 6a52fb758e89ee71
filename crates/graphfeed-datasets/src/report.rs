//! How each file was read. `info` shows it, and a run keeps it to read new files alike.

use std::fmt;

use serde::{Deserialize, Serialize};

/// How one file, or one folder of parts, was read.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct FileReport {
    /// The file.
    pub path: String,
    /// Its key in `[dataset]`, such as `edges`.
    pub role: String,
    /// What stands between its cells, if it is text. A space means any run of blanks.
    pub separator: Option<char>,
    /// Whether its columns have headings.
    pub header: bool,
    /// The rows that were read.
    pub rows: u64,
    /// The rows that were not.
    pub skipped: Skipped,
    /// A table's columns. An array or JSON has none.
    pub columns: Vec<ColumnReport>,
    /// For edges, the relation that they belong to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub relation: Option<String>,
}

/// How many rows of each kind were no data.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Skipped {
    /// Rows with no cell filled.
    pub empty: u64,
    /// Comments.
    pub comments: u64,
    /// Rows above the table: a title, and those of `skip_rows`.
    pub above: u64,
    /// Repeats of the header.
    pub headers: u64,
    /// Rows below the table: totals, and those of `skip_last`.
    pub below: u64,
    /// Edges that lack an end, which `missing` leaves out.
    pub endless: u64,
}

/// How one column was read.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct ColumnReport {
    /// Its heading.
    pub name: Option<String>,
    /// What it holds.
    pub role: Role,
    /// The decimal mark of its numbers, if they showed one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub decimal: Option<char>,
    /// For a categorical feature, the value that each of its flags stands for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub categories: Option<Vec<String>>,
    /// How many of its cells held a category that the run never saw.
    #[serde(skip_serializing_if = "is_zero")]
    pub unseen: u64,
    /// How many of its cells were empty, and were filled.
    #[serde(skip_serializing_if = "is_zero")]
    pub filled: u64,
    /// For a feature, what an empty cell becomes: one value, or one for each item of a list.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub fill: Vec<f32>,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

/// What a column holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Role {
    /// Nothing that was read.
    #[default]
    Unread,
    /// The nodes' ids.
    Id,
    /// The nodes that edges lead from.
    Source,
    /// The nodes that edges lead to.
    Target,
    /// The edges' weights.
    Weight,
    /// Times.
    Time,
    /// Each edge's relation, or each node's type.
    Type,
    /// A feature of the nodes or the edges.
    Feature,
    /// Labels.
    Label,
    /// The side of the split that each node is on.
    Split,
    /// The ids of a collection's graphs.
    Graph,
}

impl FileReport {
    /// The column with this heading or, in a table without headings, at this position.
    pub(crate) fn column(&self, heading: Option<&str>, at: usize) -> Option<&ColumnReport> {
        let is_named = |column: &&ColumnReport| match (&column.name, heading) {
            (Some(own), Some(heading)) => own.eq_ignore_ascii_case(heading),
            _ => false,
        };
        let same_place = self.columns.get(at);
        match same_place.filter(is_named) {
            None if self.header && heading.is_some() => self.columns.iter().find(is_named),
            _ => same_place,
        }
    }

    /// What a user must know of the file even without asking, if anything.
    pub(crate) fn note(&self) -> Option<String> {
        let skipped = Skipped { empty: 0, ..self.skipped };
        (skipped != Skipped::default()).then(|| format!("{}: skipped {skipped}", self.path))
    }
}

impl std::ops::AddAssign for Skipped {
    fn add_assign(&mut self, more: Self) {
        self.empty += more.empty;
        self.comments += more.comments;
        self.above += more.above;
        self.headers += more.headers;
        self.below += more.below;
        self.endless += more.endless;
    }
}

impl fmt::Display for Skipped {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let kinds = [
            (self.above, "row", " above the table"),
            (self.comments, "comment", ""),
            (self.empty, "empty row", ""),
            (self.headers, "repeat", " of the header"),
            (self.below, "row", " below the table"),
            (self.endless, "edge", " without an end"),
        ];
        let found = kinds.iter().filter(|kind| kind.0 > 0).map(|&(count, what, rest)| {
            format!("{count} {what}{}{rest}", if count == 1 { "" } else { "s" })
        });
        f.write_str(&Vec::from_iter(found).join(", "))
    }
}

impl fmt::Display for FileReport {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        /// A wide table's columns of one role are shown by their number.
        const MOST_NAMED: usize = 8;
        write!(f, "{} ({}): {} rows", self.path, self.role, self.rows)?;
        match self.separator {
            Some(' ') => write!(f, ", blanks between cells")?,
            Some('\t') => write!(f, ", tabs between cells")?,
            Some(other) => write!(f, ", `{other}` between cells")?,
            None => {}
        }
        if !self.columns.is_empty() {
            write!(f, ", {} header", if self.header { "a" } else { "no" })?;
        }
        if self.skipped != Skipped::default() {
            write!(f, "; skipped {}", self.skipped)?;
        }
        let mut roles: Vec<(Role, Vec<String>)> = Vec::new();
        for (at, column) in self.columns.iter().enumerate() {
            let name = column.name.as_ref().map(|name| format!("`{}`", name.escape_debug()));
            let mut text = name.unwrap_or_else(|| format!("column {at}"));
            if let Some(categories) = &column.categories {
                text += &format!(" ({} categories)", categories.len());
            }
            if column.filled > 0 {
                text += &format!(" ({} filled)", column.filled);
            }
            match roles.iter_mut().find(|(role, _)| *role == column.role) {
                Some((_, columns)) => columns.push(text),
                None => roles.push((column.role, vec![text])),
            }
        }
        for (role, mut columns) in roles {
            if columns.len() > MOST_NAMED {
                let more = columns.drain(MOST_NAMED..).count();
                columns.push(format!("and {more} more"));
            }
            write!(f, "\n  {}: {}", format!("{role:?}").to_lowercase(), columns.join(", "))?;
        }
        Ok(())
    }
}
