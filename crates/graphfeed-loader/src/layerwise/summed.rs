//! Sums a layer's rows over whole neighbourhoods, straight from the graph's edges.

use std::sync::Arc;

use graphfeed_graph::{
    NodeId, NodeType, Storage,
    disk::{LayerRows, Places},
};
use graphfeed_kernels::{BufferPool, product::add_scaled};
use graphfeed_sample::{LocalEdges, Matrix, Subgraph, View};

use super::{LayerwiseLoader, Pieces, aggregated_values};
use crate::{Error, Input, Result};

/// The rows that a layer of a plain graph reads, made ready for some destinations. Cloning is cheap.
#[derive(Clone)]
pub struct Summed {
    own: Arc<LayerRows>,
    sums: Sums,
}

#[derive(Clone)]
enum Sums {
    /// Each piece sums these rows, which are in memory.
    ToMake(Arc<LayerRows>),
    Made(Arc<LayerRows>),
}

impl LayerwiseLoader {
    /// Prepares `[own, A sent]` for `nodes`. If `own` is left out, it is `sent` too.
    ///
    /// Rows on disk are summed now, in one pass over the edges for each of their strips.
    pub fn summed(
        &self,
        nodes: &[NodeId],
        own: Option<LayerRows>,
        sent: LayerRows,
    ) -> Result<Summed> {
        let (places, sent) = (sent.places().clone(), Arc::new(sent));
        let own = own.map_or_else(|| sent.clone(), Arc::new);
        if own.width() != sent.width() {
            return Err(Error::Invalid("a layer's own and sent rows differ in width".into()));
        }
        if sent.view().is_some() {
            return Ok(Summed { own, sums: Sums::ToMake(sent) });
        }
        // Idle pieces would add to the peak, which is now.
        BufferPool::trim_current();
        let bounds = self.bounds(NodeType(0), nodes, &[0], aggregated_values(sent.width()))?;
        let runs = Vec::from_iter(bounds.array_windows().map(|&[start, end]| start..end));
        let made =
            sent.map_strips(Places::new(nodes, self.graph.nodes()), &runs, |strip, run, out| {
                self.sum(&nodes[run], (strip, &places), out, strip.width()).map(drop)
            })?;
        Ok(Summed { own, sums: Sums::Made(Arc::new(made)) })
    }

    /// Aggregated pieces for some of the nodes that `summed` was made for.
    ///
    /// Their subgraphs list only the destinations, and their edges' sources mean nothing to a layer.
    pub fn summed_pieces(&self, nodes: Storage<NodeId>, summed: &Summed) -> Result<Pieces> {
        let (sweep, width) = (self.clone(), summed.own.width());
        let Summed { own, sums } = summed.clone();
        let bounds = self.bounds(NodeType(0), &nodes, &[0], 2 * aggregated_values(width))?;
        Ok(Box::new(self.in_pieces(nodes, bounds, move |nodes, _| {
            let mut joined = Matrix::stale(nodes.len(), 2 * width);
            own.read(nodes, joined.values_mut(), 2 * width)?;
            let out = &mut joined.values_mut()[width..];
            let edges = match &sums {
                Sums::Made(sums) => {
                    sums.read(nodes, out, 2 * width)?;
                    sweep.normalization.neighborhoods(nodes)?
                }
                Sums::ToMake(sent) => {
                    let rows = sent.view().expect("rows on disk have been summed");
                    sweep.sum(nodes, (rows, sent.places()), out, 2 * width)?
                }
            };
            Ok((Subgraph::layered(nodes, vec![edges]), Input::Aggregated(joined)))
        })?))
    }

    /// Writes the aggregate of each of `nodes` to the start of each `stride` values of `out`.
    fn sum(
        &self,
        nodes: &[NodeId],
        (rows, places): (View, &Places),
        out: &mut [f32],
        stride: usize,
    ) -> Result<LocalEdges> {
        let (edges, places) = (self.normalization.neighborhoods(nodes)?, places.of_nodes());
        let edges = edges.renumbered(places, rows.rows())?;
        edges.sparse().times_in_place(rows).write(0..nodes.len(), out, stride);
        let loops = edges.loop_weights().unwrap_or_default();
        for ((node, &weight), out) in nodes.iter().zip(loops).zip(out.chunks_mut(stride.max(1))) {
            add_scaled(out, weight, rows.row(places[node.index()] as usize));
        }
        Ok(edges)
    }
}
