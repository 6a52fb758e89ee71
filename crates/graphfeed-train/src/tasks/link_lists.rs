//! Held-out links against all destinations: Recall@K and NDCG@K.

use std::{cmp::Reverse, collections::HashSet};

use burn::tensor::Device;
use graphfeed_burn::GraphModel;
use graphfeed_graph::{NodeId, random};
use graphfeed_job::scores::ListTally;
use graphfeed_sample::SeenNodes;

use crate::{Result, inference::Destinations};

/// Beyond this many pairs of source and destination, a sample of the sources is ranked.
const MOST_PAIRS: usize = 1 << 29;
const LEAST_SOURCES: usize = 1000;

/// The sources that have held-out links, with the destinations that their lists should hold.
pub(super) struct Lists<'a> {
    destinations: Destinations,
    seen: Option<&'a SeenNodes>,
    pub sources: Vec<NodeId>,
    wanted: Vec<Vec<NodeId>>,
}

impl<'a> Lists<'a> {
    /// For the pairs of `destinations.links` that are new to the model, and whose ends are `seen`.
    pub fn new(destinations: Destinations, seen: Option<&'a SeenNodes>) -> Self {
        let links = &destinations.links;
        let ways = |&[u, v]: &[NodeId; 2]| {
            [[u, v], [v, u]].into_iter().take(1 + usize::from(links.is_undirected()))
        };
        let counts = |&pair: &[NodeId; 2]| {
            seen.is_none_or(|seen| seen.has_ends(pair))
                && (0..2).all(|end| destinations.exists(end, pair[end]))
                && !destinations.is_edge(pair)
        };
        let mut pairs: Vec<_> = links.pairs().iter().flat_map(ways).filter(counts).collect();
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
        Self { destinations, seen, sources, wanted }
    }

    fn allows(&self, destination: NodeId) -> bool {
        self.seen.is_none_or(|seen| seen.has(1, destination))
    }

    pub fn of_model(
        &self,
        model: (&impl GraphModel, &Device),
        cutoffs: &[usize],
    ) -> Result<ListTally> {
        let mut tally = ListTally::new(cutoffs);
        let add = |place: usize, list: Vec<(f32, NodeId)>| {
            tally.add(list.into_iter().map(|best| best.1), &self.wanted[place]);
        };
        if let Some(&longest) = cutoffs.iter().max() {
            self.destinations.best(model, &self.sources, longest, |node| self.allows(node), add)?;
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
            let taken: HashSet<_> = self.destinations.taken(source).collect();
            let new = ranked.iter().copied().filter(|node| !taken.contains(node));
            tally.add(new.take(*longest.unwrap_or(&0)), wanted);
        }
        tally
    }
}
