//! The edges that would give a batch's links away.

use graphfeed_graph::{Graph, NodeId};

use crate::{HiddenEdge, LocalId, links::mirrors::Mirrors};

/// For one relation, each such edge with its destination, in order of position.
#[derive(Clone, Default)]
pub(super) struct Hidden(Vec<(NodeId, HiddenEdge)>);

impl Hidden {
    /// One for each relation of `graph`.
    pub fn of_links(
        graph: &Graph,
        mirrors: &Mirrors,
        links: impl Iterator<Item = [NodeId; 2]>,
    ) -> Vec<Self> {
        let mut all = vec![Self::default(); graph.relations().len()];
        for (relation, source, to) in links.flat_map(|link| mirrors.edges_of(link)) {
            let positions = graph.relations()[relation].incoming().find(to, source);
            if !positions.is_empty() {
                all[relation]
                    .0
                    .push((to, HiddenEdge { destination: LocalId(0), source, positions }));
            }
        }
        for Self(edges) in &mut all {
            edges.sort_unstable_by_key(|(_, edge)| edge.positions.start);
            edges.dedup_by_key(|(_, edge)| edge.positions.start);
        }
        all
    }

    /// The edges into `nodes`, each with its destination's place among them.
    pub fn edges_into(&self, nodes: &[NodeId]) -> Vec<HiddenEdge> {
        let mut found = Vec::new();
        for (row, node) in (0..).map(LocalId).zip(nodes) {
            let rest = &self.0[self.0.partition_point(|(to, _)| to < node)..];
            let own = rest.iter().take_while(|(to, _)| to == node);
            found.extend(own.map(|(_, edge)| HiddenEdge { destination: row, ..edge.clone() }));
        }
        found
    }

    pub fn contains(&self, position: u64) -> bool {
        let at = self.0.partition_point(|(_, edge)| edge.positions.end as u64 <= position);
        self.0.get(at).is_some_and(|(_, edge)| edge.positions.start as u64 <= position)
    }
}
