//! What to ask of a partition, and what it reports meanwhile.

use graphfeed_graph::{Dataset, Graph, NodeId};
use serde::{Deserialize, Serialize};

use crate::{Error, Result, load::Load};

/// About the size that the Cluster-GCN paper uses on Reddit and ogbn-products.
const DEFAULT_PART_SIZE: usize = 160;

/// How the parts are found.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Method {
    /// `Fast`. For a few parts of a small graph, METIS runs too, and the lower cut is kept.
    #[default]
    Auto,
    /// METIS's multilevel k-way method, on one thread.
    Metis,
    /// A parallel multilevel method, for any number of edges.
    Fast,
}

/// What to ask of [`partition`](crate::partition()).
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PartitionOptions {
    /// The number of parts; `None` gives about 160 nodes a part.
    pub parts: Option<usize>,
    /// How the parts are found.
    pub method: Method,
    /// The same seed gives the same parts, on any number of threads.
    pub seed: u64,
    /// Counts every edge alike. Otherwise cutting an edge costs the magnitude of its weight.
    pub ignore_weights: bool,
    /// Also evens out the edges that lead into each part's nodes.
    pub balance_edges: bool,
    /// Nodes to also spread evenly over the parts, such as the [`training_nodes`].
    pub balance_nodes: Vec<NodeId>,
}

/// How far [`partition_with_progress`](crate::partition_with_progress) has come.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Progress {
    /// What it now starts on, in a word or two.
    pub stage: &'static str,
    /// An estimate of the share of the work that is done, from 0 to 1. It never falls.
    pub done: f64,
}

/// A data set's training nodes, numbered as a partition numbers them: across all node types.
pub fn training_nodes(dataset: &Dataset) -> Vec<NodeId> {
    let offset = || dataset.graph().node_set(dataset.target()).offset() as u32;
    dataset.nodes_of(&dataset.splits().train).iter().map(|node| NodeId(offset() + node.0)).collect()
}

impl PartitionOptions {
    pub(crate) fn parts_for(&self, nodes: usize) -> Result<usize> {
        for (index, node) in self.balance_nodes.iter().enumerate() {
            NodeId::checked(node.0, nodes, || format!("entry {index} of the nodes to balance"))?;
        }
        match self.parts.unwrap_or(nodes.div_ceil(DEFAULT_PART_SIZE)) {
            _ if nodes == 0 => Err(Error::NoNodes),
            parts if (1..=nodes).contains(&parts) => Ok(parts),
            parts => Err(Error::Parts { parts, nodes }),
        }
    }

    /// Each node's load, or none if only sizes are balanced; and the loads' least step in each lane.
    pub(crate) fn loads(&self, graph: &Graph, parts: usize) -> (Vec<Load>, Load) {
        let balance_edges = self.balance_edges && graph.edges() > 0;
        if !balance_edges && self.balance_nodes.is_empty() {
            return (Vec::new(), Load::NODE);
        }
        let nodes = graph.nodes() as f32;
        let (mut loads, mut grain) = (vec![Load::NODE; graph.nodes()], Load::NODE);
        if !self.balance_nodes.is_empty() {
            grain.0[1] = nodes / self.balance_nodes.len() as f32;
            self.balance_nodes.iter().for_each(|node| loads[node.index()].0[1] = grain.0[1]);
        }
        if balance_edges {
            grain.0[2] = nodes / graph.edges() as f32;
            // No part can make up for a hub with more edges than this, and none should be torn
            // apart in trying.
            let heaviest = (0.8 * nodes / parts as f32).max(grain.0[2]);
            for (load, degree) in loads.iter_mut().zip(graph.in_degrees()) {
                load.0[2] = (degree as f32 * grain.0[2]).min(heaviest);
            }
        }
        (loads, grain)
    }
}
