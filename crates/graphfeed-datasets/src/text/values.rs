//! Ids and numbers, whose meaning a cell shares with the rest of its column.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use graphfeed_graph::Name;

use super::{
    cells::{self, Problem},
    columns::Columns,
    hints::Hints,
    rows::Row,
};
use crate::{Result, report::Role};

/// Reads one column's ids: as text, unless it holds nothing but whole numbers.
pub(crate) struct IdColumn {
    pub at: usize,
    is_text: bool,
    /// Whether it has had a word, and a whole number like `7.0`. Unset if the two may mix.
    seen: Option<[AtomicBool; 2]>,
}

impl IdColumn {
    #[inline(always)]
    pub fn read<'r>(&self, row: Row<'r>) -> Result<Name<'r>, Problem> {
        self.read_cell(row.get(self.at))
    }

    #[inline(always)]
    pub fn read_cell<'r>(&self, cell: &'r [u8]) -> Result<Name<'r>, Problem> {
        match cells::integer(cell) {
            Some(number) => Ok(Name::Integer(number)),
            None if self.is_text => cells::text_id(cell),
            None => self.among_numbers(cell),
        }
    }

    fn among_numbers<'r>(&self, cell: &'r [u8]) -> Result<Name<'r>, Problem> {
        let id = cells::id(cell)?;
        let Some(seen) = self.seen.as_ref().filter(|_| !cell.iter().all(u8::is_ascii_digit)) else {
            return Ok(id);
        };
        let kind = usize::from(matches!(id, Name::Integer(_)));
        if !seen[kind].load(SeqCst) {
            seen[kind].store(true, SeqCst);
        }
        match seen[1 - kind].load(SeqCst) {
            false => Ok(id),
            true => Err("the ids mix text with numbers such as 7.0, which would be node 7; mend \
                the rows, or add `--set dataset.text_ids=true` to compare all ids as text"
                .into()),
        }
    }
}

impl Columns<'_> {
    /// The column of ids in a table of nodes.
    pub fn ids(&mut self, hints: &Hints) -> Result<IdColumn> {
        let at = self.find_ids(hints)?;
        self.assign([at], Role::Id);
        Ok(self.id_column(at, None, hints))
    }

    /// The ids in the column `at`, which may name the same nodes as those in `partner`.
    pub fn id_column(&self, at: usize, partner: Option<usize>, hints: &Hints) -> IdColumn {
        let is_whole =
            |cell: &str| cells::whole(cell).is_some() || cell.bytes().all(|b| b.is_ascii_digit());
        let has_text = |at: usize| !self.cells(at).all(is_whole);
        let is_float =
            |cell: &str| cells::integer(cell.as_bytes()).is_none() && cells::whole(cell).is_some();
        let is_text = self.file.text_ids
            || has_text(at)
            || partner.is_some_and(|other| has_text(other) && self.cells(other).any(is_float))
            || self.cells(at).any(|cell| is_float(cell) && (hints.has_id)(Name::Text(cell)));
        let is_version_1 = self.file.is_version_1;
        IdColumn {
            at,
            is_text: is_text && !is_version_1,
            seen: (!is_version_1).then(Default::default),
        }
    }

    /// The finite number in a cell of the column `at`.
    #[inline]
    pub fn number(&self, at: usize, cell: &[u8]) -> Result<f64, Problem> {
        let may_be_grouped = matches!(cell, [.., b'.' | b',', _, _, _]);
        if (!may_be_grouped || self.marks.0.get(at) == Some(&Some('.')))
            && let Ok(number) = cells::number(cell, false)
        {
            return Ok(number);
        }
        self.grouped_number(at, cell)
    }

    /// The same, if it is finite in single precision.
    #[inline]
    pub fn single(&self, at: usize, cell: &[u8]) -> Result<f32, Problem> {
        cells::in_single_precision(self.number(at, cell)?, cell)
    }

    fn grouped_number(&self, at: usize, cell: &[u8]) -> Result<f64, Problem> {
        let text = cells::text(cell)?;
        let Some(last) = text.chars().rfind(|c| ".,".contains(*c)) else {
            return cells::number(cell, false);
        };
        let decimal = if cells::is_grouped(text) { self.decimal(at, text, last)? } else { last };
        let between_thousands = if decimal == '.' { ',' } else { '.' };
        let whole = text.split(decimal).next().unwrap_or(text);
        match cells::is_grouped(whole) {
            true => cells::number(text.replace(between_thousands, "").as_bytes(), decimal == ','),
            false => cells::number(cell, decimal == ','),
        }
    }

    /// The decimal mark of a column, for a `cell` such as `12,000` whose own `mark` could be either.
    fn decimal(&self, at: usize, cell: &str, mark: char) -> Result<char, Problem> {
        if self.file.is_version_1 && self.file.decimal.is_none() {
            return Ok(mark);
        }
        // Those who write `0,5` do not separate by commas or blanks; no program pads `12.000` but not `999`.
        let is_padded = || {
            cell.ends_with('0')
                && self
                    .cells(at)
                    .any(|cell| cell.len() == 3 && cells::integer(cell.as_bytes()).is_some())
        };
        let is_point = || {
            mark == '.' && matches!(self.scan.separator(), None | Some(',' | ' ')) && !is_padded()
        };
        (self.marks.0.get(at).copied().flatten())
            .or_else(|| is_point().then_some('.'))
            .or_else(|| *self.marks.1.get_or_init(|| self.proven_marks()).get(at)?)
            .or_else(|| self.kept(at)?.decimal)
            .ok_or_else(|| {
                let [point, comma] = [".", ","].map(|mark| self.file.set(&[("decimal", mark)]));
                format!(
                    "the `{mark}` in {} may mark thousands or decimals; name the decimal mark with {point} or {comma}",
                    cells::shown(cell.as_bytes())
                )
            })
    }

    fn proven_marks(&self) -> Vec<Option<char>> {
        let mut found = vec![[false; 2]; self.width];
        self.scan.any(|row| {
            for (at, found) in found.iter_mut().enumerate() {
                cells::proven_mark(row.word(at))
                    .inspect(|&mark| found[usize::from(mark == ',')] = true);
            }
            false
        });
        let only =
            |[point, comma]: [bool; 2]| (point != comma).then_some(if point { '.' } else { ',' });
        found.into_iter().map(only).collect()
    }
}
