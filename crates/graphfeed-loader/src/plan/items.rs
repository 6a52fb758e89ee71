//! What an epoch runs over, and the seeds that some of those items make.

use graphfeed_graph::{
    Graph, NodeId, NodeType, Storage,
    random::{self, Rng},
};
use graphfeed_sample::{Links, SeedSet, Seeds};

use crate::{LinkTargets, Result};

/// What a plan's numbers stand for.
pub(crate) enum Items {
    /// Rows of one type.
    Nodes(NodeType),
    /// Graphs of a collection.
    Graphs,
    /// A sampler's own units.
    Units,
    /// Indices into nodes and their query times.
    TimedNodes { graph: Graph, of: NodeType, nodes: Storage<NodeId>, times: Storage<f64> },
    /// Indices of links.
    Links(Box<Links>),
}

impl Items {
    pub fn seeds(&self, items: &[u32], rng: &mut Rng) -> Result<BatchSeeds> {
        Ok(BatchSeeds(match self {
            Self::Nodes(of) => Kind::Nodes(*of, bytemuck::cast_slice(items).to_vec()),
            Self::Graphs => Kind::Graphs(bytemuck::cast_slice(items).to_vec()),
            Self::Units => Kind::Units(items.to_vec()),
            Self::TimedNodes { graph, of, nodes, times } => {
                let mut seeds = SeedSet::new(graph, true);
                for item in items.iter().map(|&item| item as usize) {
                    seeds.add(*of, nodes[item], Some(times[item]))?;
                }
                Kind::TimedNodes(seeds)
            }
            Self::Links(links) => {
                let drawn = links.draw(items, rng)?;
                let (seeds, pairs) = links.seeds(&drawn)?;
                Kind::Links(seeds, LinkTargets::new(links.ends(), &pairs, &drawn.is_link))
            }
        }))
    }

    /// What decides the batches, beside the graph and the plan's numbers.
    pub fn describe(&self) -> String {
        match self {
            Self::Nodes(_) | Self::Graphs | Self::Units => String::new(),
            Self::TimedNodes { times, .. } => random::digest(times).to_string(),
            Self::Links(links) => links.describe(),
        }
    }
}

/// The seeds of one batch, as the `seeds` stage puts them out.
#[derive(Clone, Debug)]
pub struct BatchSeeds(Kind);

#[derive(Clone, Debug)]
enum Kind {
    Nodes(NodeType, Vec<NodeId>),
    Graphs(Vec<NodeId>),
    Units(Vec<u32>),
    TimedNodes(SeedSet),
    Links(SeedSet, LinkTargets),
}

impl BatchSeeds {
    /// The seeds as a sampler takes them.
    pub fn as_seeds(&self) -> Seeds<'_> {
        match &self.0 {
            Kind::Nodes(of, nodes) => Seeds::Nodes(*of, nodes),
            Kind::Graphs(graphs) => Seeds::Graphs(graphs),
            Kind::Units(units) => Seeds::Units(units),
            Kind::TimedNodes(seeds) | Kind::Links(seeds, _) => Seeds::Set(seeds),
        }
    }

    pub(crate) fn nodes_of(&self, of: NodeType) -> &[NodeId] {
        match self.as_seeds() {
            Seeds::Nodes(own, nodes) if own == of => nodes,
            Seeds::Set(seeds) => &seeds.nodes()[of.0],
            _ => &[],
        }
    }

    /// With `ids[n]` for each seed `n` of one type.
    pub(crate) fn renamed(&self, of: NodeType, ids: &[NodeId]) -> Self {
        let mut renamed = self.clone();
        match &mut renamed.0 {
            Kind::Nodes(own, nodes) if *own == of => {
                nodes.iter_mut().for_each(|node| *node = ids[node.index()]);
            }
            Kind::TimedNodes(seeds) | Kind::Links(seeds, _) => seeds.rename(of, ids),
            Kind::Nodes(..) | Kind::Graphs(_) | Kind::Units(_) => {}
        }
        renamed
    }

    /// The pairs to score, if the loader runs over links.
    pub fn links(&self) -> Option<&LinkTargets> {
        match &self.0 {
            Kind::Links(_, targets) => Some(targets),
            _ => None,
        }
    }
}
