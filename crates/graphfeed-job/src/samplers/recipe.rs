//! What a job asks of a kind of sampler.

use std::sync::Arc;

use graphfeed_graph::Dataset;
use graphfeed_partition::Partition;
use graphfeed_sample::Sampler;

use crate::{
    Result,
    config::{MOST_LAYERS, ModelKind},
    ensure,
};

pub(super) const MOST_SEEDS: usize = u32::MAX as usize;

/// What a sampler is made from.
pub(crate) struct Inputs<'a> {
    /// The data to sample.
    pub dataset: &'a Dataset,
    pub seed: u64,
    /// As written, or else the default ones.
    pub fanouts: &'a [i32],
    /// Whether the seeds have query times.
    pub timed: bool,
    /// Whether features are read from disk.
    pub on_disk: bool,
    /// Finds the parts of `dataset`.
    pub partition: &'a dyn Fn() -> Result<Partition>,
}

pub(crate) trait Recipe {
    /// Fails on a value that is out of range, or that contradicts another.
    fn check(&self) -> Result<()>;

    fn sampler(&self, inputs: &Inputs) -> Result<Arc<dyn Sampler>>;

    /// The seeds or parts in a batch; `None` leaves it to the loader.
    fn batch_size(&self) -> Option<usize> {
        None
    }

    /// Whether it keeps a second array as long as the edges, which a memory budget must allow for.
    fn copies_edges(&self) -> bool {
        false
    }

    /// Whether it can start from links, and from query times.
    fn takes_links_and_times(&self) -> bool {
        false
    }

    fn default_model(&self) -> ModelKind {
        ModelKind::Sage
    }

    /// Fails unless it suits a model that does, or does not, take the mean over each batch's edges.
    fn check_model(&self, _takes_means: bool) -> Result<()> {
        Ok(())
    }

    /// Its own keys that its other keys leave without effect.
    fn idle_keys(&self) -> &'static [&'static str] {
        &[]
    }

    /// The data with the node types and relations that its batches have.
    fn batch_view(&self, dataset: &Dataset) -> Result<Dataset> {
        Ok(dataset.clone())
    }

    /// What the training loader reads, where the inputs are what training may see of `_whole`.
    fn loaded_set(&self, inputs: &Inputs, _whole: &Dataset) -> Result<Dataset> {
        Ok(inputs.dataset.clone())
    }

    /// The data with the edges that evaluation follows.
    fn evaluation_set(&self, inputs: &Inputs) -> Result<Dataset> {
        Ok(inputs.dataset.clone())
    }
}

pub(super) fn check_fanouts(key: &str, fanouts: &[i32]) -> Result<()> {
    ensure!(
        (1..=MOST_LAYERS).contains(&fanouts.len()) && fanouts.iter().all(|&n| n >= -1),
        "`sampler.{key}` is {fanouts:?}, but must have 1 to {MOST_LAYERS} entries, each a count or -1 for all"
    );
    Ok(())
}
