//! Finds a subgraph's edges in the graph, whichever sampler drew them.

use std::{collections::HashMap, ops::Range};

use graphfeed_graph::{EDGE_ID_FEATURE, Graph, NodeId, Relation};

use crate::{Buffer, Error, LocalEdges, Result, Subgraph};

/// Whether a model could read more of a relation's edges than their ends.
pub(crate) fn has_edge_data(relation: &Relation) -> bool {
    relation.weights().is_some()
        || relation.features().iter().any(|(name, _)| name != EDGE_ID_FEATURE)
}

impl Subgraph {
    /// Gives [`positions`](LocalEdges::positions) to the edges of each relation that has weights or
    /// features. The subgraph must have passed [`check`](Self::check).
    ///
    /// The neighbour and graph samplers record them. For any other, a repeated edge stands for each of its
    /// visible copies in turn. An edge that `graph` lacks is an error.
    pub fn locate_edges(&mut self, graph: &Graph) -> Result<()> {
        let Self { nodes, blocks, visibility, .. } = self;
        for block in blocks {
            for (edges, relation) in block.relations.iter_mut().zip(graph.relations()) {
                if edges.positions.is_none() && has_edge_data(relation) {
                    let ends = [relation.source(), relation.destination()].map(|of| &*nodes[of.0]);
                    let times = visibility.times(relation.destination());
                    edges.positions = Some(positions_of(edges, relation, ends, times)?);
                }
            }
        }
        Ok(())
    }
}

fn positions_of(
    edges: &LocalEdges,
    relation: &Relation,
    [sources, destinations]: [&[NodeId]; 2],
    query_times: Option<&[f64]>,
) -> Result<Buffer<u64>> {
    let mut positions = Buffer::stale(edges.edges());
    // For each repeated edge of the row, its copies that have not had their turn.
    let mut unused = HashMap::<usize, Range<usize>>::new();
    for (row, range) in edges.ranges().enumerate() {
        let times = relation.times().zip(query_times);
        let is_visible = |&at: &usize| times.is_none_or(|(own, asked)| own[at] < asked[row]);
        unused.clear();
        for edge in range {
            let (from, to) = (sources[edges.sources()[edge].index()], destinations[row]);
            let mut copies = relation.incoming().find(to, from);
            let found = match copies.len() {
                0 | 1 => copies.next(),
                _ => {
                    let unused = unused.entry(copies.start).or_insert(copies.clone());
                    unused.find(is_visible).or_else(|| copies.find(is_visible))
                }
            };
            let lacking = || {
                Error::Invalid(format!(
                    "the sampler gave an edge from {from} to {to} that `{}` lacks, so it has no weight or features",
                    relation.name()
                ))
            };
            positions[edge] = found.ok_or_else(lacking)? as u64;
        }
    }
    Ok(positions)
}
