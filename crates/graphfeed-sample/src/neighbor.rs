//! GraphSAGE's sampler and its relatives: from the seeds outward, each hop draws in-neighbours
//! afresh for every node so far.
//!
//! A hop is three passes (pick positions, read ids, number them), because each can then prefetch
//! for itself, and its cache misses overlap.

use std::ops::Range;

use graphfeed_graph::{
    Graph, NodeId, Relation, memory,
    random::{self, Rng},
};
use rand::Rng as _;

use crate::{
    Block, Buffer, Coverage, Error, LocalEdges, LocalId, Result, Sampler, Scratch, Seeds, Subgraph,
    draw::{self, WeightTable},
    error::ensure,
    local_edges::check_edge_count,
    sampler::MadeFor,
};

const PREFETCH_NODES: usize = 16;
const PREFETCH_EDGES: usize = 32;

/// How many neighbours one hop draws for each node, per relation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fanout {
    /// This many, or all if there are fewer and repeats are not allowed.
    Count(u32),
    /// Every neighbour.
    All,
}

/// As in DGL and PyTorch Geometric, a negative number takes all neighbours.
impl From<i32> for Fanout {
    fn from(count: i32) -> Self {
        u32::try_from(count).map_or(Self::All, Self::Count)
    }
}

/// Samples a neighbourhood of the seed nodes, with one block for each fan-out.
///
/// The seeds are the first rows, in their order, and a block holds only the rows its layer needs.
pub struct NeighborSampler {
    fanouts: Vec<Fanout>,
    method: Method,
    weights: Option<(MadeFor, Vec<WeightTable>)>,
    edge_ids: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Method {
    Distinct,
    Repeated,
    Labor,
}

impl NeighborSampler {
    /// Draws uniformly and without replacement. Fan-outs are listed from the seeds outward.
    pub fn new(fanouts: impl IntoIterator<Item = impl Into<Fanout>>) -> Self {
        let fanouts = fanouts.into_iter().map(Into::into).collect();
        Self { fanouts, method: Method::Distinct, weights: None, edge_ids: false }
    }

    /// Draws with replacement, so a node with any neighbour gets exactly the fan-out.
    pub fn with_replacement(fanouts: impl IntoIterator<Item = impl Into<Fanout>>) -> Self {
        Self { method: Method::Repeated, ..Self::new(fanouts) }
    }

    /// LABOR-0: a node gets the fan-out on average, but all nodes of a hop share one random number
    /// per neighbour, so they pick the same ones and the batch has fewer nodes. It reads every edge
    /// of each node.
    pub fn labor(fanouts: impl IntoIterator<Item = impl Into<Fanout>>) -> Self {
        Self { method: Method::Labor, ..Self::new(fanouts) }
    }

    /// Draws in proportion to the edge weights of `graph`. A weight of 0 is never drawn.
    pub fn by_weight(self, graph: &Graph) -> Result<Self> {
        ensure!(self.method != Method::Labor, "LABOR-0 draws uniformly, not by weight");
        let table = |relation: &Relation| {
            let missing = || {
                Error::Invalid(format!("relation `{}` has no weights to draw by", relation.name()))
            };
            WeightTable::new(
                relation.incoming().offsets(),
                relation.weights().ok_or_else(missing)?.to_vec(),
            )
        };
        let tables = graph.relations().iter().map(table).collect::<Result<_>>()?;
        Ok(Self { weights: Some((MadeFor::new(graph), tables)), ..self })
    }

    /// Records each sampled edge's id. The graph must have [kept them](graphfeed_graph::Edges::with_ids).
    pub fn with_edge_ids(self) -> Self {
        Self { edge_ids: true, ..self }
    }

    /// Picks the edges into `destinations`, leaving their positions in `out`. Returns the offsets.
    fn pick(
        &self,
        (index, relation): (usize, &Relation),
        destinations: &[NodeId],
        fanout: Fanout,
        (rng, hop_key): (&mut Rng, u64),
        out: &mut Vec<u64>,
    ) -> Result<Buffer<u32>> {
        let rows = Rows { starts: relation.incoming().offsets(), destinations };
        out.clear();
        let Fanout::Count(count) = fanout else {
            return rows.pick_each(out, |row, out| out.extend(row));
        };
        let count = count as usize;
        if self.method == Method::Repeated {
            check_edge_count(count.saturating_mul(destinations.len()))?;
        }
        match (self.method, self.weights.as_ref().map(|(_, tables)| &tables[index])) {
            (Method::Distinct, None) => {
                rows.pick_each(out, |row, out| draw::distinct(rng, row, count, out))
            }
            (Method::Repeated, None) => {
                rows.pick_each(out, |row, out| draw::repeated(rng, row, count, out))
            }
            (Method::Distinct, Some(table)) => {
                rows.pick_each(out, |row, out| table.distinct(rng, row, count, out))
            }
            (Method::Repeated, Some(table)) => {
                rows.pick_each(out, |row, out| table.repeated(rng, row, count, out))
            }
            (Method::Labor, _) => {
                let key = random::value_at(hop_key, relation.source().0 as u64);
                let neighbors = relation.incoming().all_neighbors();
                rows.pick_each(out, |row, out| pick_shared(key, neighbors, row, count, out))
            }
        }
    }
}

/// Keeps each neighbour whose own random number is below `count / degree`.
fn pick_shared(key: u64, neighbors: &[NodeId], row: Range<u64>, count: usize, out: &mut Vec<u64>) {
    let (degree, mut kept) = (row.end - row.start, out.len());
    out.extend(row.clone());
    if degree > count as u64 {
        let threshold = (u64::MAX / degree) * count as u64;
        for (position, node) in row.clone().zip(&neighbors[row.start as usize..]) {
            out[kept] = position;
            kept += usize::from(random::value_at(key, node.0.into()) < threshold);
        }
        out.truncate(kept);
    }
}

struct Rows<'a> {
    starts: &'a [u64],
    destinations: &'a [NodeId],
}

impl Rows<'_> {
    fn pick_each(
        &self,
        out: &mut Vec<u64>,
        mut pick: impl FnMut(Range<u64>, &mut Vec<u64>),
    ) -> Result<Buffer<u32>> {
        let mut offsets = Buffer::stale(self.destinations.len() + 1);
        offsets[0] = 0;
        for (index, (node, end)) in self.destinations.iter().zip(&mut offsets[1..]).enumerate() {
            if let Some(ahead) = self.destinations.get(index + PREFETCH_NODES) {
                memory::prefetch(self.starts, ahead.index());
            }
            pick(self.starts[node.index()]..self.starts[node.index() + 1], out);
            check_edge_count(out.len())?;
            *end = out.len() as u32;
        }
        Ok(offsets)
    }
}

/// `values[position]` for each position, which lie far apart.
pub(crate) fn read_scattered<T: bytemuck::Pod>(values: &[T], positions: &[u64]) -> Buffer<T> {
    Buffer::from_exact(positions.iter().enumerate().map(|(index, &position)| {
        if let Some(&ahead) = positions.get(index + PREFETCH_EDGES) {
            memory::prefetch(values, ahead as usize);
        }
        values[position as usize]
    }))
}

impl Sampler for NeighborSampler {
    fn sample(
        &self,
        graph: &Graph,
        seeds: Seeds,
        rng: &mut Rng,
        scratch: &mut Scratch,
    ) -> Result<Subgraph> {
        ensure!(!self.fanouts.is_empty(), "neighbour sampling needs at least one fan-out");
        if let Some((made_for, _)) = &self.weights {
            made_for.check(graph)?;
        }
        let (seed_type, seeds) = seeds.typed_nodes()?;
        scratch.restart(graph);
        let Scratch { numberings, positions, .. } = scratch;
        ensure!(seed_type.0 < numberings.len(), "the graph has no node type {}", seed_type.0);
        numberings[seed_type.0].insert_distinct("seed", seeds)?;

        let mut blocks = Vec::new();
        for &fanout in &self.fanouts {
            let destinations: Vec<_> =
                numberings.iter().map(|numbering| numbering.nodes().len()).collect();
            let (hop_key, mut relations) = (rng.next_u64(), Vec::new());
            for (index, relation) in graph.relations().iter().enumerate() {
                let to = relation.destination().0;
                let frontier = &numberings[to].nodes()[..destinations[to]];
                let offsets =
                    self.pick((index, relation), frontier, fanout, (rng, hop_key), positions)?;
                let neighbors = bytemuck::cast_slice(relation.incoming().all_neighbors());
                let mut sources = read_scattered::<LocalId>(neighbors, positions);
                numberings[relation.source().0].insert(bytemuck::cast_slice_mut(&mut sources));
                let edges = LocalEdges::trusted(offsets, sources, 0);
                relations.push(match (self.edge_ids, relation.ids()) {
                    (false, _) => edges,
                    (true, Some(ids)) => edges.with_ids(read_scattered(ids, positions))?,
                    (true, None) => {
                        return Err(Error::Invalid(format!(
                            "relation `{}` has no edge ids: build it from `Edges::with_ids`",
                            relation.name()
                        )));
                    }
                });
            }
            // Only now are the rows known, since several relations can add nodes of one type.
            for (edges, relation) in relations.iter_mut().zip(graph.relations()) {
                edges.set_source_rows(numberings[relation.source().0].nodes().len());
            }
            blocks.push(Block { destinations, relations });
        }
        blocks.reverse();
        let nodes = numberings.iter().map(|numbering| numbering.nodes().into()).collect();
        Ok(Subgraph::new(nodes, blocks, Coverage::Neighbors))
    }

    fn describe(&self) -> String {
        format!(
            "neighbours {:?} {:?}, by weight: {}",
            self.method,
            self.fanouts,
            self.weights.is_some()
        )
    }
}
