//! Gives the sources that a hop reaches their rows in the batch.

use graphfeed_graph::{Graph, NodeId, NodeType, random::Rng};

use super::pick::Picker;
use crate::{
    LocalEdges, LocalId, Result, SeedSet, Visibility,
    shared::{numbering::Numbering, read_scattered},
};

/// A batch's rows so far.
pub(crate) enum Frontier<'a> {
    /// A row for each node.
    Untimed(&'a mut [Numbering], &'a Visibility),
    /// A row for each node at each query time.
    Timed(SeedSet),
}

impl Frontier<'_> {
    pub fn nodes(&self, of: NodeType) -> &[NodeId] {
        match self {
            Self::Untimed(numberings, _) => numberings[of.0].nodes(),
            Self::Timed(rows) => &rows.nodes[of.0],
        }
    }

    pub fn into_visibility(self) -> Visibility {
        match self {
            Self::Untimed(_, visibility) => visibility.clone(),
            Self::Timed(rows) => rows.visibility,
        }
    }

    /// Picks edges of the relation `index` into the first `count` rows, leaves their positions in
    /// `positions`, and gives their sources rows.
    pub fn follow(
        &mut self,
        graph: &Graph,
        index: usize,
        picker: &Picker,
        count: usize,
        rng: &mut Rng,
        positions: &mut Vec<u64>,
    ) -> Result<LocalEdges> {
        let (relation, from, to) =
            (picker.relation, picker.relation.source(), picker.relation.destination());
        // The sources' node ids are read into the buffer where their rows will replace them.
        let ids: &[LocalId] = bytemuck::cast_slice(relation.incoming().all_neighbors());
        match self {
            Self::Untimed(numberings, visibility) => {
                let nodes = &numberings[to.0].nodes()[..count];
                let offsets = picker.pick(nodes, visibility.hidden(index), rng, positions)?;
                let mut sources = read_scattered(ids, positions);
                numberings[from.0].insert(bytemuck::cast_slice_mut(&mut sources));
                Ok(LocalEdges::trusted(offsets, sources, 0))
            }
            Self::Timed(rows) => {
                let nodes = &rows.nodes[to.0][..count];
                let times = rows.visibility.times(to).unwrap_or_default()[..count].to_vec();
                let offsets = match graph.timeline(index) {
                    None => picker.pick(nodes, &[], rng, positions)?,
                    Some(timeline) => {
                        let arrivals = graph.node_set(from).times();
                        picker.pick_before((timeline, arrivals), nodes, &times, rng, positions)?
                    }
                };
                let mut sources = read_scattered(ids, positions);
                for (&[start, end], &time) in offsets.array_windows().zip(&times) {
                    for source in &mut sources[start as usize..end as usize] {
                        *source = rows.row_of(from, NodeId(source.0), time);
                    }
                }
                let edge_times = relation.times().map(|times| read_scattered(times, positions));
                Ok(LocalEdges::trusted(offsets, sources, 0).with_times(edge_times))
            }
        }
    }
}
