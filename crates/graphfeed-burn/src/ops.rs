//! Differentiable operations for building graph layers.
//!
//! Each gives its result in the precision of its first tensor, which on the CPU may be bf16.
//! Like burn's own, they panic if shapes do not fit. The sparse ones need tensors on
//! `Device::flex()` or a [GPU](crate::open_gpu); the dense ones use their [`plain`] forms elsewhere.

mod messages;

use std::sync::Arc;

use burn::Tensor;
use graphfeed_loader::NodeTargets;
use graphfeed_sample::LocalId;

pub use self::messages::*;
use crate::{
    Activation, Adjacency, Error, Noise, Result,
    extension::{has_cpu_kernels, has_kernels, run},
    operation::Operation,
    plain,
    tensors::{column_like, int_tensor},
};

pub use crate::pool::{max_pool, mean_pool, sum_pool};

/// `Ax`: each destination's sum of its sources, weighted by the batch's norm.
#[track_caller]
pub fn aggregate(x: Tensor<2>, adjacency: &Adjacency) -> Tensor<2> {
    if adjacency.is_aggregated() {
        let width = x.dims()[1];
        return x.slice_dim(1, width / 2..width);
    }
    run(Operation::Aggregate { edges: adjacency.reading(&x), joined: false }, [x])
}

/// `[x, Ax]`: each destination's own row, then its [`aggregate`].
#[track_caller]
pub fn join(x: Tensor<2>, adjacency: &Adjacency) -> Tensor<2> {
    if adjacency.is_aggregated() {
        return x;
    }
    run(Operation::Aggregate { edges: adjacency.reading(&x), joined: true }, [x])
}

/// Each destination's sum of its sources, whatever the batch's norm.
#[track_caller]
pub fn sum(x: Tensor<2>, adjacency: &Adjacency) -> Tensor<2> {
    run(Operation::Sum(adjacency.reading(&x)), [x])
}

/// Each destination's mean of its sources, whatever the batch's norm; 0 if it has none.
#[track_caller]
pub fn mean(x: Tensor<2>, adjacency: &Adjacency) -> Tensor<2> {
    let counts = adjacency.edges().ranges().map(|range| range.len().max(1) as f32);
    let degrees = column_like(counts, &x);
    sum(x, adjacency) / degrees
}

/// Each destination's largest source, column by column; 0 if it has none.
#[track_caller]
pub fn max(x: Tensor<2>, adjacency: &Adjacency) -> Tensor<2> {
    run(Operation::Max(adjacency.reading(&x)), [x])
}

/// Aggregates with `weights` (`[edges, heads]`) in place of the batch's norm, with gradients for
/// both. The columns of `x` are divided equally among the heads.
#[track_caller]
pub fn weighted_sum(x: Tensor<2>, weights: Tensor<2>, adjacency: &Adjacency) -> Tensor<2> {
    let (width, heads) = (x.dims()[1], weights.dims()[1]);
    assert!(heads > 0 && width % heads == 0, "{width} columns do not divide among {heads} heads");
    adjacency.reading(&x);
    run(Operation::WeightedSum(adjacency.along(&weights)), [x, weights])
}

/// `activation(x weight + bias)`, in one pass. `weight` is `[inputs, outputs]`.
#[track_caller]
pub fn dense(
    x: Tensor<2>,
    weight: Tensor<2>,
    bias: Option<Tensor<1>>,
    activation: Activation,
) -> Tensor<2> {
    let (width, [inputs, outputs]) = (x.dims()[1], weight.dims());
    assert_eq!(width, inputs, "the input has {width} columns, but the weights take {inputs}");
    let (bias, activation) =
        (row_or_zeros(bias, outputs, &weight), for_mode_of(&weight, activation));
    if !has_kernels(&x) {
        return plain::dense(x, weight, bias, activation);
    }
    run(Operation::Dense { activation, reads_rectified: false }, [x, weight, bias])
}

/// `x` times each block of `weight` that has a row for each of its columns, side by side. On the CPU only.
pub(crate) fn products(x: Tensor<2>, weight: Tensor<2>) -> Tensor<2> {
    let (width, [rows, outputs]) = (x.dims()[1], weight.dims());
    assert!(
        rows.is_multiple_of(width),
        "the input has {width} columns, but the weights take {rows}"
    );
    let bias = row_or_zeros(None, rows.checked_div(width).unwrap_or(1) * outputs, &weight);
    run(
        Operation::Dense { activation: Activation::NONE, reads_rectified: false },
        [x, weight, bias],
    )
}

/// The rest of a layer that has multiplied first, from its [`products`]. On the CPU only.
pub(crate) fn combine(
    products: Tensor<2>,
    adjacency: &Adjacency,
    joined: bool,
    bias: Tensor<1>,
    activation: Activation,
) -> Tensor<2> {
    let bias = row_or_zeros(Some(bias), products.dims()[1] / (1 + usize::from(joined)), &products);
    let (edges, activation) = (adjacency.reading(&products), for_mode_of(&bias, activation));
    run(Operation::Combine { edges, joined, activation }, [products, bias])
}

/// `activation(x + bias)`, in one pass.
#[track_caller]
pub fn activate(x: Tensor<2>, bias: Option<Tensor<1>>, activation: Activation) -> Tensor<2> {
    let bias = row_or_zeros(bias, x.dims()[1], &x);
    let activation = for_mode_of(&bias, activation);
    if !has_kernels(&x) {
        return plain::activate(x, bias, activation);
    }
    run(Operation::Activate(activation), [x, bias])
}

/// `x`, times `slope` where it is negative.
pub fn leaky_relu(x: Tensor<2>, slope: f64) -> Tensor<2> {
    match has_cpu_kernels(&x) {
        true => run(Operation::LeakyRelu(slope as f32), [x]),
        false => burn::tensor::activation::leaky_relu(x, slope),
    }
}

/// Zeroes each value with the chance `rate`, by the next mask of `noise`, and scales up the rest.
///
/// Sparse features stay sparse. If they are standardised, a dropped value becomes what a zero became.
#[track_caller]
pub fn dropout(x: Tensor<2>, rate: f64, noise: Noise) -> Tensor<2> {
    activate(x, None, Activation::NONE.with_dropout(rate, noise))
}

/// Standardises each row, then gives `activation(gain * row + bias)`, in one pass.
#[track_caller]
pub fn layer_norm(
    x: Tensor<2>,
    gain: Tensor<1>,
    bias: Tensor<1>,
    activation: Activation,
) -> Tensor<2> {
    let [gain, bias] = [gain, bias].map(|values| row_or_zeros(Some(values), x.dims()[1], &x));
    let activation = for_mode_of(&gain, activation);
    if !has_kernels(&x) {
        return plain::layer_norm(x, gain, bias, activation);
    }
    run(Operation::LayerNorm(activation), [x, gain, bias])
}

/// The targets' weighted loss; see [`GraphBatch::loss`](crate::GraphBatch::loss), which checks the shapes.
pub fn loss(logits: Tensor<2>, targets: &Arc<NodeTargets>) -> Tensor<1> {
    if let Some(loss) = crate::loss::without_kernel(&logits, targets) {
        return loss;
    }
    if !has_kernels(&logits) {
        return plain::loss(logits, targets);
    }
    run(Operation::Loss(targets.clone()), [logits]).reshape([1])
}

/// The given rows of `x`, which may repeat.
pub(crate) fn select_rows(
    x: Tensor<2>,
    rows: impl Iterator<Item = u32> + Clone,
) -> Result<Tensor<2>> {
    let [count, width] = x.dims();
    match rows.clone().max() {
        None => Ok(Tensor::zeros([0, width], &x.device())),
        Some(last) if last as usize >= count => {
            Err(Error::Invalid(format!("row {last} is needed, but the model has only {count}")))
        }
        // burn's gradient of `select` goes through the rows one after another.
        Some(_) if has_kernels(&x) => {
            Ok(sum(x, &Adjacency::picking(rows.map(LocalId).collect(), count)))
        }
        Some(_) => int_tensor(rows, &x.device()).map(|rows| x.select(0, rows)),
    }
}

/// Turns dropout off unless `parameter` is being trained.
pub(crate) fn for_mode_of(parameter: &Tensor<2>, activation: Activation) -> Activation {
    let without_dropout = Activation { relu: activation.relu, ..Activation::NONE };
    if parameter.device().is_autodiff() { activation.next_use() } else { without_dropout }
}

#[track_caller]
pub(crate) fn row_or_zeros(values: Option<Tensor<1>>, width: usize, like: &Tensor<2>) -> Tensor<2> {
    let Some(values) = values else {
        return Tensor::zeros([1, width], (&like.device(), like.dtype()));
    };
    assert_eq!(values.dims(), [width], "a bias or gain needs one value for each column");
    values.reshape([1, width])
}
