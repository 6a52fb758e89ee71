//! What a loader hands out, and how its input and targets are filled in.

pub mod edge_inputs;
pub mod gather;
pub mod table;
pub mod targets;

use graphfeed_sample::{LocalEdges, Matrix, Subgraph};

use crate::{InputTable, Position, Precision, Targets};

/// One step's worth of graph, features and targets. Every sampler gives this type.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Batch {
    /// Where the batch stands in the stream; in a [`Shard`](crate::Shard), among all ranks' batches.
    pub position: Position,
    /// The nodes, in the data set's numbering, and each layer's weighted edges.
    pub subgraph: Subgraph,
    /// What the first layer reads.
    pub input: Input,
    /// What the loss is taken on.
    pub targets: Targets,
    /// For each block and relation, a row per edge; empty unless asked for.
    pub edge_features: Vec<Vec<Matrix>>,
    /// What the sampler drew, before any pruning.
    pub sampled: Size,
    /// A random number of this batch's own, for the model to derive dropout masks from.
    pub key: u64,
    /// If the loader aggregated the input, the rows that it was made from.
    pub table: Option<InputTable>,
    /// What a model should compute in.
    pub precision: Precision,
}

/// What a loader puts in [`Batch::input`](crate::Batch::input).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InputKind {
    /// Nothing: topology only.
    None,
    /// Each node's features.
    Rows,
    /// The first layer's aggregation, done by the workers. It equals what the layer would compute
    /// from rows, so the model's first layer must start by aggregating.
    Aggregated,
    /// Like `Aggregated`, but over each node's whole neighbourhood, computed once when the loader
    /// is built, as in the Cluster-GCN paper. It takes as much memory as the features.
    Precomputed,
}

/// The first layer's input.
#[derive(Clone, Debug, PartialEq)]
pub enum Input {
    /// No features were asked for.
    None,
    /// For each node type, a row per node. A type without features has no columns.
    Rows(Vec<Matrix>),
    /// For each destination of the first block, its own features and then its aggregate.
    Aggregated(Matrix),
}

impl Input {
    /// A plain graph's matrix, whichever kind it is; in a typed graph, that of the first type.
    pub fn matrix(&self) -> Option<&Matrix> {
        self.matrices().first()
    }

    pub(crate) fn matrices(&self) -> &[Matrix] {
        match self {
            Self::None => &[],
            Self::Rows(matrices) => matrices,
            Self::Aggregated(matrix) => std::slice::from_ref(matrix),
        }
    }
}

/// How large a subgraph is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Size {
    /// Rows, over all types.
    pub nodes: usize,
    /// Edges, over the distinct blocks, without loops that a norm added.
    pub edges: usize,
}

impl Batch {
    /// Roughly the memory that the batch holds.
    pub fn bytes(&self) -> usize {
        let matrices = self.input.matrices().iter().chain(self.edge_features.iter().flatten());
        let edges = self.subgraph.blocks().iter().flat_map(|block| &block.relations);
        matrices.map(Matrix::held_bytes).sum::<usize>()
            + edges.map(LocalEdges::bytes).sum::<usize>()
            + 4 * self.subgraph.node_count()
    }
}
