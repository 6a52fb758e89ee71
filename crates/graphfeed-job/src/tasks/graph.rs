use super::TaskData;
use crate::{Config, Result, config::SamplerKind, ensure};

/// A task about nodes, asked of each graph in a collection instead.
pub(super) struct OfGraphs<T>(pub T);

impl<T: TaskData> TaskData for OfGraphs<T> {
    fn predicts_numbers(&self) -> bool {
        self.0.predicts_numbers()
    }

    fn is_about_graphs(&self) -> bool {
        true
    }

    fn default_sampler(&self) -> Option<SamplerKind> {
        Some(SamplerKind::Graph)
    }

    fn check(&self, config: &Config) -> Result<()> {
        ensure!(
            !config.sampler.inductive && !config.sampler.reverse,
            "`sampler.inductive` and `sampler.reverse` do not suit whole graphs, which are apart already and have one relation"
        );
        self.0.check(config)
    }
}
