use std::fmt;

use bytemuck::{Pod, Zeroable};

use crate::{Error, Result};

/// The most nodes in a graph, over all types. `u32::MAX` stays free to mean "no node".
pub const MAX_NODES: usize = u32::MAX as usize - 1;

/// A node's row in the data set, counted within its type.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Pod, Zeroable)]
#[repr(transparent)]
pub struct NodeId(pub u32);

impl NodeId {
    /// The id as an index into per-node arrays.
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }

    /// The same ids as plain row numbers.
    pub fn rows(ids: &[Self]) -> &[u32] {
        bytemuck::cast_slice(ids)
    }

    /// Converts any integer that is below `count`; `place` says where it stands if it is not.
    #[inline]
    pub fn checked(
        id: impl Into<i128>,
        count: usize,
        place: impl FnOnce() -> String,
    ) -> Result<Self> {
        let id = id.into();
        match u32::try_from(id) {
            Ok(row) if (row as usize) < count => Ok(Self(row)),
            _ => Err(Error::IdOutOfRange { place: place(), id, count }),
        }
    }
}

impl fmt::Display for NodeId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A node type, by its position in [`Graph::node_sets`](crate::Graph::node_sets).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeType(pub usize);
