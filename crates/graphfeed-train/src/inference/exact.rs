use std::sync::{
    Arc, OnceLock,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use burn::{Tensor, tensor::Device};
use graphfeed_burn::{
    GraphBatch, GraphModel, Noise, changes_input, layers::LinearPart, tensor_from,
};
use graphfeed_graph::{
    Dataset, Features, Graph, NodeId, NodeType, Storage,
    disk::{LayerRows, Places},
};
use graphfeed_job::has_times;
use graphfeed_loader::{Input, InputSource, LayerwiseLoader, Pieces};
use graphfeed_partition::community_order;
use graphfeed_sample::{Matrix, Subgraph, View};

use super::{
    layer_input::{LayerInput, SummedWriter, Tables, get_or_try},
    layers::check_forward,
};
use crate::{Error, Ranks, Result, device::wait_for, ensure, ranks::Visit};

/// A layer that computes at least one node in this many goes community by community.
const LEAST_SHARE: usize = 16;
/// Reordered rows are read back in this many parts. In a file, each part costs a pass over all of them.
const REORDERED_PARTS: usize = 4;
/// Sparse features are multiplied this many rows at a time.
const ROWS_AT_ONCE: usize = 4096;
const CHECKED_NODES: usize = 4;

/// A model's exact outputs for some nodes, with every neighbour counted and no dropout.
///
/// It goes layer by layer, in pieces of bounded size, and computes only the rows that the nodes
/// depend on. A layer's rows go to scratch files if they take over 256 MiB, or if the features are
/// [on disk](graphfeed_loader::disk) and their budget is too small for them.
pub struct Inference {
    sweep: LayerwiseLoader,
    dataset: Dataset,
    source: InputSource,
    features: Tables,
    /// For each layer and type, the nodes that it computes.
    levels: Vec<Vec<Storage<NodeId>>>,
    /// The nodes as they were asked for, if the last layer computes them in another order.
    reordered: Option<Storage<NodeId>>,
    has_run: AtomicBool,
    /// The first layer's, which no training changes.
    aggregates: OnceLock<Arc<dyn Features>>,
    ranks: Ranks,
}

impl Inference {
    /// Plans the first `layers` layers of `model`, for the distinct `nodes` of the target type.
    ///
    /// The plan serves any later weights of the model. Nodes with times are refused, as each has a
    /// past of its own: use a loader.
    ///
    /// It reads the data set's own features, and so fails, here or when it runs, if a loader of that
    /// data has handed out others. Use [`reading`](Self::reading) then.
    pub fn new(
        dataset: &Dataset,
        model: &impl GraphModel,
        layers: usize,
        nodes: impl Into<Storage<NodeId>>,
    ) -> Result<Self> {
        Self::reading(&InputSource::default(), dataset, model, layers, nodes)
    }

    /// As [`new`](Self::new), with the features and the norm of the loader that `input` is from.
    pub fn reading(
        input: &InputSource,
        dataset: &Dataset,
        model: &impl GraphModel,
        layers: usize,
        nodes: impl Into<Storage<NodeId>>,
    ) -> Result<Self> {
        let (graph, target, nodes, depth) =
            (dataset.graph(), dataset.target(), nodes.into(), model.depth());
        ensure!((1..=depth).contains(&layers), "the model has 1 to {depth} layers, not {layers}");
        ensure!(graph.nodes() > 0, "the graph has no nodes");
        ensure!(
            !has_times(dataset),
            "the nodes have times, so every neighbour would include the future"
        );
        for node in nodes.iter() {
            NodeId::checked(node.0, dataset.target_nodes(), || "a node to compute".into())?;
        }
        let mut levels = vec![vec![Storage::default(); graph.node_sets().len()]];
        levels[0][target.0] = nodes;
        while levels.len() < layers {
            levels.insert(0, with_sources(graph, &levels[0]));
        }
        let norm = input.norm().unwrap_or_else(|| model.norm());
        let edges = model.edge_inputs().or(input.edge_inputs());
        let (sweep, mut reordered) = (LayerwiseLoader::reading(graph, norm, edges)?, None);
        let is_large = |nodes: &[NodeId]| nodes.len() * LEAST_SHARE >= graph.nodes();
        if let Ok(edges) = graph.plain()
            && sweep.gains_from_locality()
            && is_large(&levels[0][0])
        {
            reordered = Some(levels[layers - 1][0].clone()).filter(|nodes| is_large(nodes));
            let order = community_order(edges.incoming());
            for nodes in levels.iter_mut().flatten().filter(|nodes| is_large(nodes)) {
                let mut is_wanted = vec![false; graph.nodes()];
                nodes.iter().for_each(|node| is_wanted[node.index()] = true);
                *nodes = order.iter().copied().filter(|node| is_wanted[node.index()]).collect();
            }
        }
        Ok(Self {
            sweep,
            reordered,
            dataset: dataset.clone(),
            source: input.clone(),
            features: input.tables(dataset)?,
            levels,
            has_run: false.into(),
            aggregates: OnceLock::new(),
            ranks: Ranks::default(),
        })
    }

    /// Has each rank compute a share of each layer, and send it to the others. All must then
    /// [`run`](Self::run) the plan together, and each gets every row.
    pub fn divided_among(self, ranks: &Ranks) -> Self {
        Self { ranks: ranks.clone(), ..self }
    }

    fn is_plain(&self) -> bool {
        self.dataset.graph().plain().is_ok()
    }

    /// Before the first run of all layers, checks on a few nodes that they are the whole model.
    pub(super) fn check_whole(&self, model: &impl GraphModel, device: &Device) -> Result<()> {
        let (of, depth) = (self.dataset.target(), self.levels.len());
        let nodes = &self.levels[depth - 1][of.0];
        if depth != model.depth() || nodes.is_empty() || self.has_run.load(Relaxed) {
            return Ok(());
        }
        let seeds = (of, &nodes[..nodes.len().min(CHECKED_NODES)]);
        let (mut subgraph, input) = self.sweep.sample(seeds, depth, &self.features)?;
        self.show_own_ids(&mut subgraph);
        check_forward(model, &self.batch(subgraph, input, device)?, of)
    }

    fn batch(&self, subgraph: Subgraph, input: Input, device: &Device) -> Result<GraphBatch> {
        let edge_features = match input {
            Input::Aggregated(_) => Vec::new(),
            _ => self.sweep.edge_features(&subgraph)?,
        };
        Ok(GraphBatch::without_targets(subgraph, input, device)?
            .with_edge_features(edge_features)?)
    }

    /// A model's `embed` gets the ids that a loader's batches have.
    fn show_own_ids(&self, subgraph: &mut Subgraph) {
        if let Some(origin) = self.dataset.origin() {
            subgraph.rename(self.dataset.target(), origin);
        }
    }

    /// Whether a layer's input may be aggregated before the model sees it.
    fn may_aggregate(
        &self,
        model: &impl GraphModel,
        layer: usize,
        device: &Device,
    ) -> Result<bool> {
        Ok(match &self.features[..] {
            _ if !self.is_plain() || !model.starts_by_aggregating(layer) => false,
            [Some(x)] if layer == 0 => !changes_input(model, x.width(), device)?,
            _ => true,
        })
    }

    /// Calls `visit` with runs of the nodes, in their order, and an output row for each.
    ///
    /// `model` must be on `device`, without autodiff: pass `model.valid()`. From its second run
    /// on, a plan may keep the aggregates of wide features, up to 640 MiB of them.
    pub fn run(
        &self,
        model: &impl GraphModel,
        device: &Device,
        mut visit: impl FnMut(&[NodeId], View) -> Result<()>,
    ) -> Result<()> {
        // The plan may be older than the first batch of training.
        self.source.check(&self.dataset)?;
        if self.has_run.swap(true, Relaxed)
            && let [Some(x)] = &self.features[..]
            && self.aggregates.get().is_none()
            && self.sweep.gains_from_keeping(&**x)
            && self.may_aggregate(model, 0, device)?
        {
            _ = self.aggregates.set(self.sweep.aggregate(self.levels[0][0].clone(), x.clone())?);
        }
        let (of, last) = (self.dataset.target(), self.levels.len() - 1);
        if self.levels[last][of.0].is_empty() {
            return Ok(());
        }
        let mut input = self.first_input(model, device)?;
        for layer in 0..last {
            input = self.next_input(model, layer, input, device)?;
        }
        let mut visit = |nodes: &[NodeId], output: View| visit(nodes, finite(output)?);
        let Some(nodes) = &self.reordered else {
            return self.layer(model, (last, of), (&input, None), device, &mut visit);
        };
        let (places, mut output) = (self.places(&self.levels[last][0]), None);
        self.layer(model, (last, of), (&input, None), device, &mut |_, rows| {
            let make = || LayerRows::to_read(places.clone(), rows.width(), self.sweep.budget());
            Ok(get_or_try(&mut output, make)?.append(rows)?)
        })?;
        drop(input);
        let output = output.expect("there are nodes");
        nodes.chunks(nodes.len().div_ceil(REORDERED_PARTS)).try_for_each(|nodes| {
            let mut rows = Matrix::stale(nodes.len(), output.width());
            output.read(nodes, rows.values_mut(), output.width())?;
            visit(nodes, rows.view())
        })
    }

    fn places(&self, nodes: &[NodeId]) -> Places {
        Places::new(nodes, self.dataset.graph().nodes())
    }

    /// The features or, if they are sparse, their products with the first layer's weights.
    fn first_input(&self, model: &impl GraphModel, device: &Device) -> Result<LayerInput> {
        let (x, part) = match (&self.features[..], model.linear_part(0)) {
            ([Some(x)], Some(part))
                if x.as_sparse().is_some() && self.may_aggregate(model, 0, device)? =>
            {
                (x, part)
            }
            _ => return Ok(LayerInput::Tables(self.features.clone())),
        };
        let sources = with_sources(self.dataset.graph(), &self.levels[0]).swap_remove(0);
        let mut writer = SummedWriter::new(self.places(&sources), Some(&part), self.sweep.budget());
        for nodes in sources.chunks(ROWS_AT_ONCE) {
            let rows = tensor_from(Matrix::gather(&**x, NodeId::rows(nodes))?, device);
            visit_rows(nodes, part.multiply(rows), &mut |_, rows| writer.append(rows))?;
        }
        writer.finish(&self.sweep, &self.ranks.own_rows(&self.levels[0][0]))
    }

    /// Computes `layer`, and keeps its output as the next one reads it.
    fn next_input(
        &self,
        model: &impl GraphModel,
        layer: usize,
        input: LayerInput,
        device: &Device,
    ) -> Result<LayerInput> {
        if self.may_aggregate(model, layer + 1, device)? {
            let narrows = |part: &LinearPart| part.shape()[1] < part.shape()[0];
            let part = model.linear_part(layer + 1).filter(narrows);
            let places = self.places(&self.levels[layer][0]);
            let mut writer = SummedWriter::new(places, part.as_ref(), self.sweep.budget());
            let visit = &mut |_: &[NodeId], rows: View| writer.append(rows);
            self.layer(model, (layer, NodeType(0)), (&input, part.as_ref()), device, visit)?;
            drop(input);
            return writer.finish(&self.sweep, &self.ranks.own_rows(&self.levels[layer + 1][0]));
        }
        let table = |of: NodeType| {
            let mut hidden = None;
            self.layer(model, (layer, of), (&input, None), device, &mut |nodes, output| {
                let writer = get_or_try(&mut hidden, || self.sweep.writer(of, output.width()))?;
                Ok(writer.push(nodes, output)?)
            })?;
            Ok(hidden.map(|writer| writer.finish()).transpose()?)
        };
        (0..self.features.len())
            .map(NodeType)
            .map(table)
            .collect::<Result<Tables>>()
            .map(LayerInput::Tables)
    }

    fn pieces(
        &self,
        (layer, of): (usize, NodeType),
        nodes: Storage<NodeId>,
        input: &LayerInput,
        may_aggregate: bool,
    ) -> Result<Pieces> {
        let tables = match input {
            LayerInput::Summed { rows, .. } => return Ok(self.sweep.summed_pieces(nodes, rows)?),
            LayerInput::Tables(tables) => tables,
        };
        Ok(match (&tables[..], self.aggregates.get()) {
            ([Some(x)], Some(aggregates)) if layer == 0 && may_aggregate => {
                self.sweep.precomputed_pieces(nodes, [x.clone(), aggregates.clone()])
            }
            ([Some(x)], _) if self.is_plain() => self.sweep.pieces(nodes, x.clone(), may_aggregate),
            _ => self.sweep.typed_pieces(of, nodes, tables.clone()),
        }?)
    }

    /// Visits the outputs of a layer or, with a `next` linear part, their products with that.
    fn layer(
        &self,
        model: &impl GraphModel,
        (layer, of): (usize, NodeType),
        (input, next): (&LayerInput, Option<&LinearPart>),
        device: &Device,
        visit: Visit,
    ) -> Result<()> {
        let may_aggregate = self.may_aggregate(model, layer, device)?;
        let is_multiplied = matches!(input, LayerInput::Summed { is_multiplied: true, .. });
        let compute = |nodes, visit: Visit| {
            for piece in self.pieces((layer, of), nodes, input, may_aggregate)? {
                let (mut subgraph, input) = piece?;
                let nodes = subgraph.outputs(of).to_vec();
                if layer == 0 {
                    self.show_own_ids(&mut subgraph);
                }
                let batch = self.batch(subgraph, input, device)?;
                let xs = match layer {
                    0 if !is_multiplied => batch.embedded_by(model)?,
                    _ => batch.node_types().map(|of| batch.input_of(of)).collect(),
                };
                let adjacency = match is_multiplied {
                    true => batch.adjacency(0).already_multiplied().into(),
                    false => batch.typed_adjacency(0),
                };
                let output =
                    model.typed_layer(layer, xs, &adjacency, Noise::NONE)?.swap_remove(of.0);
                let (rows, expected) = (output.dims()[0], adjacency.destinations(of));
                ensure!(
                    rows == expected,
                    "layer {layer} gave {rows} rows for {expected} destinations"
                );
                visit_rows(
                    &nodes,
                    next.into_iter().fold(output, |rows, part| part.multiply(rows)),
                    visit,
                )?;
            }
            Ok(())
        };
        self.ranks.divide_rows(&self.levels[layer][of.0], compute, visit)
    }
}

/// For each type, `nodes` and all that send to them, ascending.
fn with_sources(graph: &Graph, nodes: &[Storage<NodeId>]) -> Vec<Storage<NodeId>> {
    let mut needed: Vec<_> = graph.node_sets().iter().map(|set| vec![false; set.count()]).collect();
    for (needed, nodes) in needed.iter_mut().zip(nodes) {
        nodes.iter().for_each(|node| needed[node.index()] = true);
    }
    for relation in graph.relations() {
        let (csr, needed) = (relation.incoming(), &mut needed[relation.source().0]);
        for &node in nodes[relation.destination().0].iter() {
            csr.neighbors(node).iter().for_each(|source| needed[source.index()] = true);
        }
    }
    needed.iter().map(|needed| marked(needed)).collect()
}

pub(crate) fn finite(output: View) -> Result<View> {
    match output.span().iter().fold(true, |finite, value| finite & value.is_finite()) {
        true => Ok(output),
        false => Err(Error::NotFinite("the model's output")),
    }
}

/// The nodes whose flag is set.
pub(crate) fn marked(flags: &[bool]) -> Storage<NodeId> {
    (0..).map(NodeId).zip(flags).filter_map(|(node, flag)| flag.then_some(node)).collect()
}

/// Fetches `output`, which has a row for each of `nodes`, from its device.
pub(crate) fn visit_rows(nodes: &[NodeId], output: Tensor<2>, visit: Visit) -> Result<()> {
    wait_for(&output)?;
    let ([rows, width], data) = (output.dims(), output.into_data().convert::<f32>());
    let values = data.as_slice().map_err(|cause| Error::Device(cause.to_string()))?;
    visit(nodes, View::new(values, rows, width, width))
}
