//! Each source's best new links, out of all destinations.

use std::{ops::Range, sync::Arc};

use burn::{Tensor, tensor::Device};
use graphfeed_burn::{Activation, Decoder, GraphModel, ops, tensor_from};
use graphfeed_graph::{NodeId, NodeType, Storage};
use graphfeed_job::scores::pick_best;
use graphfeed_loader::InputSource;
use graphfeed_sample::{Links, Matrix, Sampler};
use rayon::prelude::*;

use super::{
    links::{Embedded, dataset_of},
    outputs::{Outputs, TimedInference},
};
use crate::{Ranks, Result, device::values_of};

/// The scores of about this many pairs (64 MiB) are held at once while the best are picked.
const BLOCK_SCORES: usize = 16 << 20;

/// A relation as a model sees it: all of its graph, or what is earlier than a time.
pub(crate) struct Destinations {
    /// Their pairs play no part.
    pub links: Links,
    pub time: Option<f64>,
    pub input: InputSource,
    /// With a time, what draws the neighbourhoods, and its seed.
    pub sampler: Arc<dyn Sampler>,
    pub seed: u64,
    pub ranks: Ranks,
}

impl Destinations {
    pub fn all_of(&self, of: NodeType) -> Storage<NodeId> {
        (0..self.links.graph().node_set(of).count() as u32).map(NodeId).collect()
    }

    /// Computes some nodes of one type.
    pub fn plan(
        &self,
        model: &impl GraphModel,
        of: NodeType,
        nodes: Storage<NodeId>,
    ) -> Result<Outputs> {
        let (dataset, layers) = (dataset_of(&self.links, of)?, model.depth());
        if self.time.is_none() {
            return Ok(Outputs::new(&self.input, &dataset, model, layers, nodes, None)?
                .divided_among(&self.ranks));
        }
        let (sampler, seed, time) = (self.sampler.clone(), self.seed, self.time);
        let input = self.input.clone();
        Ok(Outputs::Timed(Box::new(TimedInference {
            input,
            dataset,
            sampler,
            seed,
            layers,
            nodes,
            time,
        })))
    }

    /// Whether the model sees this pair as an edge.
    pub fn is_edge(&self, [source, destination]: [NodeId; 2]) -> bool {
        let (relation, times) = (self.links.relation(), self.links.relation().times());
        let is_earlier =
            |at: usize| times.zip(self.time).is_none_or(|(times, time)| times[at] < time);
        relation.incoming().find(destination, source).any(is_earlier)
    }

    /// Whether a source (`end` 0) or a destination (`end` 1) exists by the time.
    pub fn exists(&self, end: usize, node: NodeId) -> bool {
        let arrivals = self.links.graph().node_set(self.links.ends()[end]).times();
        arrivals.zip(self.time).is_none_or(|(arrivals, time)| arrivals[node.index()] <= time)
    }

    /// What is no new link of `source`: its edges, and itself.
    pub fn taken(&self, source: NodeId) -> impl Iterator<Item = NodeId> {
        let ([from, to], relation) = (self.links.ends(), self.links.relation());
        let linked = relation.outgoing().neighbors(source).iter().copied();
        linked
            .filter(move |&other| self.is_edge([source, other]))
            .chain((from == to).then_some(source))
    }

    /// Calls `visit` with the place of each of `sources`, in turn, and its `count` best new
    /// destinations among those that are `allowed`.
    pub fn best(
        &self,
        (model, device): (&impl GraphModel, &Device),
        sources: &[NodeId],
        count: usize,
        allowed: impl Fn(NodeId) -> bool,
        mut visit: impl FnMut(usize, Vec<(f32, NodeId)>),
    ) -> Result<()> {
        let [from, to] = self.links.ends();
        let destinations = self.all_of(to);
        if sources.is_empty() || destinations.is_empty() {
            return Ok(());
        }
        let embed = |of: NodeType, nodes: Storage<NodeId>| {
            let counts = [nodes.len(), self.links.graph().node_set(of).count()];
            Embedded::new(&self.plan(model, of, nodes)?, counts, model, device)
        };
        let right = embed(to, destinations.clone())?;
        let left = (from != to).then(|| embed(from, sources.to_vec().into())).transpose()?;
        let left = left.as_ref().unwrap_or(&right);
        let [read, sent] =
            Decoder::for_links(&self.links).columns([left.width(), right.width()])?;
        let all = tensor_of(&right, &destinations, sent, device).transpose();
        let barred = destinations.iter().filter(|&&node| !self.exists(1, node) || !allowed(node));
        let (barred, block): (Vec<_>, _) =
            (barred.collect(), BLOCK_SCORES.div_ceil(destinations.len()));
        for (first, sources) in (0..).step_by(block).zip(sources.chunks(block)) {
            let rows = tensor_of(left, sources, read.clone(), device);
            let mut products = values_of(ops::dense(rows, all.clone(), None, Activation::NONE))?;
            let pick = |(scores, &source): (&mut [f32], &NodeId)| {
                let left_out = barred.iter().map(|&&node| node).chain(self.taken(source));
                left_out.for_each(|node| scores[node.index()] = f32::NAN);
                pick_best(scores, count)
            };
            let lists: Vec<_> =
                products.par_chunks_mut(destinations.len()).zip(sources).map(pick).collect();
            (first..).zip(lists).for_each(|(place, list)| visit(place, list));
        }
        Ok(())
    }
}

fn tensor_of(
    rows: &Embedded,
    nodes: &[NodeId],
    columns: Range<usize>,
    device: &Device,
) -> Tensor<2> {
    let mut matrix = Matrix::stale(nodes.len(), columns.len());
    let out = matrix.values_mut().chunks_exact_mut(columns.len());
    out.zip(nodes).for_each(|(out, &node)| out.copy_from_slice(&rows.row(node)[columns.clone()]));
    tensor_from(matrix, device)
}
