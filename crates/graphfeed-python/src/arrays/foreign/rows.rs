//! Copies chosen rows out of a foreign array, which is most of the work of a batch.

use std::sync::atomic::{AtomicU8, AtomicU32, AtomicU64, Ordering::Relaxed};

use bytemuck::Pod;
use graphfeed_graph::memory::{self, Streamer};
use graphfeed_kernels::{Buffer, counting_sort};

use super::Foreign;

/// Far enough ahead to hide a miss to main memory.
const PREFETCH_BYTES: usize = 4096;
const MOST_PREFETCHED_ROWS: usize = 64;
/// Past this much of a row, the processor's own prefetcher has taken over.
const MOST_PREFETCHED_OF_ROW: usize = 1024;
const CACHE_LINE: usize = 64;
/// An array of this size does not stay in the cache.
const UNCACHED_BYTES: usize = 4 << 20;
/// A narrower row is mostly parts of cache lines, which are slow to stream.
const LEAST_STREAMED_WIDTH: usize = 256;
/// Consecutive rows are copied together if there are this many on average, as in a cluster.
const LEAST_RUN: usize = 8;

impl Foreign<u8> {
    /// Writes the given rows of `width` bytes end to end over `out`. Panics if one is out of range.
    pub fn gather<R: Pod + Into<u64>>(&self, width: usize, rows: &[R], out: &mut [u8]) {
        let Some(last) = rows.iter().map(|&row| row.into()).max() else { return };
        assert!(last < (self.len / width) as u64, "an attribute has fewer rows than the graph");
        macro_rules! by_atomic {
            ($atomic:ty) => {
                self.each_row(width, rows, |index, first| {
                    // SAFETY: every row is within the array, as checked above, and aligned, as checked
                    // below. A relaxed load of this size is allowed on read-only memory too.
                    let value = unsafe { &*self.start.add(first).cast::<$atomic>() }.load(Relaxed);
                    let bytes = value.to_ne_bytes();
                    out[index * bytes.len()..][..bytes.len()].copy_from_slice(&bytes);
                })
            };
        }
        match (width, self.address().is_multiple_of(width)) {
            (1, true) => return by_atomic!(AtomicU8),
            (4, true) => return by_atomic!(AtomicU32),
            (8, true) => return by_atomic!(AtomicU64),
            _ => {}
        }

        let is_large = out.len() >= UNCACHED_BYTES && width >= LEAST_STREAMED_WIDTH;
        let is_in_words = (width | out.as_ptr().addr()).is_multiple_of(4);
        let streamer = Streamer::new().filter(|_| is_large && is_in_words);
        let mut copy = |index: usize, first: usize, count: usize| {
            let place = &mut out[index * width..][..count * width];
            match &streamer {
                // SAFETY: every row is within the array, as checked above. Each place is written
                // once, and `out` stays borrowed until the streamer has dropped.
                Some(streamer) => unsafe {
                    streamer.copy(self.start.add(first), bytemuck::cast_slice_mut(place))
                },
                None => self.read(first, place),
            }
        };
        let follows = |&a: &R, &b: &R| a.into() + 1 == b.into();
        let breaks = rows.array_windows().filter(|[a, b]| !follows(a, b)).count();
        if breaks * LEAST_RUN < rows.len() {
            let mut index = 0;
            for run in rows.chunk_by(follows) {
                copy(index, run[0].into() as usize * width, run.len());
                index += run.len();
            }
        } else if is_large && self.len >= UNCACHED_BYTES && i32::try_from(rows.len()).is_ok() {
            // Python's memory is on small pages, so reading at random would miss the TLB each time.
            let order = ascending(rows, last);
            let sorted = Buffer::from_exact(order.iter().map(|&index| rows[index as usize]));
            self.each_row(width, &sorted, |turn, first| copy(order[turn] as usize, first, 1));
        } else {
            self.each_row(width, rows, |index, first| copy(index, first, 1));
        }
    }

    /// Calls `copy` with each index of `rows` and the byte where that row starts, fetching ahead.
    #[inline(always)]
    fn each_row<R: Pod + Into<u64>>(
        &self,
        width: usize,
        rows: &[R],
        mut copy: impl FnMut(usize, usize),
    ) {
        let ahead = (PREFETCH_BYTES / width).clamp(2, MOST_PREFETCHED_ROWS);
        let len = width.min(MOST_PREFETCHED_OF_ROW);
        // SAFETY: an empty slice covers no memory. Prefetching past its end is harmless.
        let origin = unsafe { std::slice::from_raw_parts(self.start, 0) };
        for (index, &row) in rows.iter().enumerate() {
            let later = rows[(index + ahead).min(rows.len() - 1)].into() as usize * width;
            (0..len).step_by(CACHE_LINE).for_each(|at| memory::prefetch(origin, later + at));
            if len > size_of::<u64>() {
                memory::prefetch(origin, later + len - 1);
            }
            copy(index, row.into() as usize * width);
        }
    }
}

/// The indices of `rows`, ordered by their leading bits, which is near enough.
fn ascending<R: Pod + Into<u64>>(rows: &[R], last: u64) -> Buffer<u32> {
    let shift = (last / rows.len() as u64).checked_ilog2().map_or(0, |bits| bits + 1);
    let keys = Buffer::from_exact(rows.iter().map(|&row| (row.into() >> shift) as u32));
    let mut order = Buffer::stale(rows.len());
    counting_sort(&keys, &mut Buffer::filled((last >> shift) as usize + 2, 0), &mut order);
    order
}
