//! Each node type's input, from what the files hold to what a model reads.

use graphfeed_graph::{Dataset, INPUT_FEATURE, NodeId, NodeType, Normalize, Normalizer};

use crate::{
    Config, Result,
    config::{SamplerKind, TaskKind},
    link,
};

/// Whether nodes without features get random ones, as the model will learn no rows for them.
pub(crate) fn needs_random(config: &Config, dataset: &Dataset) -> bool {
    if config.sampler.kind() == SamplerKind::Pinsage {
        return dataset.features().is_none();
    }
    let graph = dataset.graph();
    let can_learn = config.train.task == TaskKind::Link || graph.node_sets().len() > 1;
    graph.node_sets().iter().any(|set| set.features().find(INPUT_FEATURE).is_none())
        && !(can_learn && config.model.embedding > 0)
}

/// A normaliser for each node type, with statistics of the nodes that training is about: the
/// training nodes or the training links' ends, and all nodes of any other type.
pub(crate) fn fit(config: &Config, dataset: &Dataset) -> Result<Vec<Normalizer>> {
    let (graph, how) = (dataset.graph(), config.dataset.normalize);
    let needs_links = config.train.task == TaskKind::Link && how == Normalize::Standardize;
    let links = needs_links.then(|| link::split(config, graph)).transpose()?;
    let fit = |of: NodeType| {
        let set = graph.node_set(of);
        let Some(raw) = set.features().find(INPUT_FEATURE) else { return Ok(Normalizer::None) };
        let nodes = match &links {
            _ if how != Normalize::Standardize => Some(Vec::new()),
            Some(split) => link::ends_of_type(&split.train, of),
            None => (of == dataset.target()).then(|| dataset.splits().train.to_vec()),
        };
        let all = || (0..set.count() as u32).map(NodeId).collect();
        Ok(how.fit(&**raw, &nodes.unwrap_or_else(all))?)
    };
    (0..graph.node_sets().len()).map(NodeType).map(fit).collect()
}

pub(crate) fn normalized(mut dataset: Dataset, normalizers: &[Normalizer]) -> Result<Dataset> {
    let graph = dataset.graph().clone();
    for ((of, set), normalizer) in (0..).map(NodeType).zip(graph.node_sets()).zip(normalizers) {
        if let Some(raw) = set.features().find(INPUT_FEATURE) {
            dataset = dataset.with_features_of(of, normalizer.apply(raw.clone())?)?;
        }
    }
    Ok(dataset)
}
