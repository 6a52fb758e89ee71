//! Matrix products, on burn's kernel, and the activation that follows them.
//!
//! burn chooses and compiles its kernel by the matrices' shapes, and a batch's rows change every
//! step. So rows go in as a stack of blocks of one size, of which only the number changes. That also
//! spreads a weight's gradient, which is a long sum into a small matrix, over the whole device.

use burn::tensor::DType;
use burn_cubecl::{
    cubecl::{self, prelude::*},
    kernel::matmul::{MatmulStrategy, matmul},
    ops::permute,
    tensor::CubeTensor,
};

use super::array::{Array, vector_size};
use crate::Activation;

/// The least for which burn takes its larger tiles.
const BLOCK_ROWS: usize = 512;

fn in_blocks(x: &Array) -> Array {
    x.all().padded(x.rows.max(1).next_multiple_of(BLOCK_ROWS))
}

fn transposed(stack: CubeTensor) -> CubeTensor {
    permute(stack, &[0, 2, 1])
}

/// The products of `blocks` pairs, one below the other.
fn products(left: CubeTensor, right: CubeTensor, like: &Array, shape: [usize; 3]) -> Array {
    let [blocks, rows, width] = shape;
    let out = like.gpu().stale(blocks * rows, width);
    matmul(left, right, Some(out.stacked(rows)), MatmulStrategy::Cube, DType::F32)
        .expect("burn has a matrix product for every GPU");
    out
}

pub(super) fn multiply(x: &Array, weight: &Array) -> Array {
    if weight.rows * weight.width == 0 {
        return zeros(x, x.rows, weight.width);
    }
    let padded = in_blocks(x);
    let shape = [padded.rows / BLOCK_ROWS, BLOCK_ROWS, weight.width];
    products(padded.stacked(BLOCK_ROWS), weight.stacked(weight.rows), x, shape).part(
        0,
        x.rows,
        weight.width,
    )
}

/// The gradients of `x` and `weight`, where `needed`, from that of their product.
pub(super) fn multiply_backward(
    x: &Array,
    weight: &Array,
    gradient: &Array,
    needed: &[bool],
) -> [Option<Array>; 2] {
    let (inner, outer) = (weight.rows, weight.width);
    if inner * outer == 0 {
        return [Some(zeros(x, x.rows, inner)), Some(zeros(x, inner, outer))];
    }
    let gradient = in_blocks(gradient);
    let (blocks, stack) = (gradient.rows / BLOCK_ROWS, gradient.stacked(BLOCK_ROWS));
    let to_x = needed[0].then(|| {
        let weight = transposed(weight.stacked(inner));
        products(stack.clone(), weight, x, [blocks, BLOCK_ROWS, inner]).part(0, x.rows, inner)
    });
    let to_weight = needed[1].then(|| {
        let left = transposed(in_blocks(x).stacked(BLOCK_ROWS));
        let partials = products(left, stack, x, [blocks, inner, outer]);
        partials.part(0, blocks, inner * outer).column_sums().part(0, inner, outer)
    });
    [to_x, to_weight]
}

fn zeros(like: &Array, rows: usize, width: usize) -> Array {
    like.gpu().stale(0, width).all().padded(rows)
}

/// An [`Activation`] as the kernels take it.
#[derive(CubeLaunch, CubeType)]
pub(super) struct Rule {
    key: u64,
    threshold: u32,
    scale: f32,
    #[cube(comptime)]
    relu: bool,
}

impl From<Activation> for RuleLaunch {
    fn from(Activation { key, threshold, scale, relu }: Activation) -> Self {
        Self::new(key, threshold, scale, relu)
    }
}

#[cube]
impl Rule {
    /// The same hashes as in [`Activation::mask`], so that both devices drop the same values.
    fn masked<N: Size>(&self, values: Vector<f32, N>, row: usize, lane: usize) -> Vector<f32, N> {
        let mut masked = values;
        if self.threshold > 0 {
            let z = self.key + (row as u64 + 1) * 0x9e37_79b9_7f4a_7c15u64;
            let z = (z ^ (z >> 30)) * 0xbf58_476d_1ce4_e5b9u64;
            let z = (z ^ (z >> 27)) * 0x94d0_49bb_1331_11ebu64;
            let start = (z ^ (z >> 31)) as u32;
            #[unroll]
            for place in 0..N::value() {
                let bits = start + (lane * N::value() + place) as u32 * 0x9e37_79b9u32;
                let bits = (bits ^ (bits >> 16)) * 0x21f0_aaadu32;
                let bits = (bits ^ (bits >> 15)) * 0x735a_2d97u32;
                let factor = select(bits >= self.threshold, self.scale, 0.0f32);
                masked.insert(place, values.extract(place) * factor);
            }
        }
        masked
    }

    /// A NaN stays one, so that divergence reaches the loss.
    pub(super) fn apply<N: Size>(
        &self,
        values: Vector<f32, N>,
        row: usize,
        lane: usize,
    ) -> Vector<f32, N> {
        let zero = Vector::<f32, N>::new(0.0f32);
        let mut kept = values;
        if comptime![self.relu] {
            kept = select_many(values.less_than(&zero), zero, values);
        }
        self.masked::<N>(kept, row, lane)
    }
}

pub(super) fn activate(x: &Array, bias: &Array, activation: Activation) -> Array {
    let (gpu, vector) = (x.gpu(), vector_size(x.width));
    let (out, lanes) = (gpu.stale(x.rows, x.width), x.width / vector);
    gpu.launch(x.rows * lanes, |client, cubes, cube| {
        let rule = activation.into();
        forward::launch(
            client,
            cubes,
            cube,
            vector,
            x.arg(),
            bias.arg(),
            out.arg(),
            x.rows,
            lanes,
            rule,
        );
    });
    out
}

/// The gradient before the activation.
pub(super) fn undo_activation(output: &Array, gradient: &Array, activation: Activation) -> Array {
    if !activation.relu && !activation.drops() {
        return gradient.clone();
    }
    let (gpu, rows, vector) = (output.gpu(), output.rows, vector_size(output.width));
    let (out, lanes) = (gpu.stale(rows, output.width), output.width / vector);
    gpu.launch(rows * lanes, |client, cubes, cube| {
        let (output, gradient, rule) = (output.arg(), gradient.arg(), activation.into());
        backward::launch(
            client,
            cubes,
            cube,
            vector,
            output,
            gradient,
            out.arg(),
            rows,
            lanes,
            rule,
        );
    });
    out
}

#[cube(launch)]
fn forward<N: Size>(
    x: &[Vector<f32, N>],
    bias: &[Vector<f32, N>],
    out: &mut [Vector<f32, N>],
    rows: usize,
    lanes: usize,
    rule: Rule,
) {
    let (row, lane) = (ABSOLUTE_POS / lanes, ABSOLUTE_POS % lanes);
    if row < rows {
        out[ABSOLUTE_POS] = rule.apply::<N>(x[ABSOLUTE_POS] + bias[lane], row, lane);
    }
}

#[cube(launch)]
fn backward<N: Size>(
    output: &[Vector<f32, N>],
    gradient: &[Vector<f32, N>],
    out: &mut [Vector<f32, N>],
    rows: usize,
    lanes: usize,
    rule: Rule,
) {
    let (row, lane) = (ABSOLUTE_POS / lanes, ABSOLUTE_POS % lanes);
    if row < rows {
        if comptime![rule.relu] {
            // The output shows what was kept.
            let zero = Vector::<f32, N>::new(0.0f32);
            let kept = output[ABSOLUTE_POS].greater_than(&zero);
            out[ABSOLUTE_POS] =
                gradient[ABSOLUTE_POS] * select_many(kept, Vector::new(rule.scale), zero);
        } else {
            out[ABSOLUTE_POS] = rule.masked::<N>(gradient[ABSOLUTE_POS], row, lane);
        }
    }
}
