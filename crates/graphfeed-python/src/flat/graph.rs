//! A `Data` or `HeteroData`'s topology, copied into a graph of ours.

use std::sync::Arc;

use graphfeed_graph::{GraphBuilder, NodeType};
use pyo3::prelude::*;
use rayon::prelude::*;

use super::clock::Clock;
use crate::{
    arrays::{edge_list::EdgeList, foreign::Foreign},
    error::{Error, Result},
    runtime::waiting::{Caller, in_parallel},
};

#[derive(FromPyObject)]
struct NodeInput {
    name: String,
    count: usize,
    times: Option<Foreign<i64>>,
}

#[derive(FromPyObject)]
struct RelationInput {
    name: String,
    /// What errors call its `edge_index`.
    label: String,
    ends: [usize; 2],
    edges: EdgeList,
    times: Option<Foreign<i64>>,
    weights: Option<Foreign<f32>>,
}

#[pyclass(frozen, module = "graphfeed._graphfeed")]
pub struct Graph {
    pub graph: graphfeed_graph::Graph,
    pub clock: Arc<Clock>,
}

#[pymethods]
impl Graph {
    #[new]
    fn new(py: Python<'_>, nodes: Vec<NodeInput>, relations: Vec<RelationInput>) -> Result<Self> {
        in_parallel(py, move |caller| Self::build(&nodes, &relations, &caller))
    }

    fn fingerprint(&self) -> u128 {
        self.graph.fingerprint()
    }
}

impl Graph {
    fn build(nodes: &[NodeInput], relations: &[RelationInput], caller: &Caller) -> Result<Self> {
        let copied = |times: &Option<Foreign<i64>>| times.as_ref().map(Foreign::to_vec);
        let node_times: Vec<_> = nodes.iter().map(|set| copied(&set.times)).collect();
        let edge_times: Vec<_> = relations.iter().map(|edges| copied(&edges.times)).collect();
        let clock = Clock::new(node_times.iter().chain(&edge_times).flatten().flatten());
        let floats = |times: Vec<i64>| -> Vec<_> {
            times.into_par_iter().map(|time| clock.float(time)).collect()
        };

        let mut builder = GraphBuilder::new();
        for set in nodes {
            builder = builder.nodes(&set.name, set.count)?;
        }
        for (relation, times) in relations.iter().zip(edge_times) {
            let [Some(from), Some(to)] = relation.ends.map(|of| nodes.get(of)) else {
                return Err(Error::value(format!("{} joins an unknown node type", relation.label)));
            };
            let mut edges =
                relation.edges.edges([from.count, to.count], &relation.label, caller).with_ids();
            if let Some(times) = times {
                edges = edges.with_times(floats(times));
            }
            if let Some(weights) = &relation.weights {
                // An edge of weight 0 is still drawn when no other is left to fill the fan-out.
                let floored = |weight: f32| if weight == 0.0 { f32::MIN_POSITIVE } else { weight };
                edges = edges.with_weights(weights.to_vec().into_iter().map(floored).collect());
            }
            builder = builder.edges(&from.name, &relation.name, &to.name, edges)?;
        }
        let mut graph = builder.build();
        for (of, times) in (0..).map(NodeType).zip(node_times) {
            if let Some(times) = times {
                graph = graph.with_node_times(of, floats(times))?;
            }
        }
        Ok(Self { graph, clock: Arc::new(clock) })
    }
}
