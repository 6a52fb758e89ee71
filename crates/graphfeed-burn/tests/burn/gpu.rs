//! Each GPU kernel and its gradients against the CPU's. A software Vulkan driver is enough.

use std::{
    collections::HashSet,
    sync::{Arc, RwLock},
};

use burn::{
    Tensor,
    optim::{AdamConfig, Optimizer, decay::WeightDecayConfig},
    tensor::{Device, TensorData},
};
use graphfeed_burn::{
    Activation, Adjacency, GraphBatch, Noise, Uploader, adam_step,
    layers::{BatchNorm, ClusterGcn, Gat, Gcn, Init, Layer, Sage},
    open_gpu, ops, wait_for,
};
use graphfeed_graph::{Dataset, Edges, GraphBuilder, NodeId, random};
use graphfeed_kernels::adam::Step;
use graphfeed_loader::{InputKind, Loader};
use graphfeed_sample::{LocalEdges, LocalId, NeighborSampler, Norm, Normalization, Subgraph};
use ndarray::Array2;
use rand::RngExt;

use crate::{
    dense::both_targets,
    support::{array, assert_close, random_array},
};

const TOLERANCE: f32 = 1e-4;

/// The test that watches the device's memory needs it to itself.
static DEVICE: RwLock<()> = RwLock::new(());

fn on(device: &Device, array: &Array2<f32>) -> Tensor<2> {
    let data = TensorData::new(array.iter().copied().collect(), [array.nrows(), array.ncols()]);
    Tensor::from_data(data, device)
}

#[track_caller]
fn check_on(what: &str, values: &[Array2<f32>], op: impl Fn(&[Tensor<2>]) -> Tensor<2>) {
    let _shared = DEVICE.read();
    let [found, expected] = [open_gpu(0).unwrap(), Device::flex()].map(|device| {
        let device = device.autodiff();
        let inputs: Vec<_> =
            values.iter().map(|values| on(&device, values).require_grad()).collect();
        let output = op(&inputs);
        let weights = on(&device, &random_array(99, output.dims()));
        let gradients = (output.clone() * weights).sum().backward();
        let gradients = inputs.iter().map(|input| input.grad(&gradients).unwrap());
        [output].into_iter().chain(gradients).map(array).collect::<Vec<_>>()
    });
    let shapes: Vec<_> = values.iter().map(Array2::dim).collect();
    for (index, (found, expected)) in found.iter().zip(&expected).enumerate() {
        assert_close(
            found,
            expected,
            TOLERANCE,
            &format!("result {index} of {what} on {shapes:?}"),
        );
    }
}

#[track_caller]
fn check(what: &str, shapes: &[[usize; 2]], op: impl Fn(&[Tensor<2>]) -> Tensor<2>) {
    let values = (0..).zip(shapes).map(|(seed, &shape)| random_array(seed, shape));
    check_on(what, &Vec::from_iter(values), op);
}

fn block(pairs: &[(u32, u32)], sources: usize, destinations: usize, norm: Norm) -> Adjacency {
    let edges = LocalEdges::from_pairs(pairs, sources, destinations).unwrap();
    let mut subgraph =
        Subgraph::layered(Vec::from_iter((0..sources as u32).map(NodeId)), vec![edges]);
    let graph = GraphBuilder::plain(sources, Edges::from_pairs(pairs.to_vec())).unwrap().build();
    Normalization::new(&graph, norm).unwrap().apply(&mut subgraph);
    Adjacency::new(subgraph.blocks()[0].edges().clone())
}

/// Empty rows at both ends and between hubs, rows around the length at which they are cut into
/// pieces, a hub past the length at which pieces grow, and a source that is a hub.
fn with_hubs(norm: Norm) -> Adjacency {
    let (mut rng, mut pairs) = (random::stream(0, "edges", &[]), Vec::new());
    let degrees = [0, 5000, 0, 3, 139, 140, 141, 700, 1, 2, 0, 64, 4, 0];
    for (to, degree) in (0..).zip(degrees) {
        let source = |_| if rng.random_bool(0.2) { 7 } else { rng.random_range(0..290) };
        pairs.extend((0..degree).map(source).map(|from| (from, to)));
    }
    block(&pairs, 300, degrees.len(), norm)
}

fn blocks(norm: Norm) -> [Adjacency; 3] {
    [with_hubs(norm), block(&[(2, 0), (0, 0), (2, 0)], 3, 1, norm), block(&[], 4, 2, norm)]
}

#[test]
fn aggregation_with_every_norm() {
    let norms = [Norm::None, Norm::Mean, Norm::Symmetric, Norm::Diagonal { lambda: 0.5 }];
    for (norm, widths) in norms.into_iter().zip([[1, 6], [47, 100], [4, 7], [260, 33]]) {
        for (edges, width) in blocks(norm).iter().flat_map(|edges| widths.map(|w| (edges, w))) {
            let x = [[edges.edges().source_rows(), width]];
            check("aggregate", &x, |x| ops::aggregate(x[0].clone(), edges));
            check("join", &x, |x| ops::join(x[0].clone(), edges));
        }
    }
}

#[test]
fn sum_mean_and_max() {
    for (edges, width) in blocks(Norm::Mean).iter().flat_map(|edges| [7, 8].map(|w| (edges, w))) {
        let shape = [edges.edges().source_rows(), width];
        check("sum", &[shape], |x| ops::sum(x[0].clone(), edges));
        check("mean", &[shape], |x| ops::mean(x[0].clone(), edges));
        check("max", &[shape], |x| ops::max(x[0].clone(), edges));
        let tied_and_negative = random_array(1, shape).mapv(|value| (2.0 * value).round() - 3.0);
        check_on("max with ties", &[tied_and_negative], |x| ops::max(x[0].clone(), edges));
    }
}

#[test]
fn operations_on_edges_and_batch_norm() {
    for edges in &blocks(Norm::Mean)[..2] {
        let (rows, count) = ([edges.edges().source_rows(), 8], edges.edges().edges());
        check("at_sources", &[rows], |x| ops::at_sources(x[0].clone(), edges));
        check("at_destinations", &[rows], |x| ops::at_destinations(x[0].clone(), edges));
        check("max_edges", &[[count, 8]], |x| ops::max_edges(x[0].clone(), edges));
        check("edge_dot", &[rows; 2], |x| ops::edge_dot(x[0].clone(), x[1].clone(), 2, edges));
        check("additive_scores", &[rows, rows, [1, 8]], |x| {
            let (ends, attention) = ([x[0].clone(), x[1].clone()], x[2].clone().squeeze_dim(0));
            ops::additive_scores(ends, attention, 2, 0.2, edges)
        });
        check("rectified_sum", &[rows, [count, 4], [4, 8]], |x| {
            ops::rectified_sum(x[0].clone(), x[1].clone(), x[2].clone(), edges)
        });
    }
    check("batch norm", &[[40, 8]], |x| {
        let norm = BatchNorm::new(8, &mut Init::new(0, &x[0].device()));
        norm.forward(x[0].clone(), Activation::RELU.with_dropout(0.5, Noise::new(1)))
    });
}

#[test]
fn attention() {
    for edges in &blocks(Norm::None) {
        let (sources, count) = (edges.edges().source_rows(), edges.edges().edges());
        for (heads, share) in [(1, 47), (3, 2), (4, 40)] {
            check("edge_sum", &[[sources, heads]; 2], |x| {
                ops::edge_sum(x[0].clone(), x[1].clone(), edges)
            });
            let steep = random_array(0, [count, heads]).mapv(|score| 3.0 * score + 200.0);
            check_on("edge_softmax", &[steep], |x| ops::edge_softmax(x[0].clone(), edges));
            check("weighted_sum", &[[sources, heads * share], [count, heads]], |x| {
                ops::weighted_sum(x[0].clone(), x[1].clone(), edges)
            });
        }
    }
}

fn vector(row: &Tensor<2>) -> Tensor<1> {
    row.clone().squeeze_dim(0)
}

#[test]
fn matrix_products() {
    let activation = Activation::RELU.with_dropout(0.4, Noise::new(3));
    // Each size of vector, several tiles in each direction, many pieces, and nothing to add up.
    let small = [[1, 7, 3], [512, 7, 3], [9000, 7, 3], [513, 20, 8], [0, 20, 8], [5, 0, 8]];
    for [rows, from, to] in small.into_iter().chain([[257, 132, 260], [130, 134, 66]]) {
        check("dense", &[[rows, from], [from, to], [1, to]], |x| {
            ops::dense(x[0].clone(), x[1].clone(), Some(vector(&x[2])), activation)
        });
    }
}

/// Equal outputs mean equal dropout masks.
#[test]
fn activations_and_layer_norm() {
    for base in [Activation::NONE, Activation::RELU] {
        let activation = base.with_dropout(0.4, Noise::new(u64::MAX - 3));
        for [rows, width] in [[1, 1], [1100, 47], [33, 6], [70, 260], [0, 4]] {
            check("activate", &[[rows, width], [1, width]], |x| {
                ops::activate(x[0].clone(), Some(vector(&x[1])), activation)
            });
            check("layer_norm", &[[rows, width], [1, width], [1, width]], |x| {
                ops::layer_norm(x[0].clone(), vector(&x[1]), vector(&x[2]), activation)
            });
        }
    }
}

#[test]
fn losses() {
    for (count, classes) in [(4, 3), (300, 47), (0, 2)] {
        for targets in both_targets(count, classes) {
            let logits = random_array(0, [2 * count + 1, classes]).mapv(|logit| 120.0 * logit);
            check_on("loss", &[logits], |x| ops::loss(x[0].clone(), &targets).reshape([1, 1]));
        }
    }
    for mut targets in both_targets(5, 3) {
        Arc::get_mut(&mut targets).unwrap().rows =
            [3, 0, 3, 3, 1].map(LocalId).into_iter().collect();
        check("loss of repeated rows", &[[6, 3]], |x| {
            ops::loss(x[0].clone(), &targets).reshape([1, 1])
        });
    }
}

#[test]
fn adam_takes_burns_steps() {
    let _shared = DEVICE.read();
    let (gpu, cpu, first) = (open_gpu(0).unwrap(), Device::flex(), random_array(0, [70, 9]));
    let decay = Some(WeightDecayConfig { penalty: 0.1 });
    let stock = AdamConfig::new().with_epsilon(1e-8).with_weight_decay(decay).build();
    let (mut expected, mut state) = (on(&cpu, &first), None);
    let (mut found, mut moments) = (on(&gpu, &first), None::<[Tensor<2>; 2]>);
    for time in 1..6 {
        let gradient = random_array(time as u64, [70, 9]);
        (expected, state) = stock.step(0.01, expected, on(&cpu, &gradient), state);
        let (step, old) = (Step { rate: 0.01, penalty: 0.1, time }, moments.take());
        let [weights, new @ ..] = adam_step(step, found, on(&gpu, &gradient), old);
        (found, moments) = (weights, Some(new));
    }
    assert_close(&array(found), &array(expected), 1e-6, "the weights");
}

#[test]
fn adam_steps_some_rows_alone() {
    let _shared = DEVICE.read();
    crate::rows::check_steps_of_rows(&open_gpu(0).unwrap());
}

#[test]
fn an_array_past_the_limit_fails_what_is_computed_from_it_and_nothing_else() {
    let _shared = DEVICE.read();
    let device = open_gpu(0).unwrap();
    let ones = |shape: [usize; 2]| Tensor::<2>::ones(shape, &device);
    let product = |x, weight| ops::dense(x, weight, None, Activation::NONE);
    // Just over 2 GiB, and more values than 32 bits can count.
    for rows in [33_000, 300_000] {
        let wide = product(ones([rows, 1]), ones([1, 16_384]));
        let wide = ops::activate(wide, None, Activation::RELU);
        let message = wait_for(&product(wide, ones([16_384, 1]))).unwrap_err().to_string();
        assert!(message.contains("lower the batch size"), "{message}");
    }
    let small = product(ones([1, 3]), ones([3, 1]));
    wait_for(&small).unwrap();
    assert_eq!(array(small)[[0, 0]], 3.0);
}

/// They pass slices and burn's own results to the kernels.
#[test]
fn layers() {
    let edges = &with_hubs(Norm::Mean);
    for (from, to) in [(7, 8), (64, 2)] {
        type Make<'a> = &'a dyn Fn(&mut Init) -> Arc<dyn Layer>;
        let layers: [Make; 4] = [
            &|init| Arc::new(Gcn::new(from, to, init)),
            &|init| Arc::new(Sage::new(from, to, init)),
            &|init| Arc::new(ClusterGcn::new(from, 3, init)),
            &|init| Arc::new(Gat::new(from, to, 2, init)),
        ];
        for (index, layer) in layers.iter().enumerate() {
            check(&format!("layer {index}"), &[[300, from]], |x| {
                let layer = layer(&mut Init::new(0, &x[0].device()));
                layer.forward(x[0].clone(), edges, Activation::NONE)
            });
        }
    }
}

#[test]
fn a_nan_is_not_lost() {
    let _shared = DEVICE.read();
    let (device, edges) =
        (open_gpu(0).unwrap(), block(&[(0, 0), (1, 0), (2, 0)], 3, 1, Norm::None));
    let x = on(&device, &ndarray::array![[1.0], [f32::NAN], [2.0]]);
    assert!(array(ops::max(x.clone(), &edges))[[0, 0]].is_nan());
    assert!(array(ops::activate(x, None, Activation::RELU))[[1, 0]].is_nan());
}

#[test]
fn features_kept_on_the_device_are_those_that_the_loader_gathers() {
    let _shared = DEVICE.read();
    // More than one piece of the upload, and an odd width.
    let (nodes, device) = (9000, open_gpu(0).unwrap().autodiff());
    let ring = Edges::from_pairs((0..nodes).map(|node| (node, (node * 7 + 1) % nodes)));
    let features = random_array(0, [nodes as usize, 501]);
    let graph = GraphBuilder::plain(nodes as usize, ring).unwrap().features(features).unwrap();
    let dataset = Dataset::new(graph.build());
    assert!(Uploader::keeping_features(&dataset, &Device::flex()).is_none());
    let mut uploader = Uploader::keeping_features(&dataset, &device).unwrap();
    let builder = || Loader::builder(&dataset, NeighborSampler::new([1, 1])).batch_size(400);
    let (mut bare, mut full) =
        (builder().input(InputKind::None).build().unwrap(), builder().build().unwrap());
    for (bare, full) in bare.take(3).zip(full.take(3)) {
        let found = uploader.upload(bare.unwrap()).unwrap().input();
        assert!(found.is_autodiff());
        let expected = GraphBatch::new(full.unwrap(), &Device::flex()).unwrap().input();
        assert_eq!(array(found), array(expected));
    }
}

#[test]
fn memory_stops_growing_though_every_batch_has_another_shape() {
    let _alone = DEVICE.write();
    let (nodes, device) = (20_000, open_gpu(0).unwrap().autodiff());
    let mut rng = random::stream(0, "edges", &[]);
    let mut node = || rng.random_range(0..nodes as u32);
    let edges = Edges::from_pairs(Vec::from_iter((0..4 * nodes).map(|_| (node(), node()))));
    let graph = GraphBuilder::plain(nodes, edges).unwrap().features(random_array(0, [nodes, 128]));
    let dataset = Dataset::new(graph.unwrap().build());
    let loader = Loader::builder(&dataset, NeighborSampler::new([4, 4])).batch_size(200);
    let mut loader = loader.input(InputKind::None).build().unwrap();
    let mut uploader = Uploader::keeping_features(&dataset, &device).unwrap();
    let layer = Sage::new(128, 8, &mut Init::new(0, &device));
    let mut shapes = HashSet::new();
    let mut reserved_after = |steps| {
        for batch in loader.take(steps) {
            let batch = uploader.upload(batch.unwrap()).unwrap();
            shapes.insert(batch.input().dims());
            let hidden = layer.forward(batch.input(), &batch.adjacency(0), Activation::RELU);
            ops::aggregate(hidden, &batch.adjacency(1)).sum().backward();
            device.sync().unwrap();
        }
        device.memory_pool_usage().unwrap().bytes_reserved
    };
    let (early, late) = (reserved_after(15), reserved_after(85));
    println!("{early} bytes reserved, then {late}");
    // CubeCL keeps the arguments of its last 512 launches. A page for arrays is at least 2 MiB.
    assert!(shapes.len() > 70 && late < early + (1 << 20));
}
