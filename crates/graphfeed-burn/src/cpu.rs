//! The operations on burn's CPU backend, whose tensors the kernels read where they lie.

use std::sync::Arc;

use burn::{
    Tensor,
    backend::{Flex, TensorMetadata, flex::FlexTensor},
    tensor::{AllocationProperty, Bytes, DType, Element, TensorData, bf16},
};
use graphfeed_graph::memory::prefetch_all;
use graphfeed_kernels::{Matrix, Operand, SparseRows, View, adam::Step, ops};

use crate::{
    extension::Kernels,
    operation::Operation,
    storage::nonzeros_of,
    tensors::{data_from, precision_of},
};

/// Scattered rows are asked for this many before they are written.
const ROWS_AHEAD: usize = 8;

impl Kernels for Flex {
    /// Copies only if the rows are not each in one piece, as after a transpose or a broadcast.
    fn row_major(tensor: FlexTensor) -> FlexTensor {
        match tensor.layout().as_2d_strides() {
            Some((_, width, stride, 1)) if stride >= width as isize => tensor,
            _ => tensor.to_contiguous(),
        }
    }

    fn forward<const N: usize>(operation: &Operation, inputs: &[FlexTensor; N]) -> FlexTensor {
        if let &Operation::Activate(activation) = operation
            && let Some(x) = nonzeros(&inputs[0])
            && !activation.relu
            && operand(&inputs[1]).widened().view().span().iter().all(|&bias| bias == 0.0)
        {
            let dropped = Matrix::from(ops::sparse_dropout(&x, activation));
            let dropped = dropped.into_precision(precision_of(inputs[0].dtype()));
            return FlexTensor::from_data(data_from(dropped));
        }
        let output = match sparse_product(operation, inputs) {
            Some((x, activation)) => {
                let [weight, bias] = [1, 2].map(|input| operand(&inputs[input]).widened());
                let precision = precision_of(inputs[0].dtype());
                ops::sparse_dense(&x, weight.view(), bias.view().row(0), activation, precision)
            }
            None => operation.forward(&inputs.each_ref().map(operand)),
        };
        FlexTensor::from_data(data_from(output))
    }

    fn backward<const N: usize>(
        operation: &Operation,
        inputs: &[FlexTensor; N],
        output: &FlexTensor,
        gradient: FlexTensor,
        needed: &[bool],
    ) -> Vec<Option<FlexTensor>> {
        let (output, gradient) = (operand(output), operand(&gradient));
        let results = match sparse_product(operation, inputs).filter(|_| !needed[0]) {
            Some((x, activation)) => {
                let shape = inputs[1].shape().dims();
                let [to_weight, to_bias] =
                    ops::sparse_dense_backward(&x, shape, activation, output, gradient);
                vec![None, Some(to_weight), Some(to_bias)]
            }
            None => operation.backward(&inputs.each_ref().map(operand), output, gradient, needed),
        };
        let like = |(result, input): (Option<Matrix>, &FlexTensor)| {
            let result = result?.into_precision(precision_of(input.dtype()));
            Some(FlexTensor::from_data(data_from(result)))
        };
        results.into_iter().zip(inputs).map(like).collect()
    }
}

/// The input and the activation, if this is a dense layer on a sparse input.
fn sparse_product(
    operation: &Operation,
    inputs: &[FlexTensor],
) -> Option<(Arc<SparseRows>, ops::Activation)> {
    let &Operation::Dense { activation, .. } = operation else { return None };
    Some((nonzeros(&inputs[0])?, activation))
}

/// The nonzeros of a tensor that is a sparse matrix, or its first rows.
fn nonzeros(tensor: &FlexTensor) -> Option<Arc<SparseRows>> {
    let (bytes, [rows, width]) = (tensor.data_arc(), tensor.shape().dims());
    let all = nonzeros_of(&bytes)?;
    let is_start = tensor.is_contiguous() && tensor.layout().start_offset() == 0;
    let fits = width == all.width() && bytes.len() == all.rows() * width * tensor.dtype().size();
    (is_start && fits).then(|| if rows == all.rows() { all } else { Arc::new(all.first(rows)) })
}

fn operand(tensor: &FlexTensor) -> Operand<'_> {
    match tensor.dtype() {
        DType::BF16 => view::<bf16>(tensor).into(),
        _ => view::<f32>(tensor).into(),
    }
}

fn view<T: Element + bytemuck::Pod>(tensor: &FlexTensor) -> View<'_, T> {
    let [rows, width] = tensor.shape().dims();
    if rows * width == 0 {
        return View::new(&[], rows, width, width);
    }
    // The stride of an axis of length 1 is arbitrary.
    let stride = if rows > 1 { tensor.layout().strides()[0] as usize } else { width };
    View::new(&tensor.storage()[tensor.layout().start_offset()..], rows, width, stride)
}

fn primitive<const D: usize>(tensor: Tensor<D>) -> Option<FlexTensor> {
    tensor.inner().try_into_primitive::<Flex>().ok()
}

fn readable(x: &Tensor<2>) -> Option<FlexTensor> {
    let x = primitive(x.clone()).filter(|x| matches!(x.dtype(), DType::F32 | DType::BF16));
    x.map(Flex::row_major)
}

/// The time of a product with `x` that has `outputs` columns, as a share of what it would take if `x`
/// had no zeros. It is 0 if `x` is held as its nonzeros, and `None` if our CPU kernels cannot read it.
pub(crate) fn product_cost(x: &Tensor<2>, outputs: usize) -> Option<f32> {
    let x = readable(x)?;
    Some(match nonzeros(&x) {
        Some(_) => 0.0,
        None => ops::product_cost(operand(&x), outputs),
    })
}

/// Each column's mean and variance, as two rows; `None` if our CPU kernels cannot read `x`.
pub(crate) fn column_moments(x: &Tensor<2>) -> Option<Matrix> {
    Some(ops::column_moments(operand(&readable(x)?)))
}

/// A tensor's values. On the CPU they are not copied, even while the tensor is held elsewhere.
pub fn shared_data<const D: usize>(tensor: &Tensor<D>) -> TensorData {
    struct Shared(Arc<Bytes>);
    impl AsRef<[u8]> for Shared {
        fn as_ref(&self) -> &[u8] {
            &self.0
        }
    }
    let Some(whole) = primitive(tensor.clone()).filter(is_whole) else { return tensor.to_data() };
    let shared = bytes::Bytes::from_owner(Shared(whole.data_arc()));
    let bytes = Bytes::from_shared(shared, AllocationProperty::Native);
    TensorData::from_bytes(bytes, whole.shape(), whole.dtype())
}

/// Whether a tensor is all of its memory, in order.
fn is_whole(tensor: &FlexTensor) -> bool {
    let len = tensor.shape().num_elements() * tensor.dtype().size();
    tensor.is_contiguous() && tensor.layout().start_offset() == 0 && tensor.data_arc().len() == len
}

fn whole<const D: usize>(tensor: Tensor<D>) -> FlexTensor {
    let tensor = primitive(tensor).expect("it is on the CPU");
    if is_whole(&tensor) { tensor } else { FlexTensor::from_data(tensor.into_data()) }
}

/// `table`, with the rows of `new` in the places `rows`. Both must be f32, on the CPU.
pub(crate) fn with_rows(table: Tensor<2>, rows: &[u32], new: Tensor<2>) -> Tensor<2> {
    let (width, mut table, new) = (table.dims()[1], whole(table), whole(new));
    let all = table.storage_mut::<f32>();
    let start = |row: u32| row as usize * width;
    for (at, new) in new.storage::<f32>().chunks_exact(width).enumerate() {
        rows.get(at + ROWS_AHEAD).inspect(|&&row| prefetch_all(&all[start(row)..][..width]));
        all[start(rows[at])..][..width].copy_from_slice(new);
    }
    Tensor::from_primitive::<Flex>(table)
}

/// The weights and their two moments after a step of Adam. They take over the memory of the gradient
/// and the old moments. The tensors must be f32, on the CPU.
pub(crate) fn adam<const D: usize>(
    step: Step,
    weights: Tensor<D>,
    changed: [Tensor<D>; 3],
) -> [Tensor<D>; 3] {
    let (weights, mut changed) = (whole(weights), changed.map(whole));
    let [gradient, means, squares] = changed.each_mut().map(FlexTensor::storage_mut);
    step.update(weights.storage(), gradient, means, squares);
    changed.map(Tensor::from_primitive::<Flex>)
}
