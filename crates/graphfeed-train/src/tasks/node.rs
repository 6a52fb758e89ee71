use std::sync::Arc;

use burn::{Tensor, tensor::Device};
use graphfeed_burn::{GraphBatch, GraphModel};
use graphfeed_graph::Dataset;
use graphfeed_job::scores::{Assessment, Baseline, ClassPrior, choose_metric};
use graphfeed_loader::InputSource;
use graphfeed_sample::Sampler;

use super::task::{Split, Task, named};
use crate::{
    Error, Job, Ranks, Result, ensure,
    inference::{Outputs, timed_sampler},
};

/// Node classification, scored exactly on the whole graph: by ROC-AUC for two classes, accuracy for
/// more, and micro-F1 if a node can have several.
///
/// A node that has a time is scored on what is strictly earlier.
pub struct NodeTask {
    dataset: Dataset,
    prior: ClassPrior,
    metric: &'static str,
    scores: Vec<(String, f64)>,
    assessment: Assessment,
    input: InputSource,
    plans: [Option<Outputs>; 2],
    ranks: Ranks,
    /// If nodes have times: what draws their neighbourhoods, and its seed.
    sampler: Option<(Arc<dyn Sampler>, u64)>,
}

impl NodeTask {
    /// The task that the job's config describes. Nodes with times are scored on what its sampler draws.
    pub fn for_job(job: &Job) -> Result<Self> {
        let mut task = Self { sampler: timed_sampler(job)?, ..Self::new(&job.evaluation_set()?)? };
        task.follow(job).map(|()| task)
    }

    fn follow(&mut self, job: &Job) -> Result<()> {
        self.metric = choose_metric(job.config().train.metric.as_deref(), &self.prior.metrics())?;
        Ok(())
    }

    /// Fails unless some training node has a label.
    pub fn new(dataset: &Dataset) -> Result<Self> {
        let prior = ClassPrior::of(dataset).ok_or(Error::NoLabels)?;
        ensure!(
            !dataset.labelled(dataset.splits().train.iter().copied()).is_empty(),
            "the training split has no labelled node"
        );
        Ok(Self {
            dataset: dataset.clone(),
            metric: choose_metric(None, &prior.metrics())?,
            prior,
            scores: Vec::new(),
            assessment: Assessment::default(),
            input: InputSource::default(),
            plans: [None, None],
            ranks: Ranks::default(),
            sampler: None,
        })
    }
}

impl<M: GraphModel> Task<M> for NodeTask {
    fn metric(&self) -> &'static str {
        self.metric
    }

    fn loss(&self, model: &M, batch: &GraphBatch) -> Result<Tensor<1>> {
        Ok(batch.loss(model.forward(batch)?)?)
    }

    fn score(&mut self, model: &M, split: Split, device: &Device) -> Result<Option<f64>> {
        (self.scores, self.assessment) = Default::default();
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
                let plan =
                    Outputs::new(&self.input, &self.dataset, model, layers, nodes.into(), sampler)?;
                unplanned.insert(plan.divided_among(&self.ranks))
            }
        };
        let is_test = split == Split::Test;
        let ranks = is_test || ["roc_auc", "average_precision"].contains(&self.metric);
        let (mut tally, mut trivial) = (self.prior.tally(ranks), self.prior.tally(ranks));
        let constant = self.prior.logits();
        plan.run(model, device, |nodes, logits| {
            for (row, &node) in nodes.iter().enumerate() {
                tally.add(node, logits.row(row));
                if is_test {
                    trivial.add(node, &constant);
                }
            }
            Ok(())
        })?;
        let baseline = named(&trivial.scores(), self.metric).filter(|_| is_test);
        self.assessment.baseline = baseline.map(|score| Baseline {
            score,
            name: self.prior.baseline_name(),
            chance: None,
        });
        self.assessment.loss = Some(tally.loss());
        self.assessment.positive_class = self.prior.positive_class();
        self.assessment.per_class = tally.per_class();
        self.scores = tally.scores();
        Ok(named(&self.scores, self.metric))
    }

    fn configure(&mut self, job: &Job) -> Result<()> {
        self.prior.caveat().inspect(|caveat| tracing::warn!("{caveat}"));
        self.follow(job)
    }

    fn read_input(&mut self, input: &InputSource) {
        (self.input, self.plans) = (input.clone(), [None, None]);
    }

    fn details(&self) -> Vec<(String, f64)> {
        self.scores.clone()
    }

    fn assessment(&self) -> Assessment {
        self.assessment.clone()
    }

    fn dataset(&self) -> Option<&Dataset> {
        Some(&self.dataset)
    }

    fn divide_scoring(&mut self, ranks: &Ranks) {
        self.ranks = ranks.clone();
    }
}
