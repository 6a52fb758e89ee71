//! The gradient of a table of learned rows, for only the rows that a batch read.

use std::cell::RefCell;

use burn::{
    Tensor,
    module::{Module, Param, ParamId},
    optim::GradientsParams,
};
use graphfeed_graph::NodeId;
use graphfeed_sample::LocalEdges;

use crate::{Adjacency, Result, ops};

thread_local! {
    /// What has been read since [`gradients_by_rows`] began on this thread, if it has.
    static READ: RefCell<Option<Vec<RowGradient>>> = const { RefCell::new(None) };
}

/// The gradient of some rows of an [`Embedding`](crate::layers::Embedding).
pub struct RowGradient {
    /// The table.
    pub table: ParamId,
    /// The rows, each once.
    pub rows: Vec<u32>,
    /// A gradient for each.
    pub values: Tensor<2>,
}

/// The rows of `nodes`. Within [`gradients_by_rows`], the backward pass ends at them.
pub(crate) fn look_up(table: &Param<Tensor<2>>, nodes: &[NodeId]) -> Result<Tensor<2>> {
    let (all, rows) = (table.val(), NodeId::rows(nodes));
    if nodes.is_empty() || !all.is_require_grad() || READ.with_borrow(Option::is_none) {
        return ops::select_rows(all, rows.iter().copied());
    }
    let values = ops::select_rows(all.inner(), rows.iter().copied())?.autodiff().require_grad();
    let read = RowGradient { table: table.id, rows: rows.into(), values: values.clone() };
    READ.with_borrow_mut(|all| all.as_mut().map(|all| all.push(read)));
    Ok(values)
}

/// Computes a `loss` of `model` and its gradients, in a time that does not depend on the size of its
/// embedding tables. A table that the loss also uses as a whole has an ordinary gradient.
pub fn gradients_by_rows<E>(
    model: &impl Module,
    loss: impl FnOnce() -> Result<Tensor<1>, E>,
) -> Result<(Tensor<1>, GradientsParams, Vec<RowGradient>), E> {
    let outer = READ.replace(Some(Vec::new()));
    let loss = loss();
    let (mut read, loss) = (READ.replace(outer).unwrap_or_default(), loss?);
    let mut gradients = loss.backward();
    read.retain_mut(|read| {
        read.values.grad_remove(&mut gradients).map(|values| read.values = values).is_some()
    });
    read.sort_by_key(|read| read.table.val());
    let (mut whole, mut by_rows) = (GradientsParams::from_grads(gradients, model), Vec::new());
    for reads in read.chunk_by(|a, b| a.table == b.table) {
        let table = reads[0].table;
        let rows = Vec::from_iter(reads.iter().flat_map(|read| &read.rows).copied());
        let values = match reads {
            [only] => only.values.clone(),
            _ => Tensor::cat(reads.iter().map(|read| read.values.clone()).collect(), 0),
        };
        if let Some(other) = whole.remove::<2>(table) {
            let count = other.dims()[0];
            whole.register(table, other + summed(values, rows, count));
            continue;
        }
        let mut distinct = rows.clone();
        distinct.sort_unstable();
        distinct.dedup();
        by_rows.push(if distinct.len() == rows.len() {
            RowGradient { table, rows, values }
        } else {
            let places =
                rows.iter().map(|row| distinct.partition_point(|other| other < row) as u32);
            RowGradient { table, values: summed(values, places, distinct.len()), rows: distinct }
        });
    }
    Ok((loss, whole, by_rows))
}

/// `count` rows, each the sum of the `values` that have its place.
fn summed(values: Tensor<2>, places: impl IntoIterator<Item = u32>, count: usize) -> Tensor<2> {
    let pairs = Vec::from_iter((0..).zip(places));
    let edges = LocalEdges::from_pairs(&pairs, pairs.len(), count).expect("the places are rows");
    ops::sum(values, &Adjacency::new(edges))
}
