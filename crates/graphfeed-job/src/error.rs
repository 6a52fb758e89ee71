use std::{ops::RangeInclusive, path::PathBuf};

/// The result of configuring, training or predicting.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a job could not be done.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A setting or the data breaks a rule, which the message states.
    #[error("{0}")]
    Invalid(String),
    /// A setting is outside its range.
    #[error("`{key}` is {value}, but must be from {} to {}", .range[0], .range[1])]
    OutOfRange {
        /// The dotted key.
        key: String,
        /// Its value.
        value: String,
        /// The least and the most that it may be.
        range: [String; 2],
    },
    /// There is nothing to classify.
    #[error(
        "the data has no labels: set `dataset.labels`, or `train.task = \"link\"` to predict its edges"
    )]
    NoLabels,
    /// The model would get no messages, and so learn nothing from the graph.
    #[error("no edge reaches any training node, as {cause}")]
    Unreached {
        /// Why, and what to set.
        cause: &'static str,
    },
    /// A loader or a task was made for other data than the job's.
    #[error(
        "the {user} was made for other data than the job's, as their {differing} differ: make it from the job, or the job from that data with `Job::from_dataset`"
    )]
    OtherData {
        /// "loader" or "task".
        user: &'static str,
        /// The first thing found to differ, such as "features".
        differing: &'static str,
    },
    /// A question names a node that the data lacks.
    #[error("the data has no {of} with the id `{}`", .id.escape_debug())]
    UnknownId {
        /// The name of its type.
        of: String,
        /// The id.
        id: String,
    },
    /// A new run's folder holds an earlier run.
    #[error("{} holds an earlier run: set `train.out` to another folder, or pass `--resume` to go on with it", .0.display())]
    RunExists(PathBuf),
    /// Another process has locked the run's folder.
    #[error("another process is training in {}", .0.display())]
    RunInUse(PathBuf),
    /// The job is not the one that the run began with.
    #[error("{} cannot be resumed: {change}", .run.display())]
    CannotResume {
        /// The run's folder.
        run: PathBuf,
        /// What has changed.
        change: String,
    },
    /// A GPU or its driver failed, for this reason.
    #[error("the device failed: {0}")]
    Device(String),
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
#[macro_export]
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::Error::Invalid(format!($($message)+)));
        }
    };
}

/// Fails unless `value`, if it is set, lies in `range`.
pub(crate) fn within<T: PartialOrd + ToString>(
    key: &str,
    value: impl Into<Option<T>>,
    range: RangeInclusive<T>,
) -> Result<()> {
    let Some(value) = value.into().filter(|value| !range.contains(value)) else { return Ok(()) };
    let range = [range.start(), range.end()].map(T::to_string);
    Err(Error::OutOfRange { key: key.into(), value: value.to_string(), range })
}
