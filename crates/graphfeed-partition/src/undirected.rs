//! Turns any graph into the symmetric one that is partitioned.

use std::num::Wrapping;

use graphfeed_graph::{Graph, NodeId, Relation, memory, random};
use rayon::prelude::*;

use crate::weighted::Weighted;

/// Lighter edges count as this share of the mean weight, so that every edge has some.
const LIGHTEST: f32 = 1e-4;

/// The weight of a cut in the result is in proportion to that of the graph's own edges in it.
///
/// A plain symmetric graph is borrowed, not copied.
pub(crate) fn undirected(graph: &Graph, use_weights: bool) -> Weighted<'_> {
    let has_weights = |relation: &Relation| relation.weights().is_some();
    let scale =
        (use_weights && graph.relations().iter().any(has_weights)).then(|| Scale::of(graph));
    match graph.plain() {
        Ok(plain) if plain.is_symmetric() && (scale.is_none() || weights_are_symmetric(plain)) => {
            let positions = (0..graph.edges()).into_par_iter();
            let weights = scale.map(|scale| positions.map(|at| scale.weight(plain, at)).collect());
            Weighted {
                offsets: plain.incoming().offsets().into(),
                neighbors: NodeId::rows(plain.incoming().all_neighbors()).into(),
                weights: weights.unwrap_or_default(),
                loads: Vec::new(),
            }
        }
        _ => both_ways(graph, scale),
    }
}

/// Brings the mean weight to 1. A negative weight carries as much of a message as a positive one.
#[derive(Clone, Copy)]
struct Scale(f64);

impl Scale {
    fn of(graph: &Graph) -> Self {
        let total = graph.relations().iter().map(|relation| match relation.weights() {
            Some(weights) => weights.iter().map(|weight| f64::from(weight.abs())).sum(),
            None => relation.incoming().edges() as f64,
        });
        let total: f64 = total.sum();
        Self(if total > 0.0 { graph.edges() as f64 / total } else { 0.0 })
    }

    fn weight(self, relation: &Relation, position: usize) -> f32 {
        let given = relation.weights().map_or(1.0, |weights| weights[position].abs());
        ((f64::from(given) * self.0) as f32).max(LIGHTEST)
    }
}

/// Each edge adds a hash of its ends and weight, and its reverse takes that away. METIS is only
/// safe if this is right, so the hash's key is drawn afresh and no file can be made to fool it.
fn weights_are_symmetric(relation: &Relation) -> bool {
    let (rows, weights) = (relation.incoming(), relation.weights().unwrap_or_default());
    let key: u64 = rand::random();
    let balance = |node: u32| -> Wrapping<u64> {
        let edges = rows.neighbors(NodeId(node)).iter().zip(&weights[rows.positions(NodeId(node))]);
        let signed = edges.map(|(&NodeId(other), weight)| {
            let ends = u64::from(node.min(other)) << 32 | u64::from(node.max(other));
            let hash = random::value_at(random::value_at(key, ends), weight.to_bits().into());
            Wrapping(hash) * Wrapping(node.cmp(&other) as i64 as u64)
        });
        signed.sum()
    };
    (0..rows.rows() as u32).into_par_iter().map(balance).sum::<Wrapping<u64>>().0 == 0
}

/// Lists every edge at both its ends.
fn both_ways(graph: &Graph, scale: Option<Scale>) -> Weighted<'static> {
    let mut offsets = memory::zeroed::<u64>(graph.nodes() + 1);
    for_both_ends(graph, |node, _, _, _| offsets[node + 1] += 1);
    for node in 0..graph.nodes() {
        offsets[node + 1] += offsets[node];
    }
    let mut next = offsets.clone();
    let mut neighbors = memory::zeroed(2 * graph.edges());
    let mut weights = memory::zeroed(scale.map_or(0, |_| neighbors.len()));
    for_both_ends(graph, |node, other, relation, position| {
        let slot = next[node] as usize;
        next[node] += 1;
        neighbors[slot] = other as u32;
        if let Some(scale) = scale {
            weights[slot] = scale.weight(relation, position);
        }
    });
    Weighted { offsets: offsets.into(), neighbors: neighbors.into(), weights, loads: Vec::new() }
}

/// Calls `visit` twice an edge, with one end, the other, and where the edge is stored.
fn for_both_ends(graph: &Graph, mut visit: impl FnMut(usize, usize, &Relation, usize)) {
    for relation in graph.relations() {
        let [from, to] = [relation.source(), relation.destination()]
            .map(|node_type| graph.node_set(node_type).offset());
        let rows = relation.incoming().iter();
        let edges =
            rows.flat_map(|(node, sources)| sources.iter().map(move |&source| (source, node)));
        edges.enumerate().for_each(|(position, (source, node))| {
            visit(to + node.index(), from + source.index(), relation, position);
            visit(from + source.index(), to + node.index(), relation, position);
        });
    }
}
