//! Tables as people save them: any usual separator, with or without a title, header or comments.

pub(crate) mod cells;
mod columns;
mod comments;
mod dialect;
pub(crate) mod headings;
mod layout;
mod lines;
#[cfg(feature = "parquet")]
pub(crate) mod parquet;
mod rows;
mod totals;

use std::{ops::Range, path::Path};

use cells::Problem;
pub(crate) use columns::Columns;
pub(crate) use layout::Hints;
use layout::Sample;
pub(crate) use lines::{Lines, open_text, peek_text, words};
use rayon::prelude::*;
pub(crate) use rows::Row;
use rows::Rows;

use crate::{Error, Result, formats::is_parquet};

/// A block is parsed in pieces of about this many bytes, one to a thread.
const PIECE_BYTES: usize = 64 << 10;

/// A table's file, and what the config says of its layout.
#[derive(Clone, Copy)]
pub(crate) struct TableFile<'a> {
    pub path: &'a Path,
    /// Its key in a config, for advice.
    pub key: &'a str,
    pub header: Option<bool>,
    pub separator: Option<char>,
}

impl<'a> TableFile<'a> {
    /// A file of a published layout: commas, and no header.
    pub fn bare(path: &'a Path) -> Self {
        Self { path, key: "dataset", header: Some(false), separator: Some(',') }
    }

    fn holds_edges(&self) -> bool {
        self.key == "dataset.edges"
    }

    pub fn error(&self, problem: impl ToString) -> Error {
        Error::content(self.path, problem)
    }
}

/// An open table, before its first row of data.
pub(crate) struct Table {
    pub columns: Columns,
    source: Source,
}

enum Source {
    Text {
        rows: Box<Rows>,
        is_joined: bool,
    },
    #[cfg(feature = "parquet")]
    Parquet(parquet::ParquetRows),
}

impl Table {
    pub fn open(file: TableFile, hints: &Hints, notes: &mut Vec<String>) -> Result<Self> {
        if is_parquet(file.path) {
            #[cfg(feature = "parquet")]
            return parquet::open(file.path);
            #[cfg(not(feature = "parquet"))]
            return Err(file.error("to read Parquet, build with `--features parquet`"));
        }
        let mut lines = Lines::open(file.path)?;
        check_is_table(lines.block()?).map_err(|problem| file.error(problem))?;
        let (dialect, skipped) = dialect::detect(&file, &mut lines, hints)?;
        lines.hold_back(Some(Box::new(totals::foot_test(dialect, hints))));
        let mut sample = Sample::take(&mut lines, dialect)?;
        let start = layout::start(&file, &sample, hints, notes)?;
        if let Some(title) = sample.rows[..start.header.unwrap_or(start.data)].first() {
            notes.push(format!(
                "{}: the table starts at line {}; above it, {} is taken for a title",
                file.path.display(),
                sample.lines[start.header.unwrap_or(start.data)],
                cells::shown(title.join(" ").trim().as_bytes())
            ));
        }
        let mut rows = Rows::new(lines, dialect);
        rows.skipped = skipped;
        (0..start.data).try_for_each(|_| rows.next().map(drop))?;
        // An empty sample is not yet an empty table: the first row may be bad, or far down.
        if sample.rows.len() == start.data
            && let Some(row) = rows.next()?
        {
            let problem = "the table must start within the file's first 2 MiB";
            return Err(Error::at_line(file.path, row.line, problem));
        }
        let header = start.header.map(|row| sample.rows[row].clone());
        let columns = Columns::new(file.path, header, sample.rows.split_off(start.data));
        let is_joined = totals::is_joined(&file, &columns, hints);
        Ok(Self { columns, source: Source::Text { rows: Box::new(rows), is_joined } })
    }

    /// Passes each row to `visit`, and gives its problem a file and line.
    ///
    /// A last row that looks like totals is data if it `has_known_id`.
    pub fn for_each(
        self,
        notes: &mut Vec<String>,
        has_known_id: impl Fn(Row) -> bool,
        mut visit: impl FnMut(Row) -> Result<(), Problem>,
    ) -> Result<()> {
        let mut visit = |row: Row| self.columns.pass(row, &mut visit);
        match self.source {
            #[cfg(feature = "parquet")]
            Source::Parquet(rows) => rows.for_each(visit),
            Source::Text { mut rows, is_joined } => {
                while let Some(row) = rows.next()? {
                    visit(row)?;
                }
                totals::read_foot(&mut rows, &self.columns, is_joined, notes, has_known_id, visit)
            }
        }
    }

    /// Lets all threads `parse` rows into pieces, which `absorb` then gets in order, each with
    /// what must be added to its rows' line numbers.
    ///
    /// A block with a bad row, a likely comment or a quote that matters is parsed again by one thread.
    pub fn in_pieces<S: Sync, T: Default + Send>(
        self,
        state: &mut S,
        notes: &mut Vec<String>,
        has_known_id: impl Fn(&S, Row) -> bool,
        parse: impl Fn(&S, Row, &mut T) -> Result<(), Problem> + Sync,
        mut absorb: impl FnMut(&mut S, T, u64) -> Result<()>,
    ) -> Result<()> {
        let columns = &self.columns;
        match self.source {
            #[cfg(feature = "parquet")]
            Source::Parquet(rows) => {
                let mut piece = T::default();
                rows.for_each(|row| {
                    columns.pass(row, |row| parse(state, row, &mut piece))?;
                    let is_full = row.line % parquet::PIECE_ROWS == 0;
                    if is_full { absorb(state, std::mem::take(&mut piece), 0) } else { Ok(()) }
                })?;
                absorb(state, piece, 0)
            }
            Source::Text { mut rows, is_joined } => loop {
                let (dialect, shared) = (rows.dialect, &*state);
                let block = rows.lines.block()?;
                if block.is_empty() {
                    let mut piece = T::default();
                    let visit = |row: Row| columns.pass(row, |row| parse(shared, row, &mut piece));
                    let is_known = |row: Row| has_known_id(shared, row);
                    totals::read_foot(&mut rows, columns, is_joined, notes, is_known, visit)?;
                    return absorb(state, piece, 0);
                }
                let parsed: Option<Vec<_>> = (pieces(block).into_par_iter())
                    .map(|text| parse_simple(columns, text, dialect, |r, t| parse(shared, r, t)))
                    .collect();
                if let Some(parsed) = parsed {
                    let mut before = rows.lines.number;
                    for (piece, lines) in parsed {
                        absorb(state, piece, before)?;
                        before += lines;
                    }
                    rows.lines.skip_block(before - rows.lines.number);
                    continue;
                }
                let mut piece = T::default();
                while let Some(row) = rows.next()? {
                    columns.pass(row, |row| parse(state, row, &mut piece))?;
                    if rows.lines.is_between_blocks() {
                        break;
                    }
                }
                absorb(state, piece, 0)?;
            },
        }
    }
}

/// Cuts a block after line feeds.
fn pieces(mut block: &[u8]) -> Vec<&[u8]> {
    let next = || {
        let after = block.get(PIECE_BYTES..).and_then(|rest| memchr::memchr(b'\n', rest));
        let len = after.map_or(block.len(), |at| PIECE_BYTES + at + 1);
        block.split_off(..len).filter(|piece| !piece.is_empty())
    };
    std::iter::from_fn(next).collect()
}

fn check_is_table(start: &[u8]) -> Result<(), &'static str> {
    match start {
        [b'P', b'K', 3, 4, ..] | [0xd0, 0xcf, 0x11, 0xe0, ..] => {
            Err("this is a workbook or an archive; save the sheet as CSV, or unpack it")
        }
        _ if start.starts_with(b"%%MatrixMarket") => {
            Err("this is a Matrix Market file; name it with .mtx, and give it as `dataset.path`")
        }
        _ if start[..start.len().min(4096)].contains(&0) => {
            Err("this is not text, or is UTF-16 without a byte-order mark; save it as UTF-8")
        }
        _ => Ok(()),
    }
}

/// What `parse` makes of whole lines, and their number; `None` if any needs a closer look.
fn parse_simple<T: Default>(
    columns: &Columns,
    mut text: &[u8],
    dialect: rows::Dialect,
    parse: impl Fn(Row, &mut T) -> Result<(), Problem>,
) -> Option<(T, u64)> {
    let (mut piece, mut cells, mut line) = (T::default(), Vec::new(), 0);
    let has_quotes = memchr::memchr(b'"', text).is_some();
    while !text.is_empty() {
        let content;
        (content, text) = lines::split_line(text);
        line += 1;
        dialect.split(content, &mut cells);
        if dialect.is_comment(content, cells.len()) {
            continue;
        }
        (cells.len() <= rows::MAX_CELLS && !dialect.is_likely_comment(content, cells.len()))
            .then_some(())?;
        if has_quotes {
            cells.iter_mut().try_for_each(|cell| drop_idle_quotes(content, cell))?;
        }
        let row = Row { text: content, cells: &cells, line };
        if row.len() > 0 {
            columns.pass(row, |row| parse(row, &mut piece)).ok()?;
        }
    }
    Some((piece, line))
}

/// Leaves out the quotes around a whole cell; `None` if it has any others.
#[inline]
fn drop_idle_quotes(line: &[u8], cell: &mut Range<usize>) -> Option<()> {
    if let [b'"', _, .., b'"'] = line[cell.clone()] {
        *cell = cell.start + 1..cell.end - 1;
    }
    line[cell.clone()].iter().all(|&byte| byte != b'"').then_some(())
}
