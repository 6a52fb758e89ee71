//! GraphSAGE's `NAME-G.json`, with its id map, class map and features.

use std::path::Path;

use graphfeed_graph::{Dataset, Edges, GraphBuilder, Names, NodeId, Splits};
use serde::Deserialize;
use serde_json::Value;

use super::{extension, stem};
use crate::{
    DatasetConfig, Error, FeatureTable, LabelTable, Lookup, Result,
    json::{self, PerNode},
    reading::Reading,
    tables,
    text::cells,
};

/// networkx's node-link form.
#[derive(Deserialize)]
struct Network {
    #[serde(default)]
    directed: bool,
    nodes: Vec<Node>,
    links: Option<Vec<Link>>,
    /// What networkx calls the links from version 3.4 on.
    edges: Option<Vec<Link>>,
}

#[derive(Deserialize)]
struct Node {
    id: Value,
    val: Option<bool>,
    test: Option<bool>,
}

#[derive(Deserialize)]
struct Link {
    source: Value,
    target: Value,
}

pub(super) fn is_graph_file(path: &Path) -> bool {
    stem(path).ends_with("-g") && extension(path) == "json"
}

pub(super) fn read(path: &Path, reading: &mut Reading) -> Result<Dataset> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let prefix = name.rsplit_once('-').unwrap_or_default().0;
    let beside = |end: &str| path.with_file_name(format!("{prefix}-{end}"));
    let (names, network) = (names(&beside("id_map.json"))?, json::read::<Network>(path)?);
    let named = |graph: GraphBuilder| graph.node_names(GraphBuilder::PLAIN_NODES, names.clone());
    let unlinked = named(GraphBuilder::plain(names.len(), Edges::from_pairs([]))?)?.build();
    let lookup = Lookup::new(&unlinked.node_sets()[0]);
    let by_id = |id: &Value| lookup.find(&json::text(id));

    let (mut listed, mut splits) = (Vec::new(), [const { Vec::new() }; 3]);
    for Node { id, val, test } in &network.nodes {
        let unknown = || Error::content(path, format!("node {id} is not in the id map"));
        let node = by_id(id).ok_or_else(unknown)?;
        listed.push(node);
        if let Some((val, test)) = val.zip(*test) {
            splits[if test { 2 } else { val.into() }].push(node);
        }
    }
    // networkx 1 names an edge's ends by their place in the list of nodes, later versions by id.
    let by_place = |place: &Value| {
        listed.get(place.as_u64()? as usize).copied().filter(|_| network.links.is_some())
    };
    let links = network.links.as_ref().or(network.edges.as_ref());
    let links = links.ok_or_else(|| Error::content(path, "it has neither `links` nor `edges`"))?;
    let ends = |find: &dyn Fn(&Value) -> Option<NodeId>| -> Option<(Vec<_>, Vec<_>)> {
        links.iter().map(|link| find(&link.source).zip(find(&link.target))).collect()
    };
    let ends = match (ends(&by_place), ends(&by_id)) {
        (Some(one), Some(other)) if one != other => {
            Err("`links` may name nodes by id or by place; if by id, rename that key to `edges`")
        }
        (one, other) => one.or(other).ok_or("a link names a node that is not listed"),
    };
    let edges = Edges::new(ends.map_err(|problem| Error::content(path, problem))?);
    let graph = named(reading.plain(names.len(), edges, !network.directed)?)?.build();

    let mut parts = DatasetConfig::default();
    parts.labels.0.push(LabelTable::from(beside("class_map.json")));
    parts
        .features
        .0
        .extend(Some(beside("feats.npy")).filter(|f| f.exists()).map(FeatureTable::from));
    let [train, val, test] = splits.map(Into::into);
    let dataset = tables::extend(Dataset::new(graph), &parts, reading)?;
    dataset.with_splits(Splits { train, val, test }).map_err(Error::in_file(path))
}

/// The ids in the order of their rows.
fn names(path: &Path) -> Result<Names> {
    let PerNode::<usize> { ids, values } = json::read(path)?;
    let mut rows = Vec::from_iter(values.into_iter().zip(ids.unwrap_or_default()));
    rows.sort_unstable();
    if rows.is_empty() || rows.iter().enumerate().any(|(index, (row, _))| index != *row) {
        return Err(Error::content(path, "it must map the ids to the rows 0, 1, 2 and so on"));
    }
    let numbers = rows.iter().map(|(_, id)| cells::integer(id.as_bytes()));
    Ok(match numbers.collect::<Option<Vec<_>>>() {
        Some(numbers) => Names::integers(numbers),
        None => Names::texts(rows.iter().map(|(_, id)| id)),
    })
}
