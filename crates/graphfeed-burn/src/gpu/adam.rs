//! A step of Adam in one launch. burn's takes a dozen, which outlast a small batch's gradients.

use burn::{Tensor, tensor::DType};
use burn_cubecl::{
    CubeBackend,
    cubecl::{self, prelude::*},
};
use graphfeed_kernels::adam::{BETAS, EPSILON, Step};

use super::array::{Array, Gpu};

impl Gpu {
    /// The new weights and their two moments, or `None` unless all are f32.
    pub fn adam<const D: usize>(
        &self,
        Step { rate, penalty, time }: Step,
        tensors: [Tensor<D>; 4],
    ) -> Option<[Tensor<D>; 3]> {
        let (shape, len) = (tensors[0].dims(), tensors[0].shape().num_elements());
        let column = |tensor: Tensor<D>| {
            let tensor = Some(tensor).filter(|tensor| tensor.dtype() == DType::F32)?;
            tensor.reshape([len, 1]).try_into_primitive::<CubeBackend>().ok().map(Array::from)
        };
        let [gradient, weights, means, squares] = tensors.map(column);
        let old = [gradient?, weights?, means?, squares?];
        let new = [(); 3].map(|()| self.stale(len, 1));
        let [first, second] = BETAS.map(|beta| 1.0 - beta.powi(time as i32));
        let (factor, epsilon) = (second.sqrt() / first, EPSILON * second.sqrt());
        self.launch(len, |client, cubes, cube| {
            let [gradient, weights, means, squares] = old.each_ref().map(Array::arg);
            let [new_weights, new_means, new_squares] = new.each_ref().map(Array::arg);
            let numbers = NumbersLaunch::new(rate, penalty, factor, epsilon, BETAS[0], BETAS[1]);
            update::launch(
                client,
                cubes,
                cube,
                gradient,
                weights,
                means,
                squares,
                new_weights,
                new_means,
                new_squares,
                numbers,
            );
        });
        Some(new.map(|new| Tensor::<2>::from_primitive::<CubeBackend>(new.into()).reshape(shape)))
    }
}

#[derive(CubeLaunch, CubeType)]
struct Numbers {
    rate: f32,
    penalty: f32,
    factor: f32,
    epsilon: f32,
    first_beta: f32,
    second_beta: f32,
}

#[cube(launch)]
#[allow(clippy::too_many_arguments)]
fn update(
    gradient: &[f32],
    weights: &[f32],
    means: &[f32],
    squares: &[f32],
    new_weights: &mut [f32],
    new_means: &mut [f32],
    new_squares: &mut [f32],
    numbers: Numbers,
) {
    let (at, first, second) = (ABSOLUTE_POS, numbers.first_beta, numbers.second_beta);
    if at < weights.len() {
        let slope = weights[at] * numbers.penalty + gradient[at];
        let mean = means[at] * first + slope * (1.0f32 - first);
        let square = squares[at] * second + slope * slope * (1.0f32 - second);
        let step = mean * numbers.factor / (square.sqrt() + numbers.epsilon);
        new_weights[at] = weights[at] - step * numbers.rate;
        new_means[at] = mean;
        new_squares[at] = square;
    }
}
