use graphfeed_graph::{
    NodeId,
    memory::prefetch,
    random::{self, Rng},
};
use ndarray::Array2;
use rayon::prelude::*;

use super::Queries;
use crate::{
    NO_ID, NO_NODE, Ragged, Result, draw,
    shared::{hop::Hop, tables::zeroed_table},
};

/// About how many cells share one random stream and one task. Fixed, so threads change nothing.
const CELLS_PER_TASK: usize = 1 << 12;

/// One hop of [`Queries::sampled_tree`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TreeHop<'a> {
    /// How many neighbours to draw for each node of the hop before.
    pub count: usize,
    /// Their type.
    pub node_type: &'a str,
}

impl Queries {
    /// Each node's neighbours of a type, in the order of their rows, once for each edge.
    pub fn neighbors(&self, nodes: &[i64], node_type: &str) -> Result<Ragged> {
        let (nodes, hop) = (self.find_nodes(nodes)?, self.hop_to(node_type, false)?);
        let degrees = nodes.iter().map(|&node| hop.neighbors(node).len()).collect();
        Ragged::build(degrees, |index, list| {
            hop.prefetch_neighbors(&nodes, index);
            self.write_ids(hop.neighbors(nodes[index]), list)
        })
    }

    /// [`neighbors`](Self::neighbors) as rows of (node, neighbour).
    pub fn neighbor_pairs(&self, nodes: &[i64], node_type: &str) -> Result<Array2<i64>> {
        let lists = self.neighbors(nodes, node_type)?;
        let pairs = nodes
            .iter()
            .zip(lists.iter())
            .flat_map(|(&node, list)| list.iter().map(move |&other| [node, other]));
        zeroed_table(lists.values.len(), 2, |table| {
            let rows = table.as_chunks_mut().0;
            pairs.enumerate().for_each(|(index, pair)| rows[index] = pair);
        })
    }

    /// [`neighbors`](Self::neighbors) as a table padded with -1; `with_self` puts the node first.
    pub fn neighbor_table(
        &self,
        nodes: &[i64],
        node_type: &str,
        with_self: bool,
    ) -> Result<Array2<i64>> {
        let (nodes, hop) = (self.find_nodes(nodes)?, self.hop_to(node_type, false)?);
        let lead = usize::from(with_self);
        let width = lead + nodes.iter().map(|&node| hop.neighbors(node).len()).max().unwrap_or(0);
        zeroed_table(nodes.len(), width, |table| {
            table.par_chunks_mut(width).zip(&nodes).for_each(|(row, &node)| {
                row[..lead].fill(self.node_id(node));
                let neighbors = hop.neighbors(node);
                self.write_ids(neighbors, &mut row[lead..]);
                row[lead + neighbors.len()..].fill(NO_ID);
            });
        })
    }

    /// For each node a row: the node, then hop 1, then hop 2 grouped by parent, and so on.
    ///
    /// Edges are drawn without replacement, starting over when a node's edges run out. A node with
    /// none gives -1, as do its descendants. With `weighted`, each draw is in proportion to the
    /// weights left, and a weight of 0 is never drawn. Each round is listed in random order.
    pub fn sampled_tree(
        &self,
        nodes: &[i64],
        hops: &[TreeHop],
        weighted: bool,
        seed: u64,
    ) -> Result<Array2<i64>> {
        let edges = hops
            .iter()
            .map(|hop| self.hop_to(hop.node_type, weighted))
            .collect::<Result<Vec<_>>>()?;
        let width = hops
            .iter()
            .rfold(1usize, |below, hop| below.saturating_mul(hop.count).saturating_add(1));
        self.seeded_rows(nodes, width, (seed, "tree"), |nodes, rng, rows| {
            let (mut level, mut positions) = (nodes.to_vec(), Vec::new());
            let mut column = 1;
            for (hop, edges) in hops.iter().zip(&edges).take_while(|(hop, _)| hop.count > 0) {
                draw_children(edges, &mut level, hop.count, rng, &mut positions);
                let level_width = level.len() / nodes.len();
                for (row, children) in rows.chunks_mut(width).zip(level.chunks(level_width)) {
                    self.write_ids(children, &mut row[column..]);
                }
                column += level_width;
            }
        })
    }

    /// A table whose rows start with `nodes`. `fill` writes the rest of a group of rows.
    pub(super) fn seeded_rows(
        &self,
        nodes: &[i64],
        width: usize,
        (seed, purpose): (u64, &str),
        fill: impl Fn(&[NodeId], &mut Rng, &mut [i64]) + Sync,
    ) -> Result<Array2<i64>> {
        let (nodes, group) = (self.find_nodes(nodes)?, CELLS_PER_TASK.div_ceil(width));
        zeroed_table(nodes.len(), width, |table| {
            let groups = table.par_chunks_mut(group * width).zip(nodes.par_chunks(group));
            groups.enumerate().for_each(|(index, (rows, nodes))| {
                rows.chunks_mut(width)
                    .zip(nodes)
                    .for_each(|(row, &node)| row[0] = self.node_id(node));
                fill(nodes, &mut random::stream(seed, purpose, &[index as u64]), rows);
            });
        })
    }

    pub(super) fn hop_to(&self, node_type: &str, weighted: bool) -> Result<Hop> {
        self.forward.hop(Some(self.node_type(node_type)?), weighted)
    }

    fn write_ids(&self, nodes: &[NodeId], out: &mut [i64]) {
        out.iter_mut().zip(nodes).for_each(|(cell, &node)| *cell = self.node_id(node));
    }
}

/// Replaces each node of `level` by `count` of its neighbours.
fn draw_children(
    hop: &Hop,
    level: &mut Vec<NodeId>,
    count: usize,
    rng: &mut Rng,
    positions: &mut Vec<u64>,
) {
    let rows = hop.rows();
    let neighbors = rows.neighbors;
    positions.clear();
    level.iter().for_each(|&node| rows.prefetch(node));
    for (index, &node) in level.iter().enumerate() {
        if let (Some(weights), Some(&ahead)) = (&hop.weights, level.get(index + 2)) {
            weights.table.prefetch(rows.of(ahead));
        }
        let (first, edges) = (positions.len(), rows.of(node));
        let edges = edges.start as u64..edges.end as u64;
        draw_in_rounds(rng, count, positions, |rng, count, out| match &hop.weights {
            Some(weights) => weights.table.distinct(rng, edges.clone(), count, out),
            None => draw::distinct(rng, edges.clone(), count, out),
        });
        positions[first..].iter().for_each(|&position| prefetch(neighbors, position as usize));
    }
    level.clear();
    level
        .extend(positions.iter().map(|&at| neighbors.get(at as usize).copied().unwrap_or(NO_NODE)));
}

/// Appends `count` picks: rounds of `distinct` ones, each in random order; `u64::MAX` if it has none.
#[inline]
pub(super) fn draw_in_rounds(
    rng: &mut Rng,
    count: usize,
    out: &mut Vec<u64>,
    distinct: impl Fn(&mut Rng, usize, &mut Vec<u64>),
) {
    let (first, end) = (out.len(), out.len() + count);
    distinct(rng, count, out);
    let choices = out.len() - first;
    if choices == 0 {
        return out.resize(end, u64::MAX);
    }
    while end - out.len() >= choices {
        out.extend_from_within(first..first + choices);
    }
    if out.len() < end {
        distinct(rng, end - out.len(), out);
    }
    for round in out[first..].chunks_mut(choices) {
        for last in 1..round.len() {
            round.swap(last, draw::below(rng, last as u64 + 1) as usize);
        }
    }
}
