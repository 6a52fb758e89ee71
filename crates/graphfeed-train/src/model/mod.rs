//! The network that a config's `[model]` table describes.

mod finish;
mod layer;
mod shape;

use burn::{Tensor, module::Module, tensor::Device};
use graphfeed_burn::{
    Activation, Adjacency, EdgeInputs, GraphModel, Noise, TypedAdjacency,
    layers::{Dense, Embedding, Init, LinearPart},
    ops,
};
use graphfeed_graph::{Graph, INPUT_FEATURE, NodeId, NodeType};
use graphfeed_sample::Norm;

use self::{finish::Finish, layer::AnyLayer, shape::Shape};
use crate::{Config, Error, Job, Result, Schema, config::ModelKind, ensure};

/// The network that a config's `[model]` table describes: graph layers, with ReLU and dropout between.
///
/// On a typed graph, `cluster_gcn`, `gcn` and `sage` have [`Rgcn`](graphfeed_burn::layers::Rgcn)
/// layers, and differ only in their norm.
#[derive(Module, Debug)]
pub struct Gnn {
    /// For each node type without features.
    embeddings: Vec<Option<Embedding>>,
    layers: Vec<AnyLayer>,
    /// For each layer, one for each node type, or none.
    finishes: Vec<Vec<Finish>>,
    /// For `gin`, what brings each node type's input to the hidden width.
    encoders: Vec<Dense>,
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
        let embedding =
            |rows: &Option<usize>| rows.map(|rows| Embedding::new(rows, options.embedding, init));
        let embeddings = shape.learned.iter().map(embedding).collect();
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
        Self {
            embeddings,
            finishes: layers.iter().enumerate().map(finishes).collect(),
            layers,
            encoders,
            dropout: options.dropout,
            input_dropout: options.input_dropout,
            precompute: options.precompute,
            starts_by_aggregating: kind.starts_by_aggregating() && schema.is_plain(),
            norm: config.norm(),
            edge_inputs: EdgeInputs {
                weights: options.edge_weights && kind.reads_edges(),
                feature: (kind.reads_edge_features() && schema.has_edge_features())
                    .then(|| INPUT_FEATURE.into()),
            },
        }
    }

    fn announce_edge_inputs(&self, graph: &Graph) {
        let mut relations = graph.relations().iter();
        if self.edge_inputs.weights && relations.clone().any(|edges| edges.weights().is_some()) {
            tracing::info!("each edge counts as much as its weight");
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
        if finishes.is_empty() {
            return Ok(layer.forward(xs, adjacency, activation));
        }
        let outputs = layer.forward(xs.clone(), adjacency, Activation::NONE);
        Ok(adjacency.map_types(&xs, outputs[0].dims()[1], |of, own| {
            finishes[of.0].forward(outputs[of.0].clone(), own, activation.for_tensor(of.0))
        }))
    }

    fn embed(
        &self,
        of: NodeType,
        nodes: &[NodeId],
        features: Tensor<2>,
    ) -> graphfeed_burn::Result<Tensor<2>> {
        match self.embeddings.get(of.0) {
            Some(Some(embedding)) => embedding.forward(nodes),
            _ => graphfeed_burn::unchanged(self, features),
        }
    }

    fn norm(&self) -> Norm {
        self.norm
    }

    fn edge_inputs(&self) -> EdgeInputs {
        self.edge_inputs.clone()
    }

    fn starts_by_aggregating(&self, index: usize) -> bool {
        self.starts_by_aggregating && !(index == 0 && self.drops_input())
    }

    fn linear_part(&self, index: usize) -> Option<LinearPart> {
        let is_residual = self.finishes[index].iter().any(Finish::is_residual);
        self.layers[index].plain().filter(|_| !is_residual)?.linear_part()
    }

    fn precomputes(&self) -> bool {
        self.precompute
    }
}
