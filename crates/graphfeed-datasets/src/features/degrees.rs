use std::sync::Arc;

use graphfeed_graph::{Features, Relation, SparseTable};

use crate::Result;

/// The same for any data, so that a run can predict for graphs with other degrees.
const WIDTH: usize = 64;

/// A flag for each node's number of in-edges. The last stands for all larger ones.
pub(crate) fn degrees(edges: &Relation) -> Result<Arc<dyn Features>> {
    let flag = |(_, sources): (_, &[_])| [(sources.len().min(WIDTH - 1) as u32, 1.0)];
    Ok(Arc::new(SparseTable::from_rows(WIDTH, edges.incoming().iter().map(flag))?))
}
