//! Queries about edges.

use graphfeed_graph::{NodeId, Relation};
use ndarray::{Array1, Array2, ArrayView2};
use rayon::prelude::*;

use super::{
    Queries,
    ids::{self, MERGED, number},
    try_map,
};
use crate::{NO_ID, Ragged, Result, error::ensure, shared::tables::zeroed_table};

impl Queries {
    /// All edges of a type or relation, ascending.
    ///
    /// Relations named `source:type:destination` share the edge type `type`.
    pub fn edges(&self, edge_type: &str) -> Result<Array1<i64>> {
        let graph = self.graph();
        let is_meant = |relation: &Relation| {
            [relation.name(), ids::edge_type(graph, relation)].contains(&edge_type)
        };
        if !graph.relations().iter().any(is_meant) {
            graph.relation(edge_type)?;
        }
        let mut ids = Vec::new();
        for (relation, first) in graph.relations().iter().zip(&self.edges.offsets) {
            let positions = 0..if is_meant(relation) { relation.incoming().edges() } else { 0 };
            ids.extend(
                positions.map(|position| self.edge_ids.id(first + number(relation, position))),
            );
        }
        ids.par_sort_unstable();
        ids.dedup();
        Ok(ids.into())
    }

    /// The source and destination of each edge, as `[edges, 2]`. An undirected edge gives the
    /// node with the lower row first.
    pub fn edge_ends(&self, edges: &[i64]) -> Result<Array2<i64>> {
        let graph = self.graph();
        let ends = try_map(edges, [NO_ID; 2], |&id| {
            let Some((index, number)) = self.find_edge(id)? else { return Ok([NO_ID; 2]) };
            let (relation, [from, to]) =
                (&graph.relations()[index], self.edges.ends(graph, index)[number]);
            let id = |node_type, row: NodeId| {
                self.node_ids.id(graph.node_set(node_type).offset() + row.index())
            };
            Ok([id(relation.source(), from), id(relation.destination(), to)])
        })?;
        zeroed_table(edges.len(), 2, |table| table.copy_from_slice(ends.as_flattened()))
    }

    /// For each row (source, destination) of `pairs`, the lowest id of an edge between them, or -1.
    pub fn edges_between(&self, pairs: ArrayView2<i64>) -> Result<Array1<i64>> {
        let lowest = |pair: &[i64; 2]| Ok(self.edges_of_pair(*pair)?.min().unwrap_or(NO_ID));
        Ok(try_map(&as_pairs(pairs)?, NO_ID, lowest)?.into())
    }

    /// For each row (source, destination) of `pairs`, all edges between them, ascending.
    pub fn all_edges_between(&self, pairs: ArrayView2<i64>) -> Result<Ragged> {
        let pairs = as_pairs(pairs)?;
        let counts = try_map(&pairs, 0, |&pair| Ok(self.edges_of_pair(pair)?.count()))?;
        Ragged::build(counts, |index, list| {
            let edges = self.edges_of_pair(pairs[index]).into_iter().flatten();
            list.iter_mut().zip(edges).for_each(|(slot, edge)| *slot = edge);
            list.sort_unstable();
        })
    }

    fn edges_of_pair(&self, [from, to]: [i64; 2]) -> Result<impl Iterator<Item = i64>> {
        let (from, to) = (self.find_node(from)?, self.find_node(to)?);
        let row = |node_type, node: NodeId| {
            let ids = self.forward.ids_of(node_type);
            ids.contains(&node.0).then(|| NodeId(node.0 - ids.start))
        };
        let relations = self.graph().relations().iter().zip(&self.edges.offsets);
        Ok(relations.flat_map(move |(relation, first)| {
            let rows = row(relation.source(), from).zip(row(relation.destination(), to));
            let positions = rows.map_or(0..0, |(from, to)| relation.incoming().find(to, from));
            positions.map(move |position| self.edge_ids.id(first + number(relation, position)))
        }))
    }

    /// An edge's relation, and its number there.
    pub(super) fn find_edge(&self, id: i64) -> Result<Option<(usize, usize)>> {
        let Some(overall) = self.edge_ids.find(id)? else { return Ok(None) };
        let index = self.edges.offsets.partition_point(|&first| first <= overall) - 1;
        let number = overall - self.edges.offsets[index];
        match self.edges.ends(self.graph(), index)[number] {
            MERGED => Err(self.edge_ids.unknown(id)),
            _ => Ok(Some((index, number))),
        }
    }
}

fn as_pairs(pairs: ArrayView2<i64>) -> Result<Vec<[i64; 2]>> {
    ensure!(pairs.ncols() == 2, "pairs must have the shape [pairs, 2], not {:?}", pairs.shape());
    Ok(pairs.rows().into_iter().map(|pair| [pair[0], pair[1]]).collect())
}
