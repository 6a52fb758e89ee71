//! The ordered, prefetching batch loader.
//!
//! A batch is a pure function of (seed, epoch, step). So the stream is the same for any number of
//! workers, and resuming needs only those numbers.
//!
//! ```
//! use graphfeed_graph::{Dataset, Edges, GraphBuilder};
//! use graphfeed_loader::Loader;
//! use graphfeed_sample::NeighborSampler;
//!
//! let ring = Edges::from_pairs((0..10).map(|node| (node, (node + 1) % 10)));
//! let dataset = Dataset::new(GraphBuilder::plain(10, ring)?.build());
//! let mut loader = Loader::builder(&dataset, NeighborSampler::new([2, 2])).batch_size(4).build()?;
//! for epoch in 0..3 {
//!     for batch in loader.epoch(epoch) {
//!         assert!(batch?.targets.len() <= 4);
//!     }
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod batch;
mod builder;
mod error;
mod input;
mod layerwise;
mod loader;
mod plan;
mod prefetch;
pub mod stages;
mod statistics;

pub use batch::{
    Batch, Input, InputKind, Size,
    edge_inputs::EdgeInputs,
    table::InputTable,
    targets::{LinkTargets, NodeTargets, TargetLabels, Targets},
};
pub use builder::LoaderBuilder;
pub use error::{BoxError, Error, Result, panic_message};
pub use graphfeed_graph::disk;
pub use graphfeed_kernels::Precision;
pub use input::InputSource;
pub use layerwise::{LayerwiseLoader, Pieces, Summed};
pub use loader::{BatchStream, Batches, Loader, LoaderState};
pub use plan::{items::BatchSeeds, position::Position, shard::Shard};
pub use prefetch::{
    Prefetcher, Window,
    workers::{as_worker, pause_workers},
};
pub use statistics::{CacheUse, StageTime, Statistics, peak_rss_mib};
