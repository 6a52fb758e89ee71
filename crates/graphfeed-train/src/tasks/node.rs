use std::sync::Arc;

use burn::{Tensor, tensor::Device};
use graphfeed_burn::{GraphBatch, GraphModel};
use graphfeed_graph::{Dataset, Labels};
use graphfeed_job::scores::ClassTally;
use graphfeed_sample::Sampler;

use super::{Split, Task};
use crate::{
    Error, Job, Ranks, Result, ensure,
    inference::{Outputs, timed_sampler},
};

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
        let labels = dataset.labels().ok_or(Error::NoLabels)?.clone();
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
        if self.labels.is_multi() { "micro_f1" } else { "accuracy" }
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
        let mut tally = ClassTally::default();
        plan.run(model, device, |nodes, logits| {
            for (row, &node) in nodes.iter().enumerate() {
                tally.add(&self.labels, node, logits.row(row));
            }
            Ok(())
        })?;
        Ok(Some(tally.score()))
    }

    fn dataset(&self) -> Option<&Dataset> {
        Some(&self.dataset)
    }

    fn divide_scoring(&mut self, ranks: &Ranks) {
        self.ranks = ranks.clone();
    }
}
