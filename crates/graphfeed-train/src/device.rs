//! burn's devices, as a config names them.

use burn::{Tensor, tensor::Device};
use graphfeed_burn::Uploader;
use graphfeed_graph::Dataset;

use crate::{
    Error, Result,
    config::{DeviceKind, Devices},
    ranks::Launch,
};

/// Stands for burn, as the tensor library whose [`Devices`] a config opens.
pub enum Burn {}

impl Devices<Burn> for DeviceKind {
    type Device = Device;

    fn device(self) -> Result<Device> {
        if self == Self::Cpu {
            return Ok(Device::flex());
        }
        let turn = match std::env::var("GRAPHFEED_GPU") {
            Ok(number) if !number.is_empty() => number.parse().map_err(|_| {
                Error::Invalid(format!("GRAPHFEED_GPU is `{number}`, but must be a whole number"))
            })?,
            _ => Launch::from_env()?.rank_on_host,
        };
        Ok(graphfeed_burn::open_gpu(turn)?)
    }

    fn can_keep_features(device: &Device, dataset: &Dataset) -> bool {
        Uploader::keeping_features(dataset, device).is_some()
    }
}

/// Reports a GPU's failure to compute `tensor`. It must come before any read, where burn may panic.
pub(crate) fn wait_for<const D: usize>(tensor: &Tensor<D>) -> Result<()> {
    graphfeed_burn::wait_for(tensor).map_err(|cause| Error::Device(cause.to_string()))
}

/// Waits for the device.
pub(crate) fn values_of<const D: usize>(tensor: Tensor<D>) -> Result<Vec<f32>> {
    wait_for(&tensor)?;
    tensor.try_into_vec_as().map_err(|cause| Error::Device(cause.to_string()))
}
