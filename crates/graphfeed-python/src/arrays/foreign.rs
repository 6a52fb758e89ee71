//! Reads an array that Python owns and may write to at any time.
//!
//! No Rust reference to its values is ever made. They are only copied out, and any bits are a valid
//! value, so a concurrent write can change what is read and nothing else.
#![allow(unsafe_code)]

use std::{
    hint::black_box,
    ops::Range,
    sync::atomic::{AtomicU8, AtomicU32, AtomicU64, Ordering::Relaxed},
};

use bytemuck::Pod;
use graphfeed_graph::{NodeId, memory};
use numpy::{Element, PyArray1, prelude::*};
use pyo3::{exceptions::PyTypeError, prelude::*};

/// Far enough ahead to hide a miss to main memory.
const PREFETCH_BYTES: usize = 4096;
const MOST_PREFETCHED_ROWS: usize = 64;
/// Past this much of a row, the processor's own prefetcher has taken over.
const MOST_PREFETCHED_OF_ROW: usize = 1024;
const CACHE_LINE: usize = 64;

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

impl Foreign<u8> {
    /// Writes the given rows of `width` bytes end to end over `out`. Panics if one is out of range.
    pub fn gather<R: Copy + Into<u64>>(&self, width: usize, rows: &[R], out: &mut [u8]) {
        macro_rules! by_atomic {
            ($atomic:ty) => {
                self.each_row(width, rows, out, |first, out| {
                    // SAFETY: `each_row` gives a whole row of the array, which is aligned as checked
                    // below. A relaxed load of this size is allowed on read-only memory too.
                    let value = unsafe { &*self.start.add(first).cast::<$atomic>() }.load(Relaxed);
                    out.copy_from_slice(&value.to_ne_bytes());
                })
            };
        }
        match (width, self.address().is_multiple_of(width)) {
            (1, true) => by_atomic!(AtomicU8),
            (4, true) => by_atomic!(AtomicU32),
            (8, true) => by_atomic!(AtomicU64),
            _ => self.each_row(width, rows, out, |first, out| self.read(first, out)),
        }
    }

    /// Calls `copy` with where each row starts, which is within the array, and with its place in `out`.
    #[inline(always)]
    fn each_row<R: Copy + Into<u64>>(
        &self,
        width: usize,
        rows: &[R],
        out: &mut [u8],
        copy: impl Fn(usize, &mut [u8]),
    ) {
        let (count, ahead) =
            ((self.len / width) as u64, (PREFETCH_BYTES / width).clamp(2, MOST_PREFETCHED_ROWS));
        // SAFETY: an empty slice covers no memory. Prefetching past its end is harmless.
        let origin = unsafe { std::slice::from_raw_parts(self.start, 0) };
        for (index, (&row, out)) in rows.iter().zip(out.chunks_exact_mut(width)).enumerate() {
            if let Some(&later) = rows.get(index + ahead) {
                let (first, len) = (
                    (later.into() as usize).wrapping_mul(width),
                    width.min(MOST_PREFETCHED_OF_ROW),
                );
                for offset in (0..len).step_by(CACHE_LINE).chain((len > 8).then_some(len - 1)) {
                    memory::prefetch(origin, first.wrapping_add(offset));
                }
            }
            assert!(row.into() < count, "an attribute has fewer rows than the graph");
            copy(row.into() as usize * width, out);
        }
    }
}
