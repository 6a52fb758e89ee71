//! A model's outputs for some nodes: exact, or under the rule of time if they have times.

use std::sync::Arc;

use burn::tensor::Device;
use graphfeed_burn::{GraphBatch, GraphModel};
use graphfeed_graph::{Dataset, NodeId, Storage};
use graphfeed_job::has_times;
use graphfeed_loader::{InputSource, Loader};
use graphfeed_sample::{Fanout, NeighborSampler, Sampler, View};

use super::{
    exact::{Inference, finite, visit_rows},
    layers::first_layers,
};
use crate::{Job, Ranks, Result};

/// Each node has a neighbourhood of its own, so batches are smaller than in training.
const BATCH_NODES: usize = 256;

pub(crate) enum Outputs {
    Exact(Box<Inference>),
    Timed(Box<TimedInference>),
}

/// Rows at different times share no work, so this goes batch by batch and not layer by layer.
pub(crate) struct TimedInference {
    pub input: InputSource,
    pub dataset: Dataset,
    pub sampler: Arc<dyn Sampler>,
    pub seed: u64,
    pub layers: usize,
    pub nodes: Storage<NodeId>,
    /// `None` asks for each node at its own time.
    pub time: Option<f64>,
}

/// The job's sampler for the whole graph, with its seed, if the target nodes have times.
pub(crate) fn timed_sampler(job: &Job) -> Result<Option<(Arc<dyn Sampler>, u64)>> {
    let sampler = has_times(job.dataset()).then(|| job.sampler_for(job.dataset(), true));
    Ok(sampler.transpose()?.map(|sampler| (sampler, job.config().seed)))
}

impl Outputs {
    /// Nodes with times see what `sampler` draws with its seed or, without one, all that is earlier.
    pub fn new(
        input: &InputSource,
        dataset: &Dataset,
        model: &impl GraphModel,
        layers: usize,
        nodes: Storage<NodeId>,
        sampler: Option<&(Arc<dyn Sampler>, u64)>,
    ) -> Result<Self> {
        if !has_times(dataset) {
            let plan = Inference::reading(input, dataset, model, layers, nodes)?;
            return Ok(Self::Exact(plan.into()));
        }
        let everything = || Arc::new(NeighborSampler::new(vec![Fanout::All; model.depth()]));
        let (sampler, seed) = sampler.cloned().unwrap_or_else(|| (everything(), 0));
        let (input, dataset) = (input.clone(), dataset.clone());
        Ok(Self::Timed(Box::new(TimedInference {
            input,
            dataset,
            sampler,
            seed,
            layers,
            nodes,
            time: None,
        })))
    }

    /// See [`Inference::divided_among`]. With times, each rank does all the work.
    pub fn divided_among(self, ranks: &Ranks) -> Self {
        if let Self::Exact(plan) = self {
            Self::Exact(plan.divided_among(ranks).into())
        } else {
            self
        }
    }

    /// See [`Inference::run`].
    pub fn run(
        &self,
        model: &impl GraphModel,
        device: &Device,
        visit: impl FnMut(&[NodeId], View) -> Result<()>,
    ) -> Result<()> {
        match self {
            Self::Exact(plan) => {
                plan.check_whole(model, device)?;
                plan.run(model, device, visit)
            }
            Self::Timed(plan) if plan.nodes.is_empty() => Ok(()),
            Self::Timed(plan) => plan.run(model, device, visit),
        }
    }
}

impl TimedInference {
    fn run(
        &self,
        model: &impl GraphModel,
        device: &Device,
        mut visit: impl FnMut(&[NodeId], View) -> Result<()>,
    ) -> Result<()> {
        let mut loader = Loader::builder(&self.dataset, self.sampler.clone())
            .nodes(self.nodes.clone())
            .seed(self.seed)
            .shuffle(false)
            .batch_size(BATCH_NODES);
        if let Some(time) = self.time {
            loader = loader.times(vec![time; self.nodes.len()]);
        }
        let mut loader =
            self.input.configure(model.configure(loader))?.transposes(false).build()?;
        for (batch, nodes) in loader.epoch(0).zip(self.nodes.chunks(BATCH_NODES)) {
            let batch = GraphBatch::new(batch?, device)?;
            let output = match self.layers == model.depth() {
                true => model.forward(&batch)?,
                false => first_layers(model, &batch, (self.layers, self.dataset.target()))?,
            };
            let output = output.slice_dim(0, 0..nodes.len());
            visit_rows(nodes, output, &mut |nodes, rows| visit(nodes, finite(rows)?))?;
        }
        Ok(())
    }
}
