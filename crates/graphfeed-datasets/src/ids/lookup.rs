use std::collections::HashMap;

use foldhash::fast::RandomState;
use graphfeed_graph::{Name, NodeId, NodeSet};

use crate::text::cells::{self, Problem};

/// Finds nodes by the ids that the user's files give them.
#[derive(Debug)]
pub struct Lookup<'a>(Index<'a>);

#[derive(Debug)]
enum Index<'a> {
    Rows(usize),
    Sorted(&'a [i64]),
    Hashed(HashMap<Name<'a>, NodeId, RandomState>),
}

impl<'a> Lookup<'a> {
    /// Indexes the nodes of one type.
    pub fn new(nodes: &'a NodeSet) -> Self {
        let Some(names) = nodes.names() else { return Self(Index::Rows(nodes.count())) };
        if let Some(numbers) = names.as_integers().filter(|numbers| numbers.is_sorted()) {
            return Self(Index::Sorted(numbers));
        }
        // Among text ids, numbers are kept as text.
        let as_read = |name| match name {
            Name::Text(text) => cells::integer(text.as_bytes()).map_or(name, Name::Integer),
            number => number,
        };
        Self(Index::Hashed(names.iter().map(as_read).zip((0..).map(NodeId)).collect()))
    }

    /// The node with this id, as a file would spell it.
    pub fn find(&self, id: &str) -> Option<NodeId> {
        let id = id.trim().as_bytes();
        self.get(cells::text_id(id).ok()?).or_else(|| self.get(cells::name(id).ok()?))
    }

    /// Whether an id starts like a comment.
    pub(crate) fn has_marked(&self) -> bool {
        matches!(&self.0, Index::Hashed(nodes) if nodes.keys().copied().any(super::is_marked))
    }

    pub(crate) fn get(&self, name: Name) -> Option<NodeId> {
        let row = match (&self.0, name) {
            (Index::Hashed(nodes), _) => return nodes.get(&name).copied(),
            (_, Name::Text(_)) => None,
            (Index::Rows(count), Name::Integer(id)) => id.try_into().ok().filter(|row| row < count),
            (Index::Sorted(ids), Name::Integer(id)) => ids.binary_search(&id).ok(),
        };
        row.map(|row| NodeId(row as u32))
    }

    pub(crate) fn need(&self, name: Name) -> Result<NodeId, Problem> {
        let shown = || cells::shown(name.to_string().as_bytes());
        self.get(name).ok_or_else(|| format!("the graph has no node {}", shown()))
    }
}
