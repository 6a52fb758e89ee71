use graphfeed_graph::Dataset;
use serde::{Deserialize, Serialize};

use crate::Result;

/// The values of `train.device`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum DeviceKind {
    /// The processor's cores.
    Cpu,
    /// A GPU, in a build with the `vulkan` or `cuda` feature.
    Gpu,
}

/// What a tensor library `L` knows of devices.
///
/// `graphfeed-train` implements it on [`DeviceKind`] for burn. While a program has only that
/// implementation, the compiler infers `L`.
pub trait Devices<L> {
    /// The library's device.
    type Device;

    /// The device of this kind.
    fn device(self) -> Result<Self::Device>;

    /// Whether the features of `dataset` can stay on `device`.
    fn can_keep_features(device: &Self::Device, dataset: &Dataset) -> bool;
}

impl DeviceKind {
    /// The device: with burn, its `Device`, without autodiff.
    ///
    /// The GPU is the one that `GRAPHFEED_GPU` numbers. Unset, the ranks on a host take them in turn.
    pub fn open<L>(self) -> Result<<Self as Devices<L>>::Device>
    where
        Self: Devices<L>,
    {
        self.device()
    }
}
