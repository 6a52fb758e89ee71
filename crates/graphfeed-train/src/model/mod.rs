//! The network that a config's `[model]` table describes.

mod finish;
mod layer;
mod shape;

use burn::{
    Tensor,
    module::Module,
    tensor::{DType, Device},
};
use graphfeed_burn::{
    Activation, Adjacency, EdgeInputs, GraphModel, Noise, RelationDecoder, TripleScore,
    TypedAdjacency,
    layers::{Dense, Embedding, Init, LightGcn, LinearPart},
    ops,
};
use graphfeed_graph::{Graph, INPUT_FEATURE, NodeId, NodeType};
use graphfeed_job::NodeInput;
use graphfeed_sample::Norm;

use self::{finish::Finish, layer::AnyLayer, shape::Shape};
use crate::{
    Config, Error, Job, Result, Schema,
    config::{ModelKind, TripleScoreKind},
    ensure,
};

/// The network that a config's `[model]` table describes: graph layers, with ReLU and dropout between.
///
/// On a typed graph, `cluster_gcn`, `gcn` and `sage` have [`Rgcn`](graphfeed_burn::layers::Rgcn)
/// layers, and differ only in their norm.
#[derive(Module, Debug)]
pub struct Gnn {
    /// For each node type that learns rows.
    embeddings: Vec<Option<Embedding>>,
    /// For each node type whose features are brought to the width of such rows.
    projections: Vec<Option<Dense>>,
    layers: Vec<AnyLayer>,
    /// For each layer, one for each node type, or none.
    finishes: Vec<Vec<Finish>>,
    /// For `gin`, what brings each node type's input to the hidden width.
    encoders: Vec<Dense>,
    /// If several relations are predicted.
    decoder: Option<RelationDecoder>,
    /// If the outputs are scaled as LightGCN's are.
    #[module(skip)]
    temperature: Option<f32>,
    offset: f64,
    dropout: f64,
    input_dropout: f64,
    precompute: bool,
    starts_by_aggregating: bool,
    #[module(skip)]
    norm: Norm,
    #[module(skip)]
    edge_inputs: EdgeInputs,
}

impl Gnn {
    /// A model from the job's features to its classes or embeddings, with first weights drawn from
    /// its seed.
    pub fn for_job(job: &Job, device: &Device) -> Result<Self> {
        ensure!(job.config().loader.features, "a model needs `loader.features = true`");
        if job.outputs() == 0 {
            return Err(Error::NoLabels);
        }
        let (schema, graph) = (job.schema(), job.dataset().graph());
        let shape = Shape::new(job.config(), &schema, Some(graph.edges()), job.outputs())?;
        let model = Self::shaped(job.config(), &schema, shape, device);
        if job.config().model_kind().reads_edges() {
            model.announce_edge_inputs(graph);
        }
        Ok(model)
    }

    /// A model of a plain graph that reads `inputs` columns and gives `outputs`.
    pub fn new(config: &Config, inputs: usize, outputs: usize, device: &Device) -> Result<Self> {
        Self::for_schema(config, &Schema::plain(inputs), outputs, device)
    }

    /// A model of any graph, which gives `outputs` columns for each node type.
    pub fn for_schema(
        config: &Config,
        schema: &Schema,
        outputs: usize,
        device: &Device,
    ) -> Result<Self> {
        Ok(Self::shaped(config, schema, Shape::new(config, schema, None, outputs)?, device))
    }

    fn shaped(config: &Config, schema: &Schema, mut shape: Shape, device: &Device) -> Self {
        let (options, kind, depth) = (&config.model, config.model_kind(), shape.outputs.len());
        let init = &mut Init::new(config.seed, device);
        let (is_light, width) = (kind == ModelKind::Lightgcn, options.row_width());
        let of_type = |(_, input): &(String, NodeInput)| {
            let is_projected = input.features() > 0 && (is_light || input.rows().is_some());
            let embedding = input.rows().map(|rows| match is_projected {
                true => Embedding::zeros(rows, width, init),
                false => Embedding::new(rows, width, init),
            });
            (embedding, is_projected.then(|| Dense::new(input.features(), width, init)))
        };
        let (embeddings, projections) = schema.node_types().iter().map(of_type).unzip();
        let mut encoders = Vec::new();
        if kind == ModelKind::Gin {
            encoders
                .extend(shape.inputs.iter().map(|&from| Dense::new(from, options.hidden, init)));
            shape.inputs.fill(options.hidden);
        }
        let layers = Vec::from_iter(
            (0..depth).map(|index| AnyLayer::new(config, (schema, &shape), index, init)),
        );
        let finishes = |(index, layer): (usize, &AnyLayer)| {
            let (to, is_bare) = (shape.outputs[index], index + 1 < depth && !layer.normalizes());
            let finish = |from: usize| {
                let kind = is_bare.then(|| layer::normalization(config, schema));
                let norm = kind.and_then(|kind| layer::row_norm(kind, to, init));
                Finish::new([from, to], options.residual, norm, init)
            };
            shape.inputs_of(index).into_iter().filter_map(finish).collect()
        };
        let finishes = layers.iter().enumerate().map(finishes).collect();
        let (relations, outputs) = (schema.scored_relations().len(), shape.outputs[depth - 1]);
        let score = match config.links.score {
            TripleScoreKind::Distmult => TripleScore::DistMult,
            _ => TripleScore::ComplEx,
        };
        Self {
            embeddings,
            projections,
            finishes,
            decoder: (relations > 0).then(|| RelationDecoder::new(score, relations, outputs, init)),
            temperature: is_light.then_some(options.temperature as f32),
            layers,
            encoders,
            offset: options.offset,
            dropout: options.dropout,
            input_dropout: options.input_dropout,
            precompute: options.precompute,
            starts_by_aggregating: kind.starts_by_aggregating() && schema.is_plain(),
            norm: config.norm(),
            edge_inputs: EdgeInputs {
                weights: options.edge_weights && kind.reads_edges(),
                weight_units: schema.weight_units().into(),
                feature: (kind.reads_edge_features() && schema.has_edge_features())
                    .then(|| INPUT_FEATURE.into()),
            },
        }
    }

    /// What scores its outputs, if it predicts several relations.
    pub fn decoder(&self) -> Option<&RelationDecoder> {
        self.decoder.as_ref()
    }

    /// The model for other nodes. `rows` says of a type that learned rows which one each node has, if any.
    pub(crate) fn for_nodes(
        mut self,
        mut rows: impl FnMut(NodeType) -> Vec<Option<NodeId>>,
    ) -> Result<Self> {
        for (of, embedding) in self.embeddings.iter_mut().enumerate() {
            if let Some(embedding) = embedding {
                *embedding = embedding.rearranged(&rows(NodeType(of)))?;
            }
        }
        Ok(self)
    }

    fn announce_edge_inputs(&self, graph: &Graph) {
        let mut relations = graph.relations().iter();
        if self.edge_inputs.weights && relations.clone().any(|edges| edges.weights().is_some()) {
            tracing::info!("each edge counts as its weight over the median weight");
        }
        if self.edge_inputs.feature.is_none()
            && relations.any(|edges| edges.features().find(INPUT_FEATURE).is_some())
        {
            tracing::warn!(
                "this model does not read the edge features: `model.kind = \"gin\"` does"
            );
        }
    }

    fn drops_input(&self) -> bool {
        self.input_dropout > 0.0 && self.devices().iter().any(Device::is_autodiff)
    }

    /// What the first layer reads.
    fn encoded(&self, xs: Vec<Tensor<2>>, noise: Noise) -> Vec<Tensor<2>> {
        let drops = self.drops_input();
        let encode = |(of, mut x): (usize, Tensor<2>)| {
            if drops {
                x = ops::dropout(x, self.input_dropout, noise);
            }
            let encoder = self.encoders.get(of).filter(|_| x.dims()[0] > 0);
            encoder.into_iter().fold(x, |x, encoder| encoder.forward(x, Activation::NONE))
        };
        xs.into_iter().enumerate().map(encode).collect()
    }

    fn final_output(&self, x: Tensor<2>) -> Tensor<2> {
        let x = self.temperature.into_iter().fold(x, LightGcn::scaled);
        if self.offset == 0.0 || x.dims()[0] == 0 { x } else { x + self.offset }
    }

    fn activation(&self, index: usize, noise: Noise) -> Activation {
        match index + 1 == self.depth() {
            true => Activation::NONE,
            false => Activation::RELU.with_dropout(self.dropout, noise),
        }
    }
}

impl GraphModel for Gnn {
    fn depth(&self) -> usize {
        self.layers.len()
    }

    /// Panics if the model was made for a typed graph.
    fn layer(&self, index: usize, x: Tensor<2>, adjacency: &Adjacency, noise: Noise) -> Tensor<2> {
        match self.typed_layer(index, vec![x], &adjacency.clone().into(), noise) {
            Ok(mut outputs) => outputs.swap_remove(0),
            Err(error) => panic!("{error}"),
        }
    }

    fn typed_layer(
        &self,
        index: usize,
        xs: Vec<Tensor<2>>,
        adjacency: &TypedAdjacency,
        noise: Noise,
    ) -> graphfeed_burn::Result<Vec<Tensor<2>>> {
        let (layer, finishes) = (&self.layers[index], &self.finishes[index]);
        if !layer.fits(adjacency) {
            return Err(graphfeed_burn::Error::Invalid(
                "the model was made for other node types, relations or edge features than the batch has".into(),
            ));
        }
        let xs = if index == 0 { self.encoded(xs, noise) } else { xs };
        let activation = self.activation(index, noise);
        let mut outputs;
        if finishes.is_empty() {
            outputs = layer.forward(xs, adjacency, activation);
        } else {
            let bare = layer.forward(xs.clone(), adjacency, Activation::NONE);
            outputs = adjacency.map_types(&xs, bare[0].dims()[1], |of, own| {
                finishes[of.0].forward(bare[of.0].clone(), own, activation.for_tensor(of.0))
            });
        }
        if index + 1 == self.depth() {
            outputs = outputs.into_iter().map(|x| self.final_output(x)).collect();
        }
        Ok(outputs)
    }

    fn embed(
        &self,
        of: NodeType,
        nodes: &[NodeId],
        features: Tensor<2>,
    ) -> graphfeed_burn::Result<Tensor<2>> {
        let rows = self.embeddings.get(of.0).and_then(Option::as_ref);
        let projection = self.projections.get(of.0).and_then(Option::as_ref);
        let projected =
            |by: &Dense| by.forward(features.clone(), Activation::NONE).cast(DType::F32);
        match (rows, projection.filter(|_| !nodes.is_empty()).map(projected)) {
            (Some(rows), Some(projected)) => Ok(projected + rows.forward(nodes)?),
            (Some(rows), None) => rows.forward(nodes),
            (None, Some(projected)) => Ok(projected),
            (None, None) => graphfeed_burn::unchanged(self, features),
        }
    }

    fn norm(&self) -> Norm {
        self.norm
    }

    fn edge_inputs(&self) -> EdgeInputs {
        self.edge_inputs.clone()
    }

    fn starts_by_aggregating(&self, index: usize) -> bool {
        let changes_input = || self.drops_input() || self.projections.iter().any(Option::is_some);
        self.starts_by_aggregating && !(index == 0 && changes_input())
    }

    fn linear_part(&self, index: usize) -> Option<LinearPart> {
        let is_residual = self.finishes[index].iter().any(Finish::is_residual);
        self.layers[index].plain().filter(|_| !is_residual)?.linear_part()
    }

    fn precomputes(&self) -> bool {
        self.precompute
    }
}
