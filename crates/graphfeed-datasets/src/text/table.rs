//! Opens a file, or a folder of parts, as a table.

use std::path::PathBuf;

use super::{
    body::{self, Body, Source},
    columns::{Columns, with_first_rows},
    dialect, foot, header,
    hints::Hints,
    lines::Lines,
    rows::{Row, Sample, Scan, TITLE_ROWS},
};
use crate::{Error, Result, config::TableFile, file_names};

/// An open table, before its first row of data.
pub(crate) struct Table<'a> {
    pub columns: Columns<'a>,
    pub body: Body,
}

impl<'a> Table<'a> {
    pub fn open(file: TableFile<'a>, hints: &Hints) -> Result<Self> {
        if file.decimal.is_some_and(|mark| !".,".contains(mark)) {
            return Err(file.error("`decimal` is \".\" or \",\""));
        }
        let mut parts = match file.path.is_dir() {
            true => file_names::parts(file.path)?,
            false => vec![file.path.into()],
        };
        if let Some(inner) = parts.iter().find(|part| part.is_dir()) {
            let problem = "a table's parts must be files; list each such folder in the config";
            return Err(Error::content(inner, problem));
        }
        // The first part that has rows shows what all are like.
        while !parts.is_empty() {
            let (mut columns, source) = open_part(file, &parts, hints)?;
            parts.remove(0);
            if !columns.sample.is_empty() || parts.is_empty() {
                columns.header_is_id =
                    matches!(columns.header.as_deref(), Some([only]) if hints.knows(only));
                return Ok(Self { columns, body: Body { source, later: parts } });
            }
        }
        Err(file.error("the folder holds no files"))
    }
}

fn open_part<'a>(
    file: TableFile<'a>,
    parts: &[PathBuf],
    hints: &Hints,
) -> Result<(Columns<'a>, Source)> {
    if let Some((source, header, sample)) = body::open_parquet(&parts[0])? {
        let mut columns = Columns::new(file, Some(header), sample);
        let rows = columns.header.iter().chain(&columns.sample).take(4);
        let shown = |row: &Vec<String>| String::from_iter(row.join(", ").chars().take(100));
        columns.first_lines = rows.map(shown).collect();
        return Ok((columns, source));
    }
    let mut lines = body::open_lines(&file, &parts[0])?;
    let first_lines = lines.first_lines()?;
    let opened = open_text(file, lines, parts, hints);
    let (mut columns, source) = opened.map_err(|error| with_first_rows(error, &first_lines))?;
    columns.first_lines = first_lines;
    Ok((columns, source))
}

fn open_text<'a>(
    file: TableFile<'a>,
    mut lines: Lines,
    parts: &[PathBuf],
    hints: &Hints,
) -> Result<(Columns<'a>, Source)> {
    let unwanted = lines.number;
    let (dialect, dialect::Preamble { comments, doubtful }) =
        dialect::detect(&file, &mut lines, hints)?;
    let (encoding, above) = (file.encoding.map(String::from), lines.number);
    let scan = Scan { parts: parts.into(), encoding, dialect: Some(dialect), above };
    lines.hold_back(Some(foot::test(&file, dialect, hints)));
    let mut sample = Sample::take(&mut lines, dialect)?;
    if sample.rows.is_empty() && file.skip_last.is_none() {
        // Totals need rows above them.
        lines.hold_back(None);
        sample = Sample::take(&mut lines, dialect)?;
    }
    let mut rows = body::rows_of(&file, lines, dialect);
    if sample.fault.is_some() && sample.rows.len() < TITLE_ROWS {
        // Too few rows to go by. Reading on reports the bad one, unless it was merely cut short.
        (0..=sample.rows.len()).try_for_each(|_| rows.next().map(drop))?;
        return Err(file.error("the table must start within the file's first 2 MiB"));
    }
    let recurs = |row: &[String], places: &[usize]| {
        let ids = Vec::from_iter(places.iter().filter_map(|&at| row.get(at)));
        let has_one =
            |other: Row| places.iter().any(|&at| ids.iter().any(|id| *id == other.word(at)));
        scan.any(|other| has_one(other) && other.to_strings() != row)
    };
    let (first, has_header) = header::start(&file, &sample, hints, recurs)?;
    if let Some(line) = doubtful.filter(|_| !has_header) {
        let [yes, no] = ["true", "false"].map(|value| file.set(&[("comments", value)]));
        return Err(Error::at_line(
            file.path,
            line,
            format!("this may be a comment or a row; add {yes} or {no}"),
        ));
    }
    let data = first + usize::from(has_header);
    (0..data).try_for_each(|_| rows.next().map(drop))?;
    rows.skipped.comments += comments;
    rows.skipped.empty += above - unwanted - comments;
    rows.skipped.above += first as u64;
    // An empty sample is not yet an empty table: the first row may be far down.
    if sample.rows.len() == data
        && let Some(row) = rows.next()?
    {
        let problem = "the table must start within the file's first 2 MiB";
        return Err(Error::at_line(file.path, row.line, problem));
    }
    let mut header = has_header.then(|| sample.rows[first].clone());
    let mut sample = sample.rows.split_off(data);
    sample.retain(|row| header.as_ref() != Some(row) || row.len() == 1);
    let is_quoted = rows.lines.block()?.starts_with(b"\"");
    let mut has_row_names = false;
    if let Some(header) = &mut header
        && header::has_row_names(&file, header, &sample, is_quoted)?
    {
        header.insert(0, String::new());
        has_row_names = true;
    }
    let mut columns = Columns::new(file, header, sample);
    (columns.scan, columns.has_row_names) = (scan, has_row_names);
    Ok((columns, Source::Text(Box::new(rows))))
}
