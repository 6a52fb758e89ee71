use graphfeed_graph::{Edges, Graph, NodeId};
use graphfeed_sample::{
    LocalEdges, LocalId, NeighborSampler, Norm, Normalization, Scratch, Subgraph, View,
};
use ndarray::{Array2, s};
use proptest::prelude::*;

use crate::support::*;

const NORMS: [Norm; 4] = [Norm::Mean, Norm::Symmetric, Norm::Diagonal { lambda: 0.5 }, Norm::None];

/// The definition, on a dense matrix of (destination, source).
pub fn dense_norm(nodes: usize, pairs: &[(u32, u32)], norm: Norm) -> Array2<f32> {
    let mut b = Array2::<f32>::zeros((nodes, nodes));
    pairs.iter().for_each(|&(u, v)| b[[v as usize, u as usize]] += 1.0);
    if matches!(norm, Norm::Symmetric | Norm::Diagonal { .. }) {
        b.diag_mut().mapv_inplace(|loops| loops.max(1.0));
    }
    let d = b.sum_axis(ndarray::Axis(1));
    Array2::from_shape_fn(b.dim(), |(i, j)| match norm {
        Norm::None | Norm::Sum => b[[i, j]],
        Norm::Mean => b[[i, j]] / d[i].max(1.0),
        Norm::Symmetric => b[[i, j]] / (d[i] * d[j]).sqrt(),
        Norm::Diagonal { lambda } => b[[i, j]] / d[i] * if i == j { 1.0 + lambda } else { 1.0 },
    })
}

/// A block's weights in the graph's numbering.
pub fn dense_block(count: usize, nodes: &[NodeId], edges: &LocalEdges) -> Array2<f32> {
    let (edges, mut dense) = (edges.with_explicit_loops(), Array2::zeros((count, count)));
    for ((u, v), weight) in global_pairs(nodes, &edges).into_iter().zip(edges.edge_weights().iter())
    {
        dense[[v as usize, u as usize]] += weight;
    }
    dense
}

#[track_caller]
pub fn assert_close(found: &Array2<f32>, expected: &Array2<f32>, tolerance: f32) {
    let close =
        found.iter().zip(expected).all(|(a, b)| (a - b).abs() <= tolerance * b.abs().max(1.0));
    assert!(close && found.dim() == expected.dim(), "{found}\nis not\n{expected}");
}

fn normalized(graph: &Graph, mut subgraph: Subgraph, norm: Norm) -> Subgraph {
    Normalization::new(graph, norm).unwrap().apply(&mut subgraph);
    subgraph
}

fn first_nodes(graph: &Graph, count: u32, norm: Norm) -> Subgraph {
    let nodes: Vec<_> = (0..count).map(NodeId).collect();
    let edges = Scratch::default().induced_edges(graph, &nodes).unwrap();
    normalized(graph, Subgraph::induced(nodes, edges), norm)
}

#[test]
fn the_diagonal_norm_of_a_path() {
    let graph = plain(3, Edges::from_pairs([(0, 1), (1, 2)]).undirected(true));
    let batch = first_nodes(&graph, 3, Norm::Diagonal { lambda: 1.0 });
    let row = dense_block(3, batch.nodes(), batch.blocks()[0].edges()).row(1).to_vec();
    assert_eq!(row, [1.0 / 3.0, 2.0 / 3.0, 1.0 / 3.0]);
}

#[test]
fn a_sampled_block_averages_to_the_graphs_norm() {
    let pairs = [(1, 0), (2, 0), (3, 0), (3, 0), (4, 0), (0, 1), (2, 1), (1, 1), (4, 3)];
    let (graph, sampler, mut scratch) =
        (directed(5, &pairs), NeighborSampler::new([2]), Scratch::default());
    for norm in NORMS[..3].iter().chain([&Norm::Sum]) {
        let normalization = Normalization::new(&graph, *norm).unwrap();
        let mut sum = Array2::zeros((5, 5));
        for step in 0..8000 {
            let mut batch =
                sample(&sampler, &graph, nodes(&[0, 1, 2, 3, 4]), step, &mut scratch).unwrap();
            normalization.apply(&mut batch);
            sum += &dense_block(5, batch.nodes(), batch.blocks()[0].edges());
        }
        assert_close(
            &(sum / 8000.0),
            &dense_norm(5, &pairs, *norm),
            if *norm == Norm::Sum { 0.05 } else { 0.015 },
        );
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn degrees_are_counted_inside_an_induced_batch(pairs in any_pairs(8), norm in prop::sample::select(&NORMS)) {
        let batch = first_nodes(&directed(8, &pairs), 5, norm);
        let inside: Vec<_> = pairs.into_iter().filter(|&(u, v)| u < 5 && v < 5).collect();
        assert_close(&dense_block(5, batch.nodes(), batch.blocks()[0].edges()), &dense_norm(5, &inside, norm), 1e-6);
    }

    #[test]
    fn whole_neighbourhoods_have_the_graphs_weights(pairs in any_pairs(8), norm in prop::sample::select(&NORMS)) {
        let graph = directed(8, &pairs);
        let batch = sample(&NeighborSampler::new([-1]), &graph, nodes(&[2, 0, 1]), 0, &mut Scratch::default());
        let batch = normalized(&graph, batch.unwrap(), norm);
        let mut expected = dense_norm(8, &pairs, norm);
        expected.slice_mut(s![3.., ..]).fill(0.0);
        assert_close(&dense_block(8, batch.nodes(), batch.blocks()[0].edges()), &expected, 1e-6);
    }

    #[test]
    fn pruning_leaves_the_targets_outputs_unchanged(pairs in any_pairs(12), norm in prop::sample::select(&NORMS)) {
        let (graph, targets) = (directed(30, &pairs), [3, 7, 29]);
        let pruned = first_nodes(&graph, 30, norm).pruned(&targets.map(LocalId), 2).unwrap();
        pruned.check(&graph).unwrap();
        prop_assert!(pruned.node_count() <= 13 && NodeId::rows(pruned.nodes()).starts_with(&targets));
        let layer = |index: usize| dense_block(30, pruned.nodes(), pruned.blocks()[index].edges());
        let (whole, rows) = (dense_norm(30, &pairs, norm), targets.map(|row| row as usize));
        let select = |matrix: Array2<f32>| matrix.select(ndarray::Axis(0), &rows);
        assert_close(&select(layer(1).dot(&layer(0))), &select(whole.dot(&whole)), 1e-5);
    }

    #[test]
    fn the_product_and_its_transpose_match_dense_ones_at_any_width(
        pairs in any_pairs(9),
        width in prop_oneof![1..40usize, 90..460usize],
        norm in prop::sample::select(&NORMS),
    ) {
        let batch = first_nodes(&directed(9, &pairs), 9, norm);
        let (edges, dense) = (batch.blocks()[0].edges(), dense_norm(9, &pairs, norm));
        let x = Array2::from_shape_fn((9, width), |(row, column)| ((row * 31 + column * 17) % 23) as f32 / 8.0);
        let view = View::new(x.as_slice().unwrap(), 9, width, width);
        let mut joined = Array2::from_elem((9, 2 * width), f32::NAN);
        edges.sparse().times(view).join(0..9, |row| row, edges.loop_weights(), joined.as_slice_mut().unwrap());
        assert_close(&joined, &ndarray::concatenate![ndarray::Axis(1), x, dense.dot(&x)], 1e-5);
        let mut back = Array2::from_elem((9, width), f32::NAN);
        edges.with_explicit_loops().by_source().sparse().times(view).write(0..9, back.as_slice_mut().unwrap(), width);
        assert_close(&back, &dense.t().dot(&x), 1e-5);
    }

    #[test]
    fn a_batch_with_many_edges_a_node_sums_to_the_bits_of_a_sparse_one(
        pairs in prop::collection::vec((0..9u32, 0..9u32), 150..400),
        width in 1..300usize,
        norm in prop::sample::select(&NORMS),
    ) {
        let batch = first_nodes(&directed(9, &pairs), 9, norm);
        let (edges, ids) = (batch.blocks()[0].edges(), [17, 2, 5, 0, 11, 19, 8, 3, 4]);
        let table = Array2::from_shape_fn((20, width), |(row, column)| ((row * 31 + column * 17) as f32).sin());
        let x = table.select(ndarray::Axis(0), &ids.map(|id| id as usize));
        let x = x.as_standard_layout();
        let [table, x_view] = [&table.view(), &x.view()]
            .map(|rows| View::new(rows.to_slice().unwrap(), rows.nrows(), width, width));
        let sparse = edges.sparse();
        let products = [sparse.times_in_place(x_view), sparse.times(x_view), sparse.times_rows(table.into(), &ids)];
        let [in_place, copied, from_table] = products.map(|product| {
            let mut out = Array2::from_elem((9, width), f32::NAN);
            product.write(0..9, out.as_slice_mut().unwrap(), width);
            out
        });
        prop_assert!(in_place == copied && in_place == from_table);
        let loops = Array2::from_diag(&ndarray::arr1(edges.loop_weights().unwrap_or(&[0.0; 9])));
        assert_close(&(copied + loops.dot(&x)), &dense_norm(9, &pairs, norm).dot(&x), 1e-4);
    }
}
