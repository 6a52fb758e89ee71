//! Hints to the memory system, for large arrays that are read at random.
#![allow(unsafe_code)]

use std::sync::LazyLock;

use bytemuck::{Pod, allocation::try_zeroed_vec};
pub use graphfeed_kernels::memory::*;

use crate::{Error, Result};

/// As [`zeroed`], but an error if the memory cannot be had.
pub fn try_zeroed<T: Pod>(len: usize) -> Result<Vec<T>> {
    let bytes = len as u128 * size_of::<T>() as u128;
    // mimalloc grants more than the machine has, and the process is then killed as it writes.
    if bytes > *MEMORY_AND_SWAP {
        return Err(Error::OutOfMemory { bytes });
    }
    let mut values = try_zeroed_vec(len).map_err(|()| Error::OutOfMemory { bytes })?;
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
