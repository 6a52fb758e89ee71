//! Many binary searches, advanced in turn so that their cache misses overlap.

use std::{hint::select_unpredictable, ops::Range};

use graphfeed_graph::{NodeId, memory::prefetch};

use crate::shared::hop::CsrView;

/// A range this short is scanned, which takes no branch that depends on the data.
const WINDOW: usize = 16;

/// Working memory for a group of searches.
#[derive(Default)]
pub(crate) struct Searches {
    all: Vec<(Range<usize>, NodeId)>,
    open: Vec<u32>,
}

impl Searches {
    /// Narrows each sorted range of `values` to a short one, which holds the last value that is at
    /// most the target, or else starts where the range did.
    #[inline(never)]
    fn narrow(
        &mut self,
        values: &[NodeId],
        searches: impl Iterator<Item = (Range<usize>, NodeId)>,
    ) -> &[(Range<usize>, NodeId)] {
        self.all.clear();
        self.all.extend(searches);
        self.open.resize(self.all.len(), 0);
        let (all, open) = (&mut self.all[..], &mut self.open[..]);
        // Fetches what is read next, and tells whether that is a probe rather than the scan.
        let look_ahead = |range: &Range<usize>| {
            let len = range.end.wrapping_sub(range.start);
            let (is_open, middle) = (len > WINDOW, range.start.wrapping_add(len / 2));
            prefetch(values, select_unpredictable(is_open, middle, range.start));
            prefetch(
                values,
                select_unpredictable(is_open, middle, range.start.wrapping_add(WINDOW - 1)),
            );
            usize::from(is_open)
        };
        let mut count = 0;
        for (index, (range, _)) in all.iter().enumerate() {
            open[count] = index as u32;
            count += look_ahead(range);
        }
        while count > 0 {
            for slot in 0..std::mem::take(&mut count) {
                let (range, target) = &mut all[open[slot] as usize];
                let middle = range.start.midpoint(range.end);
                let is_later = values[middle] <= *target;
                range.start = select_unpredictable(is_later, middle, range.start);
                range.end = select_unpredictable(is_later, range.end, middle);
                open[count] = open[slot];
                count += look_ahead(range);
            }
        }
        all
    }

    /// For each (node, other), the positions in the node's row that hold `other`.
    pub fn find<'a>(
        &'a mut self,
        rows: CsrView<'a>,
        pairs: impl Iterator<Item = (NodeId, NodeId)> + Clone,
    ) -> impl Iterator<Item = Range<usize>> {
        let searches = pairs.map(move |(node, other)| (rows.of(node), other));
        let windows = self.narrow(rows.neighbors, searches.clone());
        windows.iter().zip(searches).map(move |((window, other), (row, _))| {
            let end =
                window.start + rows.neighbors[window.clone()].partition_point(|id| id <= other);
            let before = &rows.neighbors[row.start..end];
            match before {
                [.., last_but_one, _] if last_but_one == other => {
                    row.start + before.partition_point(|id| id < other)..end
                }
                _ => end - usize::from(before.last() == Some(other))..end,
            }
        })
    }

    /// For each (node, other), whether `other` is in the node's row.
    #[inline]
    pub fn are_edges<'a>(
        &'a mut self,
        rows: CsrView<'a>,
        pairs: impl Iterator<Item = (NodeId, NodeId)>,
    ) -> impl Iterator<Item = bool> {
        let neighbors = rows.neighbors;
        let searches = pairs.map(|(node, other)| (rows.of(node), other));
        self.narrow(neighbors, searches).iter().map(|(window, other)| {
            let len = window.len() as u32;
            match neighbors[window.start..].first_chunk::<WINDOW>() {
                // A fixed length, masked, compiles to a few vector comparisons.
                Some(ids) => (0..WINDOW)
                    .fold(false, |found, at| found | ((ids[at] == *other) & ((at as u32) < len))),
                None => neighbors[window.clone()].contains(other),
            }
        })
    }
}
