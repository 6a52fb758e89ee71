//! Held-out links against their sampled negatives, as the model and the trivial answers rank them.

use graphfeed_graph::{NodeId, Relation};
use graphfeed_job::scores::Ranking;
use graphfeed_sample::{DrawnLinks, Links, SeenNodes};

/// For sources and for destinations, each node's number of training links.
pub(super) fn popularity(train: &Links) -> [Vec<u32>; 2] {
    let mut counts = train.ends().map(|of| vec![0; train.graph().node_set(of).count()]);
    for &[u, v] in train.pairs() {
        for pair in [[u, v], [v, u]].into_iter().take(1 + usize::from(train.is_undirected())) {
            (0..2).for_each(|end| counts[end][pair[end].index()] += 1);
        }
    }
    counts
}

/// The nodes that count for the headline; `None` if all do, as they do when no link has seen ends.
pub(super) fn headline_nodes(links: &Links) -> Option<&SeenNodes> {
    links.seen().filter(|seen| links.pairs().iter().any(|&pair| seen.has_ends(pair)))
}

#[derive(Default)]
pub(super) struct PairRankings {
    /// The model's, on the links of the headline, and on the others.
    pub seen: Ranking,
    pub unseen: Ranking,
    pub unseen_links: usize,
    pub chance: Ranking,
    pub popular: Ranking,
    /// With times: by the last earlier edge between the two nodes.
    pub recent: Ranking,
    /// With times: the model's and that one, on links whose ends had no earlier edge.
    pub new: Ranking,
    pub new_recent: Ranking,
}

impl PairRankings {
    /// The trivial answers are ranked only if `popularity` is given.
    pub fn add(
        &mut self,
        (links, seen): (&Links, Option<&SeenNodes>),
        popularity: Option<&[Vec<u32>; 2]>,
        drawn: &DrawnLinks,
        scores: &[f32],
    ) {
        let mut end = 0;
        for group in drawn.is_link.chunk_by(|_, &is_link| !is_link) {
            let start = end;
            end += group.len();
            let (pairs, scores) = (&drawn.pairs[start..end], scores[start..end].iter());
            let scores = scores.map(|&score| f64::from(score));
            let is_unseen = seen.is_some_and(|seen| !seen.has_ends(pairs[0]));
            self.unseen_links += usize::from(is_unseen);
            // Pooled with other links' negatives, it would be ranked against another kind of node.
            if pairs.len() == 1 && links.seen().is_some() {
                continue;
            }
            if is_unseen {
                self.unseen.add(scores);
                continue;
            }
            self.seen.add(scores.clone());
            let Some(popularity) = popularity else { continue };
            self.chance.add(pairs.iter().map(|_| 0.0));
            let changed = usize::from(pairs.iter().all(|pair| pair[0] == pairs[0][0]));
            self.popular
                .add(pairs.iter().map(|pair| popularity[changed][pair[changed].index()].into()));
            if let Some(&time) = drawn.times.get(start) {
                let contacts: Vec<_> =
                    pairs.iter().map(|&pair| last_contact(links.relation(), pair, time)).collect();
                if contacts[0] == f64::NEG_INFINITY {
                    self.new.add(scores);
                    self.new_recent.add(contacts.clone());
                }
                self.recent.add(contacts);
            }
        }
    }
}

/// The time of the latest edge between two nodes, in either direction, before `time`.
fn last_contact(relation: &Relation, [u, v]: [NodeId; 2], time: f64) -> f64 {
    let (csr, times) = (relation.incoming(), relation.times().unwrap_or_default());
    let backward = if relation.source() == relation.destination() { csr.find(u, v) } else { 0..0 };
    let sent = csr.find(v, u).chain(backward).map(|position| times[position]);
    sent.filter(|&sent| sent < time).fold(f64::NEG_INFINITY, f64::max)
}
