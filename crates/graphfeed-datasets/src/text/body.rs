//! Reads a table's rows, with all threads where it can.

use std::{
    ops::Range,
    path::{Path, PathBuf},
};

use rayon::prelude::*;

use super::{
    cells::{self, Problem},
    columns::Columns,
    foot, headings,
    hints::Hints,
    lines::{Lines, split_line},
    rows::{Dialect, MAX_CELLS, Quotes, Row, Rows, without_bom},
};
use crate::{
    Error, Result,
    config::TableFile,
    file_names::is_parquet,
    report::{FileReport, Skipped},
};

/// A block is parsed in pieces of about this many bytes, one to a thread.
const PIECE_BYTES: usize = 64 << 10;

/// The rows of a table that are still to be read.
pub(crate) struct Body {
    pub(super) source: Source,
    /// The parts that follow the open one.
    pub(super) later: Vec<PathBuf>,
}

pub(super) enum Source {
    Text(Box<Rows>),
    #[cfg(feature = "parquet")]
    Parquet(super::parquet::ParquetRows),
}

/// A source, its header and its first rows.
type Headed = (Source, Vec<String>, Vec<Vec<String>>);

/// Opens the file if it is Parquet.
pub(super) fn open_parquet(path: &Path) -> Result<Option<Headed>> {
    if !is_parquet(path) {
        return Ok(None);
    }
    #[cfg(feature = "parquet")]
    return super::parquet::ParquetRows::open(path).and_then(|rows| {
        let (header, sample) = (rows.header(), rows.sample()?);
        Ok(Some((Source::Parquet(rows), header, sample)))
    });
    #[cfg(not(feature = "parquet"))]
    Err(Error::content(path, "to read Parquet, build with `--features parquet`"))
}

/// The lines of one of `file`'s parts, below those of `skip_rows`.
pub(super) fn open_lines(file: &TableFile, path: &Path) -> Result<Lines> {
    let mut lines = Lines::open_in(path, file.encoding)?;
    check_is_table(file, lines.block()?).map_err(|problem| Error::content(path, problem))?;
    while lines.number < file.skip_rows.unwrap_or(0) as u64 && lines.advance()?.is_some() {}
    Ok(lines)
}

pub(super) fn rows_of(file: &TableFile, lines: Lines, dialect: Dialect) -> Rows {
    let mut rows = Rows::new(lines, dialect);
    rows.skipped.above = rows.lines.number.min(file.skip_rows.unwrap_or(0) as u64);
    rows.advice = format!(
        "; add {} if quotes are ordinary characters here, or {} if a backslash escapes them",
        file.set(&[("quote", "false")]),
        file.set(&[("escape", "true")])
    );
    rows
}

fn check_is_table(file: &TableFile, start: &[u8]) -> Result<(), Problem> {
    match start {
        [b'P', b'K', 3, 4, ..] | [0xd0, 0xcf, 0x11, 0xe0, ..] => {
            Err("this is a workbook or an archive; save the sheet as CSV, or unpack it".into())
        }
        _ if start.starts_with(b"%%MatrixMarket") => {
            Err("this is a Matrix Market file; name it with .mtx, and give it as `dataset.path`"
                .into())
        }
        _ if start[..start.len().min(4096)].contains(&0) => Err(format!(
            "this is not text, or is UTF-16 without a byte-order mark; for that, add {}",
            file.set(&[("encoding", "utf-16le")])
        )),
        _ => Ok(()),
    }
}

/// What was made of some rows.
#[derive(Default)]
struct Tally {
    rows: u64,
    skipped: Skipped,
}

impl Tally {
    #[inline(always)]
    fn add(&mut self, is_data: bool) {
        self.rows += u64::from(is_data);
        self.skipped.headers += u64::from(!is_data);
    }
}

impl Body {
    /// Passes each row to `visit`, and gives its problem a file and line.
    pub fn for_each(
        self,
        columns: &Columns,
        mut visit: impl FnMut(Row) -> Result<(), Problem>,
    ) -> Result<FileReport> {
        self.each_part(columns, |source, tally| {
            let mut visit =
                |row: Row| columns.pass(row, &mut visit).map(|is_data| tally.add(is_data));
            match source {
                #[cfg(feature = "parquet")]
                Source::Parquet(rows) => rows.for_each(visit),
                Source::Text(rows) => {
                    while let Some(row) = rows.next()? {
                        visit(row)?;
                    }
                    read_foot(rows, columns, &mut visit)
                }
            }
        })
    }

    /// Lets all threads `parse` rows into pieces, which `absorb` then gets in order, each with
    /// what must be added to its rows' line numbers.
    ///
    /// A block with a bad row or a quote that matters is parsed again by one thread.
    pub fn in_pieces<S: Sync, T: Default + Send>(
        self,
        columns: &Columns,
        state: &mut S,
        parse: impl Fn(&S, Row, &mut T) -> Result<(), Problem> + Sync,
        mut absorb: impl FnMut(&mut S, T, u64) -> Result<()>,
    ) -> Result<FileReport> {
        let pass = |state: &S, row: Row, piece: &mut T, tally: &mut Tally| {
            columns.pass(row, |row| parse(state, row, piece)).map(|is_data| tally.add(is_data))
        };
        self.each_part(columns, |source, tally| match source {
            #[cfg(feature = "parquet")]
            Source::Parquet(rows) => {
                let mut piece = T::default();
                rows.for_each(|row| {
                    pass(state, row, &mut piece, tally)?;
                    let is_full = row.line % super::parquet::PIECE_ROWS == 0;
                    if is_full { absorb(state, std::mem::take(&mut piece), 0) } else { Ok(()) }
                })?;
                absorb(state, piece, 0)
            }
            Source::Text(rows) => loop {
                let (dialect, shared, mut piece) = (rows.dialect, &*state, T::default());
                let block = rows.lines.block()?;
                if block.is_empty() {
                    read_foot(rows, columns, |row| pass(shared, row, &mut piece, tally))?;
                    return absorb(state, piece, 0);
                }
                let parsed: Option<Vec<_>> = (pieces(block).into_par_iter())
                    .map(|text| {
                        parse_simple(text, dialect, |row, piece, tally| {
                            pass(shared, row, piece, tally)
                        })
                    })
                    .collect();
                if let Some(parsed) = parsed {
                    let mut before = rows.lines.number;
                    for (piece, more, lines) in parsed {
                        absorb(state, piece, before)?;
                        tally.rows += more.rows;
                        tally.skipped += more.skipped;
                        before += lines;
                    }
                    rows.lines.skip_block(before - rows.lines.number);
                    continue;
                }
                while let Some(row) = rows.next()? {
                    pass(state, row, &mut piece, tally)?;
                    if rows.lines.is_between_blocks() {
                        break;
                    }
                }
                absorb(state, piece, 0)?;
            },
        })
    }

    fn each_part(
        self,
        columns: &Columns,
        mut read: impl FnMut(&mut Source, &mut Tally) -> Result<()>,
    ) -> Result<FileReport> {
        let (mut tally, mut source, mut later) = (Tally::default(), self.source, self.later.iter());
        loop {
            let outcome = read(&mut source, &mut tally);
            match &source {
                #[cfg(feature = "parquet")]
                Source::Parquet(_) => outcome?,
                Source::Text(rows) => {
                    outcome.map_err(|error| {
                        columns.with_first_rows(in_part(error, &rows.lines.path, columns))
                    })?;
                    tally.skipped += rows.skipped;
                }
            }
            let Some(path) = later.next() else {
                return Ok(FileReport {
                    rows: tally.rows,
                    skipped: tally.skipped,
                    ..columns.report()
                });
            };
            source = open_later(path, columns)?;
        }
    }
}

/// An error about a line of a folder's table is one about the `part` that was being read.
fn in_part(mut error: Error, part: &Path, columns: &Columns) -> Error {
    if let Error::Content { path, .. } = &mut error
        && path == columns.file.path
    {
        *path = part.into();
    }
    error
}

/// Opens a part that follows the first, whose columns it must have. It may repeat the header.
fn open_later(path: &Path, columns: &Columns) -> Result<Source> {
    let (file, header) = (&columns.file, columns.header.as_deref().unwrap_or_default());
    let unlike =
        || Err(Error::content(path, "its columns are not those of the folder's first part"));
    let dialect = match (open_parquet(path)?, columns.scan.dialect) {
        (Some((source, own, _)), None) if own == header => return Ok(source),
        (None, Some(dialect)) => dialect,
        _ => return unlike(),
    };
    let mut lines = open_lines(file, path)?;
    lines.hold_back(Some(foot::test(file, dialect, &Hints::NONE)));
    let mut rows = Rows::new(lines.preview()?, dialect);
    let first = rows.next().ok().flatten().map(Row::to_strings).unwrap_or_default();
    let own = &header[usize::from(columns.has_row_names)..];
    let is_same =
        first.len() == own.len() && first.iter().zip(own).all(|(a, b)| headings::same(a, b));
    let is_heading = |(at, cell): &(usize, &String)| {
        let is_word = !cell.is_empty() && !cells::is_numeric(cell) && !cells::is_placeholder(cell);
        let is_new = || columns.cells(*at).all(|other| other != *cell);
        let is_over_numbers = || columns.cells(*at).all(cells::is_numeric);
        (!cell.is_empty() && !columns.named(cell).is_empty())
            || (is_word && is_new() && (is_over_numbers() || headings::is_standard(cell)))
    };
    let mut rows = rows_of(file, lines, dialect);
    if is_same && !first.is_empty() {
        rows.next()?;
    } else if first.iter().enumerate().take(64).filter(is_heading).count() > 1 {
        return unlike();
    }
    Ok(Source::Text(Box::new(rows)))
}

/// Reads the lines that `rows` has held back: data goes to `visit`, and the rest is counted.
fn read_foot(
    rows: &mut Rows,
    columns: &Columns,
    mut visit: impl FnMut(Row) -> Result<()>,
) -> Result<()> {
    let (held, skip_last) = (rows.lines.foot_rows, columns.file.skip_last);
    if let Some(count) = skip_last.filter(|&count| count > held) {
        return Err(columns.error(format!(
            "`skip_last` is {count}, but only the last {held} rows can be left out"
        )));
    }
    rows.lines.hold_back(None);
    let (mut read, mut skipped) = (0, 0);
    while let Some(row) = rows.next()? {
        match skip_last.is_none() && foot::is_data(columns, row, held.saturating_sub(read))? {
            true => visit(row)?,
            false => skipped += 1,
        }
        read += 1;
    }
    rows.skipped.below += skipped;
    Ok(())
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

/// What `pass` makes of whole lines, and their number; `None` if any needs a closer look.
fn parse_simple<T: Default>(
    mut text: &[u8],
    dialect: Dialect,
    pass: impl Fn(Row, &mut T, &mut Tally) -> Result<()>,
) -> Option<(T, Tally, u64)> {
    let (mut piece, mut tally, mut cells, mut line) =
        (T::default(), Tally::default(), Vec::new(), 0);
    let has_quotes = dialect.quotes != Quotes::None && memchr::memchr(b'"', text).is_some();
    while !text.is_empty() {
        let content;
        (content, text) = split_line(without_bom(text));
        line += 1;
        dialect.split(content, &mut cells);
        if dialect.is_comment(content, cells.len()) {
            tally.skipped.comments += 1;
            continue;
        }
        (cells.len() <= MAX_CELLS).then_some(())?;
        if has_quotes {
            cells.iter_mut().try_for_each(|cell| drop_idle_quotes(content, cell))?;
        }
        let row = Row { text: content, cells: &cells, line };
        match row.is_empty() {
            true => tally.skipped.empty += 1,
            false => pass(row, &mut piece, &mut tally).ok()?,
        }
    }
    Some((piece, tally, line))
}

/// Leaves out the quotes around a whole cell; `None` if it has any others, or may escape the last.
#[inline]
fn drop_idle_quotes(line: &[u8], cell: &mut Range<usize>) -> Option<()> {
    if let [b'"', .., last, b'"'] = line[cell.clone()]
        && last != b'\\'
    {
        *cell = cell.start + 1..cell.end - 1;
    }
    line[cell.clone()].iter().all(|&byte| byte != b'"').then_some(())
}
