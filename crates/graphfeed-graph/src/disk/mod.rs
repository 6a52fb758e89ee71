//! Features that are larger than memory.
//!
//! [`within`] swaps a data set's features for ones that are read from their file, behind a cache of
//! the most used rows. Loaders and exact inference find the budget on the features and keep to it,
//! and the batches are the same as from memory.
//!
//! ```no_run
//! use graphfeed_graph::{disk, store::Store};
//!
//! let store = Store::read("papers".as_ref())?;
//! let dataset = disk::within(store.dataset(), 4 << 30)?;
//! # Ok::<(), graphfeed_graph::Error>(())
//! ```

mod cache;
mod layer_rows;
mod paged;
mod writer;

use std::sync::Arc;

use cache::RowCache;
pub use layer_rows::{LayerRows, Places};
use paged::DiskFeatures;
pub use writer::{RowWriter, ScratchFile};

pub use crate::features::budget::Budget;
use crate::{
    Dataset, Error, Features, INPUT_FEATURE, NodeId, NodeType, Result, RowFile, Table, memory,
};

/// The same data, with every node type's input features read from disk.
///
/// `bytes` is the memory for the row cache, the batches, the model's step and exact inference
/// together; the graph itself comes on top. Features that are not in a store are first copied to a
/// scratch file, but sparse ones stay where they are. Call this before [`Dataset::normalized`], which would hide where they lie.
pub fn within(dataset: &Dataset, bytes: usize) -> Result<Dataset> {
    let budget = Budget(Some(bytes));
    let tables = Vec::from_iter(dataset.graph().node_features(INPUT_FEATURE));
    let values = |features: &Arc<dyn Features>| match features.as_sparse() {
        Some(_) => 0.0,
        None => (features.rows() * features.width()) as f64,
    };
    let total: f64 = tables.iter().flatten().copied().map(values).sum();
    let mut on_disk = dataset.clone();
    for (index, features) in tables.into_iter().enumerate() {
        let Some(features) = features else { continue };
        if let Some(sparse) = features.as_sparse() {
            let sparse = Arc::new(sparse.clone().within(budget));
            on_disk = on_disk.with_features_of(NodeType(index), sparse)?;
            continue;
        }
        let rows = features.rows();
        let file = match features.as_table().and_then(Table::location) {
            Some(file) => file.clone(),
            None => copy(&**features, &Vec::from_iter(0..rows as u32), budget)?,
        };
        let share = (budget.cache() as f64 * values(features) / total) as usize;
        let cache = RowCache::new(&file, rows, share)?;
        let mut features = DiskFeatures::new(file, rows, budget);
        features.cache = cache;
        on_disk = on_disk.with_features_of(NodeType(index), Arc::new(features))?;
    }
    Ok(on_disk)
}

/// The same data, with features that are [on disk](within) copied to a scratch file in `order`.
///
/// Given a partition's order, a cluster batch then reads each of its parts in one piece. Features
/// in memory are left as they are.
pub fn in_order(dataset: &Dataset, order: &[NodeId]) -> Result<Dataset> {
    let dense = dataset.features().filter(|features| features.as_sparse().is_none());
    let Some((features, paging)) = dense.and_then(|f| Some((f, f.paging()?))) else {
        return Ok(dataset.clone());
    };
    let (rows, budget) = (features.rows(), paging.budget);
    let mut places = vec![u32::MAX; rows];
    for (place, node) in (0..).zip(order) {
        places[NodeId::checked(node.0, rows, || format!("entry {place} of the order"))?.index()] =
            place;
    }
    if order.len() != rows || places.contains(&u32::MAX) {
        return Err(Error::Invalid(format!("the order must name each of {rows} nodes once")));
    }
    let mut ordered =
        DiskFeatures::new(copy(&**features, NodeId::rows(order), budget)?, rows, budget);
    (ordered.places, ordered.order) = (Some(places), Some(order.to_vec().into()));
    dataset.clone().with_features(Arc::new(ordered))
}

fn copy(features: &dyn Features, rows: &[u32], budget: Budget) -> Result<RowFile> {
    let (mut file, width) = (ScratchFile::new()?, features.width());
    let rows_at_once = budget.rows_at_once(width);
    let mut values = memory::zeroed(rows_at_once.min(rows.len()) * width);
    for rows in rows.chunks(rows_at_once) {
        let values = &mut values[..rows.len() * width];
        features.gather(rows, values)?;
        file.append(values)?;
    }
    file.finish(width)
}
