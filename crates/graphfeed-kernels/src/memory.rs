//! Hints to the memory system, for large arrays that are read at random.
#![allow(unsafe_code)]

use bytemuck::Pod;

pub use crate::stream::{Streamer, stream_rows};

const CACHE_LINE: usize = 64;
/// Of the ordinary pages of any processor.
#[cfg(target_os = "linux")]
const LARGEST_PAGE: usize = 64 << 10;
#[cfg(target_os = "linux")]
const HUGE_PAGE: usize = 2 << 20;

/// A zeroed vector on huge pages where the system grants them.
pub fn zeroed<T: Pod>(len: usize) -> Vec<T> {
    let mut values = bytemuck::zeroed_vec(len);
    advise_huge_pages(&mut values);
    values
}

/// Asks for huge pages. With ordinary ones, most random reads of a large array also miss the TLB.
pub fn advise_huge_pages<T>(values: &mut [T]) {
    #[cfg(target_os = "linux")]
    // SAFETY: this advice never changes contents.
    unsafe {
        advise(values, HUGE_PAGE, libc::MADV_HUGEPAGE)
    };
    _ = values;
}

/// Gives the pages of `values` back to the system at once, and may zero them. An allocator holds
/// freed pages for a while, and touches others meanwhile.
pub(crate) fn release(values: &mut [u64]) {
    #[cfg(target_os = "linux")]
    // SAFETY: this advice may change the contents, but any bits are a valid `u64`.
    unsafe {
        advise(values, LARGEST_PAGE, libc::MADV_DONTNEED)
    };
    _ = values;
}

/// Gives `advice` on the whole pages of this size within `values`.
///
/// # Safety
/// The advice must leave them valid.
#[cfg(target_os = "linux")]
unsafe fn advise<T>(values: &mut [T], page: usize, advice: libc::c_int) {
    let start = values.as_mut_ptr().cast::<u8>();
    let skip = start.addr().next_multiple_of(page) - start.addr();
    let len = size_of_val(values).saturating_sub(skip) / page * page;
    if len > 0 {
        // SAFETY: the range lies inside `values`.
        unsafe { libc::madvise(start.add(skip).cast(), len, advice) };
    }
}

/// Starts loading `values[index]` into the cache. An index out of range is harmless.
#[inline(always)]
pub fn prefetch<T>(values: &[T], index: usize) {
    prefetch_address(values.as_ptr().wrapping_add(index).cast());
}

/// Starts loading all of `values` into the cache.
#[inline(always)]
pub fn prefetch_all<T>(values: &[T]) {
    let start = values.as_ptr().cast::<u8>();
    let before = start.addr() % CACHE_LINE;
    for offset in (0..before + size_of_val(values)).step_by(CACHE_LINE) {
        prefetch_address(start.wrapping_sub(before).wrapping_add(offset));
    }
}

#[inline(always)]
fn prefetch_address(address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults, whatever the address, and SSE is part of x86-64.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}
