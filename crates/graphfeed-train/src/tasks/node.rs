use burn::{Tensor, tensor::Device};
use graphfeed_burn::{GraphBatch, GraphModel};
use graphfeed_graph::Dataset;
use graphfeed_job::scores::{Assessment, Baseline, ClassPrior, choose_metric};
use graphfeed_loader::InputSource;

use super::{
    examples::Examples,
    task::{Split, Task, named},
};
use crate::{Error, Job, Ranks, Result, ensure, pooling::Readout};

/// Node classification, scored exactly on the whole graph: by ROC-AUC for two classes, accuracy for
/// more, and micro-F1 if a node can have several.
///
/// A node that has a time is scored on what is strictly earlier.
pub struct NodeTask {
    examples: Examples,
    prior: ClassPrior,
    metric: &'static str,
    scores: Vec<(String, f64)>,
    assessment: Assessment,
}

/// The same task on a collection classifies its graphs, by pooling the model's rows as
/// `model.pooling` says.
pub type GraphTask = NodeTask;

impl NodeTask {
    /// The task that the job's config describes. Nodes with times are scored on what its sampler draws.
    pub fn for_job(job: &Job) -> Result<Self> {
        let mut task = Self::new(&job.evaluation_set()?)?;
        task.examples.sample_like(job)?;
        task.follow(job).map(|()| task)
    }

    fn follow(&mut self, job: &Job) -> Result<()> {
        self.examples.readout = Readout::of(job);
        self.prior = self.prior.clone().cut_at(job.config().train.least_logit());
        self.metric = choose_metric(job.config().train.metric.as_deref(), &self.prior.metrics())?;
        Ok(())
    }

    /// Fails unless some training node has a class.
    pub fn new(dataset: &Dataset) -> Result<Self> {
        ensure!(
            dataset.labels().is_none_or(|labels| labels.numbers().is_none()),
            "the labels are numbers, so they need a `RegressionTask`"
        );
        let prior = ClassPrior::of(dataset).ok_or(Error::NoLabels)?;
        Ok(Self {
            examples: Examples::new(dataset)?,
            metric: choose_metric(None, &prior.metrics())?,
            prior,
            scores: Vec::new(),
            assessment: Assessment::default(),
        })
    }
}

impl<M: GraphModel> Task<M> for NodeTask {
    fn metric(&self) -> &'static str {
        self.metric
    }

    fn loss(&self, model: &M, batch: &GraphBatch) -> Result<Tensor<1>> {
        self.examples.loss(model, batch)
    }

    fn score(&mut self, model: &M, split: Split, device: &Device) -> Result<Option<f64>> {
        (self.scores, self.assessment) = Default::default();
        let is_test = split == Split::Test;
        let ranks = is_test || ["roc_auc", "average_precision"].contains(&self.metric);
        let (mut tally, mut trivial) = (self.prior.tally(ranks), self.prior.tally(ranks));
        let constant = self.prior.logits();
        let add = |node, logits: &[f32]| {
            tally.add(node, logits);
            if is_test {
                trivial.add(node, &constant);
            }
        };
        if !self.examples.for_each((model, device), split, add)? {
            return Ok(None);
        }
        let baseline = named(&trivial.scores(), self.metric).filter(|_| is_test);
        self.assessment.baseline =
            baseline.map(|score| Baseline::new(score, self.prior.baseline_name()));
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
        self.examples.read_input(input);
    }

    fn details(&self) -> Vec<(String, f64)> {
        self.scores.clone()
    }

    fn assessment(&self) -> Assessment {
        self.assessment.clone()
    }

    fn dataset(&self) -> Option<&Dataset> {
        Some(&self.examples.dataset)
    }

    fn divide_scoring(&mut self, ranks: &Ranks) {
        self.examples.ranks = ranks.clone();
    }
}
