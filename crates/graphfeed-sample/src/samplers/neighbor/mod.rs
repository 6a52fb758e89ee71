//! GraphSAGE's sampler and its relatives: from the seeds outward, each hop draws in-neighbours
//! afresh for every node so far.
//!
//! A hop is three passes, because each can then prefetch for itself, and its cache misses overlap.
//! [`pick`] chooses edge positions; [`frontier`] reads the sources there, and then numbers them.

mod frontier;
pub(super) mod labor;
pub(super) mod pick;

use std::sync::OnceLock;

use graphfeed_graph::{
    Graph, NodeType, REVERSE_PREFIX, Relation,
    random::{self, Rng},
};
use rand::Rng as _;

pub use self::pick::Fanout;
use self::{
    frontier::Frontier,
    labor::Variates,
    pick::{Method, Picker},
};
use crate::{
    Block, Coverage, Error, Result, Sampler, Scratch, Seeds, Subgraph, Visibility,
    draw::{WeightTable, weights_of},
    error::ensure,
    sampler::MadeFor,
    shared::read_scattered,
    subgraph::locate::has_edge_data,
};

/// Samples a neighbourhood of the seed nodes, with one block for each fan-out.
///
/// The seeds are the first rows, in their order, and a block holds only the rows its layer needs.
/// It draws as if the edges outside the seeds' [`Visibility`] were not there.
///
/// ```
/// # use graphfeed_graph::{Edges, GraphBuilder, NodeId, NodeType, random};
/// # use graphfeed_sample::{NeighborSampler, Sampler, Scratch, Seeds};
/// let ring = GraphBuilder::plain(6, Edges::from_pairs((0..6).map(|v| (v, (v + 1) % 6))))?.build();
/// let (rng, scratch) = (&mut random::stream(0, "example", &[]), &mut Scratch::default());
/// let seeds = Seeds::Nodes(NodeType(0), &[NodeId(3)]);
/// let subgraph = NeighborSampler::new([10, 5]).sample(&ring, seeds, rng, scratch)?;
/// assert_eq!(subgraph.nodes(), [3, 2, 1].map(NodeId));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct NeighborSampler {
    fanouts: Vec<Fanout>,
    relation_fanouts: Vec<(String, Vec<Fanout>)>,
    timeless: Vec<String>,
    method: Method,
    weights: Option<(MadeFor, Vec<EdgeWeights>)>,
    edge_ids: bool,
}

/// One relation's weights.
pub(super) struct EdgeWeights {
    by_position: WeightTable,
    /// In the timeline's order, so that what a query time sees is the start of a row.
    by_time: OnceLock<WeightTable>,
}

impl EdgeWeights {
    pub fn new(relation: &Relation) -> Result<Self> {
        let weights = weights_of(relation)?.to_vec();
        let by_position = WeightTable::new(relation.incoming().offsets(), weights)?;
        Ok(Self { by_position, by_time: OnceLock::new() })
    }

    pub fn table(&self, graph: &Graph, relation: usize, timed: bool) -> &WeightTable {
        let Some(timeline) = timed.then(|| graph.timeline(relation)).flatten() else {
            return &self.by_position;
        };
        self.by_time.get_or_init(|| {
            let edges = &graph.relations()[relation];
            let (csr, weights) = (edges.incoming(), edges.weights().unwrap_or_default());
            let events = csr.iter().flat_map(|(node, _)| timeline.before(node, f64::INFINITY));
            let weights = events.map(|&(_, position)| weights[position as usize]).collect();
            WeightTable::new(csr.offsets(), weights).expect("these weights have been accepted")
        })
    }
}

impl NeighborSampler {
    /// Draws uniformly and without replacement. Fan-outs are listed from the seeds outward.
    pub fn new(fanouts: impl IntoIterator<Item = impl Into<Fanout>>) -> Self {
        Self {
            fanouts: fanouts.into_iter().map(Into::into).collect(),
            relation_fanouts: Vec::new(),
            timeless: Vec::new(),
            method: Method::Distinct,
            weights: None,
            edge_ids: false,
        }
    }

    /// Draws with replacement, so a node with any neighbour gets exactly the fan-out.
    pub fn with_replacement(fanouts: impl IntoIterator<Item = impl Into<Fanout>>) -> Self {
        Self { method: Method::Repeated, ..Self::new(fanouts) }
    }

    /// LABOR-0: a node gets the fan-out on average, but all nodes of a hop share one random number
    /// per neighbour, so they pick the same ones and the batch has fewer nodes. It reads every edge
    /// of each node but the hubs, in whose rows it searches.
    pub fn labor(fanouts: impl IntoIterator<Item = impl Into<Fanout>>) -> Self {
        Self { method: Method::Labor, ..Self::new(fanouts) }
    }

    /// Takes the latest edges before each seed's query time.
    pub fn most_recent(fanouts: impl IntoIterator<Item = impl Into<Fanout>>) -> Self {
        Self { method: Method::Recent, ..Self::new(fanouts) }
    }

    /// Gives one relation fan-outs of its own, one for each hop. With 0, a hop does not follow it.
    pub fn with_fanouts(
        mut self,
        relation: &str,
        fanouts: impl IntoIterator<Item = impl Into<Fanout>>,
    ) -> Self {
        self.relation_fanouts.retain(|(name, _)| name != relation);
        let fanouts = fanouts.into_iter().map(Into::into).collect();
        self.relation_fanouts.push((relation.into(), fanouts));
        self
    }

    /// Declares that a relation without times has always held, so that any query time may see it
    /// and its `rev_` relation.
    pub fn with_timeless(mut self, relation: &str) -> Self {
        self.timeless.push(relation.into());
        self
    }

    /// Draws in proportion to the edge weights of `graph`. A weight of 0 is never drawn.
    pub fn by_weight(self, graph: &Graph) -> Result<Self> {
        ensure!(self.method != Method::Labor, "LABOR-0 draws uniformly, not by weight");
        ensure!(self.method != Method::Recent, "the most recent edges are not drawn by weight");
        let tables = graph.relations().iter().map(EdgeWeights::new).collect::<Result<_>>()?;
        Ok(Self { weights: Some((MadeFor::new(graph), tables)), ..self })
    }

    /// Records each sampled edge's id. The graph must have [kept them](graphfeed_graph::Edges::with_ids).
    pub fn with_edge_ids(self) -> Self {
        Self { edge_ids: true, ..self }
    }

    /// Fails unless the settings fit `graph`, for seeds that have query times if `timed`.
    ///
    /// Every batch starts with this, so call it only to learn of a mistake early.
    pub fn check(&self, graph: &Graph, timed: bool) -> Result<()> {
        let hops = self.fanouts.len();
        ensure!(hops > 0, "neighbour sampling needs at least one fan-out");
        if let Some((made_for, _)) = &self.weights {
            made_for.check(graph)?;
        }
        for (name, fanouts) in &self.relation_fanouts {
            let (_, given) = (graph.relation(name)?, fanouts.len());
            ensure!(given == hops, "relation `{name}` has {given} fan-outs, but needs {hops}");
        }
        self.timeless.iter().try_for_each(|name| graph.relation(name).map(drop))?;
        ensure!(
            timed || self.method != Method::Recent,
            "taking the most recent edges needs times, but the seeds have none"
        );
        fn forward(name: &str) -> &str {
            name.strip_prefix(REVERSE_PREFIX).unwrap_or(name)
        }
        let has_times = |of: NodeType| graph.node_set(of).times().is_some();
        for relation in graph.relations().iter().filter(|_| timed) {
            let name = relation.name();
            ensure!(
                relation.times().is_some()
                    || has_times(relation.source())
                    || has_times(relation.destination())
                    || self.timeless.iter().any(|timeless| forward(timeless) == forward(name)),
                Error::UntimedRelation(name.into())
            );
        }
        Ok(())
    }

    fn picker<'a>(
        &'a self,
        graph: &'a Graph,
        index: usize,
        hop: usize,
        key: u64,
        timed: bool,
    ) -> Picker<'a> {
        let relation = &graph.relations()[index];
        let own = self.relation_fanouts.iter().find(|(name, _)| name == relation.name());
        Picker {
            relation,
            weights: self.weights.as_ref().map(|(_, all)| all[index].table(graph, index, timed)),
            method: self.method,
            fanout: own.map_or(&self.fanouts, |(_, fanouts)| fanouts)[hop],
            variates: Variates::new(
                random::value_at(key, relation.source().0 as u64),
                relation.incoming().columns(),
            ),
        }
    }

    fn expand(
        &self,
        graph: &Graph,
        mut rows: Frontier,
        rng: &mut Rng,
        positions: &mut Vec<u64>,
    ) -> Result<Subgraph> {
        let (types, mut blocks) = ((0..graph.node_sets().len()).map(NodeType), Vec::new());
        for hop in 0..self.fanouts.len() {
            let destinations: Vec<_> = types.clone().map(|of| rows.nodes(of).len()).collect();
            let (hop_key, mut relations) = (rng.next_u64(), Vec::new());
            for (index, relation) in graph.relations().iter().enumerate() {
                let picker =
                    self.picker(graph, index, hop, hop_key, matches!(rows, Frontier::Timed(_)));
                let count = destinations[relation.destination().0];
                let mut edges = rows.follow(graph, index, &picker, count, rng, positions)?;
                if has_edge_data(relation) {
                    (edges.positions, edges.draw) = (Some(positions[..].into()), picker.draw());
                }
                relations.push(match (self.edge_ids, relation.ids()) {
                    (false, _) => edges,
                    (true, Some(ids)) => edges.with_ids(read_scattered(ids, positions))?,
                    (true, None) => {
                        return Err(Error::Invalid(format!(
                            "relation `{}` has no edge ids: build it from `Edges::with_ids`",
                            relation.name()
                        )));
                    }
                });
            }
            // Only now are the rows known, since several relations can add nodes of one type.
            for (edges, relation) in relations.iter_mut().zip(graph.relations()) {
                edges.set_source_rows(rows.nodes(relation.source()).len());
            }
            blocks.push(Block { destinations, relations });
        }
        blocks.reverse();
        let nodes = types.map(|of| rows.nodes(of).into()).collect();
        Ok(Subgraph::new(nodes, blocks, Coverage::Neighbors)
            .with_visibility(rows.into_visibility()))
    }
}

impl Sampler for NeighborSampler {
    fn sample(
        &self,
        graph: &Graph,
        seeds: Seeds,
        rng: &mut Rng,
        scratch: &mut Scratch,
    ) -> Result<Subgraph> {
        let visibility =
            if let Seeds::Set(set) = seeds { set.visibility() } else { &Visibility::All };
        self.check(graph, matches!(visibility, Visibility::Before(_)))?;
        if let Seeds::Set(set) = seeds {
            ensure!(set.fits(graph), "the seeds are another graph's");
            if let Visibility::Before(_) = visibility {
                return self.expand(
                    graph,
                    Frontier::Timed(set.clone()),
                    rng,
                    &mut scratch.positions,
                );
            }
        }
        scratch.restart(graph);
        let Scratch { numberings, positions, .. } = scratch;
        if let Seeds::Set(set) = seeds {
            for (numbering, seeds) in numberings.iter_mut().zip(set.nodes()) {
                numbering.insert_distinct("seed", seeds)?;
            }
        } else {
            let (of, seeds) = seeds.typed_nodes()?;
            ensure!(of.0 < numberings.len(), Error::UnknownNodeType(of));
            numberings[of.0].insert_distinct("seed", seeds)?;
        }
        self.expand(graph, Frontier::Untimed(numberings, visibility), rng, positions)
    }

    fn describe(&self) -> String {
        let Self { method, fanouts, relation_fanouts, .. } = self;
        let weighted = self.weights.is_some();
        format!("neighbours {method:?} {fanouts:?} {relation_fanouts:?}, by weight: {weighted}")
    }
}
