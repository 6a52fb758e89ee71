use burn::{Tensor, tensor::Device};
use graphfeed_burn::{GraphBatch, GraphModel};
use graphfeed_graph::{Dataset, Names, NodeId, Numbers};
use graphfeed_job::{
    TargetScale,
    scores::{Assessment, Baseline, NUMBER_METRICS, NumberTally, choose_metric},
};
use graphfeed_loader::{InputSource, TargetLabels};

use super::{
    examples::Examples,
    task::{Split, Task, named},
};
use crate::{Error, Job, Ranks, Result, ensure};

/// Regression on nodes or, in a collection, on whole graphs, scored exactly by RMSE, MAE and R².
///
/// The model gives each target in standard deviations from its training mean; see [`TargetScale`].
pub struct RegressionTask {
    examples: Examples,
    numbers: Numbers,
    scale: TargetScale,
    metric: &'static str,
    scores: Vec<(String, f64)>,
    assessment: Assessment,
}

impl RegressionTask {
    /// The task that the job's config describes. Fails unless training has a value of each target.
    pub fn for_job(job: &Job) -> Result<Self> {
        let dataset = job.evaluation_set()?;
        let labels = dataset.labels().ok_or(Error::NoLabels)?;
        let (Some(numbers), Some(scale)) = (labels.numbers(), &job.preprocessing().targets) else {
            return Err(Error::Invalid(
                "a `RegressionTask` needs a job whose `train.task` is a regression".into(),
            ));
        };
        let mut examples = Examples::new(&dataset)?;
        examples.pooling = job.config().model.pooling;
        examples.sample_like(job)?;
        for target in 0..numbers.width() {
            ensure!(
                dataset.splits().train.iter().any(|at| !numbers.row(at.index())[target].is_nan()),
                "the training split has no value of the target `{}`",
                Names::or_row(labels.class_names(), target)
            );
        }
        Ok(Self {
            examples,
            numbers: numbers.clone(),
            scale: scale.clone(),
            metric: choose_metric(
                job.config().train.metric.as_deref(),
                &NUMBER_METRICS.map(String::from),
            )?,
            scores: Vec::new(),
            assessment: Assessment::default(),
        })
    }
}

impl<M: GraphModel> Task<M> for RegressionTask {
    fn metric(&self) -> &'static str {
        self.metric
    }

    fn lower_is_better(&self) -> bool {
        self.metric != "r2"
    }

    fn loss(&self, model: &M, batch: &GraphBatch) -> Result<Tensor<1>> {
        let mut targets = batch.targets().clone();
        if let TargetLabels::Numbers(rows) = &mut targets.labels {
            for (value, target) in
                rows.values_mut().iter_mut().zip((0..self.numbers.width()).cycle())
            {
                *value = self.scale.standardized(target, *value);
            }
        }
        self.examples.loss(model, &batch.clone().with_targets(targets))
    }

    fn score(&mut self, model: &M, split: Split, device: &Device) -> Result<Option<f64>> {
        let [mut tally, mut trivial] = [(); 2].map(|()| NumberTally::new(self.numbers.width()));
        self.examples.for_each((model, device), split, |example: NodeId, output| {
            let actual = self.numbers.row(example.index());
            tally.add(actual, self.scale.predictions(output));
            trivial.add(actual, self.scale.means.iter().copied());
        })?;
        let lower_is_better = Task::<M>::lower_is_better(self);
        let baseline =
            |score| Baseline { lower_is_better, ..Baseline::new(score, "the training mean") };
        self.assessment.baseline = named(&trivial.scores(), self.metric).map(baseline);
        self.scores = tally.scores();
        Ok(named(&self.scores, self.metric))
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
