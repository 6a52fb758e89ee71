//! Graph in, balanced parts out; and their cache.
//!
//! METIS finds the parts, and a repair pass then makes them exactly as many as were asked for, none
//! empty and none too large. Edge directions and weights play no role. A typed graph is partitioned
//! as one graph, in which a node's id is its type's offset plus its row.
//!
//! ```
//! use graphfeed_graph::{Edges, GraphBuilder};
//! use graphfeed_partition::{PartitionOptions, partition};
//!
//! let chain = GraphBuilder::plain(100, Edges::from_pairs((1..100).map(|v| (v - 1, v))))?.build();
//! let parts = partition(&chain, &PartitionOptions { parts: Some(2), ..Default::default() })?;
//! assert_eq!(parts.edge_cut(&chain), 1.0 / 99.0);
//! # Ok::<(), graphfeed_partition::Error>(())
//! ```

mod balance;
mod cache;
mod error;
mod multilevel;
mod partition;
mod undirected;

use graphfeed_graph::Graph;
use serde::{Deserialize, Serialize};

pub use cache::partition_cached;
pub use error::{Error, Result};
pub use partition::Partition;
use undirected::Undirected;

/// About the size that the Cluster-GCN paper uses on Reddit and ogbn-products.
const DEFAULT_PART_SIZE: usize = 160;

/// How the parts are found.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Method {
    /// Whichever method suits the graph.
    #[default]
    Auto,
    /// METIS's multilevel k-way method.
    Metis,
}

/// What to ask of [`partition`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PartitionOptions {
    /// The number of parts; `None` gives about 160 nodes a part.
    pub parts: Option<usize>,
    /// How the parts are found.
    pub method: Method,
    /// The same seed gives the same parts.
    pub seed: u64,
}

impl PartitionOptions {
    fn parts_for(&self, nodes: usize) -> Result<usize> {
        match self.parts.unwrap_or(nodes.div_ceil(DEFAULT_PART_SIZE)) {
            _ if nodes == 0 => Err(Error::NoNodes),
            parts if (1..=nodes).contains(&parts) => Ok(parts),
            parts => Err(Error::Parts { parts, nodes }),
        }
    }
}

/// Splits the nodes into parts with few edges between them.
///
/// Each part holds 90% to 103% of the mean, rounded to admit the whole numbers next to the mean.
pub fn partition(graph: &Graph, options: &PartitionOptions) -> Result<Partition> {
    let parts = options.parts_for(graph.nodes())?;
    if parts == 1 {
        return Ok(Partition::new(vec![0; graph.nodes()], parts));
    }
    let undirected = Undirected::new(graph)?;
    let mut assignment = match options.method {
        Method::Auto | Method::Metis => multilevel::assign(&undirected, parts, options.seed)?,
    };
    balance::balance(&undirected, &mut assignment, parts);
    Ok(Partition::new(assignment, parts))
}
