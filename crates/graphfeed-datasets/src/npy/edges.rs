use graphfeed_graph::{EdgeSource, EdgeVisitor, NodeId};

use super::array::{Array, PIECE};
use crate::Result;

/// Edges that are streamed from arrays, so that their list is never held.
pub(crate) enum EdgeArray {
    /// Each source is stored next to its destination.
    Pairs(Array),
    /// This many sources and destinations, each from a start in an array.
    Apart([(Array, usize); 2], usize),
}

impl EdgeArray {
    /// From `[2, E]` or `[E, 2]`. The shape `[2, 2]` counts as the first.
    pub fn new(array: Array) -> Result<Self> {
        let (edges, in_pairs) = match array.shape[..] {
            [2, edges] => (edges, array.column_major),
            [edges, 2] => (edges, !array.column_major),
            _ => return Err(array.wrong_shape("[2, edges] or [edges, 2]")),
        };
        Ok(if in_pairs {
            Self::Pairs(array)
        } else {
            Self::Apart([(array.clone(), 0), (array, edges)], edges)
        })
    }
}

impl EdgeSource for EdgeArray {
    fn read(&self, visit: &mut EdgeVisitor) -> Result<()> {
        match self {
            Self::Pairs(array) => array.pieces(|piece: &[NodeId]| {
                let (from, to): (Vec<_>, Vec<_>) =
                    piece.as_chunks().0.iter().map(|&[u, v]| (u, v)).unzip();
                visit(&from, &to)
            }),
            Self::Apart([first, second], edges) => first.0.read_from(first.1, |sources| {
                second.0.read_from(second.1, |destinations| {
                    let [mut from, mut to] = [(); 2].map(|()| vec![NodeId(0); PIECE]);
                    (0..*edges).step_by(PIECE).try_for_each(|start| {
                        let len = PIECE.min(edges - start);
                        sources.fill(&mut from[..len])?;
                        destinations.fill(&mut to[..len])?;
                        visit(&from[..len], &to[..len])
                    })
                })
            }),
        }
    }
}
