//! Lists of edges into the relations of a graph.

use graphfeed_graph::{
    EdgeSource, EdgeVisitor, Edges, Graph, GraphBuilder, INPUT_FEATURE, Names, Table,
};
use indexmap::{IndexMap, map::Entry};

use super::{NodeTypes, edges::EdgeList};
use crate::{
    Error, Result,
    file_names::{is_numpy, series, stem},
    ids::Numbering,
    limits,
    reading::Reading,
    units::Scale,
};

struct Pieces(Vec<[Vec<u32>; 2]>);

impl EdgeSource for Pieces {
    fn read(&self, visit: &mut EdgeVisitor) -> Result<()> {
        (self.0.iter())
            .try_for_each(|[from, to]| visit(bytemuck::cast_slice(from), bytemuck::cast_slice(to)))
    }
}

pub(super) fn add(
    mut builder: GraphBuilder,
    tables: Vec<EdgeList>,
    types: &NodeTypes,
    numberings: &[Numbering],
    reading: &mut Reading,
) -> Result<Graph> {
    let listed: usize = tables.iter().map(EdgeList::len).sum();
    check_size(&tables, numberings, listed)?;
    let has_kinds = tables.iter().any(|table| table.kinds.is_some());
    let lists = merged(tables, reading)?;
    let is_plain = lists.len() == 1 && !has_kinds && types.0.len() == 1;
    let undirected = is_plain && reading.undirected(false);
    reading.direction_is_open = is_plain && lists[0].times.is_none() && !is_numpy(&lists[0].path);
    for ((name, [from, to]), list) in lists {
        let name =
            if is_plain { list.relation.unwrap_or(GraphBuilder::PLAIN_EDGES.into()) } else { name };
        let mut edges = Edges::new(Pieces(list.ends)).undirected(undirected);
        if let Some(weights) = list.weights {
            edges = edges.with_weights(weights);
        }
        if let Some(times) = list.times {
            edges = edges.with_times(times);
        }
        if let (values, width @ 1..) = list.features {
            edges = edges.with_feature(INPUT_FEATURE, Table::new(values, width)?)?;
        }
        let added = builder.edges(types.name(from), &name, types.name(to), edges);
        builder = added.map_err(Error::in_file(&list.path))?;
    }
    let graph = builder.build();
    if undirected && graph.edges() != 2 * listed {
        reading.notes.push(format!(
            "the {listed} listed edges make {} with their reverses, once repeats are merged",
            graph.edges()
        ));
    }
    Ok(graph)
}

/// One list for each relation, by its name and node types.
fn merged(
    tables: Vec<EdgeList>,
    reading: &mut Reading,
) -> Result<IndexMap<(String, [usize; 2]), EdgeList>> {
    let (mut all, mut series_names) = (IndexMap::<_, EdgeList>::new(), IndexMap::new());
    let kinds = Vec::from_iter(tables.iter().map(|table| (table.types, series(&table.path))));
    for mut table in tables {
        // Between the same node types, only a file's name tells which of a run's relations it holds.
        let own_series = series(&table.path);
        let has_rival =
            kinds.iter().any(|(types, name)| *types == table.types && *name != own_series);
        table.kept_relation.take_if(|_| has_rival);
        let lists = if table.kinds.is_some() {
            by_kind(&table, reading)
        } else {
            let own = table.kept_relation.take().unwrap_or_else(|| stem(&table.path));
            let is_series = table.relation.is_none() && !reading.keys.first_release;
            let name = match is_series {
                true => series_names.entry((own_series, table.types)).or_insert(own).clone(),
                false => table.relation.clone().unwrap_or(own),
            };
            reading.files[table.report].relation = Some(name.clone());
            vec![(name, table)]
        };
        for (name, list) in lists {
            match all.entry((name, list.types)) {
                Entry::Vacant(entry) => _ = entry.insert(list),
                Entry::Occupied(entry) => append(entry.into_mut(), list)?,
            }
        }
    }
    Ok(all)
}

fn append(list: &mut EdgeList, more: EdgeList) -> Result<()> {
    let values = |list: &EdgeList| (list.weights.is_some(), list.times.is_some(), list.features.1);
    if values(list) != values(&more) {
        let problem = format!(
            "it belongs to the same relation as {}, so both need the same `weight`, `time` and \
             `features`, or each a `relation` of its own",
            list.path.display()
        );
        return Err(Error::content(more.path, problem));
    }
    list.ends.extend(more.ends);
    list.weights.iter_mut().zip(more.weights).for_each(|(all, more)| all.extend(more));
    list.times.iter_mut().zip(more.times).for_each(|(all, more)| all.extend(more));
    list.features.0.extend(more.features.0);
    Ok(())
}

/// Refuses columns of types that would make too many relations, before any is built.
fn check_size(tables: &[EdgeList], numberings: &[Numbering], edges: usize) -> Result<()> {
    /// Far more than a knowledge graph has, and few enough to search by name.
    const MAX_RELATIONS: usize = 1 << 13;
    let (nodes, mut ends) = (numberings.iter().map(|nodes| nodes.count).sum(), Vec::new());
    for table in tables.iter().filter(|table| table.kinds.is_some()) {
        let count = ends.len() + Numbering::new(&table.kind_names).count;
        if count > MAX_RELATIONS {
            let problem = format!("{count} types of edge are more than {MAX_RELATIONS}");
            let advice = "is `type` the right column?";
            return Err(Error::content(&table.path, format!("{problem}; {advice}")));
        }
        ends.resize(count, table.types.map(|of| numberings[of].count));
        limits::relations(&ends, nodes, edges).map_err(Error::in_file(&table.path))?;
    }
    Ok(())
}

/// One list for each value of the column of types.
fn by_kind(table: &EdgeList, reading: &mut Reading) -> Vec<(String, EdgeList)> {
    let kinds = Numbering::new(&table.kind_names);
    let start = |kind| {
        let name = Names::or_row(kinds.names.as_ref(), kind);
        let prefix = table.relation.as_ref().map_or(String::new(), |prefix| format!("{prefix}_"));
        (format!("{prefix}{name}"), table.without_edges())
    };
    let mut lists: Vec<_> = (0..kinds.count).map(start).collect();
    for (edge, (pair, &kind)) in table.pairs().zip(table.kinds.iter().flatten()).enumerate() {
        lists[kinds.row(kind) as usize].1.push_like(table, edge, pair);
    }
    // The relations of one file may count time in different units.
    for (name, list) in lists.iter().filter(|_| !table.has_dates) {
        reading
            .scales
            .extend(list.times.as_ref().and_then(|times| Scale::of_relation(name, times)));
    }
    lists
}
