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

    /// Gives each relation its features, unless those have no columns.
    pub(crate) fn with_edge_features(self, features: &[Tensor<2>]) -> Self {
        let attach = |(edges, features): (Adjacency, &Tensor<2>)| match features.dims()[1] {
            0 => edges,
            _ => edges.with_edge_features(features.clone()),
        };
        Self { relations: self.relations.into_iter().zip(features).map(attach).collect(), ..self }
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

    /// The relations that bring anything to a type: each one's index, source type and edges.
    /// `ends` has every relation's source and destination type.
    pub fn arriving<'a>(
        &'a self,
        at: NodeType,
        ends: &'a [[NodeType; 2]],
    ) -> impl Iterator<Item = (usize, NodeType, &'a Adjacency)> {
        let relations = ends.iter().zip(&self.relations).enumerate();
        relations.filter_map(move |(index, (&[from, to], edges))| {
            // Added loops count even where there are no edges.
            let is_idle = edges.edges().edges() == 0 && edges.edges().loop_weights().is_none();
            (to == at && !is_idle).then_some((index, from, edges))
        })
    }

    /// For each type, what `output` makes of its destinations' own rows of `xs`. A type without
    /// destinations, whose input may lack its columns too, gets `width` empty columns.
    pub fn map_types(
        &self,
        xs: &[Tensor<2>],
        width: usize,
        output: impl Fn(NodeType, Tensor<2>) -> Tensor<2>,
    ) -> Vec<Tensor<2>> {
        let of_type = |(of, x): (NodeType, &Tensor<2>)| match self.destinations(of) {
            0 => Tensor::zeros([0, width], (&x.device(), x.dtype())),
            _ => output(of, self.own_rows(of, x.clone())),
        };
        (0..).map(NodeType).zip(xs).map(of_type).collect()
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
