//! Seeds in, ids and edges out: cluster, neighbour and subgraph samplers.
//!
//! A [`Sampler`] has one required method and returns a [`Subgraph`]. It never touches features,
//! threads or epochs, which are the loader's job, so a sampler written outside this crate is as
//! good as those in it.

mod buffer;
mod cluster;
pub mod draw;
mod error;
mod induced;
mod local_edges;
mod matrix;
mod neighbor;
mod norm;
mod numbering;
pub mod product;
mod prune;
mod saint;
mod sampler;
mod subgraph;

pub use buffer::{Buffer, release_idle_buffers};
pub use cluster::ClusterSampler;
pub use error::{Error, Result};
pub use local_edges::{BySource, LocalEdges, LocalId, Weights};
pub use matrix::{Matrix, View};
pub use neighbor::{Fanout, NeighborSampler};
pub use norm::{Norm, Normalization};
pub use saint::{SaintDraw, SaintSampler};
pub use sampler::{Sampler, Scratch, Seeds};
pub use subgraph::{Block, Coverage, Subgraph};
