//! The graph layer that each `model.kind` stands for.

use burn::{Tensor, module::Module};
use graphfeed_burn::{
    Activation, TypedAdjacency,
    layers::{
        BatchNorm, ClusterGcn, Dense, Gat, Gatv2, Gcn, Gin, GinRelation, Init, Layer, LayerNorm,
        LightGcn, Rgat, Rgcn, RowNorm, Sage, Scoring,
    },
};

use super::shape::Shape;
use crate::{
    Config, Schema,
    config::{ModelKind, NormalizationKind},
};

/// The variants' names are part of a run's weights.
#[derive(Module, Debug)]
pub(super) enum AnyLayer {
    ClusterGcn(ClusterGcn),
    Gcn(Gcn),
    Sage(Sage),
    Gat(Gat),
    Gatv2(Gatv2),
    Typed(Rgcn),
    TypedAttention(Rgat),
    Gin(Gin),
    /// One for each node type.
    Mlp(Vec<Dense>),
    Light(LightGcn),
}

/// What standardises the hidden layers.
pub(super) fn normalization(config: &Config, schema: &Schema) -> NormalizationKind {
    config.model.normalization.unwrap_or(match config.model_kind() {
        ModelKind::ClusterGcn if schema.is_plain() => NormalizationKind::Layer,
        ModelKind::Gin => NormalizationKind::Layer,
        _ => NormalizationKind::None,
    })
}

pub(super) fn row_norm(kind: NormalizationKind, width: usize, init: &mut Init) -> Option<RowNorm> {
    match kind {
        NormalizationKind::Layer => Some(RowNorm::Layer(LayerNorm::new(width, init))),
        NormalizationKind::Batch => Some(RowNorm::Batch(BatchNorm::new(width, init))),
        _ => None,
    }
}

impl AnyLayer {
    pub fn new(
        config: &Config,
        (schema, shape): (&Schema, &Shape),
        index: usize,
        init: &mut Init,
    ) -> Self {
        let (inputs, to) = (shape.inputs_of(index), shape.outputs[index]);
        let (from, is_last) = (inputs[0], index + 1 == shape.outputs.len());
        let heads = if is_last { 1 } else { config.model.heads };
        let normalization = normalization(config, schema);
        match config.model_kind() {
            ModelKind::Mlp => {
                Self::Mlp(inputs.iter().map(|&from| Dense::new(from, to, init)).collect())
            }
            ModelKind::Lightgcn => Self::Light(LightGcn::new(
                shape.inputs[0],
                &shape.ends,
                [index, shape.outputs.len()],
            )),
            ModelKind::Gin => {
                let relations = shape.ends.iter().enumerate();
                let relations = Vec::from_iter(relations.map(|(index, &ends)| GinRelation {
                    ends,
                    edge_features: schema.edge_features(index),
                }));
                let layer = Gin::typed([from, to], inputs.len(), &relations, init);
                let norms = inputs.iter().filter_map(|_| row_norm(normalization, from, init));
                Self::Gin(layer.with_norms(norms.collect()))
            }
            kind if !schema.is_plain() => {
                let linear = Rgcn::new(&inputs, &shape.ends, to, init);
                match kind {
                    ModelKind::Gat => {
                        Self::TypedAttention(Rgat::new(linear, Scoring::Gat, heads, init))
                    }
                    ModelKind::Gatv2 => {
                        Self::TypedAttention(Rgat::new(linear, Scoring::Gatv2, heads, init))
                    }
                    _ => Self::Typed(linear),
                }
            }
            ModelKind::ClusterGcn => {
                let is_papers = normalization == NormalizationKind::Layer && !config.model.residual;
                Self::ClusterGcn(match is_papers && !is_last {
                    true => ClusterGcn::new(from, to, init),
                    false => ClusterGcn::without_layer_norm(from, to, init),
                })
            }
            ModelKind::Gcn => Self::Gcn(Gcn::new(from, to, init)),
            ModelKind::Sage | ModelKind::Rgcn => Self::Sage(Sage::new(from, to, init)),
            ModelKind::Gat => Self::Gat(Gat::new(from, to, heads, init)),
            ModelKind::Gatv2 => Self::Gatv2(Gatv2::new(from, to, heads, init)),
            kind => unreachable!("each kind of model has its layers here, but not {kind:?}"),
        }
    }

    /// Whether it standardises its own output.
    pub fn normalizes(&self) -> bool {
        matches!(self, Self::ClusterGcn(layer) if layer.layer_norm.is_some())
    }

    /// The layer, if it is one that takes only plain graphs.
    pub fn plain(&self) -> Option<&dyn Layer> {
        Some(match self {
            Self::ClusterGcn(layer) => layer,
            Self::Gcn(layer) => layer,
            Self::Sage(layer) => layer,
            Self::Gat(layer) => layer,
            Self::Gatv2(layer) => layer,
            _ => return None,
        })
    }

    pub fn fits(&self, adjacency: &TypedAdjacency) -> bool {
        match self {
            Self::Typed(layer) => layer.fits(adjacency),
            Self::TypedAttention(layer) => layer.linear.fits(adjacency),
            Self::Gin(layer) => layer.fits(adjacency),
            Self::Light(layer) => layer.fits(adjacency),
            Self::Mlp(layers) => layers.len() == adjacency.node_types(),
            _ => adjacency.plain().is_some(),
        }
    }

    /// The layer must [fit](Self::fits) the edges.
    pub fn forward(
        &self,
        mut xs: Vec<Tensor<2>>,
        adjacency: &TypedAdjacency,
        activation: Activation,
    ) -> Vec<Tensor<2>> {
        match self {
            Self::Typed(layer) => layer.forward_typed(xs, adjacency, activation),
            Self::TypedAttention(layer) => layer.forward_typed(xs, adjacency, activation),
            Self::Gin(layer) => layer.forward_typed(xs, adjacency, activation),
            Self::Light(layer) => layer.forward_typed(xs, adjacency),
            Self::Mlp(layers) => adjacency.map_types(&xs, layers[0].bias.dims()[0], |of, own| {
                layers[of.0].forward(own, activation.for_tensor(of.0))
            }),
            _ => {
                let (layer, edges) = self.plain().zip(adjacency.plain()).expect("both are plain");
                vec![layer.forward(xs.swap_remove(0), edges, activation)]
            }
        }
    }
}
