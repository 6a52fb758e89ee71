//! A step of Adam, in one parallel pass over the weights.

use rayon::prelude::*;

use crate::simd::arch;

/// PyTorch's, so that settings carry over. burn's own default is 1e-5.
pub const EPSILON: f32 = 1e-8;
/// How slowly the running means of the gradient and of its square forget.
pub const BETAS: [f32; 2] = [0.9, 0.999];
/// Enough values to be worth waking a thread for.
const CHUNK: usize = 1 << 15;

/// The settings of one step.
#[derive(Clone, Copy, Debug)]
pub struct Step {
    /// The learning rate.
    pub rate: f32,
    /// The weight decay, which is added to the gradient as an L2 penalty.
    pub penalty: f32,
    /// The step's number, counted from 1.
    pub time: usize,
}

impl Step {
    /// Updates the weights and their two moments. All four slices must be equally long.
    pub fn update(
        self,
        gradient: &[f32],
        weights: &mut [f32],
        means: &mut [f32],
        squares: &mut [f32],
    ) {
        let Self { rate, penalty, time } = self;
        let [first, second] = BETAS.map(|beta| 1.0 - beta.powi(time as i32));
        let (factor, epsilon) = (second.sqrt() / first, EPSILON * second.sqrt());
        let [weights, means, squares] =
            [weights, means, squares].map(|values| values.par_chunks_mut(CHUNK));
        let chunks = (gradient.par_chunks(CHUNK), weights, means, squares);
        chunks.into_par_iter().for_each(|(gradient, weights, means, squares)| {
            let values = gradient.iter().zip(weights).zip(means.iter_mut().zip(squares));
            arch().dispatch(
                #[inline(always)]
                move || {
                    for ((gradient, weight), (mean, square)) in values {
                        let gradient = *weight * penalty + gradient;
                        *mean = *mean * BETAS[0] + gradient * (1.0 - BETAS[0]);
                        *square = *square * BETAS[1] + gradient * gradient * (1.0 - BETAS[1]);
                        *weight -= *mean * factor / (square.sqrt() + epsilon) * rate;
                    }
                },
            );
        });
    }
}
