//! GraphSAINT: a batch is the subgraph between randomly drawn nodes, weighted so that its loss and
//! its aggregation estimate the whole graph's.
//!
//! The weights are inverse chances, counted over trial batches when the sampler is made. Each is
//! `(trials + 1) / (hits + 1)`, which unlike `trials / hits` is finite and has almost no bias.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use graphfeed_graph::{
    Csr, Graph, NodeId, Relation, memory,
    random::{self, Rng},
};
use rand::RngExt;
use rayon::prelude::*;

use crate::{
    Buffer, Coverage, Result, Sampler, Scratch, Seeds, Subgraph,
    draw::{self, WeightTable},
    error::ensure,
    sampler::MadeFor,
    shared::{read_scattered, rows_of},
};

/// The trials hit each node this often on average, as in the paper.
const HITS_PER_NODE: usize = 50;
/// A small graph gets more trials than that: as many as draw this many nodes, up to the cap.
const CHEAP_DRAWS: usize = 2_000_000;
const MOST_CHEAP_TRIALS: usize = 50_000;
/// The most nodes that one batch may draw.
pub(super) const MOST_DRAWS: usize = 1 << 26;
const TASK_ROWS: usize = 4096;

/// How GraphSAINT draws a batch's nodes. Every node has a chance under each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SaintDraw {
    /// The nodes of random walks along out-edges, from uniform roots.
    Walks {
        /// The number of walks.
        roots: usize,
        /// The steps of each.
        length: usize,
    },
    /// This many nodes, each by the squared norm of its column in the mean adjacency with loops.
    Nodes(usize),
    /// The ends of this many edges, each by `1 / out-degree(source) + 1 / in-degree(destination)`.
    Edges(usize),
}

impl SaintDraw {
    fn draws(self) -> usize {
        match self {
            Self::Walks { roots, length } => roots.saturating_mul(length.saturating_add(1)),
            Self::Nodes(nodes) => nodes,
            Self::Edges(edges) => edges.saturating_mul(2),
        }
    }
}

/// GraphSAINT's sampler. Its units are the steps of an epoch, each an independent draw.
pub struct SaintSampler {
    graph: MadeFor,
    drawer: Drawer,
    steps: usize,
    seed: u64,
    trials: usize,
    /// One direction of each edge of a symmetric graph. Only those are read and counted, and the
    /// rest follow from them.
    half: Option<Csr>,
    node_hits: Vec<u32>,
    edge_hits: Vec<u32>,
}

impl SaintSampler {
    /// Counts the weights for a plain graph, at the cost of about 50 epochs of sampling that each
    /// cover the graph, and 4 bytes an edge. They depend on `seed`, not on `steps_per_epoch`.
    pub fn new(graph: &Graph, draw: SaintDraw, steps_per_epoch: usize, seed: u64) -> Result<Self> {
        let (relation, draws) = (graph.plain()?, draw.draws());
        ensure!(graph.nodes() > 0, "GraphSAINT cannot draw from a graph without nodes");
        ensure!(
            (1..=MOST_DRAWS).contains(&draws),
            "GraphSAINT must draw 1 to {MOST_DRAWS} nodes a batch, not {draws}"
        );
        ensure!(steps_per_epoch > 0, "GraphSAINT needs at least 1 step an epoch");
        let drawer = Drawer::new(relation, draw)?;
        let cheap_trials = (CHEAP_DRAWS / draws.max(graph.edges() / 64)).min(MOST_CHEAP_TRIALS);
        let trials =
            (HITS_PER_NODE * graph.nodes()).div_ceil(draws.min(graph.nodes())).max(cheap_trials);

        let half = relation.is_symmetric().then(|| halved(relation.incoming())).transpose()?;
        let read = half.as_ref().unwrap_or(relation.incoming());
        let (mut node_hits, mut edge_hits) = (vec![0; graph.nodes()], vec![0; read.edges()]);
        let [node_counters, edge_counters] =
            [&mut node_hits, &mut edge_hits].map(|hits| &*AtomicU32::from_mut_slice(hits));
        let run_trial = |scratch: &mut Scratch, trial: usize| -> Result<()> {
            let nodes = drawer.nodes(relation, &mut random::stream(seed, "saint", &[trial as u64]));
            let (_, positions) = scratch.induced_with_positions(read, &nodes, edge_counters)?;
            count(node_counters, nodes.iter().map(|node| node.index()));
            count(edge_counters, positions.iter().map(|&position| position as usize));
            Ok(())
        };
        (0..trials).into_par_iter().try_for_each_init(Scratch::default, run_trial)?;
        Ok(Self {
            graph: MadeFor::new(graph),
            drawer,
            steps: steps_per_epoch,
            seed,
            trials,
            half,
            node_hits,
            edge_hits,
        })
    }
}

/// An atomic add waits for its own cache miss, so the misses are started ahead.
pub(super) fn count(counters: &[AtomicU32], indices: impl Iterator<Item = usize> + Clone) {
    let mut upcoming = indices.clone().skip(16);
    for index in indices {
        memory::prefetch(counters, upcoming.next().unwrap_or(index));
        counters[index].fetch_add(1, Relaxed);
    }
}

struct Drawer {
    draw: SaintDraw,
    /// One row of all nodes, when they are drawn by weight; else empty.
    node_weights: WeightTable,
}

impl Drawer {
    fn new(relation: &Relation, draw: SaintDraw) -> Result<Self> {
        let mut weights = Vec::new();
        if let SaintDraw::Nodes(_) = draw {
            weights.resize(relation.incoming().rows(), 0.0);
            for (node, sources) in relation.incoming().iter() {
                let square = (sources.len() as f32 + 1.0).powi(-2);
                sources.iter().chain([&node]).for_each(|source| weights[source.index()] += square);
            }
        }
        Ok(Self { draw, node_weights: WeightTable::new(&[0, weights.len() as u64], weights)? })
    }

    /// Distinct and ascending, so that their rows are read in storage order.
    fn nodes(&self, relation: &Relation, rng: &mut Rng) -> Vec<NodeId> {
        let all = 0..relation.incoming().rows() as u64;
        let mut starts = Vec::new();
        match self.draw {
            SaintDraw::Nodes(count) => self.node_weights.repeated(rng, all, count, &mut starts),
            SaintDraw::Walks { roots: count, .. } | SaintDraw::Edges(count) => {
                draw::repeated(rng, all, count, &mut starts)
            }
        }
        let mut nodes: Vec<_> = starts.iter().map(|&node| NodeId(node as u32)).collect();
        match self.draw {
            SaintDraw::Nodes(_) => {}
            SaintDraw::Walks { length, .. } => walk(relation.outgoing(), &mut nodes, length, rng),
            // A uniform node and one of its edges, in or out by a coin, has the stated chance.
            SaintDraw::Edges(_) => {
                let (senders, receivers): (Vec<_>, Vec<_>) =
                    nodes.iter().partition(|_| rng.random());
                nodes.extend_from_slice(&step(relation.outgoing(), &senders, rng));
                nodes.extend_from_slice(&step(relation.incoming(), &receivers, rng));
            }
        }
        nodes.sort_unstable();
        nodes.dedup();
        nodes
    }
}

/// Appends the nodes of a uniform walk from each of `nodes`.
pub(super) fn walk(csr: &Csr, nodes: &mut Vec<NodeId>, length: usize, rng: &mut Rng) {
    let mut front = 0..nodes.len();
    for _ in 0..length {
        let reached = step(csr, &nodes[front.clone()], rng);
        nodes.extend_from_slice(&reached);
        front = front.end..nodes.len();
    }
}

/// One uniform neighbour of each node that has any.
fn step(csr: &Csr, nodes: &[NodeId], rng: &mut Rng) -> Buffer<NodeId> {
    let mut positions = Vec::with_capacity(nodes.len());
    for row in rows_of(csr, nodes).into_iter().filter(|row| !row.is_empty()) {
        positions.push(row.start as u64 + draw::below(rng, row.len() as u64));
    }
    read_scattered(csr.all_neighbors(), &positions)
}

/// Each edge of a symmetric graph once, in the row of the end with the lower degree.
///
/// Batches favour nodes of high degree, whose rows this leaves short: a hub keeps only other hubs.
fn halved(csr: &Csr) -> Result<Csr> {
    // One byte a node, so that more of them stay cached.
    let classes: Vec<_> = csr.iter().map(|(_, row)| (row.len() + 1).ilog2() as u8).collect();
    let rank = |node: NodeId| u64::from(classes[node.index()]) << 32 | u64::from(node.0);
    let halve = |first: usize| {
        let nodes = (first..csr.rows().min(first + TASK_ROWS)).map(|node| NodeId(node as u32));
        let (mut kept, mut lengths) = (Vec::new(), Vec::new());
        for node in nodes {
            let (start, own) = (kept.len(), rank(node));
            kept.extend_from_slice(csr.neighbors(node));
            // Without a branch, which could not be predicted.
            let mut end = start;
            for &source in csr.neighbors(node) {
                kept[end] = source;
                end += usize::from(rank(source) >= own);
            }
            kept.truncate(end);
            lengths.push((end - start) as u64);
        }
        kept.shrink_to_fit();
        (kept, lengths)
    };
    let pieces: Vec<_> = (0..csr.rows()).into_par_iter().step_by(TASK_ROWS).map(halve).collect();
    let mut offsets = memory::zeroed::<u64>(csr.rows() + 1);
    for (row, length) in pieces.iter().flat_map(|piece| &piece.1).enumerate() {
        offsets[row + 1] = offsets[row] + length;
    }
    let mut sources = memory::zeroed(offsets[csr.rows()] as usize);
    for ((kept, _), &start) in pieces.into_iter().zip(offsets.iter().step_by(TASK_ROWS)) {
        sources[start as usize..][..kept.len()].copy_from_slice(&kept);
    }
    Ok(Csr::new(offsets.into(), sources.into(), csr.columns())?)
}

impl Sampler for SaintSampler {
    fn sample(
        &self,
        graph: &Graph,
        _: Seeds,
        rng: &mut Rng,
        scratch: &mut Scratch,
    ) -> Result<Subgraph> {
        self.graph.check(graph)?;
        let relation = graph.plain()?;
        let nodes = self.drawer.nodes(relation, rng);
        let read = self.half.as_ref().unwrap_or(relation.incoming());
        let (mut edges, positions) =
            scratch.induced_with_positions(read, &nodes, &self.edge_hits)?;
        let edge_hits = read_scattered(&self.edge_hits, positions);
        let mut weights =
            Buffer::from_exact(edge_hits.iter().map(|&hits| 1.0 / (hits as f32 + 1.0)));
        if self.half.is_some() {
            (edges, weights) = edges.mirrored(&weights)?;
        }
        let mut loss_weights =
            Buffer::from_exact(nodes.iter().map(|node| self.node_hits[node.index()] as f32 + 1.0));
        edges.scale_by_destination(&mut weights, &loss_weights);
        loss_weights.iter_mut().for_each(|hits| *hits = (self.trials as f32 + 1.0) / *hits);
        let block = edges.with_weights(weights)?.into();
        Ok(Subgraph::new(vec![nodes.into()], vec![block], Coverage::Reweighted { loss_weights }))
    }

    fn units(&self) -> Option<usize> {
        Some(self.steps)
    }

    fn describe(&self) -> String {
        format!("GraphSAINT {:?} with weights of seed {}", self.drawer.draw, self.seed)
    }
}
