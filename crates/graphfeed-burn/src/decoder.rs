use std::ops::Range;

use burn::{
    Tensor,
    tensor::{TensorData, activation::log_sigmoid},
};
use graphfeed_loader::LinkTargets;
use graphfeed_sample::Links;

use crate::{Error, Result, ops::select_rows, tensors::widened};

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
        let columns = self.columns(outputs.each_ref().map(|output| output.dims()[1]))?;
        let outputs = outputs.map(widened);
        let end = |end: usize| -> Result<_> {
            let rows =
                select_rows(outputs[end].clone(), targets.pairs.iter().map(|pair| pair[end].0))?;
            Ok(if self == Self::Dot { rows } else { rows.slice_dim(1, columns[end].clone()) })
        };
        Ok((end(0)? * end(1)?).sum_dim(1).reshape([targets.pairs.len()]))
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
