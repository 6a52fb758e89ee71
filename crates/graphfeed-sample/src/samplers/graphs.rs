//! Whole graphs of a collection, side by side.
//!
//! A graph's nodes are a run of rows and its edges a run of positions, so nothing is looked up or
//! renumbered through a table: each run is copied, with one number added to it.

use graphfeed_graph::{
    Collection, Dataset, Graph, NodeId,
    random::{self, Rng},
};

use crate::{
    BatchGraphs, Buffer, Error, LocalEdges, LocalId, Result, Sampler, Scratch, Seeds, Subgraph,
    sampler::MadeFor,
    subgraph::{edges::check_edge_count, locate::has_edge_data},
};

/// Joins graphs of a [`Collection`] into batches. A loader's batch size is the number of graphs.
///
/// ```
/// # use graphfeed_graph::{Collection, Dataset, Edges, GraphBuilder, NodeId, random};
/// # use graphfeed_sample::{GraphSampler, Sampler, Scratch, Seeds};
/// let whole = GraphBuilder::plain(5, Edges::from_pairs([(0, 1), (2, 3), (3, 4)]))?.build();
/// let dataset = Dataset::of_graphs(whole, Collection::from_sizes([2, 3])?)?;
/// let (rng, scratch) = (&mut random::stream(0, "example", &[]), &mut Scratch::default());
/// let seeds = Seeds::Graphs(&[NodeId(1), NodeId(0)]);
/// let subgraph = GraphSampler::new(&dataset)?.sample(dataset.graph(), seeds, rng, scratch)?;
/// assert_eq!(subgraph.nodes(), [2, 3, 4, 0, 1].map(NodeId));
/// assert_eq!(subgraph.graphs().unwrap().bounds(), [0, 3, 5]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct GraphSampler {
    graph: MadeFor,
    collection: Collection,
}

impl GraphSampler {
    /// Fails unless the data set is a collection of graphs.
    pub fn new(dataset: &Dataset) -> Result<Self> {
        let is_one = || Error::Invalid("the data is one graph, and no collection of them".into());
        let collection = dataset.collection().ok_or_else(is_one)?.clone();
        Ok(Self { graph: MadeFor::new(dataset.graph()), collection })
    }
}

impl Sampler for GraphSampler {
    fn sample(
        &self,
        graph: &Graph,
        seeds: Seeds,
        _: &mut Rng,
        _: &mut Scratch,
    ) -> Result<Subgraph> {
        self.graph.check(graph)?;
        let (chosen, relation) = (seeds.graphs()?, graph.plain()?);
        let (starts, neighbors) =
            (relation.incoming().offsets(), relation.incoming().all_neighbors());
        let mut runs = Vec::with_capacity(chosen.len());
        for member in chosen {
            NodeId::checked(member.0, self.collection.graphs().count(), || "a graph".into())?;
            let nodes = self.collection.range(*member);
            let [first, end] = [nodes.start, nodes.end].map(|node| starts[node as usize] as usize);
            runs.push((nodes, first..end));
        }
        let rows = runs.iter().map(|(nodes, _)| nodes.len()).sum::<usize>();
        let edges = runs.iter().map(|(_, positions)| positions.len()).sum();
        check_edge_count(rows.max(edges))?;

        let (mut nodes, mut offsets) = (Buffer::stale(rows), Buffer::stale(rows + 1));
        let (mut sources, mut bounds) = (Buffer::stale(edges), Buffer::stale(runs.len() + 1));
        let (mut row, mut edge) = (0, 0);
        for ((own, positions), bound) in runs.iter().zip(bounds.iter_mut()) {
            *bound = row as u32;
            fill(&mut nodes[row..], own.clone().map(NodeId));
            let own_starts = starts[own.start as usize..own.end as usize].iter();
            fill(
                &mut offsets[row..],
                own_starts.map(|&at| (at as usize - positions.start + edge) as u32),
            );
            let shift = (row as u32).wrapping_sub(own.start);
            let own_sources = neighbors[positions.clone()].iter();
            fill(&mut sources[edge..], own_sources.map(|node| LocalId(node.0.wrapping_add(shift))));
            (row, edge) = (row + own.len(), edge + positions.len());
        }
        (offsets[rows], bounds[runs.len()]) = (edges as u32, rows as u32);

        let mut local = LocalEdges::trusted(offsets, sources, rows);
        if has_edge_data(relation) {
            let (mut all, mut edge) = (Buffer::stale(edges), 0);
            for (_, positions) in &runs {
                fill(&mut all[edge..], positions.start as u64..positions.end as u64);
                edge += positions.len();
            }
            local.positions = Some(all);
        }
        Subgraph::induced(nodes, local).with_graphs(BatchGraphs::new(chosen.into(), bounds)?)
    }

    fn describe(&self) -> String {
        format!("whole graphs of {:016x}", random::digest(self.collection.bounds()))
    }
}

#[inline]
fn fill<T>(slots: &mut [T], values: impl Iterator<Item = T>) {
    slots.iter_mut().zip(values).for_each(|(slot, value)| *slot = value);
}
