//! GraphSAINT: a batch is the subgraph between randomly drawn nodes, weighted so that its loss and
//! its aggregation estimate the whole graph's.
//!
//! The weights are inverse chances, counted over trial batches when the sampler is made. Each is
//! `(trials + 1) / (hits + 1)`, which unlike `trials / hits` is finite and has almost no bias.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use graphfeed_graph::{
    Csr, Graph, NodeId, Relation,
    random::{self, Rng},
};
use rand::RngExt;
use rayon::prelude::*;

use crate::{
    Buffer, Coverage, LocalEdges, LocalId, Result, Sampler, Scratch, Seeds, Subgraph,
    draw::{self, WeightTable},
    error::ensure,
    frontier::read_scattered,
    induced::{Scan, rows_of},
    local_edges::check_edge_count,
    sampler::MadeFor,
};

/// The trials hit each node this often on average, as in the paper.
const HITS_PER_NODE: usize = 50;
/// A small graph gets more trials than that: as many as draw this many nodes, up to the cap.
const CHEAP_DRAWS: usize = 2_000_000;
const MOST_CHEAP_TRIALS: usize = 50_000;
/// The most nodes that one batch may draw.
const MOST_DRAWS: usize = 1 << 26;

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
    /// In a symmetric graph, how many of each node's sources are not above it. Only those edges are
    /// read and counted, and the rest follow from them.
    lower_degrees: Option<Vec<u32>>,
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

        let lower_degree = |node| {
            let sources = relation.incoming().neighbors(NodeId(node));
            u32::try_from(sources.partition_point(|source| source.0 <= node)).ok()
        };
        let all = (0..graph.nodes() as u32).into_par_iter();
        let lower_degrees: Option<Vec<_>> =
            relation.is_symmetric().then(|| all.map(lower_degree).collect()).flatten();

        let counters = |count| (0..count).map(|_| AtomicU32::new(0)).collect::<Vec<_>>();
        let (node_hits, edge_hits) = (counters(graph.nodes()), counters(graph.edges()));
        let run_trial = |scratch: &mut Scratch, trial: usize| -> Result<()> {
            let nodes = drawer.nodes(relation, &mut random::stream(seed, "saint", &[trial as u64]));
            let scan = Scan { lengths: lower_degrees.as_deref(), soon_read: &edge_hits };
            let (_, positions) = scratch.induced_with_positions(graph, &nodes, scan)?;
            count(&node_hits, nodes.iter().map(|node| node.index()));
            count(&edge_hits, positions.iter().map(|&position| position as usize));
            Ok(())
        };
        (0..trials).into_par_iter().try_for_each_init(Scratch::default, run_trial)?;
        let totals =
            |counters: Vec<AtomicU32>| counters.into_iter().map(AtomicU32::into_inner).collect();
        let (node_hits, edge_hits) = (totals(node_hits), totals(edge_hits));
        Ok(Self {
            graph: MadeFor::new(graph),
            drawer,
            steps: steps_per_epoch,
            seed,
            trials,
            lower_degrees,
            node_hits,
            edge_hits,
        })
    }
}

/// An atomic add waits for its own cache miss, so the misses are started ahead.
fn count(counters: &[AtomicU32], indices: impl Iterator<Item = usize> + Clone) {
    let mut upcoming = indices.clone().skip(16);
    for index in indices {
        graphfeed_graph::memory::prefetch(counters, upcoming.next().unwrap_or(index));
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
            SaintDraw::Walks { length, .. } => {
                let mut front = 0..nodes.len();
                for _ in 0..length {
                    let reached = step(relation.outgoing(), &nodes[front.clone()], rng);
                    nodes.extend_from_slice(&reached);
                    front = front.end..nodes.len();
                }
            }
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

/// One uniform neighbour of each node that has any.
fn step(csr: &Csr, nodes: &[NodeId], rng: &mut Rng) -> Buffer<NodeId> {
    let mut positions = Vec::with_capacity(nodes.len());
    for row in rows_of(csr, nodes).into_iter().filter(|row| !row.is_empty()) {
        positions.push(row.start as u64 + draw::below(rng, row.len() as u64));
    }
    read_scattered(csr.all_neighbors(), &positions)
}

/// Adds the reverse of each edge but the loops, with the same weight.
fn mirrored(lower: &LocalEdges, weights: &[f32]) -> Result<(LocalEdges, Buffer<f32>)> {
    let (rows, destinations) = (lower.destinations(), lower.edge_destinations());
    let edges = || lower.sources().iter().zip(destinations.iter()).map(|(from, &to)| (from.0, to));
    check_edge_count(2 * lower.edges())?;
    let mut offsets = Buffer::filled(rows + 1, 0u32);
    let (next, mut total) = (&mut offsets[1..], 0);
    for (from, to) in edges() {
        next[to as usize] += 1;
        next[from as usize] += u32::from(from != to);
    }
    // Each entry is now where its row starts, and moves on to where it ends.
    next.iter_mut().for_each(|count| total += std::mem::replace(count, total));
    let (mut sources, mut both) = (Buffer::stale(total as usize), Buffer::stale(total as usize));
    let (out, out_weights) = (&mut *sources, &mut *both);
    for ((from, to), &weight) in edges().zip(weights) {
        for (from, to) in [(from, to), (to, from)].into_iter().take(1 + usize::from(from != to)) {
            let slot = next[to as usize] as usize;
            (out[slot], out_weights[slot]) = (LocalId(from), weight);
            next[to as usize] += 1;
        }
    }
    Ok((LocalEdges::trusted(offsets, sources, rows), both))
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
        let nodes = self.drawer.nodes(graph.plain()?, rng);
        let scan = Scan { lengths: self.lower_degrees.as_deref(), soon_read: &self.edge_hits };
        let (mut edges, positions) = scratch.induced_with_positions(graph, &nodes, scan)?;
        let edge_hits = read_scattered(&self.edge_hits, positions);
        let mut weights =
            Buffer::from_exact(edge_hits.iter().map(|&hits| 1.0 / (hits as f32 + 1.0)));
        if self.lower_degrees.is_some() {
            (edges, weights) = mirrored(&edges, &weights)?;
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
