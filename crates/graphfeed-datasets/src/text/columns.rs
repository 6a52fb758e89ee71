use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use super::{
    Row,
    cells::{self, Problem},
    headings, layout,
};
use crate::{Column, Error, Result};

/// What is known of a table's columns.
#[derive(Clone)]
pub(crate) struct Columns {
    pub path: PathBuf,
    pub header: Option<Vec<String>>,
    /// The first rows of data.
    pub sample: Vec<Vec<String>>,
    pub width: usize,
    pub decimal_comma: bool,
    /// Whether a row may have more cells than `width`.
    pub ragged: bool,
}

impl Columns {
    pub(super) fn new(path: &Path, header: Option<Vec<String>>, sample: Vec<Vec<String>>) -> Self {
        let common = || layout::most_common(sample.iter().map(Vec::len)).0;
        Self {
            path: path.into(),
            width: header.as_ref().map_or_else(common, Vec::len),
            decimal_comma: sample.iter().flatten().any(|cell| cells::shows_decimal_comma(cell)),
            ragged: false,
            header,
            sample,
        }
    }

    pub fn error(&self, problem: impl ToString) -> Error {
        Error::content(&self.path, problem)
    }

    /// The position of a column that the config names.
    pub fn find(&self, column: &Column) -> Result<usize> {
        let found = match (column, &self.header) {
            (&Column::Position(from_end @ ..0), _) => {
                self.width.checked_add_signed(from_end as isize)
            }
            (&Column::Position(position), _) => {
                Some(position as usize).filter(|&at| at < self.width)
            }
            (Column::Name(_), None) => None,
            (Column::Name(name), Some(header)) => {
                let matching = |fits: &dyn Fn(&str) -> bool| {
                    Vec::from_iter((0..header.len()).filter(|&at| fits(&header[at])))
                };
                let exact = matching(&|heading| heading == name);
                let loose = matching(&|heading| headings::same(heading, name));
                match if exact.is_empty() { &loose[..] } else { &exact[..] } {
                    [_, _, ..] => return Err(self.error(format!("two columns are named `{name}`"))),
                    found => found.first().copied(),
                }
            }
        };
        found.ok_or_else(|| {
            let wanted = match column {
                Column::Name(name) => format!("`{name}`"),
                Column::Position(position) => position.to_string(),
            };
            self.error(format!("there is no column {wanted}, only {}", self.list(0..self.width)))
        })
    }

    /// As [`Self::find`], for a key that may be unset.
    pub fn find_if(&self, column: &Option<Column>) -> Result<Option<usize>> {
        column.as_ref().map(|column| self.find(column)).transpose()
    }

    pub fn find_all(&self, columns: &[Column]) -> Result<Vec<usize>> {
        columns.iter().map(|column| self.find(column)).collect()
    }

    /// The column under the earliest of `words` that the header has.
    pub fn headed(&self, words: &[&str]) -> Option<usize> {
        let header: Vec<_> =
            self.header.as_ref()?.iter().map(|text| headings::plain(text)).collect();
        words.iter().find_map(|word| header.iter().position(|heading| heading == word))
    }

    pub fn heading(&self, column: usize) -> Option<&str> {
        self.header.as_ref()?.get(column).map(String::as_str).filter(|text| !text.is_empty())
    }

    /// The columns that hold anything, other than those `taken`.
    pub fn filled(&self, taken: &[usize]) -> Vec<usize> {
        let is_filled = |&at: &usize| self.heading(at).is_some() || self.cells(at).next().is_some();
        (0..self.width).filter(|at| !taken.contains(at)).filter(is_filled).collect()
    }

    /// As [`Self::filled`], but without the row numbers that pandas saves under no heading, and people under `#`.
    pub fn others(&self, taken: &[usize]) -> Vec<usize> {
        let is_index = |at: usize| {
            self.header.is_some()
                && self.heading(at).is_none_or(|text| matches!(text, "Unnamed: 0" | "#"))
        };
        self.filled(taken).into_iter().filter(|&at| !is_index(at)).collect()
    }

    /// Columns as a message names them.
    pub fn list(&self, columns: impl IntoIterator<Item = usize>) -> String {
        let name = |at: usize| {
            self.heading(at).map_or(at.to_string(), |text| cells::shown(text.as_bytes()))
        };
        let mut columns = columns.into_iter();
        let shown: Vec<_> = columns.by_ref().take(12).map(name).collect();
        match columns.count() {
            0 => shown.join(", "),
            more => format!("{} and {more} more", shown.join(", ")),
        }
    }

    /// The cells of the sample in one column, without the empty ones.
    pub fn cells(&self, column: usize) -> impl Iterator<Item = &str> {
        let cells = self.sample.iter().filter_map(move |row| row.get(column));
        cells.map(String::as_str).filter(|cell| !cell.is_empty())
    }

    /// The column of ids: the one given, else the one so headed, else the first.
    pub fn ids(&self, given: &Option<Column>) -> Result<usize> {
        let named_id = || {
            let is_id = |&at: &usize| self.heading(at).is_some_and(headings::names_an_id);
            self.others(&[]).first().copied().filter(is_id)
        };
        let first = || self.filled(&[]).first().copied().unwrap_or(0);
        let found = self.find_if(given)?.or_else(|| self.headed(headings::ID)).or_else(named_id);
        found.map_or_else(|| self.unless_row_numbers(first()), Ok)
    }

    /// Fails if `first` may be the row numbers that pandas saves, and the next column the ids.
    fn unless_row_numbers(&self, first: usize) -> Result<usize> {
        let may_be_ids = |at: usize| {
            let numbers = self.cells(at).filter_map(|cell| cells::integer(cell.as_bytes()));
            numbers.collect::<HashSet<_>>().len() == self.sample.len().max(3)
        };
        let headed = self.others(&[]);
        if let [next, _, ..] = headed[..]
            && next > first
            && may_be_ids(first)
            && may_be_ids(next)
            && self.cells(first).ne(self.cells(next))
        {
            return Err(self.error(format!(
                "the ids may be in column {first}, which has no heading, or in {}; \
                 set this file's `id` to one of them",
                self.list([next])
            )));
        }
        Ok(first)
    }

    /// Hands a row of data to `visit`, and gives its problem a file and line.
    #[inline]
    pub(super) fn pass(
        &self,
        row: Row,
        visit: impl FnOnce(Row) -> Result<(), Problem>,
    ) -> Result<()> {
        if self.is_header(row) {
            return Ok(());
        }
        self.check_width(row).and_then(|()| visit(row)).map_err(|problem| {
            Error::at_line(&self.path, row.line, problem + cells::comment_advice(row.get(0)))
        })
    }

    /// Files that were joined end to end repeat their header.
    #[inline(always)]
    fn is_header(&self, row: Row) -> bool {
        let repeats = |header: &Vec<String>| {
            header.iter().enumerate().all(|(at, heading)| row.get(at) == heading.as_bytes())
        };
        // The first byte nearly always differs.
        let starts_alike = |header: &&Vec<String>| {
            header.first().is_none_or(|heading| heading.as_bytes().first() == row.get(0).first())
        };
        self.header.as_ref().filter(starts_alike).is_some_and(repeats)
    }

    #[inline(always)]
    fn check_width(&self, row: Row) -> Result<(), Problem> {
        if row.cells.len() <= self.width || self.ragged || row.len() <= self.width {
            return Ok(());
        }
        Err(format!(
            "the row has {} cells, but the table has {} columns; quote any cell that holds a separator",
            row.len(),
            self.width
        ))
    }
}
