//! Pooling by graph: an aggregation whose sources are a batch's rows, and whose destinations are its graphs.

use std::sync::Arc;

use burn::Tensor;
use graphfeed_graph::NodeId;
use graphfeed_sample::BatchGraphs;

use crate::{Adjacency, ops};

/// The whole graphs in a [`GraphBatch`](crate::GraphBatch). Cloning is cheap.
#[derive(Clone, Debug)]
pub struct Graphs {
    ids: Arc<[NodeId]>,
    membership: Adjacency,
}

impl Graphs {
    /// The graphs of a subgraph, ready to pool over.
    pub fn new(graphs: &BatchGraphs) -> Self {
        Self { ids: graphs.ids().into(), membership: Adjacency::new(graphs.membership()) }
    }

    /// Each graph's number in the collection.
    pub fn ids(&self) -> &[NodeId] {
        &self.ids
    }

    /// An edge from each row to its graph, for a pooling of your own, such as one by attention.
    pub fn membership(&self) -> &Adjacency {
        &self.membership
    }
}

/// A row for each graph: the sum of its nodes' rows of `x`.
#[track_caller]
pub fn sum_pool(x: Tensor<2>, graphs: &Graphs) -> Tensor<2> {
    ops::sum(x, &graphs.membership)
}

/// A row for each graph: the mean of its nodes' rows of `x`.
#[track_caller]
pub fn mean_pool(x: Tensor<2>, graphs: &Graphs) -> Tensor<2> {
    ops::mean(x, &graphs.membership)
}

/// A row for each graph: the largest of its nodes' rows of `x`, column by column.
#[track_caller]
pub fn max_pool(x: Tensor<2>, graphs: &Graphs) -> Tensor<2> {
    ops::max(x, &graphs.membership)
}
