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

mod dataset;
pub mod disk;
mod error;
mod features;
pub mod files;
pub mod memory;
mod nodes;
mod partition;
pub mod random;
mod storage;
pub mod store;
mod topology;

pub use dataset::Dataset;
pub use error::{Error, Result};
pub use features::{
    columns::{Columns, EDGE_ID_FEATURE, INPUT_FEATURE},
    element::Element,
    file::RowFile,
    normalize::{Normalize, Normalizer},
    rounded::rounded,
    sparse::{SparseTable, SparseWriter},
    table::{Features, Paging, Table, Values, check_gather},
};
pub use nodes::{
    collection::Collection,
    ids::{MAX_NODES, NodeId, NodeType},
    labels::{LabelValues, Labels, MAX_CLASSES, UNKNOWN_FLAG, UNLABELLED},
    names::{Name, Names},
    numbers::Numbers,
    splits::Splits,
};
pub use partition::{Balance, Partition};
pub use storage::Storage;
pub use topology::{
    builder::GraphBuilder,
    csr::Csr,
    edges::{EdgeSource, EdgeVisitor, Edges},
    graph::{Graph, NodeSet, REVERSE_PREFIX},
    relation::Relation,
    timeline::Timeline,
};
