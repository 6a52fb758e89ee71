use graphfeed_graph::Name;

use super::cells;
use crate::Column;

/// What the caller knows about a table before it is read.
pub(crate) struct Hints<'a> {
    /// One for each column of ids that the table must have, with the config's choice.
    pub ids: Vec<Option<&'a Column>>,
    /// The other columns that the config asks for.
    pub others: Vec<&'a Column>,
    /// In a table of edges, the node types of the ends, which may be its headings.
    pub types: [&'a str; 2],
    /// Whether an earlier table had this id.
    pub has_id: &'a dyn Fn(Name) -> bool,
    /// Whether an earlier table had an id that starts like a comment.
    pub has_marked: bool,
    /// Headings that other tables' keys give, and that this one may have too.
    pub shared: Vec<String>,
}

impl Hints<'_> {
    pub const NONE: Self = Self {
        ids: Vec::new(),
        others: Vec::new(),
        types: [""; 2],
        has_id: &|_| false,
        has_marked: false,
        shared: Vec::new(),
    };

    /// Whether a cell holds an id that an earlier table had.
    pub fn knows(&self, cell: &str) -> bool {
        let spellings = [cells::text_id(cell.as_bytes()), cells::id(cell.as_bytes())];
        spellings.into_iter().flatten().any(self.has_id)
    }

    /// The columns that the config asks for by name.
    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.ids.iter().flatten().chain(&self.others).filter_map(|column| match column {
            Column::Name(name) => Some(name.as_str()),
            Column::Position(_) => None,
        })
    }
}
