//! The edges between a set of nodes.

use graphfeed_graph::{Graph, NodeId, memory};

use crate::{Buffer, LocalEdges, Result, Scratch, local_edges::check_edge_count};

const PREFETCH_ROWS: usize = 4;
/// Enough of a row to start the processor's own prefetcher on the rest.
const PREFETCH_NEIGHBORS: usize = 96;

/// A bit for each node. Most edges leave a batch, and bits reject them from the near caches.
#[derive(Default)]
pub(crate) struct Members(Vec<u64>);

impl Members {
    /// Runs `scan` with exactly `nodes` as members.
    pub fn with<T>(
        &mut self,
        graph_nodes: usize,
        nodes: &[NodeId],
        scan: impl FnOnce(&Self) -> T,
    ) -> T {
        self.0.resize(graph_nodes.div_ceil(64), 0);
        nodes.iter().for_each(|node| self.0[node.index() / 64] |= 1 << (node.0 % 64));
        let result = scan(self);
        nodes.iter().for_each(|node| self.0[node.index() / 64] = 0);
        result
    }

    /// Writes `first + index` of each member in `candidates` to `hits` from `count` on; returns the
    /// new count. `hits` only ever grows, since the loop writes ahead rather than branch.
    #[inline]
    pub fn filter(
        &self,
        candidates: &[NodeId],
        first: u64,
        hits: &mut Vec<u64>,
        count: usize,
    ) -> usize {
        if hits.len() < count + candidates.len() {
            hits.resize(count + candidates.len(), 0);
        }
        let (bits, hits, mut found) = (&self.0[..], &mut hits[count..], 0);
        for (position, node) in (first..first + candidates.len() as u64).zip(candidates) {
            hits[found] = position;
            found += (bits[node.index() / 64] >> (node.0 % 64)) as usize & 1;
        }
        count + found
    }
}

impl Scratch {
    /// All edges of a plain graph between the distinct `nodes`, which are numbered in their order.
    pub fn induced_edges(&mut self, graph: &Graph, nodes: &[NodeId]) -> Result<LocalEdges> {
        Ok(self.induced_with_positions(graph, nodes)?.0)
    }

    /// Also returns each edge's position in the graph.
    pub(crate) fn induced_with_positions(
        &mut self,
        graph: &Graph,
        nodes: &[NodeId],
    ) -> Result<(LocalEdges, &[u64])> {
        let csr = graph.plain()?.incoming();
        let (starts, neighbors) = (csr.offsets(), csr.all_neighbors());
        self.restart(graph);
        let Self { numberings, members, positions } = self;
        numberings[0].insert_distinct("member", nodes)?;

        let row = |node: &NodeId| starts[node.index()] as usize..starts[node.index() + 1] as usize;
        let rows: Vec<_> = nodes.iter().map(row).collect();
        let mut offsets = Buffer::filled(nodes.len() + 1, 0);
        let edges = members.with(csr.rows(), nodes, |members| {
            let mut edges = 0;
            for (index, (row, end)) in rows.iter().zip(&mut offsets[1..]).enumerate() {
                if let Some(ahead) = rows.get(index + PREFETCH_ROWS) {
                    memory::prefetch_all(
                        &neighbors[ahead.start..][..ahead.len().min(PREFETCH_NEIGHBORS)],
                    );
                }
                edges = members.filter(&neighbors[row.clone()], row.start as u64, positions, edges);
                *end = edges as u32;
            }
            edges
        });
        check_edge_count(edges)?;
        let positions = &positions[..edges];
        let sources =
            positions.iter().map(|&position| numberings[0].row(neighbors[position as usize]));
        Ok((LocalEdges::trusted(offsets, Buffer::from_exact(sources), nodes.len()), positions))
    }
}
