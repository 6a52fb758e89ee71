//! The mean gradient of several batches, each weighted by its targets, on one rank or on many.

use burn::{
    Tensor,
    module::{Module, ModuleVisitor, Param},
    optim::GradientsParams,
    tensor::{DType, Device, TensorData},
};

use crate::{Ranks, Result, device::values_of};

/// All parameters' gradients end to end, so that one all-reduce carries them.
#[derive(Default)]
pub(crate) struct GradientSum {
    values: Option<Tensor<1>>,
    /// The targets so far, then for each parameter the batches that gave it a gradient.
    counts: Vec<f64>,
}

impl GradientSum {
    pub fn add(&mut self, model: &impl Module, gradients: GradientsParams, targets: usize) {
        let mut flat = Flatten { gradients, pieces: Vec::new(), counts: vec![targets as f64] };
        model.visit(&mut flat);
        let weighted = Tensor::cat(flat.pieces, 0).mul_scalar(targets as f32);
        self.values = Some(self.values.take().into_iter().fold(weighted, Tensor::add));
        self.counts.resize(flat.counts.len(), 0.0);
        self.counts.iter_mut().zip(flat.counts).for_each(|(sum, count)| *sum += count);
    }

    /// The mean over all ranks, or `None` if none had a target. `device` is without autodiff.
    pub fn take_mean(
        &mut self,
        model: &impl Module,
        ranks: &Ranks,
        device: &Device,
    ) -> Result<Option<GradientsParams>> {
        if self.values.is_none() {
            self.add(model, GradientsParams::new(), 0);
        }
        let Self { values, mut counts } = std::mem::take(self);
        ranks.sum_f64(&mut counts)?;
        let Some(mut values) = values.filter(|_| counts[0] > 0.0) else { return Ok(None) };
        if !ranks.is_alone() {
            let mut sums = values_of(values)?;
            ranks.sum_f32(&mut sums)?;
            let shape = [sums.len()];
            values = Tensor::from_data(TensorData::new(sums, shape), (device, DType::F32));
        }
        let mut unflatten = Unflatten {
            values: values.div_scalar(counts[0] as f32),
            start: 0,
            counts: counts[1..].iter(),
            gradients: GradientsParams::new(),
        };
        model.visit(&mut unflatten);
        Ok(Some(unflatten.gradients))
    }
}

struct Flatten {
    gradients: GradientsParams,
    pieces: Vec<Tensor<1>>,
    counts: Vec<f64>,
}

impl ModuleVisitor for Flatten {
    fn visit_float<const D: usize>(&mut self, param: &Param<Tensor<D>>) {
        if !param.is_require_grad() {
            return;
        }
        let gradient = self.gradients.remove::<D>(param.id);
        self.counts.push(f64::from(gradient.is_some()));
        let gradient = gradient.unwrap_or_else(|| param.val().inner().zeros_like());
        let len = gradient.shape().num_elements();
        self.pieces.push(gradient.reshape([len]).cast(DType::F32));
    }
}

struct Unflatten<'a> {
    values: Tensor<1>,
    start: usize,
    counts: std::slice::Iter<'a, f64>,
    gradients: GradientsParams,
}

impl ModuleVisitor for Unflatten<'_> {
    fn visit_float<const D: usize>(&mut self, param: &Param<Tensor<D>>) {
        if !param.is_require_grad() {
            return;
        }
        let like = param.val();
        let range = self.start..self.start + like.shape().num_elements();
        self.start = range.end;
        // A parameter that no batch used takes no step, as with a single batch.
        if self.counts.next().is_some_and(|&batches| batches > 0.0) {
            let gradient = self.values.clone().slice_dim(0, range).reshape(like.dims());
            self.gradients.register::<D>(param.id, gradient.cast(like.dtype()));
        }
    }
}
