//! Out-edges across relations, as walks and queries follow them.
//!
//! Nodes here have typed ids: their type's offset plus their row.

use std::{
    ops::Range,
    sync::{Arc, OnceLock},
};

use graphfeed_graph::{Csr, Graph, NodeId, NodeType, Relation};

use super::{
    draw::weights_of,
    hop::{Hop, HopWeights},
};
use crate::Result;

/// Builds each [`Hop`] of a graph on first use. A plain graph's shares the graph's own arrays.
pub(crate) struct Forward {
    graph: Graph,
    /// One for each destination type, then one for all types together.
    tables: Vec<(OnceLock<Hop>, OnceLock<Arc<HopWeights>>)>,
}

impl Forward {
    pub fn new(graph: &Graph) -> Self {
        let tables = (0..=graph.node_sets().len()).map(|_| Default::default()).collect();
        Self { graph: graph.clone(), tables }
    }

    pub fn graph(&self) -> &Graph {
        &self.graph
    }

    /// The typed ids of one type's nodes.
    pub fn ids_of(&self, node_type: NodeType) -> Range<u32> {
        let set = self.graph.node_set(node_type);
        set.offset() as u32..(set.offset() + set.count()) as u32
    }

    /// The type of a node that exists.
    pub fn type_of(&self, node: NodeId) -> NodeType {
        NodeType(self.graph.node_sets().partition_point(|set| set.offset() <= node.index()) - 1)
    }

    pub fn connects(&self, from: NodeType, to: NodeType) -> bool {
        self.relations_into(Some(to)).any(|relation| relation.source() == from)
    }

    /// The edges that lead to nodes of one type, or of any.
    pub fn hop(&self, to: Option<NodeType>, weighted: bool) -> Result<Hop> {
        let types = self.graph.node_sets().len();
        let (hop, table) = &self.tables[to.filter(|_| types > 1).map_or(types, |to| to.0)];
        let mut hop = get_or_try_init(hop, || match self.graph.plain() {
            Ok(relation) => Ok(Hop::uniform(relation.outgoing().clone())),
            Err(_) => {
                let (offsets, neighbors) = self.merged(to, |neighbor, _, _| neighbor);
                Ok(Hop::uniform(Csr::new(offsets.into(), neighbors.into(), self.graph.nodes())?))
            }
        })?;
        if weighted {
            hop.weights = Some(get_or_try_init(table, || self.weights(to, &hop.csr))?);
        }
        Ok(hop)
    }

    fn weights(&self, to: Option<NodeType>, csr: &Csr) -> Result<Arc<HopWeights>> {
        self.relations_into(to).try_for_each(|relation| weights_of(relation).map(drop))?;
        let (_, weights) = self.merged(to, |_, relation, position| {
            relation.weights().unwrap_or_default()[relation.outgoing_positions()[position] as usize]
        });
        Ok(Arc::new(HopWeights::new(csr, weights)?))
    }

    fn relations_into(&self, to: Option<NodeType>) -> impl Iterator<Item = &Relation> {
        let relations = self.graph.relations().iter();
        relations.filter(move |relation| to.is_none_or(|to| relation.destination() == to))
    }

    /// Row offsets, and `value(neighbour, relation, outgoing position)` in each row's sorted order.
    fn merged<T>(
        &self,
        to: Option<NodeType>,
        value: impl Fn(NodeId, &Relation, usize) -> T,
    ) -> (Vec<u64>, Vec<T>) {
        let edges = self.relations_into(to).map(|relation| relation.incoming().edges()).sum();
        let (mut offsets, mut values, mut row) = (vec![0], Vec::with_capacity(edges), Vec::new());
        for (from, set) in self.graph.node_sets().iter().enumerate() {
            let leaving: Vec<_> =
                self.relations_into(to).filter(|r| r.source().0 == from).collect();
            for node in (0..set.count() as u32).map(NodeId) {
                for &relation in &leaving {
                    let (csr, first) =
                        (relation.outgoing(), self.ids_of(relation.destination()).start);
                    row.extend(csr.positions(node).zip(csr.neighbors(node)).map(
                        |(position, other)| {
                            let neighbor = NodeId(first + other.0);
                            (neighbor, value(neighbor, relation, position))
                        },
                    ));
                }
                row.sort_by_key(|&(neighbor, _)| neighbor);
                values.extend(row.drain(..).map(|(_, value)| value));
                offsets.push(values.len() as u64);
            }
        }
        (offsets, values)
    }
}

/// Holds no lock while building: that runs on rayon, which may start a caller on the same thread.
fn get_or_try_init<T: Clone>(cell: &OnceLock<T>, build: impl FnOnce() -> Result<T>) -> Result<T> {
    match cell.get() {
        Some(value) => Ok(value.clone()),
        None => build().map(|value| cell.get_or_init(|| value).clone()),
    }
}
