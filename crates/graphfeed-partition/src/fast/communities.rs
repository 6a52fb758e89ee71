use graphfeed_graph::{Csr, NodeId};

use super::cluster::cluster;
use crate::{groups::Groups, weighted::Weighted};

/// The rows that such a community reads fit the last-level cache.
const MOST_NODES: f32 = 4096.0;

/// All nodes, so ordered that neighbours in the list share many of their sources.
///
/// It is the first step of the fast method, and takes two passes over the edges.
pub fn community_order(incoming: &Csr) -> Vec<NodeId> {
    let graph = Weighted {
        offsets: incoming.offsets().into(),
        neighbors: NodeId::rows(incoming.all_neighbors()).into(),
        ..Weighted::default()
    };
    let clusters = cluster(&graph, MOST_NODES, 0);
    Groups::new(&clusters.of, clusters.count).order.into_iter().map(NodeId).collect()
}
