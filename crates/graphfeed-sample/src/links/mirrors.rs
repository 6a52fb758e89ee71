//! The relations whose edges give a link away.

use std::sync::Arc;

use graphfeed_graph::{Csr, Graph, NodeId, NodeType, REVERSE_PREFIX, Relation};
use rayon::prelude::*;

use crate::{Result, error::ensure};

/// The predicted relation and those that repeat it. Each is an index, and whether its edges lead
/// from a link's destination to its source; one within a node type is listed both ways.
#[derive(Clone, Debug)]
pub(crate) struct Mirrors(Arc<[(usize, bool)]>);

impl Mirrors {
    /// The relations with these names or, with `None`, those that are found to repeat `target`.
    pub fn new(graph: &Graph, target: usize, names: Option<&[String]>) -> Result<Self> {
        ensure!(target < graph.relations().len(), "the graph has no relation {target}");
        match names {
            Some(names) => Self::named(graph, target, names),
            None => Ok(Self::found(graph, target)),
        }
    }

    /// Names cannot be relied on, so a relation also counts by the pairs that it joins.
    fn found(graph: &Graph, target: usize) -> Self {
        let links = &graph.relations()[target];
        Self::of(graph, target, |_, other| are_reverses(other, links) || repeats(other, links))
    }

    /// A `rev_` relation is an exact copy, so it goes with its relation even if it is not named.
    fn named(graph: &Graph, target: usize, names: &[String]) -> Result<Self> {
        let (links, mut chosen) = (&graph.relations()[target], vec![target]);
        for name in names {
            chosen.push(graph.relation_index(name)?);
            ensure!(
                directions(graph.relation(name)?, links).next().is_some(),
                "relation `{name}` cannot mirror `{}`: it joins other node types",
                links.name()
            );
        }
        Ok(Self::of(graph, target, |index, other| {
            chosen.iter().any(|&at| at == index || are_reverses(other, &graph.relations()[at]))
        }))
    }

    /// For several `targets`, whose pairs are those of `merged`. The others are as for [`new`](Self::new).
    pub fn across(
        graph: &Graph,
        targets: &[usize],
        merged: &Relation,
        names: Option<&[String]>,
    ) -> Result<Self> {
        let mut chosen = targets.to_vec();
        for name in names.unwrap_or_default() {
            chosen.push(graph.relation_index(name)?);
        }
        Ok(Self::of(graph, targets[0], |index, other| {
            chosen.iter().any(|&at| at == index || are_reverses(other, &graph.relations()[at]))
                || names.is_none() && repeats(other, merged)
        }))
    }

    fn of(graph: &Graph, target: usize, is_mirror: impl Fn(usize, &Relation) -> bool) -> Self {
        let (links, mut found) = (&graph.relations()[target], Vec::new());
        for (index, other) in graph.relations().iter().enumerate() {
            let mut ways = directions(other, links).peekable();
            if ways.peek().is_some() && (index == target || is_mirror(index, other)) {
                found.extend(ways.map(|backward| (index, backward)));
            }
        }
        Self(found.into())
    }

    /// The ways in which a relation's edges can stand for links; none unless it is a mirror.
    pub fn ways(&self, relation: usize) -> impl Iterator<Item = bool> {
        self.0.iter().filter(move |mirror| mirror.0 == relation).map(|mirror| mirror.1)
    }

    /// Each (relation, source, destination) that would give a link away.
    pub fn edges_of(&self, link: [NodeId; 2]) -> impl Iterator<Item = (usize, NodeId, NodeId)> {
        self.0.iter().map(move |&(relation, backward)| {
            let [from, to] = oriented(link, backward);
            (relation, from, to)
        })
    }

    /// With query times nothing else is hidden, so a mirror without times would show every link.
    pub fn check_times(&self, graph: &Graph) -> Result<()> {
        for mirror in self.0.iter().map(|&(index, _)| &graph.relations()[index]) {
            ensure!(
                mirror.times().is_some(),
                "relation `{}` repeats the links to predict, so it needs their times; \
                 if it was known before them, leave it out of `links.mirrors`, which may be `[]`",
                mirror.name()
            );
        }
        Ok(())
    }
}

/// If the links' ends have times, no link is earlier than either end.
pub(super) fn dated_by_nodes(graph: &Graph, relation: usize, mirrors: &Mirrors) -> Graph {
    let (links, times) = (&graph.relations()[relation], |of: NodeType| graph.node_set(of).times());
    if times(links.source()).or(times(links.destination())).is_none() {
        return graph.clone();
    }
    let at = |times: Option<&[f64]>, index: usize| times.map_or(f64::MIN, |times| times[index]);
    graph.map_relations(|index, edges| {
        let lacks_own_times = links.times().is_some() && edges.times().is_none();
        if mirrors.ways(index).next().is_none() || lacks_own_times {
            return edges.clone();
        }
        let (own, from, to) = (edges.times(), times(edges.source()), times(edges.destination()));
        edges.retimed(|u, v, edge| at(own, edge).max(at(from, u.index())).max(at(to, v.index())))
    })
}

pub(super) fn oriented([from, to]: [NodeId; 2], backward: bool) -> [NodeId; 2] {
    if backward { [to, from] } else { [from, to] }
}

pub(super) fn has_edge(incoming: &Csr, [from, to]: [NodeId; 2]) -> bool {
    incoming.neighbors(to).binary_search(&from).is_ok()
}

pub(super) fn are_reverses(a: &Relation, b: &Relation) -> bool {
    let (a, b) = (a.name(), b.name());
    a.strip_prefix(REVERSE_PREFIX) == Some(b) || b.strip_prefix(REVERSE_PREFIX) == Some(a)
}

/// Whether `other` can run along `links` (false), against them (true), or both.
fn directions(other: &Relation, links: &Relation) -> impl Iterator<Item = bool> + use<> {
    let (ends, [from, to]) =
        ([other.source(), other.destination()], [links.source(), links.destination()]);
    [(ends == [from, to]).then_some(false), (ends == [to, from]).then_some(true)]
        .into_iter()
        .flatten()
}

/// Whether most of the pairs that `other` joins are links, or it joins most of the links.
///
/// A dense relation joins some links by chance, so only the rest count. Taking the links out of one
/// that joins every pair would be what gives them away.
fn repeats(other: &Relation, links: &Relation) -> bool {
    let (csr, ways) = (links.incoming(), Vec::from_iter(directions(other, links)));
    let is_shared = |pair| ways.iter().any(|&way| has_edge(other.incoming(), oriented(pair, way)));
    let shared = count_pairs(links, is_shared);
    let [own, linked] = [other, links].map(|relation| count_pairs(relation, |_| true));
    let possible = match links.source() == links.destination() {
        true => csr.rows() as u128 * (csr.rows() as u128).saturating_sub(1) / 2,
        false => csr.rows() as u128 * csr.columns() as u128,
    };
    2 * shared > own || 2 * (linked - shared) * possible < linked * (possible - own)
}

/// The distinct pairs that a relation joins and `counts` accepts. Within one type, a pair is
/// unordered, and no loop.
fn count_pairs(relation: &Relation, counts: impl Fn([NodeId; 2]) -> bool + Sync) -> u128 {
    let (csr, is_within) = (relation.incoming(), relation.source() == relation.destination());
    let pairs_into = |to: NodeId| {
        let is_new = |from| !is_within || from < to || !has_edge(csr, [to, from]);
        let sources = csr.neighbors(to).chunk_by(NodeId::eq).map(|copies| copies[0]);
        sources.filter(|&from| is_new(from) && counts([from, to])).count() as u128
    };
    (0..csr.rows() as u32).into_par_iter().map(NodeId).map(pairs_into).sum()
}
