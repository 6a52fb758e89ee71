//! The tables of published layouts: numbers between commas, with no header.

use std::path::Path;

use crate::{
    Error, Result,
    config::TableFile,
    limits,
    text::{
        Hints, Table,
        cells::{self, Problem},
    },
};

pub(super) fn open(path: &Path) -> Result<Table<'_>> {
    Table::open(TableFile::bare(path), &Hints::NONE)
}

/// Passes a table's cells to `take`, some whole rows at a time, and returns its width.
pub(super) fn values<T: Send>(
    path: &Path,
    parse: impl Fn(&[u8]) -> Result<T, Problem> + Sync,
    mut take: impl FnMut(Vec<T>) -> Result<()>,
) -> Result<usize> {
    let table = open(path)?;
    let width = table.columns.width;
    table.body.in_pieces(
        &table.columns,
        &mut (),
        |(), row, piece: &mut Vec<T>| {
            (0..width).try_for_each(|at| parse(row.get(at)).map(|value| piece.push(value)))
        },
        |(), piece, _| take(piece),
    )?;
    Ok(width)
}

/// All of a table's cells, and its width.
pub(super) fn all_values<T: Send>(
    path: &Path,
    parse: impl Fn(&[u8]) -> Result<T, Problem> + Sync,
) -> Result<(Vec<T>, usize)> {
    let mut all = Vec::new();
    let width = values(path, parse, |piece| {
        all.extend(piece);
        Ok(())
    })?;
    Ok((all, width))
}

/// The cells of a table that must have `width` columns.
pub(super) fn columns<T: Send>(
    path: &Path,
    width: usize,
    parse: impl Fn(&[u8]) -> Result<T, Problem> + Sync,
) -> Result<Vec<T>> {
    match all_values(path, parse)? {
        (values, found) if found == width || values.is_empty() => Ok(values),
        (_, found) => Err(Error::content(path, format!("it has {found} columns, not {width}"))),
    }
}

/// The labels of `count` nodes or graphs, with NaN for one that is missing, and how many each has.
///
/// Rows are placed by their line, since one that has no label is empty, and is passed over.
pub(super) fn labels(path: &Path, count: usize) -> Result<(Vec<f64>, usize)> {
    let Table { columns, body } = open(path)?;
    let (width, mut values) = (columns.width.max(1), Vec::new());
    let report = body.for_each(&columns, |row| {
        if row.line > count as u64 {
            return Err(format!("there are more rows than the {count} that the other files need"));
        }
        let before = (row.line as usize - 1) * width;
        limits::grid("labels", [row.line as usize, width], values.len() + width)
            .map_err(|e| e.to_string())?;
        values.resize(before, f64::NAN);
        for cell in (0..width).map(|at| row.get(at)) {
            let is_missing = cells::is_missing(cells::text(cell)?);
            values.push(if is_missing { f64::NAN } else { cells::number(cell, false)? });
        }
        Ok(())
    })?;
    let lines = report.rows + report.skipped.empty;
    if lines < count as u64 {
        return Err(Error::content(
            path,
            format!("it has {lines} rows, but the other files need {count}"),
        ));
    }
    values.resize(
        limits::grid("labels", [count, width], values.len()).map_err(Error::in_file(path))?,
        f64::NAN,
    );
    Ok((values, width))
}
