//! Held-out links against all destinations: Recall@K and NDCG@K.

use std::{cmp::Reverse, collections::HashSet};

use burn::tensor::Device;
use graphfeed_burn::GraphModel;
use graphfeed_graph::{NodeId, random};
use graphfeed_job::scores::ListTally;
use graphfeed_sample::{Links, SeenNodes};

use crate::{Result, inference::Destinations};

/// Beyond this many pairs of source and destination, a sample of the sources is ranked.
pub(super) const MOST_PAIRS: usize = 1 << 29;
pub(super) const LEAST_SOURCES: usize = 1000;

/// The sources that have held-out links, with the destinations that their lists should hold.
pub(super) struct Lists<'a> {
    destinations: Destinations,
    seen: Option<&'a SeenNodes>,
    pub sources: Vec<NodeId>,
    wanted: Vec<Vec<NodeId>>,
    /// True links that are not asked for, ascending. They would take a list's places as misses.
    others: Vec<[NodeId; 2]>,
}

/// Each pair, and its reverse if they are one link.
fn both_ways(links: &Links) -> impl Iterator<Item = [NodeId; 2]> {
    let ways = 1 + usize::from(links.is_undirected());
    links.pairs().iter().flat_map(move |&[u, v]| [[u, v], [v, u]].into_iter().take(ways))
}

impl<'a> Lists<'a> {
    /// For the pairs of `destinations.links` that are new to the model, and whose ends are `seen`.
    /// No list has the links of `known`.
    pub fn new(
        destinations: Destinations,
        seen: Option<&'a SeenNodes>,
        known: Option<&Links>,
    ) -> Self {
        let links = &destinations.links;
        let mut others = Vec::from_iter(known.into_iter().flat_map(both_ways));
        others.sort_unstable();
        let counts = |&pair: &[NodeId; 2]| {
            seen.is_none_or(|seen| seen.has_ends(pair))
                && (0..2).all(|end| destinations.exists(end, pair[end]))
                && !destinations.is_edge(pair)
        };
        let mut pairs: Vec<_> = both_ways(links).filter(counts).collect();
        pairs.sort_unstable();
        pairs.dedup();
        let mut groups: Vec<_> = pairs.chunk_by(|a, b| a[0] == b[0]).collect();
        groups.sort_by_cached_key(|group| {
            random::key(destinations.seed, "ranked", &[group[0][0].0.into()])
        });
        groups
            .truncate((MOST_PAIRS / links.relation().incoming().rows().max(1)).max(LEAST_SOURCES));
        let sources = groups.iter().map(|group| group[0][0]).collect();
        let wanted =
            groups.iter().map(|group| group.iter().map(|pair| pair[1]).collect()).collect();
        Self { destinations, seen, sources, wanted, others }
    }

    fn allows(&self, destination: NodeId) -> bool {
        self.seen.is_none_or(|seen| seen.has(1, destination))
    }

    fn known_of(&self, source: NodeId) -> impl Iterator<Item = NodeId> {
        let own = &self.others[self.others.partition_point(|pair| pair[0] < source)..];
        own.iter().take_while(move |pair| pair[0] == source).map(|pair| pair[1])
    }

    pub fn of_model(
        &self,
        model: (&impl GraphModel, &Device),
        cutoffs: &[usize],
    ) -> Result<ListTally> {
        let mut tally = ListTally::new(cutoffs);
        let add = |place: usize, list: Vec<(f32, NodeId)>| {
            tally.add(list.into_iter().map(|best| best.1), &self.wanted[place]);
            Ok(())
        };
        if let Some(&longest) = cutoffs.iter().max().filter(|_| !self.sources.is_empty()) {
            let rows = self.destinations.rows(model, self.sources.clone().into())?;
            let all = (0..rows.catalogue.nodes() as u32).map(NodeId);
            let unseen = Vec::from_iter(all.filter(|&node| !self.allows(node)));
            let barred = |source| unseen.iter().copied().chain(self.known_of(source));
            self.destinations.best(&rows, (&self.sources, longest), barred, add)?;
        }
        Ok(tally)
    }

    /// The same for lists of the destinations with the most training links.
    pub fn of_popularity(&self, popularity: &[u32], cutoffs: &[usize]) -> ListTally {
        let all = (0..popularity.len() as u32).map(NodeId);
        let mut ranked: Vec<_> =
            all.filter(|&node| self.allows(node) && self.destinations.exists(1, node)).collect();
        ranked.sort_by_key(|node| Reverse(popularity[node.index()]));
        let (mut tally, longest) = (ListTally::new(cutoffs), cutoffs.iter().max());
        for (&source, wanted) in self.sources.iter().zip(&self.wanted) {
            let taken: HashSet<_> =
                self.destinations.taken(source).chain(self.known_of(source)).collect();
            let new = ranked.iter().copied().filter(|node| !taken.contains(node));
            tally.add(new.take(*longest.unwrap_or(&0)), wanted);
        }
        tally
    }
}
