use burn::{Tensor, tensor::Device};
use graphfeed_burn::{GraphBatch, GraphModel};
use graphfeed_graph::{Dataset, Labels};

use crate::{Error, Inference, Ranks, Result, error::ensure, metric};

/// The held-out data that a model is scored on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Split {
    /// Chooses the best epoch.
    Val,
    /// Is scored once, with that epoch's weights.
    Test,
}

/// What a model of type `M` is trained for.
pub trait Task<M> {
    /// The name of the score.
    fn metric(&self) -> &'static str;

    /// The loss of a batch that has targets.
    fn loss(&self, model: &M, batch: &GraphBatch) -> Result<Tensor<1>>;

    /// A score from 0 to 1, the higher the better; `None` if the split is empty.
    ///
    /// `model` and `device` are without autodiff.
    fn score(&mut self, model: &M, split: Split, device: &Device) -> Result<Option<f64>>;

    /// Says that all of `ranks` will call [`score`](Self::score) together, so that they can
    /// [divide](Inference::divided_among) the work. By default each does all of it.
    fn divide_scoring(&mut self, _ranks: &Ranks) {}
}

/// Node classification, scored exactly on the whole graph: by accuracy, or micro-F1 if multi-label.
pub struct NodeTask {
    dataset: Dataset,
    labels: Labels,
    plans: [Option<Inference>; 2],
    ranks: Ranks,
}

impl NodeTask {
    /// Fails unless some training node has a label.
    pub fn new(dataset: &Dataset) -> Result<Self> {
        let missing = || Error::Invalid("the data has no labels: set `dataset.labels`".into());
        let labels = dataset.labels().ok_or_else(missing)?.clone();
        ensure!(
            dataset.splits().train.iter().any(|&node| labels.is_labelled(node)),
            "the training split has no labelled node"
        );
        Ok(Self { dataset: dataset.clone(), labels, plans: [None, None], ranks: Ranks::default() })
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
                let plan = Inference::new(&self.dataset, model, model.depth(), nodes)?;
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
