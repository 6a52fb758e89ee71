//! Works out, from a table's first rows, its separator and which lines at its top are comments.

use super::{
    Hints, TableFile, cells,
    comments::{IdKind, Skipped},
    layout::{Sample, is_numeric, most_common},
    lines::{Lines, split_line},
    rows::{BLANKS, Dialect, Row},
};
use crate::Result;

/// In order of precedence: a file with semicolons may hold decimal commas, but not the reverse.
const SEPARATORS: [u8; 4] = *b"\t;,|";

/// Finds how lines are cut, and moves `lines` past the comments at the top.
pub(super) fn detect(
    file: &TableFile,
    lines: &mut Lines,
    hints: &Hints,
) -> Result<(Dialect, Skipped)> {
    // Lines with a mark have a say only if there are no others, as in a list of hashtags.
    let unmarked =
        Sample::take(lines, Dialect { separator: b',', width: None, ids: IdKind::Text })?;
    let width = unmarked.rows.is_empty().then_some(0);
    let with = |separator| Dialect { separator, width, ids: IdKind::Text };
    let separator = match file.separator {
        Some(given) if given.is_ascii() && !"\"\r\n".contains(given) => given as u8,
        Some(given) => return Err(file.error(format!("{given:?} cannot be a separator"))),
        None => {
            let mut best = (BLANKS, (0, 0));
            for separator in SEPARATORS {
                let rows = Sample::take(lines, with(separator))?.rows;
                let cut = || rows.iter().map(Vec::len).filter(|&len| len > 1);
                let score = (cut().count(), most_common(cut()).1);
                if score.0 * 2 >= rows.len() && score > best.1 {
                    best = (separator, score);
                }
            }
            or_blanks(file, best.0, &Sample::take(lines, with(best.0))?.rows)?
        }
    };
    let rows = Sample::take(lines, with(separator))?.rows;
    let has_text_ids = rows.get(rows.len() / 2).is_some_and(|row| !is_numeric(&row[0]));
    let width = most_common(rows.iter().map(Vec::len)).0;
    let is_row = |row: &[String]| {
        let is_word = !row[0].contains(' ');
        let is_ragged = separator != BLANKS && row.len() > 1 && is_word;
        let may_be_data = has_text_ids
            || row[0] == "#"
            || (is_word && row.get(1).is_some_and(|cell| is_numeric(cell)));
        (hints.is_id)(&row[0])
            || ((row.len() == width || is_ragged) && may_be_data && !row[0].ends_with(':'))
    };
    let ids = match (hints.marked_ids, has_text_ids || hints.text_ids) {
        (true, _) => IdKind::Marked,
        (_, true) => IdKind::Text,
        _ => IdKind::Numbers,
    };
    let dialect = Dialect { separator, width: Some(width), ids };
    Ok((dialect, skip_comments(lines, dialect, is_row)?))
}

/// Skips the lines with a mark, up to one that `is_row`.
fn skip_comments(
    lines: &mut Lines,
    dialect: Dialect,
    is_row: impl Fn(&[String]) -> bool,
) -> Result<Skipped> {
    let (mut cells, mut doubtful) = (Vec::new(), Skipped::default());
    while let block @ [_, ..] = lines.block()? {
        let text = split_line(block).0;
        dialect.split(text, &mut cells);
        let row = Row { text, cells: &cells, line: 0 };
        if row.len() > 0 && !dialect.is_comment(text, cells.len()) {
            if !dialect.is_likely_comment(text, cells.len())
                && (cells::after_mark(text).is_none() || is_row(&row.to_strings()[..row.len()]))
            {
                break;
            }
            doubtful.add(text);
        }
        lines.advance()?;
    }
    Ok(doubtful)
}

/// Blanks in place of `separator`, if the first of the cells that it cuts is really several.
fn or_blanks(file: &TableFile, separator: u8, rows: &[Vec<String>]) -> Result<u8> {
    // A date and its time of day are one cell.
    let holds_numbers = |cell: &str, least: usize| {
        let words = Vec::from_iter(cell.split(' '));
        words.len() >= least
            && words[..2].iter().all(|word| cells::number(word.as_bytes(), false).is_ok())
            && words.iter().all(|word| is_numeric(word))
    };
    let is_mixed = separator == b'\t' && rows.iter().any(|row| holds_numbers(&row[0], 2));
    // NetworkX ends each edge with a dictionary, which has commas of its own.
    let with_dictionary = rows.iter().filter(|row| row[0].contains(" {'")).count();
    if is_mixed || 2 * with_dictionary > rows.len() {
        return Ok(BLANKS);
    }
    let with_decimals = rows
        .iter()
        .filter(|row| holds_numbers(&row[0], 3) && row.get(1).is_some_and(|cell| is_numeric(cell)));
    if separator == b',' && 2 * with_decimals.count() > rows.len() {
        return Err(file.error(format!(
            "its commas may stand between columns or before decimals; \
             set `{}.separator` to \",\" or \" \"",
            file.key
        )));
    }
    Ok(separator)
}
