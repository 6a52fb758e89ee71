//! Hints to the memory system, for large arrays that are read at random.
#![allow(unsafe_code)]

use std::sync::LazyLock;

use bytemuck::Pod;

use crate::{Error, Result};

const CACHE_LINE: usize = 64;

/// A zeroed vector on huge pages where the system grants them, or an error if it cannot be had.
///
/// With ordinary pages, most random reads of a large array also miss the TLB.
pub fn try_zeroed<T: Pod>(len: usize) -> Result<Vec<T>> {
    let bytes = len as u128 * size_of::<T>() as u128;
    let refusal =
        || Error::Invalid(format!("out of memory: could not allocate {} MiB", bytes >> 20));
    // mimalloc grants more than the machine has, and the process is then killed as it writes.
    if bytes > *MEMORY_AND_SWAP {
        return Err(refusal());
    }
    let mut values = bytemuck::allocation::try_zeroed_vec(len).map_err(|()| refusal())?;
    advise_huge_pages(&mut values);
    Ok(values)
}

static MEMORY_AND_SWAP: LazyLock<u128> = LazyLock::new(|| {
    #[cfg(target_os = "linux")]
    // SAFETY: all zeros is a valid `sysinfo`, and the call writes only to that struct.
    unsafe {
        let mut info: libc::sysinfo = std::mem::zeroed();
        if libc::sysinfo(&mut info) == 0 {
            return (info.totalram as u128 + info.totalswap as u128) * u128::from(info.mem_unit);
        }
    }
    u128::MAX
});

/// As [`try_zeroed`], for sizes that follow from data already in memory.
pub fn zeroed<T: Pod>(len: usize) -> Vec<T> {
    let mut values = bytemuck::zeroed_vec(len);
    advise_huge_pages(&mut values);
    values
}

#[cfg(target_os = "linux")]
fn advise_huge_pages<T>(values: &mut [T]) {
    const HUGE_PAGE: usize = 2 << 20;
    let start = values.as_mut_ptr().cast::<u8>();
    let skip = start.addr().next_multiple_of(HUGE_PAGE) - start.addr();
    let len = size_of_val(values).saturating_sub(skip) / HUGE_PAGE * HUGE_PAGE;
    if len > 0 {
        // SAFETY: the range lies inside `values`, and this advice never changes contents.
        unsafe { libc::madvise(start.add(skip).cast(), len, libc::MADV_HUGEPAGE) };
    }
}

#[cfg(not(target_os = "linux"))]
fn advise_huge_pages<T>(_: &mut [T]) {}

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
