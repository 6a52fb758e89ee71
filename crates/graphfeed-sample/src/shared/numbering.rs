//! Gives each node of a batch a row, in order of first appearance.
//!
//! A table stores `base + row` for each node. Raising `base` between batches forgets every entry
//! at once, so nothing is cleared. The table is flat while that is small, and hashed past that.

use graphfeed_graph::{NodeId, memory};

use crate::{Error, LocalId, Result};

/// 64 MiB a worker. A larger flat table would mostly be memory that no batch touches.
const MOST_FLAT_NODES: usize = 1 << 24;
const PREFETCH: usize = 32;

#[derive(Default)]
pub(crate) struct Numbering {
    graph_nodes: usize,
    base: u32,
    flat: Vec<u32>,
    /// `[node, base + row]`, open addressing, at most half full.
    hashed: Vec<[u32; 2]>,
    /// Longer than `count`, because inserting writes one past the end rather than branch.
    nodes: Vec<NodeId>,
    count: usize,
}

impl Numbering {
    pub fn restart(&mut self, graph_nodes: usize) {
        // Rows stay below 2^31, so a base below that cannot overflow.
        let base = self.base as usize + self.count + 1;
        if graph_nodes == self.graph_nodes && base < 1 << 31 {
            (self.base, self.count) = (base as u32, 0);
        } else {
            let flat = memory::zeroed(if graph_nodes <= MOST_FLAT_NODES { graph_nodes } else { 0 });
            *self = Self { graph_nodes, base: 1, flat, ..Self::default() };
        }
    }

    pub fn nodes(&self) -> &[NodeId] {
        &self.nodes[..self.count]
    }

    /// Numbers the first nodes of a batch, which must be distinct and in range.
    pub fn insert_distinct(&mut self, what: &'static str, nodes: &[NodeId]) -> Result<()> {
        for node in nodes {
            NodeId::checked(node.0, self.graph_nodes, || format!("a {what}"))?;
        }
        let mut rows = NodeId::rows(nodes).to_vec();
        self.insert(&mut rows);
        let repeat = (0..).zip(&rows).position(|(index, &row)| row != index);
        repeat.map_or(Ok(()), |at| Err(Error::RepeatedNode(nodes[at], what)))
    }

    /// Replaces each node id by its row, giving new nodes the next rows.
    pub fn insert(&mut self, ids: &mut [u32]) {
        let most = self.graph_nodes.min(self.count + ids.len());
        if self.nodes.len() <= most {
            self.nodes.resize(most + 1, NodeId(0));
        }
        let is_flat = !self.flat.is_empty();
        if !is_flat && self.hashed.len() < 2 * most {
            self.grow_hashed(2 * most);
        }
        let (base, mut count, nodes) = (self.base, self.count, &mut self.nodes[..]);
        let mut number = |id: &mut u32, entry: &mut u32| {
            let is_new = *entry < base;
            *entry = std::hint::select_unpredictable(is_new, base + count as u32, *entry);
            nodes[count] = NodeId(*id);
            count += usize::from(is_new);
            *id = *entry - base;
        };
        let (flat, hashed) = (&mut self.flat[..], &mut self.hashed[..]);
        for index in 0..ids.len() {
            let ahead = ids[(index + PREFETCH).min(ids.len() - 1)];
            let id = &mut ids[index];
            if is_flat {
                memory::prefetch(flat, ahead as usize);
                let entry = &mut flat[*id as usize];
                number(id, entry);
            } else {
                memory::prefetch(hashed, home_slot(hashed, ahead));
                let [node, entry] = &mut hashed[find_slot(hashed, base, *id)];
                *node = *id;
                number(id, entry);
            }
        }
        self.count = count;
    }

    /// The row of a node that has been inserted.
    #[inline]
    pub fn row(&self, node: NodeId) -> LocalId {
        let entry = match self.flat.get(node.index()) {
            Some(&entry) => entry,
            None => self.hashed[find_slot(&self.hashed, self.base, node.0)][1],
        };
        LocalId(entry - self.base)
    }

    fn grow_hashed(&mut self, slots: usize) {
        self.hashed = memory::zeroed(slots.next_power_of_two());
        for (entry, node) in (self.base..).zip(&self.nodes[..self.count]) {
            let slot = find_slot(&self.hashed, self.base, node.0);
            self.hashed[slot] = [node.0, entry];
        }
    }
}

#[inline]
pub(super) fn home_slot(table: &[[u32; 2]], id: u32) -> usize {
    let hash = u64::from(id).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    ((u128::from(hash) * table.len() as u128) >> 64) as usize
}

/// The slot that holds `id`, or the free one where it belongs.
#[inline]
fn find_slot(table: &[[u32; 2]], base: u32, id: u32) -> usize {
    let mut slot = home_slot(table, id);
    while table[slot][1] >= base && table[slot][0] != id {
        slot = (slot + 1) & (table.len() - 1);
    }
    slot
}
