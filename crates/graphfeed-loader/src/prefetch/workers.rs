//! Long-lived threads that take tasks from one queue.

use std::{
    sync::{PoisonError, RwLock},
    thread::{self, JoinHandle},
};

use crossbeam::channel::{Receiver, Sender, unbounded};
use graphfeed_sample::Scratch;
use tokio::runtime::{Builder, Handle, Runtime};

use crate::{Error, Result};

type Task = Box<dyn FnOnce(&mut Scratch) + Send>;

/// Shared while a task runs, in any loader of the process.
static WORKING: RwLock<()> = RwLock::new(());

/// Waits for the tasks that any worker is running, and starts no more until the result drops.
///
/// Hold it across a `fork`, so that the child inherits no lock that a worker had taken. It must not
/// be used while one loader's stage reads from another loader.
#[must_use]
pub fn pause_workers() -> impl Sized {
    WORKING.write().unwrap_or_else(PoisonError::into_inner)
}

/// Runs `work` as a worker's task does, so that [`pause_workers`] waits for it.
pub fn as_worker<T>(work: impl FnOnce() -> T) -> T {
    let _working = WORKING.read();
    work()
}

/// Hands tasks to the workers. Tasks catch their own panics.
#[derive(Clone)]
pub(crate) struct Queue(Sender<Option<Task>>);

impl Queue {
    pub fn push(&self, task: impl FnOnce(&mut Scratch) + Send + 'static) {
        // This fails only once the workers are gone, and then nobody waits for the result.
        let _ = self.0.send(Some(Box::new(task)));
    }
}

pub(crate) struct Workers {
    pub queue: Queue,
    /// `None` tells one worker to stop. The window bounds the queue's length.
    tasks: Receiver<Option<Task>>,
    threads: Vec<JoinHandle<()>>,
    /// For tasks that run on the caller's thread.
    scratch: Scratch,
    runtime: Option<Runtime>,
    /// Whether dropping returns before the threads have ended.
    pub are_detached: bool,
}

impl Workers {
    pub fn new(count: usize) -> Result<Self> {
        let (sender, tasks) = unbounded();
        let mut workers = Self {
            queue: Queue(sender),
            tasks,
            threads: Vec::new(),
            scratch: Scratch::default(),
            runtime: None,
            are_detached: false,
        };
        (0..count).try_for_each(|_| workers.add_thread())?;
        Ok(workers)
    }

    pub fn add_thread(&mut self) -> Result<()> {
        let tasks = self.tasks.clone();
        let work = move || {
            let mut scratch = Scratch::default();
            tasks.iter().map_while(|task| task).for_each(|task| as_worker(|| task(&mut scratch)));
        };
        let thread = thread::Builder::new().name(format!("graphfeed-{}", self.threads.len()));
        self.threads.push(thread.spawn(work).map_err(Error::Thread)?);
        Ok(())
    }

    pub fn threads(&self) -> usize {
        self.threads.len()
    }

    /// Waits for one task and runs it on this thread.
    pub fn run_one(&mut self) {
        if let Ok(Some(task)) = self.tasks.recv() {
            as_worker(|| task(&mut self.scratch));
        }
    }

    /// A runtime for async stages when the caller has none to lend. Started on first use.
    pub fn own_runtime(&mut self) -> Result<Handle> {
        let runtime = match self.runtime.take() {
            Some(runtime) => runtime,
            None => Builder::new_multi_thread()
                .worker_threads(1)
                .thread_name("graphfeed-async")
                .enable_all()
                .build()
                .map_err(Error::Thread)?,
        };
        Ok(self.runtime.insert(runtime).handle().clone())
    }
}

impl Drop for Workers {
    fn drop(&mut self) {
        self.tasks.try_iter().for_each(drop);
        for _ in &self.threads {
            let _ = self.queue.0.send(None);
        }
        let (threads, runtime) = (std::mem::take(&mut self.threads), self.runtime.take());
        let tasks = self.tasks.clone();
        let join = move || {
            threads.into_iter().for_each(|thread| drop(thread.join()));
            drop(runtime);
            // Tasks hold the queue, so any left in it would keep each other alive.
            as_worker(|| tasks.try_iter().for_each(drop));
        };
        // A worker may be in the middle of a batch, which an async caller must not wait for.
        if self.are_detached || Handle::try_current().is_ok() {
            drop(thread::Builder::new().name("graphfeed-join".into()).spawn(join));
        } else {
            join();
        }
    }
}
