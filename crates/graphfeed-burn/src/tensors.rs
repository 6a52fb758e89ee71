//! Arrays into tensors.

use burn::{
    Tensor,
    tensor::{AllocationProperty, Bytes, DType, Device, Int, TensorData},
};
use graphfeed_kernels::Matrix;

use crate::{Error, Result};

/// A matrix as a tensor. On a CPU device nothing is copied, and the buffer goes back to its pool
/// when the tensor drops.
pub fn tensor_from(matrix: Matrix, device: &Device) -> Tensor<2> {
    Tensor::from_data(data_from(matrix), (device, DType::F32))
}

pub(crate) fn data_from(matrix: Matrix) -> TensorData {
    let shape = matrix.shape();
    if matrix.values().is_empty() {
        return TensorData::new(Vec::<f32>::new(), shape);
    }
    let shared = bytes::Bytes::from_owner(matrix.into_values());
    TensorData::from_bytes(
        Bytes::from_shared(shared, AllocationProperty::Native),
        shape,
        DType::F32,
    )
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
