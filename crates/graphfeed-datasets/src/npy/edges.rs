use std::iter::repeat_n;

use graphfeed_graph::{EdgeSource, EdgeVisitor, NodeId};

use super::array::{Array, PIECE};
use crate::Result;

/// Edges that are streamed from arrays, so that their list is never held.
#[derive(Clone)]
pub(crate) enum EdgeArray {
    /// Each source is stored next to its destination.
    Pairs(Array),
    /// This many sources and destinations, each from a start in an array.
    Apart([(Array, usize); 2], usize),
    /// Where each row starts among the `others`, whose rows are the sources unless `by_column`.
    Compressed { offsets: Vec<usize>, others: Array, by_column: bool },
}

impl EdgeArray {
    /// From `[2, E]` or `[E, 2]`. The shape `[2, 2]` counts as the first.
    pub fn new(array: Array) -> Result<Self> {
        let (edges, in_pairs) = Self::layout(&array)?;
        Ok(if in_pairs {
            Self::Pairs(array)
        } else {
            Self::Apart([(array.clone(), 0), (array, edges)], edges)
        })
    }

    /// The number of edges, and whether each source is stored next to its destination.
    pub fn layout(array: &Array) -> Result<(usize, bool)> {
        match array.shape[..] {
            [2, edges] => Ok((edges, array.column_major)),
            [edges, 2] => Ok((edges, !array.column_major)),
            _ => Err(array.wrong_shape("[2, edges] or [edges, 2]")),
        }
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
            Self::Compressed { offsets, others, by_column } => {
                let rows = (0..).map(NodeId).zip(offsets.windows(2));
                let mut rows = rows.flat_map(|(row, ends)| repeat_n(row, ends[1] - ends[0]));
                others.pieces(|others: &[NodeId]| {
                    let rows: Vec<_> = rows.by_ref().take(others.len()).collect();
                    if *by_column { visit(others, &rows) } else { visit(&rows, others) }
                })
            }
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
