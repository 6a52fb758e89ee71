//! An attribute of any type, as rows of bytes in Python's memory.

use std::sync::{Arc, Mutex, PoisonError, RwLock, Weak};

use bytemuck::Pod;
use graphfeed_kernels::Buffer;
use pyo3::prelude::*;

use super::foreign::Foreign;
use crate::error::{Error, Result};

/// Every column that a worker may still read.
static LIVE: Mutex<Vec<Weak<RwLock<Foreign<u8>>>>> = Mutex::new(Vec::new());

#[pyclass(frozen, from_py_object, module = "graphfeed._graphfeed")]
#[derive(Clone)]
pub struct Column {
    bytes: Arc<RwLock<Foreign<u8>>>,
    width: usize,
}

#[pymethods]
impl Column {
    #[new]
    fn new(bytes: Foreign<u8>, rows: usize) -> Result<Self> {
        let width = bytes.len().checked_div(rows).unwrap_or(0);
        if width == 0 || width * rows != bytes.len() {
            return Err(Error::value(format!("{} bytes make no {rows} rows", bytes.len())));
        }
        let bytes = Arc::new(RwLock::new(bytes));
        let mut live = LIVE.lock().unwrap_or_else(PoisonError::into_inner);
        live.retain(|column| column.strong_count() > 0);
        live.push(Arc::downgrade(&bytes));
        Ok(Self { bytes, width })
    }
}

impl Column {
    /// The given rows, end to end. Panics if one is out of range.
    pub fn gather<R: Pod + Into<u64>>(&self, rows: &[R]) -> Buffer<u8> {
        let mut out = Buffer::stale(rows.len().saturating_mul(self.width));
        self.bytes
            .read()
            .unwrap_or_else(PoisonError::into_inner)
            .gather(self.width, rows, &mut out);
        out
    }
}

/// Gives each column that starts in these addresses a copy of its own, so that they may be freed.
#[pyfunction]
pub fn copy_columns_within(py: Python<'_>, start: usize, end: usize) -> PyResult<()> {
    let live = LIVE.lock().unwrap_or_else(PoisonError::into_inner).clone();
    for column in live.iter().filter_map(Weak::upgrade) {
        let bytes = column.read().unwrap_or_else(PoisonError::into_inner);
        let array = (start..end).contains(&bytes.address()).then(|| bytes.owner().clone_ref(py));
        // Python may run other threads from here on, so no lock is held.
        drop(bytes);
        if let Some(array) = array {
            let copy = array.call_method0(py, "copy")?.extract(py)?;
            *column.write().unwrap_or_else(PoisonError::into_inner) = copy;
        }
    }
    Ok(())
}
