//! Sorts decoded rows into node types and relations.

use std::collections::BTreeMap;

use bytemuck::Pod;
use graphfeed_graph::{EDGE_ID_FEATURE, Edges, Graph, GraphBuilder, Names, Table, Values, memory};
use rayon::prelude::*;

use super::{
    header::{Element, Layout},
    records::{Cells, FeatureColumns, Kind, Piece, Record},
};
use crate::{Error, Result, limits};

/// A record's piece, and its index there.
type Place = (usize, usize);

struct Rows<'a> {
    pieces: &'a [Piece],
    layout: &'a Layout,
}

pub(super) fn graph(pieces: &[Piece], layout: &Layout, notes: &mut Vec<String>) -> Result<Graph> {
    let rows = Rows { pieces, layout };
    let (mut nodes, edges) = (rows.by_id(Kind::Node), rows.by_id(Kind::Edge));
    if let Some(id) = unusable_id(&nodes) {
        return Err(Error::Invalid(format!("the node id {id} is repeated, or stands for no node")));
    }
    if let Some(id) = unusable_id(&edges) {
        notes.push(format!("the edge id {id} is not unique, so queries number the edges afresh"));
    }
    if nodes.iter().any(|&(_, at)| rows.record(at).weight.is_some_and(|weight| weight != 1.0)) {
        notes.push("the nodes' weights are not read".into());
    }

    let type_of = |at| rows.record(at).type_number;
    nodes.par_sort_by_key(|&(_, at)| type_of(at));
    let (mut builder, mut directory) = (GraphBuilder::new(), Vec::with_capacity(nodes.len()));
    let mut counts = BTreeMap::new();
    for nodes in nodes.chunk_by(|a, b| type_of(a.1) == type_of(b.1)) {
        let number = type_of(nodes[0].1);
        let (name, names) = (number.to_string(), Names::integers(nodes.iter().map(|node| node.0)));
        builder = builder.nodes(&name, nodes.len())?.node_names(&name, names)?;
        let places: Vec<_> = nodes.iter().map(|node| node.1).collect();
        for (feature, table) in rows.features(Kind::Node, &places)? {
            builder = builder.node_feature(&name, &feature, table)?;
        }
        counts.insert(number, nodes.len());
        directory.extend(nodes.iter().zip(0u32..).map(|(node, row)| (node.0, (number, row))));
    }

    directory.par_sort_unstable();
    let resolve = |&(_, at): &(i64, Place)| {
        let &Record { id, source, destination, type_number, .. } = rows.record(at);
        let find = |node| {
            let found = directory.binary_search_by_key(&node, |entry| entry.0);
            found.map(|index| directory[index].1).map_err(|_| (id, node))
        };
        let ((from, source), (to, destination)) = (find(source)?, find(destination)?);
        Ok(([type_number, from, to], (source, destination), at))
    };
    let edges: Vec<Result<_, (i64, i64)>> = edges.par_iter().map(resolve).collect();
    let mut edges: Vec<_> = edges.into_iter().collect::<Result<_, _>>().map_err(|(id, node)| {
        Error::Invalid(format!("edge {id} names the node {node}, which no row describes"))
    })?;
    edges.par_sort_by_key(|edge| edge.0);
    let relations = edges.chunk_by(|a, b| a.0 == b.0).map(|edges| edges[0].0);
    let ends = Vec::from_iter(relations.map(|[_, from, to]| [counts[&from], counts[&to]]));
    limits::relations(&ends, directory.len(), edges.len())?;
    for edges in edges.chunk_by(|a, b| a.0 == b.0) {
        let [edge_type, from, to] = edges[0].0.map(|number| number.to_string());
        let places: Vec<_> = edges.iter().map(|edge| edge.2).collect();
        let records = || places.iter().map(|&at| rows.record(at));
        let ids: Vec<_> = records().map(|edge| edge.id).collect();
        let mut relation = Edges::from_pairs(edges.iter().map(|edge| edge.1))
            .with_weights(records().map(|edge| edge.weight.unwrap_or(1.0)).collect())
            .with_feature(EDGE_ID_FEATURE, Table::new(ids, 1)?)?;
        for (feature, table) in rows.features(Kind::Edge, &places)? {
            relation = relation.with_feature(&feature, table)?;
        }
        builder = builder.edges(&from, &format!("{from}:{edge_type}:{to}"), &to, relation)?;
    }
    Ok(builder.build())
}

/// An id that is repeated, or is the -1 that queries pad with.
fn unusable_id(sorted: &[(i64, Place)]) -> Option<i64> {
    let mut copies = sorted.chunk_by(|a, b| a.0 == b.0);
    copies.find(|copies| copies.len() > 1 || copies[0].0 == -1).map(|copies| copies[0].0)
}

impl Rows<'_> {
    fn record(&self, (piece, index): Place) -> &Record {
        &self.pieces[piece].records[index]
    }

    fn by_id(&self, kind: Kind) -> Vec<(i64, Place)> {
        let mut found = Vec::new();
        for (piece, Piece { records, .. }) in self.pieces.iter().enumerate() {
            let wanted = records.iter().enumerate().filter(|(_, record)| record.kind == kind);
            found.extend(wanted.map(|(index, record)| (record.id, (piece, index))));
        }
        found.par_sort_unstable();
        found
    }

    /// Each feature that any of these records has, with a row for each of them.
    fn features(&self, kind: Kind, places: &[Place]) -> Result<Vec<(String, Table)>> {
        let mut tables = Vec::new();
        for (number, column) in FeatureColumns::new(self.layout, kind).features {
            let (name, element) = &self.layout.columns[column];
            let table = match element {
                Element::Int32 | Element::Int64 => self.table(column, places, |c| &c.integers),
                _ => self.table(column, places, |cells| &cells.floats),
            };
            let table = table.map_err(|cause| Error::Invalid(format!("`{name}`: {cause}")))?;
            tables.extend(table.map(|table| (number.to_string(), table)));
        }
        Ok(tables)
    }

    /// A record without the feature gets zeros.
    fn table<T: Pod + Send + Sync>(
        &self,
        column: usize,
        places: &[Place],
        values: impl Fn(&Cells) -> &[T] + Sync,
    ) -> Result<Option<Table>>
    where
        Vec<T>: Into<Values>,
    {
        let array = |&(piece, index): &Place| {
            let cells = &self.pieces[piece].columns[column];
            let found = cells.arrays.binary_search_by_key(&index, |array| array.0);
            found.map_or(&[][..], |at| &values(cells)[cells.arrays[at].1.clone()])
        };
        let arrays: Vec<_> = places.par_iter().map(array).collect();
        let widths = arrays.iter().zip(places).map(|(array, &at)| (array.len(), at));
        let mut widths = widths.filter(|&(width, _)| width > 0);
        let Some((width, first)) = widths.next() else { return Ok(None) };
        if let Some((other, at)) = widths.find(|&(other, _)| other != width) {
            let [first, second] = [first, at].map(|at| self.record(at).id);
            return Err(Error::Invalid(format!(
                "id {first} has {width} values and id {second} has {other}, but one type needs one width"
            )));
        }
        let mut table = memory::try_zeroed(places.len().saturating_mul(width))?;
        let rows = table.par_chunks_mut(width).zip(arrays);
        rows.for_each(|(row, array)| row[..array.len()].copy_from_slice(array));
        Table::new(table, width).map(Some)
    }
}
