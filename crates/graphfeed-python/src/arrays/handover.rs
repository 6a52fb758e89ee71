//! Gives a pooled buffer to NumPy. It returns to its pool when the last array or tensor on it dies.
#![allow(unsafe_code)]

use bytemuck::Pod;
use graphfeed_kernels::Buffer;
use numpy::{Element, PyArrayDyn, ndarray::ArrayViewMutD};
use pyo3::prelude::*;

/// Owns the memory of an array, and offers no way to reach it.
#[pyclass(frozen, module = "graphfeed._graphfeed")]
struct PooledMemory {
    _buffer: Box<dyn Send + Sync>,
}

/// The buffer's bytes as a writable array of `U`. Panics if they do not have this shape.
pub fn to_array<'py, U: Pod + Element>(
    py: Python<'py>,
    mut buffer: Buffer<impl Pod + Send + Sync>,
    shape: &[usize],
) -> PyResult<Bound<'py, PyAny>> {
    let values: &mut [U] = bytemuck::cast_slice_mut(&mut buffer);
    assert_eq!(values.len(), shape.iter().product::<usize>(), "the shape must fit the buffer");
    let start = values.as_mut_ptr();
    let owner = Bound::new(py, PooledMemory { _buffer: Box::new(buffer) })?;
    // SAFETY: the values are on the heap, so moving the buffer has left them in place, and they have
    // this shape. The array keeps `owner` alive, and nothing else reads or frees them until it drops.
    let array = unsafe {
        PyArrayDyn::borrow_from_array(
            &ArrayViewMutD::from_shape_ptr(shape, start),
            owner.into_any(),
        )
    };
    Ok(array.into_any())
}

/// As [`to_array`], with one dimension and the buffer's own type.
pub fn to_vector<T: Pod + Element>(
    py: Python<'_>,
    buffer: Buffer<T>,
) -> PyResult<Bound<'_, PyAny>> {
    let len = buffer.len();
    to_array::<T>(py, buffer, &[len])
}

pub fn to_vectors<T: Pod + Element>(
    py: Python<'_>,
    buffers: Vec<Buffer<T>>,
) -> PyResult<Vec<Bound<'_, PyAny>>> {
    buffers.into_iter().map(|buffer| to_vector(py, buffer)).collect()
}
