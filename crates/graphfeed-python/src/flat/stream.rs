//! Batches that workers make ahead of time, from draws that Python hands in as it goes.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use graphfeed_loader::{Prefetcher, Window};
use pyo3::{prelude::*, types::PyTuple};

use super::{batch::Batch, draw::Draw, gather::Gatherer};
use crate::{
    error::{Error, Result},
    runtime::{fork::Threaded, waiting::wait_for},
};

#[pyclass(module = "graphfeed._graphfeed")]
pub struct Stream {
    prefetcher: Threaded<Prefetcher<Result<Batch>>>,
    /// The draws that no worker has started on, by their place in the stream.
    draws: Arc<Mutex<HashMap<u64, Draw>>>,
    submitted: u64,
}

#[pymethods]
impl Stream {
    #[new]
    fn new(gatherer: Gatherer, workers: usize, prefetch: usize) -> Result<Self> {
        let draws = Arc::<Mutex<HashMap<u64, Draw>>>::default();
        let waiting = draws.clone();
        let size_of = |batch: &Result<Batch>| batch.as_ref().map_or(0, Batch::bytes);
        let window = Window::new(Some(workers), Some(prefetch));
        let prefetcher = Prefetcher::new(0, window, size_of, move |index, scratch| {
            let draw = waiting.lock().unwrap_or_else(PoisonError::into_inner).remove(&index);
            gatherer.batch(&draw.expect("a draw is stored before its item exists"), scratch)
        })?;
        Ok(Self { prefetcher: Threaded::new(prefetcher, Prefetcher::abandon), draws, submitted: 0 })
    }

    fn submit(&mut self, draw: Draw) -> Result<()> {
        let prefetcher = self.prefetcher.get().ok_or_else(forked)?;
        self.draws.lock().unwrap_or_else(PoisonError::into_inner).insert(self.submitted, draw);
        self.submitted += 1;
        prefetcher.lengthen(1);
        Ok(())
    }

    /// How many batches have been taken, or have failed in their place.
    #[getter]
    fn taken(&mut self) -> Result<u64> {
        Ok(self.prefetcher.get().ok_or_else(forked)?.index())
    }

    /// The batch of the oldest draw. A `timeout` of 0 seconds waits for ever.
    fn take<'py>(&mut self, py: Python<'py>, timeout: f64) -> Result<Bound<'py, PyTuple>> {
        let prefetcher = self.prefetcher.get().ok_or_else(forked)?;
        let timeout = Duration::try_from_secs_f64(timeout).ok().filter(|wait| !wait.is_zero());
        let batch = wait_for(py, timeout, |context| prefetcher.poll_next(context))?;
        Ok(batch.ok_or_else(|| Error::runtime("no draw is waiting"))???.into_python(py)?)
    }
}

fn forked() -> Error {
    Error::runtime(
        "this iterator's workers stayed in the parent process: iterate over the loader anew",
    )
}
