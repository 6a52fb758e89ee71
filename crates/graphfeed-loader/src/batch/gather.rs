//! Features into batches.

use std::{ops::Range, sync::Arc};

use graphfeed_graph::{Features, Graph, NodeId, NodeType, Table};
use graphfeed_kernels::product::{Product, Sparse};
use graphfeed_sample::{Buffer, Matrix, Subgraph};

use crate::{Error, Input, Precision, Result};

/// For each node type, its rows, if it has any.
pub(crate) type Tables = Vec<Option<Arc<dyn Features>>>;

pub(crate) fn tables_of(graph: &Graph, feature: &str) -> Tables {
    graph.node_features(feature).map(Option::<&_>::cloned).collect()
}

/// A row per node of each type, from that type's table. A type without one has no columns.
pub(crate) fn rows(
    tables: &[Option<Arc<dyn Features>>],
    subgraph: &Subgraph,
    precision: Precision,
) -> Result<Input> {
    let of_type = |(index, table): (usize, &Option<Arc<dyn Features>>)| {
        let nodes = NodeId::rows(subgraph.nodes_of(NodeType(index)));
        Ok(match table {
            Some(x) if let Some(table) = x.as_table() => {
                let fill = |rows: Range<usize>, out: &mut [f32]| match subgraph.graphs() {
                    Some(_) => table.gather_runs(&nodes[rows], out),
                    None => x.gather(&nodes[rows], out),
                };
                Matrix::written([nodes.len(), x.width()], precision, fill)?
            }
            Some(x) => Matrix::gather(&**x, nodes)?.into_precision(precision),
            None => Matrix::stale(nodes.len(), 0),
        })
    };
    Ok(Input::Rows(tables.iter().enumerate().map(of_type).collect::<Result<_>>()?))
}

/// `[x, Ax]` for the first block's destinations.
///
/// A table of f32 or bf16 is summed in place, so the outermost hop, which is most of a batch, is
/// never copied.
pub(crate) fn aggregated(
    features: &dyn Features,
    subgraph: &Subgraph,
    precision: Precision,
) -> Result<Input> {
    let (nodes, edges) = (NodeId::rows(subgraph.nodes()), subgraph.blocks()[0].edges());
    let (rows, width) = (edges.destinations(), features.width());
    let join = |product: Product, own: &dyn Fn(usize) -> usize| {
        Matrix::written([rows, 2 * width], precision, |rows, out| {
            product.join(rows, own, edges.loop_weights(), out);
            Ok::<_, Error>(())
        })
    };
    let joined = if let Some(table) = features.as_table().and_then(Table::operand) {
        join(edges.sparse().times_rows(table, nodes), &|row| nodes[row] as usize)?
    } else if let Some(paging) = features.paging()
        && let most_rows = paging.budget.rows_at_once(width)
        && nodes.len() > most_rows
    {
        let mut joined = Matrix::stale(rows, 2 * width);
        join_in_turns(features, subgraph, most_rows, joined.values_mut())?;
        joined.into_precision(precision)
    } else {
        let x = Matrix::gather(features, nodes)?;
        join(edges.sparse().times_in_place(x.view()), &|row| row)?
    };
    Ok(Input::Aggregated(joined))
}

/// Takes as many destinations at a time as need about `most_rows` rows. Each sum is still made in
/// one go, so it rounds as it does in memory.
fn join_in_turns(
    features: &dyn Features,
    subgraph: &Subgraph,
    most_rows: usize,
    out: &mut [f32],
) -> Result<()> {
    const ABSENT: u32 = u32::MAX;
    let (nodes, edges) = (NodeId::rows(subgraph.nodes()), subgraph.blocks()[0].edges());
    let (mut places, mut columns) = (vec![ABSENT; nodes.len()], Buffer::stale(edges.edges()));
    let (mut x, mut needed, mut start) = (Matrix::default(), Vec::new(), 0);
    for row in 0..edges.destinations() {
        let mut place_of = |local: usize| {
            if places[local] == ABSENT {
                places[local] = needed.len() as u32;
                needed.push(local);
            }
            places[local]
        };
        place_of(row);
        edges.range(row).for_each(|edge| columns[edge] = place_of(edges.sources()[edge].index()));
        let is_last = row + 1 == edges.destinations();
        if is_last || needed.len() + 1 + edges.range(row + 1).len() > most_rows {
            let width = features.width();
            if x.shape()[0] < needed.len() {
                x = Matrix::stale(most_rows.max(needed.len()), width);
            }
            let ids: Vec<_> = needed.iter().map(|&local| nodes[local]).collect();
            features.gather(&ids, &mut x.values_mut()[..ids.len() * width])?;
            let sparse = Sparse { columns: &columns[..edges.range(row).end], ..edges.sparse() };
            let (own, out) = (|row: usize| places[row] as usize, &mut out[start * 2 * width..]);
            sparse.times_in_place(x.view()).join(start..row + 1, own, edges.loop_weights(), out);
            needed.drain(..).for_each(|local| places[local] = ABSENT);
            start = row + 1;
        }
    }
    Ok(())
}

/// `[x, Ax]` for the first block's destinations, with `Ax` looked up in `aggregates`.
pub(crate) fn precomputed(
    features: &dyn Features,
    aggregates: &dyn Features,
    subgraph: &Subgraph,
) -> Result<Input> {
    let nodes = &NodeId::rows(subgraph.nodes())[..subgraph.blocks()[0].edges().destinations()];
    let width = features.width();
    let mut joined = Matrix::stale(nodes.len(), 2 * width);
    for (start, half) in [(0, features), (width, aggregates)] {
        let (half, outs) = (Matrix::gather(half, nodes)?, joined.values_mut());
        for (out, row) in outs.chunks_exact_mut(2 * width).zip(half.values().chunks_exact(width)) {
            out[start..][..width].copy_from_slice(row);
        }
    }
    Ok(Input::Aggregated(joined))
}
