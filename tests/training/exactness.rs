//! With every neighbour kept, each route through a model gives what dense matrices give.

use std::sync::Arc;

use burn::{Tensor, module::Module, tensor::Device};
use graphfeed::{
    graph::{SparseTable, Table, disk},
    loader::{InputKind, LoaderBuilder},
    nn::layers::LinearPart,
    partition::Partition,
    prelude::*,
    train::Inference,
};
use ndarray::{Array2, Axis, concatenate, s};
use rand::RngExt;

const NODES: usize = 60;
const HEADS: usize = 2;

/// Directed, with loops and repeats. The last nodes have no in-edges.
fn pairs() -> Vec<(u32, u32)> {
    let mut rng = graphfeed::graph::random::stream(0, "edges", &[]);
    let mut pairs = vec![(3, 3), (3, 3), (4, 4), (0, 1), (0, 1)];
    pairs.extend((0..200).map(|_| (rng.random_range(0..60), rng.random_range(0..55))));
    pairs
}

/// From this width on, most values are zeros.
const SPARSE: usize = 200;

fn features(width: usize) -> Array2<f32> {
    Array2::from_shape_fn([NODES, width], |(row, column)| match row * 31 + column * 17 {
        place if width < SPARSE || place % 29 == 0 => (place as f32).sin(),
        _ => 0.0,
    })
}

fn dataset(width: usize) -> Dataset {
    let graph = GraphBuilder::plain(NODES, Edges::from_pairs(pairs())).unwrap().build();
    let (dataset, dense) = (Dataset::new(graph), Table::from_array(features(width)).unwrap());
    let sparse = SparseTable::compressing(&dense).unwrap();
    assert_eq!(sparse.is_some(), width >= SPARSE);
    match sparse {
        Some(sparse) => dataset.with_features(Arc::new(sparse)).unwrap(),
        None => dataset.with_features(Arc::new(dense)).unwrap(),
    }
}

pub fn array<const D: usize>(tensor: Tensor<D>) -> Array2<f64> {
    let width = tensor.dims()[D - 1];
    let values: Vec<f64> = tensor.into_data().iter::<f32>().map(f64::from).collect();
    Array2::from_shape_vec([values.len() / width, width], values).unwrap()
}

fn counts(with_loops: bool) -> Array2<f64> {
    let mut counts = Array2::<f64>::zeros([NODES, NODES]);
    pairs().into_iter().for_each(|(from, to)| counts[[to as usize, from as usize]] += 1.0);
    counts.diag_mut().mapv_inplace(|loops| if with_loops { loops.max(1.0) } else { loops });
    counts
}

fn row_sums(matrix: &Array2<f64>) -> Array2<f64> {
    matrix.sum_axis(Axis(1)).insert_axis(Axis(1))
}

/// A layer as its paper writes it.
trait Dense: Layer + Module {
    const NORM: Norm;
    const AGGREGATES_FIRST: bool = true;

    fn make(inputs: usize, outputs: usize, init: &mut Init) -> Self;
    fn dense(&self, x: &Array2<f64>) -> Array2<f64>;
}

impl Dense for Gcn {
    const NORM: Norm = Norm::Symmetric;

    fn make(inputs: usize, outputs: usize, init: &mut Init) -> Self {
        Self { bias: init.uniform([outputs], 1.0), ..Self::new(inputs, outputs, init) }
    }

    fn dense(&self, x: &Array2<f64>) -> Array2<f64> {
        let roots = row_sums(&counts(true)).sqrt();
        (counts(true) / &roots / roots.t()).dot(x).dot(&array(self.weight.val()))
            + array(self.bias.val())
    }
}

fn joined(layer: &Sage, adjacency: Array2<f64>, x: &Array2<f64>) -> Array2<f64> {
    concatenate![Axis(1), *x, adjacency.dot(x)].dot(&array(layer.weight.val()))
        + array(layer.bias.val())
}

impl Dense for Sage {
    const NORM: Norm = Norm::Mean;

    fn make(inputs: usize, outputs: usize, init: &mut Init) -> Self {
        Self::new(inputs, outputs, init)
    }

    fn dense(&self, x: &Array2<f64>) -> Array2<f64> {
        joined(self, counts(false) / row_sums(&counts(false)).mapv(|degree| degree.max(1.0)), x)
    }
}

impl Dense for ClusterGcn {
    const NORM: Norm = Norm::Diagonal { lambda: 0.5 };

    fn make(inputs: usize, outputs: usize, init: &mut Init) -> Self {
        Self::new(inputs, outputs, init)
    }

    fn dense(&self, x: &Array2<f64>) -> Array2<f64> {
        let mut adjacency = counts(true) / row_sums(&counts(true));
        adjacency.diag_mut().mapv_inplace(|own| 1.5 * own);
        let mut out = joined(&self.linear, adjacency, x);
        for mut row in out.rows_mut() {
            let (mean, variance) = (row.mean().unwrap(), row.var(0.0));
            row.mapv_inplace(|value| (value - mean) / (variance + 1e-5).sqrt());
        }
        out
    }
}

impl Dense for Gat {
    const NORM: Norm = Norm::None;
    const AGGREGATES_FIRST: bool = false;

    fn make(inputs: usize, outputs: usize, init: &mut Init) -> Self {
        Self::new(inputs, outputs, HEADS, init)
    }

    fn dense(&self, x: &Array2<f64>) -> Array2<f64> {
        let (mut out, attention) = (x.dot(&array(self.weight.val())), array(self.attention.val()));
        let share = out.ncols() / HEADS;
        for columns in (0..HEADS).map(|head| head * share..(head + 1) * share) {
            let messages = out.slice(s![.., columns.clone()]).to_owned();
            let ends = messages.dot(&attention.slice(s![columns.clone(), ..]));
            let scores = &ends.slice(s![.., 0..1]).t() + &ends.slice(s![.., 1..2]);
            let weights = scores.mapv(|score| score.max(0.2 * score).exp()) * counts(true);
            out.slice_mut(s![.., columns]).assign(&(&weights / row_sums(&weights)).dot(&messages));
        }
        out + array(self.bias.val())
    }
}

fn affine(layer: &graphfeed::nn::layers::Dense, x: &Array2<f64>) -> Array2<f64> {
    x.dot(&array(layer.weight.val())) + array(layer.bias.val())
}

impl Dense for Gatv2 {
    const NORM: Norm = Norm::None;
    const AGGREGATES_FIRST: bool = false;

    fn make(inputs: usize, outputs: usize, init: &mut Init) -> Self {
        Self::new(inputs, outputs, HEADS, init)
    }

    fn dense(&self, x: &Array2<f64>) -> Array2<f64> {
        let (mut out, queries) = (affine(&self.source, x), affine(&self.destination, x));
        let (share, attention) = (out.ncols() / HEADS, array(self.attention.val()));
        for columns in (0..HEADS).map(|head| head * share..(head + 1) * share) {
            let score = |(to, from): (usize, usize)| -> f64 {
                let sums = columns.clone().map(|at| (at, out[[from, at]] + queries[[to, at]]));
                sums.map(|(at, sum)| attention[[0, at]] * sum.max(0.2 * sum)).sum()
            };
            let weights = Array2::from_shape_fn([NODES; 2], score).exp() * counts(true);
            let sums = (&weights / row_sums(&weights)).dot(&out.slice(s![.., columns.clone()]));
            out.slice_mut(s![.., columns]).assign(&sums);
        }
        out + array(self.bias.val())
    }
}

impl Dense for Gin {
    const NORM: Norm = Norm::Sum;
    const AGGREGATES_FIRST: bool = false;

    fn make(inputs: usize, outputs: usize, init: &mut Init) -> Self {
        Self::new(inputs, outputs, 0, init)
    }

    fn dense(&self, x: &Array2<f64>) -> Array2<f64> {
        let hidden = affine(&self.hidden[0], &(x + counts(false).dot(x)));
        affine(&self.output[0], &hidden.mapv(|value| value.max(0.0)))
    }
}

struct Stack<L>([L; 2]);

impl<L: Dense> GraphModel for Stack<L> {
    fn depth(&self) -> usize {
        2
    }

    fn layer(&self, index: usize, x: Tensor<2>, adjacency: &Adjacency, _: Noise) -> Tensor<2> {
        self.0[index].forward(x, adjacency, [Activation::RELU, Activation::NONE][index])
    }

    fn norm(&self) -> Norm {
        L::NORM
    }

    fn starts_by_aggregating(&self, _: usize) -> bool {
        L::AGGREGATES_FIRST
    }

    fn linear_part(&self, index: usize) -> Option<LinearPart> {
        self.0[index].linear_part()
    }
}

fn check_routes<L: Dense>([inputs, hidden, outputs]: [usize; 3]) {
    let (dataset, device) = (dataset(inputs), Device::flex());
    let init = &mut Init::new(1, &device);
    let model = Stack([L::make(inputs, hidden, init), L::make(hidden, outputs, init)]);
    let x = model.0[0].dense(&features(inputs).mapv(f64::from));
    let expected = model.0[1].dense(&x.mapv(|value| value.max(0.0)));
    let wanted: Vec<_> = (0..NODES as u32).step_by(3).map(NodeId).collect();
    let check = |route: &str, node: NodeId, found: Vec<f64>| {
        for (found, expected) in found.into_iter().zip(expected.row(node.index())) {
            assert!(
                (found - expected).abs() < 1e-5,
                "{route}, node {node}: {found}, not {expected}"
            );
        }
    };

    let parts = || Partition::from_assignment((0..NODES as i64).map(|node| node % 4)).unwrap();
    let clusters = || ClusterSampler::new(dataset.graph(), parts()).unwrap();
    let loaders: [(&str, &dyn Fn() -> LoaderBuilder); 3] = [
        ("neighbours", &|| Loader::builder(&dataset, NeighborSampler::new([-1, -1])).batch_size(7)),
        ("LABOR", &|| Loader::builder(&dataset, NeighborSampler::labor([99, 99])).batch_size(7)),
        ("clusters", &|| Loader::builder(&dataset, clusters()).batch_size(4)),
    ];
    for (name, loader) in loaders {
        let mut routes = vec![loader().norm(L::NORM), model.configure(loader())];
        if L::AGGREGATES_FIRST {
            routes.push(model.configure(loader()).input(InputKind::Precomputed));
        }
        for (index, route) in routes.into_iter().enumerate() {
            let mut checked = 0;
            for batch in route.nodes(wanted.clone()).build().unwrap().epoch(0) {
                let batch = GraphBatch::new(batch.unwrap(), &device).unwrap();
                let output = array(model.forward(&batch).unwrap());
                for row in batch.targets().rows.iter().map(|row| row.index()) {
                    check(&format!("{name} {index}"), batch.nodes()[row], output.row(row).to_vec());
                    checked += 1;
                }
            }
            assert_eq!(checked, wanted.len());
        }
    }

    // Under this budget, each layer's rows go to disk in strips of 16 columns or so.
    for dataset in [disk::within(&dataset, 1000).unwrap(), dataset.clone()] {
        let mut visited = Vec::new();
        let inference = Inference::new(&dataset, &model, 2, wanted.clone()).unwrap();
        let outcome = inference.run(&model, &device, |nodes, output| {
            for (row, &node) in nodes.iter().enumerate() {
                check(
                    "layer by layer",
                    node,
                    output.row(row).iter().map(|&value| value.into()).collect(),
                );
            }
            visited.extend_from_slice(nodes);
            Ok(())
        });
        outcome.unwrap();
        assert_eq!(visited, wanted);
    }
}

#[test]
fn a_large_dense_graph_is_inferred_by_community_but_visited_as_asked() {
    let generator =
        Generator { nodes: 20_000, degree: 120.0, features: 256, ..Generator::default() };
    let (dataset, device) = (generator.generate(0).unwrap(), Device::flex());
    assert!(dataset.graph().edges() > 1 << 20);
    let init = &mut Init::new(1, &device);
    let model = Stack([Sage::new(256, 16, init), Sage::new(16, 4, init)]);
    let wanted: Vec<_> = (0..20_000).rev().step_by(3).map(NodeId).collect();

    let loader = Loader::builder(&dataset, NeighborSampler::new([-1, -1])).nodes(wanted.clone());
    let batch =
        loader.shuffle(false).batch_size(wanted.len()).build().unwrap().epoch(0).next().unwrap();
    let expected =
        array(model.forward(&GraphBatch::new(batch.unwrap(), &device).unwrap()).unwrap());

    let inference = Inference::new(&dataset, &model, 2, wanted.clone()).unwrap();
    // The second run keeps the first layer's aggregates, and the third finds them.
    for _ in 0..3 {
        let (mut visited, mut found) = (Vec::new(), Vec::new());
        let outcome = inference.run(&model, &device, |nodes, output| {
            visited.extend_from_slice(nodes);
            (0..nodes.len()).for_each(|row| found.extend_from_slice(output.row(row)));
            Ok(())
        });
        outcome.unwrap();
        assert_eq!((&visited, found.len()), (&wanted, expected.len()));
        assert!(found.iter().zip(&expected).all(|(&a, b)| (f64::from(a) - b).abs() < 1e-5));
    }
}

fn check_layer<L: Dense>() {
    check_routes::<L>([5, 18, 20]);
    check_routes::<L>([90, 32, 4]);
    check_routes::<L>([5, 50, 50]);
    check_routes::<L>([SPARSE, 50, 36]);
}

#[test]
fn gcn() {
    check_layer::<Gcn>();
}

#[test]
fn sage() {
    check_layer::<Sage>();
}

#[test]
fn cluster_gcn() {
    check_layer::<ClusterGcn>();
}

#[test]
fn gat() {
    check_layer::<Gat>();
}

#[test]
fn gatv2() {
    check_layer::<Gatv2>();
}

#[test]
fn gin() {
    check_layer::<Gin>();
}
