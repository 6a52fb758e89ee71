//! From the seeds outward, each hop draws in-neighbours for the rows that the last hop added.

use std::{ops::Range, sync::Arc};

use graphfeed_graph::{Graph, NodeId, NodeType, Relation, random::Rng};

use super::{
    both_ways::Reverse,
    hidden::Hidden,
    rows::{Rows, SeedRows, per_edge, renumbered},
    sample::{Run, Sample, SampledEdges},
};
use crate::{
    Buffer, Error, Fanout, LocalEdges, LocalId, Result, Scratch,
    error::ensure,
    samplers::neighbor::{
        EdgeWeights,
        labor::Variates,
        pick::{Method, Picker},
    },
    shared::read_scattered,
    subgraph::edges::check_edge_count,
};

/// Which edges a batch holds.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum SubgraphType {
    /// Those that were drawn.
    #[default]
    Directional,
    /// Those and their reverses, with a rule for each relation.
    Bidirectional(Vec<Reverse>),
    /// All between the nodes that were drawn.
    Induced,
}

/// How a [`NeighborSampler`] draws.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct NeighborOptions {
    /// For each hop from the seeds outward, a fan-out for each relation.
    pub fanouts: Vec<Vec<Fanout>>,
    /// Draws with replacement.
    pub replace: bool,
    /// Takes the latest visible edges of the relations that have times.
    pub most_recent: bool,
    /// Gives each seed a tree of its own. A graph with times always does.
    pub disjoint: bool,
    /// Which edges a batch holds.
    pub subgraph: SubgraphType,
}

/// Samples neighbourhoods of one graph, by weight and by time wherever it has them.
///
/// A seed sees the edges and sources up to and including its own time, and all of a relation without
/// times. Clones share their tables.
///
/// ```
/// # use graphfeed_graph::{Edges, GraphBuilder, NodeId, NodeType, random};
/// # use graphfeed_sample::{Fanout, Scratch, flat::{NeighborOptions, NeighborSampler}};
/// let ring = Edges::from_pairs((0..6).map(|v| (v, (v + 1) % 6))).with_ids();
/// let options = NeighborOptions { fanouts: vec![vec![Fanout::All]; 2], ..Default::default() };
/// let sampler = NeighborSampler::new(&GraphBuilder::plain(6, ring)?.build(), options)?;
/// let (rng, scratch) = (&mut random::stream(0, "example", &[]), &mut Scratch::default());
/// let sample = sampler.around_nodes(NodeType(0), &[NodeId(3)], None, rng, scratch)?;
/// assert_eq!(*sample.nodes[0].ids, [3, 2, 1].map(NodeId));
/// assert_eq!(*sample.edges[0].ends(|row| row), [1, 2, 0, 1]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct NeighborSampler {
    graph: Graph,
    options: NeighborOptions,
    is_timed: bool,
    weights: Arc<[Option<EdgeWeights>]>,
}

/// What one batch starts from.
pub(super) struct Start<'a> {
    /// Checked seeds, in the order of their trees.
    pub seeds: &'a [(NodeType, &'a [NodeId])],
    /// For each tree, the first time that it does not see.
    pub horizons: Option<Vec<f64>>,
    /// For each relation, or empty. A relation with times relies on the horizons instead.
    pub hidden: Vec<Hidden>,
}

impl NeighborSampler {
    /// The graph must have [kept its edges' ids](graphfeed_graph::Edges::with_ids).
    pub fn new(graph: &Graph, mut options: NeighborOptions) -> Result<Self> {
        let relations = graph.relations();
        let is_timed = relations.iter().any(|relation| relation.times().is_some())
            || graph.node_sets().iter().any(|set| set.times().is_some());
        options.disjoint |= is_timed;
        options.most_recent &= is_timed;
        check(relations, &options)?;
        let weights = relations.iter().enumerate().map(|(index, relation)| {
            let weights = relation.weights().map(|_| EdgeWeights::new(relation)).transpose()?;
            // The lazy tables are built now, so that no batch waits for another thread.
            graph.timeline(index);
            weights.iter().for_each(|weights| _ = weights.table(graph, index, is_timed));
            Ok(weights)
        });
        Ok(Self {
            graph: graph.clone(),
            weights: weights.collect::<Result<_>>()?,
            options,
            is_timed,
        })
    }

    /// The graph that it draws from.
    pub fn graph(&self) -> &Graph {
        &self.graph
    }

    /// Whether each seed has a tree of its own.
    pub fn is_disjoint(&self) -> bool {
        self.options.disjoint
    }

    /// Draws one batch, whose first rows are `seeds`. Their times are by default the nodes' own.
    pub fn around_nodes(
        &self,
        of: NodeType,
        seeds: &[NodeId],
        times: Option<&[f64]>,
        rng: &mut Rng,
        scratch: &mut Scratch,
    ) -> Result<Sample> {
        self.check_seeds(of, seeds)?;
        let own = self.graph.node_set(of).times().filter(|_| times.is_none());
        let own = own.map(|all| Vec::from_iter(seeds.iter().map(|seed| all[seed.index()])));
        let times = times.or(own.as_deref());
        self.check_times(times, seeds.len())?;
        let horizons = times.map(|times| times.iter().map(|time| time.next_up()).collect());
        self.expand(Start { seeds: &[(of, seeds)], horizons, hidden: Vec::new() }, rng, scratch)
    }

    pub(super) fn check_seeds(&self, of: NodeType, seeds: &[NodeId]) -> Result<()> {
        let count = self.graph.node_sets().get(of.0).ok_or(Error::UnknownNodeType(of))?.count();
        if let Some(last) = seeds.iter().max() {
            NodeId::checked(last.0, count, || "a seed".into())?;
        }
        check_edge_count(seeds.len())
    }

    pub(super) fn check_times(&self, times: Option<&[f64]>, seeds: usize) -> Result<()> {
        ensure!(times.is_some() || !self.is_timed, "the graph has times, but the seeds have none");
        ensure!(times.is_none() || self.is_timed, "the seeds have times, but the graph has none");
        let given = times.map_or(seeds, <[f64]>::len);
        ensure!(given == seeds, "there are {given} times for {seeds} seeds");
        Ok(())
    }

    pub(super) fn expand(
        &self,
        start: Start,
        rng: &mut Rng,
        scratch: &mut Scratch,
    ) -> Result<Sample> {
        let mut seed_rows = vec![SeedRows::default(); self.graph.node_sets().len()];
        let mut sample = self.draw_hops(&start, &mut seed_rows, rng, scratch)?;
        let relations = self.graph.relations().iter().enumerate();
        match &self.options.subgraph {
            SubgraphType::Directional => {}
            SubgraphType::Bidirectional(reverses) => {
                let both_ways = relations.map(|(index, relation)| {
                    let rows = ends(relation).map(|of| sample.nodes[of.0].ids.len());
                    reverses[index].apply(&sample.edges, index, rows)
                });
                sample.edges = both_ways.collect::<Result<_>>()?;
            }
            SubgraphType::Induced => {
                for (index, relation) in relations {
                    let seeds = ends(relation).map(|of| &seed_rows[of.0]);
                    let edges = induced(relation, seeds, start.hidden.get(index), scratch)?;
                    sample.edges[index] = SampledEdges::whole(edges, false);
                }
            }
        }
        Ok(sample)
    }

    fn draw_hops(
        &self,
        start: &Start,
        seed_rows: &mut [SeedRows],
        rng: &mut Rng,
        scratch: &mut Scratch,
    ) -> Result<Sample> {
        if self.is_disjoint() {
            scratch.trees.resize_with(seed_rows.len(), Default::default);
            scratch.trees.iter_mut().for_each(|numbering| numbering.restart());
        } else {
            scratch.restart(&self.graph);
        }
        let Scratch { numberings, trees, positions, .. } = scratch;
        let mut rows: Vec<_> = match self.is_disjoint() {
            true => trees.iter_mut().map(Rows::Disjoint).collect(),
            false => {
                numberings.iter_mut().zip(seed_rows).map(|(a, b)| Rows::Merged(a, b)).collect()
            }
        };
        let mut first_tree = 0;
        for (of, seeds) in start.seeds {
            rows[of.0].add_seeds(seeds, first_tree);
            first_tree += seeds.len() as u32;
        }
        let relations = self.graph.relations();
        let mut fronts: Vec<_> = rows.iter().map(|rows| 0..rows.count()).collect();
        let mut per_hop: Vec<_> = fronts.iter().map(|front| vec![front.len()]).collect();
        let mut edges = vec![SampledEdges::default(); relations.len()];
        for hop in 0..self.options.fanouts.len() {
            for (index, relation) in relations.iter().enumerate() {
                let [from, to] = ends(relation).map(|of| of.0);
                let front = fronts[to].clone();
                let offsets = self.pick(start, [hop, index], &rows[to], &front, rng, positions)?;
                check_edge_count(rows[from].count() + positions.len())?;
                // The sources' node ids are read into the buffer where their rows will replace them.
                let ids: &[LocalId] = bytemuck::cast_slice(relation.incoming().all_neighbors());
                let mut sources = read_scattered(ids, positions);
                let trees = rows[to].trees().map(|trees| per_edge(&offsets, &trees[front.clone()]));
                rows[from].insert(&mut sources, &trees.unwrap_or_default());
                if self.options.subgraph != SubgraphType::Induced {
                    let drawn = LocalEdges::trusted(offsets, sources, rows[from].count());
                    let drawn = with_ids(drawn, relation, positions)?;
                    edges[index].runs.push(Run { first_row: front.start as u32, edges: drawn });
                }
            }
            for ((front, rows), counts) in fronts.iter_mut().zip(&rows).zip(&mut per_hop) {
                *front = front.end..rows.count();
                counts.push(front.len());
            }
        }
        let nodes = rows.iter().zip(per_hop).map(|(rows, counts)| rows.finish(counts)).collect();
        Ok(Sample { nodes, edges, link_rows: Buffer::default() })
    }

    /// Picks edges into the rows `front`, leaves their positions in `positions`, and returns the offsets.
    fn pick(
        &self,
        start: &Start,
        [hop, index]: [usize; 2],
        rows: &Rows,
        front: &Range<usize>,
        rng: &mut Rng,
        positions: &mut Vec<u64>,
    ) -> Result<Buffer<u32>> {
        let Self { graph, options, is_timed, weights } = self;
        let relation = &graph.relations()[index];
        let picker = Picker {
            relation,
            weights: weights[index].as_ref().map(|weights| weights.table(graph, index, *is_timed)),
            method: match (options.most_recent, options.replace) {
                (true, _) => Method::Recent,
                (_, true) => Method::Repeated,
                _ => Method::Distinct,
            },
            fanout: options.fanouts[hop][index],
            variates: Variates::new(0, relation.incoming().columns()),
        };
        let nodes = rows.nodes(front.clone());
        if let (Some(timeline), Some(horizons), Some(trees)) =
            (graph.timeline(index), &start.horizons, rows.trees())
        {
            let times = trees[front.clone()].iter().map(|&tree| horizons[tree as usize]);
            let (times, arrivals) =
                (Buffer::from_exact(times), graph.node_set(relation.source()).times());
            return picker.pick_before((timeline, arrivals), nodes, &times, rng, positions);
        }
        // A hidden edge ends at a seed, and only another seed's tree can reach that again.
        let hidden = start.hidden.get(index).filter(|_| hop == 0 || options.disjoint);
        let hidden = hidden.map(|hidden| hidden.edges_into(nodes)).unwrap_or_default();
        picker.pick(nodes, &hidden, rng, positions)
    }
}

fn check(relations: &[Relation], options: &NeighborOptions) -> Result<()> {
    let NeighborOptions { fanouts, replace, most_recent, disjoint, subgraph } = options;
    ensure!(
        fanouts.iter().all(|hop| hop.len() == relations.len()),
        "each hop needs a fan-out for each of the {} relations",
        relations.len()
    );
    ensure!(
        relations.iter().all(|relation| relation.ids().is_some()),
        "a flat batch needs edge ids: build the graph from `Edges::with_ids`"
    );
    let is_weighted = relations.iter().any(|relation| relation.weights().is_some());
    ensure!(
        !most_recent || !(*replace || is_weighted),
        "the most recent edges are not drawn with replacement or by weight"
    );
    ensure!(
        !disjoint || *subgraph != SubgraphType::Induced,
        "an induced subgraph cannot be disjoint, which sampling by time always is"
    );
    if let SubgraphType::Bidirectional(reverses) = subgraph {
        let fits = |(reverse, relation): (&Reverse, &Relation)| match *reverse {
            Reverse::None => true,
            Reverse::From(other) | Reverse::CopyOf(other) => relations
                .get(other)
                .is_some_and(|other| [other.destination(), other.source()] == ends(relation)),
        };
        ensure!(
            reverses.len() == relations.len() && reverses.iter().zip(relations).all(fits),
            "each relation needs a reverse that joins the same node types the other way"
        );
    }
    Ok(())
}

fn ends(relation: &Relation) -> [NodeType; 2] {
    [relation.source(), relation.destination()]
}

fn with_ids(edges: LocalEdges, relation: &Relation, positions: &[u64]) -> Result<LocalEdges> {
    edges.with_ids(read_scattered(relation.ids().unwrap_or_default(), positions))
}

/// All edges of a relation between the nodes that `scratch` has numbered.
fn induced(
    relation: &Relation,
    seeds: [&SeedRows; 2],
    hidden: Option<&Hidden>,
    scratch: &mut Scratch,
) -> Result<LocalEdges> {
    let (edges, positions) =
        scratch.between_members::<()>(relation.incoming(), ends(relation), &[])?;
    if hidden.is_none() && seeds.iter().all(|seeds| seeds.repeats() == 0) {
        return with_ids(edges, relation, positions);
    }
    let is_shown = |position| hidden.is_none_or(|hidden| !hidden.contains(position));
    let (edges, positions) = renumbered((&edges, positions), seeds, is_shown);
    check_edge_count(positions.len())?;
    with_ids(edges, relation, &positions)
}
