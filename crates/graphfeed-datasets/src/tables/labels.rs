//! One file of labels: a table, an array or JSON.

use std::path::PathBuf;

use foldhash::fast::RandomState;
use graphfeed_graph::{Labels, Name, Names, NodeId};
use indexmap::IndexSet;
use serde_json::Value;

use super::{
    classes::{Classes, joining_mark},
    graphs,
    label_table::{Layout, Sides},
    number_rows,
    rows::{self, RowIds},
};
use crate::{
    DatasetConfig, Error, LabelTable, Result,
    config::TableFile,
    file_names::{extension, is_numpy},
    ids::{Ids, Token},
    json::{self, PerNode},
    labels,
    npy::Array,
    numbers,
    reading::Reading,
    report::Role,
    text::{
        Columns, Hints, Table,
        cells::{self, Problem},
        headings,
    },
};

/// Where the labels and the split stand, so that they are not read as features too.
#[derive(Default)]
pub(super) struct LabelColumns {
    file: Option<PathBuf>,
    positions: Vec<usize>,
    headings: Vec<String>,
}

impl LabelColumns {
    pub fn is_same_file(&self, table: &Columns) -> bool {
        self.file.is_some() && self.file == table.file.path.canonicalize().ok()
    }

    pub fn is_in(&self, table: &Columns, column: usize) -> bool {
        // Headings such as 0, 1, 2 say nothing about a column.
        let is_same = |heading: &str| {
            heading.parse::<u64>().is_err()
                && self.headings.iter().any(|own| headings::same(own, heading))
        };
        (self.positions.contains(&column) && self.is_same_file(table))
            || table.heading(column).is_some_and(is_same)
    }
}

/// What a file of labels holds.
pub(super) struct LabelFile {
    pub rows: RowIds,
    pub labels: Labels,
    /// Each row's side of the split, if the file has one.
    pub sides: Option<Vec<Option<usize>>>,
    pub place: LabelColumns,
}

/// Nothing for a run's new data whose labels have yet to be filled in.
pub(super) fn read(
    part: &LabelTable,
    config: &DatasetConfig,
    node_type: usize,
    ids: &mut Ids,
    reading: &mut Reading,
) -> Result<Option<LabelFile>> {
    let file = reading.file(part, 0)?;
    let is_regression = reading.keys.regression;
    let rows = |tokens, labels: &Labels| RowIds {
        path: file.path.into(),
        key: "dataset.labels",
        node_type,
        count: labels.nodes(),
        tokens,
        graphs: None,
    };
    let (mut sides, mut place, mut report) = (None, LabelColumns::default(), None);
    let (tokens, labels) = if is_numpy(file.path) {
        (None, labels::for_task(&Array::open_either(file.path, "y")?, part, reading)?)
    } else if extension(file.path) == "json" {
        let PerNode { ids: keys, values } = json::read(file.path)?;
        let tokens = rows::keys(keys, file.path, ids)?;
        let (name, notes) = (&|row| row_name(&tokens, ids, row), &mut reading.notes);
        let labels = if is_regression {
            let rows = number_rows::from_json(part, &values, name);
            let (values, width) = rows.map_err(|problem| file.error(problem))?;
            numbers::from_values(values, width, part, notes).map_err(Error::in_file(file.path))
        } else {
            from_json(part, file, &values, name, notes)
        }?;
        (tokens, labels)
    } else {
        let (notes, given) = (&mut reading.notes, part.graph.as_ref().or(part.id.as_ref()));
        let has_ids = part.first_id.is_none() && part.ids.is_none() || given.is_some();
        let split =
            part.split.iter().filter(|&column| *column != crate::Column::Name(String::new()));
        let hints = Hints {
            ids: Vec::from_iter(has_ids.then_some(given)),
            others: part.column.iter().chain(part.columns.iter().flatten()).chain(split).collect(),
            has_id: &|id| ids.has(id),
            has_marked: ids.has_marked(),
            ..Hints::NONE
        };
        let Table { mut columns, body } = Table::open(file, &hints)?;
        if columns.sample.is_empty() {
            return Err(columns.error("it holds no labels"));
        }
        let id = match graphs::column(&part.graph, &mut columns, &reading.keys)? {
            Some(graph) if has_ids => Some(graph),
            _ => has_ids.then(|| columns.ids(&hints)).transpose()?,
        };
        let has_lists =
            config.split_file.is_some() || config.splits().iter().any(|parts| !parts.is_empty());
        let split = Sides::find(part, &columns, !has_lists)?;
        let of_split = split.as_ref().map(Sides::positions).unwrap_or_default();
        columns.assign(of_split.clone(), Role::Split);
        let layout = Layout::new(part, &columns, id.as_ref().map(|id| id.at))?;
        columns.assign(layout.positions(&columns), Role::Label);
        columns.ragged = matches!(layout, Layout::Rest(_));
        let of_labels = layout.positions(&columns);
        place.positions = [&of_labels[..], &of_split].concat();
        place.headings =
            place.positions.iter().filter_map(|&at| Some(columns.heading(at)?.into())).collect();
        place.file = file.path.canonicalize().ok();

        let (mut classes, has_edges) = (Classes::new(part, file), ids.tokens().len() > 0);
        if let Layout::Column(at) = layout
            && classes.is_settled()
            && part.multi != Some(false)
        {
            classes.delimiter =
                part.delimiter.or_else(|| joining_mark(&columns.cells(at).collect()));
        }
        let (mut nodes, mut values, mut own_sides) =
            (IndexSet::<Token, RandomState>::default(), Vec::new(), Vec::new());
        report = Some(body.for_each(&columns, |row| {
            // Without a separator, a line is an unlabelled node only if other files know it.
            if let Some(id) = id.as_ref().filter(|_| row.cells.len() == 1 && !file.is_version_1)
                && matches!(id.read(row)?, name @ Name::Text(_) if has_edges && !ids.has(name))
            {
                return Err("the row has one cell, which is no node of an edge".into());
            }
            let (index, is_new) = match &id {
                Some(id) => nodes.insert_full(
                    ids.add(id.read(row)?, file.path, row.line).map_err(|e| e.to_string())?,
                ),
                None => (own_sides.len(), true),
            };
            let side = split.as_ref().map(|split| split.read(&columns, row)).transpose()?.flatten();
            own_sides.extend(is_new.then_some(side));
            match &layout {
                _ if own_sides[index] != side => {
                    Err("an earlier row has this node on another side of the split".into())
                }
                _ if is_regression => {
                    number_rows::add_row(part, (&columns, &of_labels), (index, row), &mut values)
                }
                Layout::Column(at) => classes.add_cell(index, row.get(*at)),
                Layout::Rest(first) => {
                    (*first..row.len()).try_for_each(|at| classes.add(index, row.get(at)))
                }
                Layout::Flags(..) if !is_new => Err("this node already has a row".into()),
                Layout::Flags(all, width) => all
                    .iter()
                    .try_for_each(|&at| add_flags(row.get(at), width / all.len(), &mut values)),
            }
        })?);
        let (tokens, count) = (id.map(|_| nodes.into_iter().collect()), own_sides.len());
        sides = split.map(|_| own_sides);
        let labels = match layout {
            _ if is_regression => numbers::from_values(values, of_labels.len(), part, notes)
                .map_err(|error| columns.error(error))
                .and_then(|labels| with_headings(labels, &columns, &of_labels)),
            Layout::Flags(all, width) => from_flags(part, &columns, &all, (&values, width), notes),
            _ => {
                if let Layout::Column(at) = layout {
                    let other = columns.spelt(columns.free().last().copied().unwrap_or(at));
                    let other = part.column.is_none().then(|| file.set(&[("column", &other)]));
                    classes.check_column(other).map_err(|error| columns.with_first_rows(error))?;
                }
                classes.finish(count, &|row| row_name(&tokens, ids, row), notes)
            }
        };
        (tokens, labels.map_err(|error| columns.with_first_rows(error))?)
    };
    let has_numbers = || (0..labels.nodes() as u32).any(|row| labels.is_labelled(NodeId(row)));
    if labels.width() == 0 || (is_regression && !has_numbers()) {
        return file.kept.map(|_| None).ok_or_else(|| file.error("it holds no labels"));
    }
    reading.record(report.unwrap_or_else(|| file.report(labels.nodes())));
    let mut rows = rows(tokens, &labels);
    rows.configure(part.first_id, part.ids.as_deref(), ids, reading)?;
    Ok(Some(LabelFile { rows, labels, sides, place }))
}

fn row_name(tokens: &Option<Vec<Token>>, ids: &Ids, row: usize) -> String {
    tokens
        .as_ref()
        .map_or_else(|| format!("row {row}"), |tokens| format!("node `{}`", ids.name(tokens[row])))
}

/// Adds the `count` flags in a cell; NaN if it has no value.
fn add_flags(cell: &[u8], count: usize, flags: &mut Vec<f64>) -> Result<(), Problem> {
    let end = flags.len() + count;
    let mut add = |item| cells::number(item, false).map(|flag| flags.push(flag));
    match cells::list_items(cell) {
        Some(mut items) => items.try_for_each(add)?,
        None if cells::is_placeholder(cells::text(cell)?) => flags.resize(end, f64::NAN),
        None => add(cell)?,
    }
    let problem = || format!("{} is not {count} flags, as in the first row", cells::shown(cell));
    (flags.len() == end).then_some(()).ok_or_else(problem)
}

/// Rows of `width` flags, from the columns `all`, whose headings name the classes.
fn from_flags(
    part: &LabelTable,
    columns: &Columns,
    all: &[usize],
    (flags, width): (&[f64], usize),
    notes: &mut Vec<String>,
) -> Result<Labels> {
    let labels = labels::from_numbers(flags, width.max(1), part.multi, notes)
        .map_err(|e| columns.error(e))?;
    with_headings(labels, columns, all)
}

/// Names the classes or targets by the headings of their columns, `all`, if those are several.
fn with_headings(labels: Labels, columns: &Columns, all: &[usize]) -> Result<Labels> {
    let names: Option<Vec<_>> = all.iter().map(|&at| columns.heading(at)).collect();
    match names.filter(|names| names.len() > 1) {
        Some(names) => labels.with_class_names(Names::texts(names)),
        None => Ok(labels),
    }
}

fn from_json(
    part: &LabelTable,
    file: TableFile,
    values: &[Value],
    name: &dyn Fn(usize) -> String,
    notes: &mut Vec<String>,
) -> Result<Labels> {
    let width = values.first().and_then(Value::as_array).map_or(0, Vec::len);
    let flag = |value: &Value| value.as_f64().filter(|&x| x == 0.0 || x == 1.0);
    let flags = |value: &Value| -> Option<Vec<_>> {
        value.as_array().filter(|list| list.len() == width)?.iter().map(flag).collect()
    };
    if let Some(rows) = values.iter().map(flags).collect::<Option<Vec<_>>>().filter(|_| width > 1) {
        return labels::from_numbers(&rows.concat(), width, part.multi, notes)
            .map_err(Error::in_file(file.path));
    }
    let mut classes = Classes::new(part, file);
    for (row, value) in values.iter().enumerate() {
        classes.assigned.empty_rows.extend(value.is_array().then_some(row as u32));
        for item in value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice) {
            let added = match item {
                Value::Null => Ok(()),
                Value::String(_) | Value::Bool(_) | Value::Number(_) => {
                    classes.add(row, json::text(item).as_bytes())
                }
                _ => Err("a label must be a name, a number or a list of them".into()),
            };
            added.map_err(|problem| file.error(format!("{}: {problem}", name(row))))?;
        }
    }
    classes.finish(values.len(), name, notes)
}
