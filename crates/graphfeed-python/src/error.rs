//! Our errors as Python's exceptions.

use std::io;

use graphfeed_graph::Error as GraphError;
use graphfeed_job::Error as JobError;
use graphfeed_loader::Error as LoaderError;
use graphfeed_partition::Error as PartitionError;
use graphfeed_sample::Error as SampleError;
use pyo3::{
    exceptions::{PyMemoryError, PyRuntimeError, PyValueError},
    prelude::*,
};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// An exception that any of our errors converts to. Making one needs no interpreter.
pub struct Error(PyErr);

impl Error {
    pub fn value(message: impl ToString) -> Self {
        Self(PyValueError::new_err(message.to_string()))
    }

    pub fn runtime(message: impl ToString) -> Self {
        Self(PyRuntimeError::new_err(message.to_string()))
    }
}

impl From<Error> for PyErr {
    fn from(error: Error) -> Self {
        error.0
    }
}

impl From<PyErr> for Error {
    fn from(error: PyErr) -> Self {
        Self(error)
    }
}

impl From<GraphError> for Error {
    fn from(error: GraphError) -> Self {
        match &error {
            GraphError::Io { cause, .. } => {
                Self(io::Error::new(cause.kind(), error.to_string()).into())
            }
            GraphError::OutOfMemory { .. } => Self(PyMemoryError::new_err(error.to_string())),
            _ => Self::value(error),
        }
    }
}

impl From<SampleError> for Error {
    fn from(error: SampleError) -> Self {
        match error {
            SampleError::Graph(cause) => cause.into(),
            SampleError::TooLarge(..) => Self(PyMemoryError::new_err(error.to_string())),
            _ => Self::value(error),
        }
    }
}

impl From<PartitionError> for Error {
    fn from(error: PartitionError) -> Self {
        match error {
            PartitionError::Graph(cause) => cause.into(),
            _ => Self::value(error),
        }
    }
}

impl From<LoaderError> for Error {
    fn from(error: LoaderError) -> Self {
        match error {
            LoaderError::Graph(cause) => cause.into(),
            LoaderError::Sample(cause) => cause.into(),
            LoaderError::Step { .. } | LoaderError::Item { .. } | LoaderError::Thread(_) => {
                Self::runtime(error)
            }
            _ => Self::value(error),
        }
    }
}

impl From<JobError> for Error {
    fn from(error: JobError) -> Self {
        match error {
            JobError::Graph(cause) => cause.into(),
            JobError::Sample(cause) => cause.into(),
            JobError::Partition(cause) => cause.into(),
            JobError::Loader(cause) => cause.into(),
            // Settings are arguments here, not options of a command.
            _ => Self::value(error.to_string().trim_start_matches("--set ")),
        }
    }
}
