//! `sampler.kind = "pinsage"`, whose neighbours are not the graph's, in training or in evaluation.

use graphfeed_graph::{Dataset, Edges, GraphBuilder};
use graphfeed_sample::{PinSageSampler, RestartOptions, Stride};

use crate::{Config, Result};

pub(crate) fn sampler(config: &Config, dataset: &Dataset) -> Result<PinSageSampler> {
    let options = &config.sampler;
    let walks = RestartOptions {
        probability: options.restart,
        total_length: options.visits,
        frequent: None,
        stride: if options.two_hops { Stride::TwoHops } else { Stride::OneHop },
        weighted: options.weighted,
    };
    let fanouts = config.fanouts().into_iter().map(|n| n.try_into().unwrap_or(usize::MAX));
    Ok(PinSageSampler::new(dataset.graph(), dataset.target(), fanouts, &walks)?)
}

/// What the loader reads. Batches hold only the target type, so a typed graph leaves just that.
pub(crate) fn loaded_set(config: &Config, dataset: &Dataset) -> Result<Dataset> {
    let targets = with_edges(dataset, Edges::from_pairs([]))?;
    Ok(if config.sampler.inductive { targets.training_subgraph()? } else { targets })
}

/// The target nodes, each linked from its most visited nodes.
pub(crate) fn rewired(config: &Config, dataset: &Dataset) -> Result<Dataset> {
    with_edges(dataset, Edges::new(sampler(config, dataset)?.neighborhoods(config.seed)?))
}

/// The target nodes with their features, labels and split, and only these edges.
fn with_edges(dataset: &Dataset, edges: Edges) -> Result<Dataset> {
    let graph = GraphBuilder::plain(dataset.target_nodes(), edges)?.build();
    let mut targets = Dataset::new(graph).with_splits(dataset.splits().clone())?;
    if let Some(features) = dataset.features() {
        targets = targets.with_features(features.clone())?;
    }
    if let Some(labels) = dataset.labels() {
        targets = targets.with_labels(labels.clone())?;
    }
    Ok(targets)
}
