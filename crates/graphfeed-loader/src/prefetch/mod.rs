//! Makes numbered items ahead of their consumer, and hands them out in order.
//!
//! The consumer issues the work: each item in the window is a task with its own one-shot channel.
//! So order needs no sorting, nothing runs far ahead, and a dropped channel cancels its task.

pub mod async_work;
pub mod workers;

use std::{
    collections::VecDeque,
    num::NonZero,
    panic::{AssertUnwindSafe, catch_unwind},
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, ready},
    thread,
};

use async_work::AsyncWork;
use graphfeed_sample::Scratch;
use tokio::{
    runtime::Handle,
    sync::oneshot,
    task::{coop, yield_now},
};
use workers::{Queue, Workers};

use crate::{Error, Result, error::panic_message};

const MOST_WORKERS: usize = 1024;
const MOST_ITEMS: usize = 1 << 16;
const BYTES_PER_WORKER: usize = 112 << 20;

/// How far work runs ahead of the consumer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window {
    /// Threads that make items. With 0, the consumer's thread makes each when it asks.
    pub workers: usize,
    /// The most items that are finished or under way.
    pub items: usize,
    /// The most memory that they take, judged by the largest item so far.
    pub bytes: usize,
    /// The items that are allowed whatever their size, so that large ones still keep the workers busy.
    pub least: usize,
}

impl Window {
    /// The default window, but for the workers and items that are given.
    pub fn new(workers: Option<usize>, items: Option<usize>) -> Self {
        let usual = workers.map_or_else(Self::default, Self::for_workers);
        let items = items.unwrap_or(usual.items);
        Self { items, bytes: (usual.bytes / usual.items).saturating_mul(items), ..usual }
    }

    /// A window that keeps this many workers busy.
    pub fn for_workers(workers: usize) -> Self {
        let busy = workers.clamp(2, MOST_WORKERS);
        Self {
            workers,
            items: 2 * busy,
            bytes: busy.saturating_mul(BYTES_PER_WORKER),
            least: workers,
        }
    }

    /// The same window held strictly to `bytes`, except that one item is always allowed.
    pub fn within(self, bytes: usize) -> Self {
        Self { bytes, least: 1, ..self }
    }

    fn depth_for(self, item_bytes: usize) -> usize {
        (self.bytes / item_bytes.max(1)).max(self.least).clamp(1, self.items)
    }
}

/// A worker for each core, up to 16; past that they mostly wait for memory.
impl Default for Window {
    fn default() -> Self {
        Self::for_workers(thread::available_parallelism().map_or(1, NonZero::get).min(16))
    }
}

/// One item's order to be made.
pub(crate) struct Ticket<T> {
    pub index: u64,
    pub reply: oneshot::Sender<Result<T>>,
    pub queue: Queue,
    /// Set if the job has async work.
    pub async_work: Option<Arc<AsyncWork>>,
}

/// An item that is finished or under way. Dropping this cancels it.
struct Pending<T> {
    reply: oneshot::Receiver<Result<T>>,
    async_work: Option<Arc<AsyncWork>>,
}

impl<T> Drop for Pending<T> {
    fn drop(&mut self) {
        self.async_work.iter().for_each(|work| work.cancel());
    }
}

/// Makes items `0..len` on worker threads and yields them in order, as an [`Iterator`].
///
/// A panic in the job becomes an error in that item's place.
pub struct Prefetcher<T> {
    /// Before `workers`, so that pending tasks are cancelled before the threads are joined.
    pending: VecDeque<Pending<T>>,
    workers: Workers,
    start: Box<dyn Fn(Ticket<T>) + Send>,
    pub(crate) window: Window,
    size_of: fn(&T) -> usize,
    /// How many items the window's bytes allow at present.
    pub(crate) depth: usize,
    /// Not the last item's bytes: an epoch's short last batch would let in too many full ones.
    largest: usize,
    next: u64,
    len: u64,
    needs_runtime: bool,
    runtime: Option<Handle>,
    /// Lets the caller's runtime run between two items.
    turn: Option<Pin<Box<dyn Future<Output = ()> + Send>>>,
}

impl<T: Send + 'static> Prefetcher<T> {
    /// `job` makes the item of an index, and `size_of` tells an item's bytes.
    pub fn new(
        len: u64,
        window: Window,
        size_of: fn(&T) -> usize,
        job: impl Fn(u64, &mut Scratch) -> T + Send + Sync + 'static,
    ) -> Result<Self> {
        let job = Arc::new(job);
        let start = move |Ticket { index, reply, queue, .. }| {
            let job = job.clone();
            queue.push(move |scratch| {
                if !reply.is_closed() {
                    let item = guarded(scratch, |scratch| job(index, scratch));
                    let _ = reply.send(item.map_err(|cause| Error::Item { index, cause }));
                }
            });
        };
        Self::with_tickets(len, window, size_of, false, start)
    }

    /// `start` must not block, and must see that the reply is sent from a task on the queue.
    pub(crate) fn with_tickets(
        len: u64,
        window: Window,
        size_of: fn(&T) -> usize,
        needs_runtime: bool,
        start: impl Fn(Ticket<T>) + Send + 'static,
    ) -> Result<Self> {
        if window.workers > MOST_WORKERS || !(1..=MOST_ITEMS).contains(&window.items) {
            return Err(Error::Invalid(format!(
                "workers must be 0 to {MOST_WORKERS} and prefetch 1 to {MOST_ITEMS}, not {} and {}",
                window.workers, window.items
            )));
        }
        Ok(Self {
            pending: VecDeque::new(),
            workers: Workers::new(window.workers)?,
            start: Box::new(start),
            window,
            size_of,
            // Until an item's size is known, only as many as the default window would allow.
            depth: window.depth_for(BYTES_PER_WORKER).min(window.workers.max(1)),
            largest: 0,
            next: 0,
            len,
            needs_runtime,
            runtime: None,
            turn: None,
        })
    }

    /// The index of the item that comes next.
    pub fn index(&self) -> u64 {
        self.next
    }

    /// Adds `count` items to the end, for a caller that learns of them as it goes.
    pub fn lengthen(&mut self, count: u64) {
        self.len = self.len.saturating_add(count);
        self.fill();
    }

    /// Drops it without waiting for the items that are under way.
    pub fn abandon(mut self) {
        self.workers.are_detached = true;
    }

    /// Goes on from `index`, keeping any work that is already under way from there.
    pub fn seek(&mut self, index: u64) {
        let skipped =
            index.checked_sub(self.next).unwrap_or(u64::MAX).min(self.pending.len() as u64);
        self.pending.drain(..skipped as usize);
        self.next = index;
    }

    /// The share of the window that is finished and waiting.
    pub(crate) fn fullness(&self) -> f64 {
        let ready = self.pending.iter().filter(|item| !item.reply.is_empty()).count();
        ready as f64 / self.pending.len().max(1) as f64
    }

    /// The next item, without blocking the thread. Dropping a pending poll loses nothing.
    pub fn poll_next(&mut self, context: &mut Context<'_>) -> Poll<Option<Result<T>>> {
        // An async caller's thread must not make items, so it gets a worker even if it asked for none.
        let started = if self.workers.threads() == 0 { self.workers.add_thread() } else { Ok(()) };
        if let Err(error) = started.and_then(|()| self.choose_runtime(Handle::try_current().ok())) {
            return Poll::Ready(Some(self.finish(Err(error))));
        }
        self.fill();
        // A consumer that computes, and always finds an item ready, would keep a single-threaded
        // runtime from the async work until the window was empty.
        if let Some(turn) = &mut self.turn {
            ready!(turn.as_mut().poll(context));
            self.turn = None;
        }
        let Some(front) = self.pending.front_mut() else { return Poll::Ready(None) };
        let reply = ready!(Pin::new(&mut front.reply).poll(context));
        self.turn = self.needs_runtime.then(|| Box::pin(yield_now()) as _);
        Poll::Ready(Some(self.receive(reply.ok())))
    }

    fn choose_runtime(&mut self, callers: Option<Handle>) -> Result<()> {
        if self.needs_runtime {
            let runtime = callers.map_or_else(|| self.workers.own_runtime(), Ok)?;
            // Work left on another runtime may never be driven again, and can simply be redone.
            if self.runtime.as_ref().map(Handle::id) != Some(runtime.id()) {
                self.pending.clear();
                self.runtime = Some(runtime);
            }
        }
        Ok(())
    }

    fn fill(&mut self) {
        let end = self.len.min(self.next.saturating_add(self.depth as u64));
        for index in self.next + self.pending.len() as u64..end {
            let (reply, receiver) = oneshot::channel();
            let async_work = self.runtime.clone().map(|runtime| Arc::new(AsyncWork::new(runtime)));
            self.pending.push_back(Pending { reply: receiver, async_work: async_work.clone() });
            (self.start)(Ticket { index, reply, queue: self.workers.queue.clone(), async_work });
        }
    }

    fn receive(&mut self, reply: Option<Result<T>>) -> Result<T> {
        let lost = || Err(Error::Item { index: self.next, cause: "its runtime shut down".into() });
        let item = self.finish(reply.unwrap_or_else(lost));
        self.fill();
        item
    }

    fn finish(&mut self, item: Result<T>) -> Result<T> {
        self.seek(self.next.saturating_add(1));
        if let Ok(item) = &item {
            self.largest = self.largest.max((self.size_of)(item));
            self.depth = self.window.depth_for(self.largest);
        }
        item
    }
}

impl<T: Send + 'static> Iterator for Prefetcher<T> {
    type Item = Result<T>;

    fn next(&mut self) -> Option<Self::Item> {
        // This thread is about to block, so its runtime, if any, cannot be relied on for async work.
        if let Err(error) = self.choose_runtime(None) {
            return Some(self.finish(Err(error)));
        }
        self.fill();
        let front = &mut self.pending.front_mut()?.reply;
        while self.workers.threads() == 0 && front.is_empty() {
            self.workers.run_one();
        }
        // Inside a tokio task, a spent budget would put off the wake-up until this thread yields.
        let reply = pollster::block_on(coop::unconstrained(front));
        Some(self.receive(reply.ok()))
    }
}

/// Runs `work`, turning a panic into its message. The scratch may then be half-written, so it goes.
pub(crate) fn guarded<T>(
    scratch: &mut Scratch,
    work: impl FnOnce(&mut Scratch) -> T,
) -> Result<T, String> {
    catch_unwind(AssertUnwindSafe(|| work(scratch))).map_err(|payload| {
        *scratch = Scratch::default();
        panic_message(payload)
    })
}
