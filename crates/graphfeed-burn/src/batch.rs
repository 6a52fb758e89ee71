use std::sync::Arc;

use burn::{
    Tensor,
    tensor::{DType, Device, Int},
};
use graphfeed_graph::{NodeId, NodeType};
use graphfeed_loader::{
    Batch, Input, InputTable, LinkTargets, NodeTargets, Precision, TargetLabels, Targets,
};
use graphfeed_sample::{Buffer, Matrix, Subgraph};

use crate::{
    Adjacency, Error, Graphs, Noise, Result, TypedAdjacency, ops,
    tensors::{int_tensor, precision_of, tensor_from, widened},
};

/// A [`Batch`] on a burn device. Cloning is cheap.
///
/// Methods that name no type or relation are about the first, which is a plain graph's only one.
///
/// ```
/// # use graphfeed_burn::{GraphBatch, burn::tensor::Device, ops};
/// # use graphfeed_graph::{Dataset, Edges, GraphBuilder};
/// # use graphfeed_loader::Loader;
/// # use graphfeed_sample::NeighborSampler;
/// let graph = GraphBuilder::plain(3, Edges::from_pairs([(0, 2), (1, 2)]))?
///     .features(ndarray::array![[1.0], [3.0], [8.0]])?
///     .build();
/// let loader = Loader::builder(&Dataset::new(graph), NeighborSampler::new([-1])).shuffle(false);
/// for batch in loader.build()?.epoch(0) {
///     let batch = GraphBatch::new(batch?, &Device::flex())?;
///     let means = ops::aggregate(batch.input(), &batch.adjacency(0));
///     assert!(means.into_data().iter::<f32>().eq([0.0, 0.0, 2.0]));
/// }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct GraphBatch {
    inputs: Vec<Tensor<2>>,
    pub(crate) is_aggregated: bool,
    /// What an aggregated input was made from.
    table: Option<InputTable>,
    is_square: bool,
    blocks: Vec<TypedAdjacency>,
    nodes: Arc<[Buffer<NodeId>]>,
    edge_features: Vec<Vec<Tensor<2>>>,
    /// Empty if the targets are links.
    targets: Arc<NodeTargets>,
    links: Option<Arc<LinkTargets>>,
    graphs: Option<Graphs>,
    noise: Noise,
}

impl GraphBatch {
    /// Takes over a batch's buffers. A node type without features has an input without columns.
    pub fn new(batch: Batch, device: &Device) -> Result<Self> {
        let untargeted = Self::untargeted(batch.subgraph, batch.input, batch.precision, device)?;
        let untargeted = untargeted.with_edge_features(batch.edge_features)?;
        let made = Self { table: batch.table, noise: Noise::new(batch.key), ..untargeted };
        match batch.targets {
            Targets::Nodes(targets) | Targets::Graphs(targets) => {
                Ok(Self { targets: Arc::new(targets), ..made })
            }
            Targets::Links(links) => Ok(Self { links: Some(Arc::new(links)), ..made }),
            _ => Err(Error::Invalid("only node, link and graph targets become tensors".into())),
        }
    }

    /// A subgraph with its input, to compute outputs on but no loss.
    pub fn without_targets(subgraph: Subgraph, input: Input, device: &Device) -> Result<Self> {
        Self::untargeted(subgraph, input, Precision::F32, device)
    }

    /// Gives each block's relations a row for each edge, as [`Batch::edge_features`] lists them.
    pub fn with_edge_features(mut self, features: Vec<Vec<Matrix>>) -> Result<Self> {
        let device = self.inputs[0].device();
        for (block, features) in self.blocks.iter_mut().zip(features) {
            let edges = block.relations().iter().map(|edges| edges.edges().edges());
            if !edges.eq(features.iter().map(|matrix| matrix.shape()[0])) {
                return Err(Error::Invalid("edge features need a row for each edge".into()));
            }
            let features = Vec::from_iter(features.into_iter().map(|x| tensor_from(x, &device)));
            *block = block.clone().with_edge_features(&features);
            self.edge_features.push(features);
        }
        Ok(self)
    }

    fn untargeted(
        subgraph: Subgraph,
        input: Input,
        precision: Precision,
        device: &Device,
    ) -> Result<Self> {
        let (is_square, is_aggregated) =
            (subgraph.is_square(), matches!(input, Input::Aggregated(_)));
        let graphs = subgraph.graphs().map(Graphs::new);
        let (nodes, blocks) = subgraph.into_parts();
        let inputs = match input {
            Input::None => nodes.iter().map(|nodes| Matrix::stale(nodes.len(), 0)).collect(),
            Input::Rows(matrices) => matrices,
            Input::Aggregated(matrix) => vec![matrix],
        };
        if nodes.is_empty() || blocks.is_empty() || inputs.len() != nodes.len() {
            return Err(Error::Invalid(
                "a batch needs a block, and an input for each node type".into(),
            ));
        }
        let (node_type, rows, weights) = Default::default();
        Ok(Self {
            inputs: inputs
                .into_iter()
                .map(|input| tensor_from(input.into_precision(precision), device))
                .collect(),
            is_aggregated,
            table: None,
            is_square,
            blocks: blocks.into_iter().map(TypedAdjacency::new).collect(),
            nodes: nodes.into(),
            edge_features: Vec::new(),
            targets: Arc::new(NodeTargets { node_type, rows, labels: TargetLabels::None, weights }),
            links: None,
            graphs,
            noise: Noise::new(0),
        })
    }

    /// The graph's node types.
    pub fn node_types(&self) -> impl Iterator<Item = NodeType> + use<> {
        (0..self.nodes.len()).map(NodeType)
    }

    /// What the first layer reads, in the loader's precision.
    ///
    /// Sparse features are dense here too, but are filled in only if something reads them that is
    /// not one of our layers or [`ops::dense`].
    pub fn input(&self) -> Tensor<2> {
        self.input_of(NodeType(0))
    }

    /// Rounds what a model has made of the input, such as learned rows, if the batch is in bf16.
    pub(crate) fn in_precision(&self, x: Tensor<2>) -> Tensor<2> {
        let rounds = self.inputs[0].dtype() == DType::BF16 && x.dtype() != DType::BF16;
        if rounds { x.cast(DType::BF16) } else { x }
    }

    pub(crate) fn set_input(&mut self, input: Tensor<2>) {
        self.inputs[0] = input;
    }

    /// An aggregated batch with a row for each node instead.
    pub(crate) fn unaggregated(&self) -> Result<Self> {
        let table = self.table.as_ref().ok_or_else(|| {
            Error::Invalid(
                "the model embeds its input, so a stage must give it `Input::Rows`, not aggregates"
                    .into(),
            )
        })?;
        let (rows, like) = (table.rows(NodeType(0), self.nodes())?, &self.inputs[0]);
        let rows = tensor_from(rows.into_precision(precision_of(like.dtype())), &like.device());
        Ok(Self { inputs: vec![rows], is_aggregated: false, ..self.clone() })
    }

    /// What the first layer reads of one node type.
    pub fn input_of(&self, of: NodeType) -> Tensor<2> {
        self.inputs[of.0].clone()
    }

    /// The node in each row, in the data set's numbering.
    pub fn nodes(&self) -> &[NodeId] {
        self.nodes_of(NodeType(0))
    }

    /// The node in each row of one type.
    pub fn nodes_of(&self, of: NodeType) -> &[NodeId] {
        &self.nodes[of.0]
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
        let adjacency = self.blocks[self.block_of(layer)].relations()[0].clone();
        if layer == 0 && self.is_aggregated { adjacency.already_aggregated() } else { adjacency }
    }

    /// As [`adjacency`](Self::adjacency), for every relation.
    #[track_caller]
    pub fn typed_adjacency(&self, layer: usize) -> TypedAdjacency {
        match layer == 0 && self.is_aggregated {
            true => self.adjacency(0).into(),
            false => self.blocks[self.block_of(layer)].clone(),
        }
    }

    /// A row for each edge of a layer, if the loader was asked for an edge feature.
    #[track_caller]
    pub fn edge_features(&self, layer: usize) -> Option<Tensor<2>> {
        self.edge_features_of(layer, 0)
    }

    /// As [`edge_features`](Self::edge_features), for the relation with this index.
    #[track_caller]
    pub fn edge_features_of(&self, layer: usize, relation: usize) -> Option<Tensor<2>> {
        self.edge_features.get(self.block_of(layer))?.get(relation).cloned()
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
    ///
    /// Each dropout that is applied with it gets the next of its independent masks.
    pub fn noise(&self, layer: usize) -> Noise {
        self.noise.for_layer(layer)
    }

    /// The same batch for a new forward pass, whose masks start from the first again.
    pub fn restarted(&self) -> Self {
        Self { noise: self.noise.restarted(), ..self.clone() }
    }

    /// The rows of the last layer's output that have a loss, with their labels and weights.
    ///
    /// In a batch of whole graphs, they are rows of the pooled output.
    pub fn targets(&self) -> &NodeTargets {
        &self.targets
    }

    /// The same batch with other targets, such as its own with their numbers rescaled.
    pub fn with_targets(self, targets: NodeTargets) -> Self {
        Self { targets: Arc::new(targets), ..self }
    }

    /// The whole graphs that it consists of, if it is from a collection; see [`ops::mean_pool`].
    pub fn graphs(&self) -> Option<&Graphs> {
        self.graphs.as_ref()
    }

    /// The pairs to score, if the loader runs over links; see [`Decoder`](crate::Decoder).
    pub fn links(&self) -> Option<&LinkTargets> {
        self.links.as_deref()
    }

    /// The type of the target nodes, or of the links' sources.
    pub fn target_type(&self) -> NodeType {
        self.links().map_or(self.targets.node_type, |links| links.ends[0])
    }

    /// The targets' rows of the last layer's output, in f32.
    pub fn target_rows(&self, output: Tensor<2>) -> Result<Tensor<2>> {
        ops::select_rows(widened(output), self.targets.rows.iter().map(|row| row.0))
    }

    /// Each target's class; an error unless the data set has one class per node.
    pub fn classes(&self) -> Result<Tensor<1, Int>> {
        match &self.targets.labels {
            TargetLabels::Classes(classes) => {
                int_tensor(classes.iter().copied(), &self.inputs[0].device())
            }
            _ => Err(Error::Invalid("the data set does not have one class per node".into())),
        }
    }

    /// The loss of the last layer's output: cross entropy, or a mean over the columns of binary
    /// cross entropy for multi-label data and of the squared error for numbers. Labels that are not
    /// known add nothing, and it is 0 for a batch without targets.
    ///
    /// A batch of whole graphs needs the output pooled, with a row for each graph.
    pub fn loss(&self, logits: Tensor<2>) -> Result<Tensor<1>> {
        let ([rows, columns], expected) =
            (logits.dims(), self.blocks[self.blocks.len() - 1].destinations(self.target_type()));
        if let Some(graphs) = self.graphs().map(|graphs| graphs.ids().len()) {
            if rows != graphs {
                return Err(Error::Invalid(format!(
                    "the model gave {rows} rows, but the batch has {graphs} graphs: pool them, as with `ops::mean_pool`"
                )));
            }
        } else if rows != expected {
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
            TargetLabels::Flags(rows) | TargetLabels::Numbers(rows) => rows.shape()[1],
        };
        if classes != columns {
            return Err(Error::Invalid(format!(
                "the model gave {columns} columns, but the labels need {classes}"
            )));
        }
        Ok(ops::loss(logits, &self.targets))
    }
}
