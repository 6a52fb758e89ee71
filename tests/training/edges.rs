//! Edge weights and features reach every built-in model, by every route.

use burn::tensor::Device;
use graphfeed::{
    graph::{Table, disk, random},
    partition::Partition,
    prelude::*,
    train::{Config, Gnn, Inference, Schema},
};
use ndarray::{Array2, Axis};
use rand::RngExt;

use crate::exactness::array;

const COUNTS: [usize; 2] = [40, 12];
const KINDS: [&str; 7] = ["cluster_gcn", "gcn", "sage", "gat", "gatv2", "gin", "mlp"];

#[derive(Clone, Copy, PartialEq)]
enum Weights {
    Given,
    /// Each edge stands as often as its weight says.
    AsCopies,
}

/// Repeated edges have weights and features of their own, and some weights are 0.
fn edges(seed: u64, [sources, destinations]: [usize; 2], weights: Weights) -> Edges<'static> {
    let rng = &mut random::stream(seed, "edges", &[]);
    let (mut pairs, mut counts, mut features) = (Vec::new(), Vec::new(), Vec::new());
    for _ in 0..5 * destinations {
        let pair = (rng.random_range(0..sources as u32), rng.random_range(2..destinations as u32));
        let (weight, own): (usize, [f32; 2]) = (rng.random_range(0..4), rng.random());
        for _ in 0..if weights == Weights::Given { 1 } else { weight } {
            pairs.push(pair);
            counts.push(weight as f32);
            features.extend(own);
        }
    }
    let edges = Edges::from_pairs(pairs).with_feature("x", Table::new(features, 2).unwrap());
    if weights == Weights::Given { edges.unwrap().with_weights(counts) } else { edges.unwrap() }
}

fn dataset(types: usize, weights: Weights) -> Dataset {
    let (mut graph, names) = (GraphBuilder::new(), ["a", "b"]);
    for (of, name) in names.into_iter().enumerate().take(types) {
        let x =
            Array2::from_shape_fn([COUNTS[of], 3 + of], |(row, at)| ((row * 31 + at) as f32).sin());
        graph = graph.nodes(name, COUNTS[of]).unwrap();
        graph = graph.node_feature(name, "x", Table::from_array(x).unwrap()).unwrap();
    }
    let relations = if types == 1 { &[[0, 0]][..] } else { &[[0, 0], [1, 0], [0, 1]] };
    for (seed, &[from, to]) in (0..).zip(relations) {
        let edges = edges(seed, [COUNTS[from], COUNTS[to]], weights);
        graph = graph.edges(names[from], &format!("r{seed}"), names[to], edges).unwrap();
    }
    Dataset::new(graph.build())
}

fn model(dataset: &Dataset, settings: &[&str]) -> Gnn {
    let base = ["model.hidden=8", "model.heads=2", "model.layers=3"];
    let config = Config::default().with(&[&base, settings].concat()).unwrap();
    let schema = Schema::of(dataset.graph()).with_edge_features(dataset.graph());
    Gnn::for_schema(&config, &schema, 3, &Device::flex()).unwrap()
}

fn exact(dataset: &Dataset, model: &Gnn) -> Array2<f64> {
    let (nodes, mut rows) = (Vec::from_iter((0..COUNTS[0] as u32).map(NodeId)), Vec::new());
    let plan = Inference::new(dataset, model, 3, nodes).unwrap();
    let outcome = plan.run(model, &Device::flex(), |nodes, output| {
        rows.extend((0..nodes.len()).flat_map(|row| output.row(row)).map(|&x| f64::from(x)));
        Ok(())
    });
    outcome.unwrap();
    Array2::from_shape_vec([COUNTS[0], 3], rows).unwrap()
}

fn distance(a: &Array2<f64>, b: &Array2<f64>) -> f64 {
    (a - b).abs().fold(0.0, |most, x| x.max(most)) / b.abs().fold(1.0, |most, x| x.max(most))
}

#[test]
fn sampled_batches_and_exact_inference_count_a_weight_as_copies() {
    let options: [&[&str]; 3] = [
        &[],
        &["model.residual=true", "model.normalization=batch", "model.input_dropout=0.5"],
        &["model.normalization=layer"],
    ];
    for (types, kind) in [1, 2].into_iter().flat_map(|types| KINDS.map(|kind| (types, kind))) {
        let [data, copied] = [Weights::Given, Weights::AsCopies].map(|how| dataset(types, how));
        let kind = format!("model.kind={kind}");
        for options in options {
            let (what, model) =
                ((types, &kind, options), model(&data, &[&[&*kind], options].concat()));
            let expected = exact(&copied, &model);
            for data in [disk::within(&data, 1000).unwrap(), data.clone()] {
                assert!(distance(&exact(&data, &model), &expected) < 1e-4, "{what:?}");
            }
            let parts = (0..data.graph().nodes() as i64).map(|node| node % 3);
            let clusters =
                ClusterSampler::new(data.graph(), Partition::from_assignment(parts).unwrap());
            let loaders = [
                Loader::builder(&data, NeighborSampler::new([-1; 3])).batch_size(16),
                Loader::builder(&data, NeighborSampler::labor([99; 3])).batch_size(16),
                Loader::builder(&data, clusters.unwrap()).batch_size(3),
            ];
            for loader in loaders {
                for batch in model.configure(loader).workers(0).build().unwrap().epoch(0) {
                    let batch = GraphBatch::new(batch.unwrap(), &Device::flex()).unwrap();
                    let found = array(batch.target_rows(model.forward(&batch).unwrap()).unwrap());
                    let nodes =
                        batch.targets().rows.iter().map(|row| batch.nodes()[row.index()].index());
                    let expected = expected.select(Axis(0), &Vec::from_iter(nodes));
                    assert!(distance(&found, &expected) < 1e-4, "{what:?}");
                }
            }
        }
    }
}

#[test]
fn a_model_gets_only_what_it_asks_for() {
    let data = dataset(1, Weights::Given);
    for (settings, weights, features) in [
        (&["model.kind=gin"][..], true, true),
        (&["model.kind=gin", "model.edge_weights=false"], false, true),
        (&["model.kind=gat"], true, false),
        (&["model.kind=mlp"], false, false),
    ] {
        let saint = SaintSampler::new(data.graph(), SaintDraw::Nodes(20), 1, 0).unwrap();
        let mut loader =
            model(&data, settings).configure(Loader::builder(&data, saint)).build().unwrap();
        let batch = GraphBatch::new(loader.epoch(0).next().unwrap().unwrap(), &Device::flex());
        let edges = batch.unwrap().adjacency(0);
        assert_eq!(edges.edges().data_weights().is_some(), weights, "{settings:?}");
        assert_eq!(edges.edge_features().is_some(), features, "{settings:?}");
    }
}
