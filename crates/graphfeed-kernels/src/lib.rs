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
mod precision;
pub mod product;
mod simd;
mod sort;
mod sparse_rows;
mod stream;
#[cfg(test)]
mod tests;
mod view;

pub use buffer::{Buffer, BufferPool};
pub use hash::value_at;
pub use matrix::{Gather, Matrix};
pub use parallel::parallel_time;
pub use precision::{Precision, round};
pub use sort::counting_sort;
pub use sparse_rows::SparseRows;
pub use view::{Operand, View, Widened};
