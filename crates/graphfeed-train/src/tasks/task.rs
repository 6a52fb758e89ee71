use burn::{Tensor, tensor::Device};
use graphfeed_burn::GraphBatch;
use graphfeed_graph::Dataset;
use graphfeed_loader::InputSource;

use crate::{Job, Ranks, Result, scores::Assessment};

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

    /// Whether the score is an error, so that the best epoch has the lowest.
    fn lower_is_better(&self) -> bool {
        false
    }

    /// The loss of a batch that has targets.
    fn loss(&self, model: &M, batch: &GraphBatch) -> Result<Tensor<1>>;

    /// The score; `None` if the split gives none, as an empty one does.
    ///
    /// `model` and `device` are without autodiff.
    fn score(&mut self, model: &M, split: Split, device: &Device) -> Result<Option<f64>>;

    /// Takes up the job's `train.metric`. A trainer calls it first, and refuses a metric that is not taken up.
    fn configure(&mut self, _job: &Job) -> Result<()> {
        Ok(())
    }

    /// Says where training's features come from, so that scoring can [read](crate::Inference::reading) the same.
    fn read_input(&mut self, _input: &InputSource) {}

    /// The data that it scores on, so that a trainer can refuse a task made for other data.
    fn dataset(&self) -> Option<&Dataset> {
        None
    }

    /// Says that all of `ranks` will call [`score`](Self::score) together, so that they can
    /// [divide](crate::Inference::divided_among) the work. By default each does all of it.
    fn divide_scoring(&mut self, _ranks: &Ranks) {}

    /// Other measures of the last [`score`](Self::score), by name.
    fn details(&self) -> Vec<(String, f64)> {
        Vec::new()
    }

    /// The loss, the baseline and the counts that go with the last [`score`](Self::score).
    fn assessment(&self) -> Assessment {
        Assessment::default()
    }
}

impl<M, T: Task<M> + ?Sized> Task<M> for Box<T> {
    fn metric(&self) -> &'static str {
        (**self).metric()
    }

    fn lower_is_better(&self) -> bool {
        (**self).lower_is_better()
    }

    fn loss(&self, model: &M, batch: &GraphBatch) -> Result<Tensor<1>> {
        (**self).loss(model, batch)
    }

    fn score(&mut self, model: &M, split: Split, device: &Device) -> Result<Option<f64>> {
        (**self).score(model, split, device)
    }

    fn dataset(&self) -> Option<&Dataset> {
        (**self).dataset()
    }

    fn divide_scoring(&mut self, ranks: &Ranks) {
        (**self).divide_scoring(ranks)
    }

    fn details(&self) -> Vec<(String, f64)> {
        (**self).details()
    }

    fn read_input(&mut self, input: &InputSource) {
        (**self).read_input(input)
    }

    fn assessment(&self) -> Assessment {
        (**self).assessment()
    }

    fn configure(&mut self, job: &Job) -> Result<()> {
        (**self).configure(job)
    }
}

/// The score of this name.
pub(super) fn named(scores: &[(String, f64)], name: &str) -> Option<f64> {
    scores.iter().find(|score| score.0 == name).map(|score| score.1)
}
