//! The links of several relations, split together, as those of a knowledge graph are.

use std::collections::{HashMap, HashSet};

use graphfeed_graph::{Graph, NodeId, Relation};

use super::{
    LinkSplit, Links,
    mirrors::{Mirrors, are_reverses, oriented},
    split::{Deal, check_shares, pair_hash, relation_like},
};
use crate::{Result, error::ensure};

/// A link of one of several relations.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Triple {
    /// Its source and its destination.
    pub pair: [NodeId; 2],
    /// Its relation, as a place among the predicted ones.
    pub relation: u32,
}

/// The links of several relations between the same node types.
///
/// A drawn side takes all that joins a pair, in any relation and direction, since one relation often
/// repeats another. A given side takes just its triples, as the published benchmarks do.
#[derive(Clone)]
pub struct TripleSplit {
    /// The distinct pairs of each side, on the graph without the held-out triples. A batch of them
    /// hides each pair in all the relations. Their negatives may be any nodes.
    pub pairs: LinkSplit,
    /// The training, validation and test triples, each ascending.
    pub sides: [Vec<Triple>; 3],
}

impl TripleSplit {
    /// Splits the relations with these indices. The other arguments are those of [`LinkSplit::with_given`].
    pub fn new(
        graph: &Graph,
        relations: &[usize],
        mut shares: [f64; 3],
        seed: u64,
        mirrors: Option<&[String]>,
        given: [Option<Vec<Triple>>; 2],
    ) -> Result<Self> {
        check_shares(shares)?;
        let predicted = checked(graph, relations)?;
        let (all, hash) =
            (Links::empty(graph, relations[0], Some(&[]))?, pair_hash(predicted[0], seed));
        let mut given_sides = HashMap::new();
        for (side, triples) in
            (1..).zip(&given).filter_map(|(side, all)| Some((side, all.as_ref()?)))
        {
            all.with_pairs(triples.iter().map(|triple| triple.pair).collect())?;
            ensure!(
                triples.iter().all(|triple| (triple.relation as usize) < relations.len()),
                "a given triple names none of the {} relations",
                relations.len()
            );
            shares[0] += std::mem::take(&mut shares[side]);
            given_sides.extend(triples.iter().map(|&triple| (triple, side)));
        }
        let all_triples = || {
            (0..).zip(&predicted).flat_map(|(relation, edges)| {
                let rows = edges.incoming().iter();
                rows.flat_map(move |(v, row)| {
                    row.iter().map(move |&u| Triple { pair: [u, v], relation })
                })
            })
        };
        let deal = Deal::new(all_triples().map(|triple| hash(triple.pair)).collect(), shares);
        let side = |triple: Triple| {
            let twin = Triple { pair: oriented(triple.pair, true), ..triple };
            let twin = given_sides
                .get(&twin)
                .filter(|_| predicted[triple.relation as usize].is_undirected());
            given_sides
                .get(&triple)
                .or(twin)
                .copied()
                .unwrap_or_else(|| deal.side(hash(triple.pair)))
        };
        let sides = [0, 1, 2].map(|wanted: usize| {
            let mut triples = match wanted.checked_sub(1).and_then(|at| given[at].clone()) {
                Some(triples) => triples,
                None => all_triples().collect(),
            };
            triples.retain(|&triple| side(triple) == wanted);
            triples.sort_unstable();
            triples.dedup();
            triples
        });
        ensure!(!sides[0].is_empty(), "the split leaves no link to train on");

        let merged =
            relation_like(predicted[0], graph, all_triples().map(|triple| triple.pair), false)?;
        let mirrors = Mirrors::across(graph, relations, &merged, mirrors)?;
        let held_out: HashSet<_> =
            sides[1..].iter().flatten().map(|triple| hash(triple.pair)).collect();
        let graph = graph.map_relations(|index, edges| {
            let own = relations.iter().position(|&at| at == index).map(|place| (place, false));
            let forward = || predicted.iter().position(|other| are_reverses(edges, other));
            match (own.or_else(|| Some((forward()?, true))), mirrors.ways(index).next()) {
                (Some((place, backward)), _) => edges.retained(|u, v| {
                    side(Triple { pair: oriented([u, v], backward), relation: place as u32 }) == 0
                }),
                (None, Some(backward)) => {
                    edges.retained(|u, v| !held_out.contains(&hash(oriented([u, v], backward))))
                }
                (None, None) => edges.clone(),
            }
        });
        // A pair that one relation joins is still a negative of the others.
        let known = relation_like(predicted[0], &graph, std::iter::empty(), false)?;
        let all = Links { graph, mirrors, known, undirected: false, ..all };
        let [train, val, test] = sides.each_ref().map(|triples| {
            let pairs = triples.chunk_by(|a, b| a.pair == b.pair).map(|same| same[0].pair);
            Links { pairs: pairs.collect(), ..all.clone() }
        });
        Ok(Self { pairs: LinkSplit { train, val, test }, sides })
    }
}

fn checked<'a>(graph: &'a Graph, relations: &[usize]) -> Result<Vec<&'a Relation>> {
    let found: Option<Vec<_>> = relations.iter().map(|&at| graph.relations().get(at)).collect();
    let found = found.unwrap_or_default();
    ensure!(!found.is_empty(), "the graph has no relations {relations:?}");
    let ends = |edges: &Relation| [edges.source(), edges.destination()];
    for edges in &found {
        let (name, first) = (edges.name(), found[0].name());
        ensure!(
            ends(edges) == ends(found[0]),
            "`{name}` joins other node types than `{first}`, so they cannot be predicted together"
        );
        ensure!(
            edges.times().is_none()
                && ends(edges).iter().all(|&of| graph.node_set(of).times().is_none()),
            "`{name}` has times, and such links are predicted one relation at a time"
        );
    }
    Ok(found)
}
