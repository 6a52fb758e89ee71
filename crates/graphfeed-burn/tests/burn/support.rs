use burn::{
    Tensor,
    tensor::{Device, TensorData},
};
use graphfeed_burn::Adjacency;
use graphfeed_graph::{Edges, GraphBuilder, NodeId, random};
use graphfeed_sample::{LocalEdges, Norm, Normalization, Subgraph};
use ndarray::Array2;
use rand::RngExt;

pub fn device() -> Device {
    Device::flex().autodiff()
}

/// Values from -1 to 1.
pub fn random_array(seed: u64, shape: [usize; 2]) -> Array2<f32> {
    let mut rng = random::stream(seed, "values", &[]);
    Array2::from_shape_simple_fn(shape, || 2.0 * rng.random::<f32>() - 1.0)
}

pub fn tensor(array: &Array2<f32>) -> Tensor<2> {
    let data = TensorData::new(array.iter().copied().collect(), [array.nrows(), array.ncols()]);
    Tensor::from_data(data, &device())
}

pub fn array(tensor: Tensor<2>) -> Array2<f32> {
    let shape = tensor.dims();
    Array2::from_shape_vec(shape, tensor.into_data().as_slice().unwrap().to_vec()).unwrap()
}

/// The tolerance is a share of the largest expected value, or of 1.
#[track_caller]
pub fn assert_close(found: &Array2<f32>, expected: &Array2<f32>, tolerance: f32, what: &str) {
    assert_eq!(found.dim(), expected.dim(), "{what}");
    let bound = tolerance * expected.fold(1.0f32, |most, value| most.max(value.abs()));
    for ((place, found), expected) in found.indexed_iter().zip(expected) {
        assert!((found - expected).abs() <= bound, "{what}: {found}, not {expected}, at {place:?}");
    }
}

/// Weighted edges with repeats and loops. Destination 0 has none, and destination 1 is a hub.
/// For an even seed, a norm adds loops too.
pub fn random_block(seed: u64, sources: usize, destinations: usize) -> Adjacency {
    let mut rng = random::stream(seed, "edges", &[]);
    let mut pairs = Vec::new();
    for to in 1..destinations as u32 {
        let degree = if to == 1 { 2 * sources } else { rng.random_range(0..5) };
        pairs.extend((0..degree).map(|_| (rng.random_range(0..sources as u32), to)));
    }
    let edges = LocalEdges::from_pairs(&pairs, sources, destinations).unwrap();
    let edges = edges.with_weights(pairs.iter().map(|_| rng.random::<f32>()).collect()).unwrap();
    let mut subgraph =
        Subgraph::layered(Vec::from_iter((0..sources as u32).map(NodeId)), vec![edges]);
    let graph = GraphBuilder::plain(sources, Edges::from_pairs(pairs)).unwrap().build();
    let norm = if seed.is_multiple_of(2) { Norm::Diagonal { lambda: 0.5 } } else { Norm::None };
    Normalization::new(&graph, norm).unwrap().apply(&mut subgraph);
    Adjacency::new(subgraph.blocks()[0].edges().clone())
}

/// Each edge as (source, destination).
pub fn ends(adjacency: &Adjacency) -> Vec<(usize, usize)> {
    let edges = adjacency.edges();
    let destinations = edges.edge_destinations();
    let pairs = edges.sources().iter().zip(destinations.iter());
    pairs.map(|(from, &to)| (from.index(), to as usize)).collect()
}
