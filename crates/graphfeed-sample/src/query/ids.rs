//! The ids that queries give nodes and edges.
//!
//! Within a relation, an edge's number is its index as given if the graph kept that, and otherwise
//! its position in storage. Both directions of an undirected edge then share one number.

use std::sync::{Arc, OnceLock};

use graphfeed_graph::{EDGE_ID_FEATURE, Features, Graph, NodeId, NodeSet, Relation, Values};
use rayon::prelude::*;

use crate::{Error, NO_NODE, Result};

/// Pads a result. As an input it stands for no node or edge, so one query can feed the next.
pub const NO_ID: i64 = -1;

/// Translates between users' ids and the numbers from 0 that stand for them inside.
pub(super) struct Ids {
    kind: &'static str,
    count: usize,
    /// Each number's id; empty if the numbers are the ids.
    own: Vec<i64>,
    /// (id, number), ascending.
    sorted: Vec<(i64, usize)>,
}

impl Ids {
    /// Uses `own` if it tells all `count` apart from each other and from [`NO_ID`].
    pub fn new(kind: &'static str, count: usize, own: Option<Vec<i64>>) -> Self {
        let own = own.unwrap_or_default();
        let mut sorted: Vec<_> = own.iter().copied().zip(0..).collect();
        sorted.par_sort_unstable();
        let usable = sorted.is_sorted_by(|a, b| a.0 < b.0) && !own.contains(&NO_ID);
        let (own, sorted) = if usable { (own, sorted) } else { Default::default() };
        Self { kind, count, own, sorted }
    }

    pub fn of_nodes(graph: &Graph) -> Self {
        let own: Option<Vec<_>> = graph.node_sets().iter().map(integer_names).collect();
        Self::new("node", graph.nodes(), own.map(|own| own.concat()))
    }

    #[inline]
    pub fn id(&self, number: usize) -> i64 {
        self.own.get(number).copied().unwrap_or(number as i64)
    }

    /// `None` for [`NO_ID`].
    #[inline]
    pub fn find(&self, id: i64) -> Result<Option<usize>> {
        let number = match self.sorted.first() {
            None => usize::try_from(id).ok().filter(|&number| number < self.count),
            // Most files number without gaps, and then the first guess is right.
            Some(lowest) => match self.sorted.get(id.wrapping_sub(lowest.0) as usize) {
                Some(&(guess, number)) if guess == id => Some(number),
                _ => self
                    .sorted
                    .binary_search_by_key(&id, |entry| entry.0)
                    .ok()
                    .map(|at| self.sorted[at].1),
            },
        };
        if number.is_none() && id != NO_ID { Err(self.unknown(id)) } else { Ok(number) }
    }

    #[cold]
    pub fn unknown(&self, id: i64) -> Error {
        Error::UnknownId(self.kind, id)
    }
}

fn integer_names(set: &NodeSet) -> Option<&[i64]> {
    if set.count() == 0 { Some(&[]) } else { set.names()?.as_integers() }
}

pub(super) fn integers(column: &Arc<dyn Features>) -> Option<&[i64]> {
    match column.as_table()?.values() {
        Values::I64(values) => Some(values),
        _ => None,
    }
}

/// Marks a number whose edge was merged into an earlier copy.
pub(super) const MERGED: [NodeId; 2] = [NO_NODE; 2];

pub(super) struct EdgeIndex {
    /// Where each relation's numbers start, then where the last one's end.
    pub offsets: Vec<usize>,
    /// For each relation, the source and destination rows of each number.
    ends: Vec<OnceLock<Vec<[NodeId; 2]>>>,
}

impl EdgeIndex {
    pub fn new(graph: &Graph) -> Self {
        let mut offsets = vec![0];
        for relation in graph.relations() {
            let kept =
                relation.ids().and_then(|ids| ids.iter().max()).map(|&last| last as usize + 1);
            offsets.push(offsets[offsets.len() - 1] + kept.unwrap_or(relation.incoming().edges()));
        }
        Self { offsets, ends: graph.relations().iter().map(|_| OnceLock::new()).collect() }
    }

    pub fn ids(&self, graph: &Graph) -> Ids {
        let relations = graph.relations().iter().zip(self.offsets.array_windows());
        let own = relations.map(|(relation, [start, end])| {
            let column =
                relation.features().find(EDGE_ID_FEATURE).filter(|ids| ids.width() == 1)?;
            integers(column)?.get(..end - start)
        });
        let own = own.collect::<Option<Vec<_>>>().map(|own| own.concat());
        Ids::new("edge", self.offsets[self.offsets.len() - 1], own)
    }

    pub fn ends(&self, graph: &Graph, index: usize) -> &[[NodeId; 2]] {
        self.ends[index].get_or_init(|| {
            let relation = &graph.relations()[index];
            let mut ends = vec![MERGED; self.offsets[index + 1] - self.offsets[index]];
            let rows = relation.incoming().iter();
            let edges = rows.flat_map(|(to, sources)| sources.iter().map(move |&from| [from, to]));
            edges.enumerate().for_each(|(position, edge)| ends[number(relation, position)] = edge);
            ends
        })
    }
}

pub(super) fn number(relation: &Relation, position: usize) -> usize {
    relation.ids().map_or(position, |ids| ids[position] as usize)
}

/// A relation named `source:type:destination` has the edge type `type`; any other, its own name.
pub(super) fn edge_type<'a>(graph: &Graph, relation: &'a Relation) -> &'a str {
    let (from, to) = (graph.node_set(relation.source()), graph.node_set(relation.destination()));
    let middle = || {
        let rest = relation.name().strip_prefix(from.name())?.strip_prefix(':')?;
        rest.strip_suffix(to.name())?.strip_suffix(':')
    };
    middle().unwrap_or(relation.name())
}
