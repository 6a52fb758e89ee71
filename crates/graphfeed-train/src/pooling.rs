//! From a model's row for each node to a row for each example: the node itself, or its whole graph.

use burn::{
    Tensor,
    tensor::{DType, Device, TensorData},
};
use graphfeed_burn::{GraphBatch, GraphModel, ops};
use graphfeed_graph::{Collection, Dataset, NodeId, Storage};
use graphfeed_sample::View;

use crate::{Job, Result, config::Pooling, ensure, inference::Outputs};

/// How the rows of a graph's nodes become one.
#[derive(Clone, Copy, Default)]
pub(crate) enum Readout {
    #[default]
    Mean,
    Max,
    /// The mean of the first half of the columns, plus that of the second times the [`growth`] from
    /// this usual number of nodes. A bare sum would have no constant term, and no scale.
    Growing(f32),
}

fn growth(nodes: usize, usual: f32) -> f32 {
    nodes as f32 / usual - 1.0
}

fn half_of(width: usize) -> Result<usize> {
    ensure!(
        width.is_multiple_of(2),
        "`model.pooling = \"sum\"` takes two columns for each class or target, but the model gives {width}: see `Job::outputs`"
    );
    Ok(width / 2)
}

impl Readout {
    /// That of a model's last layer.
    pub fn of(job: &Job) -> Self {
        match (job.config().model.pooling, job.preprocessing().graph_nodes) {
            (Pooling::Max, _) => Self::Max,
            (Pooling::Sum, Some(usual)) => Self::Growing(usual),
            _ => Self::Mean,
        }
    }

    /// That of its hidden layers.
    pub fn for_embeddings(self) -> Self {
        if let Self::Growing(_) = self { Self::Mean } else { self }
    }

    /// The columns that it makes of this many.
    pub fn width(self, columns: usize) -> usize {
        if let Self::Growing(_) = self { columns / 2 } else { columns }
    }

    /// The output of a batch as its loss takes it.
    pub fn pooled(self, output: Tensor<2>, batch: &GraphBatch) -> Result<Tensor<2>> {
        Ok(match (batch.graphs(), self) {
            (None, _) => output,
            (Some(graphs), Self::Mean) => ops::mean_pool(output, graphs),
            (Some(graphs), Self::Max) => ops::max_pool(output, graphs),
            (Some(graphs), Self::Growing(usual)) => {
                let means = ops::mean_pool(output.cast(DType::F32), graphs);
                let ([count, width], device) = (means.dims(), means.device());
                let growths =
                    graphs.membership().edges().ranges().map(|nodes| growth(nodes.len(), usual));
                let growths =
                    Tensor::from_data(TensorData::new(growths.collect(), [count, 1]), &device);
                let half = half_of(width)?;
                means.clone().slice_dim(1, 0..half) + means.slice_dim(1, half..width) * growths
            }
        })
    }

    /// Turns the sum, or the maximum, of the rows of a graph's `nodes` into its own row.
    fn finish(self, total: &mut Vec<f32>, nodes: usize) -> Result<()> {
        if !matches!(self, Self::Max) {
            total.iter_mut().for_each(|sum| *sum /= nodes as f32);
        }
        if let Self::Growing(usual) = self {
            let slopes = total.split_off(half_of(total.len())?);
            total
                .iter_mut()
                .zip(slopes)
                .for_each(|(mean, slope)| *mean += slope * growth(nodes, usual));
        }
        Ok(())
    }
}

/// A model's outputs for some examples. Those of graphs are pooled as their nodes' rows stream by,
/// so a graph may be of any size.
pub(crate) struct ExampleOutputs {
    nodes: Outputs,
    graphs: Option<(Collection, Storage<NodeId>, Readout)>,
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
        readout: Readout,
        plan: impl FnOnce(&Dataset, Storage<NodeId>) -> Result<Outputs>,
    ) -> Result<Self> {
        let Some(collection) = dataset.collection() else {
            return plan(dataset, examples).map(Self::from);
        };
        let nodes =
            plan(&Dataset::new(dataset.graph().clone()), collection.nodes_of(&examples).into())?;
        Ok(Self { nodes, graphs: Some((collection.clone(), examples, readout)) })
    }

    /// Calls `visit` with runs of the examples, in their order, and an output row for each.
    pub fn run(
        &self,
        model: &impl GraphModel,
        device: &Device,
        mut visit: impl FnMut(&[NodeId], View) -> Result<()>,
    ) -> Result<()> {
        let Some((collection, graphs, readout)) = &self.graphs else {
            return self.nodes.run(model, device, visit);
        };
        let (mut done, mut total) = (0, Vec::new());
        self.nodes.run(model, device, |nodes, rows| {
            for (row, node) in nodes.iter().enumerate() {
                let (own, row) = (collection.range(graphs[done]), rows.row(row));
                match readout {
                    _ if node.0 == own.start => row.clone_into(&mut total),
                    Readout::Max => {
                        total.iter_mut().zip(row).for_each(|(most, x)| *most = x.max(*most))
                    }
                    _ => total.iter_mut().zip(row).for_each(|(sum, x)| *sum += x),
                }
                if node.0 + 1 == own.end {
                    readout.finish(&mut total, own.len())?;
                    visit(&graphs[done..=done], View::new(&total, 1, total.len(), total.len()))?;
                    done += 1;
                }
            }
            Ok(())
        })
    }
}
