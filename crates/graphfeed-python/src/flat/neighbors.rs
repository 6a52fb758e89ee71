//! Neighbourhoods of nodes and of links.

use std::sync::Arc;

use graphfeed_graph::{MAX_NODES, NodeType};
use graphfeed_sample::{
    Fanout,
    flat::{self, LinkOptions, Negatives, NeighborOptions, Reverse, SubgraphType},
};
use pyo3::prelude::*;

use super::{
    clock::Clock,
    draw::{Draw, Place},
    graph::Graph,
};
use crate::{arrays::foreign::Foreign, error::Result, runtime::waiting::in_parallel};

#[derive(FromPyObject)]
struct NeighborInput {
    fanouts: Vec<Vec<i32>>,
    replace: bool,
    most_recent: bool,
    disjoint: bool,
    induced: bool,
    /// For a bidirectional batch: each relation's reverse, and whether it only copies that.
    reverses: Option<Vec<Option<(usize, bool)>>>,
}

impl From<NeighborInput> for NeighborOptions {
    fn from(input: NeighborInput) -> Self {
        let NeighborInput { fanouts, replace, most_recent, disjoint, induced, reverses } = input;
        let reverse = |given| match given {
            None => Reverse::None,
            Some((other, false)) => Reverse::From(other),
            Some((other, true)) => Reverse::CopyOf(other),
        };
        let subgraph = match reverses {
            Some(all) => SubgraphType::Bidirectional(all.into_iter().map(reverse).collect()),
            None if induced => SubgraphType::Induced,
            None => SubgraphType::Directional,
        };
        let fanouts = fanouts.into_iter().map(|hop| hop.into_iter().map(Fanout::from).collect());
        Self { fanouts: fanouts.collect(), replace, most_recent, disjoint, subgraph }
    }
}

#[pyclass(frozen, module = "graphfeed._graphfeed")]
pub struct NeighborSampler {
    sampler: Arc<flat::NeighborSampler>,
    clock: Arc<Clock>,
}

#[pymethods]
impl NeighborSampler {
    #[new]
    fn new(py: Python<'_>, graph: &Graph, options: NeighborInput) -> Result<Self> {
        let (graph, clock) = (graph.graph.clone(), graph.clock.clone());
        in_parallel(py, move |_| {
            Ok(Self { sampler: flat::NeighborSampler::new(&graph, options.into())?.into(), clock })
        })
    }

    fn draw(
        &self,
        place: Place,
        of: usize,
        nodes: Foreign<i64>,
        times: Option<Foreign<i64>>,
    ) -> Result<Draw> {
        let (sampler, nodes) = (self.sampler.clone(), nodes.all_ids(MAX_NODES, "seed")?);
        let times = times.map(|times| self.clock.floats(&times.to_vec()));
        Ok(Draw::new(place, move |rng, scratch| {
            sampler.around_nodes(NodeType(of), &nodes, times.as_deref(), rng, scratch)
        }))
    }
}

#[derive(FromPyObject)]
struct LinkInput {
    ends: [usize; 2],
    relation: Option<usize>,
    /// The negatives for each link, or 0.
    amount: f64,
    triplets: bool,
    weights: [Option<Foreign<f32>>; 2],
    hide_targets: bool,
    check_negatives: bool,
}

impl From<LinkInput> for LinkOptions {
    fn from(input: LinkInput) -> Self {
        Self {
            ends: input.ends.map(NodeType),
            relation: input.relation,
            negatives: match (input.amount, input.triplets) {
                (0.0, _) => Negatives::None,
                (amount, true) => Negatives::Destinations(amount as usize),
                (amount, false) => Negatives::Pairs(amount),
            },
            weights: input.weights.map(|weights| weights.as_ref().map(Foreign::to_vec)),
            hide_targets: input.hide_targets,
            check_negatives: input.check_negatives,
        }
    }
}

#[pyclass(frozen, module = "graphfeed._graphfeed")]
pub struct LinkSampler {
    sampler: Arc<flat::LinkSampler>,
    clock: Arc<Clock>,
}

#[pymethods]
impl LinkSampler {
    #[new]
    fn new(py: Python<'_>, neighbors: &NeighborSampler, options: LinkInput) -> Result<Self> {
        let (neighbors, clock) = ((*neighbors.sampler).clone(), neighbors.clock.clone());
        in_parallel(py, move |_| {
            Ok(Self { sampler: flat::LinkSampler::new(neighbors, options.into())?.into(), clock })
        })
    }

    fn draw(
        &self,
        place: Place,
        sources: Foreign<i64>,
        destinations: Foreign<i64>,
        times: Option<Foreign<i64>>,
    ) -> Result<Draw> {
        let sources = sources.all_ids(MAX_NODES, "the source of link")?;
        let destinations = destinations.all_ids(MAX_NODES, "the destination of link")?;
        let (sampler, times) =
            (self.sampler.clone(), times.map(|times| self.clock.floats(&times.to_vec())));
        Ok(Draw::new(place, move |rng, scratch| {
            sampler.around_links([&sources, &destinations], times.as_deref(), rng, scratch)
        }))
    }
}
