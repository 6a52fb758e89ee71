//! Seeds of several types, with a limit on what their batch may see.

use std::collections::HashMap;

use foldhash::fast::FixedState;
use graphfeed_graph::{Graph, NodeId, NodeType};

use crate::{Error, HiddenEdge, LocalId, Result, Subgraph, Visibility, error::ensure};

/// Distinct seeds of any types, numbered within each type in order of first appearance.
///
/// With query times, one node asked at two times is two seeds.
#[derive(Clone, Debug)]
pub struct SeedSet {
    pub(crate) nodes: Vec<Vec<NodeId>>,
    pub(crate) visibility: Visibility,
    counts: Vec<usize>,
    /// For each type, the row of a node at the bits of a time.
    rows: Vec<HashMap<(NodeId, u64), LocalId, FixedState>>,
}

impl SeedSet {
    /// No seeds so far. If `timed`, each will have a query time.
    pub fn new(graph: &Graph, timed: bool) -> Self {
        let counts: Vec<_> = graph.node_sets().iter().map(|set| set.count()).collect();
        let types = counts.len();
        Self {
            nodes: vec![Vec::new(); types],
            visibility: if timed {
                Visibility::Before(vec![Vec::new(); types])
            } else {
                Visibility::All
            },
            counts,
            rows: vec![HashMap::default(); types],
        }
    }

    /// Adds a seed unless it is there, and returns its row. It has a time if the set is timed.
    pub fn add(&mut self, of: NodeType, node: NodeId, time: Option<f64>) -> Result<LocalId> {
        ensure!(of.0 < self.counts.len(), Error::UnknownNodeType(of));
        NodeId::checked(node.0, self.counts[of.0], || "a seed".into())?;
        match (&self.visibility, time) {
            (Visibility::Before(_), time) => {
                ensure!(time.is_some_and(f64::is_finite), "seed {node} has no finite query time");
            }
            (_, time) => {
                ensure!(time.is_none(), "seed {node} has a query time, but the others have none");
            }
        }
        Ok(self.row_of(of, node, time.unwrap_or(0.0)))
    }

    #[inline]
    pub(crate) fn row_of(&mut self, of: NodeType, node: NodeId, time: f64) -> LocalId {
        // Adding 0 makes one time of 0.0 and -0.0.
        *self.rows[of.0].entry((node, (time + 0.0).to_bits())).or_insert_with(|| {
            if let Visibility::Before(times) = &mut self.visibility {
                times[of.0].push(time);
            }
            self.nodes[of.0].push(node);
            LocalId(self.nodes[of.0].len() as u32 - 1)
        })
    }

    /// Hides every copy of each (relation, source, destination), whose destination must be a seed.
    pub fn hide(
        &mut self,
        graph: &Graph,
        edges: impl IntoIterator<Item = (usize, NodeId, NodeId)>,
    ) -> Result<()> {
        ensure!(
            self.visibility == Visibility::All,
            "a batch has query times or one list of hidden edges"
        );
        let mut hidden = vec![Vec::new(); graph.relations().len()];
        for (index, source, node) in edges {
            ensure!(index < hidden.len(), "the graph has no relation {index}");
            let relation = &graph.relations()[index];
            let row = self.rows[relation.destination().0].get(&(node, 0));
            ensure!(row.is_some(), "an edge into node {node} cannot be hidden: it is not a seed");
            let positions = relation.incoming().find(node, source);
            let found = row.filter(|_| !positions.is_empty());
            hidden[index].extend(found.map(|&destination| HiddenEdge {
                destination,
                source,
                positions,
            }));
        }
        for edges in &mut hidden {
            edges.sort_unstable_by_key(|edge| (edge.destination, edge.source));
            edges.dedup();
        }
        self.visibility = Visibility::Without(hidden);
        Ok(())
    }

    /// Replaces each seed `n` of one type by `ids[n]`. Panics if `ids` is too short.
    pub fn rename(&mut self, of: NodeType, ids: &[NodeId]) {
        self.nodes[of.0].iter_mut().for_each(|node| *node = ids[node.index()]);
        let rows = std::mem::take(&mut self.rows[of.0]).into_iter();
        self.rows[of.0] =
            rows.map(|((node, time), row)| ((ids[node.index()], time), row)).collect();
    }

    pub(crate) fn fits(&self, graph: &Graph) -> bool {
        let has_lists = |hidden: &[_]| hidden.len() == graph.relations().len();
        graph.node_sets().iter().map(|set| set.count()).eq(self.counts.iter().copied())
            && !matches!(&self.visibility, Visibility::Without(hidden) if !has_lists(hidden))
    }

    /// The seeds of each type.
    pub fn nodes(&self) -> &[Vec<NodeId>] {
        &self.nodes
    }

    /// What their batch may see.
    pub fn visibility(&self) -> &Visibility {
        &self.visibility
    }

    /// Makes any sampler's result safe to use: the seeds must be its first outputs, hidden edges
    /// that it kept are dropped, and it must have heeded query times.
    pub fn enforce(&self, graph: &Graph, subgraph: &mut Subgraph) -> Result<()> {
        subgraph.check(graph)?;
        for (of, seeds) in (0..).map(NodeType).zip(&self.nodes) {
            ensure!(
                subgraph.outputs(of).starts_with(seeds),
                "the sampler must make the seeds its first rows, in their order"
            );
            let kept =
                |asked| subgraph.visibility().times(of).is_some_and(|t| t.starts_with(asked));
            ensure!(self.visibility.times(of).is_none_or(kept), Error::TimesIgnored);
        }
        if matches!(self.visibility, Visibility::Without(_))
            && subgraph.visibility != self.visibility
        {
            for block in &mut subgraph.blocks {
                for (index, edges) in block.relations.iter_mut().enumerate() {
                    let nodes = &subgraph.nodes[graph.relations()[index].source().0];
                    let hidden = self.visibility.hidden(index);
                    edges.retain(|source, destination| {
                        let key = (destination, nodes[source.index()]);
                        hidden.binary_search_by_key(&key, |e| (e.destination, e.source)).is_err()
                    });
                }
            }
            subgraph.visibility = self.visibility.clone();
        }
        Ok(())
    }
}
