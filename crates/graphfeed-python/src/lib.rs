//! The native half of the Python package, which `python/graphfeed` wraps.
//!
//! No worker ever takes the interpreter's lock. Whatever may take long runs on another thread, while
//! the caller waits and heeds Ctrl-C.

mod arrays;
mod error;
mod flat;
mod own;
mod runtime;

use pyo3::prelude::*;

#[pymodule]
mod _graphfeed {
    #[pymodule_export]
    use crate::{
        arrays::column::{Column, copy_columns_within},
        flat::{
            clusters::{Adjacency, compress},
            draw::Draw,
            gather::{Gatherer, Workspace},
            graph::Graph,
            graphs::Graphs,
            neighbors::{LinkSampler, NeighborSampler},
            saint::SaintSampler,
            stream::Stream,
        },
        own::{dataset::Dataset, loader::Loader},
        runtime::fork::{after_fork, before_fork},
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
