//! The GPU kernels, written once in CubeCL for all of burn's GPU backends.
//!
//! Row counts are only ever arguments, never part of a kernel, so a new batch compiles nothing.

mod adam;
mod array;
mod dense;
mod device;
mod edges;
mod layer_norm;
mod limits;
mod loss;
mod reduce;
mod rows;
mod sparse;
mod table;

use array::Array;
pub(crate) use array::Gpu;
use burn_cubecl::{CubeBackend, tensor::CubeTensor};
pub(crate) use device::open;
use sparse::product;
pub(crate) use table::Table;

use crate::{extension::Kernels, operation::Operation};

const CPU_ONLY: &str = "on a GPU, layers compose this from other operations";

impl Kernels for CubeBackend {
    fn forward<const N: usize>(operation: &Operation, inputs: &[CubeTensor; N]) -> CubeTensor {
        forward(operation, &inputs.clone().map(Array::from)).into()
    }

    fn backward<const N: usize>(
        operation: &Operation,
        inputs: &[CubeTensor; N],
        output: &CubeTensor,
        gradient: CubeTensor,
        needed: &[bool],
    ) -> Vec<Option<CubeTensor>> {
        let inputs = inputs.clone().map(Array::from);
        let gradients =
            backward(operation, &inputs, &output.clone().into(), &gradient.into(), needed);
        gradients.into_iter().map(|gradient| gradient.map(Into::into)).collect()
    }

    fn row_major(tensor: CubeTensor) -> CubeTensor {
        Array::from(tensor).into()
    }
}

fn forward(operation: &Operation, inputs: &[Array]) -> Array {
    let (x, gpu) = (&inputs[0], inputs[0].gpu());
    match operation {
        Operation::Aggregate { edges, joined } => edges.on(&gpu).aggregate(x, *joined),
        Operation::Sum(edges) => product(&edges.on(&gpu).by_destination().unweighted(), x),
        Operation::Max(edges) => edges.on(&gpu).max(x),
        Operation::WeightedSum(edges) => edges.on(&gpu).weighted_sum(x, &inputs[1]),
        Operation::EdgeSum(edges) => edges.on(&gpu).edge_sum(x, &inputs[1]),
        Operation::EdgeSoftmax(edges) => edges.on(&gpu).softmax(x),
        Operation::EdgeDot { edges, heads } => {
            edges.on(&gpu).weighted_sum_to_weights(x, &inputs[1], *heads)
        }
        Operation::Combine { .. }
        | Operation::LeakyRelu(_)
        | Operation::AdditiveScores { .. }
        | Operation::RectifiedSum(_)
        | Operation::BatchNorm { .. } => unreachable!("{CPU_ONLY}"),
        Operation::Dense { activation, .. } => {
            dense::activate(&dense::multiply(x, &inputs[1]), &inputs[2], *activation)
        }
        Operation::Activate(activation) => dense::activate(x, &inputs[1], *activation),
        Operation::LayerNorm(activation) => {
            layer_norm::normalize(x, &inputs[1], &inputs[2], *activation)
        }
        Operation::Loss(targets) => loss::loss(x, targets),
    }
}

fn backward(
    operation: &Operation,
    inputs: &[Array],
    output: &Array,
    gradient: &Array,
    needed: &[bool],
) -> Vec<Option<Array>> {
    let (x, gpu) = (&inputs[0], inputs[0].gpu());
    match operation {
        Operation::Aggregate { edges, joined } => {
            vec![Some(edges.on(&gpu).aggregate_backward(gradient, *joined))]
        }
        Operation::Sum(edges) => {
            vec![Some(product(&edges.on(&gpu).by_source().unweighted(), gradient))]
        }
        Operation::Max(edges) => vec![Some(edges.on(&gpu).max_backward(x, output, gradient))],
        Operation::WeightedSum(edges) => {
            let (edges, weights) = (edges.on(&gpu), &inputs[1]);
            vec![
                needed[0].then(|| edges.weighted_sum_to_x(weights, gradient)),
                needed[1].then(|| edges.weighted_sum_to_weights(x, gradient, weights.width)),
            ]
        }
        Operation::EdgeSum(edges) => vec![
            needed[0].then(|| edges.on(&gpu).sum_by_source(gradient)),
            needed[1].then(|| edges.on(&gpu).sum_by_destination(gradient)),
        ],
        Operation::EdgeSoftmax(edges) => {
            vec![Some(edges.on(&gpu).softmax_backward(output, gradient))]
        }
        Operation::EdgeDot { edges, .. } => vec![
            needed[0].then(|| edges.on(&gpu).weighted_sum_to_x(gradient, &inputs[1])),
            needed[1].then(|| edges.on(&gpu).weighted_sum(x, gradient)),
        ],
        Operation::Combine { .. }
        | Operation::LeakyRelu(_)
        | Operation::AdditiveScores { .. }
        | Operation::RectifiedSum(_)
        | Operation::BatchNorm { .. } => unreachable!("{CPU_ONLY}"),
        Operation::Dense { activation, .. } => {
            let before = dense::undo_activation(output, gradient, *activation);
            let [to_x, to_weight] = dense::multiply_backward(x, &inputs[1], &before, needed);
            vec![to_x, to_weight, needed[2].then(|| before.column_sums())]
        }
        Operation::Activate(activation) => {
            let before = dense::undo_activation(output, gradient, *activation);
            let to_bias = needed[1].then(|| before.column_sums());
            vec![Some(before), to_bias]
        }
        Operation::LayerNorm(activation) => {
            let before = dense::undo_activation(output, gradient, *activation);
            let [to_x, to_gain] = layer_norm::normalize_backward(x, &inputs[1], &before);
            vec![Some(to_x), Some(to_gain), Some(before.column_sums())]
        }
        Operation::Loss(targets) => vec![Some(loss::loss_backward(x, targets, gradient))],
    }
}
