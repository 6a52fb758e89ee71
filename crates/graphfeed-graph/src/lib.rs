//! Typed graphs, feature tables, labels and splits, and the [`store`] that keeps them on disk.
//!
//! There is one [`Graph`] type. It has node types and relations; a plain graph has one of each, and
//! its users never name them. Edges are compressed by destination, because edge `(u, v)` carries
//! u's message to v and samplers ask "who sends to v?".
//!
//! ```
//! use graphfeed_graph::{Dataset, Edges, GraphBuilder, Labels, NodeId, Splits};
//! use ndarray::array;
//!
//! let graph = GraphBuilder::plain(3, Edges::from_array(array![[0, 1], [1, 2]].view())?)?
//!     .features(array![[1.0f32], [2.0], [3.0]])?
//!     .build();
//! assert_eq!(graph.plain()?.incoming().neighbors(NodeId(2)), [NodeId(1)]);
//!
//! let dataset = Dataset::new(graph)
//!     .with_labels(Labels::single([0, 1, -1])?)?
//!     .with_splits(Splits::from_indices([0], [1], [2])?)?;
//! # Ok::<(), graphfeed_graph::Error>(())
//! ```

mod builder;
mod csr;
mod dataset;
mod edges;
mod error;
mod features;
pub mod files;
mod graph;
mod ids;
mod labels;
#[doc(hidden)]
pub mod memory;
mod names;
mod normalize;
mod partition;
pub mod random;
mod relation;
mod splits;
mod storage;
pub mod store;
mod timeline;

pub use builder::GraphBuilder;
pub use csr::Csr;
pub use dataset::Dataset;
pub use edges::{EdgeSource, EdgeVisitor, Edges};
pub use error::{Error, Result};
pub use features::{
    Columns, EDGE_ID_FEATURE, Features, INPUT_FEATURE, Paging, Table, Values, check_gather,
};
pub use graph::{Graph, NodeSet, REVERSE_PREFIX};
pub use ids::{MAX_NODES, NodeId, NodeType};
pub use labels::{LabelValues, Labels, MAX_CLASSES, UNLABELLED};
pub use names::{Name, Names};
pub use normalize::{Normalize, Normalizer};
pub use partition::{Balance, Partition};
pub use relation::Relation;
pub use splits::Splits;
pub use storage::Storage;
pub use timeline::Timeline;
