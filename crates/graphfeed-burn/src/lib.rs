//! Graph batches as burn tensors, with sparse operations and layers.
//!
//! burn has no sparse tensors, and its stock dropout, layer norm and losses each cost more on a CPU
//! than a layer's matrix product. So the [`ops`] here are fused kernels with their own gradients.
//! The [`layers`] are ordinary burn modules built from them.

mod adam;
mod adjacency;
mod batch;
mod cpu;
mod data_loader;
mod decoder;
mod defaults;
mod extension;
#[cfg(feature = "gpu")]
mod gpu;
#[cfg(not(feature = "gpu"))]
#[path = "gpu/absent.rs"]
mod gpu;
pub mod layers;
mod loss;
mod model;
mod operation;
pub mod ops;
pub mod plain;
mod pool;
mod row_gradients;
mod storage;
mod tensors;
mod typed;
mod upload;

pub use adam::{adam_step, adam_step_of_rows, has_adam_step};
pub use adjacency::Adjacency;
pub use batch::GraphBatch;
pub use burn;
pub use cpu::shared_data;
pub use data_loader::BurnLoader;
pub use decoder::{Decoder, RelationDecoder, TripleScore};
pub use graphfeed_kernels::ops::{Activation, Noise};
pub use graphfeed_loader::{EdgeInputs, Error, Result};
pub use model::{GraphModel, changes_input, unchanged};
pub use pool::Graphs;
pub use row_gradients::{RowGradient, gradients_by_rows};
pub use tensors::tensor_from;
pub use typed::TypedAdjacency;
pub use upload::{Uploader, open_gpu, wait_for};
