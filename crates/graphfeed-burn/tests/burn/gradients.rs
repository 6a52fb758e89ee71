//! Every gradient against central finite differences.

use burn::{Tensor, module::Param, tensor::activation::sigmoid};
use graphfeed_burn::{
    Activation, Decoder, Noise, RelationDecoder, TripleScore, TypedAdjacency,
    layers::{BatchNorm, ClusterGcn, Embedding, Gat, Gcn, Init, Layer, LightGcn, Rgcn, Sage},
    ops,
};
use graphfeed_graph::{NodeId, NodeType};
use graphfeed_loader::LinkTargets;
use graphfeed_sample::{Block, LocalEdges, LocalId};
use ndarray::Array2;

use crate::{
    dense::both_targets,
    support::{array, assert_close, device, random_array, random_block, tensor},
};

const STEP: f32 = 1e-3;

#[track_caller]
fn check(what: &str, shapes: &[[usize; 2]], op: impl Fn(Vec<Tensor<2>>) -> Tensor<2>) {
    let values: Vec<_> =
        (0..).zip(shapes).map(|(seed, &shape)| random_array(seed, shape)).collect();
    let inputs: Vec<_> = values.iter().map(|values| tensor(values).require_grad()).collect();
    let output = op(inputs.clone());
    let weights = random_array(99, output.dims());
    let gradients = (output * tensor(&weights)).sum().backward();
    for (index, input) in inputs.iter().enumerate() {
        let slopes = Array2::from_shape_fn(shapes[index], |place| {
            let [above, below] = [STEP, -STEP].map(|step| {
                let mut moved = values.clone();
                moved[index][place] += step;
                array(op(moved.iter().map(tensor).collect()))
            });
            ((above - below) * &weights).sum() / (2.0 * STEP)
        });
        let found = array(input.grad(&gradients).unwrap());
        assert_close(&found, &slopes, 3e-3, &format!("input {index} of {what}"));
    }
}

fn param<const D: usize>(x: &Tensor<D>) -> Param<Tensor<D>> {
    Param::initialized(Default::default(), x.clone())
}

#[test]
fn sparse_operations() {
    for seed in 0..2 {
        let block = &random_block(seed, 9, 6);
        let edges = block.edges().edges();
        check("aggregate", &[[9, 17]], |x| ops::aggregate(x[0].clone(), block));
        check("join", &[[9, 17]], |x| ops::join(x[0].clone(), block));
        check("sum", &[[9, 3]], |x| ops::sum(x[0].clone(), block));
        check("mean", &[[9, 3]], |x| ops::mean(x[0].clone(), block));
        check("max", &[[9, 3]], |x| ops::max(x[0].clone(), block));
        check("leaky_relu", &[[9, 3]], |x| ops::leaky_relu(x[0].clone(), 0.2));
        check("edge_sum", &[[9, 2]; 2], |x| ops::edge_sum(x[0].clone(), x[1].clone(), block));
        check("edge_softmax", &[[edges, 2]], |x| ops::edge_softmax(x[0].clone(), block));
        check("weighted_sum", &[[9, 6], [edges, 2]], |x| {
            ops::weighted_sum(x[0].clone(), x[1].clone(), block)
        });
    }
}

#[test]
fn operations_on_edges() {
    for seed in 0..2 {
        let block = &random_block(seed, 9, 6);
        let edges = block.edges().edges();
        check("at_sources", &[[9, 3]], |x| ops::at_sources(x[0].clone(), block));
        check("at_destinations", &[[9, 3]], |x| ops::at_destinations(x[0].clone(), block));
        for reduce in [ops::sum_edges, ops::mean_edges, ops::max_edges, ops::aggregate_edges] {
            check("a reduction of edges", &[[edges, 2]], |x| reduce(x[0].clone(), block));
        }
        check("edge_dot", &[[9, 6]; 2], |x| ops::edge_dot(x[0].clone(), x[1].clone(), 2, block));
        // Odd columns lie above the kink and even ones below it, so that no step crosses it.
        let apart = |x: &Tensor<2>| {
            let shifts = |(_, column)| if column % 2 == 0 { -4.0 } else { 4.0 };
            x.clone() + tensor(&Array2::from_shape_fn(x.dims(), shifts))
        };
        check("additive_scores", &[[9, 6], [9, 6], [1, 6]], |x| {
            let (ends, attention) = ([apart(&x[0]), x[1].clone()], x[2].clone().squeeze_dim(0));
            ops::additive_scores(ends, attention, 2, 0.2, block)
        });
        check("rectified_sum", &[[9, 4], [edges, 2], [2, 4]], |x| {
            ops::rectified_sum(apart(&x[0]), x[1].clone(), x[2].clone(), block)
        });
    }
}

#[test]
fn dense_operations() {
    let vector = |row: &Tensor<2>| row.clone().squeeze_dim::<1>(0);
    for base in [Activation::NONE, Activation::RELU] {
        let activation = base.with_dropout(0.4, Noise::new(3));
        check("dense", &[[6, 4], [4, 5], [1, 5]], |x| {
            ops::dense(x[0].clone(), x[1].clone(), Some(vector(&x[2])), activation)
        });
        check("activate", &[[6, 5], [1, 5]], |x| {
            ops::activate(x[0].clone(), Some(vector(&x[1])), activation)
        });
        for rows in [6, 1] {
            check("batch norm", &[[rows, 5], [1, 5], [1, 5]], |x| {
                let [gain, bias] = [&x[1], &x[2]].map(|row| param(&vector(row)));
                let norm =
                    BatchNorm { gain, bias, ..BatchNorm::new(5, &mut Init::new(0, &device())) };
                norm.forward(x[0].clone(), activation)
            });
        }
        check("layer_norm", &[[6, 5], [1, 5], [1, 5]], |x| {
            ops::layer_norm(x[0].clone(), vector(&x[1]), vector(&x[2]), activation)
        });
    }
    for targets in both_targets(4, 3) {
        check("loss", &[[8, 3]], |x| ops::loss(x[0].clone(), &targets).reshape([1, 1]));
    }
}

/// A layer that narrows multiplies before it aggregates, and one that widens does so after.
#[test]
fn layers() {
    let (block, none) = (&random_block(0, 9, 8), Activation::NONE);
    let init = || Init::new(0, &device());
    for (from, to) in [(3, 6), (24, 2)] {
        check("Gcn", &[[9, from], [from, to]], |x| {
            let layer = Gcn { weight: param(&x[1]), ..Gcn::new(from, to, &mut init()) };
            layer.forward(x[0].clone(), block, none)
        });
        check("Sage", &[[9, from], [2 * from, to]], |x| {
            let layer = Sage { weight: param(&x[1]), ..Sage::new(from, to, &mut init()) };
            layer.forward(x[0].clone(), block, none)
        });
    }
    // With few destinations, their own rows get a product of their own.
    let few = &random_block(0, 9, 4);
    check("Sage", &[[9, 60], [120, 1]], |x| {
        let layer = Sage { weight: param(&x[1]), ..Sage::new(60, 1, &mut init()) };
        layer.forward(x[0].clone(), few, none)
    });
    check("ClusterGcn", &[[9, 3]], |x| {
        ClusterGcn::new(3, 6, &mut init()).forward(x[0].clone(), block, none)
    });
    // Positive values keep the scores away from the kink of the leaky ReLU.
    check("Gat", &[[9, 3], [3, 4], [4, 2]], |x| {
        let (mut layer, x) =
            (Gat::new(3, 4, 2, &mut init()), Vec::from_iter(x.into_iter().map(sigmoid)));
        (layer.weight, layer.attention) = (param(&x[1]), param(&x[2]));
        layer.forward(x[0].clone(), block, none)
    });
}

/// Two node types of 9 and 7 rows. The relation from the wide type multiplies before it aggregates.
#[test]
fn rgcn() {
    let ends = [[0, 0], [0, 1], [1, 0]].map(|ends| ends.map(NodeType));
    let relations = [random_block(0, 9, 8), random_block(1, 9, 6), random_block(3, 8, 8)];
    let relations = relations.iter().map(|edges| edges.edges().clone()).collect();
    let block = &TypedAdjacency::new(Block { destinations: vec![8, 6], relations });
    let shapes = [[9, 2], [8, 24], [2, 3], [24, 3], [2, 3], [2, 3], [24, 3], [1, 3], [1, 3]];
    check("Rgcn", &shapes, |x| {
        let mut layer = Rgcn::new(&[2, 24], &ends, 3, &mut Init::new(0, &device()));
        layer.own = x[2..4].iter().map(param).collect();
        layer.relations = x[4..7].iter().map(param).collect();
        layer.biases = x[7..].iter().map(|row| param(&row.clone().squeeze_dim(0))).collect();
        let activation = Activation::NONE.with_dropout(0.3, Noise::new(3));
        Tensor::cat(layer.forward_typed(x[..2].to_vec(), block, activation), 0)
    });
}

/// With many relations, each computes only the rows that it reaches.
#[test]
fn rgcn_with_many_relations() {
    let blocks = [1, 2, 3].map(|seed| random_block(seed, 9, 8).edges().clone());
    let idle = LocalEdges::from_pairs(&[], 9, 8).unwrap();
    let output = |count: usize, x: &[Tensor<2>]| {
        let relations =
            blocks.iter().chain(std::iter::repeat(&idle)).take(count).cloned().collect();
        let block = TypedAdjacency::new(Block { destinations: vec![8], relations });
        let ends = vec![[NodeType(0); 2]; count];
        let mut layer = Rgcn::new(&[2], &ends, 3, &mut Init::new(0, &device()));
        layer.relations.splice(..3, x[1..].iter().map(param));
        layer.forward_typed(x[..1].to_vec(), &block, Activation::NONE).remove(0)
    };
    let shapes = [[9, 2], [2, 3], [2, 3], [2, 3]];
    let x = Vec::from_iter((0..).zip(shapes).map(|(seed, of)| tensor(&random_array(seed, of))));
    assert_close(&array(output(200, &x)), &array(output(3, &x)), 1e-5, "many relations");
    check("Rgcn with many relations", &shapes, |x| output(200, &x));
}

/// A row that is read twice gets both gradients, and one that is not read gets none.
#[test]
fn embedding() {
    check("Embedding", &[[6, 4]], |x| {
        Embedding { table: param(&x[0]) }.forward(&[5, 0, 2, 5].map(NodeId)).unwrap()
    });
}

#[test]
fn decoders() {
    let targets = &LinkTargets {
        ends: [NodeType(0), NodeType(1)],
        pairs: [[0, 1], [0, 3], [2, 2], [3, 1]].iter().map(|pair| pair.map(LocalId)).collect(),
        labels: vec![1, 0, 1, 0].into(),
        weights: vec![0.4, 0.3, 0.1, 0.2].into(),
    };
    for decoder in [Decoder::Dot, Decoder::Directed] {
        check("scores", &[[4, 5], [6, 5]], |x| {
            decoder.scores([x[0].clone(), x[1].clone()], targets).unwrap().reshape([4, 1])
        });
        check("the loss within one type", &[[4, 5]], |x| {
            decoder.loss([x[0].clone(), x[0].clone()], targets).unwrap().reshape([1, 1])
        });
        check("the ranking loss", &[[4, 5], [6, 5]], |x| {
            decoder.ranking_loss([x[0].clone(), x[1].clone()], targets).unwrap().reshape([1, 1])
        });
    }
    let triples = [([0, 1].map(LocalId), 1), ([0, 1].map(LocalId), 2), ([3, 2].map(LocalId), 1)];
    for score in [TripleScore::DistMult, TripleScore::ComplEx] {
        check("the loss of triples", &[[4, 6], [6, 6], [3, 6]], |x| {
            let mut decoder = RelationDecoder::new(score, 3, 6, &mut Init::new(0, &device()));
            decoder.rows = param(&x[2]);
            decoder.loss([x[0].clone(), x[1].clone()], targets, &triples).unwrap().reshape([1, 1])
        });
    }
}

#[test]
fn two_hops_of_lightgcn() {
    let blocks = [random_block(1, 9, 6), random_block(3, 6, 3)];
    check("lightgcn", &[[9, 4]], |xs| {
        let hop = |xs, index: usize| {
            let layer = LightGcn::new(4, &[[NodeType(0); 2]], [index, 2]);
            layer.forward_typed(xs, &blocks[index].clone().into())
        };
        LightGcn::scaled((0..2).fold(xs, hop).swap_remove(0), 0.5)
    });
}
