//! One item's tasks on tokio, which end when nobody wants the item any more.

use std::{
    future::poll_fn,
    sync::{Arc, Mutex},
    task::Poll,
};

use tokio::{runtime::Handle, task::JoinHandle};

use crate::error::lock;

type Cancel = Box<dyn FnOnce() + Send>;

pub(crate) struct AsyncWork {
    runtime: Handle,
    /// `None` once cancelled.
    cancels: Mutex<Option<Vec<Cancel>>>,
}

impl AsyncWork {
    pub fn new(runtime: Handle) -> Self {
        Self { runtime, cancels: Mutex::new(Some(Vec::new())) }
    }

    /// Starts a task, unless the work is cancelled.
    pub fn spawn<T: Send + 'static>(
        &self,
        work: impl Future<Output = T> + Send + 'static,
    ) -> Option<JoinHandle<T>> {
        let mut cancels = lock(&self.cancels);
        let cancels = cancels.as_mut()?;
        let slot = Arc::new(Mutex::new(Some(Box::pin(work))));
        let polled = slot.clone();
        let task = self.runtime.spawn(poll_fn(move |context| {
            let mut slot = lock(&polled);
            let poll = slot.as_mut().map_or(Poll::Pending, |work| work.as_mut().poll(context));
            slot.take_if(|_| poll.is_ready());
            poll
        }));
        let abort = task.abort_handle();
        cancels.push(Box::new(move || {
            abort.abort();
            lock(&slot).take();
        }));
        Some(task)
    }

    /// Drops the futures here and now. Aborting alone leaves that to their runtime, and if nobody
    /// drives it any more, they would keep their locks and permits from the work that replaces them.
    pub fn cancel(&self) {
        let cancels = lock(&self.cancels).take();
        // A future may spawn its clean-up as it drops.
        let _context = self.runtime.enter();
        cancels.into_iter().flatten().for_each(|cancel| cancel());
    }
}
