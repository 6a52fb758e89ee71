use std::path::PathBuf;

/// The result of configuring, training or predicting.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a job could not be done.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A setting or the data breaks a rule, which the message states.
    #[error("{0}")]
    Invalid(String),
    /// A file or the data in it is at fault.
    #[error(transparent)]
    Graph(#[from] graphfeed_graph::Error),
    /// The graph could not be partitioned.
    #[error(transparent)]
    Partition(#[from] graphfeed_partition::Error),
    /// The sampler could not be made.
    #[error(transparent)]
    Sample(#[from] graphfeed_sample::Error),
    /// The loader could not be made, or a batch failed.
    #[error(transparent)]
    Loader(#[from] graphfeed_loader::Error),
    /// The model computed a value that is NaN or infinite.
    #[error("{0} is not finite: lower `train.learning_rate`, or set `dataset.normalize`")]
    NotFinite(&'static str),
    /// Training stopped, since it could learn nothing more.
    #[error("training stopped in epoch {epoch}, because {cause}; {}", match .best {
        Some((best, path)) => format!("the weights of epoch {best} are kept in {}", path.display()),
        None => "no epoch had ended, so there are no weights to keep".into(),
    })]
    Diverged {
        /// The epoch that failed, counted from 1.
        epoch: usize,
        /// What was not finite.
        cause: String,
        /// The best epoch before it, and the file with its weights.
        best: Option<(usize, PathBuf)>,
    },
    /// Training was asked to stop, and saved a checkpoint first.
    #[error("interrupted; the run is saved in {}, and `--resume` goes on from there", .0.display())]
    Interrupted(PathBuf),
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
