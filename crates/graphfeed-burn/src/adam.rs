//! A step of Adam on either device.

use burn::{
    Tensor,
    tensor::{DType, Device, IndexingUpdateOp},
};
use graphfeed_kernels::adam::Step;

use crate::{cpu, gpu::Gpu, ops::select_rows, tensors::int_tensor};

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

/// As [`adam_step`], for only these distinct `rows` of a table, for which `gradient` has a row each.
///
/// The other rows and their moments stay. Tensors that nothing else holds are changed in place.
pub fn adam_step_of_rows(
    step: Step,
    table: Tensor<2>,
    (rows, gradient): (&[u32], Tensor<2>),
    moments: Option<[Tensor<2>; 2]>,
) -> [Tensor<2>; 3] {
    let [means, squares] = moments.unwrap_or_else(|| [(); 2].map(|()| table.zeros_like()));
    let (whole, rows_again) = ([table, means, squares], rows.iter().copied());
    let pick = |all: &Tensor<2>| select_rows(all.clone(), rows_again.clone());
    let [weights, means, squares] = whole.each_ref().map(|all| pick(all).expect("they are rows"));
    let mut new = adam_step(step, weights, gradient, Some([means, squares])).into_iter();
    whole.map(|all| {
        let (new, device) = (new.next().expect("there is one for each"), all.device());
        if Gpu::of(&device).is_none() {
            return cpu::with_rows(all, rows, new);
        }
        let rows = int_tensor(rows_again.clone(), &device).expect("a GPU's array has fewer rows");
        all.select_assign(0, rows, new, IndexingUpdateOp::Assign)
    })
}
