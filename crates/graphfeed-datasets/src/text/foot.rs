//! The rows below a table: totals, and those of `skip_last`.

use super::{
    cells::{self, is_missing, is_numeric},
    columns::Columns,
    hints::Hints,
    lines::FootTest,
    rows::{Dialect, Row},
};
use crate::{Error, Result, config::TableFile};

const WORDS: &str =
    "total,totals,grand total,subtotal,sum,average,mean,count,summe,gesamt,totale,totaal";

/// Tells the last lines, which are held back until the rest is read.
pub(super) fn test(file: &TableFile, dialect: Dialect, hints: &Hints) -> FootTest {
    let (skip_last, is_version_1) = (file.skip_last, file.is_version_1);
    let is_id = |word: &str| {
        let capitalised = word[..1].to_uppercase() + &word[1..];
        [word, &capitalised, &word.to_uppercase()].into_iter().any(|id| hints.knows(id))
    };
    let words = Vec::from_iter(WORDS.split(',').filter(|word| !is_id(word)));
    Box::new(move |text, rows_below| {
        let mut cells = Vec::new();
        dialect.split(text, &mut cells);
        let row = Row { text, cells: &cells, line: 0 }.to_strings();
        let row = Vec::from_iter(row.iter().map(|cell| cell.trim_matches('"').to_lowercase()));
        if row.iter().all(String::is_empty) || dialect.is_comment(text, row.len()) {
            return memchr::memchr_iter(b'"', text).count().is_multiple_of(2).then_some(0);
        }
        if let Some(count) = skip_last {
            return (rows_below < count).then_some(1);
        }
        let mut filled = row.iter().filter(|cell| !is_missing(cell));
        let label = filled.next()?.trim_end_matches(':');
        // A database's client counts the rows, as in `(2 rows)`.
        let is_count = label.starts_with('(') && label.contains(" row") && row.len() == 1;
        // `mean,average` is an edge between words.
        let is_sum = |cell: &String| !cell.starts_with(char::is_alphabetic) || cell == label;
        let is_total = label.split(' ').next() == Some("total") && words.contains(&"total");
        let is_totals = ((is_total || is_count) && !is_version_1)
            || (words.contains(&label) && filled.all(is_sum));
        // A lone quote ends a cell of several lines.
        let is_whole = memchr::memchr_iter(b'"', text).count().is_multiple_of(2);
        (is_totals && is_whole && (row.len() > 1 || !is_version_1)).then_some(1)
    })
}

/// Whether a last row that starts like totals is data. It and those below it are so many `rows`.
pub(super) fn is_data(columns: &Columns, row: Row, rows: usize) -> Result<bool> {
    let (file, cells) = (&columns.file, row.to_strings());
    let label = cells.iter().position(|cell| !is_missing(cell)).unwrap_or(0);
    let ids = columns.id_columns();
    let cannot_be = |&at: &usize| {
        let has_numbers = columns.cells(at).next().is_some() && columns.cells(at).all(is_numeric);
        row.get(at).is_empty() || (has_numbers && !file.text_ids && !is_numeric(row.word(at)))
    };
    if ids.iter().any(cannot_be) || (ids.is_empty() && cannot_be(&label)) {
        return Ok(false);
    }
    let (places, own) = (if ids.is_empty() { vec![label] } else { ids }, row.get(label));
    let has_it =
        |other: Row| other.line < row.line && places.iter().any(|&at| other.get(at) == own);
    if !places.contains(&label) || (!file.is_version_1 && columns.scan.any(has_it)) {
        return Ok(true);
    }
    if file.is_version_1 {
        return Ok(columns.cells(label).any(|cell| cell == cells[label]));
    }
    let [skip, keep] = [rows, 0].map(|rows| file.set(&[("skip_last", &rows.to_string())]));
    let shown = cells::shown(cells.join(", ").as_bytes());
    let problem = format!("{shown} may be totals or data; add {skip} to leave it out, or {keep}");
    Err(columns.with_first_rows(Error::at_line(file.path, row.line, problem)))
}
