use crate::{Block, Coverage, LocalId, Subgraph, Visibility, subgraph::edges::select};

const UNSEEN: u32 = u32::MAX;

impl Subgraph {
    /// Rewrites a plain square subgraph as `layers` blocks that compute only what `targets` (distinct
    /// rows) depend on. The targets become the first rows, in order, with the same outputs as before.
    ///
    /// Weights are carried over, so this comes after the norm. `None` for any other subgraph.
    pub fn pruned(&self, targets: &[LocalId], layers: usize) -> Option<Self> {
        let ([nodes], [block], true) = (&self.nodes[..], &self.blocks[..], self.is_square()) else {
            return None;
        };
        let ([edges], Visibility::All) = (&block.relations[..], &self.visibility) else {
            return None;
        };
        let (sources, mut new_ids) = (edges.sources(), vec![UNSEEN; nodes.len()]);
        let mut order: Vec<u32> = targets.iter().map(|target| target.0).collect();
        (0..).zip(&order).for_each(|(new, &old)| new_ids[old as usize] = new);

        let (mut blocks, mut expanded) = (Vec::new(), 0);
        for _ in 0..layers {
            let destinations = order.len();
            let mut needed = vec![false; nodes.len()];
            for &row in &order[expanded..] {
                sources[edges.range(row as usize)]
                    .iter()
                    .for_each(|source| needed[source.index()] = true);
            }
            // New rows keep their old order, in which neighbours lie close together.
            for (old, new) in new_ids.iter_mut().enumerate() {
                if needed[old] && *new == UNSEEN {
                    *new = order.len() as u32;
                    order.push(old as u32);
                }
            }
            expanded = destinations;
            blocks.push(Block::from(edges.select_destinations(
                &order[..destinations],
                &new_ids,
                order.len(),
            )));
        }
        blocks.reverse();
        let nodes = vec![select(nodes, &order)];
        let (coverage, visibility) = (Coverage::Neighbors, Visibility::All);
        Some(Self { nodes, blocks, coverage, visibility, graphs: None })
    }
}
