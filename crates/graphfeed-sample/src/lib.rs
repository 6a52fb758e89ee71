//! Seeds in, ids and edges out: cluster, neighbour and subgraph samplers.
//!
//! A [`Sampler`] has one required method and returns a [`Subgraph`]. It never touches features,
//! threads or epochs, which are the loader's job, so a sampler written outside this crate is as
//! good as those in it.

mod alias;
mod cluster;
pub mod draw;
mod error;
mod forward;
mod frontier;
mod hop;
mod induced;
mod links;
mod local_edges;
mod negatives;
mod neighbor;
mod norm;
mod numbering;
mod pick;
mod pinsage;
mod prune;
mod query;
mod saint;
mod sampler;
mod search;
mod seeds;
mod subgraph;
mod tables;
mod walk;

pub use cluster::ClusterSampler;
pub use error::{Error, Result};
pub use graphfeed_kernels::{Buffer, Matrix, View};
pub use hop::NO_NODE;
pub use links::{DrawnLinks, LinkSplit, Links, NegativeDraw};
pub use local_edges::{BySource, LocalEdges, LocalId, Weights};
pub use negatives::NegativeSampler;
pub use neighbor::{Fanout, NeighborSampler};
pub use norm::{Norm, Normalization};
pub use pinsage::PinSageSampler;
pub use query::{
    EdgeTypeSummary, FeatureSummary, Gathered, NO_ID, NodeTypeSummary, Queries, Summary, TreeHop,
};
pub use saint::{SaintDraw, SaintSampler};
pub use sampler::{Sampler, Scratch, Seeds};
pub use seeds::{HiddenEdge, SeedSet, Sight};
pub use subgraph::{Block, Coverage, Subgraph};
pub use tables::Ragged;
pub use walk::{Frequent, RestartOptions, RestartWalker, Stride, Traces, WalkOptions, Walker};
