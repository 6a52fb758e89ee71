//! Typed batches, layers and inference against dense matrices.

use burn::{Tensor, module::Module, tensor::Device};
use graphfeed::{
    graph::{NodeType, Table},
    loader::LoaderBuilder,
    partition::Partition,
    prelude::*,
    train::Inference,
};
use ndarray::{Array2, Axis};
use rand::RngExt;

use crate::exactness::array;

const COUNTS: [usize; 3] = [30, 20, 4];
/// The second type has no features, and a learned row of this width.
const WIDTHS: [usize; 3] = [5, 3, 40];
const ENDS: [[usize; 2]; 5] = [[0, 0], [1, 0], [0, 1], [2, 1], [2, 2]];

/// With repeats, nodes that nothing leads to, and a last relation without edges.
fn pairs(relation: usize) -> Vec<(u32, u32)> {
    let rng = &mut graphfeed::graph::random::stream(0, "edges", &[relation as u64]);
    let [from, to] = ENDS[relation].map(|of| COUNTS[of] as u32);
    let count = if relation == 4 { 0 } else { 50 };
    (0..count).map(|_| (rng.random_range(0..from), rng.random_range(0..to - 2))).collect()
}

fn features(of: usize) -> Array2<f32> {
    Array2::from_shape_fn([COUNTS[of], WIDTHS[of]], |(row, at)| ((row * 31 + at * 17) as f32).sin())
}

fn dataset() -> Dataset {
    let (mut graph, names) = (GraphBuilder::new(), ["a", "b", "c"]);
    for (of, name) in names.into_iter().enumerate() {
        graph = graph.nodes(name, COUNTS[of]).unwrap();
        if of != 1 {
            graph =
                graph.node_feature(name, "x", Table::from_array(features(of)).unwrap()).unwrap();
        }
    }
    for (index, [from, to]) in ENDS.into_iter().enumerate() {
        let edges = Edges::from_pairs(pairs(index));
        graph = graph.edges(names[from], &format!("r{index}"), names[to], edges).unwrap();
    }
    Dataset::new(graph.build())
}

#[derive(Module, Debug)]
struct Net {
    rows: Embedding,
    layers: Vec<Rgcn>,
}

impl Net {
    fn new() -> Self {
        let (init, ends) =
            (&mut Init::new(0, &Device::flex()), ENDS.map(|ends| ends.map(NodeType)));
        let mut layer = |inputs: [usize; 3], outputs| {
            let mut layer = Rgcn::new(&inputs, &ends, outputs, init);
            layer.biases = (0..3).map(|_| init.uniform([outputs], 1.0)).collect();
            layer
        };
        let layers = vec![layer(WIDTHS, 8), layer([8; 3], 8), layer([8; 3], 8)];
        Self { layers, rows: Embedding::new(COUNTS[1], WIDTHS[1], init) }
    }

    /// The first type's outputs, as the paper writes them.
    fn dense(&self) -> Array2<f64> {
        let mut xs: Vec<_> = (0..3).map(|of| features(of).mapv(f64::from)).collect();
        xs[1] = array(self.rows.table.val());
        for layer in &self.layers {
            let own =
                |of: usize| xs[of].dot(&array(layer.own[of].val())) + array(layer.biases[of].val());
            let mut sums: Vec<_> = (0..3).map(own).collect();
            for (index, [from, to]) in ENDS.into_iter().enumerate() {
                let mut counts = Array2::<f64>::zeros([COUNTS[to], COUNTS[from]]);
                pairs(index).into_iter().for_each(|(u, v)| counts[[v as usize, u as usize]] += 1.0);
                let degrees =
                    counts.sum_axis(Axis(1)).insert_axis(Axis(1)).mapv(|sum| sum.max(1.0));
                sums[to] +=
                    &(counts / degrees).dot(&xs[from]).dot(&array(layer.relations[index].val()));
            }
            xs = sums.into_iter().map(|sum| sum.mapv(|value| value.max(0.0))).collect();
        }
        xs.swap_remove(0)
    }
}

impl GraphModel for Net {
    fn depth(&self) -> usize {
        self.layers.len()
    }

    fn layer(&self, index: usize, x: Tensor<2>, adjacency: &Adjacency, _: Noise) -> Tensor<2> {
        self.layers[index].forward(x, adjacency, Activation::RELU)
    }

    fn typed_layer(
        &self,
        index: usize,
        xs: Vec<Tensor<2>>,
        adjacency: &TypedAdjacency,
        _: Noise,
    ) -> graphfeed::nn::Result<Vec<Tensor<2>>> {
        Ok(self.layers[index].forward_typed(xs, adjacency, Activation::RELU))
    }

    fn embed(
        &self,
        of: NodeType,
        nodes: &[NodeId],
        x: Tensor<2>,
    ) -> graphfeed::nn::Result<Tensor<2>> {
        if of.0 == 1 { self.rows.forward(nodes) } else { Ok(x) }
    }
}

#[test]
fn neighbour_batches_cluster_batches_and_inference_all_give_the_dense_result() {
    let (data, net, device) = (dataset(), Net::new(), Device::flex());
    let (expected, mut checked) = (net.dense(), 0);
    assert!(expected.iter().filter(|&&value| value > 0.0).count() > 10);
    let mut check = |node: NodeId, row: &[f64]| {
        let errors = expected.row(node.index()).into_iter().zip(row).map(|(a, b)| (a - b).abs());
        assert!(errors.fold(0.0, f64::max) < 1e-5, "node {node}");
        checked += 1;
    };
    let parts = Partition::from_assignment((0..54).map(|node| node % 3)).unwrap();
    let loaders: [LoaderBuilder; 2] = [
        Loader::builder(&data, NeighborSampler::new([-1; 3])).batch_size(4),
        Loader::builder(&data, ClusterSampler::new(data.graph(), parts).unwrap()).batch_size(3),
    ];
    for loader in loaders {
        for batch in net.configure(loader).build().unwrap().epoch(0) {
            let batch = GraphBatch::new(batch.unwrap(), &device).unwrap();
            let output = array(net.forward(&batch).unwrap());
            batch
                .nodes()
                .iter()
                .zip(output.rows())
                .for_each(|(&node, row)| check(node, &row.to_vec()));
        }
    }
    for nodes in [&[29, 3, 7][..], &[29]] {
        let nodes: Vec<_> = nodes.iter().copied().map(NodeId).collect();
        let visit = |nodes: &[NodeId], rows: graphfeed::sample::View| {
            for (at, &node) in nodes.iter().enumerate() {
                check(node, &rows.row(at).iter().map(|&value| value.into()).collect::<Vec<_>>());
            }
            Ok(())
        };
        Inference::new(&data, &net, 3, nodes).unwrap().run(&net, &device, visit).unwrap();
    }
    assert_eq!(checked, 30 + 30 + 4);
}

#[test]
fn each_relation_draws_its_own_fanouts() {
    let (data, sampler) = (dataset(), || NeighborSampler::new([2, 1]));
    let own = sampler().with_fanouts("r1", [1, 0]).with_fanouts("r2", [0, -1]);
    let batch = Loader::builder(&data, own).build().unwrap().take(1).next().unwrap().unwrap();
    for (block, fanouts) in batch.subgraph.blocks().iter().zip([[1, 0, 99, 1], [2, 1, 0, 2]]) {
        for (index, fanout) in fanouts.into_iter().enumerate() {
            let nodes = batch.subgraph.nodes_of(NodeType(ENDS[index][1]));
            for (range, node) in block.relations[index].ranges().zip(nodes) {
                let degree = pairs(index).iter().filter(|pair| pair.1 == node.0).count();
                assert_eq!(range.len(), degree.min(fanout));
            }
        }
    }
}
