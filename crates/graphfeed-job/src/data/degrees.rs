//! The input of nodes that have no features.

use graphfeed_graph::{Features, Graph, NodeId, NodeType, Relation, check_gather};

/// The columns for one count. Each rises from 0 to 1 as the count doubles once more, so that near
/// degrees look alike, and a degree that training never saw means what a smaller one does, or more.
const DOUBLINGS: usize = 16;
/// With more relations into a type, their edges are counted together.
const MOST_APART: usize = 8;

/// Each node's number of in-edges, for each relation.
#[derive(Debug)]
pub(super) struct Degrees {
    nodes: usize,
    /// The relations that make each count.
    counted: Vec<Vec<Relation>>,
}

impl Degrees {
    pub fn new(graph: &Graph, of: NodeType) -> Self {
        let arriving = graph.relations().iter().filter(|edges| edges.destination() == of);
        let arriving = Vec::from_iter(arriving.cloned());
        let counted = match arriving.len() {
            1..=MOST_APART => arriving.into_iter().map(|edges| vec![edges]).collect(),
            _ => vec![arriving],
        };
        Self { nodes: graph.node_set(of).count(), counted }
    }
}

impl Features for Degrees {
    fn rows(&self) -> usize {
        self.nodes
    }

    fn width(&self) -> usize {
        DOUBLINGS * self.counted.len()
    }

    fn gather(&self, rows: &[u32], out: &mut [f32]) -> graphfeed_graph::Result<()> {
        check_gather(self, rows, out)?;
        let counts = rows.iter().flat_map(|&row| {
            let degree = move |edges: &Relation| edges.incoming().degree(NodeId(row));
            self.counted.iter().map(move |relations| relations.iter().map(degree).sum::<usize>())
        });
        for (count, out) in counts.zip(out.as_chunks_mut::<DOUBLINGS>().0) {
            let doublings = (1.0 + count as f32).log2();
            *out = std::array::from_fn(|column| (doublings - column as f32).clamp(0.0, 1.0));
        }
        Ok(())
    }
}
