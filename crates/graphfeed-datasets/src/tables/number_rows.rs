//! A regression's targets, from the cells of a table or from JSON.

use serde_json::Value;

use crate::{
    LabelTable, json,
    text::{
        Columns, Row,
        cells::{self, Problem},
    },
};

/// Whether a cell says that there is no value. Numbers that say so are found later.
fn is_missing(part: &LabelTable, text: &str) -> bool {
    cells::is_placeholder(text) || part.missing.iter().flatten().any(|word| word == text)
}

/// Adds the cells `places` of a row to `values`, as the targets of node `index`. If that node has
/// had a row, they must be the same.
pub(super) fn add_row(
    part: &LabelTable,
    (columns, places): (&Columns, &[usize]),
    (index, row): (usize, Row),
    values: &mut Vec<f64>,
) -> Result<(), Problem> {
    for (slot, &at) in (index * places.len()..).zip(places) {
        let value = match is_missing(part, cells::text(row.get(at))?) {
            true => f64::NAN,
            false => columns.number(at, row.get(at)).map_err(|problem| {
                format!(
                    "column {}: {problem}, as a target of regression must be",
                    columns.list([at])
                )
            })?,
        };
        match values.get(slot) {
            None => values.push(value),
            Some(earlier) if earlier.to_bits() == value.to_bits() => {}
            Some(earlier) => {
                return Err(format!("an earlier row gives its id the target {earlier}"));
            }
        }
    }
    Ok(())
}

/// Rows from a number, a list of numbers or `null` for each node, and their width.
pub(super) fn from_json(
    part: &LabelTable,
    rows: &[Value],
    name: &dyn Fn(usize) -> String,
) -> Result<(Vec<f64>, usize), Problem> {
    let width = rows.iter().find_map(Value::as_array).map_or(1, Vec::len).max(1);
    crate::limits::grid("targets", [rows.len(), width], rows.len() + width)
        .map_err(|e| e.to_string())?;
    let mut values = Vec::new();
    for (index, row) in rows.iter().enumerate() {
        let items = row.as_array().map_or(std::slice::from_ref(row), Vec::as_slice);
        if row.is_null() {
            values.resize(values.len() + width, f64::NAN);
            continue;
        }
        if items.len() != width {
            return Err(format!(
                "{} has {} targets, but others have {width}",
                name(index),
                items.len()
            ));
        }
        for text in items.iter().map(json::text) {
            let value = if is_missing(part, &text) {
                Ok(f64::NAN)
            } else {
                cells::number(text.as_bytes(), false)
            };
            values.push(value.map_err(|problem| format!("{}: {problem}", name(index)))?);
        }
    }
    Ok((values, width))
}
