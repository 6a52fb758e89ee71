//! Random walks along out-edges, between typed ids: a type's offset plus the row.
//!
//! Each random number is looked up by (seed, walk, step), so a walk is the same whichever thread
//! makes it, and whichever walks are made with it.

mod node2vec;
mod restart;
mod walker;

use graphfeed_graph::{Graph, NodeId, NodeType};

pub use restart::{Frequent, RestartOptions, RestartWalker, Stride, Traces};
pub use walker::{WalkOptions, Walker};

use crate::{Result, error::ensure, shared::forward::Forward};

/// The named types. If `repeats`, the first follows the last.
fn metapath_types(forward: &Forward, names: &[String], repeats: bool) -> Result<Vec<NodeType>> {
    let types = names.iter().map(|name| Ok(forward.graph().node_type(name)?));
    let types = types.collect::<Result<Vec<_>>>()?;
    for to in usize::from(!repeats)..types.len() {
        let from = (to + types.len() - 1) % types.len();
        ensure!(
            forward.connects(types[from], types[to]),
            "no relation leads from `{}` to `{}`: a metapath lists the types after the start, and repeats",
            names[from],
            names[to]
        );
    }
    Ok(types)
}

fn check_starts(graph: &Graph, starts: impl IntoIterator<Item = NodeId>) -> Result<()> {
    if let Some(last) = starts.into_iter().max() {
        NodeId::checked(last.0, graph.nodes(), || "the start of a walk".into())?;
    }
    Ok(())
}
