//! Gives the sources that a hop reaches their rows in the batch.

use graphfeed_graph::{Graph, NodeId, NodeType, Relation, memory, random::Rng};

use crate::{
    Buffer, LocalEdges, LocalId, Result, SeedSet, Sight, numbering::Numbering, pick::Picker,
};

const PREFETCH_EDGES: usize = 96;

/// A batch's rows so far.
pub(crate) trait Frontier {
    /// Whether the rows have query times.
    const TIMED: bool;

    fn nodes(&self, of: NodeType) -> &[NodeId];

    /// Picks edges into the first `count` rows, leaves their positions in `positions`, and gives
    /// their sources rows.
    fn follow(
        &mut self,
        relation: usize,
        picker: &Picker,
        count: usize,
        rng: &mut Rng,
        positions: &mut Vec<u64>,
    ) -> Result<LocalEdges>;
}

/// A row for each node.
pub(crate) struct Untimed<'a> {
    pub numberings: &'a mut [Numbering],
    pub sight: &'a Sight,
}

impl Frontier for Untimed<'_> {
    const TIMED: bool = false;

    fn nodes(&self, of: NodeType) -> &[NodeId] {
        self.numberings[of.0].nodes()
    }

    fn follow(
        &mut self,
        relation: usize,
        picker: &Picker,
        count: usize,
        rng: &mut Rng,
        positions: &mut Vec<u64>,
    ) -> Result<LocalEdges> {
        let (hidden, relation) = (self.sight.hidden(relation), picker.relation);
        let destinations = &self.nodes(relation.destination())[..count];
        let offsets = picker.pick(destinations, hidden, rng, positions)?;
        let mut sources = sources_at(relation, positions);
        self.numberings[relation.source().0].insert(bytemuck::cast_slice_mut(&mut sources));
        Ok(LocalEdges::trusted(offsets, sources, 0))
    }
}

/// A row for each node at each query time.
pub(crate) struct Timed<'a> {
    pub graph: &'a Graph,
    pub rows: SeedSet,
}

impl Frontier for Timed<'_> {
    const TIMED: bool = true;

    fn nodes(&self, of: NodeType) -> &[NodeId] {
        &self.rows.nodes[of.0]
    }

    fn follow(
        &mut self,
        relation: usize,
        picker: &Picker,
        count: usize,
        rng: &mut Rng,
        positions: &mut Vec<u64>,
    ) -> Result<LocalEdges> {
        let (timeline, relation) = (self.graph.timeline(relation), picker.relation);
        let nodes = &self.nodes(relation.destination())[..count];
        let times =
            self.rows.sight.times(relation.destination()).unwrap_or_default()[..count].to_vec();
        let offsets = match timeline {
            None => picker.pick(nodes, &[], rng, positions)?,
            Some(timeline) => {
                let arrivals = self.graph.node_set(relation.source()).times();
                picker.pick_before((timeline, arrivals), nodes, &times, rng, positions)?
            }
        };
        let mut sources = sources_at(relation, positions);
        for (ends, &time) in offsets.windows(2).zip(&times) {
            for source in &mut sources[ends[0] as usize..ends[1] as usize] {
                *source = self.rows.row_of(relation.source(), NodeId(source.0), time);
            }
        }
        let edge_times = relation.times().map(|times| read_scattered(times, positions));
        Ok(LocalEdges::trusted(offsets, sources, 0).with_times(edge_times))
    }
}

/// The sources' node ids, in the buffer where their rows will replace them.
fn sources_at(relation: &Relation, positions: &[u64]) -> Buffer<LocalId> {
    read_scattered(bytemuck::cast_slice(relation.incoming().all_neighbors()), positions)
}

/// `values[position]` for each position, which lie far apart.
pub(crate) fn read_scattered<T: bytemuck::Pod>(values: &[T], positions: &[u64]) -> Buffer<T> {
    Buffer::from_exact(positions.iter().enumerate().map(|(index, &position)| {
        if let Some(&ahead) = positions.get(index + PREFETCH_EDGES) {
            memory::prefetch(values, ahead as usize);
        }
        values[position as usize]
    }))
}
