//! Where a table's title, header and data begin.

use std::collections::HashSet;

use super::{
    cells::{self, is_missing, is_numeric},
    dialect::most_common,
    headings,
    hints::Hints,
    rows::{Sample, TITLE_ROWS},
};
use crate::{Column, Error, Result, config::TableFile, report::FileReport};

/// What a row near the top proves to be.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Title,
    /// Its names are beyond doubt.
    Header,
    /// It has standard names that could also be nodes, as `start,end` has.
    Named,
    /// It has text where the rows below have numbers.
    NoData,
    Data,
    /// `may_recur`: it is data if one of its ids occurs again further down.
    Open {
        may_recur: bool,
    },
}

/// The first row of the table in its sample, and whether that is a header.
///
/// `recurs` tells whether a later row of the file has one of these cells in one of these columns.
pub(super) fn start(
    file: &TableFile,
    sample: &Sample,
    hints: &Hints,
    recurs: impl Fn(&[String], &[usize]) -> bool,
) -> Result<(usize, bool)> {
    let rows = &sample.rows;
    if file.header == Some(false) || rows.is_empty() {
        return Ok((0, false));
    }
    let names = Vec::from_iter(hints.names().map(headings::letters));
    let has_names = |row: &Vec<String>| {
        let cells = HashSet::<_>::from_iter(row.iter().map(|cell| headings::letters(cell)));
        let is_shared = || hints.shared.iter().any(|name| cells.contains(&headings::letters(name)));
        names.iter().all(|name| cells.contains(name)) && (!names.is_empty() || is_shared())
    };
    if let Some(header) = rows.iter().take(TITLE_ROWS).position(has_names) {
        return Ok((header, true));
    }
    let top = Top::new(file, rows, hints);
    let kinds = (0..rows.len().min(TITLE_ROWS)).map(|row| top.kind(row));
    let kinds = Vec::from_iter(kinds.take_while(|&kind| kind != Kind::Data));
    let doubts =
        |row: usize| kinds[..row].iter().filter(|k| matches!(k, Kind::Open { .. })).count();
    // A title may have the width of the table, but it is short.
    let is_header = |&row: &usize| match kinds[row] {
        Kind::Header => doubts(row) <= 2,
        kind => kind == Kind::Named && doubts(row) == 0,
    };
    let header = (0..kinds.len()).find(is_header);
    if let Some(header) = header.or(kinds.iter().rposition(|&kind| kind == Kind::NoData)) {
        return Ok((header, true));
    }
    let first = kinds.iter().take_while(|&&kind| kind == Kind::Title).count().min(rows.len() - 1);
    let row = &rows[first];
    // An earlier file's header, and the key that it needed, say nothing of a row with none of its names.
    let is_unlike = |kept: &FileReport| {
        kept.header && row.iter().all(|cell| kept.column(Some(cell), usize::MAX).is_none())
    };
    let lacks_header = file.kept.is_some_and(is_unlike);
    let answer = match kinds.get(first) {
        None if lacks_header => Some(false),
        Some(Kind::Open { may_recur: true }) if lacks_header && recurs(row, &top.witnesses()) => {
            Some(false)
        }
        _ if file.header == Some(true) => Some(true),
        Some(Kind::Open { .. }) if !names.is_empty() => Some(true),
        Some(Kind::Open { .. }) if file.is_version_1 => Some(!row.iter().any(|c| has_digits(c))),
        Some(Kind::Open { may_recur: true }) if recurs(row, &top.witnesses()) => Some(false),
        Some(Kind::Open { .. }) => file.kept.filter(|_| !lacks_header).map(|kept| kept.header),
        _ => Some(false),
    };
    answer.map(|is_header| (first, is_header)).ok_or_else(|| {
        let [yes, no] = ["true", "false"].map(|value| file.set(&[("header", value)]));
        let shown = cells::shown(row.join(", ").as_bytes());
        let problem = format!("{shown} may be a header or data; add {yes} or {no}");
        Error::at_line(file.path, sample.lines[first], problem)
    })
}

/// Whether the first column holds the names of the rows, and the header has no cell for it.
pub(super) fn has_row_names(
    file: &TableFile,
    header: &[String],
    rows: &[Vec<String>],
    is_quoted: bool,
) -> Result<bool> {
    if let Some(given) = file.row_names {
        return Ok(given);
    }
    let is_one_short = rows.iter().all(|row| row.len() == header.len() + 1)
        && rows.iter().any(|row| !row[header.len()].is_empty());
    if file.is_version_1 || !is_one_short {
        return Ok(false);
    }
    let is_distinct =
        |at: usize| HashSet::<_>::from_iter(rows.iter().map(|row| &row[at])).len() == rows.len();
    let ends = headings::named_ends(header, [""; 2]).concat();
    let misfits = |at: usize| {
        let are_fractions = rows.iter().all(|row| cells::is_fraction(&row[at + 1]));
        (ends.contains(&Some(at)) && are_fractions)
            || (header[at].eq_ignore_ascii_case("id") && !is_distinct(at + 1))
    };
    if !is_distinct(0) || (0..header.len()).any(misfits) {
        return Ok(false);
    }
    if is_quoted || rows.iter().zip(1..).all(|(row, n)| cells::whole(&row[0]) == Some(n)) {
        return Ok(true);
    }
    let kept = file.kept.and_then(|kept| kept.columns.first()).map(|first| first.name.is_none());
    kept.ok_or_else(|| {
        let [yes, no] = ["true", "false"].map(|value| file.set(&[("row_names", value)]));
        file.error(format!(
            "the header is one cell short; add {yes} if the first column has no heading, \
             or {no} if the last has none"
        ))
    })
}

fn has_digits(cell: &str) -> bool {
    cell.contains(|c: char| c.is_ascii_digit())
}

fn filled(row: &[String]) -> usize {
    row.iter().filter(|cell| !cell.is_empty()).count()
}

/// The first rows, and what the later ones among them are like.
struct Top<'a> {
    rows: &'a [Vec<String>],
    hints: &'a Hints<'a>,
    filled: usize,
    /// Whether each column holds numbers.
    numeric: Vec<bool>,
    /// The columns of ids, as far as they are known without a header.
    ids: Vec<usize>,
}

impl<'a> Top<'a> {
    fn new(file: &TableFile, rows: &'a [Vec<String>], hints: &'a Hints) -> Self {
        let later = &rows[(rows.len() / 2).min(TITLE_ROWS)..];
        let width = most_common(later.iter().map(Vec::len)).0;
        let column = |at: usize| {
            later.iter().filter_map(move |row| row.get(at)).filter(|cell| !is_missing(cell))
        };
        let is_numeric = |at: usize| {
            let (numbers, all) = (column(at).filter(|c| is_numeric(c)).count(), column(at).count());
            2 * numbers > all && (numbers == all || !file.text_ids)
        };
        let place = |column: &Column| match *column {
            Column::Position(from_end @ ..0) => width.checked_add_signed(from_end as isize),
            Column::Position(at) => Some(at as usize),
            Column::Name(_) => None,
        };
        let given = hints.ids.iter().flatten().chain(&hints.others);
        let given = HashSet::<_>::from_iter(given.filter_map(|column| place(column)));
        let mut free = (0..width).filter(|&at| !given.contains(&at) && column(at).next().is_some());
        let ids =
            hints.ids.iter().filter_map(|given| given.and_then(place).or_else(|| free.next()));
        Self {
            rows,
            hints,
            ids: ids.collect(),
            filled: most_common(later.iter().map(|row| filled(row))).0,
            numeric: (0..width).map(is_numeric).collect(),
        }
    }

    /// The columns in which a value that occurs again shows a row to be data.
    fn witnesses(&self) -> Vec<usize> {
        if self.ids.is_empty() { vec![0] } else { self.ids.clone() }
    }

    fn kind(&self, index: usize) -> Kind {
        let (row, witnesses) = (&self.rows[index], self.witnesses());
        let cell = |at: usize| row.get(at).map_or("", String::as_str);
        let below = || self.rows[index + 1..].iter().filter(|other| *other != row);
        let column = |at: usize| below().filter_map(move |other| other.get(at));
        let over_numbers = |at: usize| self.numeric.get(at) == Some(&true);
        let is_like_below = |at: usize| over_numbers(at) && is_numeric(cell(at));
        let is_unlike_below = |at: usize| over_numbers(at) && !is_numeric(cell(at));
        let is_edge = self.hints.ids.len() == 2;

        // `node1,node2` is as often an edge, and the nodes below then look alike.
        let is_code = |cell: &str| {
            let stem = cell.trim_end_matches(|c: char| c.is_ascii_digit());
            stem != cell && below().flatten().any(|other| other.starts_with(stem))
        };
        let names_both = |ends: &[Option<usize>; 2]| {
            ends.iter().all(|end| end.is_some_and(|at| !is_code(cell(at))))
        };
        let has_numbers = (0..row.len()).any(is_like_below);
        let ends = if is_edge { headings::named_ends(row, self.hints.types) } else { Vec::new() };
        let named_by_role = ends.iter().position(names_both).filter(|_| !has_numbers);
        // pandas heads unnamed columns with 0, 1, 2.
        let counts_up = row.iter().zip(0..).all(|(cell, n)| *cell == n.to_string());
        let lacks_first = row[0].is_empty()
            && row.len() > self.ids.len().max(1)
            && column(0).any(|cell| !cell.is_empty());
        if lacks_first && row[1..].iter().zip(0..).all(|(cell, n)| *cell == n.to_string()) {
            return Kind::Header;
        }
        if self.ids.is_empty() && counts_up {
            let is_odd = row.len() > 1 || column(0).all(|cell| cells::whole(cell).is_none());
            return if is_odd && below().next().is_some() {
                Kind::Open { may_recur: false }
            } else {
                Kind::Data
            };
        }
        if witnesses.iter().any(|&at| is_like_below(at)) && named_by_role.is_none() {
            return Kind::Data;
        }
        let is_seen = witnesses.iter().map(|&at| cell(at)).filter(|id| !id.is_empty()).any(|id| {
            self.hints.knows(id) || witnesses.iter().any(|&at| column(at).any(|other| other == id))
        });
        match named_by_role {
            // The usual pairs are more often the names of nodes than `from` and `to` are.
            Some(pair) if pair < 2 || row.len() > 2 => return Kind::Header,
            Some(_) if !is_seen => return Kind::Named,
            _ => {}
        }
        let lead = cell(witnesses[0]);
        if lead.ends_with(':') || (filled(row) < self.filled.min(2) && !lead.is_empty()) {
            return if is_seen { Kind::Data } else { Kind::Title };
        }

        let is_name = |at: usize| headings::is_standard(cell(at)) && !is_code(cell(at));
        let names = (0..row.len()).filter(|&at| is_name(at)).take(2).count();
        let names_id = !is_edge && row.iter().any(|cell| headings::names_an_id(cell));
        let is_named = names_id
            || (names == 2 && !(is_edge && has_numbers))
            || (!is_edge && is_name(witnesses[0]));
        let heads_numbers = |at: usize| {
            !self.ids.contains(&at)
                && is_unlike_below(at)
                && !is_missing(cell(at))
                && column(at).all(|cell| is_numeric(cell) || is_missing(cell))
        };
        let is_no_data = witnesses.iter().all(|&at| is_unlike_below(at))
            || (lacks_first && witnesses[0] == 0)
            || (0..row.len()).any(heads_numbers);
        let fits = (filled(row)..=row.len() + 1).contains(&self.numeric.len());
        // No heading is a fraction, or one of the words in its own column.
        let is_value = |at: usize| match over_numbers(at) {
            true => cells::is_fraction(cell(at)),
            false => {
                !cell(at).is_empty() && !is_name(at) && column(at).any(|other| other == cell(at))
            }
        };
        match (is_no_data, is_seen) {
            (true, _) if is_named => Kind::Header,
            (true, false) if fits || names > 0 || lead.is_empty() => Kind::NoData,
            (true, false) => Kind::Title,
            _ if names_id && (!is_seen || names == 2) => Kind::Header,
            (_, false) if is_named => Kind::Named,
            (false, true) if names < 2 && !is_named => Kind::Data,
            (false, false) if (0..row.len()).any(is_value) => Kind::Data,
            _ => Kind::Open { may_recur: !is_seen && names < 2 },
        }
    }
}
