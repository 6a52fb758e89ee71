//! Copies chosen rows out of a foreign array, which is most of the work of a batch.

use std::sync::atomic::{AtomicU8, AtomicU32, AtomicU64, Ordering::Relaxed};

use graphfeed_graph::memory;

use super::Foreign;

/// Far enough ahead to hide a miss to main memory.
const PREFETCH_BYTES: usize = 4096;
const MOST_PREFETCHED_ROWS: usize = 64;
/// Past this much of a row, the processor's own prefetcher has taken over.
const MOST_PREFETCHED_OF_ROW: usize = 1024;
const CACHE_LINE: usize = 64;

impl Foreign<u8> {
    /// Writes the given rows of `width` bytes end to end over `out`. Panics if one is out of range.
    pub fn gather<R: Copy + Into<u64>>(&self, width: usize, rows: &[R], out: &mut [u8]) {
        let last = rows.iter().map(|&row| row.into()).max();
        assert!(
            last < Some((self.len / width) as u64),
            "an attribute has fewer rows than the graph"
        );
        let row = |index: usize| rows[index].into() as usize;
        macro_rules! by_atomic {
            ($atomic:ty) => {
                self.each_row(width, rows.len(), row, |index, first| {
                    // SAFETY: every row is within the array, as checked above, and aligned, as checked
                    // below. A relaxed load of this size is allowed on read-only memory too.
                    let value = unsafe { &*self.start.add(first).cast::<$atomic>() }.load(Relaxed);
                    let bytes = value.to_ne_bytes();
                    out[index * bytes.len()..][..bytes.len()].copy_from_slice(&bytes);
                })
            };
        }
        match (width, self.address().is_multiple_of(width)) {
            (1, true) => by_atomic!(AtomicU8),
            (4, true) => by_atomic!(AtomicU32),
            (8, true) => by_atomic!(AtomicU64),
            #[cfg(target_arch = "x86_64")]
            _ if streamed::suits(width, rows.len(), out) => {
                let order = streamed::ascending(rows, last.unwrap_or(0));
                let in_order = |turn: usize| row(order[turn] as usize);
                let _fence = streamed::Fence;
                self.each_row(width, rows.len(), in_order, |turn, first| {
                    let place = &mut out[order[turn] as usize * width..][..width];
                    // SAFETY: every row is within the array, as checked above. `out` is aligned to 4
                    // and `width` a multiple of it. Each place is written once before the fence drops.
                    unsafe { streamed::copy(self.start.add(first), place) };
                });
            }
            _ => self.each_row(width, rows.len(), row, |index, first| {
                self.read(first, &mut out[index * width..][..width])
            }),
        }
    }

    /// Calls `copy` with each of `count` turns and the byte where its `row` starts, fetching ahead.
    #[inline(always)]
    fn each_row(
        &self,
        width: usize,
        count: usize,
        row: impl Fn(usize) -> usize,
        mut copy: impl FnMut(usize, usize),
    ) {
        let ahead = (PREFETCH_BYTES / width).clamp(2, MOST_PREFETCHED_ROWS);
        let len = width.min(MOST_PREFETCHED_OF_ROW);
        // SAFETY: an empty slice covers no memory. Prefetching past its end is harmless.
        let origin = unsafe { std::slice::from_raw_parts(self.start, 0) };
        for turn in 0..count {
            let later = row((turn + ahead).min(count - 1)) * width;
            (0..len).step_by(CACHE_LINE).for_each(|at| memory::prefetch(origin, later + at));
            if len > size_of::<u64>() {
                memory::prefetch(origin, later + len - 1);
            }
            copy(turn, row(turn) * width);
        }
    }
}

/// For a result that no cache holds: rows are read in storage order, and written past the cache.
/// An ordinary write would first read the line that it replaces.
#[cfg(target_arch = "x86_64")]
mod streamed {
    use std::arch::{asm, x86_64::_mm_sfence};

    use graphfeed_kernels::{Buffer, counting_sort};

    const FEWEST_BYTES: usize = 4 << 20;
    /// A narrower row is mostly parts of lines, which are slow to write this way.
    const LEAST_WIDTH: usize = 256;

    pub fn suits(width: usize, rows: usize, out: &[u8]) -> bool {
        let is_aligned = (width | out.as_ptr().addr()).is_multiple_of(4);
        is_aligned && width >= LEAST_WIDTH && out.len() >= FEWEST_BYTES && rows <= i32::MAX as usize
    }

    /// The indices of `rows`, ordered by their leading bits, which is near enough.
    pub fn ascending<R: Copy + Into<u64>>(rows: &[R], last: u64) -> Buffer<u32> {
        let shift = (last / rows.len() as u64).checked_ilog2().map_or(0, |bits| bits + 1);
        let keys = Buffer::from_exact(rows.iter().map(|&row| (row.into() >> shift) as u32));
        let mut order = Buffer::stale(rows.len());
        counting_sort(&keys, &mut Buffer::filled((last >> shift) as usize + 2, 0), &mut order);
        order
    }

    /// Makes this thread's streamed writes visible when it drops.
    pub struct Fence;

    impl Drop for Fence {
        fn drop(&mut self) {
            // SAFETY: SSE is part of x86-64.
            unsafe { _mm_sfence() };
        }
    }

    /// # Safety
    ///
    /// `from` must be readable for the length of `to`, whose address and length must be multiples
    /// of 4. Nothing may touch `to` again until a [`Fence`] has dropped on this thread.
    #[inline(always)]
    pub unsafe fn copy(from: *const u8, to: &mut [u8]) {
        let (len, to) = (to.len(), to.as_mut_ptr());
        let head = (to.addr().wrapping_neg() % 16).min(len);
        let tail = head + (len - head) / 16 * 16;
        let word = |at: usize| {
            // SAFETY: these 4 bytes are within both ranges. Assembly may read what others write.
            unsafe {
                asm!("mov {word:e}, [{from} + {at}]", "movnti [{to} + {at}], {word:e}", word = out(reg) _,
                    from = in(reg) from, to = in(reg) to, at = in(reg) at, options(nostack, preserves_flags));
            }
        };
        (0..head).step_by(4).for_each(word);
        for at in (head..tail).step_by(16) {
            // SAFETY: as above, for 16 bytes, whose destination is aligned to 16.
            unsafe {
                asm!("movdqu {line}, [{from} + {at}]", "movntdq [{to} + {at}], {line}", line = out(xmm_reg) _,
                    from = in(reg) from, to = in(reg) to, at = in(reg) at, options(nostack, preserves_flags));
            }
        }
        (tail..len).step_by(4).for_each(word);
    }
}
