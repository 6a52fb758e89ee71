use std::{borrow::Cow, ops::Range, sync::OnceLock};

use graphfeed_graph::{Graph, NodeId, Relation, memory};
use rayon::prelude::*;

use super::data_weights::{self, WeightSums};
use crate::{
    Buffer, Coverage, LocalEdges, LocalId, Result, Subgraph, Visibility, Weighting, Weights,
    error::ensure, subgraph::edges::check_edge_count,
};

/// How a batch's edges are weighted.
///
/// Below, B is the adjacency plus a loop at each node that has none, and D holds B's in-degrees,
/// repeats included. Where the degrees are counted depends on the subgraph's [`Coverage`], and
/// edges outside its [`Visibility`] never count. A relation between two node types can have no loops, so
/// the norms that add them take its mean instead.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Norm {
    /// 1 / in-degree. A node without in-edges aggregates to zero. For GraphSAGE.
    #[default]
    Mean,
    /// D^-1/2 B D^-1/2. For GCN.
    Symmetric,
    /// N + lambda diag(N), with N = D^-1 B. For the Cluster-GCN paper's layer.
    Diagonal {
        /// How much more a node's own features count.
        lambda: f32,
    },
    /// Each edge counts 1, so aggregation is a sum.
    None,
    /// The sum over all in-edges, estimated from those in the batch. For GIN.
    Sum,
}

/// A node's in-edges, and how many of them are loops; or the weights of those.
#[derive(Clone, Copy)]
struct Degree {
    edges: f32,
    loops: f32,
}

impl Degree {
    fn added_loop(self) -> f32 {
        f32::from(self.loops == 0.0)
    }

    fn with_loop(self) -> f32 {
        self.edges + self.added_loop()
    }

    /// What the symmetric norm multiplies a source's messages by.
    fn sending(self) -> f32 {
        self.with_loop().sqrt().recip()
    }
}

/// A [`Norm`] made ready for the subgraphs of one graph.
pub struct Normalization {
    norm: Norm,
    weighting: Weighting,
    graph: Graph,
    /// For each relation, each node's loops; empty if the norm ignores them, or there are none.
    loops: Vec<Vec<f32>>,
    /// For each relation, the sums of its weights, if those count.
    weight_sums: Vec<Option<WeightSums>>,
    /// [`Degree::sending`] of each node of a plain graph.
    sending: OnceLock<Vec<f32>>,
}

impl Normalization {
    /// `graph` must be all that a batch may see, since some degrees are read from it.
    ///
    /// Without a `norm` it takes the mean, which layers that need another norm refuse.
    pub fn new(graph: &Graph, norm: impl Into<Option<Norm>>) -> Result<Self> {
        Self::with_sums(graph, norm.into(), graph.relations().iter().map(|_| None).collect())
    }

    /// As [`new`](Self::new), where an edge with a weight counts as that many copies of the edge.
    /// A weight that is negative or not finite is an error.
    ///
    /// Call [`Subgraph::locate_edges`] before [`apply`](Self::apply), which panics otherwise.
    pub fn weighted(graph: &Graph, norm: impl Into<Option<Norm>>) -> Result<Self> {
        let sums = graph.relations().iter().map(|relation| WeightSums::new(graph, relation));
        Self::with_sums(graph, norm.into(), sums.collect::<Result<_>>()?)
    }

    fn with_sums(
        graph: &Graph,
        norm: Option<Norm>,
        weight_sums: Vec<Option<WeightSums>>,
    ) -> Result<Self> {
        let (norm, weighting) = match norm {
            Some(norm) => (norm, Weighting::Chosen),
            None => (Norm::Mean, Weighting::DefaultMean),
        };
        if let Norm::Diagonal { lambda } = norm {
            ensure!(
                lambda.is_finite() && lambda >= 0.0,
                "lambda is {lambda}, but must be 0 or more"
            );
        }
        let count_loops = |(relation, sums): (&Relation, &Option<WeightSums>)| {
            if !matches!(norm.of(relation), Norm::Symmetric | Norm::Diagonal { .. }) {
                return Vec::new();
            }
            let (csr, weights) = (relation.incoming(), sums.as_ref().and(relation.weights()));
            let nodes = (0..csr.rows() as u32).into_par_iter().map(NodeId);
            let loops: Vec<_> =
                nodes.map(|node| count(weights, csr.find(node, node)) as f32).collect();
            if loops.iter().any(|&count| count > 0.0) { loops } else { Vec::new() }
        };
        let loops = graph.relations().iter().zip(&weight_sums).map(count_loops).collect();
        let (graph, sending) = (graph.clone(), OnceLock::new());
        Ok(Self { norm, weighting, graph, loops, weight_sums, sending })
    }

    /// A relation's weights, if they count.
    fn weights(&self, index: usize) -> Option<&[f32]> {
        self.weight_sums[index].as_ref().and(self.graph.relations()[index].weights())
    }

    /// Sets the weights of a subgraph that has passed [`Subgraph::check`].
    pub fn apply(&self, subgraph: &mut Subgraph) {
        let Subgraph { nodes, blocks, coverage, visibility, .. } = subgraph;
        for block in blocks {
            for (index, edges) in block.relations.iter_mut().enumerate() {
                let relation = &self.graph.relations()[index];
                let nodes = &nodes[relation.destination().0];
                let degrees = |rows| self.graph_degrees(index, &nodes[..rows], visibility);
                if let Some(weights) = self.weights(index) {
                    let rows = edges.destinations();
                    let totals = || degrees(rows).iter().map(|degree| degree.edges).collect();
                    let copies = data_weights::copies(edges, weights, totals);
                    let mut all = edges.edge_weights();
                    all.iter_mut().zip(copies.iter()).for_each(|(all, copies)| *all *= copies);
                    edges.set_weights(Weights::PerEdge(all), None);
                    edges.data_weights = Some(copies);
                }
                self.norm.of(relation).weigh(edges, coverage, degrees, None);
                edges.weighting = self.weighting;
            }
        }
    }

    /// All the weighted edges into `nodes` of a plain graph. Their sources are the graph's own ids,
    /// so the destinations are not the first rows, as they are in a batch.
    pub fn neighborhoods(&self, nodes: &[NodeId]) -> Result<LocalEdges> {
        const PREFETCH_ROWS: usize = 8;
        const PREFETCH_EDGES: usize = 64;
        let csr = self.graph.plain()?.incoming();
        let (mut offsets, mut count) = (Buffer::filled(nodes.len() + 1, 0), 0);
        for (end, &node) in offsets[1..].iter_mut().zip(nodes) {
            count += csr.degree(NodeId::checked(node.0, csr.rows(), || "a node to sum".into())?);
            *end = count as u32;
        }
        check_edge_count(count)?;
        let mut sources = Buffer::<LocalId>::stale(count);
        let out: &mut [NodeId] = bytemuck::cast_slice_mut(&mut sources);
        for (index, (&start, &node)) in offsets.iter().zip(nodes).enumerate() {
            if let Some(&ahead) = nodes.get(index + PREFETCH_ROWS) {
                let row = csr.neighbors(ahead);
                memory::prefetch_all(&row[..row.len().min(PREFETCH_EDGES)]);
            }
            let neighbors = csr.neighbors(node);
            out[start as usize..][..neighbors.len()].copy_from_slice(neighbors);
        }
        let degrees = |nodes: &[NodeId]| self.graph_degrees(0, nodes, &Visibility::All);
        let of_all = || {
            let all = Vec::from_iter((0..csr.rows() as u32).map(NodeId));
            degrees(&all).into_iter().map(Degree::sending).collect()
        };
        let sending = (self.norm == Norm::Symmetric).then(|| &self.sending.get_or_init(of_all)[..]);
        let mut edges = LocalEdges::trusted(offsets, sources, csr.rows());
        if let Some(weights) = self.weights(0) {
            let own = nodes.iter().flat_map(|&node| &weights[csr.positions(node)]);
            edges.set_weights(Weights::PerEdge(own.copied().collect()), None);
        }
        self.norm.weigh(&mut edges, &Coverage::Neighbors, |_| degrees(nodes), sending);
        edges.weighting = self.weighting;
        Ok(edges)
    }

    /// The degrees of a batch's first rows, in as much of the graph as it may see.
    fn graph_degrees(
        &self,
        index: usize,
        nodes: &[NodeId],
        visibility: &Visibility,
    ) -> Vec<Degree> {
        let relation = &self.graph.relations()[index];
        let (csr, loops) = (relation.incoming(), &self.loops[index]);
        let (sums, weights) = (self.weight_sums[index].as_ref(), self.weights(index));
        let total =
            |node: NodeId| sums.map_or(csr.degree(node) as f64, |of| of.totals[node.index()]);
        let degree = |&node: &NodeId| Degree {
            edges: total(node) as f32,
            loops: loops.get(node.index()).copied().unwrap_or(0.0),
        };
        let mut degrees: Vec<_> = nodes.iter().map(degree).collect();
        for hidden in visibility.hidden(index).chunk_by(|a, b| a.destination == b.destination) {
            let row = hidden[0].destination.index();
            let (Some(&node), Some(degree)) = (nodes.get(row), degrees.get_mut(row)) else {
                continue;
            };
            let copies: f64 =
                hidden.iter().map(|edge| count(weights, edge.positions.clone())).sum();
            degree.edges = (total(node) - copies).max(0.0) as f32;
            if hidden.iter().any(|edge| edge.source == node) {
                degree.loops = 0.0;
            }
        }
        if let Some(times) = visibility.times(relation.destination())
            && let Some(timeline) = self.graph.timeline(index)
        {
            for ((degree, &node), &time) in degrees.iter_mut().zip(nodes).zip(times) {
                let seen = timeline.before(node, time);
                let earliest =
                    |of: &WeightSums| of.earliest((relation, timeline), node, seen.len());
                degree.edges = sums.map_or(seen.len() as f64, earliest) as f32;
                if degree.loops > 0.0 {
                    let seen = seen.iter().map(|event| event.1 as usize);
                    let loops = seen.filter(|&at| csr.all_neighbors()[at] == node);
                    degree.loops = loops.map(|at| count(weights, at..at + 1)).sum::<f64>() as f32;
                }
            }
        }
        degrees
    }
}

impl LocalEdges {
    /// The same edges, weighted to give the mean of each destination's sources.
    pub fn averaged(&self) -> Self {
        let mut edges = self.clone();
        Norm::Mean.weigh(&mut edges, &Coverage::Neighbors, |_| Vec::new(), None);
        edges.weighting = Weighting::DefaultMean;
        edges
    }
}

impl Norm {
    fn of(self, relation: &Relation) -> Self {
        let joins_two_types = relation.source() != relation.destination();
        if joins_two_types && !matches!(self, Self::None | Self::Sum) { Self::Mean } else { self }
    }

    /// `sending` has each source's [`Degree::sending`], unless that follows from `graph_degrees`.
    fn weigh(
        self,
        edges: &mut LocalEdges,
        coverage: &Coverage,
        graph_degrees: impl Fn(usize) -> Vec<Degree>,
        sending: Option<&[f32]>,
    ) {
        let destinations = edges.destinations();
        let lambda = match (self, coverage) {
            (Norm::None, _) | (Norm::Sum, Coverage::Reweighted { .. }) => return,
            (Norm::Sum, _) => {
                let counts = kept_edges(edges).zip(graph_degrees(destinations));
                let scales =
                    counts.map(|(kept, all)| if kept > 0.0 { all.edges / kept } else { 0.0 });
                let scales = Buffer::from_exact(scales);
                return scale_rows(edges, scales, None);
            }
            (Norm::Mean, Coverage::Reweighted { .. }) => {
                let scales =
                    graph_degrees(destinations).into_iter().map(|degree| inverse(degree.edges));
                return scale_rows(edges, Buffer::from_exact(scales), None);
            }
            (Norm::Mean, _) => {
                let scales = Buffer::from_exact(kept_edges(edges).map(inverse));
                return scale_rows(edges, scales, None);
            }
            (Norm::Symmetric, _) => 0.0,
            (Norm::Diagonal { lambda }, _) => lambda,
        };
        let is_symmetric = self == Norm::Symmetric;
        let degrees = match coverage {
            Coverage::Induced => batch_degrees(edges),
            _ => graph_degrees(if is_symmetric { edges.source_rows() } else { destinations }),
        };
        let own = |degree: &Degree| {
            (degree.added_loop() + lambda * (degree.loops + degree.added_loop()))
                / degree.with_loop()
        };
        let loop_weights = Buffer::from_exact(degrees[..destinations].iter().map(own));
        let scale = |(kept, degree): (f32, &Degree)| {
            let left_out =
                if *coverage == Coverage::Neighbors { degree.edges * inverse(kept) } else { 1.0 };
            left_out / if is_symmetric { degree.with_loop().sqrt() } else { degree.with_loop() }
        };
        let scales = Buffer::from_exact(kept_edges(edges).zip(&degrees).map(scale));
        if is_symmetric {
            let own = || degrees.iter().copied().map(Degree::sending).collect();
            let columns = sending.map_or_else(own, Cow::from);
            let mut weights = edges.edge_weights();
            weights
                .iter_mut()
                .zip(edges.sources())
                .for_each(|(weight, source)| *weight *= columns[source.index()]);
            edges.set_weights(Weights::PerEdge(weights), None);
        }
        scale_rows(edges, scales, Some(loop_weights));
    }
}

/// How many copies the edges at `positions` count as.
fn count(weights: Option<&[f32]>, positions: Range<usize>) -> f64 {
    weights.map_or(positions.len() as f64, |weights| data_weights::sum(&weights[positions]))
}

fn inverse(count: f32) -> f32 {
    if count > 0.0 { count.recip() } else { 0.0 }
}

/// How many edges each destination has in the batch. A sampler's own weights count as copies.
fn kept_edges(edges: &LocalEdges) -> impl ExactSizeIterator<Item = f32> {
    edges.ranges().map(|range| match edges.weights() {
        Weights::PerEdge(weights) => weights[range].iter().sum(),
        _ => range.len() as f32,
    })
}

fn batch_degrees(edges: &LocalEdges) -> Vec<Degree> {
    let sources = edges.sources();
    let loops = (0..).zip(edges.ranges()).map(|(row, range)| match edges.weights() {
        Weights::PerEdge(weights) => {
            range.filter(|&edge| sources[edge].0 == row).map(|edge| weights[edge]).sum()
        }
        _ => sources[range].iter().map(|source| u32::from(source.0 == row)).sum::<u32>() as f32,
    });
    kept_edges(edges).zip(loops).map(|(edges, loops)| Degree { edges, loops }).collect()
}

fn scale_rows(edges: &mut LocalEdges, scales: Buffer<f32>, loop_weights: Option<Buffer<f32>>) {
    let weights = match edges.weights() {
        Weights::PerEdge(_) => {
            let mut weights = edges.edge_weights();
            edges.scale_by_destination(&mut weights, &scales);
            Weights::PerEdge(weights)
        }
        _ => Weights::PerDestination(scales),
    };
    edges.set_weights(weights, loop_weights);
}
