//! A file of links that are held out, laid out as a file of edges is.

use graphfeed_graph::{Graph, NodeId, Relation};

use super::{NodeTypes, edges};
use crate::{DatasetConfig, EdgeTable, Result, formats::stem, ids::Lookup, reading::Reading};

/// The links of one relation in a file.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct HeldOutLinks {
    /// Each source and destination that the graph has, in the file's order.
    pub pairs: Vec<[NodeId; 2]>,
    /// The time of each, if the file has times.
    pub times: Option<Vec<f64>>,
    /// How many links name a node that the graph lacks.
    pub unknown: usize,
}

/// Reads links of `relation`. A `file` with only a path takes the keys that `config` has for its edges.
pub fn read_held_out(
    file: &EdgeTable,
    config: &DatasetConfig,
    graph: &Graph,
    relation: &Relation,
) -> Result<HeldOutLinks> {
    let is_bare = *file == EdgeTable { path: file.path.clone(), ..EdgeTable::default() };
    let layout = layout_of(config, relation.name()).filter(|_| is_bare).unwrap_or(file);
    let sets = [relation.source(), relation.destination()].map(|of| graph.node_set(of));
    let [source_type, target_type] = sets.map(|set| Some(set.name().into()));
    let table = EdgeTable { path: file.path.clone(), source_type, target_type, ..layout.clone() };
    let mut types = NodeTypes::default();
    let list = edges::read(&table, true, &mut types, &mut Reading::default())?;

    let prefix = table.relation.map_or(String::new(), |prefix| prefix + "_");
    let is_wanted = |at: usize| {
        let kind = |kinds: &Vec<_>| format!("{prefix}{}", list.kind_names.name(kinds[at]));
        list.kinds.as_ref().is_none_or(|kinds| kind(kinds) == relation.name())
    };
    let lookups = sets.map(Lookup::new);
    let (mut found, mut times) = (HeldOutLinks::default(), Vec::new());
    for (at, tokens) in list.pairs().enumerate().filter(|&(at, _)| is_wanted(at)) {
        match [0, 1].map(|end| lookups[end].get(types.0[list.types[end]].name(tokens[end]))) {
            [Some(source), Some(target)] => {
                found.pairs.push([source, target]);
                times.extend(list.times.as_ref().map(|times| times[at]));
            }
            _ => found.unknown += 1,
        }
    }
    Ok(HeldOutLinks { times: list.times.is_some().then_some(times), ..found })
}

/// The table of edges that a relation came from.
fn layout_of<'a>(config: &'a DatasetConfig, relation: &str) -> Option<&'a EdgeTable> {
    let tables = &config.edges.0;
    let name = |table: &EdgeTable| table.relation.clone().or(table.path.as_deref().map(stem));
    let named = tables.iter().find(|table| name(table).as_deref() == Some(relation));
    named.or(tables.iter().find(|table| table.r#type.is_some() || tables.len() == 1))
}
