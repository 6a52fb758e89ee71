//! Each source's best new links, out of all destinations.

use std::{borrow::Cow, ops::Range, sync::Arc};

use burn::{Tensor, tensor::Device};
use graphfeed_burn::{Decoder, GraphModel, RelationDecoder};
use graphfeed_graph::{NodeId, NodeType, Storage};
use graphfeed_job::scores::pick_best;
use graphfeed_loader::InputSource;
use graphfeed_sample::{Links, Sampler};
use rayon::prelude::*;

use super::{
    catalogue::{Catalogue, stacked},
    links::{Embedded, dataset_of},
    outputs::{Outputs, TimedInference},
};
use crate::{Ranks, Result, device::values_of};

/// A model's outputs for some sources and for all destinations.
pub(crate) struct LinkRows {
    /// `None` if the sources are of the destinations' type.
    sources: Option<Embedded>,
    destinations: Embedded,
    pub catalogue: Catalogue,
}

impl LinkRows {
    /// Those of the sources (`end` 0) or the destinations (`end` 1).
    pub fn of(&self, end: usize) -> &Embedded {
        self.sources.as_ref().filter(|_| end == 0).unwrap_or(&self.destinations)
    }
}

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
    /// If it is one of several that the model scores: what does so, and its place among them.
    pub decoder: Option<(RelationDecoder, u32)>,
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

    /// Which of a model's columns are read of a source and of a destination.
    pub fn columns(&self, width: usize) -> Result<[Range<usize>; 2]> {
        let reads =
            if self.decoder.is_some() { Decoder::Dot } else { Decoder::for_links(&self.links) };
        Ok(reads.columns([width; 2])?)
    }

    /// Computes `sources` and all destinations. There must be some of each.
    pub fn rows(
        &self,
        (model, device): (&impl GraphModel, &Device),
        sources: Storage<NodeId>,
    ) -> Result<LinkRows> {
        let [from, to] = self.links.ends();
        let embed = |of: NodeType, nodes: Storage<NodeId>| {
            let counts = [nodes.len(), self.links.graph().node_set(of).count()];
            let plan = self.plan(model, of, nodes)?;
            Embedded::new(counts, |visit| plan.run(model, device, visit))
        };
        let destinations = embed(to, self.all_of(to))?;
        let sources = (from != to).then(|| embed(from, sources)).transpose()?;
        let [_, sent] = self.columns(destinations.width())?;
        Ok(LinkRows {
            catalogue: Catalogue::new(&destinations, sent, device),
            sources,
            destinations,
        })
    }

    /// From sources' outputs, the rows whose products with the destinations' columns are the scores.
    pub fn queries(&self, sources: &[&[f32]], device: &Device) -> Result<Tensor<2>> {
        let [read, _] = self.columns(sources[0].len())?;
        let rows = stacked(sources.iter().copied(), read, device);
        match &self.decoder {
            Some((decoder, place)) => {
                Ok(decoder.queries(0, rows, sources.iter().map(|_| *place))?)
            }
            None => Ok(rows),
        }
    }

    /// The score of the link between two nodes with these outputs.
    pub fn score(&self, [source, destination]: [&[f32]; 2]) -> Result<f32> {
        let [read, sent] = self.columns(source.len())?;
        let query = match &self.decoder {
            Some((decoder, _)) => {
                Cow::from(values_of(self.queries(&[source], &decoder.rows.device())?)?)
            }
            None => Cow::from(&source[read]),
        };
        Ok(ndarray::aview1(&query).dot(&ndarray::aview1(&destination[sent])))
    }

    /// For each of these sources' outputs, the `count` best destinations that exist. `strike` gets a
    /// source's place and its scores, and makes those NaN that it must not be given.
    pub fn lists(
        &self,
        catalogue: &Catalogue,
        sources: &[&[f32]],
        count: usize,
        strike: impl Fn(usize, &mut [f32]) + Sync,
    ) -> Result<Vec<Vec<(f32, NodeId)>>> {
        let mut scores = catalogue.scores(self.queries(sources, &catalogue.device())?)?;
        let all = (0..catalogue.nodes() as u32).map(NodeId).filter(|_| self.time.is_some());
        let unborn = Vec::from_iter(all.filter(|&node| !self.exists(1, node)));
        let pick = |(place, scores): (usize, &mut [f32])| {
            unborn.iter().for_each(|node| scores[node.index()] = f32::NAN);
            strike(place, scores);
            pick_best(scores, count)
        };
        Ok(scores.par_chunks_mut(catalogue.nodes()).enumerate().map(pick).collect())
    }

    /// Calls `visit` with the place of each of `sources`, in turn, and its `count` best new
    /// destinations. `barred` gives any others that a source must not be given.
    pub fn best<I: Iterator<Item = NodeId>>(
        &self,
        rows: &LinkRows,
        (sources, count): (&[NodeId], usize),
        barred: impl Fn(NodeId) -> I + Sync,
        mut visit: impl FnMut(usize, Vec<(f32, NodeId)>) -> Result<()>,
    ) -> Result<()> {
        let block = rows.catalogue.block();
        for (first, sources) in (0..).step_by(block).zip(sources.chunks(block)) {
            let strike = |place: usize, scores: &mut [f32]| {
                let left_out = barred(sources[place]).chain(self.taken(sources[place]));
                left_out.for_each(|node| scores[node.index()] = f32::NAN);
            };
            let outputs = Vec::from_iter(sources.iter().map(|&source| rows.of(0).row(source)));
            let lists = self.lists(&rows.catalogue, &outputs, count, strike)?;
            (first..).zip(lists).try_for_each(|(place, list)| visit(place, list))?;
        }
        Ok(())
    }
}
