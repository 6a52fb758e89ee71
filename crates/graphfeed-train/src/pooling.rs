//! From a model's row for each node to a row for each example: the node itself, or its whole graph.

use burn::{Tensor, tensor::Device};
use graphfeed_burn::{GraphBatch, GraphModel, ops};
use graphfeed_graph::{Collection, Dataset, NodeId, Storage};
use graphfeed_sample::View;

use crate::{Result, config::Pooling, inference::Outputs};

/// The output of a batch as its loss takes it.
pub(crate) fn pooled(output: Tensor<2>, batch: &GraphBatch, pooling: Pooling) -> Tensor<2> {
    match (batch.graphs(), pooling) {
        (None, _) => output,
        (Some(graphs), Pooling::Mean) => ops::mean_pool(output, graphs),
        (Some(graphs), Pooling::Sum) => ops::sum_pool(output, graphs),
        (Some(graphs), Pooling::Max) => ops::max_pool(output, graphs),
    }
}

/// A model's outputs for some examples. Those of graphs are pooled as their nodes' rows stream by,
/// so a graph may be of any size.
pub(crate) struct ExampleOutputs {
    nodes: Outputs,
    graphs: Option<(Collection, Storage<NodeId>, Pooling)>,
}

impl From<Outputs> for ExampleOutputs {
    fn from(nodes: Outputs) -> Self {
        Self { nodes, graphs: None }
    }
}

impl ExampleOutputs {
    /// `plan` makes the plan for some nodes of a data set that is about nodes.
    pub fn new(
        dataset: &Dataset,
        examples: Storage<NodeId>,
        pooling: Pooling,
        plan: impl FnOnce(&Dataset, Storage<NodeId>) -> Result<Outputs>,
    ) -> Result<Self> {
        let Some(collection) = dataset.collection() else {
            return plan(dataset, examples).map(Self::from);
        };
        let nodes =
            plan(&Dataset::new(dataset.graph().clone()), collection.nodes_of(&examples).into())?;
        Ok(Self { nodes, graphs: Some((collection.clone(), examples, pooling)) })
    }

    /// Calls `visit` with runs of the examples, in their order, and an output row for each.
    pub fn run(
        &self,
        model: &impl GraphModel,
        device: &Device,
        mut visit: impl FnMut(&[NodeId], View) -> Result<()>,
    ) -> Result<()> {
        let Some((collection, graphs, pooling)) = &self.graphs else {
            return self.nodes.run(model, device, visit);
        };
        let (mut done, mut total) = (0, Vec::new());
        self.nodes.run(model, device, |nodes, rows| {
            for (row, node) in nodes.iter().enumerate() {
                let (own, row) = (collection.range(graphs[done]), rows.row(row));
                match pooling {
                    _ if node.0 == own.start => row.clone_into(&mut total),
                    Pooling::Max => {
                        total.iter_mut().zip(row).for_each(|(most, x)| *most = x.max(*most))
                    }
                    _ => total.iter_mut().zip(row).for_each(|(sum, x)| *sum += x),
                }
                if node.0 + 1 == own.end {
                    if *pooling == Pooling::Mean {
                        total.iter_mut().for_each(|sum| *sum /= own.len() as f32);
                    }
                    visit(&graphs[done..=done], View::new(&total, 1, row.len(), row.len()))?;
                    done += 1;
                }
            }
            Ok(())
        })
    }
}
