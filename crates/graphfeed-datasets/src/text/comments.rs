//! Lines that start like a comment with no blank after the mark, as `#EOF` and the id `#rust` do.

use std::path::Path;

use super::{
    cells::{self, after_mark},
    rows::{BLANKS, Dialect},
};

/// What is known of a table's ids, which decides whether a line with a mark can be a row.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum IdKind {
    Numbers,
    Text,
    /// Some are known to start with a mark.
    Marked,
}

impl Dialect {
    /// Whether a line of so many `cells` is more likely a comment than a row.
    #[inline(always)]
    pub(super) fn is_likely_comment(&self, line: &[u8], cells: usize) -> bool {
        after_mark(line).is_some_and(|rest| !self.may_be_row(line, rest, cells))
    }

    fn may_be_row(&self, line: &[u8], after_mark: &[u8], cells: usize) -> bool {
        let Some(width) = self.width.filter(|&width| width > 0) else { return true };
        if matches!(line.trim_ascii_start(), [b'#', b'#', ..] | [b'%', b'%', ..]) {
            return false;
        }
        let is_end =
            |&byte: &u8| byte == self.separator || (self.separator == BLANKS && byte == b'\t');
        let first = after_mark.split(is_end).next().unwrap_or_default();
        match self.ids {
            // `#` heads a column of row numbers, and `#5,6` may be a typo.
            IdKind::Numbers => first.is_empty() || cells::integer(first).is_some(),
            _ if cells == width => true,
            _ if cells == 1 || width == 1 => self.separator != BLANKS && line.contains(&b'"'),
            IdKind::Marked => true,
            // `cells` also counts the separators between quotes, and empty cells at the end.
            IdKind::Text if cells > width => {
                line.contains(&b'"')
                    || (self.separator != BLANKS && line.ends_with(&[self.separator]))
            }
            IdKind::Text => self.separator != BLANKS && !first.contains(&b' '),
        }
    }
}

/// The lines that were skipped without surely being comments.
#[derive(Default)]
pub(super) struct Skipped {
    count: usize,
    first: Option<String>,
}

impl Skipped {
    pub fn add(&mut self, line: &[u8]) {
        self.count += 1;
        self.first.get_or_insert_with(|| cells::shown(line));
    }

    pub fn note(&self, path: &Path) -> Option<String> {
        let (path, first) = (path.display(), self.first.as_ref()?);
        Some(match self.count {
            1 => format!("{path}: the line {first} is taken for a comment"),
            count => format!("{path}: {count} lines, such as {first}, are taken for comments"),
        })
    }
}
