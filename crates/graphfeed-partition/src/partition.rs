use graphfeed_graph::{Graph, MAX_NODES, NodeId, Relation, Storage};
use rayon::prelude::*;

use crate::{Error, Result};

/// Each node's part, and each part's nodes. No part is empty. Cloning copies no nodes.
#[derive(Clone, Debug, PartialEq)]
pub struct Partition {
    assignment: Storage<u32>,
    order: Storage<NodeId>,
    bounds: Storage<u32>,
}

impl Partition {
    /// Every entry of `assignment` must be below `parts`.
    pub(crate) fn new(assignment: Vec<u32>, parts: usize) -> Self {
        let mut bounds = vec![0; parts + 1];
        for &part in &assignment {
            bounds[part as usize + 1] += 1;
        }
        for part in 0..parts {
            bounds[part + 1] += bounds[part];
        }
        let (mut next, mut order) = (bounds.clone(), vec![NodeId(0); assignment.len()]);
        for (node, &part) in assignment.iter().enumerate() {
            order[next[part as usize] as usize] = NodeId(node as u32);
            next[part as usize] += 1;
        }
        Self { assignment: assignment.into(), order: order.into(), bounds: bounds.into() }
    }

    /// Takes each node's part as given. Unused part numbers are dropped; the rest keep their order.
    pub fn from_assignment(ids: impl IntoIterator<Item = i64>) -> Result<Self> {
        let ids = Vec::from_iter(ids);
        Error::check_limit("nodes", ids.len(), MAX_NODES)?;
        if ids.is_empty() {
            return Err(Error::NoNodes);
        }
        if let Some(node) = ids.iter().position(|&part| part < 0) {
            return Err(Error::NegativePart { node, part: ids[node] });
        }
        let mut used = ids.clone();
        used.par_sort_unstable();
        used.dedup();
        let rank = |id: &i64| used.partition_point(|other| other < id) as u32;
        Ok(Self::new(ids.par_iter().map(rank).collect(), used.len()))
    }

    /// The number of parts.
    pub fn parts(&self) -> usize {
        self.bounds.len() - 1
    }

    /// The number of nodes, over all parts.
    pub fn nodes(&self) -> usize {
        self.assignment.len()
    }

    /// Each node's part.
    pub fn assignment(&self) -> &[u32] {
        &self.assignment
    }

    /// A part's nodes, ascending. Panics if there is no such part.
    pub fn members(&self, part: usize) -> &[NodeId] {
        let bounds = self.bounds();
        &self.order[bounds[part] as usize..bounds[part + 1] as usize]
    }

    /// All members, part after part.
    pub fn order(&self) -> &[NodeId] {
        &self.order
    }

    /// Where each part starts in [`order`](Self::order), then where the last ends.
    pub fn bounds(&self) -> &[u32] {
        &self.bounds
    }

    /// The fraction of directed edges that join two parts. Panics if the node counts differ.
    pub fn edge_cut(&self, graph: &Graph) -> f64 {
        assert_eq!(graph.nodes(), self.nodes(), "the partition is another graph's");
        let cut_in = |relation: &Relation| -> usize {
            let parts_of = |node_type| {
                let set = graph.node_set(node_type);
                &self.assignment[set.offset()..][..set.count()]
            };
            let source_parts = parts_of(relation.source());
            let cut_at = |(node, &part): (usize, &u32)| {
                let sources = relation.incoming().neighbors(NodeId(node as u32));
                sources.iter().filter(|source| source_parts[source.index()] != part).count()
            };
            parts_of(relation.destination()).par_iter().enumerate().map(cut_at).sum()
        };
        graph.relations().iter().map(cut_in).sum::<usize>() as f64 / graph.edges().max(1) as f64
    }

    /// The size of the largest part over the mean size.
    pub fn imbalance(&self) -> f64 {
        let largest = self.bounds.windows(2).map(|ends| ends[1] - ends[0]).max().unwrap_or(0);
        f64::from(largest) * self.parts() as f64 / self.nodes() as f64
    }
}
