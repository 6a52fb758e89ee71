//! A data set's features in a GPU's memory, in as many arrays as the device's limit calls for.

use burn::{Tensor, tensor::Bytes};
use burn_cubecl::{
    CubeBackend,
    cubecl::{self, future::block_on, prelude::*},
};
use graphfeed_graph::{Features, NodeId};

use super::array::{Array, Gpu, vector_size};
use crate::Result;

/// The table goes up in pieces of about this many values, so that the host never holds a copy.
const PIECE_VALUES: usize = 4 << 20;

/// Consecutive rows, equally many in each array but the last.
#[derive(Debug)]
pub(crate) struct Table {
    arrays: Vec<Array>,
    rows: usize,
}

impl Table {
    /// Whether the features, as f32, fit half of the device's memory; if that is unknown, one array.
    pub fn fits(features: &dyn Features, gpu: &Gpu) -> bool {
        let (row, limit) = (4 * features.width(), gpu.array_limit());
        let room =
            gpu.client.properties().memory.max_memory().map_or(limit, |all| all as usize / 2);
        row <= limit && (1..=room).contains(&(features.rows() * row))
    }

    pub fn upload(features: &dyn Features, gpu: &Gpu) -> Result<Self> {
        let (rows, width) = (features.rows(), features.width());
        let most = gpu.array_limit() / (4 * width);
        let array = |first: usize| upload_rows(features, first, most.min(rows - first), gpu);
        let arrays: Vec<_> = (0..rows).step_by(most).map(array).collect::<Result<_>>()?;
        let (mib, count) = ((4 * rows * width).div_ceil(1 << 20), arrays.len());
        let split = if count > 1 { format!(", in {count} arrays") } else { String::new() };
        tracing::info!("keeping {mib} MiB of features on the GPU{split}");
        Ok(Self { arrays, rows })
    }

    pub fn gather(&self, nodes: &[NodeId]) -> Result<Tensor<2>> {
        let last = nodes.iter().fold(0, |last, node| node.0.max(last));
        NodeId::checked(last, self.rows, || "a node of the batch".into())?;
        let (gpu, Array { rows: most, width, .. }) = (self.arrays[0].gpu(), &self.arrays[0]);
        let (ids, out, vector) =
            (gpu.upload(nodes), gpu.stale(nodes.len(), *width), vector_size(*width));
        let lanes = width / vector;
        for (index, array) in self.arrays.iter().enumerate() {
            gpu.launch(out.rows * lanes, |client, cubes, cube| {
                let [table, ids, out] = [array, &ids, &out].map(Array::arg);
                gather::launch(
                    client,
                    cubes,
                    cube,
                    vector,
                    table,
                    ids,
                    out,
                    index * most,
                    array.rows,
                    lanes,
                );
            });
        }
        Ok(Tensor::from_primitive::<CubeBackend>(out.into()))
    }
}

fn upload_rows(features: &dyn Features, first: usize, rows: usize, gpu: &Gpu) -> Result<Array> {
    let width = features.width();
    // In the pool, it would make every later page as large as itself.
    let array = gpu.client.memory_dedicated_allocation((), |()| gpu.stale(rows, width));
    // A write must start at an aligned address.
    let piece = gpu.aligned(PIECE_VALUES / width);
    for start in (0..rows).step_by(piece) {
        let count = piece.min(rows - start);
        let indices = Vec::from_iter((first + start..).take(count).map(|row| row as u32));
        let mut values = vec![0.0f32; count * width];
        features.gather(&indices, &mut values)?;
        let place = array.part(start * width, count, width);
        gpu.client.write(place.handle(), Bytes::from_elems(values));
        block_on(gpu.client.sync_buffers([place.handle()])).map_err(|cause| gpu.explain(&cause))?;
    }
    Ok(array)
}

/// Copies the rows of those `nodes` that are in this array.
#[cube(launch)]
fn gather<N: Size>(
    table: &[Vector<f32, N>],
    nodes: &[u32],
    out: &mut [Vector<f32, N>],
    first: usize,
    rows: usize,
    lanes: usize,
) {
    let (row, lane) = (ABSOLUTE_POS / lanes, ABSOLUTE_POS % lanes);
    if row < nodes.len() {
        let node = nodes[row] as usize;
        if node >= first && node - first < rows {
            out[ABSOLUTE_POS] = table[(node - first) * lanes + lane];
        }
    }
}
