//! A data set from the user's own tables, joined by id.
//!
//! The nodes are all that any table names, so no row is lost. What one table has and another lacks
//! is counted in the notes.

pub(crate) mod categories;
mod classes;
mod clock;
mod edges;
mod ends;
mod feature_table;
mod features;
mod graphs;
mod held_out;
mod join;
mod label_table;
mod labels;
mod lists;
mod number_rows;
mod relations;
mod rows;
mod split_column;
pub(crate) mod times;
mod typing;

pub use clock::parse_time;
use graphfeed_graph::{Dataset, Graph, GraphBuilder, INPUT_FEATURE, Name, Names, Splits};
pub use held_out::{HeldOutLinks, read_held_out};
use indexmap::IndexMap;
use join::NodeFiles;
pub use lists::read_pairs;
pub(crate) use lists::{array_nodes, table_nodes};

use crate::{
    DatasetConfig, Error, FeatureTable, Result,
    config::{Part, TableFile},
    file_names::series,
    ids::{Ids, Lookup, Numbering, lookalikes},
    reading::Reading,
    text::cells::is_missing,
};

/// The ids of each node type, in the order in which the config names the types.
#[derive(Default)]
struct NodeTypes(IndexMap<String, Ids>);

impl NodeTypes {
    fn add(&mut self, name: &str) -> usize {
        let entry = self.0.entry(name.into());
        let index = entry.index();
        entry.or_default();
        index
    }

    /// The type that a file's `node_type` names, which may be unset if there is only one.
    fn find(&self, name: &Option<String>, key: &str) -> Result<usize> {
        let found = match name {
            Some(name) => self.0.get_index_of(name),
            None => (self.0.len() == 1).then_some(0),
        };
        found.ok_or_else(|| {
            let known = Vec::from_iter(self.0.keys().map(String::as_str)).join(", ");
            Error::Invalid(format!("`{key}.node_type` must be one of: {known}"))
        })
    }

    fn name(&self, index: usize) -> &str {
        self.0.get_index(index).map_or("", |(name, _)| name)
    }
}

/// Reads the edges, nodes, features, labels and splits that `config` names.
pub(crate) fn read(config: &DatasetConfig, reading: &mut Reading) -> Result<Dataset> {
    let mut types = NodeTypes::default();
    let mut tables = Vec::new();
    for (index, part) in config.edges.0.iter().enumerate() {
        let file = reading.file(part, index)?;
        // The files of one relation are read alike.
        let is_sibling = |table: &&edges::EdgeList| {
            table.relation == part.relation
                && (part.relation.is_some() || series(&table.path) == series(file.path))
        };
        let sibling =
            tables.iter().find(is_sibling).map(|table| reading.files[table.report].clone());
        let file = TableFile { kept: file.kept.or(sibling.as_ref()), ..file };
        tables.push(edges::read(file, part, &[], &mut types, reading)?);
    }
    let typing = config.nodes.0.iter().find_map(|part| Some((part, part.r#type.as_ref()?)));
    let is_collection = reading.keys.has_graphs();
    if is_collection
        && (typing.is_some() || types.0.len() > 1 || tables.iter().any(|t| t.kinds.is_some()))
    {
        return Err(Error::Invalid(
            "a collection of graphs has one type of node and one of edge; give the types as \
             `dataset.features.categorical` and `dataset.edges.categorical`"
                .into(),
        ));
    }
    if let Some(typing) = typing {
        let is_alone = config.nodes.0.len() == 1
            && config.edges.0.iter().all(|part| part.source_type.is_none());
        let (Some((_, ids)), true) = (types.0.pop(), is_alone && types.0.is_empty()) else {
            return Err(Error::Invalid(
                "with `dataset.nodes.type`, one table lists all nodes, and edges name no node types".into(),
            ));
        };
        (types, tables) = typing::deal(typing, ids, tables, reading)?;
        let (graph, _) = build(&types, tables, &NodeFiles::default(), None, reading)?;
        // One table may describe the nodes of all types, so each file is joined to the finished graph.
        return extend(Dataset::about(graph, types.name(0))?, config, reading);
    }
    let linked: Vec<_> = types.0.values().map(|ids| ids.tokens().clone()).collect();
    let graph_ids = is_collection.then(|| graphs::named_by(&tables)).transpose()?;
    let mut files = NodeFiles::read(config, &mut types, graph_ids, reading)?;
    files.give_ids(&mut types, &mut reading.notes)?;
    files.check_overlap(&types, &linked, &mut reading.notes)?;
    if !config.text_ids {
        types.0.values().try_for_each(Ids::check_unmixed)?;
    }

    let regroup = || graphs::regroup(&mut types.0[0], &mut tables, files.all_mut());
    let (collection, names) = is_collection.then(regroup).transpose()?.unzip();

    let (graph, numberings) = build(&types, tables, &files, names, reading)?;
    let dataset = match collection {
        Some(collection) => Dataset::of_graphs(graph, collection),
        None => Dataset::about(graph, types.name(files.target().unwrap_or(0))),
    }?;
    let node_of = |node_type: usize, token| Some(numberings[node_type].row(token));
    with_splits(files.attach(dataset, node_of, reading)?, config, reading)
}

/// The graph of all ids, and the row that each has in it. A collection's nodes have other `names` than their ids.
fn build(
    types: &NodeTypes,
    mut tables: Vec<edges::EdgeList>,
    files: &NodeFiles,
    names: Option<Names>,
    reading: &mut Reading,
) -> Result<(Graph, Vec<Numbering>)> {
    let mut numberings: Vec<_> = types.0.values().map(Numbering::new).collect();
    if names.is_some() {
        numberings[0].names = names;
    }
    let mut builder = GraphBuilder::new();
    for (name, numbering) in types.0.keys().zip(&numberings) {
        builder = builder.nodes(name, numbering.count)?;
        if let Some(names) = &numbering.names {
            reading.notes.extend(lookalikes(names, "nodes"));
            let word = names.iter().find(|id| matches!(id, Name::Text(text) if is_missing(text)));
            reading.notes.extend(word.map(|word| {
                format!("`{word}` counts as a node; if it marks a missing id, list it in `dataset.edges.missing`")
            }));
            builder = builder.distinct_node_names(name, names.clone())?;
        }
    }
    let listed = files.listed(&numberings);
    for table in &mut tables {
        table.renumber(&numberings);
        reading.notes.extend(table.unknown_nodes(&listed, &numberings));
    }
    Ok((relations::add(builder, tables, types, &numberings, reading)?, numberings))
}

/// Joins the features, labels and splits that `config` names to a graph from elsewhere.
pub(crate) fn extend(
    mut base: Dataset,
    config: &DatasetConfig,
    reading: &mut Reading,
) -> Result<Dataset> {
    let config = &mut config.clone();
    config.nodes.0.retain(|part| part.r#type.is_none());
    // Whatever files they came from, the graph's features are now an array.
    reading.columns.values_mut().for_each(|columns| columns.positions = None);
    for keys in config.features.0.extract_if(.., |part| part.path.is_none()) {
        base = choose_columns(base, &keys, reading)?;
    }
    if config.features.is_empty() && config.labels.is_empty() {
        return with_splits(base, config, reading);
    }
    reading.is_checked = false;
    let graph = base.graph().clone();
    let mut types = NodeTypes::default();
    graph.node_sets().iter().for_each(|set| _ = types.add(set.name()));
    let files =
        NodeFiles::read(config, &mut types, base.collection().map(|_| Ids::default()), reading)?;
    let base = match files.labelled_type() {
        Some(target) if target != base.target().0 => {
            Dataset::about(graph.clone(), types.name(target))?
        }
        _ => base,
    };
    let lookups: Vec<_> = graph.node_sets().iter().map(Lookup::new).collect();
    let node_of = |of: usize, token| lookups[of].get(types.0[of].name(token)).map(|node| node.0);
    with_splits(files.attach(base, node_of, reading)?, config, reading)
}

/// Applies keys without a `path` to the features that a graph has.
fn choose_columns(base: Dataset, keys: &FeatureTable, reading: &mut Reading) -> Result<Dataset> {
    let FeatureTable { columns, skip, allow, node_type, .. } = keys.clone();
    let chooses = columns.is_some() || skip.is_some();
    let of = node_type.as_ref().map_or(Ok(base.target()), |name| base.graph().node_type(name))?;
    let is_choice = *keys == FeatureTable { columns, skip, allow, node_type, ..Default::default() };
    let own = base.graph().node_set(of).features().find(INPUT_FEATURE).filter(|_| is_choice);
    let own = own.ok_or_else(|| Error::Invalid("`dataset.features` has no `path`".into()))?;
    let chosen = reading.columns.entry(of.0).or_default().choose(keys, own.clone())?;
    if chooses && !reading.feature_names.is_empty() {
        let headings = reading.columns.values().flat_map(|columns| &columns.headings);
        reading.feature_names = headings.flatten().cloned().collect();
        reading.feature_names.dedup();
    }
    base.with_features_of(of, chosen)
}

fn with_splits(dataset: Dataset, config: &DatasetConfig, reading: &mut Reading) -> Result<Dataset> {
    if config.splits().iter().all(|parts| parts.is_empty()) {
        return split_column::attach(dataset, config, reading);
    }
    let nodes = dataset.examples();
    let lookup = Lookup::new(nodes);
    let mut splits = [const { Vec::new() }; 3];
    let keys = ["dataset.train", "dataset.val", "dataset.test"];
    for ((split, parts), key) in splits.iter_mut().zip(config.splits()).zip(keys) {
        for (index, part) in parts.0.iter().enumerate() {
            let file = reading.complete(TableFile { key, ..part.file()? }, index);
            split.extend(lists::split(file, &part.id, (nodes, &lookup), reading)?);
        }
    }
    let [train, val, test] = splits.map(Into::into);
    dataset.with_splits(Splits { train, val, test })
}
