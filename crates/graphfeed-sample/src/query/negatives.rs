//! Nodes and pairs that are certain not to be linked.

use std::ops::Range;

use graphfeed_graph::{
    NodeId,
    random::{self, Rng},
};
use ndarray::Array2;
use rayon::prelude::*;

use super::{Queries, neighbors::draw_in_rounds};
use crate::{
    NO_ID, NO_NODE, Result, draw,
    error::ensure,
    shared::{negatives::Unlinked, search::Searches, tables::zeroed_table},
};

/// The pairs that share one random stream, and whose edges are searched for together.
const PAIRS_PER_TASK: usize = 512;

impl Queries {
    /// For each node a row: the node, then `count` uniform nodes of a type that are neither it nor
    /// its neighbours. They are distinct while enough exist, and -1 only when none does.
    pub fn negative_neighbors(
        &self,
        nodes: &[i64],
        count: usize,
        node_type: &str,
        seed: u64,
    ) -> Result<Array2<i64>> {
        let (hop, all) =
            (self.hop_to(node_type, false)?, self.forward.ids_of(self.node_type(node_type)?));
        let width = count.saturating_add(1);
        self.seeded_rows(nodes, width, (seed, "negative neighbours"), |nodes, rng, rows| {
            let (mut unlinked, mut ranks) = (Unlinked::new(&hop, all.clone(), true), Vec::new());
            for (index, (&node, out)) in nodes.iter().zip(rows.chunks_mut(width)).enumerate() {
                hop.prefetch_neighbors(nodes, index);
                let choices = if node == NO_NODE { 0 } else { unlinked.look_from(node) };
                ranks.clear();
                draw_in_rounds(rng, count, &mut ranks, |rng, count, out| {
                    draw::distinct(rng, 0..choices, count, out)
                });
                for (cell, &rank) in out[1..].iter_mut().zip(&ranks) {
                    *cell = if choices == 0 { NO_ID } else { self.node_id(unlinked.nth(rank)) };
                }
            }
        })
    }

    /// `[count, 2]` independent, uniform pairs of two different nodes with no edge from the first to
    /// the second. It is an error if no such pair exists.
    pub fn negative_pairs(
        &self,
        source_type: &str,
        destination_type: &str,
        count: usize,
        seed: u64,
    ) -> Result<Array2<i64>> {
        let hop = self.hop_to(destination_type, false)?;
        let sources = self.forward.ids_of(self.node_type(source_type)?);
        let destinations = self.forward.ids_of(self.node_type(destination_type)?);
        let (rows, offsets) = (hop.rows(), hop.csr.offsets());
        let edges = offsets[sources.end as usize] - offsets[sources.start as usize];
        let loops = if sources == destinations { sources.len() as u64 } else { 0 };
        // Past half, rejection gets slow; but then the free pairs are few enough to list.
        let is_dense =
            count > 0 && 2 * (edges + loops) >= sources.len() as u64 * destinations.len() as u64;
        let mut free = Vec::new();
        if is_dense {
            let mut unlinked = Unlinked::new(&hop, destinations.clone(), true);
            for source in sources.clone().map(NodeId) {
                free.extend(
                    (0..unlinked.look_from(source)).map(|rank| (source, unlinked.nth(rank))),
                );
            }
            ensure!(
                !free.is_empty(),
                "there are no negative pairs: every `{source_type}` has an edge to every other `{destination_type}`"
            );
        }
        let ids = |(source, destination)| [self.node_id(source), self.node_id(destination)];
        let node_in = |rng: &mut Rng, ids: &Range<u32>| {
            NodeId(ids.start + draw::below(rng, ids.len() as u64) as u32)
        };
        zeroed_table(count, 2, |table| {
            let tasks = table.as_chunks_mut().0.par_chunks_mut(PAIRS_PER_TASK).enumerate();
            tasks.for_each_init(
                <(Searches, Vec<_>)>::default,
                |(searches, pairs), (index, out)| {
                    let rng = &mut random::stream(seed, "negative pairs", &[index as u64]);
                    if is_dense {
                        return out
                            .fill_with(|| ids(free[draw::below(rng, free.len() as u64) as usize]));
                    }
                    let mut filled = 0;
                    while filled < out.len() {
                        pairs.clear();
                        pairs.extend(
                            (filled..out.len())
                                .map(|_| (node_in(rng, &sources), node_in(rng, &destinations))),
                        );
                        pairs.iter().for_each(|&(source, _)| rows.prefetch(source));
                        for (is_edge, &pair) in
                            searches.are_edges(rows, pairs.iter().copied()).zip(&*pairs)
                        {
                            out[filled] = ids(pair);
                            filled += usize::from(!is_edge & (pair.0 != pair.1));
                        }
                    }
                },
            );
        })
    }
}
