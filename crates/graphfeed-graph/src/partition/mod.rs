mod quality;

use graphfeed_kernels::counting_sort;
pub use quality::Balance;
use rayon::prelude::*;

use crate::{Error, MAX_NODES, NodeId, Result, Storage};

/// Each node's part, and each part's nodes. No part is empty. Cloning copies no nodes.
#[derive(Clone, Debug, PartialEq)]
pub struct Partition {
    assignment: Storage<u32>,
    order: Storage<NodeId>,
    bounds: Storage<u32>,
}

impl Partition {
    /// Takes each node's part. The parts must be numbered from 0 to `parts - 1`, with none unused.
    pub fn new(assignment: Vec<u32>, parts: usize) -> Result<Self> {
        let nodes = assignment.len();
        if nodes == 0 {
            return Err(Error::NoNodes);
        }
        if nodes > MAX_NODES {
            let message =
                format!("{nodes} nodes are too many to partition: the limit is {MAX_NODES}");
            return Err(Error::Invalid(message));
        }
        for (node, &part) in assignment.iter().enumerate() {
            NodeId::checked(part, parts, || format!("the part of node {node}"))?;
        }
        let (mut bounds, mut order) = (vec![0; parts + 1], vec![NodeId(0); nodes]);
        counting_sort(&assignment, &mut bounds, bytemuck::cast_slice_mut(&mut order));
        let used = bounds.array_windows().filter(|[start, end]| start < end).count();
        Error::check_len("the parts that hold a node", parts, used)?;
        Ok(Self { assignment: assignment.into(), order: order.into(), bounds: bounds.into() })
    }

    /// Takes each node's part as given. Unused part numbers are dropped; the rest keep their order.
    pub fn from_assignment(ids: impl IntoIterator<Item = i64>) -> Result<Self> {
        let ids = Vec::from_iter(ids);
        if let Some(node) = ids.iter().position(|&part| part < 0) {
            return Err(Error::NegativePart { node, part: ids[node] });
        }
        let mut used = ids.clone();
        used.par_sort_unstable();
        used.dedup();
        let rank = |id: &i64| used.partition_point(|other| other < id) as u32;
        Self::new(ids.par_iter().map(rank).collect(), used.len())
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
