//! Nodes that a source is certain to have no edge to.

use std::ops::Range;

use graphfeed_graph::{
    Csr, NodeId, Relation, memory,
    random::{Rng, value_at},
};
use rand::Rng as _;

use crate::{
    Error, Result, draw,
    error::ensure,
    shared::{
        hop::{Hop, HopWeights, fraction},
        search::Searches,
    },
};

/// The draws whose edges are searched for together.
const GROUP: usize = 512;
/// A source that fails this often is linked to most candidates, so its row is read instead, once
/// its tries have cost as much: one for every `TRY_COST` edges.
const FREE_ROUNDS: usize = 16;
const TRY_COST: usize = 32;

/// Draws destinations that a relation does not link a source to, and never the source itself.
///
/// Draws are independent and exact. Sources and destinations are rows of their own types.
///
/// ```
/// # use graphfeed_graph::{Edges, GraphBuilder, NodeId, random};
/// # use graphfeed_sample::NegativeSampler;
/// let graph = GraphBuilder::plain(3, Edges::from_pairs([(0, 1)]))?.build();
/// let negatives = NegativeSampler::uniform(graph.plain()?);
/// let rng = &mut random::stream(0, "negatives", &[]);
/// assert_eq!(negatives.draw(&[NodeId(0)], 2, rng)?, [NodeId(2); 2]);
/// # Ok::<(), graphfeed_sample::Error>(())
/// ```
#[derive(Clone)]
pub struct NegativeSampler {
    linked: Hop,
    same_type: bool,
    /// One row that holds every destination with its weight.
    by_degree: Option<Hop>,
}

impl NegativeSampler {
    /// Every unlinked destination is equally likely.
    pub fn uniform(relation: &Relation) -> Self {
        Self {
            linked: Hop::uniform(relation.outgoing().clone()),
            same_type: relation.source() == relation.destination(),
            by_degree: None,
        }
    }

    /// Unlinked destinations in proportion to their in-degree raised to `power`, such as 0.75.
    ///
    /// If all that a source can have are of degree 0, it draws them uniformly.
    pub fn by_degree(relation: &Relation, power: f32) -> Result<Self> {
        ensure!((0.0..=2.0).contains(&power), "the degree's power is {power}, but must be 0 to 2");
        let incoming = relation.incoming();
        let (offsets, all) = (vec![0, incoming.rows() as u64], incoming.iter().map(|row| row.0));
        let mut hop = Hop::uniform(Csr::new(offsets.into(), all.collect(), incoming.rows())?);
        let weights = incoming.iter().map(|(_, row)| (row.len() as f32).powf(power)).collect();
        hop.weights = Some(HopWeights::new(&hop.csr, weights)?.into());
        Ok(Self { by_degree: (incoming.edges() > 0).then_some(hop), ..Self::uniform(relation) })
    }

    /// `count` destinations for each source in turn, on the caller's thread.
    ///
    /// It is an error if a source is linked to every destination.
    pub fn draw(&self, sources: &[NodeId], count: usize, rng: &mut Rng) -> Result<Vec<NodeId>> {
        let (rows, destinations) = (self.linked.rows(), self.linked.csr.columns() as u32);
        if let Some(last) = sources.iter().max() {
            NodeId::checked(last.0, self.linked.csr.rows(), || "the source of a negative".into())?;
        }
        let mut drawn = memory::try_zeroed(sources.len().saturating_mul(count))?;
        let (mut searches, mut unlinked) =
            (Searches::default(), Unlinked::new(&self.linked, 0..destinations, self.same_type));
        let (mut proposals, mut positions) = (Vec::new(), Vec::new());
        for (group, out) in drawn.chunks_mut(GROUP).enumerate() {
            let mut pending: Vec<_> =
                (0..out.len()).map(|at| (at, sources[(group * GROUP + at) / count])).collect();
            for round in 0.. {
                if round >= FREE_ROUNDS || destinations == 0 {
                    for stuck in std::mem::take(&mut pending).chunk_by(|a, b| a.1 == b.1) {
                        if round * stuck.len() < rows.of(stuck[0].1).len() / TRY_COST {
                            pending.extend_from_slice(stuck);
                        } else {
                            self.draw_outright(stuck, &mut unlinked, rng, out)?;
                        }
                    }
                }
                if pending.is_empty() {
                    break;
                }
                self.propose(pending.len(), rng, &mut proposals, &mut positions);
                let pairs = pending.iter().zip(&proposals).map(|(&(_, from), &to)| (from, to));
                let tried = searches.are_edges(rows, pairs).zip(&pending).zip(&proposals);
                let failed = tried.filter_map(|((is_edge, &(at, source)), &proposal)| {
                    out[at] = proposal;
                    (is_edge | (self.same_type & (proposal == source))).then_some((at, source))
                });
                pending = failed.collect();
            }
        }
        Ok(drawn)
    }

    fn propose(
        &self,
        count: usize,
        rng: &mut Rng,
        out: &mut Vec<NodeId>,
        scratch: &mut Vec<usize>,
    ) {
        out.clear();
        match &self.by_degree {
            None => {
                let destinations = self.linked.csr.columns() as u64;
                out.extend((0..count).map(|_| NodeId(draw::below(rng, destinations) as u32)));
            }
            Some(hop) => {
                let key = rng.next_u64();
                out.resize(count, NodeId(0));
                hop.step(out, |at| value_at(key, at as u64), scratch);
            }
        }
    }

    /// Fills the places of `stuck`, which share a source, from the gaps between its neighbours.
    fn draw_outright(
        &self,
        stuck: &[(usize, NodeId)],
        unlinked: &mut Unlinked,
        rng: &mut Rng,
        out: &mut [NodeId],
    ) -> Result<()> {
        let source = stuck[0].1;
        let free = unlinked.look_from(source);
        ensure!(free > 0, Error::NoNegatives(source));
        let (mut total, mut gaps) = (0.0, Vec::new());
        if let Some(hop) = &self.by_degree {
            gaps.extend(unlinked.gaps().map(|gap| {
                total += hop.mass(0, &gap);
                (gap, total)
            }));
        }
        for &(at, _) in stuck {
            out[at] = match &self.by_degree {
                Some(hop) if total > 0.0 => {
                    let point = fraction(rng.next_u64()) * total;
                    hop.pick(0, &gaps[gaps.partition_point(|gap| gap.1 <= point)].0, rng.next_u64())
                }
                _ => unlinked.nth(draw::below(rng, free)),
            };
        }
        Ok(())
    }
}

/// The nodes that a node has no edge to, found by rank without listing them.
pub(crate) struct Unlinked<'a> {
    hop: &'a Hop,
    all: Range<u32>,
    /// Whether the node is numbered as `all` are, so that it may be one of them.
    shares_ids: bool,
    /// For each node that is ruled out, ascending, how many free nodes come before it.
    free_before: Vec<u32>,
}

impl<'a> Unlinked<'a> {
    pub fn new(hop: &'a Hop, all: Range<u32>, shares_ids: bool) -> Self {
        Self { hop, all, shares_ids, free_before: Vec::new() }
    }

    /// Rules out `node` and its neighbours, and returns how many nodes are left.
    pub fn look_from(&mut self, node: NodeId) -> u64 {
        let taken = &mut self.free_before;
        taken.clear();
        taken.extend_from_slice(NodeId::rows(self.hop.neighbors(node)));
        if self.shares_ids && self.all.contains(&node.0) {
            taken.insert(taken.partition_point(|&other| other < node.0), node.0);
        }
        taken.dedup();
        taken.iter_mut().zip(self.all.clone()).for_each(|(id, earlier)| *id -= earlier);
        (self.all.len() - taken.len()) as u64
    }

    pub fn nth(&self, rank: u64) -> NodeId {
        let skipped = self.free_before.partition_point(|&free| u64::from(free) <= rank);
        NodeId(self.all.start + rank as u32 + skipped as u32)
    }

    /// The runs of free nodes, counted from the first of `all`.
    fn gaps(&self) -> impl Iterator<Item = Range<usize>> {
        let taken = self.free_before.iter().enumerate().map(|(rank, &free)| free as usize + rank);
        let ends = taken.chain([self.all.len()]);
        ends.scan(0, |start, end| Some(std::mem::replace(start, end + 1)..end))
    }
}
