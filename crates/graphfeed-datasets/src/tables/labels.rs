//! One file of labels: a table, an array or JSON.

use std::{
    cell::RefCell,
    collections::HashSet,
    path::{Path, PathBuf},
};

use foldhash::fast::RandomState;
use graphfeed_graph::{Labels, Names};
use indexmap::IndexSet;
use serde_json::Value;

use super::rows::{self, RowIds};
use crate::{
    Error, LabelTable, Result,
    config::Part,
    formats::{extension, is_numpy},
    ids::{Ids, Token},
    json::{self, PerNode},
    labels::{self, Assigned},
    npy::Array,
    text::{
        Columns, Hints, Row, Table,
        cells::{self, Problem},
        headings,
    },
};

const KEY: &str = "dataset.labels";

/// Where the labels stand, so that they are not read as features too.
#[derive(Default)]
pub(super) struct LabelColumns {
    file: Option<PathBuf>,
    positions: Vec<usize>,
    headings: Vec<String>,
}

impl LabelColumns {
    pub fn is_same_file(&self, table: &Columns) -> bool {
        self.file.is_some() && self.file == table.path.canonicalize().ok()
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

pub(super) fn read(
    part: &LabelTable,
    as_stored: bool,
    node_type: usize,
    ids: &mut Ids,
    notes: &mut Vec<String>,
) -> Result<(RowIds, Labels, LabelColumns)> {
    let (file, mut place) = (part.file()?, LabelColumns::default());
    let mut collector =
        Collector { part, path: file.path, assigned: Assigned::default(), missing: 0 };
    let (tokens, labels) = if is_numpy(file.path) {
        (None, labels::from_array(&Array::open_either(file.path, "y")?, part, as_stored, notes)?)
    } else if extension(file.path) == "json" {
        let PerNode { ids: keys, values } = json::read(file.path)?;
        let tokens = rows::keys(keys, file.path, ids)?;
        let labels = collector.json(&values, &|row| row_name(&tokens, ids, row), notes)?;
        (tokens, labels)
    } else {
        let wanted = part.id.iter().chain(&part.column).chain(part.columns.iter().flatten());
        let is_id = |cell: &str| ids.has_cell(cell);
        let mut table =
            Table::open(file, &Hints::new(wanted, &is_id).marked(ids.has_marked()), notes)?;
        let has_ids = part.first_id.is_none() && part.ids.is_none() || part.id.is_some();
        let id = has_ids.then(|| table.columns.ids(&part.id)).transpose()?;
        let layout = Layout::new(part, &table.columns, id)?;
        place.positions = layout.positions(&table.columns);
        place.headings = place
            .positions
            .iter()
            .filter_map(|&at| Some(table.columns.heading(at)?.into()))
            .collect();
        place.file = file.path.canonicalize().ok();
        table.columns.ragged = matches!(layout, Layout::Rest(_));
        collector.table(table, id, &layout, ids, notes)?
    };
    if labels.classes() == 0 {
        return Err(file.error("it holds no labels"));
    }
    let mut rows =
        RowIds { path: file.path.into(), key: KEY, node_type, count: labels.nodes(), tokens };
    rows.configure(part.first_id, part.ids.as_deref(), ids, notes)?;
    Ok((rows, labels, place))
}

fn row_name(tokens: &Option<Vec<Token>>, ids: &Ids, row: usize) -> String {
    tokens
        .as_ref()
        .map_or_else(|| format!("row {row}"), |tokens| format!("node `{}`", ids.name(tokens[row])))
}

/// How a table holds its labels.
enum Layout {
    /// In one column, with this between several in a cell.
    Column(usize, Option<char>),
    /// In any number of cells, from this column on.
    Rest(usize),
    /// As a 0 or 1 for each of so many classes: a column each, or one column of lists.
    Flags(Vec<usize>, usize),
}

impl Layout {
    fn new(part: &LabelTable, columns: &Columns, id: Option<usize>) -> Result<Self> {
        if columns.sample.is_empty() {
            return Err(columns.error("it holds no labels"));
        }
        if let Some(flags) = &part.columns {
            return Ok(Self::Flags(columns.find_all(flags)?, flags.len()));
        }
        let others = columns.others(id.as_slice());
        let length = |row: &Vec<String>| {
            row.iter().rposition(|cell| !cell.is_empty()).map_or(0, |at| at + 1)
        };
        let lengths: HashSet<_> = columns.sample.iter().map(length).collect();
        let after_id = id.map_or(0, |at| at + 1);
        let overflows = lengths.iter().any(|&length| length > columns.width);
        let is_uneven = lengths.iter().filter(|&&length| length > after_id).count() > 1;
        let column = match columns.find_if(&part.column)? {
            Some(given) => Some(given),
            // One long row among many is a missing quote rather than a second label.
            None if (columns.header.is_none() && is_uneven || overflows)
                && is_often_long(columns, length, after_id) =>
            {
                return Ok(Self::Rest(after_id));
            }
            None => columns.headed(headings::LABEL).filter(|&at| Some(at) != id),
        };
        let is_flag = |cell: &[u8]| cells::number(cell, false).is_ok_and(|x| x == 0.0 || x == 1.0);
        let present = |at: usize| columns.cells(at).filter(|cell| !cells::is_missing(cell));
        let are_flags = |&at: &usize| present(at).map(str::as_bytes).all(is_flag);
        let listed_flags = |cell: &str| {
            cells::list_items(cell.as_bytes())?
                .try_fold(0, |n, item| is_flag(item).then_some(n + 1))
        };
        match (column, &others[..]) {
            (Some(at), _) | (None, &[at]) if Some(at) != id => {
                let widths: HashSet<_> = present(at).map(listed_flags).collect();
                if let [Some(width @ 2..)] = Vec::from_iter(widths)[..] {
                    return Ok(Self::Flags(vec![at], width));
                }
                let guess = || delimiter(columns, at).filter(|_| part.multi != Some(false));
                Ok(Self::Column(at, part.delimiter.or_else(guess)))
            }
            (None, [_, _, ..]) if others.iter().all(are_flags) => Ok(Self::Flags(others.clone(), others.len())),
            (None, [_, _, ..]) if part.multi == Some(true) => Ok(Self::Rest(after_id)),
            (None, [_, _, ..]) => Err(columns.error(format!(
                "the labels may be in any of the columns {}; set `{KEY}.column`, \
                 or `{KEY}.multi = true` if they are in all",
                columns.list(others)
            ))),
            _ => Err(columns.error(format!(
                "it has no labels beside the ids; if it has no ids, set `{KEY}.first_id` to the first row's"
            ))),
        }
    }

    fn positions(&self, columns: &Columns) -> Vec<usize> {
        match self {
            Self::Column(at, _) => vec![*at],
            Self::Rest(first) => (*first..columns.width).collect(),
            Self::Flags(all, _) => all.clone(),
        }
    }
}

/// Adds the `count` flags in a cell; NaN if it has no value.
fn add_flags(cell: &[u8], count: usize, flags: &mut Vec<f64>) -> Result<(), Problem> {
    let end = flags.len() + count;
    let mut add = |item| cells::number(item, false).map(|flag| flags.push(flag));
    match cells::list_items(cell) {
        Some(mut items) => items.try_for_each(add)?,
        None if cells::is_missing(cells::text(cell)?) => flags.resize(end, f64::NAN),
        None => add(cell)?,
    }
    let problem = || format!("{} is not {count} flags, as in the first row", cells::shown(cell));
    (flags.len() == end).then_some(()).ok_or_else(problem)
}

fn is_often_long(
    columns: &Columns,
    length: impl Fn(&Vec<String>) -> usize,
    after_id: usize,
) -> bool {
    let long = columns.sample.iter().filter(|row| length(row) > after_id + 1).count();
    long * 50 >= columns.sample.len()
}

/// The mark between several labels in a cell, if the parts it makes are labels in other cells too.
fn delimiter(columns: &Columns, at: usize) -> Option<char> {
    let whole: HashSet<_> = columns.cells(at).collect();
    [';', '|', ',', ' '].into_iter().find(|&mark| {
        let parts = || {
            whole
                .iter()
                .filter(|cell| cell.contains(mark))
                .flat_map(|cell| cell.split(mark).map(str::trim))
        };
        let is_number = |part: &str| cells::integer(part.as_bytes()).is_some();
        match mark {
            ',' if columns.decimal_comma && parts().all(|part| !whole.contains(part)) => false,
            // Names hold these too.
            ',' | ' ' => {
                parts().next().is_some()
                    && (parts().all(is_number) || parts().all(|part| whole.contains(part)))
            }
            _ => {
                parts().any(|part| whole.contains(part))
                    || parts().count() > parts().collect::<HashSet<_>>().len()
            }
        }
    })
}

struct Collector<'a> {
    part: &'a LabelTable,
    path: &'a Path,
    assigned: Assigned,
    /// How many cells said "no label" in words.
    missing: usize,
}

impl Collector<'_> {
    fn add(&mut self, row: usize, cell: &[u8]) -> Result<(), Problem> {
        let text = cells::text(cell)?.trim();
        let is_missing = match &self.part.missing {
            Some(words) => words.iter().any(|word| word == text),
            None => cells::is_missing(text),
        };
        if is_missing || text.is_empty() {
            self.missing += usize::from(!text.is_empty());
            return Ok(());
        }
        self.assigned.add(row, text.as_bytes(), self.path)
    }

    fn add_cell(
        &mut self,
        row: usize,
        cell: &[u8],
        delimiter: Option<char>,
    ) -> Result<(), Problem> {
        if let Some(mut items) = cells::list_items(cell) {
            self.assigned.empty_rows.push(row as u32);
            return items.try_for_each(|item| self.add(row, item));
        }
        cells::text(cell)?
            .split(|c| Some(c) == delimiter)
            .try_for_each(|item| self.add(row, item.as_bytes()))
    }

    fn table(
        &mut self,
        table: Table,
        id: Option<usize>,
        layout: &Layout,
        ids: &mut Ids,
        notes: &mut Vec<String>,
    ) -> Result<(Option<Vec<Token>>, Labels)> {
        let (mut nodes, mut rows, mut flags) =
            (IndexSet::<Token, RandomState>::default(), 0, Vec::new());
        let columns = table.columns.clone();
        let shared = RefCell::new(&mut *ids);
        let is_known = |row: Row| id.is_some_and(|at| shared.borrow().has_cell(row.word(at)));
        table.for_each(notes, is_known, |row| {
            let token = id.map(|at| {
                shared
                    .borrow_mut()
                    .add(cells::id(row.get(at))?, self.path, row.line)
                    .map_err(|e| e.to_string())
            });
            let (index, is_new) =
                token.transpose()?.map_or((rows, true), |token| nodes.insert_full(token));
            rows += usize::from(is_new);
            match layout {
                Layout::Column(at, delimiter) => self.add_cell(index, row.get(*at), *delimiter),
                Layout::Rest(first) => {
                    (*first..row.len()).try_for_each(|at| self.add(index, row.get(at)))
                }
                Layout::Flags(..) if !is_new => Err("this node already has a row".into()),
                Layout::Flags(all, width) => (all.iter())
                    .try_for_each(|&at| add_flags(row.get(at), width / all.len(), &mut flags)),
            }
        })?;
        let tokens = id.map(|_| nodes.into_iter().collect());
        let &Layout::Flags(ref all, width) = layout else {
            let labels = self.finish(rows, &|row| row_name(&tokens, ids, row), notes)?;
            return Ok((tokens, labels));
        };
        let labels = labels::from_numbers(&flags, width.max(1), self.part.multi, notes)
            .map_err(|e| columns.error(e))?;
        let names: Option<Vec<_>> = all.iter().map(|&at| columns.heading(at)).collect();
        match names.filter(|names| names.len() > 1) {
            Some(names) => Ok((tokens, labels.with_class_names(Names::texts(names))?)),
            None => Ok((tokens, labels)),
        }
    }

    fn json(
        &mut self,
        values: &[Value],
        name: &dyn Fn(usize) -> String,
        notes: &mut Vec<String>,
    ) -> Result<Labels> {
        let width = values.first().and_then(Value::as_array).map_or(0, Vec::len);
        let flag = |value: &Value| value.as_f64().filter(|&x| x == 0.0 || x == 1.0);
        let flags = |value: &Value| -> Option<Vec<_>> {
            value
                .as_array()
                .filter(|list| width > 1 && list.len() == width)?
                .iter()
                .map(flag)
                .collect()
        };
        if let Some(rows) =
            values.iter().map(flags).collect::<Option<Vec<_>>>().filter(|_| width > 1)
        {
            return labels::from_numbers(&rows.concat(), width, self.part.multi, notes)
                .map_err(Error::in_file(self.path));
        }
        for (row, value) in values.iter().enumerate() {
            self.assigned.empty_rows.extend(value.is_array().then_some(row as u32));
            for item in value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice) {
                let added = match item {
                    Value::Null => Ok(()),
                    Value::String(text) => self.add(row, text.as_bytes()),
                    Value::Bool(_) | Value::Number(_) => self.add(row, item.to_string().as_bytes()),
                    _ => Err("a label must be a name, a number or a list of them".into()),
                };
                added.map_err(|problem| {
                    Error::content(self.path, format!("{}: {problem}", name(row)))
                })?;
            }
        }
        self.finish(values.len(), name, notes)
    }

    fn finish(
        &mut self,
        rows: usize,
        name: &dyn Fn(usize) -> String,
        notes: &mut Vec<String>,
    ) -> Result<Labels> {
        let path = self.path.display();
        if self.part.missing.is_none() {
            let count = self.missing + self.assigned.drop_minus_one(self.path)?;
            if count > 0 {
                notes.push(format!(
                    "{path}: {count} labels such as NA or -1 count as missing; `{KEY}.missing = []` keeps them"
                ));
            }
        }
        match (self.assigned.row_with_several().map(name), self.part.multi) {
            (Some(node), Some(false)) => {
                return Err(Error::content(
                    self.path,
                    format!("{node} has several labels, but `{KEY}.multi` is false"),
                ));
            }
            (Some(node), None) => {
                notes.push(format!("{path}: {node} has several labels, so any node may"))
            }
            _ => {}
        }
        std::mem::take(&mut self.assigned)
            .finish(rows, self.part.multi, notes)
            .map_err(Error::in_file(self.path))
    }
}
