//! One node type's rows while a batch is drawn.

use std::ops::Range;

use graphfeed_graph::NodeId;

use super::sample::SampledNodes;
use crate::{
    Buffer, LocalEdges, LocalId,
    shared::{numbering::Numbering, trees::TreeNumbering},
};

pub(super) enum Rows<'a> {
    /// A row for each node, and one more for each repeat of a seed.
    Merged(&'a mut Numbering, &'a mut SeedRows),
    /// A row for each node in each seed's tree.
    Disjoint(&'a mut TreeNumbering),
}

/// The seeds as they were given. A [`Numbering`] knows each only once, so with repeats its numbers
/// are not the rows.
#[derive(Clone, Default)]
pub(super) struct SeedRows {
    nodes: Vec<NodeId>,
    /// For each seed, its number.
    numbers: Vec<u32>,
    /// For each number that a seed has, the first row with it.
    first_rows: Vec<u32>,
}

impl SeedRows {
    pub fn repeats(&self) -> usize {
        self.nodes.len() - self.first_rows.len()
    }

    /// The row that a node's edges start from.
    pub fn row_of(&self, number: u32) -> u32 {
        self.first_rows.get(number as usize).copied().unwrap_or(number + self.repeats() as u32)
    }

    pub fn number_of(&self, row: usize) -> usize {
        self.numbers.get(row).map_or_else(|| row - self.repeats(), |&number| number as usize)
    }
}

impl Rows<'_> {
    /// Gives each seed the next row. `first_tree` counts the seeds of all types so far.
    pub fn add_seeds(&mut self, nodes: &[NodeId], first_tree: u32) {
        let mut numbers = NodeId::rows(nodes).to_vec();
        match self {
            Self::Disjoint(numbering) => {
                numbering.insert(&mut numbers, &Vec::from_iter((first_tree..).take(nodes.len())))
            }
            Self::Merged(numbering, seeds) => {
                numbering.insert(&mut numbers);
                for (row, &number) in (seeds.nodes.len() as u32..).zip(&numbers) {
                    if number as usize == seeds.first_rows.len() {
                        seeds.first_rows.push(row);
                    }
                }
                seeds.nodes.extend(nodes);
                seeds.numbers.extend(numbers);
            }
        }
    }

    pub fn count(&self) -> usize {
        match self {
            Self::Merged(numbering, seeds) => numbering.nodes().len() + seeds.repeats(),
            Self::Disjoint(numbering) => numbering.nodes().len(),
        }
    }

    /// The nodes of all seeds, or of some later rows.
    pub fn nodes(&self, rows: Range<usize>) -> &[NodeId] {
        match self {
            Self::Merged(_, seeds) if rows.end <= seeds.nodes.len() => &seeds.nodes[rows],
            Self::Merged(numbering, seeds) => {
                &numbering.nodes()[rows.start - seeds.repeats()..][..rows.len()]
            }
            Self::Disjoint(numbering) => &numbering.nodes()[rows],
        }
    }

    /// Each row's tree, if the batch is disjoint.
    pub fn trees(&self) -> Option<&[u32]> {
        if let Self::Disjoint(numbering) = self { Some(numbering.trees()) } else { None }
    }

    /// Replaces each node id by its row, giving new nodes the next rows. `trees` has each one's tree.
    pub fn insert(&mut self, sources: &mut [LocalId], trees: &[u32]) {
        let ids = bytemuck::cast_slice_mut(sources);
        match self {
            Self::Disjoint(numbering) => numbering.insert(ids, trees),
            Self::Merged(numbering, seeds) => {
                numbering.insert(ids);
                if seeds.repeats() > 0 {
                    ids.iter_mut().for_each(|id| *id = seeds.row_of(*id));
                }
            }
        }
    }

    pub fn finish(&self, per_hop: Vec<usize>) -> SampledNodes {
        let (mut ids, seeds) = (Buffer::stale(self.count()), per_hop[0]);
        ids[..seeds].copy_from_slice(self.nodes(0..seeds));
        ids[seeds..].copy_from_slice(self.nodes(seeds..self.count()));
        SampledNodes { ids, trees: self.trees().map(Buffer::from), per_hop }
    }
}

/// For each edge, the value of its destination.
pub(super) fn per_edge(offsets: &Buffer<u32>, values: &[u32]) -> Buffer<u32> {
    let mut repeated = Buffer::stale(offsets[values.len()] as usize);
    for (&[start, end], &value) in offsets.array_windows().zip(values) {
        repeated[start as usize..end as usize].fill(value);
    }
    repeated
}

/// Edges between numbers as edges between rows, without the positions that `is_shown` refuses.
pub(super) fn renumbered(
    (edges, positions): (&LocalEdges, &[u64]),
    [from, to]: [&SeedRows; 2],
    is_shown: impl Fn(u64) -> bool,
) -> (LocalEdges, Vec<u64>) {
    let (mut offsets, mut sources, mut kept) = (vec![0], Vec::new(), Vec::new());
    for row in 0..edges.destinations() + to.repeats() {
        for edge in edges.range(to.number_of(row)).filter(|&edge| is_shown(positions[edge])) {
            sources.push(LocalId(from.row_of(edges.sources()[edge].0)));
            kept.push(positions[edge]);
        }
        offsets.push(kept.len() as u32);
    }
    (
        LocalEdges::trusted(offsets.into(), sources.into(), edges.source_rows() + from.repeats()),
        kept,
    )
}
