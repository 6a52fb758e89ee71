use std::sync::Arc;

use graphfeed_graph::{Dataset, Graph, INPUT_FEATURE};
use graphfeed_loader::LoaderBuilder;
use graphfeed_sample::Sampler;

use super::TaskData;
use crate::{Config, Result, config::SamplerKind, data::Prepared, ensure};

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

    fn training_graph(&self, Prepared { dataset, .. }: &Prepared) -> Result<Graph> {
        let mut is_trained = vec![false; dataset.target_nodes()];
        dataset
            .nodes_of(&dataset.splits().train)
            .iter()
            .for_each(|node| is_trained[node.index()] = true);
        Ok(dataset.graph().map_relations(|_, edges| edges.retained(|_, to| is_trained[to.index()])))
    }

    /// A molecule is its bonds too, so `sample` and `profile` get them if the config's model would.
    fn loader(
        &self,
        data: &Prepared,
        loaded: &Dataset,
        by: Arc<dyn Sampler>,
    ) -> Result<LoaderBuilder> {
        let (loader, config) = (self.0.loader(data, loaded, by)?, &data.config);
        let has_features = loaded.graph().plain()?.features().find(INPUT_FEATURE).is_some();
        Ok(
            match has_features
                && config.loader.features
                && config.model_kind().reads_edge_features()
            {
                true => loader.edge_feature(INPUT_FEATURE),
                false => loader,
            },
        )
    }
}
