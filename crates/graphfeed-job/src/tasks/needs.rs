use std::sync::Arc;

use graphfeed_graph::{Dataset, Graph, Labels, NodeId, NodeType};
use graphfeed_loader::{Loader, LoaderBuilder};
use graphfeed_sample::{Links, Sampler};

use crate::{
    Config, Result,
    config::{ModelKind, SamplerKind},
    data::{Prepared, has_times},
    ensure,
};

/// What a task needs from the data. The provided methods are those of a task about nodes.
pub(crate) trait TaskData {
    /// The width of the model's output; 0 if the data has nothing to learn.
    fn outputs(&self, _: &Config, dataset: &Dataset) -> usize {
        dataset.labels().map_or(0, Labels::width)
    }

    /// The kind of model, where the sampler would choose this one.
    fn default_model(&self, of_sampler: ModelKind) -> ModelKind {
        of_sampler
    }

    /// Whether the labels are numbers, and not classes.
    fn predicts_numbers(&self) -> bool {
        false
    }

    /// Whether the labels are those of a collection's graphs.
    fn is_about_graphs(&self) -> bool {
        false
    }

    fn default_layers(&self) -> usize {
        3
    }

    /// `None` leaves it to the sampler's keys.
    fn default_sampler(&self) -> Option<SamplerKind> {
        None
    }

    /// Fails if another table does not suit the task.
    fn check(&self, Config { links, model, .. }: &Config) -> Result<()> {
        ensure!(
            model.kind != Some(ModelKind::Lightgcn),
            "`lightgcn` predicts links: set `train.task = \"link\"`"
        );
        ensure!(
            links.val.is_empty() && links.test.is_empty(),
            "`links.val` and `links.test` need `train.task = \"link\"`; nodes are held out with `dataset.val` and `dataset.test`"
        );
        Ok(())
    }

    /// Whether it holds out nodes. If not, `dataset.split` is not about them, and a row can be learned for each.
    fn holds_out_nodes(&self) -> bool {
        true
    }

    /// For each type that training is about, its nodes there.
    fn training_nodes(
        &self,
        Prepared { dataset, .. }: &Prepared,
    ) -> Result<Vec<(NodeType, Vec<NodeId>)>> {
        Ok(vec![(dataset.target(), dataset.nodes_of(&dataset.splits().train))])
    }

    /// The links that it trains on, if it predicts links.
    fn training_links<'a>(&self, _data: &'a Prepared) -> Result<Option<&'a Links>> {
        Ok(None)
    }

    /// What training may see.
    fn training_set(&self, Prepared { config, dataset, .. }: &Prepared) -> Result<Dataset> {
        Ok(if config.sampler.inductive { dataset.training_subgraph()? } else { dataset.clone() })
    }

    /// The edges of that, which may be asked for before the features are final.
    fn training_graph(&self, data: &Prepared) -> Result<Graph> {
        Ok(self.training_set(data)?.graph().clone())
    }

    /// Whether the seeds may have query times, as far as can be told before the data is split.
    fn may_have_times(&self, dataset: &Dataset) -> bool {
        has_times(dataset)
    }

    /// Whether the seeds have query times.
    fn is_timed(&self, data: &Prepared) -> Result<bool> {
        Ok(has_times(&data.dataset))
    }

    /// A loader of its seeds, which reads `loaded`.
    fn loader(
        &self,
        _: &Prepared,
        loaded: &Dataset,
        by: Arc<dyn Sampler>,
    ) -> Result<LoaderBuilder> {
        Ok(Loader::builder(loaded, by))
    }
}
