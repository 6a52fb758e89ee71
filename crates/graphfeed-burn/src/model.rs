use burn::Tensor;
use graphfeed_graph::{NodeId, NodeType};
use graphfeed_loader::{InputKind, LoaderBuilder};
use graphfeed_sample::Norm;

use crate::{
    Adjacency, Error, GraphBatch, Noise, Result, TypedAdjacency,
    defaults::{Method, note_default, watch},
    unchanged,
};

/// A model that is a stack of graph layers.
///
/// A burn module needs this only to get exact layer-by-layer inference and a tuned loader.
///
/// ```
/// # use graphfeed_burn::{burn::{self, Tensor, module::Module}, layers::{Layer, Sage}, Activation, Adjacency, GraphModel, Noise};
/// #[derive(Module, Debug)]
/// struct Net {
///     layers: Vec<Sage>,
/// }
///
/// impl GraphModel for Net {
///     fn depth(&self) -> usize {
///         self.layers.len()
///     }
///
///     fn layer(&self, index: usize, x: Tensor<2>, edges: &Adjacency, noise: Noise) -> Tensor<2> {
///         let hidden = Activation::RELU.with_dropout(0.5, noise);
///         let is_last = index + 1 == self.depth();
///         self.layers[index].forward(x, edges, if is_last { Activation::NONE } else { hidden })
///     }
///
///     fn starts_by_aggregating(&self, _: usize) -> bool {
///         true
///     }
/// }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub trait GraphModel {
    /// The number of layers, each of which reaches one hop.
    fn depth(&self) -> usize;

    /// Layer `index`, with its activation: from a row per source to a row per destination.
    ///
    /// A row may depend only on that destination and its sources, not on the rest of the batch.
    fn layer(&self, index: usize, x: Tensor<2>, adjacency: &Adjacency, noise: Noise) -> Tensor<2>;

    /// As [`layer`](Self::layer), with a tensor for each node type. A model of typed graphs replaces this.
    fn typed_layer(
        &self,
        index: usize,
        mut xs: Vec<Tensor<2>>,
        adjacency: &TypedAdjacency,
        noise: Noise,
    ) -> Result<Vec<Tensor<2>>> {
        match (adjacency.plain(), xs.pop()) {
            (Some(edges), Some(x)) => Ok(vec![self.layer(index, x, edges, noise)]),
            _ => {
                Err(Error::Invalid("the graph is typed, but the model has no typed layers".into()))
            }
        }
    }

    /// What the first layer reads for `nodes` of one type: their `features`, or learned rows if
    /// those have no columns. It always comes before the first aggregation.
    fn embed(&self, _of: NodeType, _nodes: &[NodeId], features: Tensor<2>) -> Result<Tensor<2>> {
        unchanged(self, features)
    }

    /// What [`embed`](Self::embed) makes of each node type of a batch, as its first layer takes it.
    fn inputs(&self, batch: &GraphBatch) -> Result<Vec<Tensor<2>>> {
        let embed = |rows: &GraphBatch| -> Result<Vec<_>> {
            let types = rows.node_types();
            types.map(|of| self.embed(of, rows.nodes_of(of), rows.input_of(of))).collect()
        };
        let method = Method::Embed.of::<Self>();
        let (inputs, is_unchanged) = watch(method, || batch.before_aggregation(method, &embed));
        if is_unchanged {
            note_default(Method::Inputs.of::<Self>());
        }
        inputs
    }

    /// The edge weights that the layers expect. GCN and Cluster-GCN layers refuse this default.
    fn norm(&self) -> Norm {
        note_default(Method::Norm.of::<Self>());
        Norm::Mean
    }

    /// Whether layer `index` passes its input only to [`ops::aggregate`](crate::ops::aggregate),
    /// [`ops::join`](crate::ops::join) and [`Adjacency::own_rows`], or to a GCN, SAGE or Cluster-GCN
    /// layer. A loader can then do that aggregation, which is faster.
    ///
    /// If [`embed`](Self::embed) changes the features, the loader's work on layer 0 goes unused.
    fn starts_by_aggregating(&self, _index: usize) -> bool {
        false
    }

    /// Whether the first layer's aggregation should be computed once, over each node's whole
    /// neighbourhood; see [`InputKind::Precomputed`]. That layer must start by aggregating.
    ///
    /// What [`embed`](Self::embed) changes cannot be computed ahead, and is aggregated in each batch.
    fn precomputes(&self) -> bool {
        false
    }

    /// All layers in turn: the outputs of the targets' node type.
    ///
    /// Exact inference goes layer by layer, so a trainer refuses a replacement that computes more.
    fn forward(&self, batch: &GraphBatch) -> Result<Tensor<2>> {
        Ok(self.forward_typed(batch)?.swap_remove(batch.target_type().0))
    }

    /// All layers in turn: the outputs of each node type.
    fn forward_typed(&self, batch: &GraphBatch) -> Result<Vec<Tensor<2>>> {
        batch.check_layers(self.depth())?;
        let batch = batch.restarted();
        (0..self.depth()).try_fold(batch.embedded_by(self)?, |xs, index| {
            let adjacency = batch.typed_adjacency(index).weighted_for(self.norm())?;
            self.typed_layer(index, xs, &adjacency, batch.noise(index))
        })
    }

    /// Sets a loader's norm for this model, and moves what work it can to the loader's workers.
    fn configure(&self, loader: LoaderBuilder) -> LoaderBuilder {
        let (norm, is_default) = watch(Method::Norm.of::<Self>(), || self.norm());
        let loader = loader.norm((!is_default).then_some(norm));
        let loader = loader.prune_for(self.depth()).transposes(true);
        if self.precomputes() {
            return loader.input(InputKind::Precomputed);
        }
        if self.starts_by_aggregating(0) { loader.aggregate_if_faster() } else { loader }
    }
}
