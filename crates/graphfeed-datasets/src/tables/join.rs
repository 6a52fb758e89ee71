//! The files that describe nodes, and how their rows are matched with a graph's.

use graphfeed_graph::{Collection, Dataset, Name, NodeId, NodeSet, NodeType, Splits};

use super::{
    NodeTypes,
    features::{self, FeatureFile},
    labels::{self, LabelFile},
    lists,
    rows::RowIds,
};
use crate::{
    DatasetConfig, Error, NodeTable, Result,
    features::{Gaps, NO_ROW, joined},
    file_names::is_table,
    ids::{Ids, Lookup, Numbering, Token, TokenSet},
    limits,
    reading::Reading,
    text::cells,
};

#[derive(Default)]
pub(super) struct NodeFiles {
    lists: Vec<RowIds>,
    features: Vec<FeatureFile>,
    labels: Option<LabelFile>,
    /// If the labels are those of a collection's graphs, the ids in their file.
    graph_ids: Option<Ids>,
}

impl NodeFiles {
    /// For a collection, `graph_ids` are those known so far.
    pub fn read(
        config: &DatasetConfig,
        types: &mut NodeTypes,
        graph_ids: Option<Ids>,
        reading: &mut Reading,
    ) -> Result<Self> {
        let mut files = Self { graph_ids, ..Self::default() };
        for (index, part) in config.nodes.0.iter().enumerate() {
            files.lists.push(node_list((index, part), types, reading)?);
        }
        match &config.labels.0[..] {
            [] => {}
            [part] => {
                let of = types.find(&part.node_type, "dataset.labels")?;
                if part.graph.is_some() && files.graph_ids.is_none() {
                    let problem = "`dataset.labels.graph` is set, but the data is one graph";
                    return Err(Error::Invalid(problem.into()));
                }
                let ids = files.graph_ids.as_mut().unwrap_or(&mut types.0[of]);
                files.labels = labels::read(part, config, of, ids, reading)?;
            }
            _ => return Err(Error::Invalid("`dataset.labels` must be one file".into())),
        }
        if !config.features.is_empty() {
            reading.feature_names.clear();
        }
        for (index, part) in config.features.0.iter().enumerate() {
            let of = types.find(&part.node_type, "dataset.features")?;
            if files.features.iter().any(|file| file.rows.node_type == of) {
                return Err(reading
                    .file(part, index)?
                    .error("a node type takes its features from one file"));
            }
            let labels = files.labels.as_ref().map(|file| &file.place);
            files.features.push(features::read(
                (index, part),
                of,
                &mut types.0[of],
                labels,
                reading,
            )?);
        }
        Ok(files)
    }

    fn all(&self) -> impl Iterator<Item = &RowIds> {
        let features = self.features.iter().map(|file| &file.rows);
        let labels = self.labels.iter().filter(|_| self.graph_ids.is_none());
        self.lists.iter().chain(features).chain(labels.map(|file| &file.rows))
    }

    /// The rows of each file that describes nodes.
    pub fn all_mut(&mut self) -> impl Iterator<Item = &mut RowIds> {
        let features = self.features.iter_mut().map(|file| &mut file.rows);
        let labels = self.labels.as_mut().filter(|_| self.graph_ids.is_none());
        self.lists.iter_mut().chain(features).chain(labels.map(|file| &mut file.rows))
    }

    pub fn labelled_type(&self) -> Option<usize> {
        self.labels.as_ref().map(|file| file.rows.node_type)
    }

    /// The type with labels, or else the first with features.
    pub fn target(&self) -> Option<usize> {
        self.labelled_type().or(self.features.first().map(|file| file.rows.node_type))
    }

    /// Gives ids to the rows that have none, where the other files show what they must be.
    pub fn give_ids(&mut self, types: &mut NodeTypes, notes: &mut Vec<String>) -> Result<()> {
        for rows in self.all_mut() {
            if rows.tokens.is_none() {
                let ids = &mut types.0[rows.node_type];
                let first = rows.first_id(ids)?;
                if first != 0 {
                    notes.push(format!("{}: the first row is node {first}", rows.path.display()));
                }
                rows.count_from(first, ids)?;
            }
        }
        Ok(())
    }

    /// Counts each file's nodes that no edge names. If that is all of them, the join is wrong.
    pub fn check_overlap(
        &self,
        types: &NodeTypes,
        linked: &[TokenSet],
        notes: &mut Vec<String>,
    ) -> Result<()> {
        for rows in self.all() {
            let (Some(tokens), Some(linked)) = (&rows.tokens, linked.get(rows.node_type)) else {
                continue;
            };
            let shown =
                |token| cells::shown(types.0[rows.node_type].name(token).to_string().as_bytes());
            let mut apart = tokens.iter().filter(|&&token| !linked.has(token));
            let Some(example) = apart.next().map(|&token| shown(token)) else { continue };
            let count = apart.count() + 1;
            if let Some(other) = linked.iter().next().filter(|_| count == tokens.len()) {
                return Err(no_overlap(
                    rows,
                    &format!("{example}, while edges have ids like {}", shown(other)),
                ));
            }
            let path = rows.path.display();
            notes.push(format!("{path}: {count} of its nodes are in no edge, such as {example}"));
        }
        Ok(())
    }

    /// For each type that any file describes, which of its nodes are in one.
    pub fn listed(&self, numberings: &[Numbering]) -> Vec<Option<Vec<bool>>> {
        let mut listed = vec![None; numberings.len()];
        for rows in self.all() {
            let numbering = &numberings[rows.node_type];
            let listed = listed[rows.node_type].get_or_insert_with(|| vec![false; numbering.count]);
            rows.tokens
                .iter()
                .flatten()
                .for_each(|&token| listed[numbering.row(token) as usize] = true);
        }
        listed
    }

    /// Gives `dataset` the features and labels. `node_of` finds a token of a type among its nodes.
    pub fn attach(
        self,
        mut dataset: Dataset,
        node_of: impl Fn(usize, Token) -> Option<u32>,
        reading: &mut Reading,
    ) -> Result<Dataset> {
        let Reading { notes, gaps: all_gaps, .. } = reading;
        let graph = dataset.graph().clone();
        let mut join = |rows: &RowIds, lack: &str| {
            let nodes = graph.node_set(NodeType(rows.node_type));
            rows_by_node(rows, nodes, |token| node_of(rows.node_type, token), lack, notes)
        };
        for FeatureFile { rows, features, gaps } in self.features {
            let (node_type, row_of) =
                (rows.node_type, join(&rows, "have no features, and get zeros")?);
            all_gaps.extend(gaps.map(|gaps| Gaps { node_type, row_of: row_of.clone(), ..gaps }));
            dataset = dataset.with_features_of(NodeType(node_type), joined(features, row_of)?)?;
        }
        if let Some(LabelFile { rows, labels, sides, .. }) = self.labels {
            let lack = "have no row, and so no label";
            let row_of: Vec<NodeId> = bytemuck::cast_vec(match &self.graph_ids {
                Some(ids) => rows_by_graph(&rows, dataset.examples(), ids, lack, notes),
                None => join(&rows, lack),
            }?);
            if labels.is_multi() || labels.numbers().is_some() {
                let shape = [row_of.len(), labels.width()];
                limits::grid("pairs of node and class", shape, row_of.len())
                    .map_err(|e| rows.error(e))?;
            }
            dataset = dataset.with_labels(labels.selected(&row_of))?;
            if let Some(sides) = sides {
                let [train, val, test] = [0, 1, 2].map(|side| {
                    let is_on_it = |node: &NodeId| {
                        sides.get(row_of[node.index()].index()) == Some(&Some(side))
                    };
                    dataset.labelled((0..row_of.len() as u32).map(NodeId).filter(is_on_it)).into()
                });
                dataset = dataset.with_splits(Splits { train, val, test })?;
            }
        }
        Ok(dataset)
    }
}

fn no_overlap(rows: &RowIds, example: &str) -> Error {
    let advice = match rows.key {
        "dataset.nodes" => String::new(),
        key => format!(", or `{key}.first_id` if rows have no ids"),
    };
    rows.error(format!(
        "none of its ids is in the graph: it has ids like {example}; set `{}.id` to their column{advice}",
        rows.key
    ))
}

/// As [`rows_by_node`], for a file about a collection's `graphs` that names them by `ids`.
fn rows_by_graph(
    rows: &RowIds,
    graphs: &NodeSet,
    ids: &Ids,
    lack: &str,
    notes: &mut Vec<String>,
) -> Result<Vec<u32>> {
    let count_up =
        |ids: &[i64]| ids.array_windows().all(|&[id, next]| id.checked_add(1) == Some(next));
    if rows.tokens.is_none()
        && graphs.names().is_some_and(|ids| !ids.as_integers().is_some_and(count_up))
    {
        return Err(rows.error(
            "its rows have no ids, and those of the graphs do not count up; set \
             `dataset.labels.ids` to a file that lists them",
        ));
    }
    let lookup = Lookup::new(graphs);
    rows_by_node(rows, graphs, |token| Some(lookup.get(ids.name(token))?.0), lack, notes)
}

/// Each node's row in a file, or [`NO_ROW`].
fn rows_by_node(
    rows: &RowIds,
    nodes: &NodeSet,
    node_of: impl Fn(Token) -> Option<u32>,
    lack: &str,
    notes: &mut Vec<String>,
) -> Result<Vec<u32>> {
    let (count, path) = (nodes.count(), rows.path.display());
    let [what, whole] =
        if nodes.name() == Collection::NAME { ["graph", "data"] } else { ["node", "graph"] };
    let Some(tokens) = &rows.tokens else {
        if rows.count != count {
            return Err(
                rows.error(format!("it has {} rows without ids, for {count} {what}s", rows.count))
            );
        }
        return Ok((0..count as u32).collect());
    };
    let (mut row_of, mut unknown) = (vec![NO_ROW; count], 0);
    for (row, &token) in (0..).zip(tokens) {
        let Some(node) = node_of(token) else {
            unknown += 1;
            continue;
        };
        if std::mem::replace(&mut row_of[node as usize], row) != NO_ROW {
            return Err(
                rows.error(format!("{what} `{}` has two rows", nodes.name_of(NodeId(node))))
            );
        }
    }
    if unknown == tokens.len() && unknown > 0 {
        return Err(no_overlap(rows, "those of another graph"));
    }
    if unknown > 0 {
        notes.push(format!(
            "{path}: {unknown} rows name {what}s that the {whole} lacks, and are left out"
        ));
    }
    if let Some(node) = row_of.iter().position(|&row| row == NO_ROW) {
        let (missing, example) =
            (count + unknown - tokens.len(), nodes.name_of(NodeId(node as u32)));
        notes.push(format!("{path}: {missing} of {count} {what}s {lack}, such as `{example}`"));
    }
    Ok(row_of)
}

fn node_list(
    (index, part): (usize, &NodeTable),
    types: &mut NodeTypes,
    reading: &mut Reading,
) -> Result<RowIds> {
    const KEY: &str = "dataset.nodes";
    let node_type = match &part.node_type {
        Some(name) => types.add(name),
        None => types.find(&None, KEY)?,
    };
    let ids = &mut types.0[node_type];
    let path = part.path.clone().unwrap_or_else(|| format!("{KEY}.count").into());
    let mut rows = RowIds { path, key: KEY, node_type, count: 0, tokens: None, graphs: None };
    match (part.count, &part.path) {
        (Some(count), None) => {
            rows.count =
                limits::nodes(count as u64, ids.tokens().len()).map_err(|e| rows.error(e))?;
            let range = Name::Integer(0)..Name::Integer(count as i64);
            let mut outside =
                ids.tokens().iter().map(|token| ids.name(token)).filter(|id| !range.contains(id));
            if let Some(id) = outside.next() {
                let more = outside.count() + 1;
                return Err(rows.error(format!(
                    "edges name {more} nodes that are not below {count}, such as `{id}`"
                )));
            }
            drop(outside);
            rows.count_from(0, ids)?;
        }
        (None, path) if reading.keys.has_graphs() && path.as_deref().is_some_and(is_table) => {
            let (tokens, graphs) =
                lists::ids_in_graphs(reading.file(part, index)?, part, ids, reading)?;
            (rows.tokens, rows.graphs) = (Some(tokens), graphs);
        }
        (None, _) => {
            rows.tokens =
                Some(lists::ids(reading.file(part, index)?, &part.id, None, ids, reading)?)
        }
        _ => return Err(rows.error("set a list of nodes or their `count`, not both")),
    }
    Ok(rows)
}
