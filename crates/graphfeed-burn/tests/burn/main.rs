//! The operations, layers and adapters, against plain versions and finite differences.

mod dense;
mod forms;
#[cfg(feature = "gpu")]
mod gpu;
mod gradients;
mod loading;
mod masks;
mod norms;
mod sparse;
mod support;
