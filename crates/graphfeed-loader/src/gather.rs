//! Features into batches.

use graphfeed_graph::{Features, Graph, NodeId, NodeType, Table, Values};
use graphfeed_sample::{Buffer, Matrix, Subgraph, View, product::Sparse};

use crate::{Error, Input, Result};

/// A row per node of each type, from the feature `name`.
pub(crate) fn rows(graph: &Graph, name: &str, subgraph: &Subgraph) -> Result<Input> {
    let of_type = |(index, set): (usize, &graphfeed_graph::NodeSet)| {
        let nodes = NodeId::rows(subgraph.nodes_of(NodeType(index)));
        match set.features().find(name) {
            Some(features) => Ok(Matrix::gather(&**features, nodes)?),
            None => Ok(Matrix::stale(nodes.len(), 0)),
        }
    };
    Ok(Input::Rows(graph.node_sets().iter().enumerate().map(of_type).collect::<Result<_>>()?))
}

/// `[x, Ax]` for the first block's destinations.
///
/// An f32 table is summed in place, so the outermost hop, which is most of a batch, is never copied.
pub(crate) fn aggregated(features: &dyn Features, subgraph: &Subgraph) -> Result<Matrix> {
    let (nodes, edges) = (NodeId::rows(subgraph.nodes()), subgraph.blocks()[0].edges());
    let (rows, width, loops) = (0..edges.destinations(), features.width(), edges.loop_weights());
    let mut joined = Matrix::stale(rows.len(), 2 * width);
    if let Some(Values::F32(values)) = features.as_table().map(Table::values) {
        let columns =
            Buffer::from_exact(edges.sources().iter().map(|source| nodes[source.index()]));
        let table = View::new(values, features.rows(), width, width);
        let sparse = Sparse { columns: &columns, ..edges.sparse() };
        sparse.join(rows, table, |row| nodes[row] as usize, loops, joined.values_mut());
    } else {
        let x = Matrix::gather(features, nodes)?;
        edges.sparse().join(rows, x.view(), |row| row, loops, joined.values_mut());
    }
    Ok(joined)
}

/// `[x, Ax]` for the first block's destinations, with `Ax` looked up in `aggregates`.
pub(crate) fn precomputed(
    features: &dyn Features,
    aggregates: &Table,
    subgraph: &Subgraph,
) -> Result<Matrix> {
    let nodes = &NodeId::rows(subgraph.nodes())[..subgraph.blocks()[0].edges().destinations()];
    let width = features.width();
    let mut joined = Matrix::stale(nodes.len(), 2 * width);
    for (start, half) in [(0, features), (width, aggregates)] {
        let half = Matrix::gather(half, nodes)?;
        for (out, row) in
            joined.values_mut().chunks_exact_mut(2 * width).zip(half.values().chunks_exact(width))
        {
            out[start..][..width].copy_from_slice(row);
        }
    }
    Ok(joined)
}

/// For each block and relation, a row per edge. A relation without the feature has no columns.
pub(crate) fn edge_rows(
    graph: &Graph,
    name: &str,
    subgraph: &Subgraph,
) -> Result<Vec<Vec<Matrix>>> {
    let of_relation =
        |(edges, relation): (&graphfeed_sample::LocalEdges, &graphfeed_graph::Relation)| {
            let Some(features) = relation.features().find(name) else {
                return Ok(Matrix::stale(edges.edges(), 0));
            };
            let invalid = |message: &str| Error::Invalid(message.into());
            let ids = edges
                .ids()
                .ok_or_else(|| invalid("edge features need a sampler made `with_edge_ids`"))?;
            let rows: Result<Vec<u32>, _> = ids.iter().map(|&id| id.try_into()).collect();
            let rows =
                rows.map_err(|_| invalid("edge features are limited to 2^32 edges a relation"))?;
            Ok(Matrix::gather(&**features, &rows)?)
        };
    let blocks = subgraph.blocks().iter();
    blocks
        .map(|block| block.relations.iter().zip(graph.relations()).map(of_relation).collect())
        .collect()
}
