//! Gives each node a row of its own in each seed's tree, in order of first appearance.

use graphfeed_graph::{NodeId, memory};

use super::numbering::home_slot;

const PREFETCH: usize = 24;

#[derive(Default)]
pub(crate) struct TreeNumbering {
    /// `[node, row + 1]`, open addressing, at most half full.
    table: Vec<[u32; 2]>,
    nodes: Vec<NodeId>,
    trees: Vec<u32>,
}

impl TreeNumbering {
    pub fn restart(&mut self) {
        self.table.clear();
        self.nodes.clear();
        self.trees.clear();
    }

    pub fn nodes(&self) -> &[NodeId] {
        &self.nodes
    }

    /// Each row's tree.
    pub fn trees(&self) -> &[u32] {
        &self.trees
    }

    /// Replaces each node id by its row in the matching one of `trees`.
    pub fn insert(&mut self, ids: &mut [u32], trees: &[u32]) {
        let slots = 2 * (self.nodes.len() + ids.len());
        if self.table.len() < slots {
            self.grow(slots.next_power_of_two());
        }
        for (index, &tree) in trees.iter().enumerate() {
            let ahead = (index + PREFETCH).min(ids.len() - 1);
            memory::prefetch(&self.table, self.home(ids[ahead], trees[ahead]));
            let slot = self.find(ids[index], tree);
            if self.table[slot][1] == 0 {
                self.nodes.push(NodeId(ids[index]));
                self.trees.push(tree);
                self.table[slot] = [ids[index], self.nodes.len() as u32];
            }
            ids[index] = self.table[slot][1] - 1;
        }
    }

    fn grow(&mut self, slots: usize) {
        if self.table.capacity() < slots {
            self.table = memory::zeroed(slots);
        } else {
            self.table.clear();
            self.table.resize(slots, [0; 2]);
        }
        for (entry, (node, &tree)) in (1..).zip(self.nodes.iter().zip(&self.trees)) {
            let slot = self.find(node.0, tree);
            self.table[slot] = [node.0, entry];
        }
    }

    #[inline]
    fn home(&self, id: u32, tree: u32) -> usize {
        home_slot(&self.table, id ^ tree.wrapping_mul(0x85eb_ca6b))
    }

    /// The slot that holds the node in this tree, or the free one where it belongs.
    #[inline]
    fn find(&self, id: u32, tree: u32) -> usize {
        let mut slot = self.home(id, tree);
        loop {
            let [node, entry] = self.table[slot];
            if entry == 0 || (node == id && self.trees[entry as usize - 1] == tree) {
                return slot;
            }
            slot = (slot + 1) & (self.table.len() - 1);
        }
    }
}
