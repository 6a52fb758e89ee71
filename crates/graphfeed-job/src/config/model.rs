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
        }
    }

    pub(super) fn norm(self) -> NormKind {
        match self {
            Self::ClusterGcn => NormKind::Diagonal,
            Self::Gcn => NormKind::Symmetric,
            Self::Sage | Self::Rgcn => NormKind::Mean,
            Self::Gat => NormKind::None,
        }
    }
}

/// The values of `model.pooling`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Pooling {
    /// The mean over a graph's nodes.
    #[default]
    Mean,
    /// Their sum, for a property that grows with the graph.
    Sum,
    /// The largest, column by column.
    Max,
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
    /// GAT: the heads of a hidden layer, which share its width.
    pub heads: usize,
    /// Computes the first layer's aggregation once, over each node's whole neighbourhood.
    pub precompute: bool,
    /// For links and typed graphs: the width of the rows learned for nodes without features. With
    /// 0, they get fixed random ones.
    pub embedding: usize,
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
            heads: 4,
            precompute: false,
            embedding: 64,
            pooling: Pooling::Mean,
        }
    }
}

impl ModelConfig {
    pub(super) fn check(&self, kind: ModelKind) -> Result<()> {
        let Self { hidden, heads, dropout, .. } = *self;
        within("model.layers", self.layers, 1..=MOST_LAYERS)?;
        within("model.hidden", hidden, 1..=16384)?;
        within("model.embedding", self.embedding, 0..=16384)?;
        within("model.heads", heads, 1..=1024)?;
        ensure!(
            (0.0..1.0).contains(&dropout),
            "`model.dropout` is {dropout}, but must be at least 0 and below 1"
        );
        if kind == ModelKind::Gat {
            ensure!(
                hidden.is_multiple_of(heads),
                "`model.hidden` is {hidden}, but must be a multiple of `model.heads`, which is {heads}"
            );
            ensure!(
                !self.precompute,
                "`model.precompute` does not suit `gat`, which learns its edge weights"
            );
        }
        Ok(())
    }
}
