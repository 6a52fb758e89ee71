use burn::{Tensor, module::Module, tensor::Device};
use graphfeed_burn::{
    Activation, Adjacency, GraphModel, Noise, TypedAdjacency,
    layers::{ClusterGcn, Embedding, Gat, Gcn, Init, Layer, LinearPart, Rgcn, Sage},
};
use graphfeed_graph::{NodeId, NodeType};
use graphfeed_job::NodeInput;
use graphfeed_sample::Norm;

use crate::{Config, Error, Job, Result, Schema, config::ModelKind, ensure};

/// With gradients and Adam's moments, these take 16 GiB.
const MOST_PARAMETERS: usize = 1 << 30;
/// Each relation has weights of its own. Any graph may have this many relations, or as many as have
/// that many weights in all, and each edge pays for more. FB15k takes 200 to 350 weights an edge.
const FREE_RELATIONS: usize = 256;
const FREE_RELATION_WEIGHTS: usize = 1 << 22;
const RELATION_WEIGHTS_PER_EDGE: usize = 512;

#[derive(Module, Debug)]
enum AnyLayer {
    ClusterGcn(ClusterGcn),
    Gcn(Gcn),
    Sage(Sage),
    Gat(Gat),
    Typed(Rgcn),
}

/// The network that a config's `[model]` table describes: graph layers, with ReLU and dropout between.
///
/// On a typed graph every kind but `gat` has [`Rgcn`] layers, and differs only in its norm.
#[derive(Module, Debug)]
pub struct Gnn {
    /// For each node type without features.
    embeddings: Vec<Option<Embedding>>,
    layers: Vec<AnyLayer>,
    dropout: f64,
    precompute: bool,
    #[module(skip)]
    norm: Norm,
}

impl Gnn {
    /// A model from the job's features to its classes or embeddings, with first weights drawn from
    /// its seed.
    pub fn for_job(job: &Job, device: &Device) -> Result<Self> {
        ensure!(job.config().loader.features, "a model needs `loader.features = true`");
        match job.outputs() {
            0 => Err(Error::NoLabels),
            outputs => {
                let edges = Some(job.dataset().graph().edges());
                Self::sized(job.config(), (&job.schema(), edges), outputs, device)
            }
        }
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
        Self::sized(config, (schema, None), outputs, device)
    }

    /// With the number of the graph's edges, it refuses a model that is out of proportion to them.
    fn sized(
        config: &Config,
        (schema, edges): (&Schema, Option<usize>),
        outputs: usize,
        device: &Device,
    ) -> Result<Self> {
        config.check()?;
        let (options, depth, ends) = (&config.model, config.layers(), schema.ends()?);
        ensure!(
            schema.is_plain() || config.model_kind() != ModelKind::Gat && !options.precompute,
            "`gat` and `model.precompute` need a plain graph, but this one is typed: use `rgcn`"
        );
        let (mut inputs, mut learned) = (Vec::new(), Vec::new());
        for (name, input) in schema.node_types() {
            let (width, rows) = match *input {
                NodeInput::Features(width) => (width, None),
                NodeInput::Learned { nodes, .. } => (options.embedding, Some(nodes)),
            };
            ensure!(
                rows.is_none() || width > 0,
                "`{name}` has no features: set `dataset.features` or `model.embedding`"
            );
            inputs.push(width);
            learned.push(rows);
        }
        let mut widths = vec![options.hidden; depth + 1];
        (widths[0], widths[depth]) = (inputs.iter().copied().max().unwrap_or(0), outputs);
        let per_matrix: usize = widths.array_windows().map(|[from, to]| from * to).sum();
        edges.map_or(Ok(()), |edges| check_relations(ends.len(), per_matrix, edges))?;
        let embedded = learned.iter().flatten().map(|rows| rows.saturating_mul(options.embedding));
        let weights = embedded
            .fold(per_matrix.saturating_mul(inputs.len() + ends.len()), usize::saturating_add);
        ensure!(
            weights <= MOST_PARAMETERS,
            "the model would have about {weights} parameters, over the limit of {MOST_PARAMETERS}: lower `model.hidden` or `model.embedding`"
        );
        let init = &mut Init::new(config.seed, device);
        let embedding =
            |rows: &Option<usize>| rows.map(|rows| Embedding::new(rows, options.embedding, init));
        let embeddings = learned.iter().map(embedding).collect();
        let layer = |index: usize| {
            let (from, to, is_last) = (widths[index], widths[index + 1], index + 1 == depth);
            match config.model_kind() {
                _ if !schema.is_plain() => {
                    let from = if index == 0 { inputs.clone() } else { vec![from; inputs.len()] };
                    AnyLayer::Typed(Rgcn::new(&from, &ends, to, init))
                }
                ModelKind::ClusterGcn if is_last => {
                    AnyLayer::ClusterGcn(ClusterGcn::without_layer_norm(from, to, init))
                }
                ModelKind::ClusterGcn => AnyLayer::ClusterGcn(ClusterGcn::new(from, to, init)),
                ModelKind::Gcn => AnyLayer::Gcn(Gcn::new(from, to, init)),
                ModelKind::Sage | ModelKind::Rgcn => AnyLayer::Sage(Sage::new(from, to, init)),
                ModelKind::Gat => {
                    AnyLayer::Gat(Gat::new(from, to, if is_last { 1 } else { options.heads }, init))
                }
                kind => unreachable!("each kind of model has its layers here, but not {kind:?}"),
            }
        };
        let (dropout, precompute) = (options.dropout, options.precompute);
        Ok(Self {
            embeddings,
            layers: (0..depth).map(layer).collect(),
            dropout,
            precompute,
            norm: config.norm(),
        })
    }

    fn layer_at(&self, index: usize) -> &dyn Layer {
        match &self.layers[index] {
            AnyLayer::ClusterGcn(layer) => layer,
            AnyLayer::Gcn(layer) => layer,
            AnyLayer::Sage(layer) => layer,
            AnyLayer::Gat(layer) => layer,
            AnyLayer::Typed(layer) => layer,
        }
    }

    fn activation(&self, index: usize, noise: Noise) -> Activation {
        match index + 1 == self.depth() {
            true => Activation::NONE,
            false => Activation::RELU.with_dropout(self.dropout, noise),
        }
    }
}

fn check_relations(relations: usize, weights_each: usize, edges: usize) -> Result<()> {
    let free = weights_each.saturating_mul(FREE_RELATIONS).max(FREE_RELATION_WEIGHTS);
    let limit = free.saturating_add(edges.saturating_mul(RELATION_WEIGHTS_PER_EDGE));
    let weights = weights_each.saturating_mul(relations);
    ensure!(
        weights <= limit,
        "{relations} relations are too many for {edges} edges: each has weights of its own, which would be {weights} parameters; lower `model.hidden` and `model.embedding`, or merge rare types of edge until about {} are left",
        limit / weights_each
    );
    Ok(())
}

impl GraphModel for Gnn {
    fn depth(&self) -> usize {
        self.layers.len()
    }

    fn layer(&self, index: usize, x: Tensor<2>, adjacency: &Adjacency, noise: Noise) -> Tensor<2> {
        self.layer_at(index).forward(x, adjacency, self.activation(index, noise))
    }

    fn typed_layer(
        &self,
        index: usize,
        mut xs: Vec<Tensor<2>>,
        adjacency: &TypedAdjacency,
        noise: Noise,
    ) -> graphfeed_burn::Result<Vec<Tensor<2>>> {
        match (&self.layers[index], adjacency.plain()) {
            (AnyLayer::Typed(layer), _) if layer.fits(adjacency) => {
                Ok(layer.forward_typed(xs, adjacency, self.activation(index, noise)))
            }
            (AnyLayer::Typed(_), _) | (_, None) => Err(graphfeed_burn::Error::Invalid(
                "the model was made for other node types or relations than the batch has".into(),
            )),
            (_, Some(edges)) => Ok(vec![self.layer(index, xs.swap_remove(0), edges, noise)]),
        }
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

    fn starts_by_aggregating(&self, index: usize) -> bool {
        !matches!(self.layers[index], AnyLayer::Gat(_) | AnyLayer::Typed(_))
    }

    fn linear_part(&self, index: usize) -> Option<LinearPart> {
        self.layer_at(index).linear_part()
    }

    fn precomputes(&self) -> bool {
        self.precompute
    }
}
