//! Features that are larger than memory.
//!
//! [`within`] swaps a data set's features for ones that are read from their file, behind a cache of
//! the most used rows. Loaders and exact inference find the budget on the features and keep to it,
//! and the batches are the same as from memory.
//!
//! ```no_run
//! use graphfeed_graph::store::Store;
//! use graphfeed_loader::{Loader, disk};
//! use graphfeed_sample::NeighborSampler;
//!
//! let store = Store::read("papers".as_ref())?;
//! let dataset = disk::within(store.dataset(), 4 << 30)?;
//! let loader = Loader::builder(&dataset, NeighborSampler::new([15, 10])).build()?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod budget;
mod cache;
mod features;
mod file;
mod usage;
mod writer;

use std::sync::Arc;

pub(crate) use budget::Budget;
use cache::RowCache;
use features::DiskFeatures;
use file::RowFile;
use graphfeed_graph::{Dataset, Features, INPUT_FEATURE, NodeId, NodeType, Storage, Table};
use graphfeed_sample::Matrix;
pub(crate) use usage::{DiskUse, reading_stage};
pub use writer::RowWriter;
use writer::ScratchFile;

use crate::{Error, Result};

/// The same data, with every node type's input features read from disk.
///
/// `bytes` is the memory for the row cache, the batches, the model's step and exact inference
/// together; the graph itself comes on top. Features that are not in a store are first copied to a
/// scratch file. Call this before [`Dataset::normalized`], which would hide where they lie.
pub fn within(dataset: &Dataset, bytes: usize) -> Result<Dataset> {
    let budget = Budget(Some(bytes));
    let sets = dataset.graph().node_sets().iter().enumerate();
    let tables = sets
        .filter_map(|(index, set)| Some((NodeType(index), set.features().find(INPUT_FEATURE)?)));
    let values = |features: &Arc<dyn Features>| (features.rows() * features.width()) as f64;
    let total: f64 = tables.clone().map(|(_, features)| values(features)).sum();
    let mut on_disk = dataset.clone();
    for (node_type, features) in tables {
        let (rows, width) = (features.rows(), features.width());
        let file = match features.as_table().and_then(Table::location) {
            Some(at) => {
                RowFile::new(at.file.clone(), at.path.clone(), at.offset, at.element, width)
            }
            None => copy(&**features, &Vec::from_iter(0..rows as u32), budget)?,
        };
        let share = (budget.cache() as f64 * values(features) / total) as usize;
        let cache = RowCache::new(rows, width, file.element, share)?;
        let features = DiskFeatures::new(file, rows, budget).with_cache(cache);
        on_disk = on_disk.with_features_of(node_type, Arc::new(features))?;
    }
    Ok(on_disk)
}

/// The same data, with features that are [on disk](within) copied to a scratch file in `order`.
///
/// Given a partition's order, a cluster batch then reads each of its parts in one piece. Features
/// in memory are left as they are.
pub fn in_order(dataset: &Dataset, order: &[NodeId]) -> Result<Dataset> {
    let Some((features, paging)) = dataset.features().and_then(|f| Some((f, f.paging()?))) else {
        return Ok(dataset.clone());
    };
    let (rows, budget) = (features.rows(), Budget(paging.budget));
    let mut places = vec![u32::MAX; rows];
    for (place, node) in (0..).zip(order) {
        places[NodeId::checked(node.0, rows, || format!("entry {place} of the order"))?.index()] =
            place;
    }
    if order.len() != rows || places.contains(&u32::MAX) {
        return Err(Error::Invalid(format!("the order must name each of {rows} nodes once")));
    }
    let file = copy(&**features, NodeId::rows(order), budget)?;
    let order = Storage::from(order.to_vec());
    let ordered = DiskFeatures::new(file, rows, budget).with_places(places, Some(order));
    Ok(dataset.clone().with_features(Arc::new(ordered))?)
}

fn copy(features: &dyn Features, rows: &[u32], budget: Budget) -> Result<RowFile> {
    let (mut file, width) = (ScratchFile::new()?, features.width());
    for rows in rows.chunks(budget.rows_at_once(width)) {
        file.append(Matrix::gather(features, rows)?.values())?;
    }
    graphfeed_kernels::release_idle_buffers();
    file.finish(width)
}
