use burn::Tensor;
use graphfeed_graph::NodeType;
use graphfeed_sample::{Block, Norm};

use crate::{Adjacency, Result};

/// One layer's edges in a typed graph: an [`Adjacency`] for each relation. Cloning is cheap.
#[derive(Clone, Debug)]
pub struct TypedAdjacency {
    destinations: Vec<usize>,
    relations: Vec<Adjacency>,
}

impl TypedAdjacency {
    /// Takes over a block's edges.
    pub fn new(block: Block) -> Self {
        let relations = block.relations.into_iter().map(Adjacency::new).collect();
        Self { destinations: block.destinations, relations }
    }

    pub(crate) fn weighted_for(self, norm: Norm) -> Result<Self> {
        let relations = self.relations.iter().map(|edges| edges.weighted_for(norm));
        Ok(Self { relations: relations.collect::<Result<_>>()?, ..self })
    }

    /// The number of node types.
    pub fn node_types(&self) -> usize {
        self.destinations.len()
    }

    /// The number of rows of one type that the layer computes.
    pub fn destinations(&self, of: NodeType) -> usize {
        self.destinations[of.0]
    }

    /// The edges of each of the graph's relations.
    pub fn relations(&self) -> &[Adjacency] {
        &self.relations
    }

    /// The edges of a plain graph; `None` if there are several types or relations.
    pub fn plain(&self) -> Option<&Adjacency> {
        match (&self.destinations[..], &self.relations[..]) {
            ([_], [edges]) => Some(edges),
            _ => None,
        }
    }

    /// The destinations' own rows of one type's input.
    pub fn own_rows(&self, of: NodeType, x: Tensor<2>) -> Tensor<2> {
        if let Some(edges) = self.plain() {
            return edges.own_rows(x);
        }
        let destinations = self.destinations(of);
        if destinations == x.dims()[0] { x } else { x.slice_dim(0, 0..destinations) }
    }
}

impl From<Adjacency> for TypedAdjacency {
    fn from(edges: Adjacency) -> Self {
        Self { destinations: vec![edges.destinations()], relations: vec![edges] }
    }
}
