//! What a loader keeps about its own input.

use std::sync::Arc;

use graphfeed_graph::{Dataset, INPUT_FEATURE};
use graphfeed_kernels::BufferPool;
use graphfeed_sample::Norm;

use super::{
    InputSource, Source,
    staged::{Staged, has_same_rows},
};
use crate::{
    Batch, Error, Input, InputKind, InputTable, Result,
    stages::{
        Topology,
        engine::Engine,
        evaluation::EvaluatedStages,
        standard::{GATHER, NORMALIZE, Options},
    },
};

/// If the input may not be the data set's own, this many rows of this many batches are compared.
const COMPARED_ROWS: usize = 16;
const COMPARED_BATCHES: usize = 64;

const RANDOM: &str = "it is random, or changed after `collate`. Mark an augmentation `training_only()`, and put a stage that evaluation needs after `gather`";
const AGGREGATED: &str =
    "it is already aggregated. Have them give `Input::Rows`, and do not precompute";

pub(crate) struct InputRecord {
    pub feature: String,
    kind: InputKind,
    norm: Norm,
    /// What the standard `gather` reads, if that alone makes the input.
    table: Option<InputTable>,
    own: InputTable,
    batches_to_compare: usize,
}

impl InputRecord {
    pub fn new(
        dataset: &Dataset,
        options: Options,
        topology: &Topology,
        is_standard: bool,
    ) -> Self {
        let Options { feature, input: kind, norm, .. } = options;
        let is_own =
            feature == INPUT_FEATURE && EvaluatedStages::of(topology).touching_input().is_empty();
        Self {
            table: is_standard.then(|| InputTable::new(dataset, &feature)),
            own: InputTable::new(dataset, INPUT_FEATURE),
            batches_to_compare: if is_own { 0 } else { COMPARED_BATCHES },
            feature,
            kind,
            norm: norm.unwrap_or_default(),
        }
    }

    /// Gives an aggregated batch its table, and tells `dataset` if the batch has other rows than its own.
    pub fn hand_out(&mut self, batch: &mut Batch, dataset: &Dataset) {
        if let Input::Aggregated(_) = batch.input {
            batch.table = self.table.clone();
        }
        if self.batches_to_compare > 0 {
            self.batches_to_compare -= 1;
            if !self.own.is_input_of(batch, COMPARED_ROWS) {
                let sets = dataset.graph().node_sets().iter();
                sets.for_each(|set| set.features().mark_input_bypassed());
                self.batches_to_compare = 0;
            }
        }
    }

    pub fn source(&self, dataset: &Dataset, engine: &Engine) -> Result<InputSource> {
        let stages = EvaluatedStages::of(&engine.topology);
        let mut source = Source {
            feature: self.feature.clone(),
            norm: stages.has_standard(NORMALIZE).then_some(self.norm),
            staged: None,
            is_own: self.feature == INPUT_FEATURE,
        };
        let names = stages.touching_input();
        if !names.is_empty() {
            let first = |topology| {
                Engine::new(dataset, topology, engine.seed, BufferPool::new()).first_batch()
            };
            let (handed_out, sample) = (first(stages.whole()?)?, first(stages.reseeded()?)?);
            let refuse = |reason| Err(Error::InputNotRepeatable { stages: names, reason });
            if !has_same_rows(&handed_out.input, &sample.input) {
                return refuse(RANDOM);
            }
            match (stages.input_stages(), &sample.input) {
                (Some(_), Input::Aggregated(_)) => return refuse(AGGREGATED),
                (Some(own), Input::Rows(_)) => {
                    let kind =
                        if stages.has_standard(GATHER) { self.kind } else { InputKind::None };
                    source.is_own = self.own.is_input_of(&sample, usize::MAX);
                    source.staged = Some(Staged::new(own, kind, dataset, sample));
                }
                _ => {}
            }
        }
        Ok(InputSource(Some(Arc::new(source))))
    }
}
