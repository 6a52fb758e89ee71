//! The edges between a set of nodes.

use std::ops::Range;

use graphfeed_graph::{Csr, Graph, NodeId, Relation, memory};

use crate::{
    Block, Buffer, Coverage, LocalEdges, Result, Scratch, Subgraph, error::ensure,
    local_edges::check_edge_count,
};

const PREFETCH_ROWS: usize = 8;
/// Hits are read while their rows are in the cache, but not after every row, which mispredicts.
const HITS_TOGETHER: usize = 12;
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
        self.0.resize(graph_nodes.div_ceil(64).max(self.0.len()), 0);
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

/// How the members' rows are read.
pub(crate) struct Scan<'a, T> {
    /// For each node, how much of its row's start counts; by default all of it.
    pub lengths: Option<&'a [u32]>,
    /// A value for each position. Those of the edges found are prefetched.
    pub soon_read: &'a [T],
}

impl Scan<'_, ()> {
    const ALL: Self = Self { lengths: None, soon_read: &[] };
}

impl Scratch {
    /// All edges of a plain graph between the distinct `nodes`, which are numbered in their order.
    pub fn induced_edges(&mut self, graph: &Graph, nodes: &[NodeId]) -> Result<LocalEdges> {
        Ok(self.induced_with_positions(graph, nodes, Scan::ALL)?.0)
    }

    /// All edges between the distinct `nodes` of each type, as a subgraph for every layer.
    pub fn induced(&mut self, graph: &Graph, nodes: Vec<Buffer<NodeId>>) -> Result<Subgraph> {
        let types = graph.node_sets().len();
        ensure!(nodes.len() == types, "a subgraph has {} node types, not {types}", nodes.len());
        self.restart(graph);
        for (numbering, nodes) in self.numberings.iter_mut().zip(&nodes) {
            numbering.insert_distinct("member", nodes)?;
        }
        let relations =
            graph.relations().iter().map(|edges| Ok(self.between_members(edges, Scan::ALL)?.0));
        let relations = relations.collect::<Result<_>>()?;
        let destinations = nodes.iter().map(|nodes| nodes.len()).collect();
        Ok(Subgraph::new(nodes, vec![Block { destinations, relations }], Coverage::Induced))
    }

    /// As [`induced_edges`](Self::induced_edges), with each edge's position in the graph.
    pub(crate) fn induced_with_positions<T>(
        &mut self,
        graph: &Graph,
        nodes: &[NodeId],
        scan: Scan<T>,
    ) -> Result<(LocalEdges, &[u64])> {
        let relation = graph.plain()?;
        self.restart(graph);
        self.numberings[0].insert_distinct("member", nodes)?;
        self.between_members(relation, scan)
    }

    /// A relation's edges between the nodes that have been numbered, with their positions.
    fn between_members<T>(
        &mut self,
        relation: &Relation,
        scan: Scan<T>,
    ) -> Result<(LocalEdges, &[u64])> {
        let csr = relation.incoming();
        let neighbors = csr.all_neighbors();
        let Self { numberings, members, positions } = self;
        let (senders, nodes) =
            (&numberings[relation.source().0], numberings[relation.destination().0].nodes());

        let (mut rows, mut sources) = (rows_of(csr, nodes), Vec::new());
        if let Some(lengths) = scan.lengths {
            for (row, node) in rows.iter_mut().zip(nodes) {
                row.end = row.start + lengths[node.index()] as usize;
            }
        }
        let mut offsets = Buffer::filled(nodes.len() + 1, 0);
        let edges = members.with(csr.columns(), senders.nodes(), |members| {
            let mut edges = 0;
            for (index, (row, end)) in rows.iter().zip(&mut offsets[1..]).enumerate() {
                if let Some(ahead) = rows.get(index + PREFETCH_ROWS) {
                    memory::prefetch_all(
                        &neighbors[ahead.start..][..ahead.len().min(PREFETCH_NEIGHBORS)],
                    );
                }
                edges = members.filter(&neighbors[row.clone()], row.start as u64, positions, edges);
                if edges >= sources.len() + HITS_TOGETHER || index + 1 == rows.len() {
                    for &position in &positions[sources.len()..edges] {
                        memory::prefetch(scan.soon_read, position as usize);
                        sources.push(neighbors[position as usize]);
                    }
                }
                *end = edges as u32;
            }
            edges
        });
        check_edge_count(edges)?;
        let sources = Buffer::from_exact(sources.iter().map(|&source| senders.row(source)));
        Ok((LocalEdges::trusted(offsets, sources, senders.nodes().len()), &positions[..edges]))
    }
}

/// Each node's positions. In a loop of their own, the cache misses overlap.
pub(crate) fn rows_of(csr: &Csr, nodes: &[NodeId]) -> Vec<Range<usize>> {
    let starts = csr.offsets();
    let row = |node: &NodeId| starts[node.index()] as usize..starts[node.index() + 1] as usize;
    nodes.iter().map(row).collect()
}
