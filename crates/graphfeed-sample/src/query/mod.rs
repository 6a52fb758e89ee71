//! Questions about a typed graph, asked and answered in the user's own ids.

mod edges;
mod features;
mod ids;
mod negatives;
mod neighbors;
mod summary;

use graphfeed_graph::{Graph, Name, NodeId, NodeType};
use ndarray::{Array1, Array2};
use rayon::prelude::*;

pub use features::Gathered;
pub use ids::NO_ID;
pub use neighbors::TreeHop;
pub use summary::{EdgeTypeSummary, FeatureSummary, NodeTypeSummary, Summary};

use self::ids::{EdgeIndex, Ids};
use crate::{
    NO_NODE, RestartOptions, RestartWalker, Result, Traces, WalkOptions, Walker,
    shared::forward::Forward,
};

/// Typed queries and walks, run in parallel. They follow edges forward, and select neighbours by
/// node type across all relations that lead to it. The same seed gives the same result.
///
/// Nodes go by their files' ids if those are integers other than -1, unique across types. Otherwise
/// an id is the type's offset plus the row, and [`name_of`](Self::name_of) translates it. Likewise
/// edges go by their [`EDGE_ID_FEATURE`](graphfeed_graph::EDGE_ID_FEATURE), or else count through
/// the relations.
///
/// Indexes are built on first use and then kept, so make one `Queries` and share it.
///
/// ```
/// # use graphfeed_graph::{Edges, GraphBuilder};
/// # use graphfeed_sample::Queries;
/// let graph = GraphBuilder::new()
///     .nodes("user", 2)?
///     .nodes("item", 3)?
///     .edges("user", "buys", "item", Edges::from_pairs([(0, 0), (0, 2), (1, 1)]))?
///     .build();
/// let queries = Queries::new(&graph);
/// let bought = queries.neighbor_table(&[0, 1], "item", true)?;
/// assert_eq!(bought, ndarray::array![[0, 2, 4], [1, 3, -1]]);
/// # Ok::<(), graphfeed_sample::Error>(())
/// ```
pub struct Queries {
    forward: Forward,
    node_ids: Ids,
    edge_ids: Ids,
    edges: EdgeIndex,
}

impl Queries {
    /// Shares the graph's data.
    pub fn new(graph: &Graph) -> Self {
        let edges = EdgeIndex::new(graph);
        Self {
            forward: Forward::new(graph),
            node_ids: Ids::of_nodes(graph),
            edge_ids: edges.ids(graph),
            edges,
        }
    }

    /// The graph.
    pub fn graph(&self) -> &Graph {
        self.forward.graph()
    }

    /// The graph's types, counts and feature names.
    pub fn summary(&self) -> Summary {
        Summary::new(self.graph())
    }

    /// All nodes of a type, in the order of their rows.
    pub fn nodes(&self, node_type: &str) -> Result<Array1<i64>> {
        let nodes = self.forward.ids_of(self.node_type(node_type)?);
        Ok(nodes.map(|node| self.node_id(NodeId(node))).collect())
    }

    /// A node's type, and what the user's files call it.
    pub fn name_of(&self, node: i64) -> Result<(&str, Name<'_>)> {
        let found = self.node_ids.find(node)?.ok_or_else(|| self.node_ids.unknown(node))?;
        let set = self.graph().node_set(self.forward.type_of(NodeId(found as u32)));
        Ok((set.name(), set.name_of(NodeId((found - set.offset()) as u32))))
    }

    /// The rows of [`Walker::walks`], with `pad` after a dead end.
    pub fn walks(
        &self,
        starts: &[i64],
        options: &WalkOptions,
        pad: i64,
        seed: u64,
    ) -> Result<Array2<i64>> {
        let id = |node| if node == NO_NODE { pad } else { self.node_id(node) };
        Walker::over(&self.forward, options)?.walks_as(&self.find_nodes(starts)?, seed, id)
    }

    /// The traces of [`RestartWalker::traces`].
    pub fn restart_walks(
        &self,
        starts: &[i64],
        options: &RestartOptions,
        seed: u64,
    ) -> Result<Traces<i64>> {
        let walker = RestartWalker::over(&self.forward, options)?;
        walker.traces_as(&self.find_nodes(starts)?, seed, |node| self.node_id(node))
    }

    fn node_type(&self, name: &str) -> Result<NodeType> {
        Ok(self.graph().node_type(name)?)
    }

    /// The id that queries give a node of a [`Walker`]; -1 for [`NO_NODE`].
    #[inline]
    pub fn node_id(&self, node: NodeId) -> i64 {
        if node == NO_NODE { NO_ID } else { self.node_ids.id(node.index()) }
    }

    #[inline]
    fn find_node(&self, id: i64) -> Result<NodeId> {
        Ok(self.node_ids.find(id)?.map_or(NO_NODE, |node| NodeId(node as u32)))
    }

    fn find_nodes(&self, ids: &[i64]) -> Result<Vec<NodeId>> {
        try_map(ids, NO_NODE, |&id| self.find_node(id))
    }
}

/// Maps in parallel. Of several errors it returns the first, whatever the threads' timing.
fn try_map<I: Sync, T: Clone + Send>(
    inputs: &[I],
    blank: T,
    map: impl Fn(&I) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    const CHUNK: usize = 4096;
    let mut outputs = vec![blank; inputs.len()];
    let failure = outputs.par_chunks_mut(CHUNK).zip(inputs.par_chunks(CHUNK)).find_map_first(
        |(outputs, inputs)| {
            outputs
                .iter_mut()
                .zip(inputs)
                .try_for_each(|(output, input)| map(input).map(|value| *output = value))
                .err()
        },
    );
    failure.map_or(Ok(outputs), Err)
}
