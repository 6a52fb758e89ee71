//! A model's scores for links and their negatives, without dropout or gradients.

use std::sync::Arc;

use burn::{Tensor, tensor::Device};
use graphfeed_burn::{Decoder, GraphBatch, GraphModel};
use graphfeed_graph::{Dataset, NodeId, NodeType, Storage, memory, random};
use graphfeed_loader::{InputSource, LinkTargets, Loader};
use graphfeed_sample::{DrawnLinks, Links, Sampler};
use rayon::prelude::*;

use super::{exact::marked, outputs::Outputs};
use crate::{Error, Ranks, Result, device::values_of, ranks::Visit};

/// Links are drawn in pieces of about this many pairs, with their negatives.
const PIECE_PAIRS: usize = 1 << 16;
/// With times each pair has a neighbourhood of its own, so a batch takes only about this many.
const BATCH_PAIRS: usize = 2048;

/// The last layer's outputs for the types of the links' sources and destinations.
pub(crate) fn forward<'a>(
    model: &impl GraphModel,
    batch: &'a GraphBatch,
) -> Result<([Tensor<2>; 2], &'a LinkTargets)> {
    let links = batch.links().ok_or_else(|| Error::Invalid("the batch holds no links".into()))?;
    if links.ends[0] == links.ends[1] {
        let output = model.forward(batch)?;
        return Ok(([output.clone(), output], links));
    }
    let outputs = model.forward_typed(batch)?;
    Ok((links.ends.map(|of| outputs[of.0].clone()), links))
}

/// The data set in which a model computes the nodes of one end of `links`.
pub(crate) fn dataset_of(links: &Links, of: NodeType) -> Result<Dataset> {
    Ok(Dataset::about(links.graph().clone(), links.graph().node_set(of).name())?)
}

/// A model's outputs for some nodes of one type.
pub(crate) struct Embedded {
    /// Each node's place in `values`.
    rows: Vec<u32>,
    values: Vec<f32>,
    width: usize,
}

impl Embedded {
    /// `run` computes `count` of the `nodes` of its type.
    pub fn new([count, nodes]: [usize; 2], run: impl FnOnce(Visit) -> Result<()>) -> Result<Self> {
        let (mut made, mut next) = (Self { rows: vec![0; nodes], values: Vec::new(), width: 0 }, 0);
        run(&mut |nodes, output| {
            if made.values.is_empty() {
                made.width = output.width();
                made.values = memory::try_zeroed(count * made.width)?;
            }
            for (row, node) in nodes.iter().enumerate() {
                made.values[next * made.width..][..made.width].copy_from_slice(output.row(row));
                made.rows[node.index()] = next as u32;
                next += 1;
            }
            Ok(())
        })?;
        Ok(made)
    }

    pub fn row(&self, node: NodeId) -> &[f32] {
        &self.values[self.rows[node.index()] as usize * self.width..][..self.width]
    }

    /// The number of nodes of its type.
    pub fn nodes(&self) -> usize {
        self.rows.len()
    }

    pub fn width(&self) -> usize {
        self.width
    }
}

/// Scores the same links against the same negatives, each time that it is asked.
pub(crate) struct Scorer {
    links: Links,
    seed: u64,
    sampler: Arc<dyn Sampler>,
    /// Without times: for each distinct type of the ends, its plan and how many nodes that has.
    plans: Vec<(Outputs, [usize; 2])>,
    pub ranks: Ranks,
    input: InputSource,
}

impl Scorer {
    /// `sampler` is used only if the links have times. Otherwise every neighbour counts.
    pub fn new(links: Links, sampler: Arc<dyn Sampler>, seed: u64) -> Self {
        Self {
            links,
            seed,
            sampler,
            plans: Vec::new(),
            ranks: Ranks::default(),
            input: InputSource::default(),
        }
    }

    pub fn read_input(&mut self, input: &InputSource) {
        (self.input, self.plans) = (input.clone(), Vec::new());
    }

    pub fn links(&self) -> &Links {
        &self.links
    }

    /// Calls `visit` with runs of the pairs, in the links' order, and a score for each.
    pub fn run(
        &mut self,
        model: &impl GraphModel,
        device: &Device,
        mut visit: impl FnMut(&DrawnLinks, &[f32]) -> Result<()>,
    ) -> Result<()> {
        let checked =
            |drawn: &DrawnLinks, scores: &[f32]| match scores.iter().all(|s| s.is_finite()) {
                true => visit(drawn, scores),
                false => Err(Error::NotFinite("a link's score")),
            };
        match self.links.times() {
            _ if self.links.is_empty() => Ok(()),
            Some(_) => self.at_times(model, device, checked),
            None => self.exactly(model, device, checked),
        }
    }

    fn pieces(&self) -> impl Iterator<Item = Result<DrawnLinks>> {
        let (count, piece) = (self.links.len(), PIECE_PAIRS.div_ceil(1 + self.links.negatives()));
        (0..count).step_by(piece).map(move |start| {
            let indices: Vec<_> = (start..count.min(start + piece)).map(|at| at as u32).collect();
            let rng = &mut random::stream(self.seed, "negatives", &[start as u64]);
            Ok(self.links.draw(&indices, rng)?)
        })
    }

    fn plan(&self, model: &impl GraphModel) -> Result<Vec<(Outputs, [usize; 2])>> {
        let mut types = self.links.ends().to_vec();
        types.dedup();
        let counts = types.iter().map(|&of| self.links.graph().node_set(of).count());
        let mut needed: Vec<_> = counts.map(|count| vec![false; count]).collect();
        for piece in self.pieces() {
            for [source, destination] in piece?.pairs {
                needed[0][source.index()] = true;
                needed[types.len() - 1][destination.index()] = true;
            }
        }
        let plan = |(&of, needed): (&NodeType, Vec<bool>)| {
            let (dataset, nodes): (_, Storage<NodeId>) =
                (dataset_of(&self.links, of)?, marked(&needed));
            let counts = [nodes.len(), needed.len()];
            Ok((
                Outputs::new(&self.input, &dataset, model, model.depth(), nodes, None)?
                    .divided_among(&self.ranks),
                counts,
            ))
        };
        types.iter().zip(needed).map(plan).collect()
    }

    fn exactly(
        &mut self,
        model: &impl GraphModel,
        device: &Device,
        mut visit: impl FnMut(&DrawnLinks, &[f32]) -> Result<()>,
    ) -> Result<()> {
        if self.plans.is_empty() {
            self.plans = self.plan(model)?;
        }
        let tables = (self.plans.iter())
            .map(|(plan, counts)| Embedded::new(*counts, |visit| plan.run(model, device, visit)));
        let tables = tables.collect::<Result<Vec<_>>>()?;
        let ends = [&tables[0], &tables[tables.len() - 1]];
        let columns = Decoder::for_links(&self.links).columns(ends.map(|end| end.width))?;
        let score = |pair: &[NodeId; 2]| {
            let [a, b] = [0, 1].map(|end| &ends[end].row(pair[end])[columns[end].clone()]);
            ndarray::aview1(a).dot(&ndarray::aview1(b))
        };
        self.pieces().try_for_each(|piece| {
            let piece = piece?;
            visit(
                &piece,
                &piece.pairs.par_iter().with_min_len(1024).map(score).collect::<Vec<f32>>(),
            )
        })
    }

    fn at_times(
        &self,
        model: &impl GraphModel,
        device: &Device,
        mut visit: impl FnMut(&DrawnLinks, &[f32]) -> Result<()>,
    ) -> Result<()> {
        let (links, decoder) = (&self.links, Decoder::for_links(&self.links));
        let loader = Loader::for_links(links, self.sampler.clone())
            .seed(self.seed)
            .shuffle(false)
            .batch_size(BATCH_PAIRS.div_ceil(1 + links.negatives()));
        let loader = self.input.configure(model.configure(loader))?;
        for batch in loader.transposes(false).build()?.epoch(0) {
            let batch = batch?;
            let times =
                batch.subgraph.visibility().times(links.ends()[0]).unwrap_or_default().to_vec();
            let batch = GraphBatch::new(batch, device)?;
            let (outputs, targets) = forward(model, &batch)?;
            let nodes = targets.ends.map(|of| batch.nodes_of(of));
            let pairs = targets.pairs.iter();
            let drawn = DrawnLinks {
                pairs: pairs
                    .clone()
                    .map(|rows| [0, 1].map(|end| nodes[end][rows[end].index()]))
                    .collect(),
                is_link: targets.labels.iter().map(|&label| label == 1).collect(),
                times: pairs.map(|rows| times[rows[0].index()]).collect(),
            };
            visit(&drawn, &values_of(decoder.scores(outputs, targets)?)?)?;
        }
        Ok(())
    }
}
