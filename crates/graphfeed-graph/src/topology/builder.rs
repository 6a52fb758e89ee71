use std::sync::Arc;

use ndarray::Array2;

use super::graph::find_node_type;
use crate::{
    Columns, Edges, Error, Features, Graph, INPUT_FEATURE, MAX_NODES, Names, NodeSet, Relation,
    Result, Table,
};

/// Assembles a [`Graph`]. Each call checks its own input, so an error points at the call.
///
/// ```
/// # use graphfeed_graph::{Edges, GraphBuilder, Table};
/// let graph = GraphBuilder::new()
///     .nodes("user", 2)?
///     .nodes("item", 3)?
///     .edges("user", "buys", "item", Edges::from_pairs([(0, 2), (1, 0)]))?
///     .node_feature("item", "price", Table::from_array(ndarray::array![[9.5f32], [2.0], [4.0]])?)?
///     .build();
/// assert_eq!((graph.nodes(), graph.edges()), (5, 2));
/// # Ok::<(), graphfeed_graph::Error>(())
/// ```
#[derive(Debug, Default)]
pub struct GraphBuilder {
    node_sets: Vec<NodeSet>,
    relations: Vec<Relation>,
}

impl GraphBuilder {
    /// The name of a plain graph's node type.
    pub const PLAIN_NODES: &str = "node";
    /// The name of a plain graph's relation.
    pub const PLAIN_EDGES: &str = "edge";

    /// Starts a typed graph.
    pub fn new() -> Self {
        Self::default()
    }

    /// Starts a graph with one kind of node and one kind of edge.
    pub fn plain(nodes: usize, edges: Edges) -> Result<Self> {
        let name = Self::PLAIN_NODES;
        Self::new().nodes(name, nodes)?.edges(name, Self::PLAIN_EDGES, name, edges)
    }

    /// Gives a plain graph's nodes the features that a model takes as input.
    pub fn features(self, features: Array2<f32>) -> Result<Self> {
        self.node_feature(Self::PLAIN_NODES, INPUT_FEATURE, Table::from_array(features)?)
    }

    /// Adds a node type with `count` nodes, numbered from 0.
    pub fn nodes(mut self, name: &str, count: usize) -> Result<Self> {
        if find_node_type(&self.node_sets, name).is_ok() {
            return Err(Error::RepeatedName { kind: "node type", name: name.into() });
        }
        if count > MAX_NODES - self.node_sets.iter().map(NodeSet::count).sum::<usize>() {
            return Err(Error::Invalid(format!(
                "{count} nodes of type `{name}` are too many: a graph has at most {MAX_NODES}"
            )));
        }
        self.node_sets.push(NodeSet {
            name: name.into(),
            count,
            offset: 0,
            names: None,
            times: None,
            features: Columns::default(),
        });
        Ok(self)
    }

    /// Adds a relation between two node types that are already there.
    pub fn edges(self, source: &str, name: &str, destination: &str, edges: Edges) -> Result<Self> {
        let from = find_node_type(&self.node_sets, source)?;
        let to = find_node_type(&self.node_sets, destination)?;
        if from != to && edges.undirected {
            return Err(Error::Invalid(format!(
                "`{name}` leads from `{source}` to `{destination}`, so it cannot be undirected"
            )));
        }
        let edges = edges.compress(self.node_sets[from.0].count, self.node_sets[to.0].count)?;
        self.relation(Relation::new(name, from, to, edges))
    }

    pub(crate) fn relation(mut self, relation: Relation) -> Result<Self> {
        if self.relations.iter().any(|known| known.name() == relation.name()) {
            return Err(Error::RepeatedName { kind: "relation", name: relation.name().into() });
        }
        self.relations.push(relation);
        Ok(self)
    }

    /// Says what the user's files call each node of a type. No two may have one name.
    pub fn node_names(self, node_type: &str, names: Names) -> Result<Self> {
        if let Some(name) = names.repeated() {
            return Err(Error::RepeatedName { kind: "node", name: name.to_string() });
        }
        self.distinct_node_names(node_type, names)
    }

    /// As [`node_names`](Self::node_names), but searches for no repeats: the caller vouches that
    /// there are none.
    pub fn distinct_node_names(mut self, node_type: &str, names: Names) -> Result<Self> {
        let node_type = find_node_type(&self.node_sets, node_type)?;
        let set = &mut self.node_sets[node_type.0];
        Error::check_len("names, one for each node", set.count, names.len())?;
        set.names = Some(names);
        Ok(self)
    }

    /// Adds a named feature with a row for each node of a type.
    pub fn node_feature(
        self,
        node_type: &str,
        name: &str,
        feature: impl Features + 'static,
    ) -> Result<Self> {
        self.shared_node_feature(node_type, name, Arc::new(feature))
    }

    pub(crate) fn shared_node_feature(
        mut self,
        node_type: &str,
        name: &str,
        feature: Arc<dyn Features>,
    ) -> Result<Self> {
        let node_type = find_node_type(&self.node_sets, node_type)?;
        let set = &mut self.node_sets[node_type.0];
        set.check_feature(name, &*feature)?;
        set.features.insert(name, feature)?;
        Ok(self)
    }

    /// The finished graph.
    pub fn build(self) -> Graph {
        Graph::new(self.node_sets, self.relations)
    }
}
