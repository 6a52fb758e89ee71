//! Reads an array that Python owns and may write to at any time.
//!
//! No Rust reference to its values is ever made. They are only copied out, and any bits are a valid
//! value, so a concurrent write can change what is read and nothing else.
#![allow(unsafe_code)]

mod rows;

use std::{hint::black_box, ops::Range};

use bytemuck::Pod;
use graphfeed_graph::{NodeId, memory};
use numpy::{Element, PyArray1, prelude::*};
use pyo3::{exceptions::PyTypeError, prelude::*};

/// A contiguous array of one dimension, which any thread may read.
pub struct Foreign<T> {
    /// NumPy neither frees nor resizes an array that has a reference.
    owner: Py<PyArray1<T>>,
    start: *const T,
    len: usize,
}

// SAFETY: the pointer is only read through, and `owner` may be dropped on any thread.
unsafe impl<T: Pod> Send for Foreign<T> {}
// SAFETY: as above.
unsafe impl<T: Pod> Sync for Foreign<T> {}

impl<T: Element> FromPyObject<'_, '_> for Foreign<T> {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        let array = object.cast::<PyArray1<T>>()?;
        if !array.is_contiguous() {
            return Err(PyTypeError::new_err("the array must be contiguous"));
        }
        Ok(Self { start: array.data(), len: array.len(), owner: array.to_owned().unbind() })
    }
}

impl<T: Pod> Foreign<T> {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn address(&self) -> usize {
        self.start.addr()
    }

    pub fn owner(&self) -> &Py<PyArray1<T>> {
        &self.owner
    }

    /// Fills `out` with the values from `first` on. Panics if there are too few.
    #[inline]
    pub fn read(&self, first: usize, out: &mut [T]) {
        assert!(first <= self.len && out.len() <= self.len - first, "a read past an array's end");
        // Hidden from the compiler, which may then assume nothing about the bytes that are read.
        let copy = black_box(libc::memcpy as unsafe extern "C" fn(_, _, _) -> _);
        // SAFETY: the range is within the array, and `out` is ours alone, so they do not overlap.
        unsafe { copy(out.as_mut_ptr().cast(), self.start.add(first).cast(), size_of_val(out)) };
    }

    pub fn copied(&self, range: Range<usize>) -> Vec<T> {
        let mut values = memory::zeroed(range.len());
        self.read(range.start, &mut values);
        values
    }

    pub fn to_vec(&self) -> Vec<T> {
        self.copied(0..self.len)
    }
}

impl Foreign<i64> {
    /// The values in `range` as ids below `count`. `what` names an entry in the error.
    pub fn ids(
        &self,
        range: Range<usize>,
        count: usize,
        what: &str,
    ) -> graphfeed_graph::Result<Vec<NodeId>> {
        let values = self.copied(range.clone());
        // No early exit, so that the comparison vectorises.
        if values.iter().fold(false, |found, &id| found | (id as u64 >= count as u64)) {
            for (at, &id) in range.zip(&values) {
                NodeId::checked(id, count, || format!("{what} {at}"))?;
            }
        }
        Ok(values.iter().map(|&id| NodeId(id as u32)).collect())
    }

    pub fn all_ids(&self, count: usize, what: &str) -> graphfeed_graph::Result<Vec<NodeId>> {
        self.ids(0..self.len, count, what)
    }
}
