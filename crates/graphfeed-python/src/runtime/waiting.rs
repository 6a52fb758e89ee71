//! Waits without the interpreter's lock, and heeds Ctrl-C meanwhile.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
        mpsc,
    },
    task::{Context, Poll, Wake, Waker},
    thread::{self, Thread},
    time::{Duration, Instant},
};

use pyo3::prelude::*;
use rayon::ThreadPoolBuilder;

use super::warnings::Warnings;
use crate::error::{Error, Result};

const SIGNAL_CHECKS: Duration = Duration::from_millis(50);

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

/// Polls until the answer is ready. Polling holds the lock, so a fork never finds it half done.
pub fn wait_for<T>(
    py: Python<'_>,
    timeout: Option<Duration>,
    mut poll: impl FnMut(&mut Context) -> Poll<T>,
) -> Result<T> {
    let (waker, start) = (Waker::from(Arc::new(Unpark(thread::current()))), Instant::now());
    loop {
        if let Poll::Ready(value) = poll(&mut Context::from_waker(&waker)) {
            return Ok(value);
        }
        let left = timeout.map_or(Duration::MAX, |timeout| timeout.saturating_sub(start.elapsed()));
        if left.is_zero() {
            return Err(Error::runtime(format!(
                "the loader timed out after {:?}",
                start.elapsed()
            )));
        }
        py.detach(|| thread::park_timeout(SIGNAL_CHECKS.min(left)));
        py.check_signals()?;
    }
}

/// Tells work whether its caller still waits for it.
#[derive(Clone, Default)]
pub struct Caller(Arc<AtomicBool>);

impl Caller {
    pub fn has_left(&self) -> bool {
        self.0.load(Relaxed)
    }
}

/// Runs `work` on a thread of its own, which goes on alone after an interrupt.
pub fn on_thread<T: Send + 'static>(
    py: Python<'_>,
    work: impl FnOnce(Caller) -> Result<T> + Send + 'static,
) -> Result<T> {
    let (caller, waiting, (reply, answer)) =
        (Caller::default(), thread::current(), mpsc::channel());
    let handed = caller.clone();
    let run = move || {
        let _ = reply.send(catch_unwind(AssertUnwindSafe(|| work(handed))));
        waiting.unpark();
    };
    thread::Builder::new().name("graphfeed-call".into()).spawn(run).map_err(Error::runtime)?;
    let result = wait_for(py, None, |_| answer.try_recv().map_or(Poll::Pending, Poll::Ready));
    caller.0.store(true, Relaxed);
    result?.unwrap_or_else(|panic| Err(Error::runtime(graphfeed_loader::panic_message(panic))))
}

/// As [`on_thread`], for parallel work, whose logged warnings become Python's.
///
/// It gets a new pool, since rayon's global one would have no threads in a forked child.
pub fn in_parallel<T: Send + 'static>(
    py: Python<'_>,
    work: impl FnOnce(Caller) -> Result<T> + Send + 'static,
) -> Result<T> {
    let warnings = Warnings::default();
    let collector = warnings.clone();
    let value = on_thread(py, |caller| {
        let pool = ThreadPoolBuilder::new().build().map_err(Error::runtime)?;
        pool.install(|| tracing::subscriber::with_default(collector, || work(caller)))
    })?;
    warnings.issue(py)?;
    Ok(value)
}
