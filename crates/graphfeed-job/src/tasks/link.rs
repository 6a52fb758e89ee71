use std::sync::Arc;

use graphfeed_graph::{Dataset, Graph, NodeId, NodeType};
use graphfeed_loader::{Loader, LoaderBuilder};
use graphfeed_sample::{Links, Sampler};

use super::TaskData;
use crate::{
    Config, Result,
    config::{ClassWeights, ModelKind, SamplerKind},
    data::Prepared,
    ensure,
};

pub(super) struct LinkPrediction;

impl TaskData for LinkPrediction {
    fn outputs(&self, config: &Config, _: &Dataset) -> usize {
        match config.model_kind() {
            ModelKind::Lightgcn => config.model.row_width(),
            _ => config.model.hidden,
        }
    }

    fn default_layers(&self) -> usize {
        2
    }

    fn default_sampler(&self) -> Option<SamplerKind> {
        Some(SamplerKind::Neighbor)
    }

    fn check(&self, Config { sampler, model, train, .. }: &Config) -> Result<()> {
        ensure!(
            sampler.recipe().takes_links_and_times(),
            "`train.task = \"link\"` needs `sampler.kind = \"neighbor\"` or `\"labor\"`"
        );
        ensure!(
            !sampler.inductive,
            "`sampler.inductive` holds out nodes, so it does not suit links"
        );
        ensure!(!model.precompute, "`model.precompute` would show the links to predict");
        ensure!(
            train.class_weights == ClassWeights::None,
            "`train.class_weights` does not suit links, which already weigh as much as their negatives"
        );
        Ok(())
    }

    fn holds_out_nodes(&self) -> bool {
        false
    }

    /// The ends of the training links.
    fn training_nodes(&self, data: &Prepared) -> Result<Vec<(NodeType, Vec<NodeId>)>> {
        let links = data.split_links()?.split.train;
        let ends_of_type = |of: NodeType| {
            let mut is_end = vec![false; links.graph().node_set(of).count()];
            for end in (0..2).filter(|&end| links.ends()[end] == of) {
                links.pairs().iter().for_each(|pair| is_end[pair[end].index()] = true);
            }
            (of, (0..is_end.len() as u32).map(NodeId).filter(|node| is_end[node.index()]).collect())
        };
        Ok(links.ends().map(ends_of_type).into())
    }

    fn training_links<'a>(&self, data: &'a Prepared) -> Result<Option<&'a Links>> {
        Ok(Some(&data.links()?.split.train))
    }

    fn training_set(&self, data: &Prepared) -> Result<Dataset> {
        Ok(Dataset::new(data.links()?.split.train.graph().clone()))
    }

    fn training_graph(&self, data: &Prepared) -> Result<Graph> {
        Ok(data.split_links()?.split.train.graph().clone())
    }

    fn may_have_times(&self, dataset: &Dataset) -> bool {
        let graph = dataset.graph();
        graph.node_sets().iter().any(|set| set.times().is_some())
            || graph.relations().iter().any(|edges| edges.times().is_some())
    }

    fn is_timed(&self, data: &Prepared) -> Result<bool> {
        Ok(data.links()?.split.train.times().is_some())
    }

    fn loader(&self, data: &Prepared, _: &Dataset, by: Arc<dyn Sampler>) -> Result<LoaderBuilder> {
        Ok(Loader::for_links(&data.links()?.split.train, by))
    }
}
