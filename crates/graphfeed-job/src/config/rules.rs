//! The defaults that depend on other keys, and the rules between tables.

use graphfeed_sample::Norm;

use super::{Config, ModelKind, NormKind};
use crate::{Result, ensure, tasks};

impl Config {
    /// The model's kind: Cluster-GCN's for cluster batches, GIN for whole graphs, else GraphSAGE.
    pub fn model_kind(&self) -> ModelKind {
        self.model.kind.unwrap_or_else(|| self.sampler.recipe().default_model())
    }

    /// The model's depth: one layer for each fan-out where the sampler has them, else 3, or 2 for links.
    pub fn layers(&self) -> usize {
        let written = self.sampler.hops();
        let hops = written.fanouts.iter().chain(written.relation_fanouts.values()).next();
        let hops = hops.filter(|_| self.sampler.kind().has_hops()).map(Vec::len);
        self.model.layers.or(hops).unwrap_or(tasks::of(self).default_layers())
    }

    /// The fan-outs, from the seeds outward: 15, 10, then 5 for each further layer; or 0 for `mlp`.
    pub fn fanouts(&self) -> Vec<i32> {
        let usual = if self.model_kind().reads_edges() { &[15, 10, 5][..] } else { &[0] };
        let default = || (0..self.layers()).map(|hop| usual[hop.min(usual.len() - 1)]).collect();
        self.sampler.hops().fanouts.clone().unwrap_or_else(default)
    }

    /// How edges are weighted: as the model's kind needs.
    pub fn norm(&self) -> Norm {
        match self.norm_kind() {
            NormKind::Mean => Norm::Mean,
            NormKind::Symmetric => Norm::Symmetric,
            NormKind::Diagonal => Norm::Diagonal { lambda: self.sampler.lambda as f32 },
            NormKind::None => Norm::None,
            NormKind::Sum => Norm::Sum,
        }
    }

    fn norm_kind(&self) -> NormKind {
        self.sampler.norm.unwrap_or(self.model_kind().norm())
    }

    /// The same config with those defaults written out that depend on other keys.
    pub fn resolved(&self) -> Self {
        let mut resolved = self.clone();
        resolved.sampler.write_out(self.fanouts());
        resolved.sampler.norm = Some(self.norm_kind());
        resolved.dataset.split_seed = Some(self.dataset.split_seed());
        resolved.links.unseen_apart.get_or_insert(true);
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
        let is_mean = self.norm() == Norm::Mean && !self.model_kind().attends();
        self.sampler.recipe().check_model(is_mean && !self.model.precompute)?;
        tasks::check(self)?;
        let (layers, hops) = (self.layers(), self.fanouts().len());
        ensure!(
            layers == hops || !self.sampler.kind().has_hops(),
            "`model.layers` is {layers}, but `sampler.fanouts` has {hops} entries: give one fan-out for each layer"
        );
        Ok(())
    }
}
