//! One batch's seeds and random key, ready for any thread to sample.

use std::sync::Arc;

use graphfeed_graph::random::{self, Rng};
use graphfeed_sample::{Result, Scratch, flat::Sample};
use pyo3::prelude::*;

type Sampling = dyn Fn(&mut Rng, &mut Scratch) -> Result<Sample> + Send + Sync;

/// An epoch's random key, and a step within it.
pub type Place = (u64, u64);

#[pyclass(frozen, from_py_object, module = "graphfeed._graphfeed")]
#[derive(Clone)]
pub struct Draw {
    place: Place,
    sampling: Arc<Sampling>,
}

impl Draw {
    pub fn new(
        place: Place,
        sampling: impl Fn(&mut Rng, &mut Scratch) -> Result<Sample> + Send + Sync + 'static,
    ) -> Self {
        Self { place, sampling: Arc::new(sampling) }
    }

    pub fn sample(&self, scratch: &mut Scratch) -> Result<Sample> {
        let (key, step) = self.place;
        (self.sampling)(&mut random::stream(key, "flat batch", &[step]), scratch)
    }
}
