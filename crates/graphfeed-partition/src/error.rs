/// The result of partitioning.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why there is no partition.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// There is nothing to partition.
    #[error("there are no nodes to partition: a partition needs at least 1 node for each part")]
    NoNodes,
    /// The number of parts does not suit the graph.
    #[error("{parts} parts were asked for, but a graph of {nodes} nodes allows 1 to {nodes}")]
    Parts {
        /// The number asked for.
        parts: usize,
        /// The graph's nodes.
        nodes: usize,
    },
    /// A count does not fit the integers that would hold it.
    #[error("{count} {what} are too many to partition: the limit is {limit}")]
    TooLarge {
        /// What was counted.
        what: &'static str,
        /// How many there are.
        count: usize,
        /// How many there may be.
        limit: usize,
    },
    /// METIS gave up.
    #[error("METIS failed: {0}")]
    Metis(String),
    /// The graph could not be built or read.
    #[error(transparent)]
    Graph(#[from] graphfeed_graph::Error),
}

impl Error {
    pub(crate) fn check_limit(what: &'static str, count: usize, limit: usize) -> Result<()> {
        if count > limit { Err(Self::TooLarge { what, count, limit }) } else { Ok(()) }
    }
}
