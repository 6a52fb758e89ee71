//! Node types that come from a column of a table of all nodes.

use std::collections::{BTreeMap, HashMap};

use foldhash::fast::RandomState;

use graphfeed_graph::Name;

use super::{NodeTypes, edges::EdgeList};
use crate::{
    Column, Error, NodeTable, Result,
    ids::{Ids, Token},
    reading::Reading,
    report::Role,
    text::{Hints, Table, cells},
};

const MOST_TYPES: usize = 256;

/// Deals the nodes in `ids`, and the `tables` of edges among them, out to the types that `column` gives.
pub(super) fn deal(
    (part, column): (&NodeTable, &Column),
    mut ids: Ids,
    tables: Vec<EdgeList>,
    reading: &mut Reading,
) -> Result<(NodeTypes, Vec<EdgeList>)> {
    let file = reading.file(part, 0)?;
    let (has_id, has_marked) = (&|id: Name| ids.has(id), ids.has_marked());
    let hints = Hints {
        ids: vec![part.id.as_ref()],
        others: vec![column],
        has_id,
        has_marked,
        ..Hints::NONE
    };
    let Table { mut columns, body } = Table::open(file, &hints)?;
    let at = columns.find(column)?;
    columns.assign([at], Role::Type);
    let id = columns.ids(&hints)?;
    let mut members = BTreeMap::<String, Vec<Token>>::new();
    reading.record(body.for_each(&columns, |row| {
        let name = Some(cells::text(row.get(at))?).filter(|name| !name.is_empty());
        let token = ids.add(id.read(row)?, file.path, row.line).map_err(|e| e.to_string())?;
        members.entry(name.ok_or("the node has no type")?.into()).or_default().push(token);
        let is_few = members.len() <= MOST_TYPES;
        is_few.then_some(()).ok_or_else(|| {
            format!("there are more than {MOST_TYPES} types; is `type` the right column?")
        })
    })?);

    let (mut types, mut typed) = (NodeTypes::default(), HashMap::<_, _, RandomState>::default());
    for (name, tokens) in members {
        let of = types.add(&name);
        for token in tokens {
            let own = (of, types.0[of].add(ids.name(token), file.path, 0)?);
            if typed.insert(token, own).is_some_and(|earlier| earlier != own) {
                return Err(file.error(format!("node `{}` has two types", ids.name(token))));
            }
        }
    }
    let mut dealt = Vec::new();
    for table in tables {
        let mut lists = BTreeMap::new();
        for (edge, pair) in table.pairs().enumerate() {
            let [source, target] = pair.map(|token| {
                typed.get(&token).copied().ok_or_else(|| {
                    let (node, nodes) = (ids.name(token), file.path.display());
                    Error::content(
                        &table.path,
                        format!("node `{node}` has no type, as {nodes} lacks it"),
                    )
                })
            });
            let ((from, source), (to, target)) = (source?, target?);
            let list = lists.entry([from, to]).or_insert_with(|| {
                let words =
                    [types.name(from), types.name(to)].into_iter().chain(table.relation.as_deref());
                EdgeList {
                    relation: Some(Vec::from_iter(words).join("_")),
                    types: [from, to],
                    ..table.without_edges()
                }
            });
            list.push_like(&table, edge, [source, target]);
            if let Some(kinds) = &table.kinds {
                let kind =
                    list.kind_names.add(table.kind_names.name(kinds[edge]), &table.path, 0)?;
                list.kinds.get_or_insert_default().push(kind);
            }
        }
        dealt.extend(lists.into_values());
    }
    Ok((types, dealt))
}
