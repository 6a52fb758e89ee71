//! An `edge_index`, read in pieces so that no copy of it is held.

use graphfeed_graph::{EdgeSource, EdgeVisitor, Edges, Error, GraphBuilder, Result};
use pyo3::prelude::*;

use super::foreign::Foreign;
use crate::runtime::waiting::Caller;

/// Small enough to stay in the cache.
const PIECE: usize = 8192;

/// The sources, then the destinations.
#[derive(FromPyObject)]
pub struct EdgeList(Foreign<i64>, Foreign<i64>);

struct Reader<'a> {
    list: &'a EdgeList,
    counts: [usize; 2],
    name: &'a str,
    is_reversed: bool,
    caller: &'a Caller,
}

impl EdgeList {
    /// Edges between this many sources and destinations. `name` is the array's, for errors.
    pub fn edges<'a>(&'a self, counts: [usize; 2], name: &'a str, caller: &'a Caller) -> Edges<'a> {
        Edges::new(Reader { list: self, counts, name, is_reversed: false, caller })
    }

    /// A plain graph, whose edges are led the other way if `is_reversed`.
    pub fn plain(
        &self,
        nodes: usize,
        is_reversed: bool,
        caller: &Caller,
        finish: impl FnOnce(Edges) -> Edges,
    ) -> Result<GraphBuilder> {
        let reader =
            Reader { list: self, counts: [nodes; 2], name: "edge_index", is_reversed, caller };
        GraphBuilder::plain(nodes, finish(Edges::new(reader)))
    }
}

impl EdgeSource for Reader<'_> {
    fn read(&self, visit: &mut EdgeVisitor) -> Result<()> {
        let Self { list: EdgeList(sources, destinations), counts, name, .. } = self;
        if sources.len() != destinations.len() {
            return Err(Error::Invalid(format!("{name} needs a destination for each source")));
        }
        let places = ["source", "destination"].map(|end| format!("in {name}, the {end} of edge"));
        for first in (0..sources.len()).step_by(PIECE) {
            if self.caller.has_left() {
                return Err(Error::Invalid("interrupted".into()));
            }
            let piece = first..sources.len().min(first + PIECE);
            let from = sources.ids(piece.clone(), counts[0], &places[0])?;
            let to = destinations.ids(piece, counts[1], &places[1])?;
            if self.is_reversed { visit(&to, &from) } else { visit(&from, &to) }?;
        }
        Ok(())
    }
}
