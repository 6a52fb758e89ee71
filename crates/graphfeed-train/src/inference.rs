use std::sync::Arc;

use burn::tensor::Device;
use graphfeed_burn::{GraphBatch, GraphModel, Noise};
use graphfeed_graph::{Csr, Dataset, Features, NodeId, Storage};
use graphfeed_loader::Sweep;
use graphfeed_sample::View;

use crate::{Error, Ranks, Result, error::ensure, ranks::Visit};

/// A model's exact outputs for some nodes, with every neighbour counted and no dropout.
///
/// It goes layer by layer, in pieces of bounded size, and computes only the rows that the nodes
/// depend on. A layer's rows go to a scratch file if they are many, or if the features are
/// [on disk](graphfeed_loader::disk) and their budget is too small for them.
pub struct Inference {
    sweep: Sweep,
    features: Arc<dyn Features>,
    /// For each layer, the nodes that it computes.
    levels: Vec<Storage<NodeId>>,
    ranks: Ranks,
}

impl Inference {
    /// Plans the first `layers` layers of `model`, for the distinct `nodes` of a plain graph.
    ///
    /// The plan serves any later weights of the model.
    pub fn new(
        dataset: &Dataset,
        model: &impl GraphModel,
        layers: usize,
        nodes: impl Into<Storage<NodeId>>,
    ) -> Result<Self> {
        let (csr, nodes, depth) =
            (dataset.graph().plain()?.incoming(), nodes.into(), model.depth());
        ensure!((1..=depth).contains(&layers), "the model has 1 to {depth} layers, not {layers}");
        let features = dataset.features().cloned();
        let features = features.ok_or_else(|| Error::Invalid("the data has no features".into()))?;
        for node in nodes.iter() {
            NodeId::checked(node.0, csr.rows(), || "a node to compute".into())?;
        }
        let mut levels = vec![nodes];
        while levels.len() < layers {
            levels.insert(0, with_sources(csr, &levels[0]));
        }
        Ok(Self {
            sweep: Sweep::new(dataset.graph(), model.norm())?,
            features,
            levels,
            ranks: Ranks::default(),
        })
    }

    /// Has each rank compute a share of each layer, and send it to the others. All must then
    /// [`run`](Self::run) the plan together, and each gets every row.
    pub fn divided_among(self, ranks: &Ranks) -> Self {
        Self { ranks: ranks.clone(), ..self }
    }

    /// Calls `visit` with runs of the nodes, in their order, and an output row for each.
    ///
    /// `model` must be on `device`, without autodiff: pass `model.valid()`.
    pub fn run(
        &self,
        model: &impl GraphModel,
        device: &Device,
        mut visit: impl FnMut(&[NodeId], View) -> Result<()>,
    ) -> Result<()> {
        let (mut input, last) = (self.features.clone(), self.levels.len() - 1);
        for layer in 0..last {
            let mut hidden = None;
            self.layer(model, layer, input.clone(), device, &mut |nodes, output| {
                let writer = match &mut hidden {
                    Some(writer) => writer,
                    unmade => unmade.insert(self.sweep.writer(output.width())?),
                };
                Ok(writer.push(nodes, output)?)
            })?;
            // No row was computed, so no node was asked for.
            let Some(hidden) = hidden else { return Ok(()) };
            input = hidden.finish()?;
        }
        self.layer(model, last, input, device, &mut |nodes, output| match output
            .span()
            .iter()
            .fold(true, |finite, value| finite & value.is_finite())
        {
            true => visit(nodes, output),
            false => Err(Error::NotFinite("the model's output")),
        })
    }

    fn layer(
        &self,
        model: &impl GraphModel,
        layer: usize,
        input: Arc<dyn Features>,
        device: &Device,
        visit: Visit,
    ) -> Result<()> {
        let compute =
            |nodes, visit: Visit| self.rows(model, layer, nodes, input.clone(), device, visit);
        self.ranks.divide_rows(&self.levels[layer], compute, visit)
    }

    fn rows(
        &self,
        model: &impl GraphModel,
        layer: usize,
        nodes: Storage<NodeId>,
        input: Arc<dyn Features>,
        device: &Device,
        visit: Visit,
    ) -> Result<()> {
        for piece in self.sweep.pieces(nodes, input, model.starts_by_aggregating(layer))? {
            let (subgraph, input) = piece?;
            let batch = GraphBatch::without_targets(subgraph, input, device)?;
            let adjacency = batch.adjacency(0);
            let output = model.layer(layer, batch.input(), &adjacency, Noise::NONE);
            let ([rows, width], expected) = (output.dims(), adjacency.destinations());
            ensure!(rows == expected, "layer {layer} gave {rows} rows for {expected} destinations");
            let data = output.into_data().convert::<f32>();
            let values = data.as_slice().map_err(|cause| Error::Invalid(cause.to_string()))?;
            visit(&batch.nodes()[..rows], View::new(values, rows, width, width))?;
        }
        Ok(())
    }
}

/// `nodes` and all that send to them, ascending.
fn with_sources(csr: &Csr, nodes: &[NodeId]) -> Storage<NodeId> {
    let mut needed = vec![false; csr.rows()];
    for &node in nodes {
        needed[node.index()] = true;
        csr.neighbors(node).iter().for_each(|source| needed[source.index()] = true);
    }
    (0..).map(NodeId).zip(needed).filter_map(|(node, needed)| needed.then_some(node)).collect()
}
