//! A step of Adam, in one parallel pass over the weights.

use rayon::prelude::*;

use crate::{parallel::in_parallel, simd::arch};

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
    /// Updates the two moments, and replaces the `gradient` by the new weights, since the old ones
    /// are often shared. All four slices must be equally long.
    pub fn update(
        self,
        weights: &[f32],
        gradient: &mut [f32],
        means: &mut [f32],
        squares: &mut [f32],
    ) {
        let Self { rate, penalty, time } = self;
        let [first, second] = BETAS.map(|beta| 1.0 - beta.powi(time as i32));
        let (factor, epsilon) = (second.sqrt() / first, EPSILON * second.sqrt());
        let [gradient, means, squares] =
            [gradient, means, squares].map(|values| values.par_chunks_mut(CHUNK));
        let chunks = (weights.par_chunks(CHUNK), gradient, means, squares).into_par_iter();
        in_parallel(|| {
            chunks.for_each(|(weights, gradient, means, squares)| {
                let values = weights.iter().zip(gradient).zip(means.iter_mut().zip(squares));
                arch().dispatch(
                    #[inline(always)]
                    move || {
                        for ((weight, out), (mean, square)) in values {
                            let gradient = weight * penalty + *out;
                            *mean = flushed(*mean * BETAS[0] + gradient * (1.0 - BETAS[0]));
                            *square = flushed(
                                *square * BETAS[1] + gradient * gradient * (1.0 - BETAS[1]),
                            );
                            *out = weight - *mean * factor / (square.sqrt() + epsilon) * rate;
                        }
                    },
                );
            })
        });
    }
}

/// The moments of a rare word's weights decay into subnormal numbers, which are slow. Beside
/// [`EPSILON`], one this small moves no weight.
#[inline(always)]
fn flushed(moment: f32) -> f32 {
    if moment.abs() < 1e-30 { 0.0 } else { moment }
}
