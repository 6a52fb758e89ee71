//! Works out, from a table's first rows, where its header and data begin.

use std::{cmp::Reverse, collections::HashMap};

use super::{
    TableFile,
    cells::{self, is_missing},
    headings,
    lines::Lines,
    rows::{Dialect, Rows},
};
use crate::{Column, Error, Result};

/// A sample ends at so many rows, or at so many cells once it has the rows that a title can take.
const SAMPLE_ROWS: usize = 500;
const SAMPLE_CELLS: usize = 50_000;
const TITLE_ROWS: usize = 12;

/// The first rows of a table.
#[derive(Default)]
pub(super) struct Sample {
    pub rows: Vec<Vec<String>>,
    pub lines: Vec<u64>,
}

impl Sample {
    pub fn take(lines: &mut Lines, dialect: Dialect) -> Result<Self> {
        let mut rows = Rows::new(lines.preview()?, dialect);
        let (mut sample, mut cells) = (Self::default(), 0);
        // A bad row is reported when the table is read.
        while let Ok(Some(row)) = rows.next() {
            cells += row.cells.len();
            sample.lines.push(row.line);
            sample.rows.push(row.to_strings());
            if sample.rows.len() >= if cells < SAMPLE_CELLS { SAMPLE_ROWS } else { 2 * TITLE_ROWS }
            {
                break;
            }
        }
        Ok(sample)
    }
}

/// The most common of `lengths`, the earliest among equals, and how often it stands.
pub(super) fn most_common(lengths: impl Iterator<Item = usize>) -> (usize, usize) {
    let mut counts = HashMap::new();
    for (index, length) in lengths.enumerate() {
        counts.entry(length).or_insert((0, Reverse(index))).0 += 1;
    }
    let common = counts.into_iter().max_by_key(|&(_, rank)| rank);
    common.map_or((0, 0), |(length, (count, _))| (length, count))
}

pub(super) fn is_numeric(cell: &str) -> bool {
    let is_date =
        || cell.len() >= 8 && cell.bytes().all(|b| b.is_ascii_digit() || b"-/.:TZ+ ".contains(&b));
    cell.contains(|c: char| c.is_ascii_digit())
        && (cells::number(cell.as_bytes(), cell.contains(',')).is_ok() || is_date())
}

/// What a row near the top appears to be.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Title,
    /// A header by its words.
    Named,
    /// A header because it has text where the rows below have numbers.
    AboveNumbers,
    /// Probably a header: it is like `user,friend`, or only the cells below it have digits.
    Likely,
    Data,
    Unclear,
}

/// Where a table starts, in rows of its sample.
pub(super) struct Start {
    pub header: Option<usize>,
    pub data: usize,
}

/// What the caller knows about a table before it is read.
pub(crate) struct Hints<'a> {
    /// The columns that the config asks for by name.
    pub names: Vec<&'a str>,
    /// Whether a cell is an id that an earlier table had.
    pub is_id: &'a dyn Fn(&str) -> bool,
    /// In a table of edges, the node types of the ends, which may be its headings.
    pub types: [&'a str; 2],
    /// Whether an earlier table had an id that starts like a comment.
    pub marked_ids: bool,
    /// Whether words may stand among numeric ids.
    pub text_ids: bool,
}

impl<'a> Hints<'a> {
    pub const NONE: Self = Self {
        names: Vec::new(),
        is_id: &|_| false,
        types: [""; 2],
        marked_ids: false,
        text_ids: false,
    };

    pub fn new(
        columns: impl IntoIterator<Item = &'a Column>,
        is_id: &'a dyn Fn(&str) -> bool,
    ) -> Self {
        let names = columns.into_iter().filter_map(|column| match column {
            Column::Name(name) => Some(name.as_str()),
            Column::Position(_) => None,
        });
        Self { names: names.collect(), is_id, ..Self::NONE }
    }

    pub fn marked(self, marked_ids: bool) -> Self {
        Self { marked_ids, ..self }
    }
}

pub(super) fn start(
    file: &TableFile,
    sample: &Sample,
    hints: &Hints,
    notes: &mut Vec<String>,
) -> Result<Start> {
    let rows = &sample.rows;
    let at = |header| Start { header: Some(header), data: header + 1 };
    if file.header == Some(false) || rows.is_empty() {
        return Ok(Start { header: None, data: 0 });
    }
    let has_names = |row: &Vec<String>| {
        hints.names.iter().all(|name| row.iter().any(|cell| headings::same(cell, name)))
    };
    let named = rows.iter().take(TITLE_ROWS).position(has_names);
    if let Some(header) = named.filter(|_| !hints.names.is_empty()) {
        return Ok(at(header));
    }
    let body = Body::of(rows);
    let kinds = (0..rows.len().min(TITLE_ROWS)).map(|row| body.kind(rows, row, hints));
    let kinds: Vec<_> = kinds.take_while(|&kind| kind != Kind::Data).collect();
    let header = kinds.iter().position(|&kind| kind == Kind::Named);
    if let Some(header) = header.or(kinds.iter().rposition(|&kind| kind == Kind::AboveNumbers)) {
        return Ok(at(header));
    }
    let first = kinds.iter().take_while(|&&kind| kind == Kind::Title).count().min(rows.len() - 1);
    if file.header == Some(true) {
        return Ok(at(first));
    }
    if !matches!(kinds.get(first), Some(Kind::Unclear | Kind::Likely)) {
        return Ok(Start { header: None, data: first });
    }
    if !hints.names.is_empty() {
        return Ok(at(first));
    }
    let shown = cells::shown(rows[first].join(", ").as_bytes());
    let (below, is_known) = (&rows[first + 1..], |row: &Vec<String>| (hints.is_id)(&row[0]));
    // Any edge may bring a new node, but the other tables describe those that edges have named.
    let is_above_known = !file.holds_edges()
        && below.iter().any(is_known)
        && (rows[first].iter().any(|cell| headings::is_usual(cell)) || below.iter().all(is_known));
    if is_above_known || kinds[first] == Kind::Likely {
        notes.push(format!("{}: {shown} is taken for a header", file.path.display()));
        return Ok(at(first));
    }
    let problem =
        format!("{shown} may be a header or data; set `{}.header` to true or false", file.key);
    Err(Error::at_line(file.path, sample.lines[first], problem))
}

/// What the later rows of a sample look like.
struct Body {
    width: usize,
    filled: usize,
    /// The first column that is not always empty.
    first: usize,
    numeric: Vec<bool>,
}

impl Body {
    fn of(rows: &[Vec<String>]) -> Self {
        let later = &rows[(rows.len() / 2).min(TITLE_ROWS)..];
        let width = most_common(later.iter().map(Vec::len)).0;
        let column = |index| later.iter().filter_map(move |row| row.get(index));
        let is_numeric = |index| {
            let present = || column(index).filter(|cell: &&String| !is_missing(cell));
            present().filter(|cell| is_numeric(cell)).count() * 2 > present().count()
        };
        Self {
            width,
            filled: most_common(later.iter().map(|row| filled(row))).0,
            first: (0..width)
                .find(|&index| column(index).any(|cell| !cell.is_empty()))
                .unwrap_or(0),
            numeric: (0..width).map(is_numeric).collect(),
        }
    }

    fn kind(&self, rows: &[Vec<String>], index: usize, hints: &Hints) -> Kind {
        let row = &rows[index];
        let lead = row.get(self.first).map_or("", String::as_str);
        let others = || rows[index + 1..].iter().filter(|other| *other != row);
        let recurs = |cell: &String| {
            !is_missing(cell) && !is_numeric(cell) && others().any(|other| other.contains(cell))
        };
        let over_numbers = || row.iter().zip(&self.numeric).filter(|(_, numeric)| **numeric);
        let has_text = over_numbers().any(|(cell, _)| !is_missing(cell) && !is_numeric(cell));
        let has_numbers = over_numbers().any(|(cell, _)| is_numeric(cell));
        let usual = || row.iter().filter(|cell| headings::is_usual(cell));
        let words = usual().count();
        let is_like_data = |row: &Vec<String>| {
            filled(row) >= self.filled.max(2)
                && !row[0].ends_with(':')
                && row
                    .iter()
                    .zip(&self.numeric)
                    .all(|(cell, &numeric)| numeric || !is_numeric(cell))
        };
        let is_below_data = rows[..index].last().is_some_and(is_like_data);
        if headings::names_ends(row) && !is_below_data {
            return Kind::Named;
        }
        if words >= self.filled.clamp(1, 2) && !(hints.is_id)(lead) {
            // `start,end` is an edge in a graph that has such nodes.
            let is_sure = usual().any(|cell| headings::is_sure(cell) && !recurs(cell));
            let may_be_data = has_numbers || (!has_text && (usual().any(recurs) || is_below_data));
            return if may_be_data && !is_sure { Kind::Unclear } else { Kind::Named };
        }
        if is_numeric(lead) || (hints.is_id)(lead) {
            return Kind::Data;
        }
        if (filled(row) < 2 && self.filled >= 2 && !lead.is_empty()) || lead.ends_with(':') {
            return Kind::Title;
        }
        if row.iter().take(3).any(recurs) {
            return Kind::Data;
        }
        if !has_numbers && !headings::of_types(row, hints.types).contains(&None) {
            return Kind::Named;
        }
        // pandas heads unnamed columns with 0, 1, 2, and its index with nothing.
        let counts_up =
            (0..).zip(row.iter().skip(self.first + 1)).all(|(n, cell)| cell.parse() == Ok(n));
        let fits = row.len() >= self.width && row[self.width..].iter().all(String::is_empty);
        let has_digits = |cell: &str| cell.contains(|c: char| c.is_ascii_digit());
        if fits && (lead.is_empty() || headings::is_usual(lead) || (words > 0 && !has_numbers)) {
            // One word makes no header: `paris,start` is an edge.
            let is_above_codes = !row.iter().any(|cell| has_digits(cell))
                && others().next().is_some()
                && others().all(|other| other.iter().take(2).all(|cell| has_digits(cell)));
            let is_named = lead.is_empty()
                || usual().any(|cell| headings::names_an_id(cell))
                || (has_text && !has_numbers)
                || (counts_up && row.len() > 2);
            let doubt = if is_above_codes || headings::names_user_and_other(row) {
                Kind::Likely
            } else {
                Kind::Unclear
            };
            return if is_named { Kind::Named } else { doubt };
        }
        if has_text && (!has_numbers || (counts_up && row.len() > 2)) {
            // A ragged table's header need not fit, but a title has no usual word.
            return if fits || words > 0 { Kind::AboveNumbers } else { Kind::Title };
        }
        // `gene1, gene2` has digits as ids do, but nothing below it is spelt so.
        let is_paired = |stem: &&str| row.get(self.first + 1) == Some(&format!("{stem}2"));
        if !has_numbers
            && let Some(stem) = lead.strip_suffix('1').filter(is_paired)
            && !others().flatten().any(|cell| cell.starts_with(stem))
        {
            let word = headings::plain(lead);
            return if headings::SOURCE.contains(&&*word) { Kind::Named } else { Kind::Unclear };
        }
        let like_next = others().next().and_then(|next| next.get(self.first));
        match like_next.is_some_and(|next| has_digits(next) && has_digits(lead)) {
            false if !has_numbers => Kind::Unclear,
            _ => Kind::Data,
        }
    }
}

fn filled(row: &[String]) -> usize {
    row.iter().filter(|cell| !cell.is_empty()).count()
}
