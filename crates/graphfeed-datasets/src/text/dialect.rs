//! How a table's lines are cut, and which are comments.

use std::{cmp::Reverse, collections::HashMap};

use super::{
    cells::{self, is_numeric},
    headings,
    hints::Hints,
    lines::{Lines, split_line},
    rows::{BLANKS, Comments, Dialect, Quotes, Row, Sample},
};
use crate::{Result, config::TableFile};

const SEPARATORS: [u8; 4] = *b"\t;,|";

/// The most common of `lengths`, the earliest among equals, and how often it stands.
pub(super) fn most_common(lengths: impl Iterator<Item = usize>) -> (usize, usize) {
    let mut counts = HashMap::new();
    for (index, length) in lengths.enumerate() {
        counts.entry(length).or_insert((0, Reverse(index))).0 += 1;
    }
    let common = counts.into_iter().max_by_key(|&(_, rank)| rank);
    common.map_or((0, 0), |(length, (count, _))| (length, count))
}

/// The comments above a table.
#[derive(Default)]
pub(super) struct Preamble {
    pub comments: u64,
    /// The line of one that is cut as the rows are, and so may be one of them.
    pub doubtful: Option<u64>,
}

/// Finds the dialect, and moves `lines` past the comments above the table.
pub(super) fn detect(
    file: &TableFile,
    lines: &mut Lines,
    hints: &Hints,
) -> Result<(Dialect, Preamble)> {
    let quotes = match (file.quote, file.escape) {
        (Some(false), _) => Quotes::None,
        (_, Some(true)) => Quotes::Escaped,
        _ if file.is_version_1 => Quotes::Lenient,
        _ => Quotes::Strict,
    };
    let lenient = if quotes == Quotes::Strict { Quotes::Lenient } else { quotes };
    let skips_rulers = !file.is_version_1;
    let mut trial = Dialect {
        separator: b',',
        quotes: lenient,
        comments: Comments::All,
        skips_rulers,
        width: 0,
    };
    // Lines with a mark have a say only if there are no others, as in a list of hashtags.
    if Sample::take(lines, trial)?.rows.is_empty() {
        trial.comments = Comments::Alone;
    }
    let mut cut = |separator| Ok(Sample::take(lines, Dialect { separator, ..trial })?.rows);
    let is_name = |row: &Vec<String>| row[0].contains(' ') && hints.knows(&row[0]);
    let separator = match file.separator {
        Some(given) if given.is_ascii() && !"\"\r\n".contains(given) => given as u8,
        Some(given) => return Err(file.error(format!("{given:?} cannot be a separator"))),
        None => match separator(file, &mut cut)? {
            // A list of names is one column, however many words they have.
            BLANKS if hints.ids.len() == 1 && cut(b',')?.iter().any(is_name) => b',',
            found => found,
        },
    };
    let rows = cut(separator)?;
    // The first rows may be a title and a header, and the last may be totals.
    let later = &rows[rows.len() / 2..rows.len() - usize::from(rows.len() > 2)];
    let has_numbers =
        |row: &Vec<String>| row.iter().take(hints.ids.len().max(1)).all(|id| is_numeric(id));
    let among_numbers =
        !later.is_empty() && later.iter().all(has_numbers) && !(file.text_ids || hints.has_marked);
    let comments = match file.comments {
        Some(false) => Comments::Alone,
        _ if among_numbers => Comments::AmongNumbers,
        None if !file.is_version_1 => Comments::Alone,
        _ => Comments::Spaced,
    };
    let width = most_common(rows.iter().map(Vec::len)).0;
    let dialect = Dialect { separator, quotes, comments, skips_rulers, width };

    let (mut cells, mut above) = (Vec::new(), Preamble::default());
    while let block @ [_, ..] = lines.block()?
        && file.comments != Some(false)
    {
        let text = split_line(block).0;
        dialect.split(text, &mut cells);
        let row = Row { text, cells: &cells, line: 0 }.to_strings();
        let is_node = |cell: &String| {
            let recurs = || rows.iter().any(|row| row.iter().take(2).any(|id| id == cell));
            !is_numeric(cell) && (hints.knows(cell) || recurs())
        };
        let is_comment = cells::after_mark(text).is_some_and(|rest| {
            let is_like_rows = row.len() == width || (separator != BLANKS && row.len() > width);
            let is_word = cells::is_word_after_mark(rest) && !row[0].ends_with(':');
            let is_row = match comments {
                Comments::AmongNumbers => true,
                _ if is_word => is_like_rows || !row[0].contains(' ') && separator != BLANKS,
                _ => is_like_rows && row.iter().take(2).any(is_node),
            };
            dialect.is_comment(text, row.len()) || !(is_row || hints.knows(&row[0]))
        });
        if !is_comment && !text.trim_ascii().is_empty() {
            break;
        }
        lines.advance()?;
        above.comments += u64::from(is_comment);
        let may_be_row = is_comment
            && comments == Comments::Alone
            && separator != BLANKS
            && row.len() == width.max(2);
        if may_be_row && !row.iter().all(|cell| headings::is_standard(cell)) {
            above.doubtful = Some(lines.number);
        }
    }
    Ok((dialect, above))
}

/// The separator that gives the most of the first rows one width.
fn separator(file: &TableFile, mut cut: impl FnMut(u8) -> Result<Vec<Vec<String>>>) -> Result<u8> {
    let mut found = Vec::new();
    for separator in SEPARATORS {
        let rows = cut(separator)?;
        let widths = || rows.iter().map(Vec::len).filter(|&width| width > 1);
        let score = (widths().count(), most_common(widths()).1);
        if score.0 > 0 && 2 * score.0 >= rows.len() {
            found.push((score, separator, rows));
        }
    }
    let best = found.iter().map(|found| found.0).max();
    found.retain(|found| Some(found.0) == best);
    // Commas also stand in numbers and in prose, and nothing but a separator is ever a tab.
    let has_own_commas = |(_, separator, rows): &(_, u8, Vec<Vec<String>>)| {
        let is_whole = |cell: &String| {
            !cell.contains(',')
                || cell.contains(", ")
                || cells::list_items(cell.as_bytes()).is_some()
        };
        let in_cells = |cell: &String| is_whole(cell) || is_numeric(cell);
        *separator == b'\t' || (*separator != b',' && rows.iter().flatten().all(in_cells))
    };
    let sure = found.iter().find(|found| has_own_commas(found));
    let Some((_, separator, rows)) = sure.or(found.first()) else { return Ok(BLANKS) };
    // A date and its time of day are one cell, but two numbers with a blank between them are not.
    let are_numbers = |cell: &str, least: usize| {
        let words = Vec::from_iter(cell.split(' '));
        words.len() >= least && words[..2].iter().all(|word| cells::whole(word).is_some())
    };
    // NetworkX ends each edge with a dictionary, which has commas of its own.
    let is_several = |row: &Vec<String>| {
        (*separator == b'\t' && are_numbers(&row[0], 2)) || row[0].contains(" {'")
    };
    if rows.iter().any(is_several) {
        return Ok(BLANKS);
    }
    let other = match found.iter().find(|other| other.1 != *separator) {
        Some(other) if sure.is_none() && !file.is_version_1 => other.1,
        _ if *separator == b',' && rows.iter().all(|row| are_numbers(&row[0], 3)) => BLANKS,
        _ => return Ok(*separator),
    };
    let [one, other] = [*separator, other].map(char::from);
    if let Some(kept) =
        file.kept.and_then(|kept| kept.separator).filter(|c| [one, other].contains(c))
    {
        return Ok(kept as u8);
    }
    let set = |separator: char| file.set(&[("separator", &format!("\"{separator}\""))]);
    let [set_one, set_other] = [one, other].map(set);
    Err(file.error(format!(
        "its cells may be separated by `{one}` or by `{other}`; add {set_one} or {set_other}"
    )))
}
