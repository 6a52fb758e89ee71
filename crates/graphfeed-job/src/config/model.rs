use serde::{Deserialize, Serialize};

use crate::{Result, ensure, error::within};

pub(crate) const MOST_LAYERS: usize = 128;

/// The values of `sampler.norm`; see [`Norm`](graphfeed_sample::Norm).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NormKind {
    /// 1 / in-degree.
    Mean,
    /// GCN's.
    Symmetric,
    /// The Cluster-GCN paper's.
    Diagonal,
    /// Each edge counts 1.
    None,
    /// The sum over all in-edges, estimated from the batch's.
    Sum,
}

/// The values of `model.normalization`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum NormalizationKind {
    /// Each row is standardised.
    Layer,
    /// Each column is standardised, over the batch.
    Batch,
    /// Nothing is.
    None,
}

/// The values of `model.kind`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ModelKind {
    /// The Cluster-GCN paper's layers.
    ClusterGcn,
    /// Graph convolutions.
    Gcn,
    /// GraphSAGE.
    Sage,
    /// Graph attention.
    Gat,
    /// GraphSAGE with weights for each relation (R-GCN).
    Rgcn,
    /// Attention whose ranking of a node's sources depends on that node.
    Gatv2,
    /// Graph isomorphism layers, which read edge features.
    Gin,
    /// A perceptron that reads no edges, to show what the graph adds.
    Mlp,
    /// For links: sums of learned rows over each node's neighbourhood, with no other weights.
    Lightgcn,
}

impl ModelKind {
    /// The name that a config uses.
    pub fn name(self) -> &'static str {
        match self {
            Self::ClusterGcn => "cluster_gcn",
            Self::Gcn => "gcn",
            Self::Sage => "sage",
            Self::Gat => "gat",
            Self::Rgcn => "rgcn",
            Self::Gatv2 => "gatv2",
            Self::Gin => "gin",
            Self::Mlp => "mlp",
            Self::Lightgcn => "lightgcn",
        }
    }

    /// Whether it learns how much each edge counts.
    pub fn attends(self) -> bool {
        matches!(self, Self::Gat | Self::Gatv2)
    }

    /// Whether it reads edges at all.
    pub fn reads_edges(self) -> bool {
        self != Self::Mlp
    }

    /// Whether it reads the edges' features, where they have any.
    pub fn reads_edge_features(self) -> bool {
        self == Self::Gin
    }

    /// Whether its layers on a plain graph begin with a sum that no weight of theirs enters.
    pub fn starts_by_aggregating(self) -> bool {
        matches!(self, Self::ClusterGcn | Self::Gcn | Self::Sage | Self::Rgcn)
    }

    pub(super) fn norm(self) -> NormKind {
        match self {
            Self::ClusterGcn => NormKind::Diagonal,
            Self::Gcn => NormKind::Symmetric,
            Self::Sage | Self::Rgcn | Self::Mlp | Self::Lightgcn => NormKind::Mean,
            Self::Gat | Self::Gatv2 => NormKind::None,
            Self::Gin => NormKind::Sum,
        }
    }
}

/// The values of `model.pooling`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Pooling {
    /// The mean over a graph's nodes.
    Mean,
    /// The mean of one column plus the sum of another, which suits a property that grows with the
    /// graph, and one that does not.
    #[default]
    Sum,
    /// The largest, column by column.
    Max,
}

impl Pooling {
    /// How many of a model's columns make one of a graph's.
    pub fn columns(self) -> usize {
        1 + usize::from(self == Self::Sum)
    }
}

/// The `[model]` table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct ModelConfig {
    /// See [`Config::model_kind`](super::Config::model_kind).
    pub kind: Option<ModelKind>,
    /// See [`Config::layers`](super::Config::layers).
    pub layers: Option<usize>,
    /// The width of a hidden layer.
    pub hidden: usize,
    /// The dropout rate after each hidden layer.
    pub dropout: f64,
    /// The dropout rate on the first layer's input.
    pub input_dropout: f64,
    /// Adds each layer's input to its output, through a matrix where their widths differ.
    pub residual: bool,
    /// What standardises each hidden layer; unset, layer norm for `gin` and a plain graph's
    /// `cluster_gcn`, and else nothing.
    pub normalization: Option<NormalizationKind>,
    /// Whether an edge with a weight counts as that many copies of the edge.
    pub edge_weights: bool,
    /// Attention: the heads of a hidden layer, which share its width.
    pub heads: usize,
    /// Computes the first layer's aggregation once, over each node's whole neighbourhood.
    pub precompute: bool,
    /// The width of the rows learned for nodes without features. With 0, none are learned.
    pub embedding: usize,
    /// The node types that learn rows beside their features or degrees; unset, those with degrees.
    pub learned_types: Option<Vec<String>>,
    /// Whether nodes without features get their degrees as input; unset, wherever they would otherwise
    /// get random values, which is on a plain graph's nodes or with an `embedding` of 0.
    pub degrees: Option<bool>,
    /// Is added to every output. Rare flags are learned far sooner if it is the logit of their share.
    pub offset: f64,
    /// For `lightgcn`: a link's score is the correlation of its ends' rows over this.
    pub temperature: f64,
    /// For whole graphs: how the nodes' outputs make their graph's.
    pub pooling: Pooling,
}

impl Default for ModelConfig {
    fn default() -> Self {
        Self {
            kind: None,
            layers: None,
            hidden: 256,
            dropout: 0.5,
            input_dropout: 0.0,
            residual: false,
            normalization: None,
            edge_weights: true,
            heads: 4,
            precompute: false,
            embedding: 64,
            learned_types: None,
            degrees: None,
            offset: 0.0,
            temperature: 0.2,
            pooling: Pooling::default(),
        }
    }
}

impl ModelConfig {
    /// The width that features are brought to where they are added to learned rows, and `lightgcn`'s.
    pub fn row_width(&self) -> usize {
        if self.embedding > 0 { self.embedding } else { self.hidden }
    }

    pub(super) fn check(&self, kind: ModelKind) -> Result<()> {
        let Self { hidden, heads, dropout, input_dropout, .. } = *self;
        within("model.layers", self.layers, 1..=MOST_LAYERS)?;
        within("model.hidden", hidden, 1..=16384)?;
        within("model.embedding", self.embedding, 0..=16384)?;
        within("model.heads", heads, 1..=1024)?;
        within("model.offset", self.offset, -1e3..=1e3)?;
        within("model.temperature", self.temperature, 1e-3..=1e3)?;
        ensure!(
            kind != ModelKind::Lightgcn
                || !self.residual
                    && self.normalization.is_none_or(|by| by == NormalizationKind::None),
            "`lightgcn` has no layers of weights, so it takes no `model.residual` or `model.normalization`"
        );
        for (key, rate) in [("dropout", dropout), ("input_dropout", input_dropout)] {
            ensure!(
                (0.0..1.0).contains(&rate),
                "`model.{key}` is {rate}, but must be at least 0 and below 1"
            );
        }
        ensure!(
            !kind.attends() || hidden.is_multiple_of(heads),
            "`model.hidden` is {hidden}, but must be a multiple of `model.heads`, which is {heads}"
        );
        ensure!(
            !self.precompute || kind.starts_by_aggregating(),
            "`model.precompute` does not suit `{}`, whose layers do not start with a fixed sum over edges",
            kind.name()
        );
        Ok(())
    }
}
