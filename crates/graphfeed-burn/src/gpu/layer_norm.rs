//! Layer norm, with a team of units for each row.

use burn_cubecl::cubecl::{self, prelude::*};
use graphfeed_kernels::ops::EPSILON;

use super::{
    array::{Array, team_sum, vector_size},
    dense::Rule,
};
use crate::Activation;

pub(super) fn normalize(x: &Array, gain: &Array, bias: &Array, activation: Activation) -> Array {
    let (gpu, vector) = (x.gpu(), vector_size(x.width));
    let (out, lanes, team) = (gpu.stale(x.rows, x.width), x.width / vector, gpu.team(x.rows));
    gpu.launch(x.rows * team, |client, cubes, cube| {
        let [x_arg, gain, bias, out] = [x, gain, bias, &out].map(Array::arg);
        let rule = activation.into();
        forward::launch(
            client, cubes, cube, vector, x_arg, gain, bias, out, x.rows, lanes, rule, team,
        );
    });
    out
}

/// The gradients of `x` and `gain`, from that before the activation.
pub(super) fn normalize_backward(x: &Array, gain: &Array, gradient: &Array) -> [Array; 2] {
    let (gpu, rows, vector) = (x.gpu(), x.rows, vector_size(x.width));
    let (lanes, team) = (x.width / vector, gpu.team(rows));
    let (to_x, to_gain) = (gpu.stale(rows, x.width), gpu.stale(rows, x.width));
    gpu.launch(rows * team, |client, cubes, cube| {
        let [x, gain, gradient, to_x, to_gain] =
            [x, gain, gradient, &to_x, &to_gain].map(Array::arg);
        backward::launch(
            client, cubes, cube, vector, x, gain, gradient, to_x, to_gain, rows, lanes, team,
        );
    });
    [to_x, to_gain.column_sums()]
}

/// The mean of a row, of which each unit of the team has the `sums` of some vectors.
#[cube]
fn mean_of<N: Size>(sums: Vector<f32, N>, lanes: usize, #[comptime] team: usize) -> Vector<f32, N> {
    Vector::new(team_sum(sums.vector_sum(), team) / (lanes * N::value()) as f32)
}

/// The mean of the row at `start`, and one over its deviation.
#[cube]
fn moments<N: Size>(
    x: &[Vector<f32, N>],
    start: usize,
    lanes: usize,
    #[comptime] team: usize,
) -> (Vector<f32, N>, Vector<f32, N>) {
    let mut sums = Vector::<f32, N>::new(0.0f32);
    for lane in range_stepped(ABSOLUTE_POS % team, lanes, team) {
        sums += x[start + lane];
    }
    let mean = mean_of::<N>(sums, lanes, team);
    let mut squares = Vector::<f32, N>::new(0.0f32);
    for lane in range_stepped(ABSOLUTE_POS % team, lanes, team) {
        let centred = x[start + lane] - mean;
        squares += centred * centred;
    }
    (mean, (mean_of::<N>(squares, lanes, team) + Vector::new(EPSILON)).inverse_sqrt())
}

#[cube(launch)]
#[allow(clippy::too_many_arguments)]
fn forward<N: Size>(
    x: &[Vector<f32, N>],
    gain: &[Vector<f32, N>],
    bias: &[Vector<f32, N>],
    out: &mut [Vector<f32, N>],
    rows: usize,
    lanes: usize,
    rule: Rule,
    #[comptime] team: usize,
) {
    let row = ABSOLUTE_POS / team;
    if row < rows {
        let start = row * lanes;
        let (mean, scale) = moments::<N>(x, start, lanes, team);
        for lane in range_stepped(ABSOLUTE_POS % team, lanes, team) {
            let value = (x[start + lane] - mean) * scale * gain[lane] + bias[lane];
            out[start + lane] = rule.apply::<N>(value, row, lane);
        }
    }
}

#[cube(launch)]
#[allow(clippy::too_many_arguments)]
fn backward<N: Size>(
    x: &[Vector<f32, N>],
    gain: &[Vector<f32, N>],
    gradient: &[Vector<f32, N>],
    to_x: &mut [Vector<f32, N>],
    to_gain: &mut [Vector<f32, N>],
    rows: usize,
    lanes: usize,
    #[comptime] team: usize,
) {
    let row = ABSOLUTE_POS / team;
    if row < rows {
        let start = row * lanes;
        let (mean, scale) = moments::<N>(x, start, lanes, team);
        let mut shifts = Vector::<f32, N>::new(0.0f32);
        let mut slopes = Vector::<f32, N>::new(0.0f32);
        for lane in range_stepped(ABSOLUTE_POS % team, lanes, team) {
            let term = gradient[start + lane] * (x[start + lane] - mean) * scale;
            to_gain[start + lane] = term;
            shifts += gradient[start + lane] * gain[lane];
            slopes += term * gain[lane];
        }
        let (shift, slope) = (mean_of::<N>(shifts, lanes, team), mean_of::<N>(slopes, lanes, team));
        for lane in range_stepped(ABSOLUTE_POS % team, lanes, team) {
            let standardised = (x[start + lane] - mean) * scale;
            to_x[start + lane] =
                (gradient[start + lane] * gain[lane] - shift - standardised * slope) * scale;
        }
    }
}
