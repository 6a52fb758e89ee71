//! The nodes that may stand in for one end of a link.

use std::sync::Arc;

use graphfeed_graph::{Graph, NodeId, NodeSet, Relation, random::Rng};
use rand::RngExt;

use super::{mirrors::oriented, seen::SeenNodes};
use crate::{
    Result,
    draw::{self, WeightTable},
};

/// word2vec's, which unsupervised GraphSAGE also uses.
pub(super) const DEGREE_POWER: f32 = 0.75;
/// A source that fails this often is joined to most candidates, so they are all tested instead.
const MOST_TRIES: usize = 256;

/// Which nodes of a type are candidates.
#[derive(Clone, Copy)]
pub(super) enum Pool<'a> {
    All,
    Seen(&'a SeenNodes),
    Unseen(&'a SeenNodes),
}

/// Draws for a query time from what has happened up to it: later edges and nodes play no part.
pub(super) struct Candidates {
    links: Relation,
    /// The end that is drawn: 0 for the source, and 1 for the destination.
    changed: usize,
    is_timed: bool,
    set: NodeSet,
    /// For unseen nodes, the time of each one's first edge.
    first_edges: Option<Arc<[f64]>>,
    /// Each node with the time of that edge, or else from which it exists, ascending.
    arrivals: Vec<(f64, NodeId)>,
    /// For draws by degree: each edge's time and that end, ascending. Else empty.
    edges: Vec<(f64, NodeId)>,
    /// For draws by degree: the times of each node's edges, ascending. Else empty.
    times_of: Vec<Vec<f64>>,
}

impl Candidates {
    pub fn new(
        graph: &Graph,
        relation: &Relation,
        changed: usize,
        pool: Pool,
        is_timed: bool,
        by_degree: bool,
    ) -> Self {
        let set = graph.node_set([relation.source(), relation.destination()][changed]);
        let is_listed = |node| match pool {
            Pool::All => true,
            Pool::Seen(seen) => seen.has(changed, node),
            Pool::Unseen(seen) => !seen.has(changed, node),
        };
        let first_edges = if let Pool::Unseen(seen) = pool {
            Some(seen.first_edges(changed).clone())
        } else {
            None
        };
        let events = |times: Option<&[f64]>, nodes: &mut dyn Iterator<Item = NodeId>| {
            let time = |at: usize| times.filter(|_| is_timed).map_or(f64::MIN, |times| times[at]);
            let listed = nodes.enumerate().filter(|&(_, node)| is_listed(node));
            let mut events: Vec<_> = listed.map(|(at, node)| (time(at), node)).collect();
            events.sort_by(|a, b| a.0.total_cmp(&b.0));
            events
        };
        let since = first_edges.as_deref().or(set.times());
        let arrivals = events(since, &mut (0..set.count() as u32).map(NodeId));
        let (mut edges, mut times_of) = (Vec::new(), Vec::<Vec<f64>>::new());
        if by_degree {
            let rows = relation.incoming().iter();
            let mut ends =
                rows.flat_map(|(to, row)| row.iter().map(move |&from| [from, to][changed]));
            edges = events(relation.times(), &mut ends);
            times_of.resize(set.count(), Vec::new());
            edges.iter().for_each(|&(time, node)| times_of[node.index()].push(time));
        }
        Self {
            links: relation.clone(),
            changed,
            is_timed,
            set: set.clone(),
            first_edges,
            arrivals,
            edges,
            times_of,
        }
    }

    /// Whether this is an unseen node without an edge before `time`.
    fn is_newcomer(&self, node: NodeId, time: f64) -> bool {
        self.first_edges.as_ref().is_some_and(|first| self.is_timed && first[node.index()] >= time)
    }

    /// Those that exist at `time`. Unseen ones are all newcomers or none, since the links of the
    /// future are what made the newcomers known, and so set them apart from the others.
    fn at(&self, time: f64, are_newcomers: bool) -> &[(f64, NodeId)] {
        let is_earlier =
            |&(since, _): &(f64, _)| since < time || since == time && self.first_edges.is_none();
        let (earlier, later) = self.arrivals.split_at(self.arrivals.partition_point(is_earlier));
        if are_newcomers { later } else { earlier }
    }

    fn is_free(&self, kept: NodeId, other: NodeId, time: f64) -> bool {
        let (links, [from, to]) = (&self.links, oriented([kept, other], self.changed == 0));
        if self.set.times().is_some_and(|arrivals| arrivals[other.index()] > time) {
            return false;
        }
        let is_unjoined = match links.times().filter(|_| self.is_timed) {
            Some(times) => times[links.incoming().find(to, from)].iter().all(|&sent| sent > time),
            // The source is the end that stays, so its row is in the cache.
            None => links.outgoing().neighbors(from).binary_search(&to).is_err(),
        };
        is_unjoined && (from != to || links.source() != links.destination())
    }

    /// Whether any can be a negative of `kept`.
    pub fn has_free(&self, kept: NodeId, time: f64) -> bool {
        let all = if self.first_edges.is_some() { &self.arrivals } else { self.at(time, false) };
        all.iter().any(|&(_, other)| self.is_free(kept, other, time))
    }

    fn degree(&self, node: NodeId, time: f64) -> f32 {
        self.times_of[node.index()].partition_point(|&sent| sent < time) as f32
    }

    /// The link need not be an edge, and even so its own end is never drawn.
    pub fn draw(
        &self,
        link: [NodeId; 2],
        time: f64,
        count: usize,
        rng: &mut Rng,
    ) -> Result<Vec<NodeId>> {
        let (kept, own) = (link[1 - self.changed], link[self.changed]);
        let is_negative = |&other: &NodeId| other != own && self.is_free(kept, other, time);
        let is_newcomer = self.is_newcomer(own, time);
        let earlier =
            &self.edges[..self.edges.partition_point(|edge| !is_newcomer && edge.0 < time)];
        let arrived = self.at(time, is_newcomer);
        let candidates = arrived.len() as u64;
        // An earlier edge's end comes in proportion to its degree; a coin lowers the power.
        let mut propose = || match earlier.len() as u64 {
            0 => (candidates > 0).then(|| arrived[draw::below(rng, candidates) as usize].1),
            edges => Some(earlier[draw::below(rng, edges) as usize].1).filter(|&node| {
                rng.random::<f32>() < self.degree(node, time).powf(DEGREE_POWER - 1.0)
            }),
        };
        let one = |_| (0..MOST_TRIES).find_map(|_| propose().filter(is_negative));
        let mut drawn: Vec<_> = (0..count).map_while(one).collect();
        if drawn.len() < count {
            let (free, missing, mut picks) = (
                Vec::from_iter(arrived.iter().map(|arrival| arrival.1).filter(is_negative)),
                count - drawn.len(),
                Vec::new(),
            );
            let all = 0..free.len() as u64;
            if !earlier.is_empty() {
                let weights = free.iter().map(|&node| self.degree(node, time).powf(DEGREE_POWER));
                let table = WeightTable::new(&[0, all.end], weights.collect())?;
                table.repeated(rng, all.clone(), missing, &mut picks);
            }
            draw::repeated(rng, all, missing - picks.len(), &mut picks);
            drawn.extend(picks.iter().map(|&pick| free[pick as usize]));
        }
        Ok(drawn)
    }
}
