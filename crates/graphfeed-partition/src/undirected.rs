use graphfeed_graph::{Graph, NodeId, Relation};
use metis::Idx;

use crate::{Error, Result};

/// A graph as METIS needs it: symmetric and without loops. Any other input corrupts its heap.
///
/// An edge's weight is the number of directed edges between its ends, so the weight of a cut is the
/// number of the graph's own edges in it.
pub(crate) struct Undirected {
    pub offsets: Vec<Idx>,
    pub neighbors: Vec<Idx>,
    pub weights: Vec<Idx>,
}

impl Undirected {
    pub fn new(graph: &Graph) -> Result<Self> {
        check_size(graph.nodes(), graph.edges())?;
        // Not `outgoing()`, which would stay in memory with the graph.
        let reverse = |relation: &Relation| match relation.is_symmetric() {
            true => relation.incoming().clone(),
            false => relation.incoming().transposed(),
        };
        let both_ways = graph.relations().iter().flat_map(|relation| {
            let (from, to) = (relation.source(), relation.destination());
            [(to, relation.incoming().clone(), from), (from, reverse(relation), to)]
        });
        let mut adjacencies = vec![Vec::new(); graph.node_sets().len()];
        for (own, rows, other) in both_ways {
            adjacencies[own.0].push((rows, graph.node_set(other).offset()));
        }

        let mut merged = Self { offsets: vec![0], neighbors: Vec::new(), weights: Vec::new() };
        let mut ends = Vec::new();
        for (set, adjacencies) in graph.node_sets().iter().zip(&adjacencies) {
            for row in 0..set.count() {
                ends.clear();
                for (rows, offset) in adjacencies {
                    let others = rows.neighbors(NodeId(row as u32));
                    ends.extend(others.iter().map(|other| (offset + other.index()) as Idx));
                }
                merged.push_row((set.offset() + row) as Idx, &mut ends);
            }
        }
        Ok(merged)
    }

    fn push_row(&mut self, node: Idx, ends: &mut [Idx]) {
        // The stable sort merges runs that are already sorted.
        ends.sort();
        for copies in ends.chunk_by(Idx::eq).filter(|copies| copies[0] != node) {
            self.neighbors.push(copies[0]);
            self.weights.push(copies.len() as Idx);
        }
        self.offsets.push(self.neighbors.len() as Idx);
    }

    pub fn nodes(&self) -> usize {
        self.offsets.len() - 1
    }

    /// A node's neighbours, each with the weight of the edge to it.
    pub fn edges(&self, node: usize) -> impl Iterator<Item = (usize, Idx)> {
        let row = self.offsets[node] as usize..self.offsets[node + 1] as usize;
        row.map(|edge| (self.neighbors[edge] as usize, self.weights[edge]))
    }
}

/// METIS counts in `i32`, and sums the weights of both directions of every edge.
fn check_size(nodes: usize, edges: usize) -> Result<()> {
    Error::check_limit("nodes", nodes, Idx::MAX as usize - 1)?;
    Error::check_limit("edges", edges, Idx::MAX as usize / 2)
}

#[cfg(test)]
mod tests {
    use super::check_size;

    #[test]
    fn counts_past_metis_integers_are_refused() {
        assert!(check_size((1 << 31) - 2, (1 << 30) - 1).is_ok());
        for (nodes, edges) in [((1 << 31) - 1, 0), (9, 1 << 30), (9, (1 << 32) + 1)] {
            assert!(check_size(nodes, edges).unwrap_err().to_string().contains("the limit is"));
        }
    }
}
