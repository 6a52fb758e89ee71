//! A [`Matrix`] as the memory of a tensor.
//!
//! burn reads a tensor's memory only when an operation needs it. So a sparse matrix is an ordinary
//! dense tensor to every model, and is filled in only if something other than our products reads it.
#![allow(unsafe_code)]

use std::{
    cell::Cell,
    mem::MaybeUninit,
    ptr,
    sync::{Arc, Weak},
};

use burn_std::{AccessError, AccessPolicy, AllocationController, AllocationProperty, Bytes};
use graphfeed_kernels::{Matrix, Precision, SparseRows};

thread_local! {
    /// burn cannot downcast a tensor's memory. Ours answers here when it is asked for its property.
    static LAST_ASKED: Cell<Weak<SparseRows>> = const { Cell::new(Weak::new()) };
}

/// The matrix must not be empty.
pub(crate) fn bytes_of(matrix: Matrix) -> Bytes {
    let memory = Memory(matrix);
    let len = memory.capacity();
    // SAFETY: a matrix has no values that are not initialised, and this is their size.
    unsafe { Bytes::from_controller(Box::new(memory), len) }
}

/// The nonzeros that `bytes` are filled in from, unless they have been written to.
pub(crate) fn nonzeros_of(bytes: &Bytes) -> Option<Arc<SparseRows>> {
    LAST_ASKED.take();
    bytes.property();
    LAST_ASKED.take().upgrade()
}

struct Memory(Matrix);

impl AllocationController for Memory {
    /// A buffer starts on a cache line, but burn copies with this alignment and needs no more.
    fn alloc_align(&self) -> usize {
        16
    }

    fn property(&self) -> AllocationProperty {
        LAST_ASKED.set(self.0.sparse().map(Arc::downgrade).unwrap_or_default());
        AllocationProperty::Native
    }

    fn capacity(&self) -> usize {
        let [rows, width] = self.0.shape();
        rows * width * if self.0.precision() == Precision::F32 { 4 } else { 2 }
    }

    fn memory(&self, _: AccessPolicy) -> Result<&[MaybeUninit<u8>], AccessError> {
        // SAFETY: the two types have one layout, and nothing can be written through the result.
        Ok(unsafe { &*(ptr::from_ref(self.0.bytes()) as *const [MaybeUninit<u8>]) })
    }

    unsafe fn memory_mut(
        &mut self,
        _: AccessPolicy,
    ) -> Result<&mut [MaybeUninit<u8>], AccessError> {
        // SAFETY: the two types have one layout, and the caller writes only initialised bytes.
        Ok(unsafe { &mut *(ptr::from_mut(self.0.bytes_mut()) as *mut [MaybeUninit<u8>]) })
    }
}
