use std::{
    pin::Pin,
    sync::{Arc, atomic::Ordering::Relaxed},
    task::{Context, Poll, ready},
};

use futures_core::Stream;
use graphfeed_graph::{Dataset, Paging};
use serde::{Deserialize, Serialize};
use tracing::Span;

use crate::{
    Batch, CacheUse, Error, Position, Prefetcher, Result, Shard, Statistics, Window,
    error::lock,
    input::record::InputRecord,
    prefetch::Ticket,
    stages::{Topology, engine::Engine},
    statistics::counters::Throughput,
};

/// An endless stream of batches, epoch after epoch, made ahead of time by its own workers.
///
/// The workers live as long as the loader, and start on the next epoch before this one ends. It
/// owns the memory that its batches and the model's kernels reuse, and frees that when it drops.
pub struct Loader {
    dataset: Dataset,
    prefetcher: Prefetcher<Batch>,
    pub(crate) engine: Arc<Engine>,
    steps: u64,
    shard: Shard,
    fingerprint: u64,
    throughput: Throughput,
    pub(crate) input: InputRecord,
    /// If the feature to gather is on disk, its counts at the last reset.
    paged: Option<Paging>,
}

/// All that is needed to go on where a loader stopped, with any number of workers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LoaderState {
    /// The batch that comes next.
    pub position: Position,
    fingerprint: u64,
}

impl Loader {
    pub(crate) fn new(
        dataset: Dataset,
        engine: Engine,
        batches: u64,
        shard: Shard,
        window: Window,
        fingerprint: u64,
        (input, paged): (InputRecord, Option<Paging>),
    ) -> Result<Self> {
        let (steps, engine) = (shard.steps(batches), Arc::new(engine));
        let (starter, is_async) = (engine.clone(), engine.has_async_stage());
        let start = move |ticket: Ticket<Batch>| {
            starter.start(shard.in_whole(position_of(ticket.index, steps)), ticket);
        };
        let prefetcher = Prefetcher::with_tickets(u64::MAX, window, Batch::bytes, is_async, start)?;
        let throughput = Throughput::default();
        Ok(Self {
            dataset,
            prefetcher,
            engine,
            steps,
            shard,
            fingerprint,
            throughput,
            input,
            paged,
        })
    }

    /// The data that the loader was built on. For links, that is the graph that they may see, without
    /// labels or splits.
    pub fn dataset(&self) -> &Dataset {
        &self.dataset
    }

    /// The number of batches in every epoch.
    pub fn steps_per_epoch(&self) -> usize {
        self.steps as usize
    }

    /// The share of each epoch that this loader gives.
    pub fn shard(&self) -> Shard {
        self.shard
    }

    /// The batches of one epoch, from its start. The same number always gives the same batches.
    pub fn epoch(&mut self, epoch: u64) -> Batches<'_> {
        self.seek(Position { epoch, step: 0 });
        self.rest_of_epoch()
    }

    /// The batches from the current position to the end of its epoch.
    pub fn rest_of_epoch(&mut self) -> Batches<'_> {
        let left = self.steps - self.position().step;
        self.take(left as usize)
    }

    /// The next `count` batches, going on into later epochs.
    pub fn take(&mut self, count: usize) -> Batches<'_> {
        Batches { loader: self, left: count, wait: None }
    }

    /// The batch that comes next.
    pub fn position(&self) -> Position {
        position_of(self.prefetcher.index(), self.steps)
    }

    /// Moves to another batch. A step past the end of its epoch counts on into the next.
    pub fn seek(&mut self, position: Position) {
        self.prefetcher
            .seek(position.epoch.saturating_mul(self.steps).saturating_add(position.step));
    }

    /// Records what has been handed out, not what has been prefetched.
    pub fn state(&self) -> LoaderState {
        LoaderState { position: self.position(), fingerprint: self.fingerprint }
    }

    /// Goes on from a saved state, unless it belongs to another stream of batches.
    pub fn restore(&mut self, state: &LoaderState) -> Result<()> {
        if state.fingerprint != self.fingerprint {
            return Err(Error::ForeignState);
        }
        self.seek(state.position);
        Ok(())
    }

    /// Drops the loader without waiting for the batches that are under way.
    pub fn abandon(self) {
        self.prefetcher.abandon();
    }

    /// The stages that make each batch.
    pub fn topology(&self) -> &Topology {
        &self.engine.topology
    }

    /// The workers and the prefetch depth in use.
    pub fn window(&self) -> Window {
        self.prefetcher.window
    }

    /// Rates, waits and stage times so far.
    pub fn statistics(&self) -> Statistics {
        let times = self.engine.times.iter().zip(self.topology().stages());
        let stages = times.map(|(times, stage)| lock(times).summary(stage)).collect();
        let cache = self.paged.as_ref().and_then(|earlier| {
            let now = self.dataset.graph().paging(&self.input.options.feature)?;
            let (hits, misses) = (now.hits - earlier.hits, now.misses - earlier.misses);
            Some(CacheUse { hits, misses, hit_share: hits as f64 / (hits + misses).max(1) as f64 })
        });
        self.throughput.summary(stages, self.window(), self.prefetcher.depth, cache)
    }

    /// Whether batches are timed and counted from now on. Default: they are.
    pub fn keep_statistics(&mut self, keep: bool) {
        self.engine.is_timed.store(keep, Relaxed);
    }

    /// Forgets the statistics so far, as after a warm-up.
    pub fn reset_statistics(&mut self) {
        self.throughput = Throughput::default();
        if let Some(earlier) = &mut self.paged {
            *earlier = self.dataset.graph().paging(&self.input.options.feature).unwrap_or_default();
        }
        self.engine.times.iter().for_each(|times| *lock(times) = Default::default());
    }
}

fn position_of(index: u64, steps: u64) -> Position {
    Position { epoch: index / steps, step: index % steps }
}

/// Some of a loader's batches, in order. It can be dropped at any point.
///
/// A batch that fails is an error in its place, so an epoch is never silently short.
#[must_use]
pub struct Batches<'a> {
    loader: &'a mut Loader,
    left: usize,
    /// Open from a request until its answer.
    wait: Option<Span>,
}

impl<'a> Batches<'a> {
    /// The same batches for async code.
    pub fn into_stream(self) -> BatchStream<'a> {
        BatchStream(self)
    }

    /// The loader's [state](Loader::state), while it is borrowed.
    pub fn state(&self) -> LoaderState {
        self.loader.state()
    }

    fn advance(
        &mut self,
        fetch: impl FnOnce(&mut Prefetcher<Batch>) -> Poll<Option<Result<Batch>>>,
    ) -> Poll<Option<Result<Batch>>> {
        if self.left == 0 {
            return Poll::Ready(None);
        }
        let Position { epoch, step } = self.loader.position();
        let Loader { prefetcher, throughput, engine, input, dataset, .. } = &mut *self.loader;
        if self.wait.is_none() {
            self.wait = Some(tracing::debug_span!("wait", epoch, step));
            engine.buffers.make_current();
            if engine.is_timed.load(Relaxed) {
                throughput.ask(prefetcher.fullness());
            }
        }
        let mut batch = ready!(fetch(prefetcher));
        if let Some(Ok(batch)) = &mut batch {
            input.hand_out(batch, dataset);
        }
        throughput.answer(batch.as_ref().and_then(|batch| batch.as_ref().ok()));
        self.wait = None;
        self.left -= 1;
        Poll::Ready(batch)
    }
}

impl Iterator for Batches<'_> {
    type Item = Result<Batch>;

    fn next(&mut self) -> Option<Self::Item> {
        match self.advance(|prefetcher| Poll::Ready(prefetcher.next())) {
            Poll::Ready(batch) => batch,
            Poll::Pending => unreachable!("the fetch above is always ready"),
        }
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.left, Some(self.left))
    }
}

impl ExactSizeIterator for Batches<'_> {}

/// [`Batches`] as a [`Stream`]. It never blocks the runtime, and a cancelled `next` loses no batch.
#[must_use]
pub struct BatchStream<'a>(Batches<'a>);

impl BatchStream<'_> {
    /// The loader's [state](Loader::state), while it is borrowed.
    pub fn state(&self) -> LoaderState {
        self.0.state()
    }
}

impl Stream for BatchStream<'_> {
    type Item = Result<Batch>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.0.advance(|prefetcher| prefetcher.poll_next(context))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.0.size_hint()
    }
}
