//! Finds a GPU that the kernels can run on.

use std::{env, sync::Once};

use burn::{
    backend::DispatchDevice,
    tensor::{DType, Device},
};
use burn_cubecl::cubecl::features::Plane;

use super::Gpu;
use crate::{Error, Result};

/// The usable devices of the best kind there is, and whether that kind is a software driver.
fn candidates() -> (Vec<Device>, bool) {
    #[cfg(feature = "cuda")]
    match Device::enumerate(burn::tensor::DeviceType::Cuda).into_vec() {
        cards if cards.is_empty() => {}
        cards => return (cards, false),
    }
    #[cfg(feature = "vulkan")]
    {
        use burn::tensor::{DeviceKind, DeviceType};
        let present = Device::enumerate(DeviceType::Vulkan).into_vec();
        for kind in [DeviceKind::DiscreteGpu, DeviceKind::VirtualGpu, DeviceKind::IntegratedGpu] {
            let devices = (0..).map(kind).map(Device::vulkan);
            let cards: Vec<_> = devices.take_while(|device| present.contains(device)).collect();
            if !cards.is_empty() {
                return (cards, false);
            }
        }
        let software = Device::vulkan(DeviceKind::Cpu);
        if present.contains(&software) {
            return (vec![software], true);
        }
    }
    (Vec::new(), false)
}

pub(crate) fn open(turn: usize) -> Result<Device> {
    super::limits::check_chosen_limit()?;
    let (devices, is_software) = candidates();
    // Many systems have Mesa's software driver by default. It is far slower than `device = "cpu"`.
    let is_chosen = ["VK_DRIVER_FILES", "VK_ICD_FILENAMES"].map(env::var_os) != [None, None];
    if devices.is_empty() || (is_software && !is_chosen) {
        let found = if is_software { "only a software Vulkan driver" } else { "no GPU" };
        return Err(Error::Invalid(format!(
            "{found} was found: install your GPU's driver (`vulkaninfo --summary` or `nvidia-smi` should list the card), or set `train.device = \"cpu\"`"
        )));
    }
    let device = devices[turn % devices.len()].clone();
    let name = device.identity().map(|identity| identity.name).unwrap_or_default();
    // CubeCL reports none for any software driver, though Mesa's has them.
    let has_planes = |gpu: Gpu| is_software || gpu.client.features().plane.contains(Plane::Ops);
    if !device.supports_dtype(DType::U64) || !Gpu::of(&device).is_some_and(has_planes) {
        return Err(Error::Invalid(format!(
            "{name} lacks 64-bit integers or subgroup operations: update its driver, or set `train.device = \"cpu\"`"
        )));
    }
    static ANNOUNCED: Once = Once::new();
    ANNOUNCED.call_once(|| match is_software {
        true => {
            tracing::warn!("computing on {name}, a software driver, which is fit only for tests")
        }
        false => tracing::info!("computing on {name}"),
    });
    Ok(device)
}

impl Gpu {
    /// `None` if the device is of another backend.
    pub fn of(device: &Device) -> Option<Self> {
        match device.clone().inner().as_dispatch() {
            DispatchDevice::Cube(device) => Some(Self::new(device)),
            _ => None,
        }
    }
}
