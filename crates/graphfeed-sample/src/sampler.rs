use std::sync::Arc;

use graphfeed_graph::{Graph, NodeId, NodeType, random::Rng};

use crate::{Error, Result, Scratch, SeedSet, Subgraph, Visibility, error::ensure};

/// Turns a batch's seeds into the nodes and edges that a model computes on.
pub trait Sampler: Send + Sync + 'static {
    /// Draws one batch.
    ///
    /// The result must depend only on `graph`, `seeds` and `rng`: not on what `scratch` held, the
    /// thread or the time. That is what makes a loader's stream the same for any number of workers.
    fn sample(
        &self,
        graph: &Graph,
        seeds: Seeds,
        rng: &mut Rng,
        scratch: &mut Scratch,
    ) -> Result<Subgraph>;

    /// If an epoch runs over the sampler's own units, such as parts, and not over nodes: how many.
    fn units(&self) -> Option<usize> {
        None
    }

    /// The sampler and its settings. A saved loader state is only accepted if this is unchanged.
    fn describe(&self) -> String {
        std::any::type_name::<Self>().into()
    }
}

impl<S: Sampler + ?Sized> Sampler for Arc<S> {
    fn sample(
        &self,
        graph: &Graph,
        seeds: Seeds,
        rng: &mut Rng,
        scratch: &mut Scratch,
    ) -> Result<Subgraph> {
        (**self).sample(graph, seeds, rng, scratch)
    }

    fn units(&self) -> Option<usize> {
        (**self).units()
    }

    fn describe(&self) -> String {
        (**self).describe()
    }
}

/// What one batch starts from.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Seeds<'a> {
    /// Distinct nodes of one type.
    Nodes(NodeType, &'a [NodeId]),
    /// Distinct numbers below [`Sampler::units`].
    Units(&'a [u32]),
    /// Nodes of any types, with edges to hide or with query times.
    ///
    /// A sampler that makes them its first rows need not hide anything: the loader
    /// [does](SeedSet::enforce). One that heeds times says so by [`Subgraph::with_visibility`].
    Set(&'a SeedSet),
    /// Distinct graphs of a collection. A sampler says which rows are whose by [`Subgraph::with_graphs`].
    Graphs(&'a [NodeId]),
}

impl<'a> Seeds<'a> {
    /// The seed nodes; an error unless they have one type and no query times.
    pub fn nodes(self) -> Result<&'a [NodeId]> {
        Ok(self.typed_nodes()?.1)
    }

    /// As [`nodes`](Self::nodes), with their type.
    pub fn typed_nodes(self) -> Result<(NodeType, &'a [NodeId])> {
        match self {
            Self::Nodes(node_type, nodes) => Ok((node_type, nodes)),
            Self::Units(_) => Err(Error::Invalid("this sampler starts from nodes".into())),
            Self::Graphs(_) => Err(Error::Invalid(
                "this sampler starts from nodes, but a collection needs a `GraphSampler`".into(),
            )),
            Self::Set(set) => {
                ensure!(!matches!(set.visibility(), Visibility::Before(_)), Error::TimesIgnored);
                let types = (0..).map(NodeType).zip(set.nodes().iter().map(Vec::as_slice));
                let mut used = types.filter(|(_, nodes)| !nodes.is_empty());
                let first = used.next().unwrap_or_default();
                ensure!(used.next().is_none(), "this sampler starts from nodes of one type");
                Ok(first)
            }
        }
    }

    /// The graphs; an error for nodes.
    pub fn graphs(self) -> Result<&'a [NodeId]> {
        match self {
            Self::Graphs(graphs) => Ok(graphs),
            _ => Err(Error::Invalid("this sampler starts from the graphs of a collection".into())),
        }
    }

    /// The units; an error for nodes.
    pub fn units(self) -> Result<&'a [u32]> {
        match self {
            Self::Units(units) => Ok(units),
            _ => Err(Error::Invalid("this sampler does not start from nodes".into())),
        }
    }
}

/// Nodes of a plain graph.
impl<'a> From<&'a [NodeId]> for Seeds<'a> {
    fn from(nodes: &'a [NodeId]) -> Self {
        Self::Nodes(NodeType(0), nodes)
    }
}

/// Ties tables that were computed from a graph to that graph.
#[derive(Clone, Copy, Debug)]
pub(crate) struct MadeFor(u128);

impl MadeFor {
    pub fn new(graph: &Graph) -> Self {
        Self(graph.fingerprint())
    }

    pub fn check(self, graph: &Graph) -> Result<()> {
        ensure!(self.0 == graph.fingerprint(), Error::OtherGraph);
        Ok(())
    }
}
