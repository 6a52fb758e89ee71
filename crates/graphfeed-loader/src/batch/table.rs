use std::{fmt, sync::Arc};

use graphfeed_graph::{Dataset, NodeId, NodeType};
use graphfeed_sample::Matrix;

use crate::{Error, Result};

/// A node feature of a loader's data, looked up by the ids that batches show. Cloning is cheap.
#[derive(Clone)]
pub struct InputTable {
    dataset: Arc<Dataset>,
    feature: Arc<str>,
}

impl InputTable {
    pub(crate) fn new(dataset: &Dataset, feature: &str) -> Self {
        Self { dataset: Arc::new(dataset.clone()), feature: feature.into() }
    }

    /// A row for each of `nodes`. A type without the feature has no columns.
    pub fn rows(&self, of: NodeType, nodes: &[NodeId]) -> Result<Matrix> {
        let rows = rows_in(&self.dataset, of, nodes)?;
        match self.dataset.graph().node_features(&self.feature).nth(of.0).flatten() {
            Some(features) => Ok(Matrix::gather(&**features, NodeId::rows(&rows))?),
            None => Ok(Matrix::stale(nodes.len(), 0)),
        }
    }
}

/// It takes no part in what a batch is.
impl PartialEq for InputTable {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl fmt::Debug for InputTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("InputTable").field(&self.feature).finish()
    }
}

/// The rows that `dataset`, which may be a subgraph, has for nodes of the whole data set.
pub(crate) fn rows_in(dataset: &Dataset, of: NodeType, nodes: &[NodeId]) -> Result<Vec<NodeId>> {
    let Some(origin) = dataset.origin().filter(|_| of == dataset.target()) else {
        return Ok(nodes.to_vec());
    };
    let row = |node: &NodeId| match origin.binary_search(node) {
        Ok(row) => Ok(NodeId(row as u32)),
        Err(_) => Err(Error::Invalid(format!("node {node} is no training node"))),
    };
    nodes.iter().map(row).collect()
}
