//! `sampler.kind = "pinsage"`, whose neighbours are not the graph's, in training or in evaluation.

use std::sync::Arc;

use graphfeed_graph::{Dataset, Edges, GraphBuilder};
use graphfeed_sample::{PinSageSampler, RestartOptions, Sampler, Stride};
use serde::{Deserialize, Serialize};

use super::recipe::{Inputs, MOST_SEEDS, Recipe, check_fanouts};
use crate::{Result, ensure, error::within};

/// The keys of PinSAGE.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct PinSageConfig {
    /// How many of the most visited nodes each hop keeps.
    pub fanouts: Option<Vec<i32>>,
    /// The seeds in a batch; unset, 1024.
    pub batch_size: Option<usize>,
    /// Steps in proportion to the edge weights.
    pub weighted: bool,
    /// The chance that a walk returns to its node after each step.
    pub restart: f64,
    /// The steps taken for each node.
    pub visits: usize,
    /// Each step is two edges, so that on a bipartite graph it stays on one side.
    pub two_hops: bool,
}

impl Default for PinSageConfig {
    fn default() -> Self {
        let (fanouts, batch_size) = (None, None);
        Self { fanouts, batch_size, weighted: false, restart: 0.5, visits: 100, two_hops: false }
    }
}

impl PinSageConfig {
    fn build(&self, &Inputs { dataset, fanouts, .. }: &Inputs) -> Result<PinSageSampler> {
        let walks = RestartOptions {
            probability: self.restart,
            total_length: self.visits,
            frequent: None,
            stride: if self.two_hops { Stride::TwoHops } else { Stride::OneHop },
            weighted: self.weighted,
        };
        let fanouts = fanouts.iter().map(|&n| n.try_into().unwrap_or(usize::MAX));
        Ok(PinSageSampler::new(dataset.graph(), dataset.target(), fanouts, &walks)?)
    }
}

impl Recipe for PinSageConfig {
    fn check(&self) -> Result<()> {
        within("sampler.batch_size", self.batch_size, 1..=MOST_SEEDS)?;
        within("sampler.restart", self.restart, 0.0..=1.0)?;
        within("sampler.visits", self.visits, 1..=100_000)?;
        self.fanouts.iter().try_for_each(|fanouts| check_fanouts("fanouts", fanouts))
    }

    fn sampler(&self, inputs: &Inputs) -> Result<Arc<dyn Sampler>> {
        Ok(Arc::new(self.build(inputs)?))
    }

    fn batch_size(&self) -> Option<usize> {
        self.batch_size
    }

    fn copies_edges(&self) -> bool {
        self.weighted
    }

    fn check_model(&self, takes_means: bool) -> Result<()> {
        ensure!(
            takes_means,
            "`pinsage` averages by visit counts, so it needs `sampler.norm = \"mean\"`, and suits neither attention nor `model.precompute`"
        );
        Ok(())
    }

    /// Batches hold only the target type, so a typed graph leaves just that.
    fn batch_view(&self, dataset: &Dataset) -> Result<Dataset> {
        with_edges(dataset, Edges::from_pairs([]))
    }

    fn loaded_set(&self, inputs: &Inputs, whole: &Dataset) -> Result<Dataset> {
        let (targets, is_whole) =
            (self.batch_view(whole)?, inputs.dataset.origin() == whole.origin());
        Ok(if is_whole { targets } else { targets.training_subgraph()? })
    }

    /// The target nodes, each linked from its most visited nodes.
    fn evaluation_set(&self, inputs: &Inputs) -> Result<Dataset> {
        with_edges(inputs.dataset, Edges::new(self.build(inputs)?.neighborhoods(inputs.seed)?))
    }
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
