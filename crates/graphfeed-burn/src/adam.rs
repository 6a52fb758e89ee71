//! A step of Adam on either device.

use burn::{
    Tensor,
    tensor::{DType, Device},
};
use graphfeed_kernels::adam::Step;

use crate::{cpu, gpu::Gpu};

/// Whether [`adam_step`] takes such weights: f32, on the CPU or a GPU.
pub fn has_adam_step<const D: usize>(weights: &Tensor<D>) -> bool {
    let device = weights.device();
    weights.dtype() == DType::F32 && (device == Device::flex() || Gpu::of(&device).is_some())
}

/// The weights and their two moments after a step of Adam, in one pass. The moments start at zero.
///
/// Panics unless the tensors are alike, without autodiff, and [taken](has_adam_step).
pub fn adam_step<const D: usize>(
    step: Step,
    weights: Tensor<D>,
    gradient: Tensor<D>,
    moments: Option<[Tensor<D>; 2]>,
) -> [Tensor<D>; 3] {
    let [means, squares] = moments.unwrap_or_else(|| [(); 2].map(|()| weights.zeros_like()));
    match Gpu::of(&weights.device()) {
        Some(gpu) => gpu
            .adam(step, [gradient, weights, means, squares])
            .expect("they are f32, without autodiff"),
        None => cpu::adam(step, weights, [gradient, means, squares]),
    }
}
