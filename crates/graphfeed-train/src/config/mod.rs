//! The tables of a TOML config. Every key has a default.

mod links;
mod loader;
mod model;
mod partition;
mod read;
mod sampler;
mod spelling;
mod train;

use std::{fmt::Display, ops::RangeInclusive, path::PathBuf};

pub use graphfeed_datasets::DatasetConfig;
use graphfeed_sample::Norm;
pub use graphfeed_sample::WalkOptions;
pub use links::LinksConfig;
pub use loader::LoaderConfig;
pub use model::{ModelConfig, ModelKind};
pub use partition::PartitionConfig;
pub use sampler::{NormKind, SaintKind, SamplerConfig, SamplerKind};
use serde::{Deserialize, Serialize};
pub use train::{DeviceKind, TaskKind, TrainConfig};

use crate::{Result, error::ensure};

const DEFAULT_FANOUTS: [i32; 3] = [15, 10, 5];

/// Everything that decides a run.
///
/// Some defaults depend on other keys. Those fields are options, and a method gives the value in use.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Config {
    /// The seed of all randomness.
    pub seed: u64,
    /// Where the data comes from.
    pub dataset: DatasetConfig,
    /// How the graph is cut into parts.
    pub partition: PartitionConfig,
    /// How a batch's nodes and edges are chosen.
    pub sampler: SamplerConfig,
    /// What random walks to make.
    pub walk: WalkOptions,
    /// Which links are predicted, and against which negatives.
    pub links: LinksConfig,
    /// How batches are made.
    pub loader: LoaderConfig,
    /// The network.
    pub model: ModelConfig,
    /// The training loop.
    pub train: TrainConfig,
}

impl Config {
    /// The model's kind: Cluster-GCN's for cluster batches, else GraphSAGE.
    pub fn model_kind(&self) -> ModelKind {
        self.model.kind.unwrap_or(match self.sampler.kind() {
            SamplerKind::Cluster => ModelKind::ClusterGcn,
            _ => ModelKind::Sage,
        })
    }

    /// The model's depth: one layer for each fan-out where the sampler has them, else 3, or 2 for links.
    pub fn layers(&self) -> usize {
        let hops = self.sampler.fanouts.iter().chain(self.sampler.relation_fanouts.values()).next();
        let hops = hops.filter(|_| self.sampler.kind().has_hops()).map(Vec::len);
        let default = if self.train.task == TaskKind::Link { 2 } else { DEFAULT_FANOUTS.len() };
        self.model.layers.or(hops).unwrap_or(default)
    }

    /// The fan-outs, from the seeds outward: 15, 10, then 5 for each further layer.
    pub fn fanouts(&self) -> Vec<i32> {
        let default = |hop: usize| DEFAULT_FANOUTS[hop.min(DEFAULT_FANOUTS.len() - 1)];
        self.sampler.fanouts.clone().unwrap_or_else(|| (0..self.layers()).map(default).collect())
    }

    /// How edges are weighted: as the model's kind needs.
    pub fn norm(&self) -> Norm {
        match self.norm_kind() {
            NormKind::Mean => Norm::Mean,
            NormKind::Symmetric => Norm::Symmetric,
            NormKind::Diagonal => Norm::Diagonal { lambda: self.sampler.lambda as f32 },
            NormKind::None => Norm::None,
        }
    }

    fn norm_kind(&self) -> NormKind {
        self.sampler.norm.unwrap_or(self.model_kind().norm())
    }

    /// The same config with those defaults written out that depend on other keys.
    pub fn resolved(&self) -> Self {
        let mut resolved = self.clone();
        resolved.sampler.kind = Some(self.sampler.kind());
        resolved.sampler.norm = Some(self.norm_kind());
        if self.sampler.kind().has_hops() {
            resolved.sampler.fanouts = Some(self.fanouts());
        }
        resolved.model.kind = Some(self.model_kind());
        resolved.model.layers = Some(self.layers());
        resolved
    }

    /// Fails on the first value that is out of range, or that contradicts another.
    pub fn check(&self) -> Result<()> {
        self.sampler.check()?;
        self.links.check()?;
        self.loader.check()?;
        self.model.check(self.model_kind())?;
        self.train.check()?;
        let is_mean = self.norm() == Norm::Mean && self.model_kind() != ModelKind::Gat;
        ensure!(
            self.sampler.kind() != SamplerKind::Pinsage || is_mean && !self.model.precompute,
            "`pinsage` averages by visit counts, so it needs `sampler.norm = \"mean\"`, and suits neither `gat` nor `model.precompute`"
        );
        if self.train.task == TaskKind::Link {
            ensure!(
                matches!(self.sampler.kind(), SamplerKind::Neighbor | SamplerKind::Labor),
                "`train.task = \"link\"` needs `sampler.kind = \"neighbor\"` or `\"labor\"`"
            );
            ensure!(
                !self.sampler.inductive,
                "`sampler.inductive` holds out nodes, so it does not suit links"
            );
            ensure!(!self.model.precompute, "`model.precompute` would show the links to predict");
        }
        let (layers, hops) = (self.layers(), self.fanouts().len());
        ensure!(
            layers == hops || !self.sampler.kind().has_hops(),
            "`model.layers` is {layers}, but `sampler.fanouts` has {hops} entries: give one fan-out for each layer"
        );
        Ok(())
    }

    fn paths_mut(&mut self) -> Vec<&mut PathBuf> {
        let mut paths = self.dataset.paths_mut();
        paths.extend(self.partition.file.iter_mut().chain(&mut self.train.out));
        paths
    }
}

/// Fails unless `value`, if it is set, lies in `range`.
fn within<T: PartialOrd + Display>(
    key: &str,
    value: impl Into<Option<T>>,
    range: RangeInclusive<T>,
) -> Result<()> {
    let Some(value) = value.into() else { return Ok(()) };
    let (low, high) = (range.start(), range.end());
    ensure!(range.contains(&value), "`{key}` is {value}, but must be from {low} to {high}");
    Ok(())
}
