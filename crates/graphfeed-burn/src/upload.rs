//! Opens a GPU, and puts batches on it.

use std::sync::Arc;

use burn::{Tensor, tensor::Device};
use graphfeed_graph::{Dataset, Features};
use graphfeed_loader::Batch;

use crate::{
    GraphBatch, Result,
    gpu::{self, Gpu, Table},
};

/// One of this machine's GPUs, without autodiff. Numbers past the last GPU start again at the first,
/// so that a rank can pass its number on its host.
///
/// It is an error if there is none, or if neither the `vulkan` nor the `cuda` feature is on.
pub fn open_gpu(turn: usize) -> Result<Device> {
    gpu::open(turn)
}

/// Waits until a GPU has computed `tensor`, and is an error if it could not. Reading a tensor that
/// failed may panic. On other devices this does nothing.
pub fn wait_for<const D: usize>(tensor: &Tensor<D>) -> Result<()> {
    Gpu::of(&tensor.device()).map_or(Ok(()), |gpu| gpu.wait_for(tensor))
}

/// Turns batches into [`GraphBatch`]es whose input and edges are already on the device.
///
/// Call it from one long-lived thread, ahead of the model: each thread that uses a GPU keeps a pool
/// of its memory for good.
pub struct Uploader {
    device: Device,
    features: Option<Arc<dyn Features>>,
    /// Those features, from the first batch that needs them.
    table: Option<Table>,
}

impl Uploader {
    /// An uploader of the input that the batches have.
    pub fn new(device: &Device) -> Self {
        Self { device: device.clone(), features: None, table: None }
    }

    /// An uploader that keeps the features on the device, and gathers them there for each batch
    /// without an input. `None` unless it is a GPU with room for them, and the graph is plain.
    pub fn keeping_features(dataset: &Dataset, device: &Device) -> Option<Self> {
        let features = dataset.features().filter(|_| dataset.graph().plain().is_ok())?;
        Table::fits(&**features, &Gpu::of(device)?)
            .then(|| Self { features: Some(features.clone()), ..Self::new(device) })
    }

    /// As [`GraphBatch::new`], which leaves the edges to be uploaded by the layers that use them.
    pub fn upload(&mut self, batch: Batch) -> Result<GraphBatch> {
        let features = self.features.as_ref().filter(|_| batch.input.matrix().is_none());
        let (blocks, is_square) = (batch.subgraph.blocks().len(), batch.subgraph.is_square());
        let mut batch = GraphBatch::new(batch, &self.device)?;
        let Some(gpu) = Gpu::of(&self.device) else { return Ok(batch) };
        if let Some(features) = features {
            let table = match &mut self.table {
                Some(table) => table,
                absent => absent.insert(Table::upload(&**features, &gpu)?),
            };
            let rows = table.gather(batch.nodes())?;
            batch.set_input(if self.device.is_autodiff() { rows.autodiff() } else { rows });
        }
        for layer in 0..blocks {
            // The input has no gradient, so a block that only the first layer uses needs no transpose.
            let transposed = is_square || layer > 0;
            for edges in batch.typed_adjacency(layer).relations() {
                gpu.upload_edges(edges, transposed);
            }
        }
        Ok(batch)
    }
}
