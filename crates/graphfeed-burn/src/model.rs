use std::{
    any::type_name,
    collections::BTreeSet,
    sync::{Mutex, PoisonError},
};

use burn::{Tensor, tensor::Device};
use graphfeed_graph::{NodeId, NodeType};
use graphfeed_loader::{Input, InputKind, LoaderBuilder};
use graphfeed_sample::{LocalEdges, Matrix, Norm, Subgraph};

use crate::{
    Adjacency, EdgeInputs, Error, GraphBatch, Noise, Result, TypedAdjacency,
    defaults::{Method, note_default, watch},
    layers::LinearPart,
    ops,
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
        if batch.is_aggregated {
            return batch.embedded_by(self);
        }
        let (inputs, is_unchanged) = watch(self, Method::Embed, |model| {
            let types = batch.node_types();
            types.map(|of| model.embed(of, batch.nodes_of(of), batch.input_of(of))).collect()
        });
        if is_unchanged {
            note_default(self, Method::Inputs);
        }
        inputs
    }

    /// The edge weights that the layers expect. GCN and Cluster-GCN layers refuse this default.
    fn norm(&self) -> Norm {
        note_default(self, Method::Norm);
        Norm::Mean
    }

    /// What the layers read of edges, beside their ends. Training and inference then give it to each
    /// layer's [`Adjacency`]: weights within its norm, and features as [`Adjacency::edge_features`].
    fn edge_inputs(&self) -> EdgeInputs {
        EdgeInputs::default()
    }

    /// Whether layer `index` passes its input only to [`ops::aggregate`](crate::ops::aggregate),
    /// [`ops::join`](crate::ops::join) and [`Adjacency::own_rows`], or to a GCN, SAGE or Cluster-GCN
    /// layer. A loader can then do that aggregation, which is faster.
    ///
    /// If [`embed`](Self::embed) changes the features, the loader's work on layer 0 goes unused.
    fn starts_by_aggregating(&self, _index: usize) -> bool {
        false
    }

    /// The [`linear_part`](crate::layers::Layer::linear_part) of layer `index`, if that layer starts
    /// by aggregating and passes its input to nothing but one GCN, SAGE or Cluster-GCN layer.
    ///
    /// Exact inference then multiplies before it aggregates where the layer narrows or the features
    /// are sparse, which is faster and takes less memory.
    fn linear_part(&self, _index: usize) -> Option<LinearPart> {
        None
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

    /// Gives a loader this model's norm and edge inputs, and moves what work it can to its workers.
    fn configure(&self, loader: LoaderBuilder) -> LoaderBuilder {
        let (norm, is_default) = watch(self, Method::Norm, Self::norm);
        let loader = loader.norm((!is_default).then_some(norm)).edge_inputs(self.edge_inputs());
        let loader = loader.prune_for(self.depth()).transposes(true);
        if self.precomputes() {
            return loader.input(InputKind::Precomputed);
        }
        if self.starts_by_aggregating(0) { loader.aggregate_if_faster() } else { loader }
    }
}

/// What a [`GraphModel::embed`] of your own returns for a node type whose features it leaves alone.
///
/// `Ok(features)` gives the same outputs, but this also keeps the speed of an aggregating loader.
pub fn unchanged<M: GraphModel + ?Sized>(model: &M, features: Tensor<2>) -> Result<Tensor<2>> {
    note_default(model, Method::Embed);
    Ok(features)
}

/// Whether `model` makes something else of a plain graph's features, which have `width` columns,
/// before its first layer. They can then not be aggregated ahead of it. One row of zeros shows that.
pub fn changes_input<M>(model: &M, width: usize, device: &Device) -> Result<bool>
where
    M: GraphModel + ?Sized,
{
    let subgraph = Subgraph::induced(vec![NodeId(0)], LocalEdges::from_pairs(&[], 1, 1)?);
    let zeros = Input::Rows(vec![Matrix::zeros(1, width)]);
    let row = GraphBatch::without_targets(subgraph, zeros, device)?;
    let (embedded, is_unchanged) = watch(model, Method::Inputs, |model| model.inputs(&row));
    embedded.map(|_| !is_unchanged)
}

impl GraphBatch {
    /// For each node type, what `model`'s first layer reads with this batch's edges.
    ///
    /// If the loader has aggregated features that the model changes, the batch's rows are fetched
    /// again, embedded, and aggregated here.
    pub fn embedded_by<M: GraphModel + ?Sized>(&self, model: &M) -> Result<Vec<Tensor<2>>> {
        /// Models known to change their input are not tried again, as they may keep statistics of it.
        static CHANGING: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());
        if !self.is_aggregated {
            return Ok(model.inputs(self)?.into_iter().map(|x| self.in_precision(x)).collect());
        }
        let changing = || CHANGING.lock().unwrap_or_else(PoisonError::into_inner);
        let (joined, name) = (self.input(), type_name::<M>());
        let is_known = changing().contains(name);
        if !is_known && !changes_input(model, joined.dims()[1] / 2, &joined.device())? {
            return Ok(vec![joined]);
        }
        let rows = self.unaggregated()?;
        let (embedded, is_unchanged) = watch(model, Method::Inputs, |model| model.inputs(&rows));
        if is_unchanged {
            changing().remove(name);
            return Ok(vec![joined]);
        }
        changing().insert(name);
        Ok(embedded?
            .into_iter()
            .map(|x| ops::join(self.in_precision(x), &rows.adjacency(0)))
            .collect())
    }
}
