//! Adds each sampled edge's reverse, and merges repeats.

use graphfeed_kernels::counting_sort;

use super::sample::SampledEdges;
use crate::{Buffer, LocalEdges, LocalId, Result, subgraph::edges::check_edge_count};

/// Where a relation of a bidirectional batch gets its reverse edges from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reverse {
    /// Nowhere: it stays as it was drawn.
    None,
    /// From the relation of this index, which may be itself.
    From(usize),
    /// From this relation, whose result it repeats edge for edge, led the other way.
    CopyOf(usize),
}

impl Reverse {
    /// `rows` counts the sources and the destinations of the relation `index`.
    pub(super) fn apply(
        self,
        drawn: &[SampledEdges],
        index: usize,
        [sources, destinations]: [usize; 2],
    ) -> Result<SampledEdges> {
        Ok(match self {
            Self::None => drawn[index].clone(),
            Self::From(other) => {
                let edges = merged(&drawn[index], &drawn[other], [sources, destinations])?;
                SampledEdges::whole(edges, false)
            }
            Self::CopyOf(other) => {
                let edges = merged(&drawn[other], &drawn[index], [destinations, sources])?;
                SampledEdges::whole(edges, true)
            }
        })
    }
}

/// Sorted by destination and then source. An edge that was drawn in its own direction keeps its id.
fn merged(
    forward: &SampledEdges,
    backward: &SampledEdges,
    [source_rows, destination_rows]: [usize; 2],
) -> Result<LocalEdges> {
    let (own, other) = (forward.count(), backward.count());
    check_edge_count(own + other)?;
    let (ahead, back) = (forward.ends(|row| row), backward.ends(|row| row));
    let (sources, destinations) =
        (joined(&ahead[..own], &back[other..]), joined(&ahead[own..], &back[..other]));
    let ids = joined(&forward.ids().unwrap_or_default(), &backward.ids().unwrap_or_default());

    let by_source = order_by(&sources, source_rows).1;
    let keys = Buffer::from_exact(by_source.iter().map(|&edge| destinations[edge as usize]));
    let (mut offsets, order) = order_by(&keys, destination_rows);
    let (mut kept, mut kept_ids) = (Buffer::stale(own + other), Buffer::stale(own + other));
    let (mut start, mut count) = (0, 0);
    for end in &mut offsets[1..] {
        let mut last = None;
        for edge in order[start..*end as usize].iter().map(|&at| by_source[at as usize] as usize) {
            (kept[count], kept_ids[count]) = (LocalId(sources[edge]), ids[edge]);
            count += usize::from(last.replace(sources[edge]) != Some(sources[edge]));
        }
        start = std::mem::replace(end, count as u32) as usize;
    }
    kept.truncate(count);
    kept_ids.truncate(count);
    LocalEdges::trusted(offsets, kept, source_rows).with_ids(kept_ids)
}

fn joined<T: bytemuck::Pod>(first: &[T], second: &[T]) -> Buffer<T> {
    let mut both = Buffer::stale(first.len() + second.len());
    both[..first.len()].copy_from_slice(first);
    both[first.len()..].copy_from_slice(second);
    both
}

/// Where each key's group starts, and the indices in a stable order of their keys.
fn order_by(keys: &[u32], groups: usize) -> (Buffer<u32>, Buffer<u32>) {
    let (mut offsets, mut order) = (Buffer::filled(groups + 1, 0), Buffer::stale(keys.len()));
    counting_sort(keys, &mut offsets, &mut order);
    (offsets, order)
}
