use std::{
    ops::Range,
    sync::{Arc, OnceLock},
};

use rayon::prelude::*;

use super::edges::{Compressed, select};
use crate::{Columns, Csr, Edges, Error, Features, NodeId, NodeType, Result, Storage};

/// The edges from one node type to another.
///
/// Weights, times and ids are listed by position in [`incoming`](Self::incoming).
#[derive(Clone, Debug)]
pub struct Relation {
    name: String,
    source: NodeType,
    destination: NodeType,
    edges: Compressed,
    outgoing: OnceLock<Csr>,
    outgoing_positions: OnceLock<Storage<u64>>,
}

impl Relation {
    pub(crate) fn new(
        name: &str,
        source: NodeType,
        destination: NodeType,
        edges: Compressed,
    ) -> Self {
        let (outgoing, outgoing_positions) = Default::default();
        Self { name: name.into(), source, destination, edges, outgoing, outgoing_positions }
    }

    /// The relation's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The type of the nodes that send.
    pub fn source(&self) -> NodeType {
        self.source
    }

    /// The type of the nodes that receive.
    pub fn destination(&self) -> NodeType {
        self.destination
    }

    /// For each destination, its sources.
    pub fn incoming(&self) -> &Csr {
        &self.edges.incoming
    }

    /// For each source, its destinations. Built on first use, unless the relation is symmetric.
    pub fn outgoing(&self) -> &Csr {
        if self.is_symmetric() {
            return self.incoming();
        }
        self.outgoing.get_or_init(|| self.incoming().transposed())
    }

    /// For each edge of [`outgoing`](Self::outgoing), its position in `incoming`. Built on first use.
    pub fn outgoing_positions(&self) -> &[u64] {
        self.outgoing_positions
            .get_or_init(|| self.incoming().by_column(|_, position| position as u64).1.into())
    }

    /// Whether every edge stands as often as its reverse. Weights and times are not compared.
    pub fn is_symmetric(&self) -> bool {
        let Compressed { symmetric, incoming, .. } = &self.edges;
        *symmetric.get_or_init(|| self.source == self.destination && incoming.is_symmetric())
    }

    /// Whether the relation is symmetric and, if it has times, each edge has a reverse at its time.
    pub fn is_undirected(&self) -> bool {
        let has_reverses = |times: &[f64]| {
            let csr = self.incoming();
            let sorted = |positions: Range<usize>| {
                let mut times = times[positions].to_vec();
                times.sort_unstable_by(f64::total_cmp);
                times
            };
            (0..csr.rows() as u32).into_par_iter().map(NodeId).all(|node| {
                let mut others = csr.neighbors(node).chunk_by(NodeId::eq).map(|copies| copies[0]);
                others.all(|other| {
                    other >= node || sorted(csr.find(node, other)) == sorted(csr.find(other, node))
                })
            })
        };
        self.is_symmetric() && self.times().is_none_or(has_reverses)
    }

    /// The edges for which `keep(source, destination)` holds, with their ids, weights and times.
    pub fn retained(&self, keep: impl Fn(NodeId, NodeId) -> bool) -> Self {
        let all = (0..self.incoming().rows() as u32).map(NodeId);
        self.restricted(all, |from, to| keep(from, to).then_some(from), self.incoming().columns())
    }

    /// The same edges, each with the time `time(source, destination, position)`.
    pub fn retimed(&self, time: impl Fn(NodeId, NodeId, usize) -> f64) -> Self {
        let edges = self.incoming().iter().flat_map(|(to, row)| row.iter().map(move |&u| (u, to)));
        let times = edges.enumerate().map(|(position, (from, to))| time(from, to, position));
        let edges = Compressed { times: Some(times.collect()), ..self.edges.clone() };
        Self { edges, ..self.clone() }
    }

    /// How many edges lead from `node` to itself.
    pub fn loops_at(&self, node: NodeId) -> usize {
        if self.source == self.destination { self.incoming().find(node, node).len() } else { 0 }
    }

    /// How many edges lead from a node to itself.
    pub fn self_loops(&self) -> usize {
        let nodes = (0..self.incoming().rows() as u32).into_par_iter();
        nodes.map(|node| self.loops_at(NodeId(node))).sum()
    }

    /// Each edge's index in the order it was given, if [kept](crate::Edges::with_ids).
    pub fn ids(&self) -> Option<&[u64]> {
        self.edges.ids.as_deref()
    }

    /// Each edge's weight, if there are any.
    pub fn weights(&self) -> Option<&[f32]> {
        self.edges.weights.as_deref()
    }

    /// Each edge's time, if there are any.
    pub fn times(&self) -> Option<&[f64]> {
        self.edges.times.as_deref()
    }

    /// The edges' features, whose rows are numbered by edge id.
    pub fn features(&self) -> &Columns {
        &self.edges.features
    }

    /// The same edges, with their feature of this name replaced by one of as many rows.
    pub fn with_feature_replaced(&self, name: &str, feature: Arc<dyn Features>) -> Result<Self> {
        let rows = self.features().get(name)?.rows();
        Error::check_len(format!("rows of edge feature `{name}`"), rows, feature.rows())?;
        let mut relation = self.clone();
        relation.edges.features.replace(name, feature);
        Ok(relation)
    }

    /// With each edge's reverse added and repeats merged. Both ends must have one type.
    pub fn undirected(&self) -> Result<Self> {
        if self.source != self.destination {
            let problem =
                format!("`{}` joins two node types, so it cannot be undirected", self.name);
            return Err(Error::Invalid(problem));
        }
        let has_repeats = || {
            let nodes = (0..self.incoming().rows() as u32).into_par_iter();
            nodes.any(|node| !self.incoming().neighbors(NodeId(node)).is_sorted_by(|a, b| a < b))
        };
        if !self.has_attributes() && self.is_symmetric() && !has_repeats() {
            return Ok(self.clone());
        }
        let mut edges = Edges::new(self.incoming().clone()).undirected(true);
        if self.has_attributes() {
            edges = edges.with_ids();
        }
        if let Some(times) = self.times() {
            edges = edges.with_times(times.to_vec());
        }
        let merged = edges.compress(self.incoming().rows(), self.incoming().rows())?;
        let edges = self.rearranged(merged.incoming, &merged.ids.unwrap_or_default());
        let edges = Compressed { symmetric: true.into(), ..edges };
        Ok(Self::new(&self.name, self.source, self.destination, edges))
    }

    /// The same edges, led the other way.
    pub(crate) fn reversed(&self, name: &str) -> Self {
        let positions = if self.has_attributes() { self.outgoing_positions() } else { &[] };
        let edges = self.rearranged(self.outgoing().clone(), positions);
        Self::new(name, self.destination, self.source, edges)
    }

    fn has_attributes(&self) -> bool {
        self.ids().is_some() || self.weights().is_some() || self.times().is_some()
    }

    /// Gives each edge of `incoming` what this relation holds at the matching one of `positions`.
    fn rearranged(&self, incoming: Csr, positions: &[u64]) -> Compressed {
        Compressed {
            incoming,
            symmetric: OnceLock::new(),
            ids: self.ids().map(|ids| select(ids, positions)),
            weights: self.weights().map(|weights| select(weights, positions)),
            times: self.times().map(|times| select(times, positions)),
            features: self.features().clone(),
        }
    }

    /// The edges into `destinations` from nodes with a new id. Both numberings must keep the order.
    pub(crate) fn restricted(
        &self,
        destinations: impl Iterator<Item = NodeId>,
        new_source: impl Fn(NodeId, NodeId) -> Option<NodeId>,
        sources: usize,
    ) -> Self {
        let has_attributes = self.has_attributes();
        let old_sources = self.incoming().all_neighbors();
        let (mut offsets, mut neighbors, mut kept) = (vec![0], Vec::new(), Vec::new());
        for node in destinations {
            for position in self.incoming().positions(node) {
                if let Some(source) = new_source(old_sources[position], node) {
                    neighbors.push(source);
                    kept.extend(has_attributes.then_some(position as u64));
                }
            }
            offsets.push(neighbors.len() as u64);
        }
        let edges = self.rearranged(Csr::from_sorted(offsets, neighbors, sources), &kept);
        Self::new(&self.name, self.source, self.destination, edges)
    }
}
