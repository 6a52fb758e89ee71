//! A data set's features in a GPU's memory.

use burn::{Tensor, tensor::Bytes};
use burn_cubecl::CubeBackend;
use graphfeed_graph::{Features, NodeId};

use super::array::{Array, Gpu};
use crate::{Error, Result};

/// The table goes up in pieces of about this many values, so that the host never holds a copy.
const PIECE_VALUES: usize = 4 << 20;

#[derive(Debug)]
pub(crate) struct Table(Array);

impl Table {
    /// Whether the features, as f32, fit one allocation and half of the device's memory.
    pub fn fits(features: &dyn Features, gpu: &Gpu) -> bool {
        let (memory, values) =
            (&gpu.client.properties().memory, features.rows() * features.width());
        let room = memory.max_page_size.min(memory.max_memory().map_or(u64::MAX, |all| all / 2));
        values > 0 && u32::try_from(values).is_ok() && 4 * values as u64 <= room
    }

    pub fn upload(features: &dyn Features, gpu: &Gpu) -> Result<Self> {
        let (rows, width) = (features.rows(), features.width());
        // In the pool, it would make every later page as large as itself.
        let table = gpu.client.memory_dedicated_allocation((), |()| gpu.stale(rows, width));
        // A write must start at an aligned address.
        let piece = (PIECE_VALUES / width).max(1).next_multiple_of(256);
        for start in (0..rows).step_by(piece) {
            let indices = Vec::from_iter(start as u32..rows.min(start + piece) as u32);
            let mut values = vec![0.0f32; indices.len() * width];
            features.gather(&indices, &mut values)?;
            let place = table.handle().clone().offset_start((4 * start * width) as u64);
            gpu.client.write(&place, Bytes::from_elems(values));
            let failed =
                |cause| Error::Invalid(format!("the features did not reach the GPU: {cause}"));
            burn_cubecl::cubecl::future::block_on(gpu.client.sync()).map_err(failed)?;
        }
        Ok(Self(table))
    }

    pub fn gather(&self, nodes: &[NodeId]) -> Result<Tensor<2>> {
        let last = nodes.iter().fold(0, |last, node| node.0.max(last));
        NodeId::checked(last, self.0.rows, || "a node of the batch".into())?;
        let rows = self.0.at(&self.0.gpu().upload(nodes)).copied();
        Ok(Tensor::from_primitive::<CubeBackend>(rows.into()))
    }
}
