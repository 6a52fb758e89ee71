//! GraphSAINT with PyTorch Geometric's three draws, and the counts that its weights come from.

use std::sync::atomic::AtomicU32;

use graphfeed_graph::{
    Csr, Graph, NodeId, Relation,
    random::{self, Rng},
};
use rayon::prelude::*;

use super::sample::Sample;
use crate::{
    Result, Scratch,
    draw::{self, WeightTable},
    error::ensure,
    samplers::saint::{MOST_DRAWS, count, walk},
    shared::read_scattered,
};

/// How a batch's nodes are drawn, always with replacement.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SaintDraw {
    /// The nodes of random walks along out-edges, from uniform roots.
    Walks {
        /// The number of walks.
        roots: usize,
        /// The steps of each.
        length: usize,
    },
    /// This many nodes, each by its out-degree.
    Nodes(usize),
    /// The ends of this many edges, each by `in-degree(source) + out-degree(destination)`.
    Edges(usize),
}

/// How often trial batches held each node and edge.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hits {
    /// The number of batches.
    pub trials: u64,
    /// By node.
    pub nodes: Vec<u32>,
    /// By edge id.
    pub edges: Vec<u32>,
}

/// Draws nodes, and gives them in ascending order with the edges between them, by source.
pub struct SaintSampler {
    /// Its rows are the sources.
    reversed: Relation,
    draw: SaintDraw,
    /// One row of all edges, when they are drawn by weight; else empty.
    edge_weights: WeightTable,
}

impl SaintSampler {
    /// `reversed` is the plain graph with each edge led the other way, and with its ids kept.
    pub fn new(reversed: &Graph, draw: SaintDraw) -> Result<Self> {
        let reversed = reversed.plain()?.clone();
        let csr = reversed.incoming();
        ensure!(reversed.ids().is_some(), "a flat batch needs edge ids");
        let (draws, choices, what) = match draw {
            SaintDraw::Walks { roots, length } => {
                (roots.saturating_mul(length.saturating_add(1)), csr.rows(), "nodes")
            }
            SaintDraw::Nodes(count) | SaintDraw::Edges(count) => (count, csr.edges(), "edges"),
        };
        ensure!(choices > 0, "GraphSAINT cannot draw from a graph without {what}");
        ensure!(
            (1..=MOST_DRAWS).contains(&draws),
            "GraphSAINT must make 1 to {MOST_DRAWS} draws a batch, not {draws}"
        );
        let weights = if let SaintDraw::Edges(_) = draw { edge_weights(csr) } else { Vec::new() };
        let edge_weights = WeightTable::new(&[0, weights.len() as u64], weights)?;
        Ok(Self { reversed, draw, edge_weights })
    }

    /// Draws one batch.
    pub fn sample(&self, rng: &mut Rng, scratch: &mut Scratch) -> Result<Sample> {
        let ids = |positions: &[u64]| Some(read_scattered(self.reversed.ids()?, positions));
        Sample::induced(self.reversed.incoming(), true, self.nodes(rng).into(), ids, scratch)
    }

    /// Draws rounds of `steps` batches until a node has `coverage` hits on average, or until
    /// `go_on` says no.
    pub fn count_hits(
        &self,
        steps: u64,
        coverage: u64,
        seed: u64,
        go_on: impl Fn() -> bool,
    ) -> Result<Hits> {
        ensure!(steps > 0, "GraphSAINT needs at least 1 step an epoch");
        let csr = self.reversed.incoming();
        let (mut nodes, mut by_position) = (vec![0; csr.rows()], vec![0; csr.edges()]);
        let [node_counters, edge_counters] =
            [&mut nodes, &mut by_position].map(|hits| &*AtomicU32::from_mut_slice(hits));
        let run_trial = |scratch: &mut Scratch, trial: u64| -> Result<u64> {
            let nodes = self.nodes(&mut random::stream(seed, "saint", &[trial]));
            let (_, positions) = scratch.induced_with_positions(csr, &nodes, edge_counters)?;
            count(node_counters, nodes.iter().map(|node| node.index()));
            count(edge_counters, positions.iter().map(|&position| position as usize));
            Ok(nodes.len() as u64)
        };
        let (mut trials, mut hits) = (0, 0);
        while hits < coverage.saturating_mul(csr.rows() as u64) && go_on() {
            let round = (trials..trials + steps).into_par_iter();
            hits += round.map_init(Scratch::default, run_trial).sum::<Result<u64>>()?;
            trials += steps;
        }
        let mut edges = vec![0; csr.edges()];
        for (&id, hits) in self.reversed.ids().unwrap_or_default().iter().zip(by_position) {
            edges[id as usize] = hits;
        }
        Ok(Hits { trials, nodes, edges })
    }

    fn nodes(&self, rng: &mut Rng) -> Vec<NodeId> {
        let (csr, mut picks) = (self.reversed.incoming(), Vec::new());
        let edges = 0..csr.edges() as u64;
        let source = |&at: &u64| NodeId(csr.offsets().partition_point(|&end| end <= at) as u32 - 1);
        let mut nodes = Vec::new();
        match self.draw {
            SaintDraw::Walks { roots, length } => {
                draw::repeated(rng, 0..csr.rows() as u64, roots, &mut picks);
                nodes.extend(picks.iter().map(|&root| NodeId(root as u32)));
                walk(csr, &mut nodes, length, rng);
            }
            SaintDraw::Nodes(count) => {
                draw::repeated(rng, edges, count, &mut picks);
                nodes.extend(picks.iter().map(source));
            }
            SaintDraw::Edges(count) => {
                self.edge_weights.repeated(rng, edges, count, &mut picks);
                nodes.extend(picks.iter().map(source));
                nodes.extend_from_slice(&read_scattered(csr.all_neighbors(), &picks));
            }
        }
        nodes.sort_unstable();
        nodes.dedup();
        nodes
    }
}

/// No weight is 0, so that a graph in which no edge continues another is drawn from uniformly.
fn edge_weights(by_source: &Csr) -> Vec<f32> {
    let mut in_degrees = vec![0; by_source.columns()];
    by_source.all_neighbors().iter().for_each(|to| in_degrees[to.index()] += 1);
    let edges = by_source.iter().flat_map(|(from, row)| row.iter().map(move |&to| (from, to)));
    edges
        .map(|(from, to)| (in_degrees[from.index()] + by_source.degree(to)) as f32 + 1e-10)
        .collect()
}
