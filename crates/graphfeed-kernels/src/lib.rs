//! Arithmetic on slices, and pooled buffers. Nothing here knows a graph or a tensor.
//!
//! Vector instructions are chosen at run time. Work is split by sizes alone, and partial sums are
//! added in a fixed order, so results do not depend on the number of threads.

pub mod adam;
mod buffer;
mod hash;
mod matmul;
mod matrix;
pub mod memory;
pub mod ops;
mod parallel;
pub mod product;
mod simd;
mod sort;
#[cfg(test)]
mod tests;

pub use buffer::{Buffer, BufferPool};
pub use hash::value_at;
pub use matrix::{Gather, Matrix, View};
pub use sort::counting_sort;
