//! Links and their negatives as the seeds of a neighbourhood.

use graphfeed_graph::{NodeId, NodeType, random::Rng};

use super::{
    hidden::Hidden,
    neighbor::{NeighborSampler, Start},
    sample::Sample,
};
use crate::{
    NegativeSampler, Result, Scratch,
    draw::{self, WeightTable},
    error::ensure,
    links::mirrors::Mirrors,
};

/// How often a negative's end is drawn again if it does not exist yet.
const REDRAWS: usize = 5;
const MOST_NEGATIVES: usize = 1 << 28;

/// The negatives of a batch. Number `j` belongs to link `j % links`, and has its time.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Negatives {
    /// None are drawn.
    #[default]
    None,
    /// This many pairs for each link, rounded up over the batch.
    Pairs(f64),
    /// This many destinations for each link.
    Destinations(usize),
}

/// How a [`LinkSampler`] draws. By default it hides and checks nothing.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct LinkOptions {
    /// The types of a link's source and destination.
    pub ends: [NodeType; 2],
    /// The relation that the links belong to, if the graph has it.
    pub relation: Option<usize>,
    /// How many negatives to draw.
    pub negatives: Negatives,
    /// For each end of a negative, every node's weight; else they are drawn uniformly.
    pub weights: [Option<Vec<f32>>; 2],
    /// Hides a batch's links, with their reverses and mirrors. Of edges with times, it hides all
    /// that are not earlier than the link.
    pub hide_targets: bool,
    /// A negative keeps its link's source, and gets a destination that this has no edge to.
    pub check_negatives: bool,
}

/// Samples the neighbourhoods of links.
///
/// The seeds are the distinct ends in ascending order or, if disjoint, all sources and then all
/// destinations.
pub struct LinkSampler {
    neighbors: NeighborSampler,
    ends: [End; 2],
    negatives: Negatives,
    mirrors: Option<Mirrors>,
    unlinked: Option<NegativeSampler>,
}

struct End {
    of: NodeType,
    count: u64,
    weights: Option<WeightTable>,
    /// The node that stands in where no draw exists yet.
    earliest: NodeId,
}

impl End {
    fn new(neighbors: &NeighborSampler, of: NodeType, weights: Option<Vec<f32>>) -> Result<Self> {
        neighbors.check_seeds(of, &[])?;
        let set = neighbors.graph().node_set(of);
        let count = set.count() as u64;
        if let Some(weights) = &weights {
            let given = weights.len() as u64;
            ensure!(given == count, "there are {given} weights for negatives, but {count} nodes");
            ensure!(weights.iter().any(|&weight| weight > 0.0), "no negative has a weight above 0");
        }
        let weights = weights.map(|weights| WeightTable::new(&[0, count], weights)).transpose()?;
        let times = (0..).zip(set.times().unwrap_or_default());
        let earliest = times.min_by(|a, b| a.1.total_cmp(b.1)).map_or(0, |(node, _)| node);
        Ok(Self { of, count, weights, earliest: NodeId(earliest) })
    }

    fn any(&self, rng: &mut Rng) -> NodeId {
        let weighted = self.weights.as_ref().and_then(|table| table.one(rng, 0..self.count));
        NodeId(weighted.unwrap_or_else(|| draw::below(rng, self.count)) as u32)
    }

    /// PyTorch Geometric lets the first draw be as late as the link, and the others only earlier.
    fn existing_at(&self, time: f64, arrivals: &[f64], rng: &mut Rng) -> NodeId {
        let horizons = [time.next_up()].into_iter().chain([time; REDRAWS]);
        let mut draws = horizons.map(|horizon| (self.any(rng), horizon));
        let found = draws.find(|(node, horizon)| arrivals[node.index()] < *horizon);
        found.map_or(self.earliest, |(node, _)| node)
    }
}

impl LinkSampler {
    /// Checks the options against the graph of `neighbors`.
    pub fn new(neighbors: NeighborSampler, options: LinkOptions) -> Result<Self> {
        let LinkOptions { ends: [from, to], weights: [of_sources, of_destinations], .. } = options;
        let ends =
            [End::new(&neighbors, from, of_sources)?, End::new(&neighbors, to, of_destinations)?];
        if let Negatives::Pairs(amount) = options.negatives {
            ensure!(
                amount > 0.0 && amount.is_finite(),
                "cannot draw {amount} negatives for a link"
            );
        }
        let (graph, mut mirrors, mut unlinked) = (neighbors.graph(), None, None);
        let has_node_times = |of: NodeType| graph.node_set(of).times().is_some();
        if options.hide_targets || options.check_negatives {
            let index = options.relation.unwrap_or(usize::MAX);
            let relation = graph.relations().get(index);
            ensure!(
                relation.is_some_and(|edges| [edges.source(), edges.destination()] == [from, to]),
                "hiding links and checking negatives need the links' relation to be in the graph"
            );
            if options.hide_targets {
                ensure!(
                    !has_node_times(from) && !has_node_times(to),
                    "links cannot be hidden by their nodes' times: give the edges times instead"
                );
                mirrors = Some(Mirrors::new(graph, index, None)?);
            }
            if options.check_negatives {
                ensure!(options.negatives != Negatives::None, "there are no negatives to check");
                ensure!(
                    ends.iter().all(|end| end.weights.is_none()) && !has_node_times(to),
                    "checked negatives cannot be drawn by weight or by their nodes' times"
                );
                unlinked = relation.map(NegativeSampler::uniform);
            }
        }
        Ok(Self { neighbors, ends, negatives: options.negatives, mirrors, unlinked })
    }

    /// Draws one batch for the links from `sources` to `destinations`.
    pub fn around_links(
        &self,
        [sources, destinations]: [&[NodeId]; 2],
        times: Option<&[f64]>,
        rng: &mut Rng,
        scratch: &mut Scratch,
    ) -> Result<Sample> {
        let (links, [from, to]) = (sources.len(), self.ends.each_ref().map(|end| end.of));
        ensure!(destinations.len() == links, "each link needs a source and a destination");
        self.neighbors.check_seeds(from, sources)?;
        self.neighbors.check_seeds(to, destinations)?;
        self.neighbors.check_times(times, links)?;
        let hidden = self.mirrors.as_ref().map(|mirrors| {
            let links = sources.iter().zip(destinations).map(|(&from, &to)| [from, to]);
            Hidden::of_links(self.neighbors.graph(), mirrors, links)
        });
        let ends = self.with_negatives([sources, destinations], times, rng)?;
        let horizons = times.map(|times| {
            let all = ends.iter().flat_map(|nodes| times.iter().cycle().take(nodes.len()));
            all.map(|&time| if hidden.is_some() { time } else { time.next_up() }).collect()
        });

        let mut groups = match ends {
            ends if from == to => vec![(from, ends.concat())],
            [sources, destinations] => vec![(from, sources), (to, destinations)],
        };
        let link_rows =
            groups.iter_mut().flat_map(|(_, nodes)| match self.neighbors.is_disjoint() {
                true => (0..nodes.len() as u32).collect(),
                false => sort_distinct(nodes),
            });
        let link_rows = link_rows.collect();
        let seeds = &Vec::from_iter(groups.iter().map(|(of, nodes)| (*of, &nodes[..])));
        let start = Start { seeds, horizons, hidden: hidden.unwrap_or_default() };
        let mut sample = self.neighbors.expand(start, rng, scratch)?;
        for trees in sample.nodes.iter_mut().filter_map(|nodes| nodes.trees.as_mut()) {
            trees.iter_mut().for_each(|tree| *tree %= links as u32);
        }
        Ok(Sample { link_rows, ..sample })
    }

    fn with_negatives(
        &self,
        links: [&[NodeId]; 2],
        times: Option<&[f64]>,
        rng: &mut Rng,
    ) -> Result<[Vec<NodeId>; 2]> {
        let mut ends = links.map(<[NodeId]>::to_vec);
        let counts = match self.negatives {
            Negatives::None => return Ok(ends),
            Negatives::Pairs(amount) => [(links[0].len() as f64 * amount).ceil() as usize; 2],
            Negatives::Destinations(amount) => [0, links[0].len().saturating_mul(amount)],
        };
        ensure!(
            counts[1] <= MOST_NEGATIVES,
            "a batch would have {} negatives, over the limit of {MOST_NEGATIVES}",
            counts[1]
        );
        if let Some(unlinked) = &self.unlinked {
            let sources = Vec::from_iter(links[0].iter().copied().cycle().take(counts[1]));
            ends[0].extend(&sources[..counts[0]]);
            ends[1].extend(unlinked.draw(&sources, 1, rng)?);
            return Ok(ends);
        }
        for ((nodes, end), count) in ends.iter_mut().zip(&self.ends).zip(counts) {
            let timed = times.zip(self.neighbors.graph().node_set(end.of).times());
            nodes.extend((0..count).map(|index| match timed {
                Some((times, arrivals)) => {
                    end.existing_at(times[index % times.len()], arrivals, rng)
                }
                None => end.any(rng),
            }));
        }
        Ok(ends)
    }
}

/// Leaves each node once, in ascending order, and returns where each of the given ones now stands.
fn sort_distinct(nodes: &mut Vec<NodeId>) -> Vec<u32> {
    let mut keys: Vec<_> = (0..).zip(&*nodes).map(|(at, id)| u64::from(id.0) << 32 | at).collect();
    keys.sort_unstable();
    let mut places = vec![0; keys.len()];
    nodes.clear();
    for copies in keys.chunk_by(|a, b| a >> 32 == b >> 32) {
        copies.iter().for_each(|&key| places[key as u32 as usize] = nodes.len() as u32);
        nodes.push(NodeId((copies[0] >> 32) as u32));
    }
    places
}
