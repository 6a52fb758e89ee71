use std::sync::Arc;

use graphfeed_graph::{Graph, NodeId, NodeType, Relation, random::Rng};
use graphfeed_sample::{Block, Coverage, LocalEdges, Result, Sampler, Scratch, Seeds, Subgraph};

/// The most nodes of each type in one request to a user's stages.
pub(super) const NODES_AT_ONCE: usize = 4096;

/// Hands out some nodes of each type, a run at a time and without edges.
#[derive(Clone)]
pub(super) struct IsolatedNodes(Arc<[Vec<NodeId>]>);

impl IsolatedNodes {
    pub fn new(nodes: Vec<Vec<NodeId>>) -> Self {
        Self(nodes.into())
    }

    pub fn of_unit(&self, of: NodeType, unit: usize) -> &[NodeId] {
        self.0[of.0].chunks(NODES_AT_ONCE).nth(unit).unwrap_or_default()
    }
}

impl Sampler for IsolatedNodes {
    fn sample(
        &self,
        graph: &Graph,
        seeds: Seeds,
        _: &mut Rng,
        _: &mut Scratch,
    ) -> Result<Subgraph> {
        let unit = seeds.units()?[0] as usize;
        let nodes: Vec<_> = (0..self.0.len()).map(|of| self.of_unit(NodeType(of), unit)).collect();
        let destinations: Vec<_> = nodes.iter().map(|nodes| nodes.len()).collect();
        let no_edges = |relation: &Relation| {
            let [from, to] = [relation.source(), relation.destination()];
            LocalEdges::from_pairs(&[], destinations[from.0], destinations[to.0])
        };
        let relations = graph.relations().iter().map(no_edges).collect::<Result<_>>()?;
        let nodes = nodes.into_iter().map(Into::into).collect();
        Ok(Subgraph::new(nodes, vec![Block { destinations, relations }], Coverage::Induced))
    }

    fn units(&self) -> Option<usize> {
        Some(self.0.iter().fold(1, |most, nodes| nodes.len().div_ceil(NODES_AT_ONCE).max(most)))
    }
}
