use graphfeed_graph::{Edges, Graph};
use graphfeed_sample::{
    Coverage, Norm, Normalization, SaintDraw, SaintSampler, Scratch, Seeds, Subgraph,
};
use ndarray::Array2;

use crate::{
    norms::{assert_close, dense_block, dense_norm},
    support::*,
};

/// A hub, a tail, a one-way edge and the isolated node 7.
const PAIRS: [(u32, u32); 11] =
    [(0, 1), (1, 0), (0, 2), (2, 0), (0, 3), (3, 0), (3, 4), (4, 3), (4, 5), (5, 4), (6, 0)];

fn batches(graph: &Graph, draw: SaintDraw, count: u64) -> Vec<Subgraph> {
    let (sampler, mut scratch) =
        (SaintSampler::new(graph, draw, 5, 0).unwrap(), Scratch::default());
    (0..count)
        .map(|step| sample(&sampler, graph, Seeds::Units(&[0]), step, &mut scratch).unwrap())
        .collect()
}

fn node_sets(graph: &Graph, draw: SaintDraw) -> Vec<Vec<u32>> {
    batches(graph, draw, 20_000)
        .iter()
        .map(|batch| batch.nodes().iter().map(|node| node.0).collect())
        .collect()
}

#[test]
fn weights_make_loss_and_aggregation_estimate_the_whole_graphs() {
    check_estimates(&PAIRS);
}

/// Here only half of each row is read.
#[test]
fn so_they_do_in_a_symmetric_graph_with_loops_and_repeats() {
    check_estimates(&[&PAIRS[..], &[(0, 6), (2, 2), (3, 3), (3, 3), (4, 5), (5, 4)]].concat());
}

fn check_estimates(pairs: &[(u32, u32)]) {
    let graph = directed(8, pairs);
    let normalization = Normalization::new(&graph, Norm::Symmetric).unwrap();
    for draw in [SaintDraw::Walks { roots: 2, length: 2 }, SaintDraw::Nodes(8), SaintDraw::Edges(3)]
    {
        let (mut aggregation, mut hits, mut loss) =
            (Array2::<f32>::zeros((8, 8)), Array2::<f32>::zeros((8, 1)), Array2::zeros((8, 1)));
        for mut batch in batches(&graph, draw, 40_000) {
            normalization.apply(&mut batch);
            aggregation += &dense_block(8, batch.nodes(), batch.blocks()[0].edges());
            let Coverage::Reweighted { loss_weights } = batch.coverage() else {
                panic!("no weights")
            };
            for (node, weight) in batch.nodes().iter().zip(loss_weights.iter()) {
                hits[[node.index(), 0]] += 1.0;
                loss[[node.index(), 0]] += weight / 40_000.0;
            }
        }
        assert_close(&loss, &Array2::ones((8, 1)), 0.03);
        assert_close(&(aggregation / hits), &dense_norm(8, pairs, Norm::Symmetric), 0.02);
    }
}

#[test]
fn walks_start_anywhere_and_follow_edges_forward() {
    let graph = directed(4, &[(0, 1), (0, 2)]);
    let chances =
        [(vec![0, 1], 1.0), (vec![0, 2], 1.0), (vec![1], 2.0), (vec![2], 2.0), (vec![3], 2.0)];
    assert_distributed(node_sets(&graph, SaintDraw::Walks { roots: 1, length: 3 }), chances);
}

#[test]
fn nodes_and_edges_have_the_papers_chances() {
    let path = plain(4, Edges::from_pairs([(0, 1), (1, 2), (2, 3)]).undirected(true));
    let (end, middle) = (1.0 / 4.0 + 1.0 / 9.0, 1.0 / 4.0 + 2.0 / 9.0);
    let by_node = [(vec![0], end), (vec![1], middle), (vec![2], middle), (vec![3], end)];
    assert_distributed(node_sets(&path, SaintDraw::Nodes(1)), by_node);
    let by_edge = [(vec![0, 1], 1.5), (vec![1, 2], 1.0), (vec![2, 3], 1.5)];
    assert_distributed(node_sets(&path, SaintDraw::Edges(1)), by_edge);
}

#[test]
fn empty_and_absurd_budgets_are_errors() {
    let graph = directed(8, &PAIRS);
    assert_fails(SaintSampler::new(&graph, SaintDraw::Nodes(0), 1, 0), "must draw 1 to");
    assert_fails(
        SaintSampler::new(&graph, SaintDraw::Walks { roots: 9, length: usize::MAX }, 1, 0),
        "must draw 1 to",
    );
    assert_fails(SaintSampler::new(&graph, SaintDraw::Nodes(1), 0, 0), "at least 1 step");
}
