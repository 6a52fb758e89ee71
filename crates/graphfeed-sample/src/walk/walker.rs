use std::ops::Range;

use bytemuck::Pod;
use graphfeed_graph::{Graph, NodeId, random};
use ndarray::Array2;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{
    check_starts, metapath_types,
    node2vec::{Bias, BiasScratch},
};
use crate::{
    Result,
    error::ensure,
    shared::{forward::Forward, hop::Hop, tables::zeroed_table},
};

const MOST_STEPS: usize = 1 << 24;
const MOST_PER_NODE: usize = 1 << 24;
/// Enough walkers to keep memory busy, and few enough that their cache lines stay in the first level.
const PLAIN_GROUP: usize = 128;
/// Rejection thins a group out round by round, so it starts with more.
const BIASED_GROUP: usize = 512;
/// Steps are held back until they fill a cache line of each walk's row.
const HELD_STEPS: usize = 16;

/// What walks to make. This is the `[walk]` table of a config.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct WalkOptions {
    /// The steps of a walk, which has one node more.
    pub length: usize,
    /// The walks from each start.
    pub per_node: usize,
    /// node2vec's return parameter: the step back has weight `1 / p`.
    pub p: f64,
    /// node2vec's in-out parameter: a node that the previous one has no edge to has weight `1 / q`.
    pub q: f64,
    /// Steps in proportion to the edges' weights. A weight of 0 is never taken.
    pub weighted: bool,
    /// The node type that each step leads to, repeated as needed. If empty, any type.
    pub metapath: Vec<String>,
}

impl Default for WalkOptions {
    fn default() -> Self {
        Self { length: 80, per_node: 1, p: 1.0, q: 1.0, weighted: false, metapath: Vec::new() }
    }
}

/// Makes walks of a fixed length: uniform, weighted or node2vec's, freely or along a metapath.
///
/// ```
/// # use graphfeed_graph::{Edges, GraphBuilder, NodeId};
/// # use graphfeed_sample::{NO_NODE, WalkOptions, Walker};
/// let graph = GraphBuilder::plain(2, Edges::from_pairs([(0, 1)]))?.build();
/// let walker = Walker::new(&graph, &WalkOptions { length: 2, ..WalkOptions::default() })?;
/// let walks = walker.walks(&[NodeId(0)], 7)?;
/// assert_eq!(walks, ndarray::array![[NodeId(0), NodeId(1), NO_NODE]]);
/// # Ok::<(), graphfeed_sample::Error>(())
/// ```
#[derive(Clone)]
pub struct Walker {
    graph: Graph,
    hops: Vec<Hop>,
    bias: Option<Bias>,
    width: usize,
    per_node: usize,
    usual_starts: Range<u32>,
}

#[derive(Default)]
struct Group {
    previous: Vec<NodeId>,
    current: Vec<NodeId>,
    /// The latest steps, one after another.
    held: Vec<NodeId>,
    positions: Vec<usize>,
    bias: BiasScratch,
}

impl Walker {
    /// Checks the options, and prepares the graph's out-edges.
    pub fn new(graph: &Graph, options: &WalkOptions) -> Result<Self> {
        Self::over(&Forward::new(graph), options)
    }

    pub(crate) fn over(forward: &Forward, options: &WalkOptions) -> Result<Self> {
        let &WalkOptions { length, per_node, p, q, weighted, ref metapath } = options;
        ensure!(
            length <= MOST_STEPS,
            "the walk length is {length}, but must be at most {MOST_STEPS}"
        );
        ensure!(
            (1..=MOST_PER_NODE).contains(&per_node),
            "`per_node` is {per_node}, but must be 1 to {MOST_PER_NODE}"
        );
        let graph = forward.graph().clone();
        let types = metapath_types(forward, metapath, length > metapath.len())?;
        let hops = match types.is_empty() {
            true => vec![forward.hop(None, weighted)?],
            false => {
                types.iter().map(|&to| forward.hop(Some(to), weighted)).collect::<Result<_>>()?
            }
        };
        let usual_starts = match types.last() {
            Some(&last) if forward.connects(last, types[0]) => forward.ids_of(last),
            _ => 0..graph.nodes() as u32,
        };
        let bias = Bias::new(&graph, p, q, weighted)?;
        Ok(Self { graph, hops, bias, width: length + 1, per_node, usual_starts })
    }

    /// The nodes in a walk: its start, and one for each step.
    pub fn width(&self) -> usize {
        self.width
    }

    /// Every node; or, for a metapath that can repeat, every node of its last type.
    pub fn all_starts(&self) -> Vec<NodeId> {
        self.usual_starts.clone().map(NodeId).collect()
    }

    /// How many walks these starts give.
    pub fn count(&self, starts: &[NodeId]) -> usize {
        starts.len().saturating_mul(self.per_node)
    }

    /// One walk from each start in order, then a second from each, and so on; made in parallel.
    ///
    /// After a dead end, a row holds [`NO_NODE`](crate::NO_NODE).
    pub fn walks(&self, starts: &[NodeId], seed: u64) -> Result<Array2<NodeId>> {
        check_starts(&self.graph, starts.iter().copied())?;
        self.walks_as(starts, seed, |node| node)
    }

    /// Fills `out` with the rows of [`walks`](Self::walks) from `first` on, on the caller's thread.
    ///
    /// With this, a prefetcher's workers stream any number of walks through small buffers.
    pub fn fill(
        &self,
        starts: &[NodeId],
        seed: u64,
        first: usize,
        out: &mut [NodeId],
    ) -> Result<()> {
        let (rows, count) = (out.len() / self.width, self.count(starts));
        let fits = out.len().is_multiple_of(self.width) && first <= count && rows <= count - first;
        ensure!(fits, "{} nodes from row {first} are not whole rows of {count} walks", out.len());
        check_starts(&self.graph, (first..first + rows).map(|row| starts[row % starts.len()]))?;
        let mut group = Group::default();
        for (index, out) in out.chunks_mut(self.group_size() * self.width).enumerate() {
            self.walk_group(
                &mut group,
                starts,
                seed,
                first + index * self.group_size(),
                out,
                |node| node,
            );
        }
        Ok(())
    }

    /// As [`walks`](Self::walks), for starts that are known to be nodes or [`NO_NODE`](crate::NO_NODE).
    pub(crate) fn walks_as<T: Pod + Send>(
        &self,
        starts: &[NodeId],
        seed: u64,
        convert: impl Fn(NodeId) -> T + Sync,
    ) -> Result<Array2<T>> {
        zeroed_table(self.count(starts), self.width, |table| {
            let groups = table.par_chunks_mut(self.group_size() * self.width).enumerate();
            groups.for_each_init(Group::default, |group, (index, out)| {
                self.walk_group(group, starts, seed, index * self.group_size(), out, &convert);
            });
        })
    }

    fn group_size(&self) -> usize {
        if self.bias.is_some() { BIASED_GROUP } else { PLAIN_GROUP }
    }

    fn walk_group<T>(
        &self,
        group: &mut Group,
        starts: &[NodeId],
        seed: u64,
        first: usize,
        out: &mut [T],
        convert: impl Fn(NodeId) -> T,
    ) {
        let Group { previous, current, held, positions, bias: bias_scratch } = group;
        current.clear();
        current
            .extend((first..first + out.len() / self.width).map(|row| starts[row % starts.len()]));
        let mut record = |column: usize, nodes: &[NodeId]| {
            held.extend_from_slice(nodes);
            let steps = column % HELD_STEPS + 1;
            if steps == HELD_STEPS || column + 1 == self.width {
                write_rows(held, &mut out[column + 1 - steps..], (steps, self.width), &convert);
                held.clear();
            }
        };
        record(0, current);
        let walks_key = random::key(seed, "walks", &[]);
        for (column, hop) in (1..self.width).zip(self.hops.iter().cycle()) {
            let key = random::value_at(walks_key, column as u64);
            match &self.bias {
                Some(bias) if column > 1 => {
                    bias.step(hop, previous, current, (key, first), bias_scratch)
                }
                _ => {
                    if self.bias.is_some() {
                        previous.clone_from(current);
                    }
                    hop.step(
                        current,
                        move |lane| random::value_at(key, first.wrapping_add(lane) as u64),
                        positions,
                    );
                }
            }
            record(column, current);
        }
    }
}

/// Turns `steps` lists of nodes, one node for each walk, into the first cells of rows `width` apart.
#[inline(never)]
fn write_rows<T>(
    held: &[NodeId],
    out: &mut [T],
    (steps, width): (usize, usize),
    convert: impl Fn(NodeId) -> T,
) {
    let walks = held.len() / steps;
    for (walk, row) in out.chunks_mut(width).enumerate() {
        for (step, cell) in row[..steps].iter_mut().enumerate() {
            *cell = convert(held[step.wrapping_mul(walks).wrapping_add(walk)]);
        }
    }
}
