//! PinSAGE's sampler: a node's neighbours are the nodes that short walks from it visit most.

use std::{cmp::Reverse, iter::repeat_n};

use graphfeed_graph::{
    Csr, Graph, NodeId, NodeType,
    random::{self, Rng},
};
use rand::Rng as _;
use rayon::prelude::*;

use crate::{
    Error, LocalEdges, LocalId, RestartOptions, RestartWalker, Result, Sampler, Scratch, Seeds,
    Stride, Subgraph, error::ensure, shared::forward::Forward, subgraph::edges::check_edge_count,
};

const NODES_PER_TASK: usize = 1024;

/// Samples the most visited nodes as neighbours, with visit counts as weights and ties broken by id.
///
/// Batches hold only the node type that the walks start and end at. So for a typed graph, give the
/// loader a plain graph of that type's nodes: its edges are not read. A node can be its own neighbour.
pub struct PinSageSampler {
    walker: RestartWalker,
    fanouts: Vec<usize>,
    /// The typed ids of the nodes that batches hold.
    side: std::ops::Range<u32>,
    description: String,
}

/// For some nodes, end to end, the nodes that their walks visit most.
struct MostVisited {
    offsets: Vec<u32>,
    rows: Vec<u32>,
    visits: Vec<f32>,
}

impl PinSageSampler {
    /// Walks on `graph` from nodes of `node_type`. Fan-outs are listed from the seeds outward.
    pub fn new(
        graph: &Graph,
        node_type: NodeType,
        fanouts: impl IntoIterator<Item = usize>,
        walks: &RestartOptions,
    ) -> Result<Self> {
        let (forward, fanouts) = (Forward::new(graph), Vec::from_iter(fanouts));
        ensure!(!fanouts.is_empty(), "PinSAGE needs at least one fan-out");
        let types = graph.node_sets().len();
        ensure!(node_type.0 < types, Error::UnknownNodeType(node_type));
        let name = graph.node_set(node_type).name();
        let there_and_back =
            |via| forward.connects(node_type, via) && forward.connects(via, node_type);
        let comes_back = match &walks.stride {
            Stride::OneHop => types == 1,
            Stride::TwoHops => (0..types).map(NodeType).any(there_and_back),
            Stride::Metapath(path) => path.last().is_some_and(|last| last == name),
        };
        ensure!(
            comes_back,
            "PinSAGE's steps must lead from `{name}` back to `{name}`, but {:?} does not",
            walks.stride
        );
        let walker = RestartWalker::over(&forward, walks)?;
        walker.check_room(128)?;
        let description =
            format!("PinSAGE {fanouts:?} {walks:?} from `{name}` of {:x}", graph.fingerprint());
        Ok(Self { walker, fanouts, side: forward.ids_of(node_type), description })
    }

    /// One draw of every node's neighbours at the largest fan-out, with an edge for each visit.
    ///
    /// A model that was trained on this sampler's batches is evaluated on these edges, not the graph's.
    pub fn neighborhoods(&self, seed: u64) -> Result<Csr> {
        let (count, fanout) = (self.side.len(), self.fanouts.iter().copied().max().unwrap_or(0));
        self.walker.check_room(count)?;
        let nodes: Vec<_> = (0..count as u32).map(NodeId).collect();
        let piece = |(index, nodes): (usize, &[NodeId])| {
            let key = random::key(seed, "neighbourhoods", &[index as u64]);
            let MostVisited { offsets, rows, visits } = self.most_visited(nodes, fanout, key)?;
            let (mut degrees, mut sources) = (Vec::new(), Vec::new());
            for &[first, end] in offsets.array_windows() {
                let start = sources.len();
                for at in first as usize..end as usize {
                    sources.extend(repeat_n(NodeId(rows[at]), visits[at] as usize));
                }
                sources[start..].sort_unstable();
                degrees.push((sources.len() - start) as u64);
            }
            Ok((degrees, sources))
        };
        let pieces = nodes.par_chunks(NODES_PER_TASK).enumerate().map(piece);
        let (degrees, sources): (Vec<_>, Vec<_>) = pieces.collect::<Result<_>>()?;
        let mut offsets = vec![0];
        for degree in degrees.concat() {
            offsets.push(offsets[offsets.len() - 1] + degree);
        }
        Ok(Csr::new(offsets.into(), sources.concat().into(), count)?)
    }

    /// The `fanout` most visited nodes of each of `nodes`.
    fn most_visited(&self, nodes: &[NodeId], fanout: usize, key: u64) -> Result<MostVisited> {
        let starts: Vec<_> = nodes.iter().map(|node| NodeId(self.side.start + node.0)).collect();
        let (mut offsets, mut rows, mut counts, mut ranking) =
            (vec![0], Vec::new(), Vec::new(), Vec::new());
        self.walker.visit(&starts, (key, 0), &mut Vec::new(), |visits| {
            visits.nodes.sort_unstable();
            // One integer sorts faster than a pair: most visits first, then the lowest id.
            let rank =
                |copies: &[NodeId]| Reverse((copies.len() as u64) << 32 | u64::from(!copies[0].0));
            ranking.clear();
            ranking.extend(visits.nodes.chunk_by(NodeId::eq).map(rank));
            if fanout < ranking.len() {
                ranking.select_nth_unstable(fanout);
                ranking.truncate(fanout);
            }
            ranking.sort_unstable();
            rows.extend(ranking.iter().map(|rank| !(rank.0 as u32) - self.side.start));
            counts.extend(ranking.iter().map(|rank| (rank.0 >> 32) as f32));
            offsets.push(rows.len() as u32);
        });
        check_edge_count(rows.len())?;
        Ok(MostVisited { offsets, rows, visits: counts })
    }
}

impl Sampler for PinSageSampler {
    fn sample(
        &self,
        graph: &Graph,
        seeds: Seeds,
        rng: &mut Rng,
        scratch: &mut Scratch,
    ) -> Result<Subgraph> {
        let fits = graph.plain().is_ok() && graph.nodes() == self.side.len();
        ensure!(
            fits,
            "this PinSAGE sampler needs a plain graph of the {} nodes it walks from",
            self.side.len()
        );
        ensure!(
            !matches!(seeds, Seeds::Set(_)),
            "PinSAGE's walks can neither avoid hidden edges nor heed query times"
        );
        scratch.restart(graph);
        let numbering = &mut scratch.numberings[0];
        numbering.insert_distinct("seed", seeds.nodes()?)?;
        let mut layers = Vec::new();
        for &fanout in &self.fanouts {
            let MostVisited { offsets, mut rows, visits } =
                self.most_visited(numbering.nodes(), fanout, rng.next_u64())?;
            numbering.insert(&mut rows);
            let sources: Vec<LocalId> = bytemuck::cast_vec(rows);
            let edges =
                LocalEdges::trusted(offsets.into(), sources.into(), numbering.nodes().len());
            layers.insert(0, edges.with_weights(visits.into())?);
        }
        Ok(Subgraph::layered(numbering.nodes(), layers))
    }

    fn describe(&self) -> String {
        self.description.clone()
    }
}
