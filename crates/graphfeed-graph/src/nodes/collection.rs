use std::ops::Range;

use rayon::prelude::*;

use crate::{Columns, Error, Graph, Names, NodeId, NodeSet, Result, Storage};

/// Divides one plain graph into many small ones, each a run of its nodes. Cloning copies no data.
///
/// Labels and splits count these graphs as they would count nodes, so a graph's number is a [`NodeId`].
#[derive(Clone, Debug)]
pub struct Collection {
    bounds: Storage<u32>,
    graphs: NodeSet,
}

impl Collection {
    /// What messages call a member.
    pub const NAME: &str = "graph";

    /// Graph `i` has the nodes `bounds[i]..bounds[i + 1]`, and none may be empty.
    pub fn new(bounds: impl Into<Storage<u32>>) -> Result<Self> {
        let bounds = bounds.into();
        if bounds.len() < 2 || bounds[0] != 0 || !bounds.is_sorted() {
            return Err(Error::Invalid(
                "a collection needs a graph, and boundaries that rise from 0".into(),
            ));
        }
        if let Some(graph) = bounds.array_windows().position(|[start, end]| start == end) {
            return Err(Error::Invalid(format!("graph {graph} has no nodes")));
        }
        let (name, count, features) = (Self::NAME.into(), bounds.len() - 1, Columns::default());
        let graphs = NodeSet { name, count, offset: 0, names: None, times: None, features };
        Ok(Self { bounds, graphs })
    }

    /// From each graph's number of nodes.
    pub fn from_sizes(sizes: impl IntoIterator<Item = usize>) -> Result<Self> {
        let mut bounds = vec![0u32];
        for size in sizes {
            let end = size.saturating_add(bounds[bounds.len() - 1] as usize);
            let too_many = |_| Error::Invalid("the graphs have 2^32 nodes or more in all".into());
            bounds.push(end.try_into().map_err(too_many)?);
        }
        Self::new(bounds)
    }

    /// Says what the user's files call each graph. No two may have one name.
    pub fn with_names(mut self, names: Names) -> Result<Self> {
        Error::check_len("names, one for each graph", self.graphs.count, names.len())?;
        if let Some(name) = names.repeated() {
            return Err(Error::RepeatedName { kind: Self::NAME, name: name.to_string() });
        }
        self.graphs.names = Some(names);
        Ok(self)
    }

    /// The graphs' number and names.
    pub fn graphs(&self) -> &NodeSet {
        &self.graphs
    }

    /// Where each graph's nodes start, then where the last one's end.
    pub fn bounds(&self) -> &[u32] {
        &self.bounds
    }

    /// A graph's nodes. Panics if there is no such graph.
    #[inline]
    pub fn range(&self, graph: NodeId) -> Range<u32> {
        let bounds = &self.bounds[graph.index()..];
        bounds[0]..bounds[1]
    }

    /// The nodes of `graphs`, one graph after another.
    pub fn nodes_of(&self, graphs: &[NodeId]) -> Vec<NodeId> {
        graphs.iter().flat_map(|&graph| self.range(graph)).map(NodeId).collect()
    }

    /// Fails unless `whole` is plain, has just these nodes, and has no edge between two graphs.
    pub(crate) fn check(&self, whole: &Graph) -> Result<()> {
        let (csr, bounds) = (whole.plain()?.incoming(), self.bounds());
        let covered = bounds[self.graphs.count] as usize;
        Error::check_len("nodes in the collection's graphs", whole.nodes(), covered)?;
        let stray = (0..self.graphs.count as u32).into_par_iter().find_map_first(|graph| {
            let nodes = self.range(NodeId(graph));
            let mut sources = nodes.clone().flat_map(|node| csr.neighbors(NodeId(node)));
            Some((graph as usize, sources.find(|source| !nodes.contains(&source.0))?.0))
        });
        let Some((graph, source)) = stray else { return Ok(()) };
        let other = bounds.partition_point(|&start| start <= source) - 1;
        let [from, to] = [other, graph].map(|graph| Names::or_row(self.graphs.names(), graph));
        Err(Error::Invalid(format!(
            "an edge leads from graph {from} to graph {to}, but each must stay within one graph"
        )))
    }
}
