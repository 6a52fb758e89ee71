//! Sizes that a file merely claims are believed only in proportion to what it holds.

use graphfeed_graph::{Error, MAX_NODES, Result};

/// Any graph may have this many nodes that no entry of its files mentions.
const UNMENTIONED_NODES: u64 = 1 << 24;
/// Any sparse matrix may have this many columns that no entry mentions.
const UNMENTIONED_COLUMNS: u64 = 1 << 16;
/// The most features of a node.
const MAX_WIDTH: u64 = 1 << 22;
/// Any grid may have this many empty places, and so many times more for each entry than a list.
const EMPTY_PLACES: u64 = 1 << 26;
const GRID_SPARSITY: usize = 128;
/// What each entry adds to those allowances.
const PER_ENTRY: u64 = 8;
/// Each relation has an offset of 8 bytes for every node, even one that it does not touch. Any graph may
/// have this many offsets for each node, but in all no fewer or more than the bounds.
const OFFSETS_PER_NODE: u64 = 64;
const FREE_OFFSETS: [u64; 2] = [1 << 22, 1 << 26];
/// What each edge adds to that. FB15k, with its 1,345 relations, needs 34.
const OFFSETS_PER_EDGE: u64 = 128;

/// A node count that a header, or the largest id, gives for so many edges or other `entries`.
pub(crate) fn nodes(claimed: u64, entries: usize) -> Result<usize> {
    check("nodes", claimed, entries, UNMENTIONED_NODES, MAX_NODES as u64)
}

/// A number of features that a header, or the largest index, gives for so many `entries`.
pub(crate) fn width(claimed: u64, entries: usize) -> Result<usize> {
    check("features", claimed, entries, UNMENTIONED_COLUMNS, MAX_WIDTH)
}

/// The size of an array with a place for each pair of two things, of which `entries` occur.
pub(crate) fn grid(what: &str, [rows, columns]: [usize; 2], entries: usize) -> Result<usize> {
    let claimed = (rows as u64).saturating_mul(columns as u64);
    check(what, claimed, entries.saturating_mul(GRID_SPARSITY), EMPTY_PLACES, u64::MAX)
}

/// Fails if the relations that a file's values make, each between node types with so many nodes,
/// would take memory out of all proportion to the graph's `nodes` and `edges`.
pub(crate) fn relations(ends: &[[usize; 2]], nodes: usize, edges: usize) -> Result<()> {
    // Reverse relations and walks list the edges by source.
    let offsets: u64 = ends.iter().map(|&[from, to]| from.max(to) as u64).sum();
    let free = (nodes as u64 * OFFSETS_PER_NODE).clamp(FREE_OFFSETS[0], FREE_OFFSETS[1]);
    let limit = free + edges as u64 * OFFSETS_PER_EDGE;
    if offsets > limit {
        let (count, mib) = (ends.len(), (offsets * 8) >> 20);
        return Err(Error::Invalid(format!(
            "{count} relations are too many for {edges} edges among {nodes} nodes: each relation \
             indexes every node, which would take {mib} MiB; merge rare types of edge until about {} \
             are left, or check that the types come from the right column",
            limit / offsets.div_ceil(count as u64)
        )));
    }
    Ok(())
}

fn check(what: &str, claimed: u64, entries: usize, free: u64, most: u64) -> Result<usize> {
    let limit = (entries as u64).saturating_mul(PER_ENTRY).saturating_add(free).min(most);
    if claimed > limit {
        return Err(Error::Invalid(format!(
            "{claimed} {what} are too many for data with {entries} entries; the limit is {limit}"
        )));
    }
    Ok(claimed as usize)
}

#[cfg(test)]
mod tests {
    #[test]
    fn published_graphs_have_room_for_their_relations() {
        for (name, nodes, relations, edges) in [
            ("UMLS", 135, 46, 6529),
            ("FB15k-237", 14_541, 237, 310_116),
            ("FB15k", 14_951, 1345, 592_213),
            ("a few rare relations among many nodes", 10_000_000, 5, 1000),
        ] {
            super::relations(&vec![[nodes; 2]; relations], nodes, edges).expect(name);
        }
        super::relations(&vec![[1_000_000, 10]; 1000], 1_000_010, 1_000_000).unwrap_err();
    }
}
