//! A batch as named arrays or an `.npz` file, for other frameworks and for checking by eye.

use std::io::{self, Seek, Write};

use graphfeed_datasets::npy::NpzWriter;
use graphfeed_graph::{Graph, NodeType};
use graphfeed_loader::{Batch, Input, TargetLabels, Targets};
use graphfeed_sample::{Buffer, LocalEdges, Matrix};

/// One array of a batch.
#[derive(Clone, Debug, PartialEq)]
pub struct NamedArray {
    /// As `docs/commands.md` lists it.
    pub name: String,
    /// The length of each dimension.
    pub shape: Vec<usize>,
    /// The values, row after row.
    pub values: ArrayValues,
}

/// The values of a [`NamedArray`].
#[derive(Clone, Debug, PartialEq)]
pub enum ArrayValues {
    /// Ids, rows and classes.
    I64(Buffer<i64>),
    /// Features, weights and flags.
    F32(Buffer<f32>),
    /// Times.
    F64(Buffer<f64>),
}

#[derive(Default)]
struct Arrays(Vec<NamedArray>);

impl Arrays {
    fn add(&mut self, name: &str, shape: &[usize], values: ArrayValues) {
        self.0.push(NamedArray { name: name.into(), shape: shape.into(), values });
    }

    fn integers(&mut self, name: &str, shape: &[usize], values: impl Iterator<Item = u32>) {
        let mut wide = Buffer::stale(shape.iter().product());
        wide.iter_mut().zip(values).for_each(|(slot, value)| *slot = value.into());
        self.add(name, shape, ArrayValues::I64(wide));
    }

    fn weights(&mut self, name: &str, values: Buffer<f32>) {
        self.add(name, &[values.len()], ArrayValues::F32(values));
    }

    fn times(&mut self, name: &str, values: Buffer<f64>) {
        self.add(name, &[values.len()], ArrayValues::F64(values));
    }

    fn matrix(&mut self, name: &str, matrix: Matrix) {
        self.add(name, &matrix.shape(), ArrayValues::F32(matrix.into_values()));
    }

    fn targets(&mut self, targets: Targets) {
        match targets {
            Targets::Nodes(targets) | Targets::Graphs(targets) => {
                let count = [targets.rows.len()];
                self.integers("targets", &count, targets.rows.iter().map(|row| row.0));
                self.weights("loss_weight", targets.weights);
                match targets.labels {
                    TargetLabels::None => {}
                    TargetLabels::Classes(all) => self.integers("y", &count, all.iter().copied()),
                    TargetLabels::Flags(rows) | TargetLabels::Numbers(rows) => {
                        self.matrix("y", rows)
                    }
                }
            }
            Targets::Links(links) => {
                let (count, pairs) = (links.pairs.len(), &links.pairs);
                let ends = (0..2).flat_map(|end| pairs.iter().map(move |pair| pair[end].0));
                self.integers("pairs", &[2, count], ends);
                self.integers("y", &[count], links.labels.iter().map(|&label| label.into()));
                self.weights("loss_weight", links.weights);
            }
            _ => {}
        }
    }

    fn edges(&mut self, name: &str, bare: &LocalEdges, features: Option<&Matrix>) {
        let edges = bare.with_explicit_loops();
        let (sources, destinations) = (edges.sources().iter(), edges.edge_destinations());
        let ends = sources.map(|row| row.0).chain(destinations.iter().copied());
        self.integers(&format!("edge_index_{name}"), &[2, edges.edges()], ends);
        self.weights(&format!("edge_weight_{name}"), edges.edge_weights());
        if let Some(rows) = features {
            // A row's added loop follows its edges, and has zeros.
            let width = rows.shape()[1];
            let mut all = Matrix::zeros(edges.edges(), width);
            for (own, with_loop) in bare.ranges().zip(edges.ranges()) {
                let values = &rows.values()[own.start * width..own.end * width];
                all.values_mut()[with_loop.start * width..][..values.len()].copy_from_slice(values);
            }
            self.matrix(&format!("edge_attr_{name}"), all);
        }
        if let Some(times) = bare.times() {
            // A row's added loop follows its edges, and is no event.
            let rows = bare.ranges().zip(edges.ranges()).flat_map(|(own, all)| {
                times[own].iter().copied().chain([f64::NEG_INFINITY]).take(all.len())
            });
            self.times(&format!("edge_time_{name}"), rows.collect());
        }
    }
}

/// `_` and a type's or relation's name. The array becomes a file's name, so other signs are escaped.
fn suffix(name: &str) -> String {
    let safe = |sign: char| match sign.is_alphanumeric() || "_-".contains(sign) {
        true => sign.to_string(),
        false => format!("%{:02X}", u32::from(sign)),
    };
    format!("_{}", name.chars().map(safe).collect::<String>())
}

/// The arrays that `docs/commands.md` lists. The features are not copied, and loops that a norm adds
/// become edges.
///
/// `graph` names the types and relations of a batch that has several.
pub fn batch_arrays(batch: Batch, graph: &Graph) -> Vec<NamedArray> {
    let (mut arrays, subgraph) = (Arrays::default(), &batch.subgraph);
    let types = subgraph.rows_per_type().len();
    let is_plain = types == 1 && subgraph.blocks().iter().all(|block| block.relations.len() == 1);
    let named = |name: &str| if is_plain { String::new() } else { suffix(name) };
    let mut inputs = match batch.input {
        Input::None => Vec::new(),
        Input::Rows(rows) => rows,
        Input::Aggregated(matrix) => vec![matrix],
    }
    .into_iter();
    for (of, set) in (0..types).map(NodeType).zip(graph.node_sets()) {
        let (name, nodes) = (named(set.name()), subgraph.nodes_of(of));
        arrays.integers(&format!("node_ids{name}"), &[nodes.len()], nodes.iter().map(|n| n.0));
        if let Some(times) = subgraph.visibility().times(of) {
            arrays.times(&format!("query_time{name}"), times.into());
        }
        if let Some(x) = inputs.next().filter(|x| x.shape()[1] > 0) {
            arrays.matrix(&format!("x{name}"), x);
        }
    }
    if let Some(graphs) = subgraph.graphs() {
        let (ids, bounds) = (graphs.ids(), graphs.bounds());
        arrays.integers("graph_ids", &[ids.len()], ids.iter().map(|graph| graph.0));
        arrays.integers("ptr", &[bounds.len()], bounds.iter().copied());
        let owners = graphs.membership().edge_destinations();
        arrays.integers("batch", &[graphs.rows()], owners.iter().copied());
    }
    arrays.targets(batch.targets);
    for (layer, block) in subgraph.blocks().iter().enumerate() {
        for (index, (edges, relation)) in block.relations.iter().zip(graph.relations()).enumerate()
        {
            let features = batch.edge_features.get(layer).map(|block| &block[index]);
            arrays.edges(&format!("{layer}{}", named(relation.name())), edges, features);
        }
    }
    arrays.0
}

/// Writes the [arrays](batch_arrays) of a batch.
pub fn write_batch(batch: &Batch, graph: &Graph, out: impl Write + Seek) -> io::Result<()> {
    let mut npz = NpzWriter::new(out);
    for NamedArray { name, shape, values } in batch_arrays(batch.clone(), graph) {
        match values {
            ArrayValues::I64(values) => npz.add(&name, &shape, &values)?,
            ArrayValues::F32(values) => npz.add(&name, &shape, &values)?,
            ArrayValues::F64(values) => npz.add(&name, &shape, &values)?,
        }
    }
    npz.finish().map(drop)
}
