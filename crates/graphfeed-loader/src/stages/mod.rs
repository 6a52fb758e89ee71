//! How a batch is made, as a graph of stages. Only those who add a stage need this module.
//!
//! A stage reads a tuple of shared values and returns a tuple; each element is a numbered slot.
//! The standard stages are:
//!
//! | Stage | Reads | Gives |
//! | --- | --- | --- |
//! | `seeds` | | [`BatchSeeds`](crate::BatchSeeds) |
//! | `sample` | the seeds | `Subgraph` |
//! | `normalize` | the subgraph | `Subgraph`, checked and weighted; [`Size`](crate::Size) |
//! | `targets` | the subgraph and seeds | [`Targets`](crate::Targets) |
//! | `prune`, on request | the subgraph and targets | both, pruned |
//! | `transpose`, on request | the subgraph | `Subgraph` |
//! | `gather` | the subgraph | [`Input`](crate::Input) |
//! | `gather_edges` | the subgraph | `Vec<Vec<Matrix>>` |
//! | `collate` | the results | [`Batch`](crate::Batch) |

pub(crate) mod engine;
pub(crate) mod evaluation;
mod renumbering;
mod stage;
pub(crate) mod standard;
mod topology;

pub use stage::{Inputs, Outputs, SlotType, SlotValue, Stage, StageContext};
pub use topology::{Stages, Topology};
