//! Files that only list nodes: all of them, those of a split, or pairs.

use std::path::Path;

use graphfeed_graph::{Name, NodeId, NodeSet};

use super::edges::end_columns;
use crate::{
    Column, EdgeTable, Error, Result,
    config::Part,
    formats::{extension, is_numpy},
    ids::{Ids, Lookup, Token},
    json,
    npy::{Array, EdgeArray, Fold},
    text::{
        Hints, Row, Table, TableFile,
        cells::{self, Problem},
    },
};

/// Passes the ids in a table, an array or a JSON list to `visit`, each with its line or 0.
fn for_each_id(
    file: TableFile,
    column: &Option<Column>,
    (is_id, marked_ids): (&dyn Fn(&str) -> bool, bool),
    notes: &mut Vec<String>,
    mut visit: impl FnMut(Name, u64) -> Result<(), Problem>,
) -> Result<()> {
    let texts = if is_numpy(file.path) {
        let array = Array::open_either(file.path, "ids")?;
        if !array.is_text() {
            let numbers = array.vector::<i64>()?.into_iter();
            return numbers
                .map(Name::Integer)
                .try_for_each(|id| visit(id, 0))
                .map_err(|e| array.error(e));
        }
        array.texts()?
    } else if extension(file.path) == "json" {
        let values: Vec<serde_json::Value> = json::read(file.path)?;
        values.iter().map(json::text).collect()
    } else {
        let table = Table::open(file, &Hints::new(column, is_id).marked(marked_ids), notes)?;
        let at = table.columns.ids(column)?;
        let unread = table.columns.others(&[at]);
        if column.is_none() && !unread.is_empty() {
            // A column of flags or of names of splits would make every node a member.
            if file.key != "dataset.nodes" {
                let columns = table.columns.list(0..table.columns.width);
                return Err(file.error(format!(
                    "a list of nodes has one column, not {columns}; `id` can choose it"
                )));
            }
            let (path, unread) = (file.path.display(), table.columns.list(unread));
            notes.push(format!("{path}: not read: column {unread} (the file can also be `dataset.features` or `labels`)"));
        }
        let is_known = |row: Row| is_id(row.word(at));
        return table.for_each(notes, is_known, |row| visit(cells::id(row.get(at))?, row.line));
    };
    texts
        .iter()
        .try_for_each(|text| visit(cells::id(text.as_bytes())?, 0))
        .map_err(|e| file.error(e))
}

/// Adds the ids that a file lists. If their number is `expected`, that tells whether it has a header.
pub(super) fn ids(
    file: TableFile,
    column: &Option<Column>,
    expected: Option<usize>,
    ids: &mut Ids,
    notes: &mut Vec<String>,
) -> Result<Vec<Token>> {
    let file = TableFile { header: file.header.or(expected.map(|_| false)), ..file };
    let mut listed = Vec::new();
    for_each_id(
        file,
        column,
        (&|cell| ids.has_cell(cell), ids.has_marked()),
        notes,
        |name, line| {
            listed.push((name.to_string(), line));
            Ok(())
        },
    )?;
    let has_header = expected.is_some_and(|count| listed.len() == count + 1)
        && cells::integer(listed[0].0.as_bytes()).is_none();
    let add = |(text, line): &(String, u64)| {
        ids.add(
            cells::name(text.as_bytes()).map_err(|problem| file.error(problem))?,
            file.path,
            *line,
        )
    };
    listed.iter().skip(has_header.into()).map(add).collect()
}

pub(super) fn split(
    file: TableFile,
    column: &Option<Column>,
    nodes: &NodeSet,
    lookup: &Lookup,
    fold: &mut Fold,
    notes: &mut Vec<String>,
) -> Result<Vec<NodeId>> {
    if is_numpy(file.path) {
        let array = Array::open_either(file.path, "ids")?;
        if !array.is_text() {
            return array_nodes(&array, nodes, fold);
        }
    }
    let mut members = Vec::new();
    let is_id = |cell: &str| lookup.find(cell).is_some();
    for_each_id(file, column, (&is_id, lookup.has_marked()), notes, |name, _| {
        lookup.need(name).map(|node| members.push(node))
    })?;
    if members.is_empty() { Err(file.error("it lists no nodes")) } else { Ok(members) }
}

/// The nodes in a headerless table of ids.
pub(crate) fn table_nodes(path: &Path, nodes: &NodeSet) -> Result<Vec<NodeId>> {
    split(
        TableFile::bare(path),
        &None,
        nodes,
        &Lookup::new(nodes),
        &mut Fold::default(),
        &mut Vec::new(),
    )
}

/// The nodes in an array of their ids, or in a mask.
pub(crate) fn array_nodes(array: &Array, nodes: &NodeSet, fold: &mut Fold) -> Result<Vec<NodeId>> {
    let values = fold.values(array, nodes.count())?;
    // A list of more than two ids has more than two values.
    if !array.is_bool() && (values.len() <= 2 || values.iter().any(|&value| value >> 1 != 0)) {
        let lookup = Lookup::new(nodes);
        let node =
            |&id: &i64| lookup.need(Name::Integer(id)).map_err(|problem| array.error(problem));
        return values.iter().map(node).collect();
    }
    if values.len() != nodes.count() {
        return Err(array.wrong_shape(&format!("[{}] for a mask", nodes.count())));
    }
    let count_up = |ids: &[i64]| ids.windows(2).all(|pair| pair[0].checked_add(1) == Some(pair[1]));
    if nodes.names().is_some_and(|names| !names.as_integers().is_some_and(count_up)) {
        return Err(array.error(
            "a mask has no ids, and those of the nodes do not count up; list them instead",
        ));
    }
    Ok((0..).zip(values).filter(|&(_, flag)| flag == 1).map(|(row, _)| NodeId(row)).collect())
}

/// Reads a table or array of (source, target) pairs under the user's ids, in the file's order.
///
/// Columns are found as for edges, so headings may name the node types in either order. A
/// pair that names no node of `ends` is an error.
pub fn read_pairs(pairs: &EdgeTable, ends: [&NodeSet; 2]) -> Result<Vec<[NodeId; 2]>> {
    let (file, lookups) = (TableFile { key: "pairs", ..pairs.file()? }, ends.map(Lookup::new));
    let pair = |[u, v]: [Name; 2]| Ok::<_, Problem>([lookups[0].need(u)?, lookups[1].need(v)?]);
    if is_numpy(file.path) {
        let array = Array::open_either(file.path, "edge_index")?;
        let (ids, count) = (array.values::<i64>()?, EdgeArray::layout(&array)?.0);
        let places = |at| if array.shape[0] == 2 { [at, count + at] } else { [2 * at, 2 * at + 1] };
        let pairs = (0..count).map(|at| pair(places(at).map(|place| Name::Integer(ids[place]))));
        return pairs
            .collect::<Result<_, _>>()
            .map_err(|problem| Error::content(file.path, problem));
    }
    let is_id = |cell: &str| lookups[0].find(cell).is_some();
    let types = ends.map(NodeSet::name);
    let hints = Hints { types, ..Hints::new(pairs.source.iter().chain(&pairs.target), &is_id) };
    let table = Table::open(file, &hints.marked(lookups[0].has_marked()), &mut Vec::new())?;
    let given = [table.columns.find_if(&pairs.source)?, table.columns.find_if(&pairs.target)?];
    let ([source, target], mut found) =
        (end_columns(&table.columns, given, types, &[])?, Vec::new());
    let is_known = |row: Row| is_id(row.word(source));
    table.for_each(&mut Vec::new(), is_known, |row| {
        found.push(pair([cells::id(row.get(source))?, cells::id(row.get(target))?])?);
        Ok(())
    })?;
    Ok(found)
}
