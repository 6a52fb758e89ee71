//! A fast, reproducible data loader for training graph neural networks on burn.
//!
//! This is the one crate to depend on. Its modules follow the way that data flows:
//!
//! | Module | Its job |
//! | --- | --- |
//! | [`graph`] | Typed graphs, features, labels, splits and the on-disk store |
//! | [`datasets`] | Files, named data sets and a generator, into a graph |
//! | [`partition`] | Balanced parts with few edges between them |
//! | [`sample`] | Seeds in, ids and edges out |
//! | [`loader`] | Ordered, prefetched batches |
//! | [`job`] | A config, made into data and loaders |
//! | [`kernels`] | The arithmetic on slices beneath all of them |
//! | `nn` | Batches as burn tensors, sparse operations and layers (feature `burn`) |
//! | `train` | The trainer, inference and profiling (feature `train`) |
//!
//! `burn` is the burn crate, in the version and with the features that graphfeed needs. Without
//! default features, it is not built.

#[cfg(feature = "cli")]
pub mod cli;

#[cfg(feature = "burn")]
pub use graphfeed_burn::{self as nn, burn};
pub use graphfeed_datasets as datasets;
pub use graphfeed_graph as graph;
pub use graphfeed_job as job;
pub use graphfeed_kernels as kernels;
pub use graphfeed_loader as loader;
pub use graphfeed_partition as partition;
pub use graphfeed_sample as sample;
#[cfg(feature = "train")]
pub use graphfeed_train as train;

#[cfg(all(doctest, feature = "cli"))]
#[doc = include_str!(concat!("../", env!("CARGO_PKG_README")))]
struct Readme;

/// The manual's snippets, as tests.
#[cfg(all(doctest, feature = "cli"))]
mod manual {
    #[doc = include_str!("../../../docs/burn.md")]
    mod burn {}
    #[doc = include_str!("../../../docs/gpu.md")]
    mod gpu {}
    #[doc = include_str!("../../../docs/graphs.md")]
    mod graphs {}
    #[doc = include_str!("../../../docs/links.md")]
    mod links {}
    #[doc = include_str!("../../../docs/memory.md")]
    mod memory {}
    #[doc = include_str!("../../../docs/partitioning.md")]
    mod partitioning {}
    #[doc = include_str!("../../../docs/queries.md")]
    mod queries {}
    #[doc = include_str!("../../../docs/serving.md")]
    mod serving {}
    #[doc = include_str!("../../../docs/stages.md")]
    mod stages {}
    #[doc = include_str!("../../../docs/typed.md")]
    mod typed {}
}

/// What most programs need, for one `use graphfeed::prelude::*`.
pub mod prelude {
    #[cfg(feature = "burn")]
    pub use crate::nn::{
        Activation, Adjacency, BurnLoader, Decoder, EdgeInputs, GraphBatch, GraphModel, Noise,
        TypedAdjacency,
        layers::{ClusterGcn, Embedding, Gat, Gatv2, Gcn, Gin, Init, Layer, Rgcn, Sage},
    };
    pub use crate::{
        datasets::{DatasetConfig, Generator, load},
        graph::{Collection, Dataset, Edges, Graph, GraphBuilder, Labels, NodeId, Splits},
        loader::{Batch, Loader},
        partition::{PartitionOptions, partition},
        sample::{
            ClusterSampler, GraphSampler, LinkSplit, Links, NegativeDraw, NeighborSampler, Norm,
            SaintDraw, SaintSampler, Sampler,
        },
    };
}
