use std::sync::Arc;

use burn::{Tensor, tensor::Device};
use graphfeed_burn::{GraphBatch, GraphModel};
use graphfeed_graph::{Dataset, Labels};
use graphfeed_sample::Sampler;

use crate::{
    Error, Job, Ranks, Result,
    error::ensure,
    metric,
    outputs::{Outputs, timed_sampler},
};

pub(crate) const NO_LABELS: &str =
    "the data has no labels: set `dataset.labels`, or `train.task = \"link\"` to predict its edges";

/// The held-out data that a model is scored on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Split {
    /// Chooses the best epoch.
    Val,
    /// Is scored once, with that epoch's weights.
    Test,
}

/// What a model of type `M` is trained for.
pub trait Task<M>: Sync {
    /// The name of the score.
    fn metric(&self) -> &'static str;

    /// The loss of a batch that has targets.
    fn loss(&self, model: &M, batch: &GraphBatch) -> Result<Tensor<1>>;

    /// A score from 0 to 1, the higher the better; `None` if the split is empty.
    ///
    /// `model` and `device` are without autodiff.
    fn score(&mut self, model: &M, split: Split, device: &Device) -> Result<Option<f64>>;

    /// Says that all of `ranks` will call [`score`](Self::score) together, so that they can
    /// [divide](crate::Inference::divided_among) the work. By default each does all of it.
    fn divide_scoring(&mut self, _ranks: &Ranks) {}

    /// Other measures of the last [`score`](Self::score), by name.
    fn details(&self) -> Vec<(String, f64)> {
        Vec::new()
    }
}

impl<M, T: Task<M> + ?Sized> Task<M> for Box<T> {
    fn metric(&self) -> &'static str {
        (**self).metric()
    }

    fn loss(&self, model: &M, batch: &GraphBatch) -> Result<Tensor<1>> {
        (**self).loss(model, batch)
    }

    fn score(&mut self, model: &M, split: Split, device: &Device) -> Result<Option<f64>> {
        (**self).score(model, split, device)
    }

    fn divide_scoring(&mut self, ranks: &Ranks) {
        (**self).divide_scoring(ranks)
    }

    fn details(&self) -> Vec<(String, f64)> {
        (**self).details()
    }
}

/// Node classification, scored exactly on the whole graph: by accuracy, or micro-F1 if multi-label.
///
/// A node that has a time is scored on what is strictly earlier.
pub struct NodeTask {
    dataset: Dataset,
    labels: Labels,
    plans: [Option<Outputs>; 2],
    ranks: Ranks,
    /// If nodes have times: what draws their neighbourhoods, and its seed.
    sampler: Option<(Arc<dyn Sampler>, u64)>,
}

impl NodeTask {
    /// The task that the job's config describes. Nodes with times are scored on what its sampler draws.
    pub fn for_job(job: &Job) -> Result<Self> {
        Ok(Self { sampler: timed_sampler(job)?, ..Self::new(&job.evaluation_set()?)? })
    }

    /// Fails unless some training node has a label.
    pub fn new(dataset: &Dataset) -> Result<Self> {
        let missing = || Error::Invalid(NO_LABELS.into());
        let labels = dataset.labels().ok_or_else(missing)?.clone();
        ensure!(
            dataset.splits().train.iter().any(|&node| labels.is_labelled(node)),
            "the training split has no labelled node"
        );
        Ok(Self {
            dataset: dataset.clone(),
            labels,
            plans: [None, None],
            ranks: Ranks::default(),
            sampler: None,
        })
    }
}

impl<M: GraphModel> Task<M> for NodeTask {
    fn metric(&self) -> &'static str {
        metric::name(&self.labels)
    }

    fn loss(&self, model: &M, batch: &GraphBatch) -> Result<Tensor<1>> {
        Ok(batch.loss(model.forward(batch)?)?)
    }

    fn score(&mut self, model: &M, split: Split, device: &Device) -> Result<Option<f64>> {
        let plan = match &mut self.plans[split as usize] {
            Some(plan) => plan,
            unplanned => {
                let splits = self.dataset.splits();
                let nodes = if split == Split::Val { &splits.val } else { &splits.test };
                let nodes = self.dataset.labelled(nodes.iter().copied());
                if nodes.is_empty() {
                    return Ok(None);
                }
                let (layers, sampler) = (model.depth(), self.sampler.as_ref());
                let plan = Outputs::new(&self.dataset, model, layers, nodes.into(), sampler)?;
                unplanned.insert(plan.divided_among(&self.ranks))
            }
        };
        let mut tally = metric::Tally::default();
        plan.run(model, device, |nodes, logits| {
            for (row, &node) in nodes.iter().enumerate() {
                tally.add(&self.labels, node, logits.row(row));
            }
            Ok(())
        })?;
        Ok(Some(tally.score()))
    }

    fn divide_scoring(&mut self, ranks: &Ranks) {
        self.ranks = ranks.clone();
    }
}
