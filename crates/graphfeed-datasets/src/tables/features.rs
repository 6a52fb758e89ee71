//! One file of features: a table, an array, a sparse matrix or JSON.

use std::{collections::HashMap, iter, sync::Arc};

use foldhash::fast::RandomState;
use graphfeed_graph::{Features, Table as Matrix};

use super::{
    labels::LabelColumns,
    rows::{self, RowIds},
};
use crate::{
    Error, FeatureTable, Result,
    config::Part,
    features::{self, DenseWriter, FeatureColumns, SparseRows},
    formats::{is_numpy, is_table},
    ids::{Ids, Pending, Token},
    json::{self, PerNode},
    limits,
    reading::Reading,
    text::{
        Columns, Hints, Row, Table,
        cells::{self, Problem},
        headings,
    },
};

const KEY: &str = "dataset.features";

pub(super) fn read(
    part: &FeatureTable,
    node_type: usize,
    ids: &mut Ids,
    labels: Option<&LabelColumns>,
    reading: &mut Reading,
) -> Result<(RowIds, Arc<dyn Features>)> {
    let file = part.file()?;
    let mut columns = FeatureColumns::default();
    let (tokens, features) = if !is_table(file.path) {
        if part.id.is_some() {
            return Err(file.error("`id` chooses a column of tables only"));
        }
        let (tokens, all) = if is_numpy(file.path) {
            (None, features::from_numpy(file.path, reading.scratch)?)
        } else {
            let PerNode { ids: keys, values } = json::read(file.path)?;
            let features = from_lists(part, &values).map_err(Error::in_file(file.path))?;
            (rows::keys(keys, file.path, ids)?, features)
        };
        (tokens, columns.choose(part, all).map_err(Error::in_file(file.path))?)
    } else {
        let wanted =
            part.id.iter().chain([&part.columns, &part.skip].into_iter().flatten().flatten());
        let is_id = |cell: &str| ids.has_cell(cell);
        let table = Table::open(
            file,
            &Hints::new(wanted, &is_id).marked(ids.has_marked()),
            &mut reading.notes,
        )?;
        let plan = Plan::new(part, &table.columns, labels, &mut reading.notes)?;
        let headings = plan.values.iter().filter_map(|&at| table.columns.heading(at));
        reading.feature_names.extend(headings.map(String::from));
        columns.headings =
            plan.positions.iter().map(|&at| table.columns.heading(at).map(String::from)).collect();
        columns.positions = Some((plan.positions.clone(), table.columns.width));
        plan.read(table, ids, &mut columns.has_numbers, reading)?
    };
    reading.columns.shift_remove(&node_type);
    reading.columns.insert(node_type, columns);
    let mut rows =
        RowIds { path: file.path.into(), key: KEY, node_type, count: features.rows(), tokens };
    rows.configure(part.first_id, part.ids.as_deref(), ids, &mut reading.notes)?;
    Ok((rows, features))
}

/// Lists that hold each node's values, or the indices of its ones.
fn from_lists(part: &FeatureTable, lists: &[Vec<f64>]) -> Result<Arc<dyn Features>> {
    let invalid = |problem: &str| Err(Error::Invalid(problem.into()));
    let is_index = |value: &f64| *value >= 0.0 && value.fract() == 0.0;
    let could_be_indices = lists.iter().flatten().all(is_index);
    let width = lists.first().map_or(0, Vec::len);
    let is_even = lists.iter().all(|list| list.len() == width);
    let distinct = |list: &Vec<f64>| {
        let mut list = list.clone();
        list.sort_by(f64::total_cmp);
        list.dedup();
        list
    };
    let are_indices = match part.indices.or(part.width.map(|_| true)) {
        Some(given) => given,
        None if !could_be_indices || !is_even => could_be_indices,
        None if lists.iter().any(|list| distinct(list).len() < width) => false,
        None => {
            return invalid("the lists may hold indices or values; set `dataset.features.indices`");
        }
    };
    if !are_indices {
        if !is_even {
            return invalid("the lists of values differ in length");
        }
        let values: Vec<_> = lists.iter().flatten().map(|&value| value as f32).collect();
        return Ok(Arc::new(Matrix::new(values, width)?));
    }
    if !could_be_indices {
        return invalid("indices must be whole numbers, at least 0");
    }
    let needed =
        lists.iter().flatten().fold(0, |most, &index| most.max((index as u64).saturating_add(1)));
    let entries: Vec<_> = (0..)
        .zip(lists)
        .flat_map(|(row, list)| {
            distinct(list).into_iter().map(move |index| (row, index as u32, 1.0))
        })
        .collect();
    let needed = limits::width(needed, entries.len())?;
    Ok(Arc::new(SparseRows::new([lists.len(), part.width.unwrap_or(needed)], entries)?))
}

/// Which columns of a table hold what.
struct Plan {
    id: Option<usize>,
    values: Vec<usize>,
    /// The column of each value in a row. A cell that holds a list has several.
    positions: Vec<usize>,
    columns: Columns,
}

/// Each row's id, if the table has ids, and the rows.
type RowsRead = (Option<Vec<Token>>, Arc<dyn Features>);

#[derive(Default)]
struct Piece {
    ids: Pending,
    lines: Vec<u64>,
    values: Vec<f32>,
    /// Whether any value is neither 0 nor 1.
    has_numbers: bool,
}

impl Plan {
    fn new(
        part: &FeatureTable,
        columns: &Columns,
        labels: Option<&LabelColumns>,
        notes: &mut Vec<String>,
    ) -> Result<Self> {
        let Some(first) = columns.sample.first() else {
            return Err(columns.error("it holds no rows"));
        };
        let has_ids = part.first_id.is_none() && part.ids.is_none() || part.id.is_some();
        let id = has_ids.then(|| columns.ids(&part.id)).transpose()?;
        let mut skipped = columns.find_all(part.skip.as_deref().unwrap_or_default())?;
        skipped.extend(id);
        let is_label = |&at: &usize| labels.is_some_and(|labels| labels.is_in(columns, at));
        let values = match &part.columns {
            Some(chosen) => columns.find_all(chosen)?,
            None => {
                let is_answer = |at: &usize| {
                    is_label(at) || columns.heading(*at).is_some_and(headings::tells_answer)
                };
                let (answers, values): (Vec<_>, _) =
                    columns.others(&skipped).into_iter().partition(is_answer);
                if !answers.iter().all(is_label)
                    || labels.is_some_and(|l| !answers.is_empty() && !l.is_same_file(columns))
                {
                    let (path, answers) = (columns.path.display(), columns.list(answers));
                    notes.push(format!(
                        "{path}: column {answers} tells the label or split, and is no feature"
                    ));
                }
                values
            }
        };
        if let Some(&at) =
            values.iter().find(|at| is_label(at) && labels.is_some_and(|l| l.is_same_file(columns)))
        {
            return Err(columns.error(format!(
                "column {} holds the labels, so it cannot be a feature",
                columns.list([at])
            )));
        }
        let items = |&at: &usize| {
            first
                .get(at)
                .and_then(|cell| cells::list_items(cell.as_bytes()))
                .map_or(1, Iterator::count)
        };
        let positions = Vec::from_iter(values.iter().flat_map(|at| iter::repeat_n(*at, items(at))));
        if positions.is_empty() {
            return Err(columns.error("it has no column of features beside the ids"));
        }
        Ok(Self { id, values, positions, columns: columns.clone() })
    }

    fn read(
        &self,
        table: Table,
        ids: &mut Ids,
        has_numbers: &mut bool,
        reading: &mut Reading,
    ) -> Result<RowsRead> {
        let (mut writer, mut tokens, path) =
            (DenseWriter::new(reading.scratch)?, Vec::new(), &self.columns.path);
        let mut line_of = HashMap::<_, _, RandomState>::default();
        let parse = |ids: &Ids, row: Row, piece: &mut Piece| self.parse(ids, row, piece);
        let is_known = |ids: &Ids, row: Row| self.id.is_some_and(|at| ids.has_cell(row.word(at)));
        table.in_pieces(ids, &mut reading.notes, is_known, parse, |ids, piece, before| {
            for (token, line) in ids.absorb(piece.ids, path, before)?.into_iter().zip(piece.lines) {
                if let Some(earlier) = line_of.insert(token, before + line) {
                    let problem = format!(
                        "node `{}` already has a row, on line {earlier}; if column {} holds no ids, \
                         set `{KEY}.id`, or `{KEY}.first_id` for rows without ids",
                        ids.name(token),
                        self.columns.list(self.id)
                    );
                    return Err(Error::at_line(path, before + line, problem));
                }
                tokens.push(token);
            }
            *has_numbers |= piece.has_numbers;
            writer.push(&piece.values)
        })?;
        Ok((self.id.map(|_| tokens), writer.finish(self.positions.len(), false)?))
    }

    fn parse(&self, ids: &Ids, row: Row, piece: &mut Piece) -> Result<(), Problem> {
        if let Some(at) = self.id {
            piece.ids.push(ids, cells::id(row.get(at))?, row.line);
            piece.lines.push(row.line);
        }
        let start = piece.values.len();
        for &at in &self.values {
            let mut add = |cell| {
                cells::single(cell, self.columns.decimal_comma).map(|x| piece.values.push(x))
            };
            let added = match cells::list_items(row.get(at)) {
                Some(mut items) => items.try_for_each(add),
                None => add(row.get(at)),
            };
            added.map_err(|problem| {
                format!(
                    "column {}: {problem} (`{KEY}.skip` leaves columns out)",
                    self.columns.list([at])
                )
            })?;
        }
        let (values, width) = (&piece.values[start..], self.positions.len());
        piece.has_numbers = piece.has_numbers || values.iter().any(|&x| x != 0.0 && x != 1.0);
        match values.len() {
            found if found == width => Ok(()),
            found => Err(format!("the row has {found} features, but the first has {width}")),
        }
    }
}
