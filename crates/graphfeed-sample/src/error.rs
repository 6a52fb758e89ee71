use graphfeed_graph::{NodeId, NodeType};

/// The result of sampling.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a sample could not be drawn.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The graph or an id is at fault.
    #[error(transparent)]
    Graph(#[from] graphfeed_graph::Error),
    /// One layer of a batch is too large: lower the batch size or the fan-outs.
    #[error("one layer of a batch would have {edges} edges, over the limit of {limit}")]
    TooManyEdges {
        /// How many edges it would have.
        edges: usize,
        /// How many it may have.
        limit: usize,
    },
    /// A query's or walk's result, of these rows and columns, does not fit the memory.
    #[error("a result of {0} by {1} is too large to allocate")]
    TooLarge(usize, usize),
    /// A query names a `"node"` or an `"edge"` that does not exist.
    #[error("there is no {0} with the id {1}")]
    UnknownId(&'static str, i64),
    /// The graph has fewer node types.
    #[error("the graph has no node type {}", .0.0)]
    UnknownNodeType(NodeType),
    /// A node stands twice among a batch's seeds (`"seed"`) or a subgraph's nodes (`"member"`).
    #[error("node {0} is a {1} twice in one batch")]
    RepeatedNode(NodeId, &'static str),
    /// This source has no negative to draw.
    #[error("node {0} has no negatives: it is linked to every possible node")]
    NoNegatives(NodeId),
    /// The relation of this name cannot be drawn from by weight.
    #[error("relation `{0}` has no weights to draw by")]
    NoWeights(String),
    /// An edge cannot count as this many copies of itself.
    #[error(
        "the edge {edge} has the weight {weight}, but a model needs finite weights of 0 or more: \
         set `model.edge_weights = false` or, for `gin` to read them, name the column in `dataset.edges.features`"
    )]
    BadWeight {
        /// Its ends, as the user's files name them.
        edge: String,
        /// Its weight.
        weight: f32,
    },
    /// The relation of this name has no times, and is not declared timeless.
    #[error(
        "the seeds have query times, but relation `{0}` has no times, so it could show the future: \
         give it times or, if it never changes, declare it `timeless`"
    )]
    UntimedRelation(String),
    /// The sampler would show a batch its future.
    #[error("the seeds have query times, which this sampler does not heed")]
    TimesIgnored,
    /// The sampler's tables were computed from another graph.
    #[error("this sampler was made for another graph")]
    OtherGraph,
    /// A setting or a subgraph breaks a rule, which the message states.
    #[error("{0}")]
    Invalid(String),
    /// Any other failure, for samplers written outside this crate.
    #[error(transparent)]
    Other(#[from] Box<dyn std::error::Error + Send + Sync>),
}

/// Unless the condition holds, returns the error, or [`Error::Invalid`] with a formatted message.
macro_rules! ensure {
    ($condition:expr, $message:literal $($arguments:tt)*) => {
        ensure!($condition, $crate::Error::Invalid(format!($message $($arguments)*)))
    };
    ($condition:expr, $error:expr) => {{
        let holds: bool = $condition;
        if !holds {
            return Err($error);
        }
    }};
}
pub(crate) use ensure;
