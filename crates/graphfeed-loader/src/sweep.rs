//! One exact layer over many nodes, a bounded piece at a time.

use std::sync::Arc;

use graphfeed_graph::{Features, Graph, NodeId, Storage, Table, Values, memory, random};
use graphfeed_sample::{
    Fanout, Matrix, NeighborSampler, Norm, Normalization, Sampler, Scratch, Subgraph,
};

use crate::{Input, Prefetcher, Result, Window, gather};

/// The most input values in a piece (32 MiB), unless one node alone has more.
const PIECE_VALUES: usize = 8 << 20;
/// What an edge of a piece costs, in the same four-byte units.
const VALUES_PER_EDGE: usize = 6;

/// Hands out nodes with *all* their in-edges, in pieces of bounded size. Exact inference and
/// precomputed aggregation stand on this.
#[derive(Clone)]
pub struct Sweep {
    graph: Graph,
    normalization: Arc<Normalization>,
}

impl Sweep {
    /// Prepares sweeps over a plain graph.
    pub fn new(graph: &Graph, norm: Norm) -> Result<Self> {
        graph.plain()?;
        Ok(Self { graph: graph.clone(), normalization: Arc::new(Normalization::new(graph, norm)?) })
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
        let aggregate = may_aggregate && features.rows() * features.width() > PIECE_VALUES;
        self.run(nodes, features, aggregate)
    }

    fn run(
        &self,
        nodes: Storage<NodeId>,
        features: Arc<dyn Features>,
        aggregate: bool,
    ) -> Result<impl Iterator<Item = Result<(Subgraph, Input)>> + use<>> {
        let bounds = self.bounds(&nodes, &*features, aggregate)?;
        let (count, sweep) = (bounds.len() as u64 - 1, self.clone());
        let window = if count > 1 { Window::default() } else { Window::for_workers(0) };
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
            let input = match aggregate {
                true => Input::Aggregated(gather::aggregated(&*features, &subgraph)?),
                false => {
                    Input::Rows(vec![Matrix::gather(&*features, NodeId::rows(subgraph.nodes()))?])
                }
            };
            Ok((subgraph, input))
        };
        Ok(Prefetcher::new(count, window, |_| 4 * PIECE_VALUES, make)?.map(Result::flatten))
    }

    /// Where each piece starts in `nodes`, then where the last ends.
    fn bounds(
        &self,
        nodes: &[NodeId],
        features: &dyn Features,
        aggregate: bool,
    ) -> Result<Vec<usize>> {
        let (csr, width) = (self.graph.plain()?.incoming(), features.width());
        let sums_in_place =
            aggregate && matches!(features.as_table().map(Table::values), Some(Values::F32(_)));
        let (mut bounds, mut rows, mut edges) = (vec![0], 0, 0);
        for (index, &node) in nodes.iter().enumerate() {
            let degree = csr.degree(NodeId::checked(node.0, csr.rows(), || {
                format!("node {index} to compute")
            })?);
            (rows, edges) = (rows + 1, edges + degree);
            let copied = if sums_in_place { 0 } else { csr.rows().min(rows + edges) };
            let joined = if aggregate { 2 * rows } else { 0 };
            if rows > 1 && (copied + joined) * width + edges * VALUES_PER_EDGE > PIECE_VALUES {
                bounds.push(index);
                (rows, edges) = (1, degree);
            }
        }
        bounds.extend((!nodes.is_empty()).then_some(nodes.len()));
        Ok(bounds)
    }

    /// Every node's aggregate of `features`.
    pub fn aggregate_all(&self, features: Arc<dyn Features>) -> Result<Table> {
        let (nodes, width) = (self.graph.nodes(), features.width());
        let mut aggregates = memory::try_zeroed::<f32>(nodes * width)?;
        let mut rows = aggregates.chunks_exact_mut(width);
        for piece in self.run((0..nodes as u32).map(NodeId).collect(), features, true)? {
            let (_, input) = piece?;
            let joined =
                input.matrices().iter().flat_map(|matrix| matrix.values().chunks_exact(2 * width));
            joined.zip(&mut rows).for_each(|(joined, out)| out.copy_from_slice(&joined[width..]));
        }
        Ok(Table::unscanned(aggregates.into(), width)?)
    }
}
