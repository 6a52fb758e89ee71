use graphfeed_graph::{Graph, NodeSet};
use rayon::prelude::*;

use crate::{Error, NO_ID, Result};

/// Translates between users' ids and the numbers from 0 that stand for them inside.
pub(super) struct Ids {
    kind: &'static str,
    count: usize,
    /// Each number's id; empty if the numbers are the ids.
    own: Vec<i64>,
    /// (id, number), ascending.
    sorted: Vec<(i64, usize)>,
}

impl Ids {
    /// Uses `own` if it tells all `count` apart from each other and from [`NO_ID`].
    pub fn new(kind: &'static str, count: usize, own: Option<Vec<i64>>) -> Self {
        let own = own.unwrap_or_default();
        let mut sorted: Vec<_> = own.iter().copied().zip(0..).collect();
        sorted.par_sort_unstable();
        let usable = sorted.is_sorted_by(|a, b| a.0 < b.0) && !own.contains(&NO_ID);
        let (own, sorted) = if usable { (own, sorted) } else { Default::default() };
        Self { kind, count, own, sorted }
    }

    pub fn of_nodes(graph: &Graph) -> Self {
        let own: Option<Vec<_>> = graph.node_sets().iter().map(integer_names).collect();
        Self::new("node", graph.nodes(), own.map(|own| own.concat()))
    }

    #[inline]
    pub fn id(&self, number: usize) -> i64 {
        self.own.get(number).copied().unwrap_or(number as i64)
    }

    /// `None` for [`NO_ID`].
    #[inline]
    pub fn find(&self, id: i64) -> Result<Option<usize>> {
        let number = match self.sorted.first() {
            None => usize::try_from(id).ok().filter(|&number| number < self.count),
            // Most files number without gaps, and then the first guess is right.
            Some(lowest) => match self.sorted.get(id.wrapping_sub(lowest.0) as usize) {
                Some(&(guess, number)) if guess == id => Some(number),
                _ => self
                    .sorted
                    .binary_search_by_key(&id, |entry| entry.0)
                    .ok()
                    .map(|at| self.sorted[at].1),
            },
        };
        if number.is_none() && id != NO_ID { Err(self.unknown(id)) } else { Ok(number) }
    }

    #[cold]
    pub fn unknown(&self, id: i64) -> Error {
        Error::Invalid(format!("there is no {} with the id {id}", self.kind))
    }
}

fn integer_names(set: &NodeSet) -> Option<&[i64]> {
    if set.count() == 0 { Some(&[]) } else { set.names()?.as_integers() }
}
