//! The nodes that may stand in for one end of a link.

use graphfeed_graph::{Graph, NodeId, Relation, random::Rng};
use rand::RngExt;

use super::mirrors::oriented;
use crate::{
    Result,
    draw::{self, WeightTable},
};

/// word2vec's, which unsupervised GraphSAGE also uses.
pub(super) const DEGREE_POWER: f32 = 0.75;
/// A source that fails this often is joined to most candidates, so they are all tested instead.
const MOST_TRIES: usize = 256;

/// Draws for a query time from what has happened up to it: later edges and nodes play no part.
pub(super) struct Candidates {
    links: Relation,
    /// The end that is drawn: 0 for the source, and 1 for the destination.
    changed: usize,
    is_timed: bool,
    /// Each node with the time from which it exists, ascending.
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
        is_listed: impl Fn(NodeId) -> bool,
        is_timed: bool,
        by_degree: bool,
    ) -> Self {
        let set = graph.node_set([relation.source(), relation.destination()][changed]);
        let events = |times: Option<&[f64]>, nodes: &mut dyn Iterator<Item = NodeId>| {
            let time = |at: usize| times.filter(|_| is_timed).map_or(f64::MIN, |times| times[at]);
            let listed = nodes.enumerate().filter(|&(_, node)| is_listed(node));
            let mut events: Vec<_> = listed.map(|(at, node)| (time(at), node)).collect();
            events.sort_by(|a, b| a.0.total_cmp(&b.0));
            events
        };
        let arrivals = events(set.times(), &mut (0..set.count() as u32).map(NodeId));
        let (mut edges, mut times_of) = (Vec::new(), Vec::<Vec<f64>>::new());
        if by_degree {
            let rows = relation.incoming().iter();
            let mut ends =
                rows.flat_map(|(to, row)| row.iter().map(move |&from| [from, to][changed]));
            edges = events(relation.times(), &mut ends);
            times_of.resize(set.count(), Vec::new());
            edges.iter().for_each(|&(time, node)| times_of[node.index()].push(time));
        }
        Self { links: relation.clone(), changed, is_timed, arrivals, edges, times_of }
    }

    /// Those that exist at `time`.
    fn arrived(&self, time: f64) -> &[(f64, NodeId)] {
        &self.arrivals[..self.arrivals.partition_point(|node| node.0 <= time)]
    }

    fn is_free(&self, kept: NodeId, other: NodeId, time: f64) -> bool {
        let (links, [from, to]) = (&self.links, oriented([kept, other], self.changed == 0));
        let is_unjoined = match links.times().filter(|_| self.is_timed) {
            Some(times) => times[links.incoming().find(to, from)].iter().all(|&sent| sent > time),
            // The source is the end that stays, so its row is in the cache.
            None => links.outgoing().neighbors(from).binary_search(&to).is_err(),
        };
        is_unjoined && (from != to || links.source() != links.destination())
    }

    pub fn free(&self, kept: NodeId, time: f64) -> impl Iterator<Item = NodeId> {
        let all = self.arrived(time).iter().map(|arrival| arrival.1);
        all.filter(move |&other| self.is_free(kept, other, time))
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
        let (kept, is_other) =
            (link[1 - self.changed], |node: &NodeId| *node != link[self.changed]);
        let earlier = &self.edges[..self.edges.partition_point(|edge| edge.0 < time)];
        let (arrived, candidates) = (self.arrived(time), self.arrived(time).len() as u64);
        // An earlier edge's end comes in proportion to its degree; a coin lowers the power.
        let mut propose = || match earlier.len() as u64 {
            0 => (candidates > 0).then(|| arrived[draw::below(rng, candidates) as usize].1),
            edges => Some(earlier[draw::below(rng, edges) as usize].1).filter(|&node| {
                rng.random::<f32>() < self.degree(node, time).powf(DEGREE_POWER - 1.0)
            }),
        };
        let one = |_| {
            (0..MOST_TRIES).find_map(|_| {
                propose().filter(is_other).filter(|&other| self.is_free(kept, other, time))
            })
        };
        let mut drawn: Vec<_> = (0..count).map_while(one).collect();
        if drawn.len() < count {
            let (free, missing, mut picks) = (
                Vec::from_iter(self.free(kept, time).filter(is_other)),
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
