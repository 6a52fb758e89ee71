use std::sync::Arc;

use burn::{
    Tensor,
    tensor::{AllocationProperty, Bytes, DType, Device, Int, TensorData},
};
use graphfeed_graph::{NodeId, random};
use graphfeed_loader::{Batch, Input, NodeTargets, TargetLabels, Targets};
use graphfeed_sample::{Buffer, Matrix, Subgraph};

use crate::{Adjacency, Error, Noise, Result, ops};

/// A matrix as a tensor. On a CPU device nothing is copied, and the buffer goes back to its pool
/// when the tensor drops.
pub fn tensor_from(matrix: Matrix, device: &Device) -> Tensor<2> {
    Tensor::from_data(data_from(matrix), (device, DType::F32))
}

pub(crate) fn data_from(matrix: Matrix) -> TensorData {
    let shape = matrix.shape();
    if matrix.values().is_empty() {
        return TensorData::new(Vec::<f32>::new(), shape);
    }
    let shared = bytes::Bytes::from_owner(matrix.into_values());
    TensorData::from_bytes(
        Bytes::from_shared(shared, AllocationProperty::Native),
        shape,
        DType::F32,
    )
}

/// A plain graph's [`Batch`] on a burn device. Cloning is cheap.
#[derive(Clone, Debug)]
pub struct GraphBatch {
    input: Tensor<2>,
    is_aggregated: bool,
    is_square: bool,
    blocks: Vec<Adjacency>,
    nodes: Arc<Buffer<NodeId>>,
    edge_features: Vec<Tensor<2>>,
    targets: Arc<NodeTargets>,
    key: u64,
}

impl GraphBatch {
    /// Takes over a batch's buffers. A batch without features has an input without columns.
    pub fn new(batch: Batch, device: &Device) -> Result<Self> {
        let Targets::Nodes(targets) = batch.targets else {
            return Err(Error::Invalid("only node targets become tensors".into()));
        };
        let edge_features = batch
            .edge_features
            .into_iter()
            .flatten()
            .map(|rows| tensor_from(rows, device))
            .collect();
        let untargeted = Self::without_targets(batch.subgraph, batch.input, device)?;
        Ok(Self { edge_features, targets: Arc::new(targets), key: batch.key, ..untargeted })
    }

    /// A subgraph with its input, to compute outputs on but no loss.
    pub fn without_targets(subgraph: Subgraph, input: Input, device: &Device) -> Result<Self> {
        let (is_square, is_aggregated) =
            (subgraph.is_square(), matches!(input, Input::Aggregated(_)));
        let (mut nodes, blocks) = subgraph.into_parts();
        if nodes.len() != 1
            || blocks.is_empty()
            || blocks.iter().any(|block| block.relations.len() != 1)
        {
            return Err(Error::Invalid(
                "only a plain graph's batches become tensors, not a typed graph's".into(),
            ));
        }
        let input = match input {
            Input::None => Matrix::stale(nodes[0].len(), 0),
            Input::Rows(matrices) => matrices.into_iter().next().unwrap_or_default(),
            Input::Aggregated(matrix) => matrix,
        };
        let (node_type, rows, weights) = Default::default();
        Ok(Self {
            input: tensor_from(input, device),
            is_aggregated,
            is_square,
            blocks: blocks
                .into_iter()
                .flat_map(|block| block.relations)
                .map(Adjacency::new)
                .collect(),
            nodes: Arc::new(nodes.remove(0)),
            edge_features: Vec::new(),
            targets: Arc::new(NodeTargets { node_type, rows, labels: TargetLabels::None, weights }),
            key: 0,
        })
    }

    /// What the first layer reads.
    pub fn input(&self) -> Tensor<2> {
        self.input.clone()
    }

    /// The node in each row, in the data set's numbering.
    pub fn nodes(&self) -> &[NodeId] {
        &self.nodes
    }

    /// Fails unless the batch has edges for a model of exactly this many layers.
    pub fn check_layers(&self, layers: usize) -> Result<()> {
        if self.is_square || layers == self.blocks.len() {
            return Ok(());
        }
        Err(Error::Invalid(format!(
            "the model has {layers} layers, but the batch has edges for {}: give one fan-out for each layer",
            self.blocks.len()
        )))
    }

    /// The edges of a layer, the input layer being 0. Panics if the sampler drew too few hops.
    #[track_caller]
    pub fn adjacency(&self, layer: usize) -> Adjacency {
        let adjacency = self.blocks[self.block_of(layer)].clone();
        if layer == 0 && self.is_aggregated { adjacency.already_aggregated() } else { adjacency }
    }

    /// A row for each edge of a layer, if the loader was asked for an edge feature.
    #[track_caller]
    pub fn edge_features(&self, layer: usize) -> Option<Tensor<2>> {
        self.edge_features.get(self.block_of(layer)).cloned()
    }

    #[track_caller]
    fn block_of(&self, layer: usize) -> usize {
        let (block, blocks) = (if self.is_square { 0 } else { layer }, self.blocks.len());
        assert!(
            block < blocks,
            "layer {layer} has no edges: the sampler has only {blocks} fan-outs"
        );
        block
    }

    /// A layer's dropout noise, which depends on the seed, the epoch, the step and the layer alone.
    pub fn noise(&self, layer: usize) -> Noise {
        Noise::new(random::value_at(self.key, layer as u64))
    }

    /// The rows of the last layer's output that have a loss, with their labels and weights.
    pub fn targets(&self) -> &NodeTargets {
        &self.targets
    }

    /// The targets' rows of the last layer's output.
    pub fn target_rows(&self, output: Tensor<2>) -> Result<Tensor<2>> {
        let rows = self.int_tensor(self.targets.rows.iter().map(|row| row.0))?;
        Ok(output.select(0, rows))
    }

    /// Each target's class; an error unless the data set has one class per node.
    pub fn classes(&self) -> Result<Tensor<1, Int>> {
        match &self.targets.labels {
            TargetLabels::Classes(classes) => self.int_tensor(classes.iter().copied()),
            _ => Err(Error::Invalid("the data set does not have one class per node".into())),
        }
    }

    /// The loss of the last layer's output: cross entropy or, for multi-label data, binary cross
    /// entropy averaged over classes. It is 0 for a batch without targets.
    pub fn loss(&self, logits: Tensor<2>) -> Result<Tensor<1>> {
        let ([rows, columns], expected) =
            (logits.dims(), self.blocks[self.blocks.len() - 1].destinations());
        if rows != expected {
            return Err(Error::Invalid(format!(
                "the model gave {rows} rows, but the batch's last layer has {expected}: is there a layer for each fan-out?"
            )));
        }
        let classes = match &self.targets.labels {
            TargetLabels::None => {
                return Err(Error::Invalid("there are no labels to take a loss on".into()));
            }
            TargetLabels::Classes(classes) => {
                classes.iter().fold(columns, |most, &class| most.max(class as usize + 1))
            }
            TargetLabels::Flags(flags) => flags.shape()[1],
        };
        if classes != columns {
            return Err(Error::Invalid(format!(
                "the model gave {columns} columns, but the labels need {classes}"
            )));
        }
        Ok(ops::loss(logits, &self.targets))
    }

    fn int_tensor(&self, values: impl Iterator<Item = u32>) -> Result<Tensor<1, Int>> {
        let values: Result<Vec<i32>, _> = values.map(i32::try_from).collect();
        let values = values
            .map_err(|_| Error::Invalid("an index does not fit burn's 32-bit integers".into()))?;
        let shape = [values.len()];
        Ok(Tensor::from_data(TensorData::new(values, shape), &self.input.device()))
    }
}
