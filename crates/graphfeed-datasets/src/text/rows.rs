//! Lines into cells.

use std::{ops::Range, path::PathBuf};

use super::{
    cells::{self, after_mark},
    lines::{Lines, MAX_LINE},
};
use crate::{Error, Result, report::Skipped};

/// A sample ends at so many rows, or at so many cells once it has the rows that a title can take.
const SAMPLE_ROWS: usize = 500;
const SAMPLE_CELLS: usize = 50_000;
pub(super) const TITLE_ROWS: usize = 12;

/// As a separator, a space stands for any run of spaces and tabs.
pub(crate) const BLANKS: u8 = b' ';

/// The most cells in a row. Each takes memory, even an empty one.
pub(super) const MAX_CELLS: usize = 1 << 20;

/// The cells of one row.
#[derive(Clone, Copy)]
pub(crate) struct Row<'a> {
    pub text: &'a [u8],
    pub cells: &'a [Range<usize>],
    pub line: u64,
}

impl<'a> Row<'a> {
    /// A cell without the blanks around it. Past the row's end, cells are empty.
    #[inline(always)]
    pub fn get(&self, column: usize) -> &'a [u8] {
        let cell = self.cells.get(column).map_or(&[][..], |cell| &self.text[cell.clone()]);
        match cell {
            [b'!'..=b'~', .., b'!'..=b'~'] | [b'!'..=b'~'] => cell,
            _ => trimmed(cell),
        }
    }

    /// The number of cells, without the empty ones at the end.
    pub fn len(&self) -> usize {
        (0..self.cells.len()).rfind(|&cell| !self.get(cell).is_empty()).map_or(0, |last| last + 1)
    }

    /// Whether no cell is filled.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.get(0).is_empty() && self.len() == 0
    }

    /// A cell as text, or nothing if it is not UTF-8.
    pub fn word(&self, column: usize) -> &'a str {
        str::from_utf8(self.get(column)).unwrap_or_default()
    }

    pub fn to_strings(self) -> Vec<String> {
        (0..self.cells.len()).map(|cell| String::from_utf8_lossy(self.get(cell)).into()).collect()
    }
}

fn trimmed(cell: &[u8]) -> &[u8] {
    str::from_utf8(cell).map_or(cell.trim_ascii(), |text| text.trim().as_bytes())
}

/// What a `"` at the start of a cell means.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Quotes {
    /// Nothing.
    None,
    /// It opens the cell, which must end at the closing quote.
    Strict,
    /// The same, with `\"` for a quote inside.
    Escaped,
    /// It opens the cell, which may go on after the closing quote.
    Lenient,
}

/// Which of the lines that start with `#`, `%` or `//` are comments.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Comments {
    All,
    /// All but `#5,6`, which may be a typo, and a header whose first cell is `#`.
    AmongNumbers,
    /// Those that are `Alone`, and those whose mark starts no word.
    Spaced,
    /// Those of one cell, in a table of several columns.
    Alone,
}

/// How a table's lines are cut.
#[derive(Clone, Copy)]
pub(super) struct Dialect {
    pub separator: u8,
    pub quotes: Quotes,
    pub comments: Comments,
    /// Whether a line such as `---+---`, which databases and Markdown draw, is a comment.
    pub skips_rulers: bool,
    /// The usual number of cells.
    pub width: usize,
}

/// Files that were joined end to end may each have a byte-order mark.
#[inline(always)]
pub(super) fn without_bom(line: &[u8]) -> &[u8] {
    if let [0xef, 0xbb, 0xbf, rest @ ..] = line { rest } else { line }
}

impl Dialect {
    /// Cuts a line at every separator, quoted or not. It stops one cell past [`MAX_CELLS`].
    #[inline(always)]
    pub fn split(&self, line: &[u8], cells: &mut Vec<Range<usize>>) {
        cells.clear();
        let (mut start, is_blanks) = (0, self.separator == BLANKS);
        let other = if is_blanks { b'\t' } else { self.separator };
        for first in (0..line.len()).step_by(8) {
            let word = word_at(line, first);
            let mut found = places_of(self.separator, word) | places_of(other, word);
            while found != 0 {
                let at = first + found.trailing_zeros() as usize / 8;
                if start < at || !is_blanks {
                    cells.push(start..at);
                }
                if cells.len() > MAX_CELLS {
                    return;
                }
                (start, found) = (at + 1, found & (found - 1));
            }
        }
        if start < line.len() || self.separator != BLANKS {
            cells.push(start..line.len());
        }
    }

    /// Whether a line of so many `cells` is a comment.
    #[inline(always)]
    pub fn is_comment(&self, line: &[u8], cells: usize) -> bool {
        after_mark(line).is_some_and(|rest| self.is_marked_comment(line, rest, cells))
            || (line.get(2) == Some(&b'-') && self.is_ruler(line))
    }

    fn is_ruler(&self, line: &[u8]) -> bool {
        self.skips_rulers && line.iter().all(|byte| b"-+|:,; \t".contains(byte))
    }

    fn is_marked_comment(&self, line: &[u8], rest: &[u8], cells: usize) -> bool {
        let is_doubled = matches!(line, [b'#', b'#', ..] | [b'%', b'%', ..]);
        let first = rest.split(|&byte| self.ends_cell(byte)).next().unwrap_or_default();
        let heads_column = first.is_empty() && self.separator != BLANKS && cells == self.width;
        let is_alone = cells < self.width.min(2);
        match self.comments {
            Comments::All => true,
            Comments::AmongNumbers => {
                is_doubled || !(heads_column || cells::integer(first).is_some())
            }
            Comments::Spaced => {
                is_alone || is_doubled || !(heads_column || cells::is_word_after_mark(rest))
            }
            Comments::Alone => is_alone,
        }
    }

    #[inline(always)]
    fn ends_cell(&self, byte: u8) -> bool {
        byte == self.separator || (self.separator == BLANKS && byte == b'\t')
    }
}

/// Eight bytes of `line` from `first` on, the first lowest. Past the end, they are no ASCII.
#[inline(always)]
fn word_at(line: &[u8], first: usize) -> u64 {
    match (line[first..].first_chunk(), line.last_chunk()) {
        (Some(word), _) => u64::from_le_bytes(*word),
        (_, Some(last)) => !(!u64::from_le_bytes(*last) >> (8 * (first + 8 - line.len()))),
        _ => line.iter().rfold(u64::MAX, |word, &byte| word << 8 | u64::from(byte)),
    }
}

/// The high bit of each byte of `word` that equals `byte`.
#[inline(always)]
fn places_of(byte: u8, word: u64) -> u64 {
    const LOW_BITS: u64 = u64::from_ne_bytes([0x7f; 8]);
    let differences = word ^ u64::from_ne_bytes([byte; 8]);
    !((differences & LOW_BITS).wrapping_add(LOW_BITS) | differences | LOW_BITS)
}

/// A table's rows, without comments and empty rows.
pub(super) struct Rows {
    pub lines: Lines,
    pub dialect: Dialect,
    pub skipped: Skipped,
    /// What the user can do about a bad quote.
    pub advice: String,
    cells: Vec<Range<usize>>,
    unquoted: Vec<u8>,
}

/// Where in a cell a byte stands.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    Start,
    Plain,
    Quoted,
    AfterQuote,
}

impl Rows {
    pub fn new(lines: Lines, dialect: Dialect) -> Self {
        let (skipped, advice) = Default::default();
        Self { lines, dialect, skipped, advice, cells: Vec::new(), unquoted: Vec::new() }
    }

    pub fn next(&mut self) -> Result<Option<Row<'_>>> {
        while let Some(range) = self.lines.advance()? {
            let (text, line) = (without_bom(self.lines.text(range.clone())), self.lines.number);
            let range = range.end - text.len()..range.end;
            self.dialect.split(text, &mut self.cells);
            if self.dialect.is_comment(text, self.cells.len()) {
                self.skipped.comments += 1;
                continue;
            }
            let is_quoted = self.dialect.quotes != Quotes::None && text.contains(&b'"');
            if is_quoted {
                self.unquote(range.clone())?;
            }
            if self.cells.len() > MAX_CELLS {
                let problem = format!("the row has more than {MAX_CELLS} cells");
                return Err(Error::at_line(&self.lines.path, line, problem));
            }
            let range = (!is_quoted).then_some(range);
            if !self.row(range.clone(), line).is_empty() {
                return Ok(Some(self.row(range, line)));
            }
            self.skipped.empty += 1;
        }
        Ok(None)
    }

    fn row(&self, range: Option<Range<usize>>, line: u64) -> Row<'_> {
        let text = range.map_or(&self.unquoted[..], |range| self.lines.text(range));
        Row { text, cells: &self.cells, line }
    }

    /// Reads a row by the rules of CSV, with the further lines that its quotes span.
    ///
    /// The `csv` crate accepts text after a closing quote, and so loses the rows between two stray ones.
    fn unquote(&mut self, mut range: Range<usize>) -> Result<()> {
        let Self { lines, dialect, cells, unquoted: text, advice, .. } = self;
        let (first_line, mut start, mut place) = (lines.number, 0, Place::Start);
        cells.clear();
        text.clear();
        let problem = 'row: loop {
            let mut bytes = lines.text(range).iter().copied().peekable();
            while let Some(mut byte) = bytes.next() {
                let is_kept;
                (place, is_kept) = match (place, byte) {
                    (Place::Quoted, b'\\') if dialect.quotes == Quotes::Escaped => {
                        byte = bytes.next_if(|next| b"\"\\".contains(next)).unwrap_or(byte);
                        (place, true)
                    }
                    (Place::Quoted, b'"') if bytes.next_if_eq(&b'"').is_none() => {
                        (Place::AfterQuote, false)
                    }
                    (Place::Quoted, _) => (place, true),
                    _ if dialect.ends_cell(byte) => {
                        if (place != Place::Start || dialect.separator != BLANKS)
                            && cells.len() <= MAX_CELLS
                        {
                            cells.push(start..text.len());
                        }
                        start = text.len();
                        (Place::Start, false)
                    }
                    (Place::Start, b'"') => (Place::Quoted, false),
                    (_, b' ') if dialect.quotes == Quotes::Lenient => (Place::Plain, true),
                    (Place::Start | Place::AfterQuote, b' ' | b'\t') => (place, false),
                    (Place::AfterQuote, _) if dialect.quotes != Quotes::Lenient => {
                        break 'row format!(
                            "a quote opens here, and text follows the quote that closes it on line {}",
                            lines.number
                        );
                    }
                    _ => (Place::Plain, true),
                };
                text.extend(is_kept.then_some(byte));
            }
            if place != Place::Quoted {
                if place != Place::Start || dialect.separator != BLANKS {
                    cells.push(start..text.len());
                }
                return Ok(());
            }
            text.push(b'\n');
            match lines.advance()? {
                Some(next) if text.len() <= MAX_LINE => range = next,
                _ => break "a quote opens here and never closes".into(),
            }
        };
        Err(Error::at_line(&lines.path, first_line, problem + advice))
    }
}

/// The first rows of a table.
#[derive(Default)]
pub(super) struct Sample {
    pub rows: Vec<Vec<String>>,
    pub lines: Vec<u64>,
    /// The bad row at which it ends, if it does.
    pub fault: Option<Error>,
}

impl Sample {
    pub fn take(lines: &mut Lines, dialect: Dialect) -> Result<Self> {
        let mut rows = Rows::new(lines.preview()?, dialect);
        let (mut sample, mut cells) = (Self::default(), 0);
        while sample.rows.len() < if cells < SAMPLE_CELLS { SAMPLE_ROWS } else { 2 * TITLE_ROWS } {
            let Ok(Some(row)) = rows.next().map_err(|fault| sample.fault = Some(fault)) else {
                break;
            };
            cells += row.cells.len();
            sample.lines.push(row.line);
            sample.rows.push(row.to_strings());
        }
        Ok(sample)
    }
}

/// Reads a text table once more, to look for what its first rows leave open.
#[derive(Default)]
pub(super) struct Scan {
    pub parts: Vec<PathBuf>,
    pub encoding: Option<String>,
    pub dialect: Option<Dialect>,
    /// The number of the last line above the table.
    pub above: u64,
}

impl Scan {
    pub fn separator(&self) -> Option<char> {
        self.dialect.map(|dialect| dialect.separator.into())
    }

    /// Whether any row `fits`. A pipe can be read only once, and so has none.
    pub fn any(&self, mut fits: impl FnMut(Row) -> bool) -> bool {
        let mut search = |path: &PathBuf| {
            let mut lines = Lines::open_in(path, self.encoding.as_deref()).ok()?;
            (0..self.above).try_for_each(|_| lines.advance().ok()?.map(drop))?;
            let mut rows = Rows::new(lines, self.dialect?);
            while !fits(rows.next().ok()??) {}
            Some(())
        };
        self.parts.iter().any(|path| path.is_file() && search(path).is_some())
    }
}
