//! Files that only list nodes: all of them, those of a split, or pairs.

use std::path::Path;

use graphfeed_graph::{Name, NodeId, NodeSet};

use super::{
    ends,
    graphs::{self, GraphIds},
};
use crate::{
    Column, EdgeTable, Error, NodeTable, Result,
    config::{Part, TableFile},
    file_names::{extension, is_numpy},
    ids::{Ids, Lookup, Token},
    json,
    npy::{Array, EdgeArray, Fold},
    reading::Reading,
    report::Role,
    text::{
        Columns, Hints, Table,
        cells::{self, Problem},
    },
};

/// Passes the ids in a table, an array or a JSON list to `visit`, each with its line or 0.
fn for_each_id(
    file: TableFile,
    hints: &Hints,
    reading: &mut Reading,
    mut visit: impl FnMut(Name, u64) -> Result<(), Problem>,
) -> Result<()> {
    let texts: Vec<String> = if is_numpy(file.path) {
        let array = Array::open_either(file.path, "ids")?;
        match array.is_text() {
            true => array.texts()?,
            false => array.vector::<i64>()?.iter().map(i64::to_string).collect(),
        }
    } else if extension(file.path) == "json" {
        json::read::<Vec<serde_json::Value>>(file.path)?.iter().map(json::text).collect()
    } else {
        let Table { mut columns, body } = Table::open(file, hints)?;
        let id = columns.ids(hints)?;
        let unread = columns.free();
        if hints.ids == [None] && !unread.is_empty() {
            // A column of flags or of names of splits would make every node a member.
            if file.key != "dataset.nodes" {
                let (all, option) =
                    (columns.list(0..columns.width), file.set(&[("id", &columns.spelt(id.at))]));
                return Err(columns.error(format!(
                    "a list of nodes has one column, not {all}; if every row is a member, name it, as in {option}"
                )));
            }
            note_unread(&columns, reading);
        }
        reading.record(body.for_each(&columns, |row| visit(id.read(row)?, row.line))?);
        return Ok(());
    };
    reading.record(file.report(texts.len()));
    let are_whole = texts.iter().all(|text| cells::whole(text).is_some());
    let read = if are_whole { cells::id } else { cells::text_id };
    texts.iter().try_for_each(|text| visit(read(text.as_bytes())?, 0)).map_err(|e| file.error(e))
}

/// Adds the ids that a file lists. If their number is `expected`, that tells whether it has a header.
pub(super) fn ids(
    file: TableFile,
    column: &Option<Column>,
    expected: Option<usize>,
    ids: &mut Ids,
    reading: &mut Reading,
) -> Result<Vec<Token>> {
    let file = TableFile { header: file.header.or(expected.map(|_| false)), ..file };
    let hints = Hints {
        ids: vec![column.as_ref()],
        has_id: &|id| ids.has(id),
        has_marked: ids.has_marked(),
        ..Hints::NONE
    };
    let mut listed = Vec::new();
    for_each_id(file, &hints, reading, |name, line| {
        listed.push((name.to_string(), line));
        Ok(())
    })?;
    let has_header = expected.is_some_and(|count| listed.len() == count + 1)
        && cells::integer(listed[0].0.as_bytes()).is_none();
    let listed = &listed[usize::from(has_header)..];
    let are_whole = has_header && listed.iter().all(|(text, _)| cells::whole(text).is_some());
    let add = |(text, line): &(String, u64)| {
        let number = if are_whole { cells::whole(text) } else { cells::integer(text.as_bytes()) };
        ids.add(number.map_or(Name::Text(text), Name::Integer), file.path, *line)
    };
    listed.iter().map(add).collect()
}

/// Adds the ids in a collection's table of nodes. Each row's graph comes too, if the table has them.
pub(super) fn ids_in_graphs(
    file: TableFile,
    part: &NodeTable,
    ids: &mut Ids,
    reading: &mut Reading,
) -> Result<(Vec<Token>, Option<GraphIds>)> {
    let hints = Hints {
        ids: vec![part.id.as_ref()],
        others: part.graph.iter().collect(),
        has_id: &|id| ids.has(id),
        ..Hints::NONE
    };
    let Table { mut columns, body } = Table::open(file, &hints)?;
    let graph = graphs::column(&part.graph, &mut columns, &reading.keys)?;
    let id = columns.ids(&hints)?;
    note_unread(&columns, reading);
    let (mut tokens, mut graphs) =
        (Vec::new(), GraphIds { has_node_ids: true, ..GraphIds::default() });
    reading.record(body.for_each(&columns, |row| {
        let add =
            |ids: &mut Ids, name| ids.add(name, file.path, row.line).map_err(|e| e.to_string());
        tokens.push(add(ids, id.read(row)?)?);
        if let Some(graph) = &graph {
            graphs.tokens.push(add(&mut graphs.names, graph.read(row)?)?);
        }
        Ok(())
    })?);
    Ok((tokens, graph.map(|_| graphs)))
}

fn note_unread(columns: &Columns, reading: &mut Reading) {
    if let unread @ [_, ..] = &columns.free()[..] {
        let (path, unread) = (columns.file.path.display(), columns.list(unread.iter().copied()));
        reading.notes.push(format!("{path}: not read: column {unread} (the file can also be `dataset.features` or `labels`)"));
    }
}

pub(super) fn split(
    file: TableFile,
    column: &Option<Column>,
    (nodes, lookup): (&NodeSet, &Lookup),
    reading: &mut Reading,
) -> Result<Vec<NodeId>> {
    if is_numpy(file.path) {
        let array = Array::open_either(file.path, "ids")?;
        if !array.is_text() {
            let members = array_nodes(&array, nodes, &mut reading.fold)?;
            reading.record(file.report(members.len()));
            return Ok(members);
        }
    }
    let has_id = &|id: Name| lookup.get(id).is_some();
    let hints = Hints {
        ids: vec![column.as_ref()],
        has_id,
        has_marked: lookup.has_marked(),
        ..Hints::NONE
    };
    let mut members = Vec::new();
    for_each_id(file, &hints, reading, |name, _| lookup.need(name).map(|node| members.push(node)))?;
    if members.is_empty() { Err(file.error("it lists no nodes")) } else { Ok(members) }
}

/// The nodes in a headerless table of ids.
pub(crate) fn table_nodes(path: &Path, nodes: &NodeSet) -> Result<Vec<NodeId>> {
    split(TableFile::bare(path), &None, (nodes, &Lookup::new(nodes)), &mut Reading::default())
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
    let hints = Hints {
        ids: vec![pairs.source.as_ref(), pairs.target.as_ref()],
        types: ends.map(NodeSet::name),
        has_id: &|id| lookups.iter().any(|lookup| lookup.get(id).is_some()),
        has_marked: lookups[0].has_marked(),
        ..Hints::NONE
    };
    let read = || {
        let Table { mut columns, body } = Table::open(file, &hints)?;
        let given = [columns.find_if(&pairs.source)?, columns.find_if(&pairs.target)?];
        let places = ends::find(&columns, given, hints.types)?;
        columns.assign([places[0]], Role::Source);
        columns.assign([places[1]], Role::Target);
        let ([source, target], mut found) =
            (places.map(|at| columns.id_column(at, None, &hints)), Vec::new());
        body.for_each(&columns, |row| {
            found.push(pair([source.read(row)?, target.read(row)?])?);
            Ok(())
        })?;
        Ok(found)
    };
    read().map_err(without_options)
}

/// No config describes a file of pairs, so a question about one is answered in the file.
fn without_options(mut error: Error) -> Error {
    if let Error::Content { problem, .. } = &mut error
        && let Some((before, _)) = problem.split_once("`--set ")
    {
        let question = before.rsplit_once(';').map_or(before, |(question, _)| question);
        *problem = format!(
            "{question}; save only the pairs, as CSV in UTF-8 under the header `source,target`"
        );
    }
    error
}
