//! Keeps a model's embedding ahead of the aggregation, even if the loader has aggregated already.
//!
//! One row shows whether the model changes its input. If it does, the batch's rows are fetched
//! again, embedded, and aggregated here.

use std::{
    collections::BTreeSet,
    sync::{Mutex, MutexGuard, PoisonError},
};

use burn::{Tensor, tensor::Device};
use graphfeed_graph::NodeId;
use graphfeed_loader::Input;
use graphfeed_sample::{LocalEdges, Matrix, Subgraph};

use crate::{
    GraphBatch, GraphModel, Result,
    defaults::{Method, MethodOf, note_default, watch},
    ops,
};

/// Those known to change their input. They are not tried again, as they may keep statistics of it.
static CHANGING: Mutex<BTreeSet<MethodOf>> = Mutex::new(BTreeSet::new());

fn changing() -> MutexGuard<'static, BTreeSet<MethodOf>> {
    CHANGING.lock().unwrap_or_else(PoisonError::into_inner)
}

/// What a [`GraphModel::embed`] of your own returns for a node type whose features it leaves alone.
///
/// `Ok(features)` gives the same outputs, but this also keeps the speed of an aggregating loader.
pub fn unchanged<M: GraphModel + ?Sized>(_model: &M, features: Tensor<2>) -> Result<Tensor<2>> {
    note_default(Method::Embed.of::<M>());
    Ok(features)
}

/// Whether `model` makes something else of a plain graph's features, which have `width` columns,
/// before its first layer. They can then not be aggregated ahead of it.
pub fn changes_input<M>(model: &M, width: usize, device: &Device) -> Result<bool>
where
    M: GraphModel + ?Sized,
{
    changes(Method::Inputs.of::<M>(), &|row| model.inputs(row), (NodeId(0), width), device)
}

type Embed<'a> = &'a dyn Fn(&GraphBatch) -> Result<Vec<Tensor<2>>>;

fn changes(
    method: MethodOf,
    embed: Embed,
    (node, width): (NodeId, usize),
    device: &Device,
) -> Result<bool> {
    if changing().contains(&method) {
        return Ok(true);
    }
    let subgraph = Subgraph::induced(vec![node], LocalEdges::from_pairs(&[], 1, 1)?);
    let row =
        GraphBatch::without_targets(subgraph, Input::Rows(vec![Matrix::zeros(1, width)]), device)?;
    let (embedded, is_unchanged) = watch(method, || embed(&row));
    embedded?;
    if !is_unchanged {
        changing().insert(method);
    }
    Ok(!is_unchanged)
}

impl GraphBatch {
    /// For each node type, what `model`'s first layer reads with this batch's edges.
    pub fn embedded_by<M: GraphModel + ?Sized>(&self, model: &M) -> Result<Vec<Tensor<2>>> {
        self.before_aggregation(Method::Inputs.of::<M>(), &|rows| model.inputs(rows))
    }

    /// Calls `embed`, which is a model's `method`, on a batch that has a row for each node.
    pub(crate) fn before_aggregation(
        &self,
        method: MethodOf,
        embed: Embed,
    ) -> Result<Vec<Tensor<2>>> {
        if !self.is_aggregated {
            return embed(self);
        }
        let (joined, node) = (self.input(), self.nodes().first().copied().unwrap_or(NodeId(0)));
        if !changes(method, embed, (node, joined.dims()[1] / 2), &joined.device())? {
            return Ok(vec![joined]);
        }
        let rows = self.unaggregated()?;
        let (embedded, is_unchanged) = watch(method, || embed(&rows));
        if is_unchanged {
            changing().remove(&method);
            return Ok(vec![joined]);
        }
        Ok(embedded?.into_iter().map(|x| ops::join(x, &rows.adjacency(0))).collect())
    }
}
