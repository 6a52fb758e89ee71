/// The result of sampling.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a sample could not be drawn.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The graph or an id is at fault.
    #[error(transparent)]
    Graph(#[from] graphfeed_graph::Error),
    /// A setting or a subgraph breaks a rule, which the message states.
    #[error("{0}")]
    Invalid(String),
    /// Any other failure, for samplers written outside this crate.
    #[error(transparent)]
    Other(#[from] Box<dyn std::error::Error + Send + Sync>),
}

/// Returns [`Error::Invalid`] with a formatted message unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::Error::Invalid(format!($($message)+)));
        }
    };
}
pub(crate) use ensure;
