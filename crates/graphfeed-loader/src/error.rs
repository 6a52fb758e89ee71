use std::{
    any::Any,
    sync::{Mutex, MutexGuard, PoisonError},
};

use graphfeed_graph::NodeId;
use tokio::task::JoinError;

use crate::Position;

/// The result of building or running a loader.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Any error, as a user's stage returns it.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// Why a loader could not be built, or a batch not made.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A setting breaks a rule, which the message states.
    #[error("{0}")]
    Invalid(String),
    /// There are no nodes to run over.
    #[error("there are no nodes to load: is the training split empty?")]
    NoSeeds,
    /// A seed without a query time is given twice.
    #[error("node {0} is given twice as a seed")]
    RepeatedSeed(NodeId),
    /// The batch size leaves an epoch without batches.
    #[error(
        "a batch size of {size} gives no batch: it must be at least 1, and with drop_last at most {items}"
    )]
    BatchSize {
        /// The size as given.
        size: usize,
        /// The seeds, links or units of an epoch.
        items: usize,
    },
    /// A saved state belongs to another stream of batches.
    #[error(
        "the saved state is another loader's: the graph, sampler, seeds, batch size, norm, world size or seed differs"
    )]
    ForeignState,
    /// Evaluation was not told which loader's input to read, and the data set's own may be the wrong one.
    #[error(
        "a loader of this data has handed out other features than the data set's own: give `Inference::reading` the `input_source` of the loader that the model was trained on"
    )]
    InputBypassed,
    /// Evaluation cannot get the rows that training reads.
    #[error("evaluation cannot read the input that the stages [{}] make: {reason}", stages.join(", "))]
    InputNotRepeatable {
        /// Your stages that have a part in the input.
        stages: Vec<String>,
        /// What stands in the way, and what to change.
        reason: &'static str,
    },
    /// The data set is at fault.
    #[error(transparent)]
    Graph(#[from] graphfeed_graph::Error),
    /// Sampling failed outside an epoch.
    #[error(transparent)]
    Sample(#[from] graphfeed_sample::Error),
    /// A stage failed or panicked. The error takes that batch's place in the stream.
    #[error("{position} failed in stage `{stage}`: {cause}")]
    Step {
        /// The batch that could not be made.
        position: Position,
        /// The stage's name.
        stage: String,
        /// What the stage returned, or its panic's message.
        cause: BoxError,
    },
    /// A [`Prefetcher`](crate::Prefetcher)'s job panicked, or its runtime shut down.
    #[error("item {index} was not made: {cause}")]
    Item {
        /// The item's place in the stream.
        index: u64,
        /// What happened.
        cause: String,
    },
    /// The system would not start a thread.
    #[error("could not start a loader thread: {0}")]
    Thread(std::io::Error),
}

/// What a caught panic said, for an error in its place.
pub fn panic_message(payload: Box<dyn Any + Send>) -> String {
    let text = payload.downcast_ref::<String>().map(String::as_str);
    let text = text.or_else(|| payload.downcast_ref::<&str>().copied());
    format!("panicked: {}", text.unwrap_or("(no message)"))
}

/// Why a task on tokio gave no result.
pub(crate) fn task_failure(failure: JoinError) -> BoxError {
    failure.try_into_panic().map_or_else(BoxError::from, |panic| panic_message(panic).into())
}

/// A panic is reported in its batch's place, so the lock that it held stays in use.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
