//! A job's loader, with batches as named arrays.

use std::{
    path::PathBuf,
    pin::Pin,
    process,
    sync::{Arc, OnceLock},
};

use futures_core::Stream;
use graphfeed_job::{ArrayValues, Job, NamedArray, batch_arrays};
use graphfeed_loader::{LoaderState, Position, as_worker};
use pyo3::{prelude::*, types::PyDict};

use super::dataset::{Dataset, config};
use crate::{
    arrays::handover::to_array,
    error::{Error, Result},
    runtime::{
        fork::Threaded,
        waiting::{in_parallel, wait_for},
    },
};

/// The process that started the threads which read features from disk. A fork cannot start them again.
static READS_DISK: OnceLock<u32> = OnceLock::new();

#[pyclass(module = "graphfeed._graphfeed")]
pub struct Loader {
    job: Arc<Job>,
    loader: Threaded<graphfeed_loader::Loader>,
    /// Where the loader stands, for a forked child to go on from.
    state: LoaderState,
    #[pyo3(get)]
    steps: usize,
}

#[pymethods]
impl Loader {
    #[new]
    fn new(
        py: Python<'_>,
        source: Option<PathBuf>,
        data: Option<Dataset>,
        settings: Vec<String>,
    ) -> Result<Self> {
        let job = in_parallel(py, move |_| {
            let config = config(source, &settings)?;
            check_disk(config.loader.memory_mib.is_some())?;
            data.iter().try_for_each(Dataset::require_direction)?;
            let job = match data {
                Some(data) => Job::from_dataset(config, data.dataset),
                None => Job::new(config),
            }?;
            job.require_direction()?;
            Ok(job)
        })?;
        Self::start(py, job.into())
    }

    /// The epoch and step of the batch that comes next.
    #[getter]
    fn position(&self) -> (u64, u64) {
        (self.state.position.epoch, self.state.position.step)
    }

    fn seek(&mut self, py: Python<'_>, epoch: u64, step: u64) -> Result<()> {
        self.drive(py, |loader| loader.seek(Position { epoch, step }))
    }

    fn state(&self) -> Result<String> {
        serde_json::to_string(&self.state).map_err(Error::runtime)
    }

    fn restore(&mut self, py: Python<'_>, state: &str) -> Result<()> {
        let state = serde_json::from_str(state)
            .map_err(|cause| Error::value(format!("this is no loader's state: {cause}")))?;
        Ok(self.drive(py, |loader| loader.restore(&state))??)
    }

    fn take<'py>(&mut self, py: Python<'py>) -> Result<Bound<'py, PyDict>> {
        let batch = self.drive(py, |loader| {
            let mut stream = loader.take(1).into_stream();
            wait_for(py, None, |context| Pin::new(&mut stream).poll_next(context))
        })??;
        let batch = batch.ok_or_else(|| Error::runtime("the loader has run out of epochs"))??;
        let (graph, arrays) = (self.job.dataset().graph(), PyDict::new(py));
        for NamedArray { name, shape, values } in
            py.detach(|| as_worker(|| batch_arrays(batch, graph)))
        {
            let array = match values {
                ArrayValues::I64(values) => to_array::<i64>(py, values, &shape),
                ArrayValues::F32(values) => to_array::<f32>(py, values, &shape),
                ArrayValues::F64(values) => to_array::<f64>(py, values, &shape),
            };
            arrays.set_item(name, array?)?;
        }
        Ok(arrays)
    }
}

impl Loader {
    fn start(py: Python<'_>, job: Arc<Job>) -> Result<Self> {
        in_parallel(py, move |_| {
            check_disk(job.config().loader.memory_mib.is_some())?;
            let loader = job.loader()?.build()?;
            let (state, steps) = (loader.state(), loader.steps_per_epoch());
            Ok(Self {
                job,
                loader: Threaded::new(loader, graphfeed_loader::Loader::abandon),
                state,
                steps,
            })
        })
    }

    /// Calls `act` on the loader, which a forked child first builds again.
    fn drive<T>(
        &mut self,
        py: Python<'_>,
        act: impl FnOnce(&mut graphfeed_loader::Loader) -> T,
    ) -> Result<T> {
        let is_forked = self.loader.get().is_none();
        if is_forked {
            self.loader = Self::start(py, self.job.clone())?.loader;
        }
        let loader = self.loader.get().expect("the loader was made in this process");
        if is_forked {
            loader.seek(self.state.position);
        }
        let result = act(loader);
        self.state = loader.state();
        Ok(result)
    }
}

fn check_disk(is_on_disk: bool) -> Result<()> {
    if is_on_disk && *READS_DISK.get_or_init(process::id) != process::id() {
        return Err(Error::runtime(
            "features on disk cannot be read in a fork of a process that has read some: \
             start this process with the `spawn` method",
        ));
    }
    Ok(())
}
