//! The operations, layers and adapters, against plain versions and finite differences.

mod dense;
mod forms;
#[cfg(feature = "gpu")]
mod gpu;
mod gradients;
mod graphs;
mod loading;
mod masks;
mod messages;
mod norms;
mod rows;
mod sparse;
mod support;
