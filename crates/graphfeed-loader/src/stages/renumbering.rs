//! Shows a user's stages the whole data set's ids, while the standard stages work in a subgraph's.
//!
//! Ids change only on a wire between the two kinds, so a loader without such stages pays nothing.

use std::sync::Arc;

use graphfeed_graph::{Dataset, NodeId, NodeType};
use graphfeed_sample::{NO_NODE, Subgraph};

use super::{
    stage::{Outcome, SlotValue, Stage},
    topology::Topology,
};
use crate::{BatchSeeds, BoxError};

pub(super) struct Renumbering {
    of: NodeType,
    /// For each node of the subgraph, its id in the whole data set.
    outward: Vec<NodeId>,
    /// The inverse, with `NO_NODE` for a node that the subgraph lacks.
    inward: Vec<NodeId>,
}

impl Renumbering {
    /// `None` if no stage needs it.
    pub fn new(dataset: &Dataset, topology: &Topology) -> Option<Self> {
        let origin =
            dataset.origin().filter(|_| !topology.stages.iter().all(Stage::is_standard))?;
        let mut inward = vec![NO_NODE; origin.iter().max()?.index() + 1];
        (0..).zip(origin).for_each(|(row, node)| inward[node.index()] = NodeId(row));
        Some(Self { of: dataset.target(), outward: origin.to_vec(), inward })
    }

    /// The inputs of stage `index`, in the numbering that it works in.
    pub fn for_stage(&self, topology: &Topology, index: usize, inputs: Vec<SlotValue>) -> Outcome {
        let is_standard = |index: usize| topology.stages[index].is_standard();
        let wires = topology.wires.iter().filter(|wire| wire.to == index);
        let convert =
            |(from, value): (usize, SlotValue)| match (is_standard(from), is_standard(index)) {
                (true, false) => self.renamed(value, &self.outward),
                (false, true) => self.renamed(value, &self.inward),
                _ => Ok(value),
            };
        wires.map(|wire| wire.from).zip(inputs).map(convert).collect()
    }

    fn renamed(&self, value: SlotValue, ids: &[NodeId]) -> Result<SlotValue, BoxError> {
        let check = |nodes: &[NodeId]| -> Result<(), BoxError> {
            match nodes.iter().find(|node| ids.get(node.index()).is_none_or(|&id| id == NO_NODE)) {
                Some(node) => {
                    Err(format!("it was given node {node}, which is no training node").into())
                }
                None => Ok(()),
            }
        };
        let value = match value.downcast::<Subgraph>() {
            // `normalize` reports a subgraph that lacks a node type.
            Ok(subgraph) if subgraph.rows_per_type().len() <= self.of.0 => return Ok(subgraph),
            Ok(subgraph) => {
                check(subgraph.nodes_of(self.of))?;
                let mut subgraph = Arc::unwrap_or_clone(subgraph);
                subgraph.rename(self.of, ids);
                return Ok(Arc::new(subgraph));
            }
            Err(other) => other,
        };
        let Some(seeds) = value.downcast_ref::<BatchSeeds>() else { return Ok(value) };
        check(seeds.nodes_of(self.of))?;
        Ok(Arc::new(seeds.renamed(self.of, ids)))
    }
}
