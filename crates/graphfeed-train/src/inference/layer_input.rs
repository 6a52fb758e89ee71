//! What exact inference keeps between two layers.

use std::sync::Arc;

use graphfeed_burn::layers::LinearPart;
use graphfeed_graph::{
    Features, NodeId,
    disk::{Budget, LayerRows, Places},
};
use graphfeed_loader::{LayerwiseLoader, Summed};
use graphfeed_sample::View;

use crate::Result;

/// For each node type, its rows, if it has any.
pub(super) type Tables = Vec<Option<Arc<dyn Features>>>;

pub(super) enum LayerInput {
    Tables(Tables),
    /// For a layer of a plain graph that starts by aggregating, and may have multiplied already.
    Summed {
        rows: Summed,
        is_multiplied: bool,
    },
}

/// Collects the rows for a layer that starts by aggregating.
pub(super) struct SummedWriter {
    places: Places,
    /// The layer's outputs, if the rows are its products.
    multiplied: Option<usize>,
    budget: Budget,
    own: Option<LayerRows>,
    sent: Option<LayerRows>,
}

impl SummedWriter {
    pub fn new(places: Places, part: Option<&LinearPart>, budget: Budget) -> Self {
        Self { places, multiplied: part.map(|part| part.shape()[1]), budget, own: None, sent: None }
    }

    pub fn append(&mut self, rows: View) -> Result<()> {
        let Self { places, multiplied, budget, own, sent } = self;
        let width = multiplied.unwrap_or(rows.width());
        let start = rows.width() - width;
        if start > 0 {
            let own = get_or_try(own, || LayerRows::to_read(places.clone(), start, *budget))?;
            own.append(rows.columns(0..start))?;
        }
        let sent = get_or_try(sent, || LayerRows::to_sum(places.clone(), width, *budget))?;
        Ok(sent.append(rows.columns(start..rows.width()))?)
    }

    /// The input for computing `nodes`. Some row must have been appended.
    pub fn finish(self, sweep: &LayerwiseLoader, nodes: &[NodeId]) -> Result<LayerInput> {
        let rows = sweep.summed(nodes, self.own, self.sent.expect("there are rows"))?;
        Ok(LayerInput::Summed { rows, is_multiplied: self.multiplied.is_some() })
    }
}

/// A table's width is only known once its first rows are.
pub(super) fn get_or_try<T, E>(
    slot: &mut Option<T>,
    make: impl FnOnce() -> Result<T, E>,
) -> Result<&mut T, E> {
    Ok(match slot {
        Some(made) => made,
        unmade => unmade.insert(make()?),
    })
}
