//! Batches of whole graphs, their pooling, and losses with labels that are not known.

use burn::Tensor;
use graphfeed_burn::{GraphBatch, ops};
use graphfeed_graph::{
    Collection, Dataset, Edges, GraphBuilder, INPUT_FEATURE, Labels, NodeId, Table,
};
use graphfeed_loader::{Loader, Shard};
use graphfeed_sample::{GraphSampler, NeighborSampler};
use ndarray::{Array2, Axis, array, s};

use crate::support::{array as values, assert_close, device, ends, random_array, tensor};

const SIZES: [usize; 7] = [3, 1, 4, 2, 5, 1, 3];

/// Each graph is a path. A node's feature is its id, and an edge's is its two ends.
fn paths(labels: Labels) -> Dataset {
    let collection = Collection::from_sizes(SIZES).unwrap();
    let has_next = |node: &u32| !collection.bounds().contains(&(node + 1));
    let pairs = Vec::from_iter((0..19).rev().filter(has_next).map(|node| (node, node + 1)));
    let rows = Vec::from_iter(pairs.iter().flat_map(|&(u, v)| [u as f32, v as f32]));
    let edges = Edges::from_pairs(pairs).with_feature(INPUT_FEATURE, Table::new(rows, 2).unwrap());
    let ids = Array2::from_shape_fn([19, 1], |(node, _)| node as f32);
    let graph = GraphBuilder::plain(19, edges.unwrap()).unwrap().features(ids).unwrap().build();
    Dataset::of_graphs(graph, collection).unwrap().with_labels(labels).unwrap()
}

fn all_graphs(labels: Labels) -> GraphBatch {
    let dataset = paths(labels);
    let loader = Loader::builder(&dataset, GraphSampler::new(&dataset).unwrap()).shuffle(false);
    GraphBatch::new(loader.build().unwrap().epoch(0).next().unwrap().unwrap(), &device()).unwrap()
}

#[test]
fn ranks_see_each_graph_once_with_its_own_rows_edges_and_label() {
    let dataset = paths(Labels::single([0, 1, 2, -1, 4, 5, 6]).unwrap());
    let mut seen = Vec::new();
    for rank in 0..2 {
        let loader = Loader::builder(&dataset, GraphSampler::new(&dataset).unwrap()).batch_size(3);
        let loader = loader.shard(Shard::new(rank, 2).unwrap()).edge_feature(INPUT_FEATURE);
        for batch in loader.prune_for(2).build().unwrap().epoch(1) {
            let batch = GraphBatch::new(batch.unwrap(), &device()).unwrap();
            let (graphs, x) = (batch.graphs().unwrap().ids(), values(batch.input()));
            let nodes = dataset.nodes_of(graphs);
            assert!(x.iter().copied().eq(nodes.iter().map(|node| node.0 as f32)));
            let pairs = ends(&batch.adjacency(1));
            assert_eq!(pairs.len(), nodes.len() - graphs.len());
            let features = batch.edge_features(0).unwrap().into_data();
            assert!(
                features.iter::<f32>().eq(pairs.iter().flat_map(|&(u, v)| [x[[u, 0]], x[[v, 0]]]))
            );
            let targets =
                Vec::from_iter(batch.targets().rows.iter().map(|row| graphs[row.index()].0));
            assert!(batch.classes().unwrap().into_data().iter::<u32>().eq(targets.iter().copied()));
            seen.extend(targets);
        }
    }
    seen.sort();
    assert_eq!(seen, [0, 1, 2, 4, 5, 6]);

    let mut of_nodes = Loader::builder(&dataset, NeighborSampler::new([2])).build().unwrap();
    let error = of_nodes.epoch(0).next().unwrap().unwrap_err();
    assert!(error.to_string().contains("GraphSampler"), "{error}");
}

#[test]
fn pooling_equals_a_loop_over_each_graph() {
    let (batch, x) = (all_graphs(Labels::single([0; 7]).unwrap()), random_array(1, [19, 5]));
    let bounds = Collection::from_sizes(SIZES).unwrap();
    let plain = |reduce: fn(&[f32]) -> f32| {
        Array2::from_shape_fn([7, 5], |(graph, column)| {
            let rows = bounds.range(NodeId(graph as u32));
            reduce(&x.slice(s![rows.start as usize..rows.end as usize, column]).to_vec())
        })
    };
    let graphs = batch.graphs().unwrap();
    for (pooled, expected) in [
        (ops::sum_pool(tensor(&x), graphs), plain(|own| own.iter().sum())),
        (
            ops::mean_pool(tensor(&x), graphs),
            plain(|own| own.iter().sum::<f32>() / own.len() as f32),
        ),
        (ops::max_pool(tensor(&x), graphs), plain(|own| own.iter().copied().fold(-2.0, f32::max))),
    ] {
        assert_close(&values(pooled), &expected, 1e-6, "pooling");
    }
    let input = tensor(&x).require_grad();
    let slopes = input.grad(&ops::mean_pool(input.clone(), graphs).sum().backward()).unwrap();
    let shares = SIZES.iter().flat_map(|&size| vec![1.0 / size as f32; 5 * size]);
    assert!(values(slopes).into_iter().eq(shares));
    assert!(batch.loss(tensor(&x)).unwrap_err().to_string().contains("pool them"));
}

#[test]
fn labels_that_are_not_known_add_nothing_to_the_loss_or_its_gradient() {
    const GAP: f32 = f32::NAN;
    let y = array![[1., 0.], [GAP, 1.], [GAP, GAP], [0., GAP], [1., 1.], [0., 0.], [1., GAP]];
    let numbers = Labels::regression(Vec::from_iter(y.iter().map(|&y| f64::from(y))), 2);
    let squared: fn(f32, f32) -> [f32; 2] = |x, y| [(x - y).powi(2), 2.0 * (x - y)];
    let entropy: fn(f32, f32) -> [f32; 2] = |x, y| {
        let chance = 1.0 / (1.0 + (-x).exp());
        [-y * chance.ln() - (1.0 - y) * (1.0 - chance).ln(), chance - y]
    };
    for (labels, plain) in [(numbers, squared), (Labels::multi(y.view()), entropy)] {
        let (batch, x) = (all_graphs(labels.unwrap()), random_array(2, [7, 2]));
        let [terms, slopes] = [0, 1].map(|part| {
            let term = |at| if y[at].is_nan() { 0.0 } else { plain(x[at], y[at])[part] / 12.0 };
            Array2::from_shape_fn([7, 2], |at: (usize, usize)| term(at))
        });
        let output = tensor(&x).require_grad();
        let loss: Tensor<1> = batch.loss(output.clone()).unwrap();
        assert_close(&values(output.grad(&loss.backward()).unwrap()), &slopes, 1e-5, "gradient");
        let total = terms.sum_axis(Axis(0)).sum();
        assert_close(&values(loss.reshape([1, 1])), &array![[total]], 1e-5, "loss");
    }
}
