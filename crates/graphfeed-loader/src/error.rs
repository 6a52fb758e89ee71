use std::any::Any;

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

pub(crate) fn panic_message(payload: Box<dyn Any + Send>) -> String {
    let text = payload.downcast_ref::<String>().map(String::as_str);
    let text = text.or_else(|| payload.downcast_ref::<&str>().copied());
    format!("panicked: {}", text.unwrap_or("(no message)"))
}
