//! How much a GPU holds, and what its failures mean.
//!
//! Launches return before they run, so none can fail. CubeCL marks what a failed one would have
//! written, and all that is computed from it, and the failure is reported when a result is awaited.

use std::{env, sync::LazyLock};

use burn::Tensor;
use burn_cubecl::{
    CubeBackend,
    cubecl::{
        future::block_on,
        server::{IoError, ServerError},
    },
};

use super::array::Gpu;
use crate::{Error, Result};

const MIB: u64 = 1 << 20;
/// Whatever a device can allocate, drivers may compute a place within an array in 31 bits.
const LARGEST_ARRAY: u64 = i32::MAX as u64;
const LIMIT_NAME: &str = "GRAPHFEED_GPU_ARRAY_MIB";

/// The user's limit on an array's bytes, or the text that is no such limit.
static CHOSEN_LIMIT: LazyLock<Result<u64, String>> = LazyLock::new(|| match env::var(LIMIT_NAME) {
    Ok(text) => {
        text.parse().ok().filter(|&mib| mib > 0).map(|mib| MIB.saturating_mul(mib)).ok_or(text)
    }
    Err(_) => Ok(u64::MAX),
});

pub(super) fn check_chosen_limit() -> Result<()> {
    CHOSEN_LIMIT.as_ref().map(drop).map_err(|text| {
        Error::Invalid(format!("{LIMIT_NAME} is `{text}`, but must be a whole number above 0"))
    })
}

impl Gpu {
    /// The most bytes in one array: what the device binds and allocates at once, in whole MiB.
    pub(super) fn array_limit(&self) -> usize {
        let chosen = *CHOSEN_LIMIT.as_ref().unwrap_or(&u64::MAX);
        let bytes = self.client.properties().memory.max_page_size.min(LARGEST_ARRAY).min(chosen);
        (bytes / MIB * MIB) as usize
    }

    /// The bytes to allocate for an array of so many: past the limit, more than CubeCL will grant.
    pub(super) fn request_for(&self, bytes: usize) -> usize {
        let refused = self.client.properties().memory.max_page_size.saturating_add(MIB);
        if bytes <= self.array_limit() { bytes } else { bytes.max(refused as usize) }
    }

    pub fn wait_for<const D: usize>(&self, tensor: &Tensor<D>) -> Result<()> {
        let primitive = tensor.clone().inner().try_into_primitive::<CubeBackend>();
        let handle = primitive.ok().map(|primitive| primitive.handle);
        block_on(self.client.sync_buffers(&handle)).map_err(|cause| self.explain(&cause))
    }

    pub(super) fn explain(&self, failure: &ServerError) -> Error {
        let advice = "lower the batch size or `model.hidden`";
        Error::Invalid(match failure {
            ServerError::Unwritten { root, .. } => return self.explain(root),
            ServerError::Several { errors, .. } if !errors.is_empty() => {
                return self.explain(&errors[0]);
            }
            ServerError::Io(IoError::BufferTooBig { .. }) => format!(
                "the GPU was asked for an array of more than {} MiB, the most that it takes: {advice}",
                self.array_limit() >> 20
            ),
            ServerError::Io(IoError::OutOfMemory { .. }) => format!(
                "the GPU is out of memory: {advice}, or set `train.resident_features = false`"
            ),
            _ => failure.to_string(),
        })
    }
}
