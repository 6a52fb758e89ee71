//! Cluster-GCN's sampler: a batch is a few parts of a partition, with every edge between them.
//!
//! Each part's inner edges are kept ready in the part's own numbering, so they are only copied.
//! Just the cut edges, which lead to other parts, are tested against the batch.

use graphfeed_graph::{
    Csr, Graph, NodeId, Partition, Relation, memory,
    random::{self, Rng},
};
use rayon::prelude::*;

use crate::{
    Buffer, LocalEdges, LocalId, Result, Sampler, Scratch, Seeds, Subgraph, error::ensure,
    sampler::MadeFor, subgraph::edges::check_edge_count,
};

/// Joins parts of a [`Partition`] into batches. Its units are parts, so a loader's batch size is
/// the number of parts in a batch.
///
/// It holds a second copy of a plain graph's edges, ordered by part. A typed graph's parts mix the
/// types, and its batches are read from the graph itself.
///
/// ```
/// # use graphfeed_graph::{Edges, GraphBuilder, NodeId, Partition, random};
/// # use graphfeed_sample::{ClusterSampler, Sampler, Scratch, Seeds};
/// let ring = GraphBuilder::plain(6, Edges::from_pairs((0..6).map(|v| (v, (v + 1) % 6))))?.build();
/// let (rng, scratch) = (&mut random::stream(0, "example", &[]), &mut Scratch::default());
/// let sampler = ClusterSampler::new(&ring, Partition::from_assignment([0, 0, 1, 1, 2, 2])?)?;
/// let subgraph = sampler.sample(&ring, Seeds::Units(&[0, 1]), rng, scratch)?;
/// assert_eq!(subgraph.nodes(), [0, 1, 2, 3].map(NodeId));
/// assert_eq!(subgraph.edge_count(), 3); // with the one between the two parts
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct ClusterSampler {
    graph: MadeFor,
    partition: Partition,
    /// Empty for a typed graph.
    parts: Vec<PartEdges>,
}

/// The edges into one part's members.
struct PartEdges {
    /// For each member, where its inner and its cut edges end.
    ends: Vec<(u32, u32)>,
    /// Sources in this part, numbered within it.
    inner: Vec<u32>,
    /// Sources in other parts, by their place in the partition's order.
    cut: Vec<NodeId>,
}

impl PartEdges {
    fn new(csr: &Csr, members: &[NodeId], first_place: u32, places: &[u32]) -> Result<Self> {
        let edges = members.iter().map(|&node| csr.degree(node)).sum();
        check_edge_count(edges)?;
        let (mut inner, mut cut) = (vec![0; edges + 1], vec![NodeId(0); edges + 1]);
        let (mut inner_len, mut cut_len) = (0, 0);
        let split_row = |&node: &NodeId| {
            for source in csr.neighbors(node) {
                let place = places[source.index()];
                let within = place.wrapping_sub(first_place);
                let is_inner = (within as usize) < members.len();
                (inner[inner_len], cut[cut_len]) = (within, NodeId(place));
                inner_len += usize::from(is_inner);
                cut_len += usize::from(!is_inner);
            }
            (inner_len as u32, cut_len as u32)
        };
        let ends = members.iter().map(split_row).collect();
        Ok(Self { ends, inner: inner[..inner_len].to_vec(), cut: cut[..cut_len].to_vec() })
    }
}

impl ClusterSampler {
    /// In a typed graph's partition, a node's id is its type's offset plus its row.
    pub fn new(graph: &Graph, partition: Partition) -> Result<Self> {
        let (covered, nodes) = (partition.nodes(), graph.nodes());
        ensure!(
            covered == nodes,
            "the partition covers {covered} nodes, but the graph has {nodes}"
        );
        let Ok(csr) = graph.plain().map(Relation::incoming) else {
            return Ok(Self { graph: MadeFor::new(graph), partition, parts: Vec::new() });
        };
        let mut places = memory::zeroed(nodes);
        (0..).zip(partition.order()).for_each(|(place, node)| places[node.index()] = place);
        let lay_out =
            |part| PartEdges::new(csr, partition.members(part), partition.bounds()[part], &places);
        let parts = (0..partition.parts()).into_par_iter().map(lay_out).collect::<Result<_>>()?;
        Ok(Self { graph: MadeFor::new(graph), partition, parts })
    }

    /// The partition that the batches are made from.
    pub fn partition(&self) -> &Partition {
        &self.partition
    }

    /// The members at `places`, type by type.
    fn by_type(&self, graph: &Graph, places: &[NodeId]) -> Vec<Buffer<NodeId>> {
        let (sets, order) = (graph.node_sets(), self.partition.order());
        let mut nodes = vec![Vec::new(); sets.len()];
        for id in places.iter().map(|place| order[place.index()].index()) {
            let of = sets.partition_point(|set| set.offset() <= id) - 1;
            nodes[of].push(NodeId((id - sets[of].offset()) as u32));
        }
        nodes.into_iter().map(Buffer::from).collect()
    }
}

impl Sampler for ClusterSampler {
    fn sample(
        &self,
        graph: &Graph,
        seeds: Seeds,
        _: &mut Rng,
        scratch: &mut Scratch,
    ) -> Result<Subgraph> {
        self.graph.check(graph)?;
        let (chosen, bounds) = (seeds.units()?, self.partition.bounds());
        let mut places = Vec::new();
        for &part in chosen {
            let part = NodeId::checked(part, self.partition.parts(), || "a part".into())?.index();
            places.extend((bounds[part]..bounds[part + 1]).map(NodeId));
        }
        if self.parts.is_empty() {
            return scratch.induced(graph, self.by_type(graph, &places));
        }
        let parts = || chosen.iter().map(|&part| &self.parts[part as usize]);
        scratch.restart(graph);
        let Scratch { numberings, members, positions: hits, .. } = scratch;
        let numbering = &mut numberings[0];
        ensure!(numbering.insert_distinct("member", &places).is_ok(), "a batch names a part twice");

        let hit_ends: Vec<usize> = members.with(self.partition.nodes(), &places, |members| {
            let scan = |count: &mut usize, part: &PartEdges| {
                *count = members.filter(&part.cut, 0, hits, *count);
                Some(*count)
            };
            parts().scan(0, scan).collect()
        });
        let edges =
            parts().map(|part| part.inner.len()).sum::<usize>() + hit_ends.last().unwrap_or(&0);
        check_edge_count(edges)?;

        let (mut offsets, mut sources) =
            (Buffer::filled(places.len() + 1, 0), Buffer::stale(edges));
        let (row_ends, out) = (&mut offsets[1..], &mut *sources);
        let (mut row, mut written, mut hit) = (0, 0, 0);
        for (part, &last_hit) in parts().zip(&hit_ends) {
            let (first_row, mut copied) = (row as u32, 0);
            for (member, &(inner_end, cut_end)) in part.ends.iter().enumerate() {
                let has_hit = |hit: usize| hit < last_hit && hits[hit] < u64::from(cut_end);
                // Rows without a cut edge in the batch pile up, and are copied in one run.
                if has_hit(hit) || member + 1 == part.ends.len() {
                    let run = &part.inner[copied..inner_end as usize];
                    for (slot, &source) in out[written..].iter_mut().zip(run) {
                        *slot = LocalId(source.wrapping_add(first_row));
                    }
                    (written, copied) = (written + run.len(), inner_end as usize);
                }
                while has_hit(hit) {
                    out[written] = numbering.row(part.cut[hits[hit] as usize]);
                    (written, hit) = (written + 1, hit + 1);
                }
                row_ends[row] = (written + inner_end as usize - copied) as u32;
                row += 1;
            }
        }
        let order = self.partition.order();
        let nodes = Buffer::from_exact(places.iter().map(|place| order[place.index()]));
        Ok(Subgraph::induced(nodes, LocalEdges::trusted(offsets, sources, places.len())))
    }

    fn units(&self) -> Option<usize> {
        Some(self.partition.parts())
    }

    fn describe(&self) -> String {
        format!("clusters of partition {:016x}", random::digest(self.partition.assignment()))
    }
}
