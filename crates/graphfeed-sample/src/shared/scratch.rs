//! A thread's working memory, and the edges between a set of nodes, which are found with it.

use graphfeed_graph::{Csr, Graph, NodeId, NodeType, memory};

use super::{numbering::Numbering, prefetch_row, rows_of, search::Searches, trees::TreeNumbering};
use crate::{
    Block, Buffer, Coverage, LocalEdges, Result, Subgraph, error::ensure,
    subgraph::edges::check_edge_count,
};

const PREFETCH_ROWS: usize = 8;
/// Hits are read while their rows are in the cache, but not after every row, which mispredicts.
const HITS_TOGETHER: usize = 12;
/// One search costs about as much as reading this many edges.
const SEARCH_COST: usize = 96;
const SEARCHES_TOGETHER: usize = 512;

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

/// Finds a batch's members in a hub's row by searching for each, instead of reading the row.
#[derive(Default)]
struct HubSearch {
    ascending: Vec<NodeId>,
    searches: Searches,
}

impl HubSearch {
    /// As [`Members::filter`] for the row of `hub`. `members` must be the same in each call.
    #[cold]
    fn filter(
        &mut self,
        (csr, hub): (&Csr, NodeId),
        members: &[NodeId],
        hits: &mut Vec<u64>,
        count: usize,
    ) -> usize {
        if self.ascending.is_empty() {
            self.ascending.extend_from_slice(members);
            self.ascending.sort_unstable();
        }
        hits.truncate(count);
        for group in self.ascending.chunks(SEARCHES_TOGETHER) {
            let found = self.searches.find(csr.into(), group.iter().map(|&member| (hub, member)));
            hits.extend(found.flatten().map(|position| position as u64));
        }
        hits.len()
    }
}

/// Working memory that one thread reuses from batch to batch.
///
/// It takes 4 bytes a node for up to 2^24 nodes of a type, and past that at most 32 bytes for each
/// sampled edge of a hop instead. Induced subgraphs add a bit a node, and neighbour sampling 8 bytes
/// for each edge of its largest hop.
#[derive(Default)]
pub struct Scratch {
    pub(crate) numberings: Vec<Numbering>,
    pub(crate) trees: Vec<TreeNumbering>,
    pub(crate) members: Members,
    pub(crate) positions: Vec<u64>,
}

impl Scratch {
    /// Starts numbering each node type of `graph` afresh.
    pub(crate) fn restart(&mut self, graph: &Graph) {
        self.numberings.resize_with(graph.node_sets().len(), Numbering::default);
        for (numbering, set) in self.numberings.iter_mut().zip(graph.node_sets()) {
            numbering.restart(set.count());
        }
    }

    /// All edges of a plain graph between the distinct `nodes`, which are numbered in their order.
    pub fn induced_edges(&mut self, graph: &Graph, nodes: &[NodeId]) -> Result<LocalEdges> {
        Ok(self.induced_with_positions::<()>(graph.plain()?.incoming(), nodes, &[])?.0)
    }

    /// All edges between the distinct `nodes` of each type, as a subgraph for every layer.
    pub fn induced(&mut self, graph: &Graph, nodes: Vec<Buffer<NodeId>>) -> Result<Subgraph> {
        let types = graph.node_sets().len();
        ensure!(nodes.len() == types, "a subgraph has {} node types, not {types}", nodes.len());
        self.restart(graph);
        for (numbering, nodes) in self.numberings.iter_mut().zip(&nodes) {
            numbering.insert_distinct("member", nodes)?;
        }
        let relations = graph.relations().iter().map(|edges| {
            let ends = [edges.source(), edges.destination()];
            Ok(self.between_members::<()>(edges.incoming(), ends, &[])?.0)
        });
        let relations = relations.collect::<Result<_>>()?;
        let destinations = nodes.iter().map(|nodes| nodes.len()).collect();
        Ok(Subgraph::new(nodes, vec![Block { destinations, relations }], Coverage::Induced))
    }

    /// As [`induced_edges`](Self::induced_edges) for the edges in `csr`, with their positions there.
    /// `soon_read` has a value for each position, and those of the edges found are prefetched.
    pub(crate) fn induced_with_positions<T>(
        &mut self,
        csr: &Csr,
        nodes: &[NodeId],
        soon_read: &[T],
    ) -> Result<(LocalEdges, &[u64])> {
        self.numberings.resize_with(1, Numbering::default);
        self.numberings[0].restart(csr.rows());
        self.numberings[0].insert_distinct("member", nodes)?;
        self.between_members(csr, [NodeType(0); 2], soon_read)
    }

    /// The edges between the numbered nodes of a source and a destination type, with their positions.
    pub(crate) fn between_members<T>(
        &mut self,
        csr: &Csr,
        [from, to]: [NodeType; 2],
        soon_read: &[T],
    ) -> Result<(LocalEdges, &[u64])> {
        let neighbors = csr.all_neighbors();
        let Self { numberings, members, positions, .. } = self;
        let (senders, nodes) = (&numberings[from.0], numberings[to.0].nodes());

        let (rows, mut sources) = (rows_of(csr, nodes), Vec::new());
        let (mut hubs, longest_read) = (HubSearch::default(), SEARCH_COST * senders.nodes().len());
        let mut offsets = Buffer::filled(nodes.len() + 1, 0);
        let edges = members.with(csr.columns(), senders.nodes(), |members| {
            let mut edges = 0;
            for (index, (row, end)) in rows.iter().zip(&mut offsets[1..]).enumerate() {
                if let Some(ahead) = rows.get(index + PREFETCH_ROWS) {
                    prefetch_row(neighbors, ahead.clone());
                }
                edges = if row.len() <= longest_read {
                    members.filter(&neighbors[row.clone()], row.start as u64, positions, edges)
                } else {
                    hubs.filter((csr, nodes[index]), senders.nodes(), positions, edges)
                };
                if edges >= sources.len() + HITS_TOGETHER || index + 1 == rows.len() {
                    for &position in &positions[sources.len()..edges] {
                        // An empty slice points at no page, and each prefetch would search for one.
                        if !soon_read.is_empty() {
                            memory::prefetch(soon_read, position as usize);
                        }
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
