//! Deals a relation's edges into links to train on, to validate with and to test with.

use graphfeed_graph::{Graph, NodeId, Relation, random};
use rayon::prelude::*;

use super::{
    Links,
    mirrors::{has_edge, oriented},
};
use crate::{Result, error::ensure};

/// The links of one relation, split so that no held-out link can reach a model. Loops are no links.
///
/// Without times, the unit is the unordered pair: all its copies and reverses go to one side, and
/// the graph of all three sides holds only the training pairs. With times, the earliest links train
/// and the latest test, links of one time stay together, and each sees all that is earlier.
#[derive(Clone)]
pub struct LinkSplit {
    /// The links that the loss sees. Their negatives do not depend on the other two sides.
    pub train: Links,
    /// The links that choose the best epoch.
    pub val: Links,
    /// The links of the reported result.
    pub test: Links,
}

impl LinkSplit {
    /// Splits the relation with this index in the shares (train, val, test), which sum to at most 1.
    ///
    /// `mirrors` names the other relations that repeat it, and so lose the held-out pairs too.
    /// With `None`, those are any that join mostly linked pairs, or most of the linked pairs. The
    /// `rev_` relations of it and of the named ones always count.
    pub fn new(
        graph: &Graph,
        relation: usize,
        shares: [f64; 3],
        seed: u64,
        mirrors: Option<&[String]>,
    ) -> Result<Self> {
        ensure!(
            shares.iter().all(|&share| share >= 0.0) && shares.iter().sum::<f64>() <= 1.0 + 1e-6,
            "the split {shares:?} must be three shares, none negative, that sum to at most 1"
        );
        let all = Links::empty(graph, relation, mirrors)?;
        let (name, is_timed) = (all.known.name(), all.known.times().is_some());
        let [train, val, test] =
            if is_timed { by_time(&all, shares)? } else { by_pair(&all, shares, seed) };
        ensure!(
            !train.is_empty(),
            "the split {shares:?} leaves relation `{name}` no link to train on{}",
            if is_timed { ": links of one time stay together" } else { "" }
        );
        Ok(Self { train, val, test })
    }
}

/// Each edge that is a link, with its position. An undirected link is listed once.
fn listed(links: &Links) -> impl Iterator<Item = ([NodeId; 2], usize)> {
    let (csr, [from, to]) = (links.known.incoming(), links.ends());
    let edges = csr.iter().flat_map(|(node, row)| row.iter().map(move |&source| [source, node]));
    edges.zip(0..).filter(move |&([u, v], _)| match (from == to, links.undirected) {
        (false, _) => true,
        (true, false) => u != v,
        (true, true) => u < v,
    })
}

/// Where each side ends among `count` units.
fn ends_of(shares: [f64; 3], count: usize) -> [usize; 3] {
    let mut so_far = 0.0;
    shares.map(|share| {
        so_far += share;
        ((so_far * count as f64).round() as usize).min(count)
    })
}

fn by_pair(all: &Links, shares: [f64; 3], seed: u64) -> [Links; 3] {
    let ([from, to], key) = (all.ends(), random::key(seed, "link split", &[]));
    // A bijection, so the pairs' hashes put them in a random order without ties.
    let hash = |[u, v]: [NodeId; 2]| {
        let [u, v] = if from == to { [u.min(v), u.max(v)] } else { [u, v] };
        random::value_at(key, u64::from(u.0) << 32 | u64::from(v.0))
    };
    let mut pairs: Vec<_> = listed(all).map(|(pair, _)| pair).collect();
    pairs.dedup();
    let mut hashes: Vec<_> = pairs.par_iter().map(|&pair| hash(pair)).collect();
    hashes.par_sort_unstable();
    hashes.dedup();
    let firsts = ends_of(shares, hashes.len()).map(|end| hashes.get(end).copied());
    drop(hashes);
    let side = |pair| {
        let hash = hash(pair);
        firsts.iter().filter(|first| first.is_some_and(|first| hash >= first)).count()
    };

    let is_link = |pair: [NodeId; 2]| {
        let is_edge = |backward| has_edge(all.known.incoming(), oriented(pair, backward));
        if from == to {
            pair[0] != pair[1] && (is_edge(false) || is_edge(true))
        } else {
            is_edge(false)
        }
    };
    let without_held_out = |index: usize, edges: &Relation| match all.mirrors.ways(index).next() {
        Some(backward) if firsts[0].is_some() => edges.retained(|u, v| {
            let pair = oriented([u, v], backward);
            side(pair) == 0 || !is_link(pair)
        }),
        _ => edges.clone(),
    };
    let graph = all.graph.map_relations(without_held_out);
    [0, 1, 2].map(|wanted| Links {
        pairs: pairs.iter().copied().filter(|&pair| side(pair) == wanted).collect(),
        known: if wanted == 0 { &graph.relations()[all.relation] } else { &all.known }.clone(),
        graph: graph.clone(),
        ..all.clone()
    })
}

fn by_time(all: &Links, shares: [f64; 3]) -> Result<[Links; 3]> {
    all.mirrors.check_times(&all.graph)?;
    let times = all.known.times().unwrap_or_default();
    let mut events: Vec<_> = listed(all).map(|(pair, at)| (times[at] + 0.0, pair)).collect();
    events.par_sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
    events.dedup();
    let mut start = 0;
    Ok(ends_of(shares, events.len()).map(|end| {
        let first_of_its_time = |next: &(f64, _)| events.partition_point(|other| other.0 < next.0);
        let end = events.get(end).map_or(end, first_of_its_time);
        let side = &events[std::mem::replace(&mut start, end)..end];
        Links {
            pairs: side.iter().map(|event| event.1).collect(),
            times: Some(side.iter().map(|event| event.0).collect()),
            ..all.clone()
        }
    }))
}
