//! Runs a topology for each batch.
//!
//! One worker takes a batch through every blocking stage that is ready, so the batch stays in its
//! cache. An async stage is spawned the moment it is ready, and when it ends, the batch goes back
//! on the workers' queue.

use std::{
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Instant,
};

use graphfeed_graph::{Dataset, random};
use graphfeed_kernels::BufferPool;
use graphfeed_sample::Scratch;
use tokio::sync::oneshot;
use tracing::{Instrument, Span};

use super::{
    renumbering::Renumbering,
    stage::{Outcome, SlotValue, Stage, StageContext, Work},
    topology::Topology,
};
use crate::{
    Batch, Error, Position, Prefetcher, Result, Window,
    error::{lock, task_failure},
    prefetch::{Ticket, async_work::AsyncWork, guarded, workers::Queue},
    statistics::counters::Histogram,
};

pub(crate) struct Engine {
    pub topology: Topology,
    /// For each stage, how long it took.
    pub times: Vec<Mutex<Histogram>>,
    pub is_timed: AtomicBool,
    pub buffers: BufferPool,
    pub seed: u64,
    renumbering: Option<Renumbering>,
}

impl Engine {
    pub fn new(dataset: &Dataset, topology: Topology, seed: u64, buffers: BufferPool) -> Self {
        let times = topology.stages.iter().map(|_| Mutex::default()).collect();
        let renumbering = Renumbering::new(dataset, &topology);
        Self { topology, times, is_timed: true.into(), buffers, seed, renumbering }
    }

    /// Makes the first batch of the stream, on this thread.
    pub fn first_batch(self) -> Result<Batch> {
        let (is_async, engine) = (self.has_async_stage(), Arc::new(self));
        let start = move |ticket: Ticket<Batch>| engine.start(Position::default(), ticket);
        let window = Window::for_workers(0);
        let mut batches = Prefetcher::with_tickets(1, window, Batch::bytes, is_async, start)?;
        batches.next().expect("there is one item")
    }

    pub fn has_async_stage(&self) -> bool {
        self.topology.stages.iter().any(Stage::is_async)
    }

    pub fn start(self: &Arc<Self>, position: Position, ticket: Ticket<Batch>) {
        let Ticket { reply, queue, async_work, .. } = ticket;
        let inputs =
            self.topology.stages.iter().map(|stage| vec![None; stage.sources.len()]).collect();
        let state = Mutex::new(State { inputs, reply: Some(reply) });
        let run = Run { engine: self.clone(), position, queue: queue.clone(), async_work, state };
        queue.push(move |scratch| Arc::new(run).drive(vec![(0, Vec::new())], scratch));
    }
}

/// A stage with all its inputs.
type Ready = (usize, Vec<SlotValue>);

/// One batch in the making.
struct Run {
    engine: Arc<Engine>,
    position: Position,
    queue: Queue,
    async_work: Option<Arc<AsyncWork>>,
    state: Mutex<State>,
}

struct State {
    inputs: Vec<Vec<Option<SlotValue>>>,
    /// Taken by the batch or the first error.
    reply: Option<oneshot::Sender<Result<Batch>>>,
}

impl Run {
    fn drive(self: Arc<Self>, mut ready: Vec<Ready>, scratch: &mut Scratch) {
        let (stages, _pool) = (&self.engine.topology.stages, self.engine.buffers.enter());
        // One stage's end is the next one's start, which halves the readings of the clock.
        let mut started = self.now();
        while !ready.is_empty()
            && lock(&self.state).reply.as_ref().is_some_and(|reply| !reply.is_closed())
        {
            let next = ready.iter().position(|&(index, _)| stages[index].is_async()).unwrap_or(0);
            let (index, mut inputs) = ready.remove(next);
            if let Some(renumbering) = &self.engine.renumbering {
                inputs = match renumbering.for_stage(&self.engine.topology, index, inputs) {
                    Ok(inputs) => inputs,
                    Err(cause) => return drop(self.finish(index, Err(cause))),
                };
            }
            let (Position { epoch, step }, name) = (self.position, stages[index].name());
            let seed = self.engine.seed ^ u64::from(stages[index].is_reseeded);
            let rng = random::stream(seed, name, &[epoch, step]);
            let context = StageContext { position: self.position, rng };
            let span =
                tracing::debug_span!("stage", name, epoch, step, waits = stages[index].is_async());
            match &stages[index].work {
                Work::Blocking(work) => {
                    let outcome = span
                        .in_scope(|| guarded(scratch, |scratch| work(context, scratch, inputs)));
                    started = self.record(index, started);
                    ready.extend(self.finish(index, outcome.map_err(Into::into).flatten()));
                }
                Work::Async(work) => {
                    let work = work.clone();
                    self.spawn(index, span, async move { work(context, inputs).await });
                    started = self.now();
                }
            }
        }
    }

    fn spawn(
        self: &Arc<Self>,
        index: usize,
        span: Span,
        work: impl Future<Output = Outcome> + Send + 'static,
    ) {
        let tasks = self.async_work.as_ref().expect("an async stage is given a runtime");
        let (run, started) = (self.clone(), self.now());
        // The stage is a task of its own, so that tokio catches its panic.
        let Some(task) = tasks.spawn(work.instrument(span)) else { return };
        tasks.spawn(async move {
            let outcome = task.await.map_err(task_failure).flatten();
            run.record(index, started);
            run.queue.clone().push(move |scratch| {
                let ready = run.finish(index, outcome);
                run.drive(ready, scratch);
            });
        });
    }

    /// Passes a stage's outputs on, and returns the stages that this makes ready.
    fn finish(&self, index: usize, outcome: Outcome) -> Vec<Ready> {
        let (topology, mut state) = (&self.engine.topology, lock(&self.state));
        let result = match outcome {
            Ok(outputs) if index + 1 < topology.stages.len() => {
                let mut ready = Vec::new();
                for wire in topology.wires.iter().filter(|wire| wire.from == index) {
                    let inputs = &mut state.inputs[wire.to];
                    inputs[wire.input] = Some(outputs[wire.output].clone());
                    if inputs.iter().all(Option::is_some) {
                        ready.push((wire.to, inputs.drain(..).flatten().collect()));
                    }
                }
                return ready;
            }
            Ok(mut outputs) => {
                let batch = outputs.remove(0).downcast().expect("the output stage gives a batch");
                Ok(Arc::unwrap_or_clone(batch))
            }
            Err(cause) => Err(Error::Step {
                position: self.position,
                stage: topology.stages[index].name.clone(),
                cause,
            }),
        };
        if let Some(reply) = state.reply.take() {
            // A consumer that has moved on has no use for the result.
            let _ = reply.send(result);
        }
        Vec::new()
    }

    fn now(&self) -> Option<Instant> {
        self.engine.is_timed.load(Relaxed).then(Instant::now)
    }

    /// Returns the time at which the stage ended.
    fn record(&self, index: usize, started: Option<Instant>) -> Option<Instant> {
        let (started, ended) = (started?, Instant::now());
        lock(&self.engine.times[index]).add(ended - started);
        Some(ended)
    }
}
