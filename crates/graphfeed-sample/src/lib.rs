//! Seeds in, ids and edges out: cluster, neighbour and subgraph samplers.
//!
//! A [`Sampler`] has one required method and returns a [`Subgraph`]. It never touches features,
//! threads or epochs, which are the loader's job, so a sampler written outside this crate is as
//! good as those in it.

mod error;
mod links;
mod query;
mod sampler;
mod samplers;
mod seeds;
mod shared;
mod subgraph;
mod walk;

pub use error::{Error, Result};
pub use graphfeed_kernels::{Buffer, Matrix, View};
pub use links::{
    DrawnLinks, GivenLinks, LinkSplit, Links, NegativeDraw, SeenNodes, Triple, TripleSplit,
};
pub use query::{
    EdgeTypeSummary, FeatureSummary, Gathered, NO_ID, NodeTypeSummary, Queries, Summary, TreeHop,
};
pub use sampler::{Sampler, Seeds};
pub use samplers::{
    cluster::ClusterSampler,
    flat,
    graphs::GraphSampler,
    neighbor::{Fanout, NeighborSampler},
    pinsage::PinSageSampler,
    saint::{SaintDraw, SaintSampler},
};
pub use seeds::SeedSet;
pub use shared::{NO_NODE, draw, negatives::NegativeSampler, scratch::Scratch, tables::Ragged};
pub use subgraph::{
    Block, Coverage, Subgraph,
    edges::{BySource, LocalEdges, LocalId, Weighting, Weights},
    graphs::BatchGraphs,
    norm::{Norm, Normalization},
    visibility::{HiddenEdge, Visibility},
};
pub use walk::{Frequent, RestartOptions, RestartWalker, Stride, Traces, WalkOptions, Walker};
