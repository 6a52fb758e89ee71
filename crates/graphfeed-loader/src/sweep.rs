//! One exact layer over many nodes, a bounded piece at a time.

use std::sync::Arc;

use graphfeed_graph::{Features, Graph, NodeId, Storage, Table, Values, random};
use graphfeed_sample::{
    Fanout, Matrix, NeighborSampler, Norm, Normalization, Sampler, Scratch, Subgraph,
};

use crate::{
    Input, Prefetcher, Result, Window,
    disk::{Budget, RowWriter},
    gather,
    streamed::Streamed,
};

/// What an edge of a piece costs, in four-byte values.
const VALUES_PER_EDGE: usize = 6;
/// Room for a row of the layer's output, which may be far wider than its input.
const VALUES_PER_OUTPUT: usize = 256;
/// Under a budget, the most pieces that are ready or under way.
const PIECES_AHEAD: usize = 4;

type Pieces = Box<dyn Iterator<Item = Result<(Subgraph, Input)>> + Send>;

/// Hands out nodes with *all* their in-edges, in pieces of bounded size. Exact inference and
/// precomputed aggregation stand on this.
///
/// If the graph's features are [on disk](crate::disk), it keeps to their budget.
#[derive(Clone)]
pub struct Sweep {
    graph: Graph,
    normalization: Arc<Normalization>,
    budget: Budget,
}

impl Sweep {
    /// Prepares sweeps over a plain graph.
    pub fn new(graph: &Graph, norm: Norm) -> Result<Self> {
        graph.plain()?;
        let normalization = Arc::new(Normalization::new(graph, norm)?);
        Ok(Self { graph: graph.clone(), normalization, budget: Budget::of(graph) })
    }

    /// One-block subgraphs whose destinations are the distinct `nodes`, in order, each with its input.
    ///
    /// With `may_aggregate`, inputs come aggregated unless all the rows fit in one piece.
    pub fn pieces(
        &self,
        nodes: Storage<NodeId>,
        features: Arc<dyn Features>,
        may_aggregate: bool,
    ) -> Result<impl Iterator<Item = Result<(Subgraph, Input)>> + use<>> {
        let aggregate = may_aggregate && features.rows() * features.width() > self.piece_values();
        self.run(nodes, features, aggregate)
    }

    /// A place for a layer's output, to be the next sweep's features.
    pub fn writer(&self, width: usize) -> Result<RowWriter> {
        RowWriter::new(&self.graph, self.graph.nodes(), width)
    }

    /// Every node's aggregate of `features`: in memory, unless that would break a budget.
    pub fn aggregate_all(&self, features: Arc<dyn Features>) -> Result<Arc<dyn Features>> {
        let (count, width) = (self.graph.nodes(), features.width());
        let mut aggregates = match self.budget.0 {
            Some(_) => self.writer(width)?,
            None => RowWriter::in_memory(count, width)?,
        };
        let order = features.paging().and_then(|paging| paging.order);
        let nodes = order.unwrap_or_else(|| (0..count as u32).map(NodeId).collect());
        for piece in self.run(nodes, features, true)? {
            let (subgraph, input) = piece?;
            for joined in input.matrices().iter().map(Matrix::view) {
                let nodes = &subgraph.nodes()[..joined.rows()];
                aggregates.push(nodes, joined.columns(width..2 * width))?;
            }
        }
        aggregates.finish()
    }

    fn piece_values(&self) -> usize {
        self.budget.piece() / size_of::<f32>()
    }

    fn run(
        &self,
        nodes: Storage<NodeId>,
        features: Arc<dyn Features>,
        aggregate: bool,
    ) -> Result<Pieces> {
        let streamed = aggregate && features.paging().is_some();
        let in_place = matches!(features.as_table().map(Table::values), Some(Values::F32(_)));
        let copies_sources = !(streamed || aggregate && in_place);
        let bounds = self.bounds(&nodes, features.width(), aggregate, copies_sources)?;
        if streamed {
            let subgraphs = self.prefetch(nodes, bounds, Ok)?;
            return Ok(Box::new(Streamed::new(subgraphs, features, self.budget)));
        }
        Ok(Box::new(self.prefetch(nodes, bounds, move |subgraph| {
            let input = match aggregate {
                true => Input::Aggregated(gather::aggregated(&*features, &subgraph)?),
                false => {
                    Input::Rows(vec![Matrix::gather(&*features, NodeId::rows(subgraph.nodes()))?])
                }
            };
            Ok((subgraph, input))
        })?))
    }

    fn prefetch<T: Send + 'static, F: Fn(Subgraph) -> Result<T> + Send + Sync + 'static>(
        &self,
        nodes: Storage<NodeId>,
        bounds: Vec<usize>,
        complete: F,
    ) -> Result<impl Iterator<Item = Result<T>> + use<T, F>> {
        let (count, sweep) = (bounds.len() as u64 - 1, self.clone());
        let mut window = if count > 1 { Window::default() } else { Window::for_workers(0) };
        if self.budget.0.is_some() {
            (window.workers, window.items) = (window.workers.min(PIECES_AHEAD), PIECES_AHEAD);
        }
        let make = move |piece: u64, scratch: &mut Scratch| {
            let seeds = &nodes[bounds[piece as usize]..bounds[piece as usize + 1]];
            let mut unused = random::stream(0, "", &[]);
            let mut subgraph = NeighborSampler::new([Fanout::All]).sample(
                &sweep.graph,
                seeds.into(),
                &mut unused,
                scratch,
            )?;
            sweep.normalization.apply(&mut subgraph);
            complete(subgraph)
        };
        // Pieces are bounded, so their number bounds the window's bytes too.
        Ok(Prefetcher::new(count, window, |_| 0, make)?.map(Result::flatten))
    }

    /// Where each piece starts in `nodes`, then where the last ends. One node alone may overfill one.
    fn bounds(
        &self,
        nodes: &[NodeId],
        width: usize,
        aggregate: bool,
        copies_sources: bool,
    ) -> Result<Vec<usize>> {
        let (csr, most) = (self.graph.plain()?.incoming(), self.piece_values());
        let per_row = VALUES_PER_OUTPUT + if aggregate { 2 * width } else { 0 };
        let (mut bounds, mut rows, mut edges) = (vec![0], 0, 0);
        for (index, &node) in nodes.iter().enumerate() {
            let degree = csr.degree(NodeId::checked(node.0, csr.rows(), || {
                format!("node {index} to compute")
            })?);
            (rows, edges) = (rows + 1, edges + degree);
            let copied = if copies_sources { csr.rows().min(rows + edges) } else { 0 };
            if rows > 1 && copied * width + rows * per_row + edges * VALUES_PER_EDGE > most {
                bounds.push(index);
                (rows, edges) = (1, degree);
            }
        }
        bounds.extend((!nodes.is_empty()).then_some(nodes.len()));
        Ok(bounds)
    }
}
