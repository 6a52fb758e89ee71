use std::collections::HashMap;

use graphfeed_graph::{Graph, NodeId, NodeType, memory, random};
use rayon::prelude::*;

use super::{check_starts, metapath_types};
use crate::{
    NO_NODE, Result,
    error::ensure,
    shared::{
        forward::Forward,
        hop::{Hop, fraction},
    },
};

const GROUP: usize = 128;
/// A trace's length is a `u32`, and a seed's last trace can double its total.
const MOST_TOTAL_LENGTH: usize = i32::MAX as usize;
/// A seed gives up after this many first steps in a row that end half way, or its total if larger.
const LEAST_ATTEMPTS: usize = 256;

/// What one step of a trace is.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Stride {
    /// One edge, to a node of any type.
    #[default]
    OneHop,
    /// Two edges, ending at the seed's type. On a bipartite graph, only the seed's side is recorded.
    TwoHops,
    /// One edge to each of these node types in turn. Only the last node is recorded.
    Metapath(Vec<String>),
}

/// Finishes a seed early, once `nodes` nodes have each been visited `visits` times.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Frequent {
    /// How many nodes.
    pub nodes: usize,
    /// How many visits to each.
    pub visits: usize,
}

/// What walks with restart to make.
#[derive(Clone, Debug, PartialEq)]
pub struct RestartOptions {
    /// The chance that a trace ends after each step.
    pub probability: f64,
    /// A seed is finished when its traces have this many nodes. No single trace is longer.
    pub total_length: usize,
    /// Another way for a seed to finish. Either way, the current trace completes.
    pub frequent: Option<Frequent>,
    /// What one step is.
    pub stride: Stride,
    /// Steps in proportion to the edges' weights.
    pub weighted: bool,
}

impl Default for RestartOptions {
    fn default() -> Self {
        Self {
            probability: 0.5,
            total_length: 100,
            frequent: None,
            stride: Stride::OneHop,
            weighted: false,
        }
    }
}

/// Each seed's traces, flat. A trace leaves out its start, and has at least one node.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Traces<Id = NodeId> {
    /// For each seed, how many traces it has.
    pub counts: Vec<u32>,
    /// For each trace, how many nodes it has.
    pub lengths: Vec<u32>,
    /// All traces, end to end.
    pub nodes: Vec<Id>,
}

/// Makes walks that keep returning to their seed. Its work per seed does not grow with the graph.
#[derive(Clone)]
pub struct RestartWalker {
    graph: Graph,
    /// For seeds of each type, the hops of one step.
    strides: Vec<Vec<Hop>>,
    options: RestartOptions,
}

/// One seed's progress.
#[derive(Default)]
pub(crate) struct Visits {
    pub nodes: Vec<NodeId>,
    lengths: Vec<u32>,
    trace_start: usize,
    false_starts: usize,
    counts: HashMap<NodeId, usize>,
    frequent: usize,
}

impl RestartWalker {
    /// Checks the options, and prepares the graph's out-edges.
    pub fn new(graph: &Graph, options: &RestartOptions) -> Result<Self> {
        Self::over(&Forward::new(graph), options)
    }

    pub(crate) fn over(forward: &Forward, options: &RestartOptions) -> Result<Self> {
        let &RestartOptions { probability, total_length, frequent, weighted, .. } = options;
        ensure!(
            (0.0..=1.0).contains(&probability),
            "the restart probability is {probability}, but must be 0 to 1"
        );
        ensure!(
            (1..=MOST_TOTAL_LENGTH).contains(&total_length),
            "the total length of the traces is {total_length}, but must be 1 to {MOST_TOTAL_LENGTH}"
        );
        let can_stop = frequent.is_none_or(|Frequent { nodes, visits }| nodes > 0 && visits > 0);
        ensure!(can_stop, "stopping at frequent nodes needs at least 1 node and 1 visit");
        let path = match &options.stride {
            Stride::Metapath(names) => {
                ensure!(!names.is_empty(), "the metapath of a step needs at least one node type");
                metapath_types(forward, names, true)?
            }
            _ => Vec::new(),
        };
        let stride_from = |own: usize| {
            let types = match options.stride {
                Stride::OneHop => vec![None],
                Stride::TwoHops => vec![None, Some(NodeType(own))],
                Stride::Metapath(_) => path.iter().copied().map(Some).collect(),
            };
            types.into_iter().map(|to| forward.hop(to, weighted)).collect()
        };
        let graph = forward.graph().clone();
        let strides = (0..graph.node_sets().len()).map(stride_from).collect::<Result<_>>()?;
        Ok(Self { graph, strides, options: options.clone() })
    }

    /// The traces of each of `starts`, made in parallel. A start without out-edges has none.
    pub fn traces(&self, starts: &[NodeId], seed: u64) -> Result<Traces> {
        check_starts(&self.graph, starts.iter().copied())?;
        self.traces_as(starts, seed, |node| node)
    }

    /// As [`traces`](Self::traces), for starts that are known to be nodes or [`NO_NODE`].
    pub(crate) fn traces_as<T: Copy + Default + Send + Sync>(
        &self,
        starts: &[NodeId],
        seed: u64,
        convert: impl Fn(NodeId) -> T + Sync,
    ) -> Result<Traces<T>> {
        self.check_room(starts.len())?;
        let key = random::key(seed, "restart", &[]);
        let group_traces = |lanes: &mut Vec<Visits>, (index, starts): (usize, &[NodeId])| {
            let mut traces = Traces::default();
            self.visit(starts, (key, index * GROUP), lanes, |visits| {
                traces.counts.push(visits.lengths.len() as u32);
                traces.lengths.extend_from_slice(&visits.lengths);
                traces.nodes.extend(visits.nodes.iter().map(|&node| convert(node)));
            });
            traces
        };
        let groups: Vec<Traces<T>> =
            starts.par_chunks(GROUP).enumerate().map_init(Vec::new, group_traces).collect();
        fn joined<G, T: Copy>(groups: &[G], part: impl Fn(&G) -> &[T]) -> Vec<T> {
            groups.iter().map(part).collect::<Vec<_>>().concat()
        }
        Ok(Traces {
            counts: joined(&groups, |group| &group.counts),
            lengths: joined(&groups, |group| &group.lengths),
            nodes: joined(&groups, |group| &group.nodes),
        })
    }

    /// Refuses at once what would otherwise run until memory is full. No page is touched.
    pub(crate) fn check_room(&self, starts: usize) -> Result<()> {
        Ok(memory::try_zeroed::<[u32; 4]>(starts.saturating_mul(self.options.total_length))
            .map(drop)?)
    }

    /// Walks from starts that are numbered from `first`, and hands each one's visits to `take`.
    pub(crate) fn visit(
        &self,
        starts: &[NodeId],
        (key, mut first): (u64, usize),
        lanes: &mut Vec<Visits>,
        mut take: impl FnMut(&mut Visits),
    ) {
        let sets = self.graph.node_sets();
        let type_of = |node: &NodeId| match self.options.stride {
            Stride::TwoHops => sets.iter().rposition(|set| set.offset() <= node.index()),
            _ => Some(0),
        };
        let same_strides = starts.chunk_by(|a, b| type_of(a) == type_of(b));
        for starts in same_strides.flat_map(|starts| starts.chunks(GROUP)) {
            let hops = type_of(&starts[0]).and_then(|own| self.strides.get(own));
            lanes.resize_with(lanes.len().max(starts.len()), Visits::default);
            let lanes = &mut lanes[..starts.len()];
            lanes.iter_mut().for_each(Visits::clear);
            if let Some(hops) = hops {
                self.walk_group(hops, starts, (key, first), lanes);
            }
            lanes.iter_mut().for_each(&mut take);
            first += starts.len();
        }
    }

    fn walk_group(
        &self,
        hops: &[Hop],
        starts: &[NodeId],
        (key, first): (u64, usize),
        lanes: &mut [Visits],
    ) {
        let has_edges = |&lane: &usize| {
            let row = hops[0].rows().of(starts[lane]);
            hops[0].mass(row.start, &row) > 0.0
        };
        let mut active: Vec<_> = (0..starts.len()).filter(has_edges).collect();
        let mut current: Vec<_> = active.iter().map(|&lane| starts[lane]).collect();
        let (mut positions, mut draws) = (Vec::new(), 0);
        let mut next_draw = || {
            draws += 1;
            let key = random::value_at(key, draws);
            move |lane: usize| random::value_at(key, (first + lane) as u64)
        };
        while !active.is_empty() {
            for hop in hops {
                let random = next_draw();
                hop.step(&mut current, |index| random(active[index]), &mut positions);
            }
            let (random, mut kept) = (next_draw(), 0);
            for index in 0..active.len() {
                let (lane, node) = (active[index], current[index]);
                let restarts = fraction(random(lane)) < self.options.probability;
                let visits = &mut lanes[lane];
                let trace_ended = visits.record(node, restarts, &self.options);
                active[kept] = lane;
                current[kept] = std::hint::select_unpredictable(trace_ended, starts[lane], node);
                kept += usize::from(!(trace_ended & visits.is_finished(&self.options)));
            }
            active.truncate(kept);
            current.truncate(kept);
        }
    }
}

impl Visits {
    fn clear(&mut self) {
        self.nodes.clear();
        self.lengths.clear();
        self.counts.clear();
        (self.trace_start, self.false_starts, self.frequent) = (0, 0, 0);
    }

    /// Notes a step to `node`, and tells whether the trace has ended.
    #[inline]
    fn record(&mut self, node: NodeId, restarts: bool, options: &RestartOptions) -> bool {
        if node != NO_NODE {
            self.nodes.push(node);
            if let Some(Frequent { visits, .. }) = options.frequent {
                let count = self.counts.entry(node).or_default();
                *count += 1;
                self.frequent += usize::from(*count == visits);
            }
        }
        let length = self.nodes.len() - self.trace_start;
        let ended = restarts | (node == NO_NODE) | (length == options.total_length);
        // Pushed and taken back, because a restart is a coin toss that a branch would mispredict.
        self.lengths.push(length as u32);
        self.lengths.truncate(self.lengths.len() - usize::from(!ended | (length == 0)));
        self.trace_start += length * usize::from(ended);
        self.false_starts = if length == 0 { self.false_starts + 1 } else { 0 };
        ended
    }

    #[inline]
    fn is_finished(&self, options: &RestartOptions) -> bool {
        (self.nodes.len() >= options.total_length)
            | options.frequent.is_some_and(|frequent| self.frequent >= frequent.nodes)
            | (self.false_starts >= options.total_length.max(LEAST_ATTEMPTS))
    }
}
