//! What a sampler returns: nodes, each layer's edges and their weights, and what the batch may see.

mod data_weights;
pub mod edges;
pub mod graphs;
pub mod locate;
pub mod norm;
mod prune;
pub mod visibility;

use graphfeed_graph::{Graph, NodeId, NodeType};

use crate::{BatchGraphs, Buffer, LocalEdges, Result, Visibility, Weighting, error::ensure};

/// The edges that one layer of a model aggregates over.
#[derive(Clone, Debug, PartialEq)]
pub struct Block {
    /// For each node type, how many rows the layer computes. They are the first of that type.
    pub destinations: Vec<usize>,
    /// For each of the graph's relations, its edges.
    pub relations: Vec<LocalEdges>,
}

impl Block {
    /// A plain graph's edges; in a typed graph, those of the first relation.
    pub fn edges(&self) -> &LocalEdges {
        &self.relations[0]
    }
}

impl From<LocalEdges> for Block {
    fn from(edges: LocalEdges) -> Self {
        Self { destinations: vec![edges.destinations()], relations: vec![edges] }
    }
}

/// How a subgraph's edges stand for the graph's. This decides which degrees a norm counts.
#[derive(Clone, Debug, PartialEq)]
pub enum Coverage {
    /// The subgraph is a graph of its own: one square block, with degrees counted inside it.
    Induced,
    /// One block per layer, holding some of each destination's edges in place of all of them.
    Neighbors,
    /// One square block whose edge weights make its aggregation an estimate of the graph's.
    Reweighted {
        /// For each node, one over its chance of being in a batch.
        loss_weights: Buffer<f32>,
    },
}

/// What a [`Sampler`](crate::Sampler) returns: node ids, and the edges of each layer between them.
#[derive(Clone, Debug, PartialEq)]
pub struct Subgraph {
    pub(crate) nodes: Vec<Buffer<NodeId>>,
    pub(crate) blocks: Vec<Block>,
    pub(crate) coverage: Coverage,
    pub(crate) visibility: Visibility,
    graphs: Option<BatchGraphs>,
}

impl Subgraph {
    /// Nodes of a plain graph with the edges between them, to be used at every layer.
    pub fn induced(nodes: impl Into<Buffer<NodeId>>, edges: LocalEdges) -> Self {
        Self::new(vec![nodes.into()], vec![edges.into()], Coverage::Induced)
    }

    /// Nodes of a plain graph, seeds first, with each layer's edges, the input layer first.
    pub fn layered(nodes: impl Into<Buffer<NodeId>>, layers: Vec<LocalEdges>) -> Self {
        Self::new(
            vec![nodes.into()],
            layers.into_iter().map(Block::from).collect(),
            Coverage::Neighbors,
        )
    }

    /// The general form, with nodes for each type. The loader [checks](Self::check) what it gets.
    pub fn new(nodes: Vec<Buffer<NodeId>>, blocks: Vec<Block>, coverage: Coverage) -> Self {
        let mut subgraph =
            Self { nodes, blocks, coverage, visibility: Visibility::All, graphs: None };
        // A sampler's own weights still need a norm.
        let weighted = subgraph.edges_mut().filter(|edges| edges.weighting == Weighting::Given);
        weighted.for_each(|edges| edges.weighting = Weighting::Sampled);
        subgraph
    }

    /// Records how much of the graph the sampler saw, so that a norm counts no other edges.
    pub fn with_visibility(self, visibility: Visibility) -> Self {
        Self { visibility, ..self }
    }

    /// Records that the rows of a plain, square subgraph are these whole graphs.
    pub fn with_graphs(self, graphs: BatchGraphs) -> Result<Self> {
        ensure!(
            self.is_square() && self.rows_per_type() == [graphs.rows()],
            "whole graphs must cover the rows of a plain subgraph with one square block"
        );
        Ok(Self { graphs: Some(graphs), ..self })
    }

    /// The whole graphs that it consists of, if it is from a collection.
    pub fn graphs(&self) -> Option<&BatchGraphs> {
        self.graphs.as_ref()
    }

    /// How much of the graph the batch may see, with each row's query time if there are any.
    pub fn visibility(&self) -> &Visibility {
        &self.visibility
    }

    /// A plain graph's node in each row; in a typed graph, those of the first type.
    pub fn nodes(&self) -> &[NodeId] {
        self.nodes_of(NodeType(0))
    }

    /// The node in each row of one type.
    pub fn nodes_of(&self, node_type: NodeType) -> &[NodeId] {
        &self.nodes[node_type.0]
    }

    /// The distinct blocks, the input layer's first.
    pub fn blocks(&self) -> &[Block] {
        &self.blocks
    }

    /// The edges of every block and relation, to be changed.
    pub fn edges_mut(&mut self) -> impl Iterator<Item = &mut LocalEdges> {
        self.blocks.iter_mut().flat_map(|block| &mut block.relations)
    }

    /// Whether one square block serves any number of layers.
    pub fn is_square(&self) -> bool {
        self.coverage != Coverage::Neighbors
    }

    /// How the edges stand for the graph's.
    pub fn coverage(&self) -> &Coverage {
        &self.coverage
    }

    /// The nodes of one type for which the last layer gives an output.
    pub fn outputs(&self, node_type: NodeType) -> &[NodeId] {
        let count = self.blocks.last().map_or(0, |block| block.destinations[node_type.0]);
        &self.nodes_of(node_type)[..count]
    }

    /// The number of rows of each type.
    pub fn rows_per_type(&self) -> Vec<usize> {
        self.nodes.iter().map(|nodes| nodes.len()).collect()
    }

    /// The number of rows, over all types.
    pub fn node_count(&self) -> usize {
        self.nodes.iter().map(|nodes| nodes.len()).sum()
    }

    /// The number of edges, over the distinct blocks, without loops that a norm added.
    pub fn edge_count(&self) -> usize {
        self.blocks.iter().flat_map(|block| &block.relations).map(LocalEdges::edges).sum()
    }

    /// Replaces each node `n` of one type by `ids[n]`. Panics if `ids` is too short.
    pub fn rename(&mut self, node_type: NodeType, ids: &[NodeId]) {
        self.nodes[node_type.0].iter_mut().for_each(|node| *node = ids[node.index()]);
    }

    /// The nodes of each type, and the blocks.
    pub fn into_parts(self) -> (Vec<Buffer<NodeId>>, Vec<Block>) {
        (self.nodes, self.blocks)
    }

    /// Checks that the ids are in `graph`, and that each layer reads the rows that the last one made.
    pub fn check(&self, graph: &Graph) -> Result<()> {
        let (types, relations) = (graph.node_sets().len(), graph.relations().len());
        ensure!(
            self.nodes.len() == types,
            "a subgraph has {} node types, not {types}",
            self.nodes.len()
        );
        for (nodes, set) in self.nodes.iter().zip(graph.node_sets()) {
            if let Some(last) = NodeId::rows(nodes).iter().copied().max() {
                NodeId::checked(last, set.count(), || "a sampled node".into())?;
            }
        }
        let mut inputs: &[usize] = &self.rows_per_type();
        let visibility_fits = match &self.visibility {
            Visibility::All => true,
            Visibility::Without(hidden) => hidden.len() == relations,
            Visibility::Before(times) => times.iter().map(Vec::len).eq(inputs.iter().copied()),
        };
        ensure!(
            visibility_fits,
            "a subgraph needs a time for each row, or hidden edges by relation"
        );
        ensure!(!self.blocks.is_empty(), "a subgraph needs at least one block");
        if self.is_square() {
            let square = matches!(&self.blocks[..], [block] if block.destinations == inputs);
            ensure!(
                square,
                "an induced subgraph needs one block with a destination for every node"
            );
        }
        if let Coverage::Reweighted { loss_weights } = &self.coverage {
            ensure!(
                [loss_weights.len()] == inputs,
                "loss weights need a plain graph, and one weight a node"
            );
        }
        for (layer, Block { destinations, relations: edges }) in self.blocks.iter().enumerate() {
            let complete = destinations.len() == types && edges.len() == relations;
            ensure!(complete, "block {layer} needs {types} node types and {relations} relations");
            let narrows =
                destinations.iter().zip(inputs).all(|(outputs, inputs)| outputs <= inputs);
            ensure!(narrows, "block {layer} makes {destinations:?} rows from only {inputs:?}");
            for (edges, relation) in edges.iter().zip(graph.relations()) {
                let expected =
                    (inputs[relation.source().0], destinations[relation.destination().0]);
                let found = (edges.source_rows(), edges.destinations());
                ensure!(
                    found == expected,
                    "block {layer} has (sources, destinations) {found:?}, not {expected:?}"
                );
            }
            inputs = destinations;
        }
        Ok(())
    }
}
