//! The forms in which features that were read are held.

mod columns;
mod degrees;
mod dense;
mod gaps;
mod joined;
mod random;
mod sparse;

use std::{path::Path, sync::Arc};

pub(crate) use columns::FeatureColumns;
pub(crate) use degrees::degrees;
pub(crate) use dense::{DenseWriter, from_array};
pub(crate) use gaps::Gaps;
use graphfeed_graph::Features;
pub(crate) use joined::{NO_ROW, joined};
pub(crate) use random::RandomRows;
pub(crate) use sparse::{compressed, from_entries};

use crate::{
    Result,
    file_names::extension,
    npy::{Archive, Array, SparseMatrix},
};

/// Reads an `.npy` file, or an `.npz` file with a sparse matrix or a dense array.
pub(crate) fn from_numpy(path: &Path, scratch: Option<&Path>) -> Result<Arc<dyn Features>> {
    if extension(path) == "npz" {
        let archive = Archive::open(path)?;
        if SparseMatrix::is_in(&archive, "") {
            return from_matrix(&SparseMatrix::open(&archive, "")?);
        }
    }
    from_array(&Array::open_either(path, "x")?, scratch)
}

pub(crate) fn from_matrix(matrix: &SparseMatrix) -> Result<Arc<dyn Features>> {
    let rows = from_entries(matrix.shape, matrix.entries()?);
    Ok(Arc::new(rows.map_err(|error| matrix.values.blame(error))?))
}
