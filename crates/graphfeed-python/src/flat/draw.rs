//! What one batch is to hold, ready for any thread to make.

use std::sync::Arc;

use graphfeed_graph::{
    NodeId,
    random::{self, Rng},
};
use graphfeed_sample::{Result, Scratch, flat::Sample};
use pyo3::prelude::*;

use super::packed::Collection;

/// An epoch's random key, and a step within it.
pub type Place = (u64, u64);

type Sampling = dyn Fn(&mut Scratch) -> Result<Sample> + Send + Sync;

#[pyclass(frozen, from_py_object, module = "graphfeed._graphfeed")]
#[derive(Clone)]
pub struct Draw(pub Contents);

#[derive(Clone)]
pub enum Contents {
    /// A part of one graph.
    Sampled(Arc<Sampling>),
    /// These graphs of a collection.
    Whole(Arc<Collection>, Vec<NodeId>),
}

impl Draw {
    pub fn new(
        (key, step): Place,
        sampling: impl Fn(&mut Rng, &mut Scratch) -> Result<Sample> + Send + Sync + 'static,
    ) -> Self {
        Self(Contents::Sampled(Arc::new(move |scratch| {
            sampling(&mut random::stream(key, "flat batch", &[step]), scratch)
        })))
    }
}
