//! Destinations that a link's source is not joined to, as far as is known at the link's time.

use graphfeed_graph::{Graph, NodeId, Relation, random::Rng};
use rand::RngExt;
use serde::{Deserialize, Serialize};

use super::mirrors::oriented;
use crate::{
    NegativeSampler, Result,
    draw::{self, WeightTable},
};

/// word2vec's, which unsupervised GraphSAGE also uses.
const DEGREE_POWER: f32 = 0.75;
/// A source that fails this often is joined to most candidates, so they are all tested instead.
const MOST_TRIES: usize = 256;

/// How a negative's destination is chosen among those that its source is not joined to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NegativeDraw {
    /// All are equally likely.
    #[default]
    Uniform,
    /// In proportion to the in-degree to the power 0.75; uniformly if all have degree 0.
    Degree,
}

pub(super) struct Negatives {
    pub draw: NegativeDraw,
    source: Source,
}

enum Source {
    /// `closed` lists the sources that are joined to every destination, ascending.
    Untimed {
        sampler: NegativeSampler,
        closed: Vec<NodeId>,
    },
    Timed {
        destinations: Box<History>,
        sources: Option<Box<History>>,
    },
}

impl Negatives {
    /// For links without times. A negative is none of the `known` edges.
    pub fn untimed(known: &Relation, is_undirected: bool, draw: NegativeDraw) -> Result<Self> {
        // A link's reverse is hidden. Were a negative's visible, that would tell them apart.
        let is_one_way = known.source() == known.destination() && !is_undirected;
        let joined = if is_one_way { known.undirected()? } else { known.clone() };
        let sampler = match draw {
            NegativeDraw::Uniform => NegativeSampler::uniform(&joined),
            NegativeDraw::Degree => NegativeSampler::by_degree(&joined, DEGREE_POWER)?,
        };
        Ok(Self { draw, source: Source::Untimed { sampler, closed: closed_sources(&joined) } })
    }

    /// For links with times. If `changes_sources`, some keep their destination instead.
    pub fn timed(
        graph: &Graph,
        relation: &Relation,
        changes_sources: bool,
        draw: NegativeDraw,
    ) -> Self {
        let history = |changed| Box::new(History::new(graph, relation, draw, changed));
        let sources = changes_sources.then(|| history(0));
        Self { draw, source: Source::Timed { destinations: history(1), sources } }
    }

    /// Whether `source` has any negative.
    pub fn is_open(&self, source: NodeId, time: Option<f64>) -> bool {
        match &self.source {
            Source::Timed { destinations, .. } => {
                destinations.free(source, time.unwrap_or(f64::MAX)).next().is_some()
            }
            Source::Untimed { closed, .. } => closed.binary_search(&source).is_err(),
        }
    }

    /// For each link with its time, `count` nodes for the end that changes, or none if there are none.
    pub fn draw(
        &self,
        keeps_destination: impl Fn([NodeId; 2], Option<f64>) -> bool,
        links: &[([NodeId; 2], Option<f64>)],
        count: usize,
        rng: &mut Rng,
    ) -> Result<Vec<Vec<NodeId>>> {
        match &self.source {
            Source::Timed { destinations, sources } => (links.iter())
                .map(|&(pair, time)| {
                    let (history, kept) = match sources {
                        Some(sources) if keeps_destination(pair, time) => (sources, pair[1]),
                        _ => (destinations, pair[0]),
                    };
                    history.draw(kept, time.unwrap_or(f64::MAX), count, rng)
                })
                .collect(),
            Source::Untimed { sampler, .. } => {
                let sources = links.iter().map(|link| link.0[0]);
                let open: Vec<_> = sources.map(|u| self.is_open(u, None).then_some(u)).collect();
                let drawn =
                    sampler.draw(&Vec::from_iter(open.iter().flatten().copied()), count, rng)?;
                let mut groups = drawn.chunks(count);
                let group = |open: &Option<_>| {
                    open.and_then(|_| groups.next()).unwrap_or_default().to_vec()
                };
                Ok(open.iter().map(group).collect())
            }
        }
    }
}

fn closed_sources(joined: &Relation) -> Vec<NodeId> {
    let all = joined.incoming().rows();
    let is_closed = |&(source, row): &(NodeId, &[NodeId])| {
        let is_loopless =
            || joined.source() == joined.destination() && joined.loops_at(source) == 0;
        row.len() + 1 >= all && row.chunk_by(NodeId::eq).count() + usize::from(is_loopless()) >= all
    };
    joined.outgoing().iter().filter(is_closed).map(|(source, _)| source).collect()
}

/// Draws for a query time from what has happened up to it: later edges and nodes play no part.
struct History {
    links: Relation,
    /// The end that is drawn: 0 for the source, and 1 for the destination.
    changed: usize,
    /// The number of nodes of that end's type.
    nodes: usize,
    /// If they have times: each with its own, ascending.
    arrivals: Option<Vec<(f64, NodeId)>>,
    /// For draws by degree: each edge's time and that end, ascending. Else empty.
    edges: Vec<(f64, NodeId)>,
    /// For draws by degree: the times of each node's edges, ascending. Else empty.
    times_of: Vec<Vec<f64>>,
}

impl History {
    fn new(graph: &Graph, relation: &Relation, draw: NegativeDraw, changed: usize) -> Self {
        let set = graph.node_set([relation.source(), relation.destination()][changed]);
        let sorted = |mut events: Vec<(f64, NodeId)>| {
            events.sort_by(|a, b| a.0.total_cmp(&b.0));
            events
        };
        let arrivals =
            set.times().map(|times| sorted(times.iter().copied().zip((0..).map(NodeId)).collect()));
        let mut edges: Vec<(f64, NodeId)> = Vec::new();
        let mut times_of: Vec<Vec<f64>> = Vec::new();
        if draw == NegativeDraw::Degree {
            let rows = relation.incoming().iter();
            let ends = rows.flat_map(|(to, row)| row.iter().map(move |&from| [from, to][changed]));
            let times = relation.times().unwrap_or_default();
            edges = sorted(times.iter().copied().zip(ends).collect());
            times_of.resize(set.count(), Vec::new());
            for &(time, node) in &edges {
                times_of[node.index()].push(time);
            }
        }
        Self { links: relation.clone(), changed, nodes: set.count(), arrivals, edges, times_of }
    }

    /// How many nodes of the drawn end's type exist at `time`.
    fn candidates(&self, time: f64) -> usize {
        let arrived = |arrivals: &Vec<(f64, _)>| arrivals.partition_point(|node| node.0 <= time);
        self.arrivals.as_ref().map_or(self.nodes, arrived)
    }

    fn candidate(&self, rank: usize) -> NodeId {
        self.arrivals.as_ref().map_or(NodeId(rank as u32), |arrivals| arrivals[rank].1)
    }

    fn is_free(&self, kept: NodeId, other: NodeId, time: f64) -> bool {
        let (links, [from, to]) = (&self.links, oriented([kept, other], self.changed == 0));
        let copies = &links.times().unwrap_or_default()[links.incoming().find(to, from)];
        (from != to || links.source() != links.destination())
            && copies.iter().all(|&sent| sent > time)
    }

    fn free(&self, kept: NodeId, time: f64) -> impl Iterator<Item = NodeId> {
        let all = (0..self.candidates(time)).map(|rank| self.candidate(rank));
        all.filter(move |&other| self.is_free(kept, other, time))
    }

    fn degree(&self, node: NodeId, time: f64) -> f32 {
        self.times_of[node.index()].partition_point(|&sent| sent < time) as f32
    }

    fn draw(&self, kept: NodeId, time: f64, count: usize, rng: &mut Rng) -> Result<Vec<NodeId>> {
        let earlier = &self.edges[..self.edges.partition_point(|edge| edge.0 < time)];
        let candidates = self.candidates(time) as u64;
        // An earlier edge's end comes in proportion to its degree; a coin lowers the power.
        let mut propose = || match earlier.len() as u64 {
            0 => (candidates > 0).then(|| self.candidate(draw::below(rng, candidates) as usize)),
            edges => Some(earlier[draw::below(rng, edges) as usize].1).filter(|&node| {
                rng.random::<f32>() < self.degree(node, time).powf(DEGREE_POWER - 1.0)
            }),
        };
        let one = |_| {
            (0..MOST_TRIES).find_map(|_| propose().filter(|&other| self.is_free(kept, other, time)))
        };
        let mut drawn: Vec<_> = (0..count).map_while(one).collect();
        if drawn.len() < count {
            let (free, missing, mut picks) =
                (Vec::from_iter(self.free(kept, time)), count - drawn.len(), Vec::new());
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
