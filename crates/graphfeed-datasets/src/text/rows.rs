//! Lines into cells.

use std::ops::Range;

use csv_core::ReadFieldResult;

use super::{
    cells::after_mark,
    comments::{IdKind, Skipped},
    lines::{Lines, MAX_LINE},
};
use crate::{Error, Result};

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
    #[inline(always)]
    pub fn len(&self) -> usize {
        (0..self.cells.len()).rfind(|&cell| !self.get(cell).is_empty()).map_or(0, |last| last + 1)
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

/// How a table's lines are cut.
#[derive(Clone, Copy)]
pub(crate) struct Dialect {
    pub separator: u8,
    /// The usual number of cells. Until it is known, every line with a mark is a comment.
    pub width: Option<usize>,
    pub(super) ids: IdKind,
}

impl Dialect {
    /// Cuts a line at every separator, quoted or not. It stops one cell past [`MAX_CELLS`].
    #[inline]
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

    /// Whether a line of so many `cells` is surely a comment. `#rust` may be an id.
    #[inline(always)]
    pub fn is_comment(&self, line: &[u8], cells: usize) -> bool {
        let Some(rest) = after_mark(line) else { return false };
        let Some(width) = self.width else { return true };
        rest.starts_with(b" ")
            || (rest.starts_with(b"\t") && (self.separator != b'\t' || cells != width))
            || rest.iter().all(|byte| byte.is_ascii() && !byte.is_ascii_alphanumeric())
            || (cells == 1 && width > 1 && rest.contains(&b' '))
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
pub(crate) struct Rows {
    pub lines: Lines,
    pub dialect: Dialect,
    pub(super) skipped: Skipped,
    cells: Vec<Range<usize>>,
    /// Built at the first quote, since that costs more than reading a small table.
    quotes: Option<csv_core::Reader>,
    unquoted: Vec<u8>,
}

impl Rows {
    pub fn new(lines: Lines, dialect: Dialect) -> Self {
        let skipped = Skipped::default();
        Self { lines, dialect, skipped, cells: Vec::new(), quotes: None, unquoted: Vec::new() }
    }

    pub fn next(&mut self) -> Result<Option<Row<'_>>> {
        while let Some(range) = self.lines.advance()? {
            let (text, line) = (self.lines.text(range.clone()), self.lines.number);
            self.dialect.split(text, &mut self.cells);
            if self.dialect.is_comment(text, self.cells.len()) {
                continue;
            }
            if self.dialect.is_likely_comment(text, self.cells.len()) {
                self.skipped.add(text);
                continue;
            }
            let is_quoted = text.contains(&b'"');
            if is_quoted {
                self.unquote(range.clone())?;
            }
            if self.cells.len() > MAX_CELLS {
                let problem = format!("the row has more than {MAX_CELLS} cells");
                return Err(Error::at_line(&self.lines.path, line, problem));
            }
            let range = (!is_quoted).then_some(range);
            if self.row(range.clone(), line).len() > 0 {
                return Ok(Some(self.row(range, line)));
            }
        }
        Ok(None)
    }

    fn row(&self, range: Option<Range<usize>>, line: u64) -> Row<'_> {
        let text = range.map_or(&self.unquoted[..], |range| self.lines.text(range));
        Row { text, cells: &self.cells, line }
    }

    /// Reads a row by the rules of CSV, with the further lines that its quotes span.
    fn unquote(&mut self, mut range: Range<usize>) -> Result<()> {
        let (first_line, mut start, mut end) = (self.lines.number, 0, 0);
        let build = || csv_core::ReaderBuilder::new().delimiter(self.dialect.separator).build();
        let quotes = self.quotes.get_or_insert_with(build);
        self.cells.clear();
        while end <= MAX_LINE {
            let line = self.lines.text(range);
            self.unquoted.resize(end + line.len() + 2, 0);
            for mut input in [line, b"\n"] {
                while !input.is_empty() {
                    let (result, read, written) =
                        quotes.read_field(input, &mut self.unquoted[end..]);
                    (input, end) = (&input[read..], end + written);
                    let ReadFieldResult::Field { record_end } = result else { continue };
                    if start < end || self.dialect.separator != BLANKS {
                        self.cells.push(start..end);
                    }
                    start = end;
                    if record_end || self.cells.len() > MAX_CELLS {
                        return Ok(());
                    }
                }
            }
            let Some(next) = self.lines.advance()? else { break };
            range = next;
        }
        Err(Error::at_line(&self.lines.path, first_line, "a quote opens here and never closes"))
    }
}
