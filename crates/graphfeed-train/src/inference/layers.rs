//! A model's layers in turn on one batch, which is what exact inference computes.

use burn::Tensor;
use graphfeed_burn::{GraphBatch, GraphModel, Noise};
use graphfeed_graph::NodeType;

use crate::{Result, device::values_of, ensure};

const TOLERANCE: f32 = 1e-3;

/// The outputs of the first `layers` layers for one node type.
pub(super) fn first_layers(
    model: &impl GraphModel,
    batch: &GraphBatch,
    (layers, of): (usize, NodeType),
) -> Result<Tensor<2>> {
    batch.check_layers(model.depth())?;
    let mut xs = batch.embedded_by(model)?;
    for layer in 0..layers {
        xs = model.typed_layer(layer, xs, &batch.typed_adjacency(layer), Noise::NONE)?;
    }
    Ok(xs.swap_remove(of.0))
}

/// Fails if the model's `forward`, which training calls, gives something else than its layers do.
///
/// A row may be shifted as a whole, as by a log-softmax, since that changes no class's probability.
pub(super) fn check_forward(
    model: &impl GraphModel,
    batch: &GraphBatch,
    of: NodeType,
) -> Result<()> {
    let trained = match batch.target_type() == of {
        true => model.forward(batch)?,
        false => model.forward_typed(batch)?.swap_remove(of.0),
    };
    let layered = first_layers(model, batch, (model.depth(), of))?;
    let (has_shape, width) = (trained.dims() == layered.dims(), layered.dims()[1].max(1));
    let (trained, layered) = (values_of(trained)?, values_of(layered)?);
    let differs = |(row, other): (&[f32], &[f32])| {
        let bound = TOLERANCE * row.iter().chain(other).fold(0.0, |most, x| x.abs().max(most));
        row.iter().zip(other).any(|(a, b)| (a - b - (row[0] - other[0])).abs() > bound)
    };
    ensure!(
        has_shape && !trained.chunks(width).zip(layered.chunks(width)).any(differs),
        "the model's `forward` gives other outputs than its layers, which evaluation runs one by one: move what it adds into `embed` or the last `layer`"
    );
    Ok(())
}
