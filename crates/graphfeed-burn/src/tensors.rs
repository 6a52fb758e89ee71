//! Arrays into tensors.

use burn::{
    Tensor,
    tensor::{DType, Device, Int, TensorData},
};
use graphfeed_kernels::{Matrix, Precision};

use crate::{Error, Result, storage::bytes_of};

/// A matrix as a tensor of its precision. On a CPU device nothing is copied, and the buffer goes back
/// to its pool when the tensor drops.
///
/// A sparse matrix gives a dense tensor, whose memory is filled in only if it is read.
/// [`ops::dense`](crate::ops::dense) and the layers multiply its nonzeros instead.
pub fn tensor_from(matrix: Matrix, device: &Device) -> Tensor<2> {
    let dtype = dtype_of(matrix.precision());
    Tensor::from_data(data_from(matrix), (device, dtype))
}

pub(crate) fn data_from(matrix: Matrix) -> TensorData {
    let (shape, dtype) = (matrix.shape(), dtype_of(matrix.precision()));
    match shape.contains(&0) {
        true => TensorData::new(Vec::<f32>::new(), shape).convert_dtype(dtype),
        false => TensorData::from_bytes(bytes_of(matrix), shape, dtype),
    }
}

pub(crate) fn dtype_of(precision: Precision) -> DType {
    match precision {
        Precision::F32 => DType::F32,
        Precision::Bf16 => DType::BF16,
    }
}

pub(crate) fn precision_of(dtype: DType) -> Precision {
    if dtype == DType::BF16 { Precision::Bf16 } else { Precision::F32 }
}

/// A bf16 tensor in f32, and any other as it is.
pub(crate) fn widened(x: Tensor<2>) -> Tensor<2> {
    if x.dtype() == DType::BF16 { x.cast(DType::F32) } else { x }
}

/// One column, on the device and in the type of `like`.
pub(crate) fn column_like(
    values: impl ExactSizeIterator<Item = f32>,
    like: &Tensor<2>,
) -> Tensor<2> {
    let mut column = Matrix::stale(values.len(), 1);
    column.values_mut().iter_mut().zip(values).for_each(|(slot, value)| *slot = value);
    tensor_from(column, &like.device()).cast(like.dtype())
}

/// `[columns, heads]`: 1 where a column is in a head's share, and elsewhere 0.
pub(crate) fn head_masks(columns: usize, heads: usize, device: &Device) -> Tensor<2> {
    let is_own = |index: usize| f32::from(index / heads / (columns / heads) == index % heads);
    let masks = TensorData::new((0..columns * heads).map(is_own).collect(), [columns, heads]);
    Tensor::from_data(masks, device)
}

pub(crate) fn int_tensor(
    values: impl Iterator<Item = u32>,
    device: &Device,
) -> Result<Tensor<1, Int>> {
    let values: Result<Vec<i32>, _> = values.map(i32::try_from).collect();
    let values = values
        .map_err(|_| Error::Invalid("an index does not fit burn's 32-bit integers".into()))?;
    let shape = [values.len()];
    Ok(Tensor::from_data(TensorData::new(values, shape), device))
}
