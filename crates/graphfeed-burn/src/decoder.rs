use std::{collections::BTreeSet, ops::Range, sync::Arc};

use burn::{
    Tensor,
    module::{Module, Param},
    tensor::{TensorData, activation::log_sigmoid},
};
use graphfeed_loader::{LinkTargets, NodeTargets, TargetLabels};
use graphfeed_sample::{Buffer, Links, LocalId};

use crate::{
    Activation, Error, Result,
    layers::Init,
    ops::{self, select_rows},
    tensors::widened,
};

/// A ranking loss sets each link against the negatives of this many links, but no more than `MOST_RIVALS`.
const POOLED_LINKS: usize = 512;
const MOST_RIVALS: usize = 8192;

/// How two nodes' outputs make the score of a link, as a logit. It has no weights of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Decoder {
    /// The dot product.
    Dot,
    /// The first half of the source's row times the second half of the destination's, so that a
    /// link and its reverse can differ.
    Directed,
}

impl Decoder {
    /// `Directed` for a relation within one type that is not symmetric, else `Dot`.
    pub fn for_links(links: &Links) -> Self {
        let [from, to] = links.ends();
        if from == to && !links.is_undirected() { Self::Directed } else { Self::Dot }
    }

    /// Which output columns are read of a source and of a destination, given how many each has.
    pub fn columns(self, [width, other]: [usize; 2]) -> Result<[Range<usize>; 2]> {
        if width != other {
            return Err(Error::Invalid(format!(
                "sources have {width} outputs but destinations {other}: they need the same number"
            )));
        }
        match self {
            Self::Dot => Ok([0..width, 0..width]),
            Self::Directed if width > 1 => Ok([0..width / 2, width - width / 2..width]),
            Self::Directed => {
                Err(Error::Invalid("scoring directed links needs 2 or more outputs".into()))
            }
        }
    }

    /// Each pair's score, from the last layer's outputs for the sources' and destinations' types.
    pub fn scores(self, outputs: [Tensor<2>; 2], targets: &LinkTargets) -> Result<Tensor<1>> {
        let outputs = outputs.map(widened);
        let end = |end: usize| {
            self.read(&outputs, end, targets.pairs.iter().map(move |pair| pair[end].0))
        };
        Ok((end(0)? * end(1)?).sum_dim(1).reshape([targets.pairs.len()]))
    }

    /// What is read of these rows of the sources (`end` 0) or the destinations (`end` 1).
    fn read(
        self,
        outputs: &[Tensor<2>; 2],
        end: usize,
        rows: impl Iterator<Item = u32> + Clone,
    ) -> Result<Tensor<2>> {
        let columns = self.columns(outputs.each_ref().map(|output| output.dims()[1]))?;
        let rows = select_rows(outputs[end].clone(), rows)?;
        Ok(if self == Self::Dot { rows } else { rows.slice_dim(1, columns[end].clone()) })
    }

    /// The cross entropy of picking each link's destination from among the negatives of the
    /// batch's first 512 links. So with one negative each, every link has about 512 rivals.
    ///
    /// The links must have no times, as a negative's row would be of another time than theirs.
    pub fn ranking_loss(self, outputs: [Tensor<2>; 2], targets: &LinkTargets) -> Result<Tensor<1>> {
        let outputs = outputs.map(widened);
        let [sources, destinations] =
            [0, 1].map(|end| self.read(&outputs, end, ends_of(targets, 1, end)));
        let rivals = self.read(&outputs, 1, rivals(targets, 0, 1).into_iter())?;
        Ok(choice_loss(sources?, destinations?, rivals))
    }

    /// The weighted binary cross entropy of the pairs' [`scores`](Self::scores).
    pub fn loss(self, outputs: [Tensor<2>; 2], targets: &LinkTargets) -> Result<Tensor<1>> {
        let scores = self.scores(outputs, targets)?;
        let constant = |values: Vec<f32>| {
            let data = TensorData::new(values, [targets.pairs.len()]);
            Tensor::<1>::from_data(data, (&scores.device(), scores.dtype()))
        };
        let signs =
            constant(targets.labels.iter().map(|&label| 2.0 * f32::from(label) - 1.0).collect());
        let weights = constant(targets.weights.to_vec());
        Ok(-(log_sigmoid(scores * signs) * weights).sum())
    }
}

/// One end's row of each pair that has this label.
fn ends_of(targets: &LinkTargets, label: u8, end: usize) -> impl Iterator<Item = u32> + Clone {
    let pairs = targets.pairs.iter().zip(targets.labels.iter());
    pairs.filter(move |pair| *pair.1 == label).map(move |pair| pair.0[end].0)
}

fn rivals(targets: &LinkTargets, label: u8, end: usize) -> Vec<u32> {
    let [negatives, links] = [0, 1].map(|label| ends_of(targets, label, end).count());
    let count = (POOLED_LINKS * negatives.div_ceil(links.max(1))).min(MOST_RIVALS);
    BTreeSet::from_iter(ends_of(targets, label, end).take(count)).into_iter().collect()
}

/// The mean cross entropy of each query's product with its own answer, among those with the `rivals`.
fn choice_loss(queries: Tensor<2>, answers: Tensor<2>, rivals: Tensor<2>) -> Tensor<1> {
    let (count, mut logits) = (queries.dims()[0], (queries.clone() * answers).sum_dim(1));
    if rivals.dims()[0] > 0 {
        let others = ops::dense(queries, rivals.transpose(), None, Activation::NONE);
        logits = Tensor::cat(vec![logits, others], 1);
    }
    let targets = NodeTargets {
        node_type: Default::default(),
        rows: (0..count as u32).map(LocalId).collect(),
        labels: TargetLabels::Classes(Buffer::filled(count, 0)),
        weights: Buffer::filled(count, (count as f32).recip()),
    };
    ops::loss(logits, &Arc::new(targets))
}

/// How a relation's row joins those of a link's ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TripleScore {
    /// The sum of the three rows' products, which is the same in both directions (Yang et al.).
    DistMult,
    /// The same in complex numbers, with the destination's conjugate (Trouillon et al.). A row has
    /// the real parts, then the imaginary ones.
    ComplEx,
}

/// Scores the links of several relations, with a learned row for each.
#[derive(Module, Debug)]
pub struct RelationDecoder {
    /// `[relations, width]`.
    pub rows: Param<Tensor<2>>,
    #[module(skip)]
    score: TripleScore,
}

impl RelationDecoder {
    /// For outputs of `width` columns, which ComplEx needs to be even.
    pub fn new(score: TripleScore, relations: usize, width: usize, init: &mut Init) -> Self {
        Self { rows: init.uniform([relations, width], 1.0), score }
    }

    /// From the `rows` of one `end` of some links and their `relations`, the rows whose products
    /// with those of the other end are the links' scores. The sources are end 0.
    pub fn queries(
        &self,
        end: usize,
        rows: Tensor<2>,
        relations: impl Iterator<Item = u32> + Clone,
    ) -> Result<Tensor<2>> {
        let (factors, width) = (select_rows(self.rows.val(), relations)?, rows.dims()[1]);
        if self.score == TripleScore::DistMult {
            return Ok(rows * factors);
        }
        let parts = |x: Tensor<2>| {
            [0..width / 2, width / 2..width].map(|part| x.clone().slice_dim(1, part))
        };
        let ([a, b], [c, d]) = (parts(rows), parts(factors));
        let d = if end == 0 { d } else { -d };
        Ok(Tensor::cat(vec![a.clone() * c.clone() - b.clone() * d.clone(), a * d + b * c], 1))
    }

    /// As [`Decoder::ranking_loss`], for either end of `triples`, which are rows of the batch's
    /// pairs with a relation each.
    pub fn loss(
        &self,
        outputs: [Tensor<2>; 2],
        targets: &LinkTargets,
        triples: &[([LocalId; 2], u32)],
    ) -> Result<Tensor<1>> {
        let outputs = outputs.map(widened);
        let rows = |end: usize| {
            select_rows(outputs[end].clone(), triples.iter().map(move |triple| triple.0[end].0))
        };
        let ends = [rows(0)?, rows(1)?];
        let from = |end: usize| -> Result<_> {
            let queries =
                self.queries(end, ends[end].clone(), triples.iter().map(|triple| triple.1))?;
            // Negatives are of the destinations' type. Another type has only the links' own sources.
            let is_drawn = end == 0 || targets.ends[0] == targets.ends[1];
            let others = if is_drawn { rivals(targets, 0, 1) } else { rivals(targets, 1, 0) };
            let others = select_rows(outputs[1 - end].clone(), others.into_iter())?;
            Ok(choice_loss(queries, ends[1 - end].clone(), others))
        };
        Ok((from(0)? + from(1)?) / 2.0)
    }
}
