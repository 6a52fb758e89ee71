//! Destinations that a link's source is not joined to, as far as is known at the link's time.

use graphfeed_graph::{Graph, NodeId, Relation, random::Rng};
use serde::{Deserialize, Serialize};

use super::{
    candidates::{Candidates, DEGREE_POWER, Pool},
    seen::SeenNodes,
};
use crate::{NegativeSampler, Result};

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

/// What the negatives of some links depend on.
pub(super) struct Scope<'a> {
    pub graph: &'a Graph,
    /// The edges that a negative must not be.
    pub known: &'a Relation,
    /// If set, a negative is seen or unseen as the node that it replaces is.
    pub seen: Option<&'a SeenNodes>,
    pub is_undirected: bool,
    pub is_timed: bool,
    /// Whether some links keep their destination, and not their source.
    pub changes_sources: bool,
}

pub(super) struct Negatives {
    pub draw: NegativeDraw,
    source: Source,
}

enum Source {
    /// `closed` lists the sources that are joined to every destination, ascending.
    Untimed { sampler: NegativeSampler, closed: Vec<NodeId> },
    /// For each end that may change: its candidates or, with `seen`, the unseen and the seen ones.
    Listed { ends: [Vec<Candidates>; 2], seen: Option<SeenNodes> },
}

impl Negatives {
    pub fn new(scope: Scope, draw: NegativeDraw) -> Result<Self> {
        let Scope { graph, known, seen, is_undirected, is_timed, changes_sources } = scope;
        // Without times a link's reverse is hidden. Were a negative's visible, that would tell them apart.
        let is_one_way = !is_timed && known.source() == known.destination() && !is_undirected;
        let joined = if is_one_way { known.undirected()? } else { known.clone() };
        if !is_timed && seen.is_none() {
            let sampler = match draw {
                NegativeDraw::Uniform => NegativeSampler::uniform(&joined),
                NegativeDraw::Degree => NegativeSampler::by_degree(&joined, DEGREE_POWER)?,
            };
            let source = Source::Untimed { sampler, closed: closed_sources(&joined) };
            return Ok(Self { draw, source });
        }
        let of_end = |end: usize| {
            let pools = match seen {
                _ if end == 0 && !changes_sources => Vec::new(),
                Some(seen) => vec![Pool::Unseen(seen), Pool::Seen(seen)],
                None => vec![Pool::All],
            };
            let by_degree = draw == NegativeDraw::Degree;
            let candidates = |pool| Candidates::new(graph, &joined, end, pool, is_timed, by_degree);
            pools.into_iter().map(candidates).collect()
        };
        Ok(Self { draw, source: Source::Listed { ends: [0, 1].map(of_end), seen: seen.cloned() } })
    }

    /// Whether `source` has any negative.
    pub fn is_open(&self, source: NodeId, time: Option<f64>) -> bool {
        match &self.source {
            Source::Listed { ends, .. } => {
                ends[1].iter().any(|all| all.has_free(source, time.unwrap_or(f64::MAX)))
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
            Source::Listed { ends, seen } => (links.iter())
                .map(|&(pair, time)| {
                    let end = usize::from(ends[0].is_empty() || !keeps_destination(pair, time));
                    let kind = seen.as_ref().is_some_and(|seen| seen.has(end, pair[end]));
                    ends[end][usize::from(kind)].draw(pair, time.unwrap_or(f64::MAX), count, rng)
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
