//! Link prediction as other seeds for any node sampler: the ends of links and of their negatives.

mod candidates;
pub(crate) mod mirrors;
mod negatives;
mod seen;
mod split;
mod triples;

use std::sync::Arc;

use graphfeed_graph::{
    Graph, NodeId, NodeType, Relation, Storage,
    random::{self, Rng},
};
use mirrors::Mirrors;
pub use negatives::NegativeDraw;
use negatives::{Negatives, Scope};
use rand::RngExt;
pub use seen::SeenNodes;
pub use split::{GivenLinks, LinkSplit};
pub use triples::{Triple, TripleSplit};

use crate::{LocalId, Result, SeedSet, error::ensure};

/// Far more than ranking needs, and few enough that a batch's size cannot overflow.
const MOST_NEGATIVES: usize = 1 << 16;

/// Pairs of one relation to score, with the graph that a model may see while it does.
///
/// A batch never shows the pairs that it scores. Without times they are hidden, with their copies
/// and reverses; with times, each sees only what is strictly earlier. Cloning copies no pairs.
#[derive(Clone)]
pub struct Links {
    graph: Graph,
    relation: usize,
    pairs: Storage<[NodeId; 2]>,
    times: Option<Storage<f64>>,
    mirrors: Mirrors,
    undirected: bool,
    /// The edges that a negative must not be.
    known: Relation,
    seen: Option<SeenNodes>,
    negatives: Option<(Arc<Negatives>, usize)>,
}

/// Some links, each followed by its negatives.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct DrawnLinks {
    /// Each source and destination.
    pub pairs: Vec<[NodeId; 2]>,
    /// Whether each is a link, and not a negative.
    pub is_link: Vec<bool>,
    /// The query time of each; empty without times.
    pub times: Vec<f64>,
}

impl Links {
    /// Your own (source, destination) pairs of the relation with this index. They need not be edges.
    pub fn new(graph: &Graph, relation: usize, pairs: Vec<[NodeId; 2]>) -> Result<Self> {
        Self::empty(graph, relation, None)?.with_pairs(pairs)
    }

    /// Other pairs on the same graph, so far without times or negatives.
    pub fn with_pairs(&self, pairs: Vec<[NodeId; 2]>) -> Result<Self> {
        for (index, pair) in pairs.iter().enumerate() {
            for (node, of) in pair.iter().zip(self.ends()) {
                let count = self.graph.node_set(of).count();
                NodeId::checked(node.0, count, || format!("a node of pair {index}"))?;
            }
        }
        Ok(Self { pairs: pairs.into(), times: None, negatives: None, ..self.clone() })
    }

    /// No pairs so far. `mirrors` is as for [`LinkSplit::new`].
    pub fn empty(graph: &Graph, relation: usize, mirrors: Option<&[String]>) -> Result<Self> {
        let mirrors = Mirrors::new(graph, relation, mirrors)?;
        let graph = mirrors::dated_by_nodes(graph, relation, &mirrors);
        let known = graph.relations()[relation].clone();
        Ok(Self {
            graph,
            relation,
            pairs: Storage::default(),
            times: None,
            mirrors,
            undirected: known.is_undirected(),
            known,
            seen: None,
            negatives: None,
        })
    }

    /// Gives each pair a query time. The relation must have times too.
    pub fn at_times(self, times: Vec<f64>) -> Result<Self> {
        let (name, given, needed) = (self.known.name(), times.len(), self.len());
        ensure!(given == needed, "{given} query times for {needed} pairs");
        ensure!(times.iter().all(|time| time.is_finite()), "a query time is not finite");
        ensure!(self.known.times().is_some(), "relation `{name}` has no times to compare with");
        ensure!(self.negatives.is_none(), "give links their times before their negatives");
        self.mirrors.check_times(&self.graph)?;
        Ok(Self { times: Some(times.into()), ..self })
    }

    /// Follows each link with `count` negatives, which keep its source and change its destination.
    /// If the destination alone arrives at the link's time, they keep it and change the source.
    ///
    /// A link whose source is joined to every destination gets none; it is an error if all are such.
    pub fn with_negatives(self, count: usize, draw: NegativeDraw) -> Result<Self> {
        ensure!(count <= MOST_NEGATIVES, "a link has 0 to {MOST_NEGATIVES} negatives, not {count}");
        if count == 0 || self.is_empty() {
            return Ok(Self { negatives: None, ..self });
        }
        let (times, pairs) = (self.times(), self.pairs().iter().enumerate());
        let mut links = pairs.map(|(index, pair)| (pair, times.map(|times| times[index])));
        let scope = Scope {
            graph: &self.graph,
            known: &self.known,
            seen: self.seen(),
            is_undirected: self.undirected,
            is_timed: times.is_some(),
            changes_sources: !self.undirected
                && links.clone().any(|(&pair, time)| self.keeps_destination(pair, time)),
        };
        let negatives = Negatives::new(scope, draw)?;
        let mut tried = vec![false; self.known.incoming().columns()];
        let has_negative = links.any(|(pair, time)| {
            pair[..1 + usize::from(self.undirected)].iter().any(|&source| {
                !std::mem::replace(&mut tried[source.index()], true)
                    && negatives.is_open(source, time)
            })
        });
        ensure!(
            has_negative,
            "relation `{}` has no possible negative: each source is linked to every destination",
            self.known.name()
        );
        Ok(Self { negatives: Some((Arc::new(negatives), count)), ..self })
    }

    /// At most `count` of the links, chosen by `seed`, in their order.
    pub fn at_most(self, count: usize, seed: u64) -> Self {
        let (mut chosen, rng) = (Vec::new(), &mut random::stream(seed, "some links", &[]));
        crate::draw::distinct(rng, 0..self.len() as u64, count, &mut chosen);
        chosen.sort_unstable();
        let times = self.times().map(|times| chosen.iter().map(|&at| times[at as usize]).collect());
        let pairs = chosen.iter().map(|&at| self.pairs[at as usize]).collect();
        Self { pairs, times, ..self }
    }

    /// For the held-out sides of a split: the nodes that training sees. A negative is then seen or
    /// unseen as the node that it replaces is, so that being unseen gives nothing away.
    pub fn seen(&self) -> Option<&SeenNodes> {
        self.seen.as_ref()
    }

    /// Forgets which nodes training sees, so that negatives given after this are any nodes.
    pub fn without_seen(self) -> Self {
        Self { seen: None, ..self }
    }

    /// The graph that messages may use.
    pub fn graph(&self) -> &Graph {
        &self.graph
    }

    /// The relation that is predicted, as that graph holds it.
    pub fn relation(&self) -> &Relation {
        &self.graph.relations()[self.relation]
    }

    /// The types of the sources and of the destinations.
    pub fn ends(&self) -> [NodeType; 2] {
        [self.known.source(), self.known.destination()]
    }

    /// Whether a pair stands for both its directions, and so is listed once.
    pub fn is_undirected(&self) -> bool {
        self.undirected
    }

    /// Each source and destination.
    pub fn pairs(&self) -> &[[NodeId; 2]] {
        &self.pairs
    }

    /// Each pair's query time, if they have times.
    pub fn times(&self) -> Option<&[f64]> {
        self.times.as_deref()
    }

    /// The names of the other relations that repeat the predicted one, and are hidden with it.
    pub fn mirrors(&self) -> Vec<&str> {
        let relations = self.graph.relations().iter().enumerate();
        let is_mirror = |index| index != self.relation && self.mirrors.ways(index).next().is_some();
        relations.filter(|(index, _)| is_mirror(*index)).map(|(_, edges)| edges.name()).collect()
    }

    /// The negatives that follow each link.
    pub fn negatives(&self) -> usize {
        self.negatives.as_ref().map_or(0, |(_, count)| *count)
    }

    /// The number of pairs.
    pub fn len(&self) -> usize {
        self.pairs.len()
    }

    /// Whether there is no pair.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Everything that decides the batches, beside the graph.
    pub fn describe(&self) -> String {
        let pairs = random::digest(self.pairs());
        let times = self.times().map(random::digest);
        let negatives = self.negatives.as_ref().map(|(from, count)| (from.draw, count));
        format!("links {} {pairs} {times:?} {negatives:?} {:?}", self.relation, self.mirrors)
    }

    /// The links with these indices, and their negatives. Panics if there is no such link.
    pub fn draw(&self, indices: &[u32], rng: &mut Rng) -> Result<DrawnLinks> {
        let (pairs, times) = (self.pairs(), self.times());
        let mut links: Vec<_> = indices
            .iter()
            .map(|&at| (pairs[at as usize], times.map(|times| times[at as usize])))
            .collect();
        let mut negatives = vec![Vec::new(); links.len()];
        if let Some((from, count)) = &self.negatives {
            // An undirected link has no source of its own, so a coin picks the end that stays.
            for (pair, time) in links.iter_mut().filter(|_| self.undirected) {
                if rng.random() {
                    pair.reverse();
                }
                let is_closed = time.is_none() && !from.is_open(pair[0], None);
                if is_closed || self.keeps_destination(*pair, *time) {
                    pair.reverse();
                }
            }
            negatives =
                from.draw(|pair, time| self.keeps_destination(pair, time), &links, *count, rng)?;
        }
        let mut drawn = DrawnLinks::default();
        for ((mut pair, time), negatives) in links.into_iter().zip(negatives) {
            let changed = usize::from(!self.keeps_destination(pair, time));
            for (index, other) in [pair[changed]].into_iter().chain(negatives).enumerate() {
                pair[changed] = other;
                drawn.pairs.push(pair);
                drawn.is_link.push(index == 0);
                drawn.times.extend(time);
            }
        }
        Ok(drawn)
    }

    /// Whether the destination alone arrives at the link's time. It then has no past, which would
    /// tell it from any older node in its place.
    fn keeps_destination(&self, pair: [NodeId; 2], time: Option<f64>) -> bool {
        let is_new = |end: usize| {
            let arrivals = self.graph.node_set(self.ends()[end]).times();
            arrivals.zip(time).is_some_and(|(arrivals, time)| arrivals[pair[end].index()] >= time)
        };
        is_new(1) && !is_new(0)
    }

    /// The seeds that score `drawn` without seeing it, and each pair's rows among them.
    pub fn seeds(&self, drawn: &DrawnLinks) -> Result<(SeedSet, Vec<[LocalId; 2]>)> {
        let (mut seeds, [from, to]) =
            (SeedSet::new(&self.graph, self.times.is_some()), self.ends());
        let mut rows = Vec::with_capacity(drawn.pairs.len());
        for (index, &[source, destination]) in drawn.pairs.iter().enumerate() {
            let time = drawn.times.get(index).copied();
            rows.push([seeds.add(from, source, time)?, seeds.add(to, destination, time)?]);
        }
        if self.times.is_none() {
            // A mirror may join a negative's ends. Were that visible, it would tell it from a link.
            let edges = drawn.pairs.iter().zip(&drawn.is_link).flat_map(|(&pair, &is_link)| {
                self.mirrors.edges_of(pair).filter(move |edge| is_link || edge.0 != self.relation)
            });
            seeds.hide(&self.graph, edges)?;
        }
        Ok((seeds, rows))
    }
}
