//! The dense [`ops`](crate::ops) in burn's stock operations.
//!
//! They serve other backends and float types, and are what the fused kernels are tested against.
//! Biases and gains are `[1, columns]`.

use burn::{
    Tensor,
    tensor::{Int, TensorData, activation},
};
use graphfeed_kernels::{Matrix, ops::EPSILON};
use graphfeed_loader::{NodeTargets, TargetLabels};

use crate::{
    Activation,
    extension::{has_kernels, run},
    operation::Operation,
};

fn constant(values: Vec<f32>, shape: [usize; 2], like: &Tensor<2>) -> Tensor<2> {
    Tensor::from_data(TensorData::new(values, shape), (&like.device(), like.dtype()))
}

/// See [`ops::activate`](crate::ops::activate). The dropout mask is the same as there.
pub fn activate(x: Tensor<2>, bias: Tensor<2>, activation: Activation) -> Tensor<2> {
    let [rows, width] = x.dims();
    let x = if activation.relu { activation::relu(x + bias) } else { x + bias };
    if !activation.drops() {
        return x;
    }
    let mut mask = vec![1.0; rows * width];
    mask.chunks_mut(width.max(1)).enumerate().for_each(|(row, mask)| activation.mask(row, mask));
    constant(mask, [rows, width], &x) * x
}

/// See [`ops::dense`](crate::ops::dense).
pub fn dense(
    x: Tensor<2>,
    weight: Tensor<2>,
    bias: Tensor<2>,
    activation: Activation,
) -> Tensor<2> {
    activate(x.matmul(weight), bias, activation)
}

/// See [`ops::layer_norm`](crate::ops::layer_norm).
pub fn layer_norm(
    x: Tensor<2>,
    gain: Tensor<2>,
    bias: Tensor<2>,
    activation: Activation,
) -> Tensor<2> {
    let centred = x.clone() - x.mean_dim(1);
    let deviation = centred.clone().square().mean_dim(1).add_scalar(EPSILON).sqrt();
    activate(centred / deviation * gain, bias, activation)
}

/// Each column's mean and its variance about that, as two rows.
pub fn column_moments(x: Tensor<2>) -> Tensor<2> {
    let means = x.clone().mean_dim(0);
    Tensor::cat(vec![means.clone(), (x - means).square().mean_dim(0)], 0)
}

/// See [`BatchNorm`](crate::layers::BatchNorm).
pub fn batch_norm(
    x: Tensor<2>,
    moments: Tensor<2>,
    [gain, bias]: [Tensor<2>; 2],
    activation: Activation,
) -> Tensor<2> {
    let [means, variances] = [0, 1].map(|row| moments.clone().slice_dim(0, row..row + 1));
    let scaled = (x - means) * (gain / variances.add_scalar(EPSILON).sqrt());
    // On a GPU, that makes the dropout mask there.
    match has_kernels(&scaled) {
        true => run(Operation::Activate(activation), [scaled, bias]),
        false => activate(scaled, bias, activation),
    }
}

/// See [`ops::loss`](crate::ops::loss).
pub fn loss(logits: Tensor<2>, targets: &NodeTargets) -> Tensor<1> {
    let rows = indices(targets.rows.iter().map(|row| row.0), &logits);
    loss_of_rows(logits.select(0, rows), targets)
}

fn indices(values: impl ExactSizeIterator<Item = u32>, like: &Tensor<2>) -> Tensor<1, Int> {
    let shape = [values.len()];
    Tensor::from_data(TensorData::new(Vec::from_iter(values.map(i64::from)), shape), &like.device())
}

/// As [`loss`], where `logits` has just the targets' rows.
pub(crate) fn loss_of_rows(logits: Tensor<2>, targets: &NodeTargets) -> Tensor<1> {
    let count = targets.rows.len();
    let weights = constant(targets.weights.to_vec(), [count, 1], &logits);
    // The labels with 0 for those that are not known, and 1 for each that is.
    let known = |labels: &Matrix| {
        let values = labels.values().iter();
        let (values, known) =
            values.map(|&x| if x.is_nan() { (0.0, 0.0) } else { (x, 1.0) }).unzip();
        [values, known].map(|values| constant(values, labels.shape(), &logits))
    };
    let losses = match &targets.labels {
        TargetLabels::None => weights.zeros_like(),
        TargetLabels::Classes(classes) => {
            let classes = indices(classes.iter().copied(), &logits);
            -activation::log_softmax(logits, 1).gather(1, classes.reshape([count, 1]))
        }
        TargetLabels::Flags(flags) => {
            let [flags, known] = known(flags);
            ((-activation::log_sigmoid(-logits.clone()) - logits * flags) * known).mean_dim(1)
        }
        TargetLabels::Numbers(numbers) => {
            let [numbers, known] = known(numbers);
            ((logits - numbers) * known).square().mean_dim(1)
        }
    };
    (losses * weights).sum()
}
