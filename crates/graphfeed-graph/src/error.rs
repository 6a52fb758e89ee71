use std::{io, path::PathBuf};

use crate::Element;

/// The result of building or reading a graph.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a graph could not be built or read.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An id names no node or row.
    #[error("{place} is {id}, but ids must be at least 0 and below {count}")]
    IdOutOfRange {
        /// Where the id stands, such as "the source of edge 7".
        place: String,
        /// The id as given.
        id: i128,
        /// How many ids there are.
        count: usize,
    },
    /// Two things that go together differ in length.
    #[error("{what}: expected {expected}, found {found}")]
    Mismatch {
        /// What was counted.
        what: String,
        /// The count that fits.
        expected: usize,
        /// The count given.
        found: usize,
    },
    /// A name was used twice.
    #[error("there is already a {kind} named `{name}`")]
    RepeatedName {
        /// What was being named.
        kind: &'static str,
        /// The name.
        name: String,
    },
    /// A name matches nothing.
    #[error("there is no {kind} named `{name}`; known: [{}]", known.join(", "))]
    UnknownName {
        /// What was looked for.
        kind: &'static str,
        /// The name.
        name: String,
        /// The names that exist.
        known: Vec<String>,
    },
    /// A partition was given no nodes.
    #[error("there are no nodes to partition: a partition needs at least 1 node for each part")]
    NoNodes,
    /// A given assignment leaves a node without a part.
    #[error("the part of node {node} is {part}, but must be at least 0")]
    NegativePart {
        /// The node's row.
        node: usize,
        /// The part as given.
        part: i64,
    },
    /// The graph is typed, but a [plain](crate::Graph::plain) one is needed.
    #[error(
        "this needs a graph with one node type and one relation, not {node_types} and {relations}"
    )]
    NotPlain {
        /// How many node types the graph has.
        node_types: usize,
        /// How many relations it has.
        relations: usize,
    },
    /// A feature is infinite or NaN.
    #[error("the feature in row {row}, column {column} is {value}, but features must be finite")]
    NotFinite {
        /// The value's row.
        row: usize,
        /// Its column.
        column: usize,
        /// The value.
        value: f32,
    },
    /// A feature is too large for the precision that a store was asked for.
    #[error(
        "feature `{feature}` is {value} in row {row}, column {column}, which {element:?} cannot hold"
    )]
    Overflow {
        /// The feature's name.
        feature: String,
        /// The value's row.
        row: usize,
        /// Its column.
        column: usize,
        /// The value.
        value: f32,
        /// The type that it was to be stored as.
        element: Element,
    },
    /// An array is larger than the memory to be had.
    #[error("out of memory: could not allocate {} MiB", bytes >> 20)]
    OutOfMemory {
        /// The array's size.
        bytes: u128,
    },
    /// The platform names no cache folder, and neither does `GRAPHFEED_CACHE`.
    #[error("there is no cache folder: set GRAPHFEED_CACHE")]
    NoCacheFolder,
    /// An output would replace a [protected input](crate::files::protect_inputs).
    #[error("{} would replace the input {}: choose another name", output.display(), input.display())]
    OutputIsInput {
        /// The path to be written.
        output: PathBuf,
        /// The path by which the same file was read.
        input: PathBuf,
    },
    /// The folder of a new store holds one with other data, or the same in another precision.
    #[error("{} holds a store of other data: name another folder, or pass `--overwrite`", .0.display())]
    OtherStore(PathBuf),
    /// The data breaks a rule, which the message states.
    #[error("{0}")]
    Invalid(String),
    /// A file holds something that it must not.
    #[error("{}{}: {problem}", path.display(), line.map_or(String::new(), |n| format!(", line {n}")))]
    Content {
        /// The file.
        path: PathBuf,
        /// The line, counted from 1, if the file is text.
        line: Option<u64>,
        /// What is wrong there.
        problem: String,
    },
    /// A file could not be read or written.
    #[error("{}: {cause}", path.display())]
    Io {
        /// The file.
        path: PathBuf,
        /// What the system reported.
        cause: io::Error,
    },
}

impl Error {
    /// For `map_err`: names the file of an I/O error.
    pub fn io(path: impl Into<PathBuf>) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Io { path: path.into(), cause }
    }

    /// Something is wrong with what a file holds.
    pub fn content(path: impl Into<PathBuf>, problem: impl ToString) -> Self {
        Self::Content { path: path.into(), line: None, problem: problem.to_string() }
    }

    /// Something is wrong with one line of a file.
    pub fn at_line(path: impl Into<PathBuf>, line: u64, problem: impl ToString) -> Self {
        Self::Content { path: path.into(), line: Some(line), problem: problem.to_string() }
    }

    /// For `map_err`: names the file of an error that names none yet.
    pub fn in_file(path: impl Into<PathBuf>) -> impl FnOnce(Self) -> Self {
        move |error| match error {
            Self::Content { .. } | Self::Io { .. } => error,
            _ => Self::content(path, error),
        }
    }

    pub(crate) fn check_len(what: impl ToString, expected: usize, found: usize) -> Result<()> {
        if expected == found {
            return Ok(());
        }
        Err(Self::Mismatch { what: what.to_string(), expected, found })
    }

    pub(crate) fn unknown<'a>(
        kind: &'static str,
        name: &str,
        known: impl Iterator<Item = &'a str>,
    ) -> Self {
        Self::UnknownName { kind, name: name.into(), known: known.map(String::from).collect() }
    }
}
