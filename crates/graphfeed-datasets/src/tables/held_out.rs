//! A file of links that are held out, laid out as a file of edges is.

use std::collections::{HashMap, HashSet};

use graphfeed_graph::{Graph, NodeId, Relation};

use super::{NodeTypes, edges};
use crate::{
    DatasetConfig, EdgeTable, Error, Result,
    config::{Part, TableFile},
    file_names::{series, stem},
    ids::Lookup,
    reading::Reading,
    report::FileReport,
};

/// The links of some relations in a file.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct HeldOutLinks {
    /// Each source and destination that the graph has, in the file's order.
    pub pairs: Vec<[NodeId; 2]>,
    /// The relation of each, as its place among those that were asked for.
    pub relations: Vec<u32>,
    /// The time of each, if the file has times.
    pub times: Option<Vec<f64>>,
    /// How many links name a node that the graph lacks or, if several relations were asked for, another relation.
    pub unknown: usize,
}

/// Reads links of `relations`, as the graph's own `files` were read by the keys of `config`. Panics
/// if there is no relation. They must all join the same node types.
///
/// A `file` that names neither end takes from those the keys that it lacks. Questions name its `key`.
pub fn read_held_out(
    (key, file): (&str, &EdgeTable),
    (config, files): (&DatasetConfig, &[FileReport]),
    graph: &Graph,
    relations: &[&Relation],
) -> Result<HeldOutLinks> {
    let (mut table, relation) = (file.clone(), relations[0]);
    if let Some(layout) = layout_of(config, relation.name())
        && file.source.is_none()
        && file.target.is_none()
    {
        table.inherit(EdgeTable { features: None, ..layout.clone() });
    }
    let edges = || files.iter().filter(|report| report.role == "edges");
    let kept = edges().find(|report| report.relation.as_deref() == Some(relation.name()));
    let sets = [relation.source(), relation.destination()].map(|of| graph.node_set(of));
    [table.source_type, table.target_type] = sets.map(|set| Some(set.name().into()));
    let (mut types, lookups) = (NodeTypes::default(), sets.map(Lookup::new));
    let source = TableFile {
        key,
        text_ids: config.text_ids,
        kept: kept.or(edges().next().filter(|_| edges().count() == 1)),
        is_held_out: true,
        ..table.file()?
    };
    let list = edges::read(source, &table, &lookups, &mut types, &mut Reading::default())?;

    let prefix = table.relation.map_or(String::new(), |prefix| prefix + "_");
    let places: HashMap<_, _> = relations.iter().map(|edges| edges.name()).zip(0..).collect();
    let has_several = relations.len() > 1;
    if has_several && list.kinds.is_none() {
        let problem = format!(
            "several relations are predicted, so name the column of each link's own as `{key}.type`"
        );
        return Err(Error::content(&list.path, problem));
    }
    let (mut found, mut times) = (HeldOutLinks::default(), Vec::new());
    for (at, tokens) in list.pairs().enumerate() {
        let name = |kinds: &Vec<_>| format!("{prefix}{}", list.kind_names.name(kinds[at]));
        let place = list.kinds.as_ref().map_or(Some(&0), |kinds| places.get(&*name(kinds)));
        let ends = [0, 1].map(|end| lookups[end].get(types.0[list.types[end]].name(tokens[end])));
        match (place, ends) {
            (Some(&place), [Some(source), Some(target)]) => {
                found.pairs.push([source, target]);
                found.relations.push(place);
                times.extend(list.times.as_ref().map(|times| times[at]));
            }
            _ => found.unknown += usize::from(place.is_some() || has_several),
        }
    }
    Ok(HeldOutLinks { times: list.times.is_some().then_some(times), ..found })
}

/// The table of edges that a relation came from.
fn layout_of<'a>(config: &'a DatasetConfig, relation: &str) -> Option<&'a EdgeTable> {
    let tables = &config.edges.0;
    let name = |table: &EdgeTable| table.relation.clone().or(table.path.as_deref().map(stem));
    let named = tables.iter().find(|table| name(table).as_deref() == Some(relation));
    let is_one =
        tables.iter().map(|table| table.path.as_deref().map(series)).collect::<HashSet<_>>().len()
            == 1;
    named.or(tables.iter().find(|table| table.r#type.is_some() || is_one))
}
