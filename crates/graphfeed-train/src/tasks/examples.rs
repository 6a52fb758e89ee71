//! What the tasks with labels share: a model's outputs for the labelled nodes or graphs.

use std::sync::Arc;

use burn::{Tensor, tensor::Device};
use graphfeed_burn::{GraphBatch, GraphModel};
use graphfeed_graph::{Dataset, NodeId};
use graphfeed_loader::InputSource;
use graphfeed_sample::Sampler;

use super::Split;
use crate::{
    Job, Ranks, Result,
    config::Pooling,
    ensure,
    inference::{Outputs, timed_sampler},
    pooling::{ExampleOutputs, pooled},
};

pub(super) struct Examples {
    pub dataset: Dataset,
    pub pooling: Pooling,
    pub ranks: Ranks,
    input: InputSource,
    plans: [Option<ExampleOutputs>; 2],
    /// If nodes have times: what draws their neighbourhoods, and its seed.
    sampler: Option<(Arc<dyn Sampler>, u64)>,
}

impl Examples {
    /// Fails unless some training example has a label.
    pub fn new(dataset: &Dataset) -> Result<Self> {
        ensure!(
            !dataset.labelled(dataset.splits().train.iter().copied()).is_empty(),
            "the training split has no labelled {}",
            dataset.example_noun()
        );
        let (pooling, ranks, input, plans, sampler) = Default::default();
        Ok(Self { dataset: dataset.clone(), pooling, ranks, input, plans, sampler })
    }

    /// Scores nodes with times on what the job's sampler draws.
    pub fn sample_like(&mut self, job: &Job) -> Result<()> {
        timed_sampler(job).map(|sampler| self.sampler = sampler)
    }

    pub fn read_input(&mut self, input: &InputSource) {
        (self.input, self.plans) = (input.clone(), [None, None]);
    }

    pub fn loss(&self, model: &impl GraphModel, batch: &GraphBatch) -> Result<Tensor<1>> {
        Ok(batch.loss(pooled(model.forward(batch)?, batch, self.pooling))?)
    }

    /// Calls `visit` with each labelled example of a split and its output. False if there is none.
    pub fn for_each(
        &mut self,
        (model, device): (&impl GraphModel, &Device),
        split: Split,
        mut visit: impl FnMut(NodeId, &[f32]),
    ) -> Result<bool> {
        let plan = match &mut self.plans[split as usize] {
            Some(plan) => plan,
            unplanned => {
                let splits = self.dataset.splits();
                let all = if split == Split::Val { &splits.val } else { &splits.test };
                let labelled = self.dataset.labelled(all.iter().copied());
                if labelled.is_empty() {
                    return Ok(false);
                }
                let plan = |dataset: &Dataset, nodes| {
                    let (layers, sampler) = (model.depth(), self.sampler.as_ref());
                    let plan = Outputs::new(&self.input, dataset, model, layers, nodes, sampler)?;
                    Ok(plan.divided_among(&self.ranks))
                };
                unplanned.insert(ExampleOutputs::new(
                    &self.dataset,
                    labelled.into(),
                    self.pooling,
                    plan,
                )?)
            }
        };
        plan.run(model, device, |examples, rows| {
            examples.iter().enumerate().for_each(|(row, &example)| visit(example, rows.row(row)));
            Ok(())
        })?;
        Ok(true)
    }
}
