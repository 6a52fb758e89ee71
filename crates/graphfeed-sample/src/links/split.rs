//! Deals a relation's edges into links to train on, to validate with and to test with.

use std::{
    collections::{HashMap, HashSet},
    iter::repeat,
};

use graphfeed_graph::{Edges, Graph, GraphBuilder, NodeId, Relation, random};
use rayon::prelude::*;

use super::{
    Links, SeenNodes,
    mirrors::{has_edge, oriented},
};
use crate::{Result, error::ensure};

/// Given links may start this many times the edges' own span of time after the last edge.
const MOST_SPANS_AHEAD: f64 = 100.0;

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

/// Links that the user holds out. They need not be edges of the graph.
#[derive(Clone, Debug, Default)]
pub struct GivenLinks {
    /// Each source and destination.
    pub pairs: Vec<[NodeId; 2]>,
    /// The time of each, which is needed if the relation has times of its own.
    pub times: Option<Vec<f64>>,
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
        Self::with_given(graph, relation, shares, seed, mirrors, [None, None])
    }

    /// As [`new`](Self::new), but a validation or test side that is `given` is not drawn, and its
    /// share goes to training. With times, only links earlier than all given ones are trained on.
    pub fn with_given(
        graph: &Graph,
        relation: usize,
        mut shares: [f64; 3],
        seed: u64,
        mirrors: Option<&[String]>,
        given: [Option<GivenLinks>; 2],
    ) -> Result<Self> {
        check_shares(shares)?;
        let all = Links::empty(graph, relation, mirrors)?;
        let (name, is_timed) = (all.known.name(), all.known.times().is_some());
        for (side, links) in
            (1..).zip(&given).filter_map(|(side, links)| Some((side, links.as_ref()?)))
        {
            all.with_pairs(links.pairs.clone())?;
            shares[0] += std::mem::take(&mut shares[side]);
        }
        let [has_val, has_test] = given.each_ref().map(Option::is_some);
        let [train, mut val, mut test] = if is_timed {
            by_time(&all, shares, given)?
        } else {
            by_pair(&all, shares, seed, given)?
        };
        ensure!(
            !train.is_empty() || !has_val && !has_test,
            "the given links leave relation `{name}` no link to train on: they cover all its edges"
        );
        ensure!(
            !has_val || !val.is_empty(),
            "each of the given validation links is a test link too, or a loop"
        );
        ensure!(
            !train.is_empty(),
            "the split {shares:?} leaves relation `{name}` no link to train on{}",
            if is_timed { ": links of one time stay together" } else { "" }
        );
        let until = train.times().and_then(<[f64]>::last).copied();
        val.seen = Some(SeenNodes::new(train.relation(), until));
        test.seen.clone_from(&val.seen);
        Ok(Self { train, val, test })
    }
}

pub(super) fn check_shares(shares: [f64; 3]) -> Result<()> {
    ensure!(
        shares.iter().all(|&share| share >= 0.0) && shares.iter().sum::<f64>() <= 1.0 + 1e-6,
        "the split {shares:?} must be three shares, none negative, that sum to at most 1"
    );
    Ok(())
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

/// `all`, with these pairs among the edges that it knows.
fn knowing(all: &Links, pairs: impl Iterator<Item = [NodeId; 2]>) -> Result<Links> {
    let pairs = listed(all).map(|(pair, _)| pair).chain(pairs);
    Ok(Links {
        known: relation_like(&all.known, &all.graph, pairs, all.undirected)?,
        ..all.clone()
    })
}

/// These pairs, with the name and the node types of `like`.
pub(super) fn relation_like(
    like: &Relation,
    graph: &Graph,
    pairs: impl Iterator<Item = [NodeId; 2]>,
    undirected: bool,
) -> Result<Relation> {
    let mut sets = graph.node_sets().iter();
    let builder =
        sets.try_fold(GraphBuilder::new(), |so_far, set| so_far.nodes(set.name(), set.count()))?;
    let edges = Edges::from_pairs(pairs.map(|[u, v]| (u.0, v.0))).undirected(undirected);
    let [from, to] = [like.source(), like.destination()].map(|of| graph.node_set(of).name());
    Ok(builder.edges(from, like.name(), to, edges)?.build().relations()[0].clone())
}

/// A bijection of the pairs, which puts them in a random order without ties. Within one type, a pair is unordered.
pub(super) fn pair_hash(edges: &Relation, seed: u64) -> impl Fn([NodeId; 2]) -> u64 + Copy + use<> {
    let (is_within, key) =
        (edges.source() == edges.destination(), random::key(seed, "link split", &[]));
    move |[u, v]| {
        let [u, v] = if is_within { [u.min(v), u.max(v)] } else { [u, v] };
        random::value_at(key, u64::from(u.0) << 32 | u64::from(v.0))
    }
}

/// Deals hashes into the sides 0 to 2, in their shares. The side 3 has what those leave.
pub(super) struct Deal([Option<u64>; 3]);

impl Deal {
    pub fn new(mut hashes: Vec<u64>, shares: [f64; 3]) -> Self {
        hashes.par_sort_unstable();
        hashes.dedup();
        Self(ends_of(shares, hashes.len()).map(|end| hashes.get(end).copied()))
    }

    pub fn side(&self, hash: u64) -> usize {
        self.0.iter().filter(|first| first.is_some_and(|first| hash >= first)).count()
    }
}

fn by_pair(
    all: &Links,
    shares: [f64; 3],
    seed: u64,
    given: [Option<GivenLinks>; 2],
) -> Result<[Links; 3]> {
    let given = given.map(|links| links.map(|links| links.pairs));
    let has_given = given.iter().any(Option::is_some);
    let all = &match has_given {
        true => knowing(all, given.iter().flatten().flatten().copied())?,
        false => all.clone(),
    };
    let ([from, to], hash) = (all.ends(), pair_hash(&all.known, seed));
    let mut pairs: Vec<_> = listed(all).map(|(pair, _)| pair).collect();
    pairs.dedup();
    // A pair that is given twice is tested on, and not validated with.
    let sides =
        (1..).zip(&given).flat_map(|(side, pairs)| pairs.iter().flatten().zip(repeat(side)));
    let given_sides: HashMap<u64, usize> = sides.map(|(&pair, side)| (hash(pair), side)).collect();
    let hashes = pairs.par_iter().map(|&pair| hash(pair));
    let deal = Deal::new(hashes.filter(|hash| !given_sides.contains_key(hash)).collect(), shares);
    let side = |pair| {
        let hash = hash(pair);
        given_sides.get(&hash).copied().unwrap_or_else(|| deal.side(hash))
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
        Some(backward) if deal.side(u64::MAX) > 0 || has_given => edges.retained(|u, v| {
            let pair = oriented([u, v], backward);
            side(pair) == 0 || !is_link(pair)
        }),
        _ => edges.clone(),
    };
    let graph = all.graph.map_relations(without_held_out);
    // The reverse of a given one-way link is hidden with it, but is not scored.
    let asked = given.map(|pairs| pairs.filter(|_| !all.undirected).map(HashSet::<_>::from_iter));
    let is_on = |wanted: usize, pair: &[NodeId; 2]| {
        let asked = wanted.checked_sub(1).and_then(|side| asked[side].as_ref());
        side(*pair) == wanted && asked.is_none_or(|asked| asked.contains(pair))
    };
    Ok([0, 1, 2].map(|wanted| Links {
        pairs: pairs.iter().copied().filter(|pair| is_on(wanted, pair)).collect(),
        known: if wanted == 0 { &graph.relations()[all.relation] } else { &all.known }.clone(),
        graph: graph.clone(),
        ..all.clone()
    }))
}

type Event = (f64, [NodeId; 2]);

fn in_order(mut events: Vec<Event>) -> Vec<Event> {
    events.par_sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
    events.dedup();
    events
}

/// No link is earlier than either of its ends.
fn dated(all: &Links, GivenLinks { pairs, times }: GivenLinks) -> Result<Vec<Event>> {
    let [from, to] = all.ends();
    let arrivals = all.ends().map(|of| all.graph.node_set(of).times());
    ensure!(
        times.as_ref().map_or(arrivals != [None; 2], |times| times.len() == pairs.len()),
        "relation `{}` has times, so each held-out link needs its time",
        all.known.name()
    );
    let event = |(at, [u, v]): (usize, [NodeId; 2])| {
        let own = [(times.as_deref(), at), (arrivals[0], u.index()), (arrivals[1], v.index())];
        let time = own.iter().filter_map(|&(times, at)| Some(times?[at])).fold(f64::MIN, f64::max);
        (time + 0.0, if all.undirected { [u.min(v), u.max(v)] } else { [u, v] })
    };
    let links = pairs.into_iter().enumerate().filter(|(_, [u, v])| from != to || u != v);
    Ok(in_order(links.map(event).collect()))
}

/// Given links in another unit, or strewn through the edges, would leave little to learn from, and
/// say nothing of it. `earlier` of the `edges` come before all of them.
fn check_given_times(
    edges: &[Event],
    earlier: usize,
    given: [&Option<Vec<Event>>; 2],
) -> Result<()> {
    let times = given.into_iter().flatten().flatten().map(|event| event.0);
    let (Some(first), Some(last), [(start, _), .., (end, _)]) =
        (times.clone().reduce(f64::min), times.clone().reduce(f64::max), edges)
    else {
        return Ok(());
    };
    let ranges =
        format!("the given links run from {first} to {last}, and the edges from {start} to {end}");
    ensure!(
        start == end || first - end <= MOST_SPANS_AHEAD * (end - start),
        "{ranges}: save both in one unit"
    );
    let unused = (edges.len() - earlier).saturating_sub(times.count());
    ensure!(
        given[1].is_none() || unused <= earlier,
        "{ranges}, so only {earlier} of {} edges are early enough to train on: with times, hold out the latest links",
        edges.len()
    );
    Ok(())
}

fn by_time(all: &Links, shares: [f64; 3], given: [Option<GivenLinks>; 2]) -> Result<[Links; 3]> {
    all.mirrors.check_times(&all.graph)?;
    let times = all.known.times().unwrap_or_default();
    let events = in_order(listed(all).map(|(pair, at)| (times[at] + 0.0, pair)).collect());
    let [val, test] = given.map(|links| links.map(|links| dated(all, links)).transpose());
    let (val, test) = (val?, test?);
    let first_of =
        |side: &Option<Vec<Event>>| side.iter().flatten().next().map_or(f64::MAX, |e| e.0);
    let (first_test, last_val) =
        (first_of(&test), val.iter().flatten().last().map(|event| event.0));
    ensure!(
        last_val.is_none_or(|last| last <= first_test),
        "the test links start at {first_test}, before the validation links end: with times, test on the latest"
    );
    let before = |time: f64| events.partition_point(|event| event.0 < time);
    let (earlier, mut start) = (before(first_of(&val).min(first_test)), 0);
    check_given_times(&events, earlier, [&val, &test])?;
    // What follows the given validation links is all that is left to test on.
    let shares = if val.is_some() { [1.0, 0.0, 0.0] } else { shares };
    let later = last_val.map(|last| &events[before(last.next_up())..]);
    let [train, drawn_val, drawn_test] = ends_of(shares, earlier).map(|end| {
        let end = events.get(end).map_or(end, |next| before(next.0));
        &events[std::mem::replace(&mut start, end)..end]
    });
    let sides = [
        train,
        val.as_deref().unwrap_or(drawn_val),
        test.as_deref().or(later).unwrap_or(drawn_test),
    ];
    Ok(sides.map(|side| Links {
        pairs: side.iter().map(|event| event.1).collect(),
        times: Some(side.iter().map(|event| event.0).collect()),
        ..all.clone()
    }))
}
