//! What a loader keeps about its own input.

use graphfeed_graph::{Dataset, INPUT_FEATURE, NodeType};

use crate::{
    Batch, Input, InputTable,
    stages::{Topology, evaluation::EvaluatedStages, standard::Options},
};

/// If the input may not be the data set's own, this many rows of this many batches are compared.
const COMPARED_ROWS: usize = 16;
const COMPARED_BATCHES: usize = 64;
/// Rows of other sizes may be computed in another order, and so round otherwise.
const TOLERANCE: f32 = 1e-4;

pub(crate) struct InputRecord {
    pub options: Options,
    /// What the standard `gather` reads, if that alone makes the input.
    table: Option<InputTable>,
    batches_to_compare: usize,
}

impl InputRecord {
    pub fn new(
        dataset: &Dataset,
        options: Options,
        topology: &Topology,
        is_standard: bool,
    ) -> Self {
        let is_own = options.feature == INPUT_FEATURE
            && EvaluatedStages::of(topology).touching_input().is_empty();
        Self {
            table: is_standard.then(|| InputTable::new(dataset, &options.feature)),
            batches_to_compare: if is_own { 0 } else { COMPARED_BATCHES },
            options,
        }
    }

    /// Gives an aggregated batch its table, and tells `dataset` if the batch has other rows than its own.
    pub fn hand_out(&mut self, batch: &mut Batch, dataset: &Dataset) {
        if let Input::Aggregated(_) = batch.input {
            batch.table = self.table.clone();
        }
        if self.batches_to_compare > 0 {
            self.batches_to_compare -= 1;
            if !has_rows_of(dataset, batch, COMPARED_ROWS) {
                let sets = dataset.graph().node_sets().iter();
                sets.for_each(|set| set.features().mark_input_bypassed());
                self.batches_to_compare = 0;
            }
        }
    }
}

/// Whether `batch` has the data set's own rows, judged by up to `count` evenly spaced nodes of each type.
pub(super) fn has_rows_of(dataset: &Dataset, batch: &Batch, count: usize) -> bool {
    let halves = if matches!(batch.input, Input::Aggregated(_)) { 2 } else { 1 };
    let table = InputTable::new(dataset, INPUT_FEATURE);
    let types = (0..dataset.graph().node_sets().len()).map(NodeType);
    types.zip(batch.input.matrices()).all(|(of, input)| {
        let ([rows, width], nodes) = (input.shape(), batch.subgraph.nodes_of(of));
        let places = (0..rows.min(nodes.len())).step_by(rows.div_ceil(count).max(1));
        table.rows(of, &Vec::from_iter(places.clone().map(|row| nodes[row]))).is_ok_and(|own| {
            let own = own.into_precision(input.precision());
            let is_own = |(at, row): (usize, usize)| {
                are_close(&input.view().row(row)[..width / halves], own.view().row(at))
            };
            places.enumerate().all(is_own)
        })
    })
}

/// Whether two rows are the same but for rounding.
pub(super) fn are_close(row: &[f32], other: &[f32]) -> bool {
    let bound = TOLERANCE * row.iter().fold(0.0, |most, value| value.abs().max(most));
    row.len() == other.len() && !row.iter().zip(other).any(|(a, b)| (a - b).abs() > bound)
}
