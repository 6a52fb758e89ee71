use graphfeed_graph::{MAX_NODES, NodeId, Storage};
use rayon::prelude::*;

use crate::{Error, Result, groups::Groups};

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
        let Groups { order, bounds } = Groups::new(&assignment, parts);
        let order: Vec<NodeId> = bytemuck::cast_vec(order);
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
}
