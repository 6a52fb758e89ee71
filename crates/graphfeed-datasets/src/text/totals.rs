//! The rows of totals that a spreadsheet has at the foot of a table.

use super::{
    Columns, Hints, Row, TableFile,
    cells::{self, is_missing},
    layout::is_numeric,
    rows::{Dialect, Rows},
};
use crate::{Error, Result};

const WORDS: [&str; 12] = [
    "Total",
    "Totals",
    "Grand Total",
    "Subtotal",
    "Sum",
    "Average",
    "Mean",
    "Count",
    "Summe",
    "Gesamt",
    "Totale",
    "Totaal",
];

/// Tells the lines that may stand at the foot: totals, comments and empty rows.
pub(super) fn foot_test(dialect: Dialect, hints: &Hints) -> impl Fn(&[u8]) -> bool + use<> {
    let is_id = |word: &str| {
        [word, &word.to_lowercase(), &word.to_uppercase()].into_iter().any(hints.is_id)
    };
    let words = Vec::from_iter(WORDS.into_iter().filter(|word| !is_id(word)));
    move |text| {
        let mut cells = Vec::new();
        dialect.split(text, &mut cells);
        let row = Row { text, cells: &cells, line: 0 }.to_strings();
        let filled = row.iter().map(|cell| cell.trim_matches('"')).filter(|cell| !is_missing(cell));
        let is_totals = match Vec::from_iter(filled)[..] {
            [] => text.iter().all(|byte| !byte.is_ascii_alphanumeric() && *byte != b'?'),
            [label, ref sums @ ..] => {
                let is_label = |cell: &str| {
                    words.iter().any(|word| word.eq_ignore_ascii_case(cell.trim_end_matches(':')))
                };
                // `mean,average` is an edge between words.
                let has_digits = text.iter().any(u8::is_ascii_digit);
                let is_sum = |cell: &&str| {
                    !cell.starts_with(char::is_alphabetic)
                        || cell.eq_ignore_ascii_case(label)
                        || (has_digits && is_label(cell))
                        || cell.eq_ignore_ascii_case("all")
                };
                row.len() > 1 && is_label(label) && sums.iter().all(is_sum)
            }
        };
        // A lone quote ends a cell of several lines.
        (is_totals
            || dialect.is_comment(text, cells.len())
            || dialect.is_likely_comment(text, cells.len()))
            && memchr::memchr_iter(b'"', text).count().is_multiple_of(2)
    }
}

/// Whether the table describes nodes that edges have named, so that an unknown one stands out.
pub(super) fn is_joined(file: &TableFile, columns: &Columns, hints: &Hints) -> bool {
    !file.holds_edges() && columns.cells(0).any(hints.is_id)
}

/// Reads the lines that `rows` has held back: data goes to `visit`, and totals are left out with a
/// note. Fails on a row that may be either. Then notes the table's likely comments.
pub(super) fn read_foot(
    rows: &mut Rows,
    columns: &Columns,
    is_joined: bool,
    notes: &mut Vec<String>,
    has_known_id: impl Fn(Row) -> bool,
    mut visit: impl FnMut(Row) -> Result<()>,
) -> Result<()> {
    let shape = |row: &[String]| {
        let filled = row.iter().enumerate().filter(|(_, cell)| !cell.is_empty());
        Vec::from_iter(filled.map(|(at, cell)| (at, is_numeric(cell))))
    };
    rows.lines.hold_back(None);
    while let Some(row) = rows.next()? {
        let (cells, line) = (row.to_strings(), row.line);
        let label = cells.iter().enumerate().find(|(_, cell)| !is_missing(cell));
        let recurs = label.is_some_and(|(at, label)| columns.cells(at).any(|cell| cell == label));
        if recurs || has_known_id(row) {
            visit(row)?;
            continue;
        }
        let (shown, own) = (cells::shown(cells.join(", ").as_bytes()), shape(&cells));
        if !is_joined && columns.sample.iter().any(|other| shape(other) == own) {
            let problem = format!("{shown} may be totals or data; delete the row, or move it up");
            return Err(Error::at_line(&columns.path, line, problem));
        }
        let path = columns.path.display();
        notes.push(format!("{path}, line {line}: {shown} is taken for totals, and left out"));
    }
    notes.extend(rows.skipped.note(&columns.path));
    Ok(())
}
