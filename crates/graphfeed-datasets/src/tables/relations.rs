//! Lists of edges into the relations of a graph.

use graphfeed_graph::{EdgeSource, EdgeVisitor, Edges, Graph, GraphBuilder, Names};

use super::{NodeTypes, Scale, edges::EdgeList};
use crate::{
    Error, Result,
    formats::{is_numpy, stem},
    ids::Numbering,
    limits,
    reading::Reading,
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
    let is_plain = matches!(&tables[..], [only] if only.kinds.is_none()) && types.0.len() == 1;
    let undirected = is_plain && reading.undirected(false);
    reading.direction_is_open = is_plain && tables[0].times.is_none() && !is_numpy(&tables[0].path);
    let listed: usize = tables.iter().map(EdgeList::len).sum();
    check_size(&tables, numberings, listed)?;
    for table in tables {
        let (path, [from, to]) = (table.path.clone(), table.types);
        let may_mix_units = table.kinds.is_some() && !table.has_dates;
        let lists = if table.kinds.is_some() { by_kind(&table) } else { vec![table] };
        for list in lists {
            let unnamed = || if is_plain { GraphBuilder::PLAIN_EDGES.into() } else { stem(&path) };
            let name = list.relation.unwrap_or_else(unnamed);
            let mut edges = Edges::new(Pieces(list.ends)).undirected(undirected);
            if let Some(weights) = list.weights {
                edges = edges.with_weights(weights);
            }
            if let Some(times) = list.times {
                if may_mix_units {
                    reading.scales.extend(Scale::of_relation(&name, &times));
                }
                edges = edges.with_times(times);
            }
            let added = builder.edges(types.name(from), &name, types.name(to), edges);
            builder = added.map_err(Error::in_file(&path))?;
        }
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
fn by_kind(table: &EdgeList) -> Vec<EdgeList> {
    let kinds = Numbering::new(&table.kind_names);
    let start = |kind| {
        let name = Names::or_row(kinds.names.as_ref(), kind);
        let prefix = table.relation.as_ref().map_or(String::new(), |prefix| format!("{prefix}_"));
        let relation = Some(format!("{prefix}{name}"));
        EdgeList { relation, ends: vec![Default::default()], ..EdgeList::default() }
    };
    let mut lists: Vec<_> = (0..kinds.count).map(start).collect();
    for (edge, (pair, &kind)) in table.pairs().zip(table.kinds.iter().flatten()).enumerate() {
        let list = &mut lists[kinds.row(kind) as usize];
        list.ends[0].iter_mut().zip(pair).for_each(|(end, node)| end.push(node));
        if let Some(weights) = &table.weights {
            list.weights.get_or_insert_default().push(weights[edge]);
        }
        if let Some(times) = &table.times {
            list.times.get_or_insert_default().push(times[edge]);
        }
    }
    lists
}
