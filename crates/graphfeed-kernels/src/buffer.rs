//! Arrays whose memory is reused, so that a steady stream of batches allocates nothing large.
//!
//! A fresh allocation costs a page fault for every page, which is as slow as filling it. The pool
//! never blocks or refuses: a consumer that keeps its batches only causes fresh allocations.

use std::{
    cell::Cell,
    fmt,
    marker::PhantomData,
    ops::{Deref, DerefMut},
    sync::{Mutex, MutexGuard, PoisonError},
};

use bytemuck::Pod;

use crate::memory;

/// Buffers start on a cache line, so that vector loads of whole rows do not straddle two.
const LINE_WORDS: usize = 8;
/// The allocator recycles anything smaller well enough by itself.
const SMALLEST_POOLED_WORDS: usize = 4096;
/// Idle memory is freed once this many requests of a quarter of its size or more have passed it over.
/// Smaller ones do not count, as a kernel makes thousands between two uses of a batch's input.
const IDLE_REQUESTS: u32 = 64;
const MOST_IDLE_BUFFERS: usize = 256;
/// 64 MiB.
const LARGE_IDLE_WORDS: usize = 8 << 20;

/// Owns memory that dropped [`Buffer`]s left for reuse, and frees it when it drops. A buffer that
/// outlives its pool frees its own.
///
/// A new buffer belongs to the pool that its thread has [entered](Self::enter), or else to the
/// [current](Self::make_current) one. Pools hand idle memory over to each other, so two of them
/// need no more than one. While there is none, buffers are still reused.
#[derive(Debug)]
pub struct BufferPool(PoolId);

/// The default is no pool.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct PoolId(u64);

thread_local! {
    static ENTERED: Cell<Option<PoolId>> = const { Cell::new(None) };
}

impl BufferPool {
    /// An empty pool, which becomes the current one.
    #[expect(clippy::new_without_default, reason = "making one changes which is current")]
    pub fn new() -> Self {
        let mut pools = pools();
        pools.made += 1;
        let id = PoolId(pools.made);
        pools.live.push(id);
        Self(id)
    }

    /// Has this thread's new buffers belong to this pool, until the guard drops.
    #[must_use]
    pub fn enter(&self) -> impl Drop {
        struct Leave(Option<PoolId>);
        impl Drop for Leave {
            fn drop(&mut self) {
                ENTERED.set(self.0);
            }
        }
        Leave(ENTERED.replace(Some(self.0)))
    }

    /// Has this pool serve the threads that have entered none, such as those of a model's kernels.
    pub fn make_current(&self) {
        pools().live.sort_by_key(|&id| id == self.0);
    }

    /// Frees the idle memory of the pool that serves this thread.
    pub fn trim_current() {
        let mut pools = pools();
        let owner = pools.current();
        let idle = Vec::from_iter(pools.idle.extract_if(.., |idle| idle.owner == owner));
        drop(pools);
        idle.into_iter().for_each(|mut idle| memory::release(&mut idle.memory));
    }

    /// As [`trim_current`](Self::trim_current), before work that needs buffers of other sizes, and
    /// only if there is enough idle memory to matter.
    pub fn trim_if_large() {
        let words: usize = pools().idle.iter().map(|idle| idle.memory.len()).sum();
        if words > LARGE_IDLE_WORDS {
            Self::trim_current();
        }
    }
}

impl Drop for BufferPool {
    fn drop(&mut self) {
        let mut pools = pools();
        pools.live.retain(|&id| id != self.0);
        pools.idle.retain(|idle| idle.owner != self.0);
    }
}

struct Pools {
    made: u64,
    /// The current one is last.
    live: Vec<PoolId>,
    /// Oldest first.
    idle: Vec<Idle>,
}

struct Idle {
    memory: Vec<u64>,
    owner: PoolId,
    /// The requests that have passed it over.
    passed: u32,
}

fn pools() -> MutexGuard<'static, Pools> {
    static POOLS: Mutex<Pools> = Mutex::new(Pools { made: 0, live: Vec::new(), idle: Vec::new() });
    POOLS.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Pools {
    fn current(&self) -> PoolId {
        ENTERED.get().or(self.live.last().copied()).unwrap_or_default()
    }

    /// The smallest idle buffer that fits without wasting much; of equals, the warmest.
    fn take(&mut self, words: usize) -> Option<Vec<u64>> {
        self.idle.retain_mut(|Idle { memory, passed, .. }| {
            *passed += u32::from(words >= memory.len() / 4);
            *passed <= IDLE_REQUESTS
        });
        let sizes = self.idle.iter().map(|idle| idle.memory.len()).enumerate().rev();
        let fitting = sizes.filter(|(_, size)| (words..=words + words / 2).contains(size));
        let (best, _) = fitting.min_by_key(|&(_, size)| size)?;
        Some(self.idle.remove(best).memory)
    }

    fn give(&mut self, memory: Vec<u64>, owner: PoolId) {
        if owner != PoolId::default() && !self.live.contains(&owner) {
            return;
        }
        if self.idle.len() == MOST_IDLE_BUFFERS {
            self.idle.remove(0);
        }
        self.idle.push(Idle { memory, owner, passed: 0 });
    }
}

/// An array of numbers or ids that hands its memory on to the next one when it drops.
pub struct Buffer<T> {
    memory: Vec<u64>,
    owner: PoolId,
    start: usize,
    len: usize,
    element: PhantomData<T>,
}

impl<T: Pod> Buffer<T> {
    /// `len` values left over from earlier use. The caller overwrites those it keeps.
    pub fn stale(len: usize) -> Self {
        if len == 0 {
            return Self::default();
        }
        let words = len.saturating_mul(size_of::<T>()).div_ceil(8) + LINE_WORDS;
        let (memory, owner) = if words < SMALLEST_POOLED_WORDS {
            (vec![0; words], PoolId::default())
        } else {
            let mut pools = pools();
            let (reused, owner) = (pools.take(words), pools.current());
            drop(pools);
            let fresh = || {
                // The headroom lets the next batch fit, though it is a little larger.
                let mut fresh = memory::zeroed(words + words / 8);
                memory::release(&mut fresh[words..]);
                fresh
            };
            (reused.unwrap_or_else(fresh), owner)
        };
        let start = (memory.as_ptr().addr() / 8).wrapping_neg() % LINE_WORDS;
        Self { memory, owner, start, len, element: PhantomData }
    }

    /// `len` copies of `value`.
    pub fn filled(len: usize, value: T) -> Self {
        let mut buffer = Self::stale(len);
        buffer.fill(value);
        buffer
    }

    /// The values of an iterator that knows its length.
    pub fn from_exact(values: impl ExactSizeIterator<Item = T>) -> Self {
        let mut buffer = Self::stale(values.len());
        buffer.iter_mut().zip(values).for_each(|(slot, value)| *slot = value);
        buffer
    }

    /// Keeps at most the first `len` values.
    pub fn truncate(&mut self, len: usize) {
        self.len = self.len.min(len);
    }
}

impl<T> Default for Buffer<T> {
    fn default() -> Self {
        Self { memory: Vec::new(), owner: PoolId(0), start: 0, len: 0, element: PhantomData }
    }
}

impl<T> Drop for Buffer<T> {
    fn drop(&mut self) {
        if self.memory.len() >= SMALLEST_POOLED_WORDS {
            pools().give(std::mem::take(&mut self.memory), self.owner);
        }
    }
}

impl<T: Pod> Deref for Buffer<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        let bytes: &[u8] = bytemuck::cast_slice(&self.memory[self.start..]);
        bytemuck::cast_slice(&bytes[..self.len * size_of::<T>()])
    }
}

impl<T: Pod> DerefMut for Buffer<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        let bytes: &mut [u8] = bytemuck::cast_slice_mut(&mut self.memory[self.start..]);
        bytemuck::cast_slice_mut(&mut bytes[..self.len * size_of::<T>()])
    }
}

/// The values' bytes, which is how a tensor library takes a buffer over without a copy.
impl<T: Pod> AsRef<[u8]> for Buffer<T> {
    fn as_ref(&self) -> &[u8] {
        bytemuck::cast_slice(self)
    }
}

impl<T: Pod> From<&[T]> for Buffer<T> {
    fn from(values: &[T]) -> Self {
        let mut buffer = Self::stale(values.len());
        buffer.copy_from_slice(values);
        buffer
    }
}

impl<T: Pod> From<Vec<T>> for Buffer<T> {
    fn from(values: Vec<T>) -> Self {
        values.as_slice().into()
    }
}

impl<T: Pod> FromIterator<T> for Buffer<T> {
    fn from_iter<I: IntoIterator<Item = T>>(values: I) -> Self {
        Vec::from_iter(values).into()
    }
}

impl<T: Pod> Clone for Buffer<T> {
    fn clone(&self) -> Self {
        (**self).into()
    }
}

impl<T: Pod + PartialEq> PartialEq for Buffer<T> {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl<T: Pod + fmt::Debug> fmt::Debug for Buffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 32;
        let mut list = f.debug_list();
        list.entries(self.iter().take(SHOWN));
        if self.len > SHOWN { list.finish_non_exhaustive() } else { list.finish() }
    }
}
