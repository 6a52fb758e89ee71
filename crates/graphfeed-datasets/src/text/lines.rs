//! Text files, gzipped or not, as blocks of whole lines.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Read},
    ops::Range,
    path::{Path, PathBuf},
};

use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;
use graphfeed_graph::files::note_input;
use memchr::{memchr2, memrchr2};

use crate::{Error, Result};

/// Large enough to share among threads, small enough to stay in the cache.
const BLOCK: usize = 2 << 20;
/// The last block has at least the lines in so many last bytes, so that it holds a table's foot.
const TAIL: usize = 16 << 10;
/// The longest line, or row with quoted line breaks.
pub(crate) const MAX_LINE: usize = 64 << 20;

/// A file's text as UTF-8, or as it is if it has no byte-order mark.
pub(crate) fn open_text(path: &Path) -> Result<Box<dyn Read>> {
    note_input(path);
    peek_text(path)
}

/// As [`open_text`], for a file that may turn out to be no input.
pub(crate) fn peek_text(path: &Path) -> Result<Box<dyn Read>> {
    decoded(path, None)
}

fn decoded(path: &Path, encoding: Option<&'static Encoding>) -> Result<Box<dyn Read>> {
    let mut file = BufReader::new(File::open(path).map_err(Error::io(path))?);
    let is_gzip = file.fill_buf().map_err(Error::io(path))?.starts_with(&[0x1f, 0x8b]);
    let bytes: Box<dyn Read> =
        if is_gzip { Box::new(MultiGzDecoder::new(file)) } else { Box::new(file) };
    let mut decoder = DecodeReaderBytesBuilder::new();
    decoder.encoding(encoding).bom_override(true).utf8_passthru(true).strip_bom(true);
    Ok(Box::new(decoder.build(bytes)))
}

/// The first line of `text` without its end, which is LF, CRLF or CR; and what follows.
#[inline]
pub(crate) fn split_line(text: &[u8]) -> (&[u8], &[u8]) {
    let (line, end) = text.split_at(memchr2(b'\n', b'\r', text).unwrap_or(text.len()));
    match end {
        [b'\r', b'\n', rest @ ..] | [_, rest @ ..] => (line, rest),
        [] => (line, end),
    }
}

/// What stands between the blanks of a line.
pub(crate) fn words(line: &[u8]) -> impl Iterator<Item = &[u8]> {
    line.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty())
}

/// Given a line and the number of rows below it: if it belongs to the foot, how many rows it is.
pub(super) type FootTest = Box<dyn Fn(&[u8], usize) -> Option<usize>>;

pub(crate) struct Lines {
    pub path: PathBuf,
    /// The number of the line last read.
    pub number: u64,
    from: Box<dyn Read>,
    buffer: Vec<u8>,
    /// `buffer[start..end]` are whole lines that have not been read.
    start: usize,
    end: usize,
    is_last_block: bool,
    is_foot: Option<FootTest>,
    /// The number of rows that are held back.
    pub(super) foot_rows: usize,
}

impl Lines {
    pub fn open(path: &Path) -> Result<Self> {
        Ok(Self::new(path, open_text(path)?))
    }

    /// Opens a file in the `encoding` of that name. A byte-order mark overrules it.
    pub(super) fn open_in(path: &Path, encoding: Option<&str>) -> Result<Self> {
        let find = |name: &str| {
            let label = name.to_lowercase().replace("latin-", "latin");
            Encoding::for_label(label.as_bytes()).ok_or_else(|| {
                let known = "such as latin1, windows-1251, shift_jis or utf-16le";
                Error::content(path, format!("`{name}` is no encoding, {known}"))
            })
        };
        let encoding = encoding.map(find).transpose()?.filter(|&own| own != encoding_rs::UTF_8);
        note_input(path);
        Ok(Self::new(path, decoded(path, encoding)?))
    }

    /// The next few lines that hold anything, as a message shows them.
    pub(super) fn first_lines(&mut self) -> Result<Vec<String>> {
        let lines =
            self.block()?.split(|byte| b"\r\n".contains(byte)).filter(|line| !line.is_empty());
        let shown = |line: &[u8]| {
            let text = String::from_utf8_lossy(&line[..line.len().min(100)]);
            let text = text.replace(|c: char| c.is_control() && c != '\t', " ");
            if line.len() > 100 { text + "..." } else { text }
        };
        Ok(lines.take(4).map(shown).collect())
    }

    fn new(path: &Path, from: Box<dyn Read>) -> Self {
        Self {
            path: path.into(),
            number: 0,
            from,
            buffer: Vec::new(),
            start: 0,
            end: 0,
            is_last_block: false,
            is_foot: None,
            foot_rows: 0,
        }
    }

    /// Makes the file end above its last lines, as far as `is_foot` accepts them, or with them again.
    pub(super) fn hold_back(&mut self, is_foot: Option<FootTest>) {
        self.is_foot = is_foot;
        if self.is_last_block {
            self.end_last_block();
        }
    }

    fn end_last_block(&mut self) {
        (self.is_last_block, self.end) = (true, self.buffer.len());
        let Some(is_foot) = &self.is_foot else { return };
        let lines = self.buffer[self.start..].split_inclusive(|byte| b"\r\n".contains(byte));
        let rows = &mut self.foot_rows;
        *rows = 0;
        let foot = lines.rev().take_while(|line| {
            is_foot(split_line(line).0, *rows).inspect(|more| *rows += more).is_some()
        });
        self.end -= foot.map(<[u8]>::len).sum::<usize>();
        // The line above the foot keeps all of its CRLF.
        self.end +=
            usize::from(self.end > self.start && self.buffer[self.end - 1..].starts_with(b"\r\n"));
    }

    /// A second reader of the next block alone.
    pub fn preview(&mut self) -> Result<Self> {
        let (buffer, empty) = (self.block()?.to_vec(), Box::new(io::empty()));
        Ok(Self { number: self.number, end: buffer.len(), buffer, ..Self::new(&self.path, empty) })
    }

    /// The next whole lines, which stay unread. Empty only at the end of the file.
    #[inline]
    pub fn block(&mut self) -> Result<&[u8]> {
        if self.is_between_blocks() {
            self.refill()?;
        }
        Ok(&self.buffer[self.start..self.end])
    }

    pub fn is_between_blocks(&self) -> bool {
        self.start == self.end
    }

    /// Counts the current block, which has so many `lines`, as read.
    pub fn skip_block(&mut self, lines: u64) {
        self.start = self.end;
        self.number += lines;
    }

    /// Reads the next line, if there is one. [`Self::text`] gives its bytes.
    #[inline]
    pub fn advance(&mut self) -> Result<Option<Range<usize>>> {
        let block = self.block()?;
        if block.is_empty() {
            return Ok(None);
        }
        let (line, rest) = split_line(block);
        let (len, unread) = (line.len(), rest.len());
        let line = self.start..self.start + len;
        self.start = self.end - unread;
        self.number += 1;
        Ok(Some(line))
    }

    /// The line that [`Self::advance`] has just returned.
    #[inline]
    pub fn text(&self, line: Range<usize>) -> &[u8] {
        &self.buffer[line]
    }

    /// Passes each line to `visit`, and gives its problem a file and line.
    pub fn for_each(&mut self, mut visit: impl FnMut(&[u8]) -> Result<(), String>) -> Result<()> {
        while let Some(line) = self.advance()? {
            visit(self.text(line))
                .map_err(|problem| Error::at_line(&self.path, self.number, problem))?;
        }
        Ok(())
    }

    fn refill(&mut self) -> Result<()> {
        self.buffer.drain(..self.end);
        (self.start, self.end) = (0, 0);
        while self.buffer.len() <= MAX_LINE {
            let searched = self.buffer.len().saturating_sub(TAIL + 1);
            let read = (&mut self.from).take(BLOCK as u64).read_to_end(&mut self.buffer);
            if read.map_err(Error::io(&self.path))? < BLOCK {
                self.end_last_block();
                return Ok(());
            }
            let head = &self.buffer[..self.buffer.len() - TAIL];
            // A CR at the very end may be half of a CRLF.
            let sure = head.strip_suffix(b"\r").unwrap_or(head);
            if let Some(last) = memrchr2(b'\n', b'\r', &sure[searched..]) {
                self.end = searched + last + 1;
                return Ok(());
            }
        }
        let problem = format!("the line is longer than {} MiB", MAX_LINE >> 20);
        Err(Error::at_line(&self.path, self.number + 1, problem))
    }
}
