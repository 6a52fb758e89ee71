//! NumPy's `.npy` and `.npz` files.

mod array;
mod dtype;
mod edges;
mod folds;
mod sparse;
mod times;
mod write;

use std::path::Path;

pub(crate) use array::{Archive, Array};
pub(crate) use dtype::{Number, decode};
pub(crate) use edges::EdgeArray;
pub(crate) use folds::Fold;
pub(crate) use sparse::{SparseMatrix, row_offsets};
pub use write::{Element, NpzWriter, write, write_header, write_values};

use crate::Result;

/// Reads a one-dimensional `.npy` array of whole numbers, whatever their type.
pub fn read_integers(path: impl AsRef<Path>) -> Result<Vec<i64>> {
    Array::open(path.as_ref())?.vector()
}
