//! Tables that hold many graphs, which a column tells apart.
//!
//! If every table has that column, a node is known by its graph and its id, so ids may start again
//! in each graph. Otherwise an id names one node, whose graph is what the tables with the column say.

use std::{collections::HashMap, path::Path};

use foldhash::fast::RandomState;
use graphfeed_graph::{Collection, Name, Names};

use super::{edges::EdgeList, rows::RowIds};
use crate::{
    Column, DatasetConfig, Error, Result,
    ids::{Ids, Numbering, Pending, Token},
    report::Role,
    text::{Columns, Hints, IdColumn, headings},
};

/// The graph of each row of one table.
#[derive(Default)]
pub(super) struct GraphIds {
    pub names: Ids,
    pub tokens: Vec<Token>,
    /// Whether the table has its own column of node ids, which may then start again in each graph.
    pub has_node_ids: bool,
}

impl GraphIds {
    pub fn absorb(&mut self, pending: Pending, path: &Path, lines: u64) -> Result<()> {
        self.tokens.extend(self.names.absorb(pending, path, lines)?);
        Ok(())
    }
}

/// A table's column of graph ids: its `own`, else one headed as another table's is, or as `graph_id`.
pub(super) fn column(
    own: &Option<Column>,
    columns: &mut Columns,
    keys: &DatasetConfig,
) -> Result<Option<IdColumn>> {
    let by_heading = || {
        let mut named = keys.graph_columns().filter(|column| matches!(column, Column::Name(_)));
        named.find_map(|column| columns.find(column).ok()).or(columns.headed(headings::GRAPH))
    };
    let at = columns.find_if(own)?.or_else(|| keys.has_graphs().then(by_heading)?);
    columns.assign(at, Role::Graph);
    Ok(at.map(|at| columns.id_column(at, None, &Hints::NONE)))
}

/// The graphs that tables of edges name, which tell a later table's header from its rows.
pub(super) fn named_by(tables: &[EdgeList]) -> Result<Ids> {
    let mut all = Ids::default();
    for table in tables {
        let Some(GraphIds { names, .. }) = &table.graphs else { continue };
        for token in names.tokens().iter() {
            all.add(names.name(token), &table.path, 0)?;
        }
    }
    Ok(all)
}

/// The nodes that one file names, each with its graph if the file says.
struct Mentions<'a> {
    path: &'a Path,
    nodes: Vec<(&'a mut Token, usize)>,
    graphs: Option<&'a GraphIds>,
}

impl<'a> Mentions<'a> {
    fn of_edges(table: &'a mut EdgeList) -> Self {
        let pairs = table.ends.iter_mut().flat_map(|[from, to]| from.iter_mut().zip(to));
        let mut nodes =
            Vec::from_iter(pairs.zip(0..).flat_map(|((u, v), row)| [(u, row), (v, row)]));
        nodes.extend(table.alone.iter_mut().zip(nodes.len() / 2..));
        Self { path: &table.path, nodes, graphs: table.graphs.as_ref() }
    }

    fn of_rows(rows: &'a mut RowIds) -> Self {
        let nodes = rows.tokens.iter_mut().flatten().zip(0..).collect();
        Self { path: &rows.path, nodes, graphs: rows.graphs.as_ref() }
    }
}

/// Replaces `ids`, and each token in the tables, by numbers that run through one graph after another.
/// Returns the graphs, and what to call each node.
pub(super) fn regroup<'a>(
    ids: &mut Ids,
    edges: &'a mut [EdgeList],
    others: impl Iterator<Item = &'a mut RowIds>,
) -> Result<(Collection, Names)> {
    let mut files = Vec::from_iter(
        edges.iter_mut().map(Mentions::of_edges).chain(others.map(Mentions::of_rows)),
    );
    let mut graph_ids = Ids::default();
    let mut graphs = Vec::new();
    for Mentions { path, graphs: own, .. } in &files {
        let names =
            own.iter().flat_map(|own| own.tokens.iter().map(|&token| own.names.name(token)));
        graphs.push(names.map(|name| graph_ids.add(name, path, 0)).collect::<Result<Vec<_>>>()?);
    }
    if graphs.iter().all(Vec::is_empty) {
        return Err(Error::Invalid(
            "no table says which graph a node is in; name the column of graph ids with \
             `dataset.edges.graph`, `dataset.features.graph` or `dataset.nodes.graph`"
                .into(),
        ));
    }
    graph_ids.check_unmixed()?;
    let without = files.iter().find(|file| !file.graphs.is_some_and(|own| own.has_node_ids));
    let owners =
        without.map(|file| owners(&files, &graphs, [ids, &graph_ids], file.path)).transpose()?;

    let (by_graph, by_id) = (Numbering::new(&graph_ids), Numbering::new(ids));
    let key = |node: Token, row: usize, graphs: &[Token]| {
        let graph = owners.as_ref().map_or_else(|| graphs[row], |owners| owners[&node]);
        [by_graph.row(graph), by_id.row(node)]
    };
    let mut nodes = Vec::new();
    for (file, graphs) in files.iter().zip(&graphs) {
        nodes.extend(file.nodes.iter().map(|(node, row)| key(**node, *row, graphs)));
    }
    nodes.sort_unstable();
    nodes.dedup();

    let mut numbers = Ids::default();
    for (file, graphs) in files.iter_mut().zip(&graphs) {
        for (node, row) in &mut file.nodes {
            let key = key(**node, *row, graphs);
            let number = nodes.partition_point(|other| *other < key);
            **node = numbers.add(Name::Integer(number as i64), file.path, 0)?;
        }
    }
    *ids = numbers;
    let names = Names::texts(nodes.iter().map(|&[graph, node]| {
        let id = Names::or_row(by_id.names.as_ref(), node as usize);
        match owners {
            Some(_) => id.to_string(),
            None => format!("{}/{id}", Names::or_row(by_graph.names.as_ref(), graph as usize)),
        }
    }));
    let collection = Collection::from_sizes(nodes.chunk_by(|a, b| a[0] == b[0]).map(<[_]>::len))?;
    match by_graph.names.clone() {
        Some(graph_names) => Ok((collection.with_names(graph_names)?, names)),
        None => Ok((collection, names)),
    }
}

/// The one graph of each id. It must have one, as the file `without` names nodes by id alone.
fn owners(
    files: &[Mentions],
    graphs: &[Vec<Token>],
    [ids, graph_ids]: [&Ids; 2],
    without: &Path,
) -> Result<HashMap<Token, Token, RandomState>> {
    let mut owners = HashMap::default();
    for (file, graphs) in files.iter().zip(graphs).filter(|(_, graphs)| !graphs.is_empty()) {
        for (node, row) in &file.nodes {
            let (first, own) = (*owners.entry(**node).or_insert(graphs[*row]), graphs[*row]);
            if first != own {
                let (node, [first, own]) =
                    (ids.name(**node), [first, own].map(|g| graph_ids.name(g)));
                return Err(Error::content(
                    without,
                    format!(
                        "the id `{node}` is in the graphs `{first}` and `{own}`, so this file too \
                         needs a column of node ids, and one of graph ids that its `graph` key names"
                    ),
                ));
            }
        }
    }
    for file in files {
        if let Some((node, _)) = file.nodes.iter().find(|(node, _)| !owners.contains_key(*node)) {
            let node = ids.name(**node);
            return Err(Error::content(
                file.path,
                format!(
                    "no table says which graph the node `{node}` is in; this file's `graph` key can name a column that does"
                ),
            ));
        }
    }
    Ok(owners)
}
