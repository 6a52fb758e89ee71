//! One exact layer over many nodes, a bounded piece at a time.

mod streamed;
mod summed;

use std::sync::Arc;

use graphfeed_graph::{
    Features, Graph, INPUT_FEATURE, NodeId, NodeType, Storage, Table,
    disk::{Budget, RowWriter},
    random,
};
use graphfeed_kernels::BufferPool;
use graphfeed_sample::{
    Fanout, Matrix, NeighborSampler, Norm, Normalization, Sampler, Scratch, Seeds, Subgraph,
};
use streamed::Streamed;
pub use summed::Summed;

use crate::{EdgeInputs, Input, Precision, Prefetcher, Result, Window, batch::gather};

/// What an edge of a piece costs, in four-byte values.
const VALUES_PER_EDGE: usize = 6;
/// Room for a row of the layer's output, which may be far wider than its input.
const VALUES_PER_OUTPUT: usize = 256;
/// Under a budget, the most pieces that are ready or under way.
const PIECES_AHEAD: usize = 4;

/// What a destination of an aggregated piece counts for. Such pieces share no work, so they are
/// made half as large as they might be.
fn aggregated_values(width: usize) -> usize {
    2 * (VALUES_PER_OUTPUT + 2 * width)
}

/// Subgraphs of one block, each with its input, in the order of their destinations.
pub type Pieces = Box<dyn Iterator<Item = Result<(Subgraph, Input)>> + Send>;

/// Hands out nodes with *all* their in-edges, in pieces of bounded size. Layer-wise inference and
/// precomputed aggregation stand on this: each layer is one sweep over its nodes.
///
/// If the graph's features are [on disk](crate::disk), it keeps to their budget.
#[derive(Clone)]
pub struct LayerwiseLoader {
    graph: Graph,
    normalization: Arc<Normalization>,
    edges: EdgeInputs,
    /// What an edge of a piece costs, with its features and what a layer may make of them.
    edge_values: usize,
    budget: Budget,
}

impl LayerwiseLoader {
    /// Prepares sweeps over a graph.
    pub fn new(graph: &Graph, norm: Norm) -> Result<Self> {
        Self::reading(graph, norm, EdgeInputs::default())
    }

    /// As [`new`](Self::new), for a model that reads more of edges than their ends.
    pub fn reading(graph: &Graph, norm: Norm, edges: EdgeInputs) -> Result<Self> {
        let normalization = Arc::new(edges.normalization(graph, Some(norm))?);
        let edge_values = match edges.feature_width(graph)? {
            0 => VALUES_PER_EDGE,
            width => VALUES_PER_EDGE + width + VALUES_PER_OUTPUT,
        };
        let budget = graph.paging(INPUT_FEATURE).unwrap_or_default().budget;
        Ok(Self { graph: graph.clone(), normalization, edges, edge_values, budget })
    }

    /// The edge features of a piece with rows as its input, as a [`Batch`](crate::Batch) has them.
    pub fn edge_features(&self, piece: &Subgraph) -> Result<Vec<Vec<Matrix>>> {
        self.edges.rows(&self.graph, piece)
    }

    /// One-block subgraphs of a plain graph whose destinations are the distinct `nodes`, in order,
    /// each with its input.
    ///
    /// With `may_aggregate`, inputs come aggregated unless they are sparse, or all fit in one piece.
    pub fn pieces(
        &self,
        nodes: Storage<NodeId>,
        features: Arc<dyn Features>,
        may_aggregate: bool,
    ) -> Result<Pieces> {
        let is_large = features.rows() * features.width() > self.piece_values();
        if may_aggregate && is_large && features.as_sparse().is_none() {
            return self.aggregated_pieces(nodes, features);
        }
        self.typed_pieces(self.graph.plain()?.destination(), nodes, vec![Some(features)])
    }

    /// As [`pieces`](Self::pieces), with the `aggregates` of the features `x` looked up.
    pub fn precomputed_pieces(
        &self,
        nodes: Storage<NodeId>,
        [x, aggregates]: [Arc<dyn Features>; 2],
    ) -> Result<Pieces> {
        let of = self.graph.plain()?.destination();
        let bounds = self.bounds(of, &nodes, &[0], aggregated_values(x.width()))?;
        let input = move |subgraph: &Subgraph| gather::precomputed(&*x, &*aggregates, subgraph);
        self.with_input(of, nodes, bounds, input)
    }

    /// As [`pieces`](Self::pieces), for `nodes` of one type in any graph, with each type's rows of
    /// `tables`. A type without a table gets no columns.
    pub fn typed_pieces(
        &self,
        of: NodeType,
        nodes: Storage<NodeId>,
        tables: Vec<Option<Arc<dyn Features>>>,
    ) -> Result<Pieces> {
        let widths = tables.iter().map(|x| match x {
            Some(x) if x.as_sparse().is_none() => x.width(),
            // A model makes the rows, or multiplies the nonzeros.
            _ => VALUES_PER_OUTPUT,
        });
        let bounds = self.bounds(of, &nodes, &Vec::from_iter(widths), VALUES_PER_OUTPUT)?;
        self.with_input(of, nodes, bounds, move |subgraph| {
            gather::rows(&tables, subgraph, Precision::F32)
        })
    }

    /// A small batch of `layers` layers around `nodes`, with each type's rows of `tables`.
    pub fn sample(
        &self,
        (of, nodes): (NodeType, &[NodeId]),
        layers: usize,
        tables: &[Option<Arc<dyn Features>>],
    ) -> Result<(Subgraph, Input)> {
        let (seeds, rng) = (Seeds::Nodes(of, nodes), &mut random::stream(0, "", &[]));
        let sampler = NeighborSampler::new(vec![1; layers]);
        let mut subgraph = sampler.sample(&self.graph, seeds, rng, &mut Scratch::default())?;
        self.normalization.apply(&mut subgraph);
        gather::rows(tables, &subgraph, Precision::F32).map(|input| (subgraph, input))
    }

    /// Whether the order of the nodes decides a sweep's speed, because the rows that it reads do
    /// not fit the cache, and each is read many times.
    pub fn gains_from_locality(&self) -> bool {
        const LEAST_EDGES: usize = 1 << 20;
        const LEAST_DEGREE: usize = 16;
        let (nodes, edges) = (self.graph.nodes(), self.graph.edges());
        self.budget.0.is_none() && edges >= LEAST_EDGES.max(LEAST_DEGREE * nodes)
    }

    /// Whether to keep the aggregates of `features` between sweeps. They must fit, and be so wide
    /// that they cost more than a hidden layer's.
    pub fn gains_from_keeping(&self, features: &dyn Features) -> bool {
        let bytes = features.rows() * features.width() * size_of::<f32>();
        self.gains_from_locality()
            && features.as_sparse().is_none()
            && features.width() >= VALUES_PER_OUTPUT
            && bytes <= self.budget.table()
    }

    /// What its sweeps keep to.
    pub fn budget(&self) -> Budget {
        self.budget
    }

    /// A place for a layer's output for one type, to be the next sweep's features.
    pub fn writer(&self, of: NodeType, width: usize) -> Result<RowWriter> {
        Ok(RowWriter::new(self.graph.node_set(of).count(), width, self.budget)?)
    }

    /// Every node's aggregate of `features`: in memory, unless that would break a budget.
    pub fn aggregate_all(&self, features: Arc<dyn Features>) -> Result<Arc<dyn Features>> {
        let order = features.paging().and_then(|paging| paging.order);
        let all = || (0..self.graph.nodes() as u32).map(NodeId).collect();
        self.aggregate(order.unwrap_or_else(all), features)
    }

    /// As [`aggregate_all`](Self::aggregate_all), but only the rows of `nodes` may be read.
    pub fn aggregate(
        &self,
        nodes: Storage<NodeId>,
        features: Arc<dyn Features>,
    ) -> Result<Arc<dyn Features>> {
        let (count, width) = (self.graph.nodes(), features.width());
        let mut aggregates = match self.budget.0 {
            Some(_) => self.writer(NodeType(0), width)?,
            None => RowWriter::in_memory(count, width)?,
        };
        for piece in self.aggregated_pieces(nodes, features)? {
            let (subgraph, input) = piece?;
            for joined in input.matrices().iter().map(Matrix::view) {
                let nodes = &subgraph.nodes()[..joined.rows()];
                aggregates.push(nodes, joined.columns(width..2 * width))?;
            }
        }
        Ok(aggregates.finish()?)
    }

    fn piece_values(&self) -> usize {
        self.budget.piece() / size_of::<f32>()
    }

    fn aggregated_pieces(&self, nodes: Storage<NodeId>, x: Arc<dyn Features>) -> Result<Pieces> {
        let (of, width) = (self.graph.plain()?.destination(), x.width());
        let streamed = x.paging().is_some();
        let in_place = x.as_table().and_then(Table::operand).is_some();
        let copied = if streamed || in_place { 0 } else { width };
        let bounds = self.bounds(of, &nodes, &[copied], aggregated_values(width))?;
        if streamed {
            let subgraphs = self.prefetch(of, nodes, bounds, Ok)?;
            return Ok(Box::new(Streamed::new(subgraphs, x, self.budget)));
        }
        self.with_input(of, nodes, bounds, move |subgraph| {
            gather::aggregated(&*x, subgraph, Precision::F32)
        })
    }

    fn with_input(
        &self,
        of: NodeType,
        nodes: Storage<NodeId>,
        bounds: Vec<usize>,
        input: impl Fn(&Subgraph) -> Result<Input> + Send + Sync + 'static,
    ) -> Result<Pieces> {
        let complete = move |subgraph| input(&subgraph).map(|input| (subgraph, input));
        Ok(Box::new(self.prefetch(of, nodes, bounds, complete)?))
    }

    fn prefetch<T: Send + 'static, F: Fn(Subgraph) -> Result<T> + Send + Sync + 'static>(
        &self,
        of: NodeType,
        nodes: Storage<NodeId>,
        bounds: Vec<usize>,
        complete: F,
    ) -> Result<impl Iterator<Item = Result<T>> + use<T, F>> {
        let sweep = self.clone();
        self.in_pieces(nodes, bounds, move |seeds, scratch| {
            let (seeds, unused) = (Seeds::Nodes(of, seeds), &mut random::stream(0, "", &[]));
            let sampler = NeighborSampler::new([Fanout::All]);
            let mut subgraph = sampler.sample(&sweep.graph, seeds, unused, scratch)?;
            sweep.normalization.apply(&mut subgraph);
            complete(subgraph)
        })
    }

    /// What `make` makes of each run of `nodes` between two of the `bounds`, ahead of its use.
    fn in_pieces<
        T: Send + 'static,
        F: Fn(&[NodeId], &mut Scratch) -> Result<T> + Send + Sync + 'static,
    >(
        &self,
        nodes: Storage<NodeId>,
        bounds: Vec<usize>,
        make: F,
    ) -> Result<impl Iterator<Item = Result<T>> + use<T, F>> {
        let count = bounds.len() as u64 - 1;
        let mut window = if count > 1 { Window::default() } else { Window::for_workers(0) };
        if self.budget.0.is_some() {
            // What training left idle is too large for pieces.
            BufferPool::trim_current();
            (window.workers, window.items) = (window.workers.min(PIECES_AHEAD), PIECES_AHEAD);
        }
        let make = move |piece: u64, scratch: &mut Scratch| {
            make(&nodes[bounds[piece as usize]..bounds[piece as usize + 1]], scratch)
        };
        // Pieces are bounded, so their number bounds the window's bytes too.
        Ok(Prefetcher::new(count, window, |_| 0, make)?.map(Result::flatten))
    }

    /// Where each piece starts in `nodes`, then where the last ends. One node alone may overfill one.
    ///
    /// `copied` has the values that each type's rows take in a piece, and `per_row` a destination's.
    fn bounds(
        &self,
        of: NodeType,
        nodes: &[NodeId],
        copied: &[usize],
        per_row: usize,
    ) -> Result<Vec<usize>> {
        let (sets, most) = (self.graph.node_sets(), self.piece_values());
        let incoming: Vec<_> =
            self.graph.relations().iter().filter(|r| r.destination() == of).collect();
        // Counts the rows of each type that a node reads, and returns its other values.
        let add = |reads: &mut [usize], node: NodeId| {
            reads[of.0] += 1;
            incoming.iter().fold(per_row, |values, relation| {
                let degree = relation.incoming().degree(node);
                reads[relation.source().0] += degree;
                values + degree * self.edge_values
            })
        };
        let (mut bounds, mut reads, mut values) = (vec![0], vec![0; sets.len()], 0);
        for (index, &node) in nodes.iter().enumerate() {
            NodeId::checked(node.0, sets[of.0].count(), || format!("node {index} to compute"))?;
            values += add(&mut reads, node);
            let rows = reads.iter().zip(sets).map(|(&reads, set)| reads.min(set.count()));
            let copies: usize = rows.zip(copied).map(|(rows, width)| rows * width).sum();
            if copies + values > most && index > bounds[bounds.len() - 1] {
                bounds.push(index);
                reads.fill(0);
                values = add(&mut reads, node);
            }
        }
        bounds.extend((!nodes.is_empty()).then_some(nodes.len()));
        Ok(bounds)
    }
}
