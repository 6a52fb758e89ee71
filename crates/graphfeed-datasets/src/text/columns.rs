//! What is known of a table's columns, and which of them is which.

use std::{
    collections::{HashMap, HashSet},
    sync::OnceLock,
};

use super::{
    cells::{self, Problem},
    dialect::most_common,
    headings,
    hints::Hints,
    rows::{Row, Scan},
};
use crate::{
    Column, Error, Result,
    config::TableFile,
    report::{ColumnReport, FileReport, Role},
};

const FIRST_ROWS: &str = "\nThe first rows are:";

pub(crate) struct Columns<'a> {
    pub file: TableFile<'a>,
    pub header: Option<Vec<String>>,
    /// The first rows of data.
    pub sample: Vec<Vec<String>>,
    pub width: usize,
    /// Whether a row may have more cells than `width`.
    pub ragged: bool,
    /// The file's first lines, which a question shows.
    pub first_lines: Vec<String>,
    pub(super) scan: Scan,
    /// Each column's decimal mark, if the sample proves it; and if the whole file does.
    pub(super) marks: (Vec<Option<char>>, OnceLock<Vec<Option<char>>>),
    /// Whether the file's header lacks the first of `header`'s cells.
    pub(super) has_row_names: bool,
    /// Whether the one heading of a list is a node too, so that a row like it is data.
    pub(super) header_is_id: bool,
    roles: Vec<Role>,
    by_letters: OnceLock<HashMap<String, Vec<usize>>>,
}

impl<'a> Columns<'a> {
    pub(super) fn new(
        file: TableFile<'a>,
        header: Option<Vec<String>>,
        sample: Vec<Vec<String>>,
    ) -> Self {
        let (common, count) = most_common(sample.iter().map(Vec::len));
        let width = match &header {
            Some(header) if count < sample.len() || common < header.len() => header.len(),
            _ => common,
        };
        let mark = |at: usize| {
            let cells = sample.iter().filter_map(|row| row.get(at));
            let mut marks = cells.filter_map(|cell| cells::proven_mark(cell));
            marks.next().filter(|&first| marks.all(|mark| mark == first))
        };
        Self {
            marks: (
                (0..width).map(|at| file.decimal.or_else(|| mark(at))).collect(),
                OnceLock::new(),
            ),
            roles: vec![Role::Unread; width],
            ragged: false,
            has_row_names: false,
            header_is_id: false,
            first_lines: Vec::new(),
            scan: Scan::default(),
            by_letters: OnceLock::new(),
            file,
            width,
            header,
            sample,
        }
    }

    /// An error about the file. One that asks for a key shows the first rows.
    pub fn error(&self, problem: impl ToString) -> Error {
        self.with_first_rows(self.file.error(problem))
    }

    pub fn with_first_rows(&self, error: Error) -> Error {
        with_first_rows(error, &self.first_lines)
    }

    /// The position of a column that the config names.
    pub fn find(&self, column: &Column) -> Result<usize> {
        let found = match column {
            &Column::Position(from_end @ ..0) => self.width.checked_add_signed(from_end as isize),
            &Column::Position(position) => Some(position as usize).filter(|&at| at < self.width),
            Column::Name(name) => {
                let loose = self.named(name);
                let exact = loose.iter().copied().filter(|&at| self.heading(at) == Some(name));
                let exact = Vec::from_iter(exact);
                match if exact.is_empty() { loose } else { &exact } {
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

    /// The columns with this heading, in any letter case.
    pub fn named(&self, name: &str) -> &[usize] {
        let index = self.by_letters.get_or_init(|| {
            let mut index = HashMap::<_, Vec<_>>::new();
            for (at, heading) in self.header.iter().flatten().enumerate() {
                index.entry(headings::letters(heading)).or_default().push(at);
            }
            index
        });
        index.get(&headings::letters(name)).map_or(&[], Vec::as_slice)
    }

    /// As [`Self::find`], for a key that may be unset.
    pub fn find_if(&self, column: &Option<Column>) -> Result<Option<usize>> {
        column.as_ref().map(|column| self.find(column)).transpose()
    }

    pub fn find_all(&self, columns: &Option<Vec<Column>>) -> Result<Vec<usize>> {
        columns.iter().flatten().map(|column| self.find(column)).collect()
    }

    /// The column under the earliest of `words` that the header has.
    pub fn headed(&self, words: &[&str]) -> Option<usize> {
        let header = Vec::from_iter(self.header.as_ref()?.iter().map(|text| headings::plain(text)));
        words.iter().find_map(|word| header.iter().position(|heading| heading == word))
    }

    pub fn heading(&self, column: usize) -> Option<&str> {
        self.header.as_ref()?.get(column).map(String::as_str).filter(|text| !text.is_empty())
    }

    /// Whether a column lies beyond the end of the header.
    pub fn is_beyond_header(&self, column: usize) -> bool {
        self.header.as_ref().is_some_and(|header| column >= header.len())
    }

    /// Records what some columns hold.
    pub fn assign(&mut self, columns: impl IntoIterator<Item = usize>, role: Role) {
        for at in columns.into_iter().filter(|&at| at < self.width) {
            self.roles[at] = role;
        }
    }

    pub(super) fn id_columns(&self) -> Vec<usize> {
        let holds_ids = |&at: &usize| {
            matches!(self.roles[at], Role::Id | Role::Graph | Role::Source | Role::Target)
        };
        (0..self.width).filter(holds_ids).collect()
    }

    /// How the run read this column in its own file.
    pub fn kept(&self, column: usize) -> Option<&'a ColumnReport> {
        self.file.kept?.column(self.heading(column), column)
    }

    /// The first column that had `role` in the run's file.
    pub fn kept_as(&self, role: Role) -> Option<usize> {
        (0..self.width).find(|&at| self.kept(at).is_some_and(|kept| kept.role == role))
    }

    /// The columns that hold anything, and have no role yet.
    fn filled(&self) -> impl Iterator<Item = usize> {
        let is_filled = |&at: &usize| self.heading(at).is_some() || self.cells(at).next().is_some();
        (0..self.width).filter(|&at| self.roles[at] == Role::Unread).filter(is_filled)
    }

    /// The same, without those that number the rows.
    pub fn free(&self) -> Vec<usize> {
        self.filled().filter(|&at| !self.numbers_rows(at)).collect()
    }

    /// Those that do.
    pub fn row_numbers(&self) -> Vec<usize> {
        self.filled().filter(|&at| self.numbers_rows(at)).collect()
    }

    /// pandas and R save row numbers under no heading, or under these; people put them under `#`.
    fn numbers_rows(&self, at: usize) -> bool {
        let Some(heading) = self.header.as_ref().and_then(|header| header.get(at)) else {
            return false;
        };
        let is_counter = || {
            let named =
                ["index", "level_0"].contains(&&**heading) || heading.starts_with("Unnamed: ");
            named && !self.file.is_version_1 && self.has_distinct_numbers(at)
        };
        matches!(&**heading, "" | "#" | "Unnamed: 0") || is_counter()
    }

    fn has_distinct_numbers(&self, at: usize) -> bool {
        HashSet::<_>::from_iter(self.cells(at).filter_map(cells::whole)).len() == self.sample.len()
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

    /// A column as the value of a `--set` option: its heading if that is a plain word, else its position.
    pub fn spelt(&self, at: usize) -> String {
        let is_word = |name: &&str| {
            name.starts_with(|c: char| c.is_ascii_alphabetic())
                && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
                && self.named(name).len() == 1
        };
        self.heading(at).filter(is_word).map_or(at.to_string(), String::from)
    }

    /// The same for a list.
    pub fn spelt_list(&self, columns: impl IntoIterator<Item = usize>) -> String {
        let item = |at: usize| match self.spelt(at) {
            position if position == at.to_string() => position,
            name => format!("\"{name}\""),
        };
        format!("[{}]", Vec::from_iter(columns.into_iter().map(item)).join(","))
    }

    /// The cells of the sample in one column, without the empty ones.
    pub fn cells(&self, column: usize) -> impl Iterator<Item = &str> {
        let cells = self.sample.iter().filter_map(move |row| row.get(column));
        cells.map(String::as_str).filter(|cell| !cell.is_empty())
    }

    /// The column of ids in a table of nodes: the one given, else the one so headed, else the first.
    pub(super) fn find_ids(&self, hints: &Hints) -> Result<usize> {
        if let Some(given) = hints.ids.iter().flatten().next() {
            return self.find(given);
        }
        let (first, free) = (self.filled().next().unwrap_or(0), self.free());
        let is_named =
            |&at: &usize| self.heading(at).is_some_and(|h| h.to_lowercase().ends_with("id"));
        if let Some(headed) = self.headed(headings::ID).or(free.first().copied().filter(is_named)) {
            return Ok(headed);
        }
        if let &[label, next, ..] = &free[..]
            && self.file.key == "dataset.labels"
            && self.headed(headings::LABEL) == Some(label)
            && label == first
            && !self.file.is_version_1
        {
            let [one, other] = [next, label].map(|at| self.file.set(&[("id", &self.spelt(at))]));
            return self.kept_as(Role::Id).ok_or_else(|| {
                self.error(format!(
                    "its first column is headed like labels, not ids; add {one} or {other}"
                ))
            });
        }
        // The first column may be row numbers, and the next one the ids.
        let &[next, _, ..] = &free[..] else { return Ok(first) };
        let is_known = |at: usize| self.cells(at).any(|cell| hints.knows(cell));
        if next == first || self.cells(first).eq(self.cells(next)) {
            return Ok(first);
        }
        if is_known(next) != is_known(first) {
            return Ok(if is_known(next) { next } else { first });
        }
        let are_distinct =
            self.sample.len() > 2 && [first, next].iter().all(|&at| self.has_distinct_numbers(at));
        if !are_distinct {
            return Ok(first);
        }
        self.kept_as(Role::Id).ok_or_else(|| {
            let [one, other] = [next, first].map(|at| self.file.set(&[("id", &self.spelt(at))]));
            self.error(format!(
                "the ids may be in {} or in column {first}, which may also number the rows; \
                 add {one} or {other}",
                self.list([next])
            ))
        })
    }

    /// Hands a row to `visit`, and gives its problem a file and line. False for a repeat of the header.
    #[inline(always)]
    pub(super) fn pass(
        &self,
        row: Row,
        visit: impl FnOnce(Row) -> Result<(), Problem>,
    ) -> Result<bool> {
        if self.is_header(row) {
            return Ok(false);
        }
        if row.cells.len() > self.width {
            self.check_width(row).map_err(|problem| self.blame(row, problem))?;
        }
        visit(row).map(|()| true).map_err(|problem| self.blame(row, problem))
    }

    #[cold]
    fn blame(&self, row: Row, mut problem: Problem) -> Error {
        if problem.contains("not UTF-8") {
            let latin = self.file.set(&[("encoding", "latin1")]);
            problem += &format!(", or name its encoding, as in {latin}");
        } else if cells::after_mark(row.get(0)).is_some() {
            let spaced = self.file.set(&[("comments", "true")]);
            problem += &format!(
                "; if the line is a comment, it needs a blank after its mark, and among text ids {spaced}"
            );
        }
        self.with_first_rows(Error::at_line(self.file.path, row.line, problem))
    }

    /// Files that were joined end to end repeat their header.
    #[inline(always)]
    fn is_header(&self, row: Row) -> bool {
        let Some(header) = &self.header else { return false };
        let header = &header[usize::from(self.has_row_names)..];
        // The first byte nearly always differs.
        matches!(header, [first, ..] if first.as_bytes().first() == row.get(0).first())
            && header.iter().enumerate().all(|(at, heading)| row.get(at) == heading.as_bytes())
            && !self.header_is_id
    }

    fn check_width(&self, row: Row) -> Result<(), Problem> {
        if self.ragged || row.len() <= self.width {
            return Ok(());
        }
        let mut problem = format!(
            "the row has {} cells, but the table has {} columns; quote any cell that holds a separator",
            row.len(),
            self.width
        );
        if self.roles.contains(&Role::Source) && self.file.key != "pairs" {
            let lists = self.file.set(&[("adjacency", "true")]);
            problem += &format!(", or add {lists} if each row lists a node and its neighbours");
        }
        Err(problem)
    }

    /// The report on the file, so far without its rows.
    pub(super) fn report(&self) -> FileReport {
        let column = |at: usize| {
            let (role, proven) = (self.roles[at], self.marks.1.get().and_then(|marks| marks[at]));
            let is_number = matches!(role, Role::Weight | Role::Time | Role::Feature);
            let decimal = self.marks.0[at].or(proven).filter(|_| is_number);
            ColumnReport {
                name: self.heading(at).map(String::from),
                role,
                decimal,
                ..Default::default()
            }
        };
        FileReport {
            separator: self.scan.separator(),
            header: self.header.is_some(),
            columns: (0..self.width).map(column).collect(),
            ..self.file.report(0)
        }
    }
}

/// Adds a file's first `lines` to an error that asks for a key.
pub(super) fn with_first_rows(mut error: Error, lines: &[String]) -> Error {
    if let Error::Content { problem, .. } = &mut error
        && problem.contains("`--set ")
        && !problem.contains(FIRST_ROWS)
        && !lines.is_empty()
    {
        *problem += &format!("{FIRST_ROWS}\n    {}", lines.join("\n    "));
    }
    error
}
