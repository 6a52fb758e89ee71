use std::sync::Arc;

use crate::{
    Collection, Error, Features, Graph, INPUT_FEATURE, Labels, NodeId, NodeSet, NodeType,
    Normalizer, Result, Splits, Storage,
};

/// A graph with the labels and splits of one of its node types or, if it is a [`Collection`], of
/// the graphs in it. Cloning copies no data.
#[derive(Clone, Debug)]
pub struct Dataset {
    graph: Graph,
    target: NodeType,
    collection: Option<Collection>,
    labels: Option<Labels>,
    splits: Splits,
    origin: Option<Storage<NodeId>>,
}

impl Dataset {
    /// A data set about the graph's first node type, so far without labels or splits.
    pub fn new(graph: Graph) -> Self {
        let (collection, labels, splits, origin) = Default::default();
        Self { graph, target: NodeType(0), collection, labels, splits, origin }
    }

    /// A data set about the graphs that `collection` divides a plain `graph` into.
    pub fn of_graphs(graph: Graph, collection: Collection) -> Result<Self> {
        collection.check(&graph)?;
        Ok(Self { collection: Some(collection), ..Self::new(graph) })
    }

    /// A data set about the named node type.
    pub fn about(graph: Graph, node_type: &str) -> Result<Self> {
        Ok(Self { target: graph.node_type(node_type)?, ..Self::new(graph) })
    }

    /// Sets the labels, one for each of the [`examples`](Self::examples).
    pub fn with_labels(self, labels: Labels) -> Result<Self> {
        let what = format!("labels, one for each {}", self.example_noun());
        Error::check_len(what, self.example_count(), labels.nodes())?;
        Ok(Self { labels: Some(labels), ..self })
    }

    /// Sets the splits, which must not overlap.
    pub fn with_splits(self, splits: Splits) -> Result<Self> {
        splits.check(self.example_set(), self.example_noun())?;
        Ok(Self { splits, ..self })
    }

    /// The same data with every edge in both directions; see [`Graph::undirected`].
    pub fn undirected(self) -> Result<Self> {
        Ok(Self { graph: self.graph.undirected()?, ..self })
    }

    /// The same labels and splits on another graph of the same nodes.
    pub fn with_graph(self, graph: Graph) -> Result<Self> {
        let nodes = graph.node_sets().get(self.target.0).map_or(0, NodeSet::count);
        Error::check_len("nodes of the target type", self.target_nodes(), nodes)?;
        self.collection.iter().try_for_each(|collection| collection.check(&graph))?;
        Ok(Self { graph, ..self })
    }

    /// Sets or replaces the input features of any node type.
    pub fn with_features_of(self, of: NodeType, features: Arc<dyn Features>) -> Result<Self> {
        Ok(Self { graph: self.graph.with_feature(of, INPUT_FEATURE, features)?, ..self })
    }

    /// Sets or replaces the target type's input features.
    pub fn with_features(self, features: Arc<dyn Features>) -> Result<Self> {
        let target = self.target;
        self.with_features_of(target, features)
    }

    /// Rescales the target type's input features.
    pub fn normalized(self, normalizer: &Normalizer) -> Result<Self> {
        match self.features().cloned() {
            Some(raw) => self.with_features(normalizer.apply(raw)?),
            None => Ok(self),
        }
    }

    /// The graph.
    pub fn graph(&self) -> &Graph {
        &self.graph
    }

    /// The node type that the labels and splits are about.
    pub fn target(&self) -> NodeType {
        self.target
    }

    /// The number of nodes of the target type.
    pub fn target_nodes(&self) -> usize {
        self.target_set().map_or(0, NodeSet::count)
    }

    /// The graphs that it is divided into, if it is about whole graphs.
    pub fn collection(&self) -> Option<&Collection> {
        self.collection.as_ref()
    }

    /// What the labels and splits count: a collection's graphs, or else the nodes of the target type.
    ///
    /// Panics if the graph has no node type.
    pub fn examples(&self) -> &NodeSet {
        self.example_set().expect("the graph has a node type")
    }

    /// The number of [`examples`](Self::examples).
    pub fn example_count(&self) -> usize {
        self.example_set().map_or(0, NodeSet::count)
    }

    /// "graph" or "node", as a message calls one of the [`examples`](Self::examples).
    pub fn example_noun(&self) -> &'static str {
        if self.collection.is_some() { Collection::NAME } else { "node" }
    }

    /// The nodes that make up some of the [`examples`](Self::examples).
    pub fn nodes_of(&self, examples: &[NodeId]) -> Vec<NodeId> {
        self.collection().map_or_else(|| examples.to_vec(), |graphs| graphs.nodes_of(examples))
    }

    /// The target type's input features, if it has any.
    pub fn features(&self) -> Option<&Arc<dyn Features>> {
        self.target_set()?.features().find(INPUT_FEATURE)
    }

    /// The labels, if there are any.
    pub fn labels(&self) -> Option<&Labels> {
        self.labels.as_ref()
    }

    /// The splits; all empty if there are none.
    pub fn splits(&self) -> &Splits {
        &self.splits
    }

    /// Those of `nodes` that have a label: all of them, if the data set has no labels at all.
    pub fn labelled(&self, nodes: impl IntoIterator<Item = NodeId>) -> Vec<NodeId> {
        let has_label =
            |&node: &NodeId| self.labels().is_none_or(|labels| labels.is_labelled(node));
        nodes.into_iter().filter(has_label).collect()
    }

    /// The training nodes and the edges between them, for inductive training.
    ///
    /// Its nodes are numbered from 0; a loader hands out their [`origin`](Self::origin) instead.
    pub fn training_subgraph(&self) -> Result<Self> {
        if self.collection.is_some() {
            return Err(Error::Invalid(
                "a collection has no training subgraph: its graphs are apart already".into(),
            ));
        }
        let mut nodes = self.splits.train.to_vec();
        if nodes.is_empty() {
            return Err(Error::Invalid("there are no training nodes to take a subgraph of".into()));
        }
        nodes.sort_unstable();
        let nodes = Storage::from(nodes);
        Ok(Self {
            graph: self.graph.induced(self.target, &nodes),
            target: self.target,
            collection: None,
            labels: self.labels().map(|labels| labels.selected(&nodes)),
            splits: Splits {
                train: (0..nodes.len() as u32).map(NodeId).collect(),
                ..Splits::default()
            },
            origin: Some(match self.origin() {
                Some(origin) => nodes.iter().map(|node| origin[node.index()]).collect(),
                None => nodes,
            }),
        })
    }

    /// For a subgraph, each target node's id in the whole data set.
    pub fn origin(&self) -> Option<&[NodeId]> {
        self.origin.as_deref()
    }

    fn example_set(&self) -> Option<&NodeSet> {
        self.collection().map(Collection::graphs).or(self.target_set())
    }

    fn target_set(&self) -> Option<&NodeSet> {
        self.graph.node_sets().get(self.target.0)
    }
}
