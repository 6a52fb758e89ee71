//! From a loader to tensors.

use burn::{data::dataloader::DataLoader, tensor::Device};
use graphfeed_burn::{
    Activation, BurnLoader, GraphBatch,
    layers::{ClusterGcn, Gat, Gcn, Init, Layer, Sage},
    ops, tensor_from,
};
use graphfeed_graph::{Dataset, Edges, GraphBuilder, Labels};
use graphfeed_loader::{Loader, LoaderBuilder};
use graphfeed_sample::{Matrix, NeighborSampler, Norm};

use crate::support::{array, device, random_array};

fn edgeless(nodes: usize) -> LoaderBuilder {
    let graph = GraphBuilder::plain(nodes, Edges::from_pairs([])).unwrap();
    let graph = graph.features(random_array(0, [nodes, 5])).unwrap().build();
    let labels = Labels::single((0..nodes as i64).map(|node| node % 4)).unwrap();
    Loader::builder(&Dataset::new(graph).with_labels(labels).unwrap(), NeighborSampler::new([3]))
}

fn first(loader: LoaderBuilder) -> GraphBatch {
    GraphBatch::new(loader.build().unwrap().epoch(0).next().unwrap().unwrap(), &device()).unwrap()
}

#[test]
fn a_matrix_becomes_a_tensor_without_a_copy() {
    let matrix = Matrix::zeros(1000, 100);
    let address = matrix.values().as_ptr();
    let data = tensor_from(matrix, &Device::flex()).into_data();
    assert_eq!(data.as_slice::<f32>().unwrap().as_ptr(), address);
}

#[test]
fn seeds_without_edges_give_zero_aggregates_and_finite_gradients() {
    let (batch, init) = (first(edgeless(32).norm(Norm::Mean)), &mut Init::new(0, &device()));
    let aggregates = array(ops::aggregate(batch.input(), &batch.adjacency(0)));
    assert_eq!(aggregates, ndarray::Array2::<f32>::zeros([32, 5]));
    let layers: [&dyn Layer; 4] = [
        &Gcn::new(5, 4, init),
        &Sage::new(5, 4, init),
        &ClusterGcn::new(5, 4, init),
        &Gat::new(5, 4, 2, init),
    ];
    for layer in layers {
        let x = batch.input().require_grad();
        let loss = batch.loss(layer.forward(x.clone(), &batch.adjacency(0), Activation::NONE));
        let loss = loss.unwrap();
        assert!(array(x.grad(&loss.backward()).unwrap()).iter().all(|value| value.is_finite()));
        assert!(loss.into_scalar::<f32>().is_finite());
    }
}

#[test]
fn a_model_that_does_not_fit_the_batch_is_an_error() {
    let batch = first(edgeless(8));
    assert!(batch.check_layers(2).unwrap_err().to_string().contains("one fan-out for each layer"));
    let too_narrow = batch.loss(batch.input().slice_dim(1, 0..2));
    assert!(too_narrow.unwrap_err().to_string().contains("the labels need 4"));
}

#[test]
fn burn_gets_each_epoch_in_turn() {
    let loader = || edgeless(10).batch_size(4).build().unwrap();
    let (for_burn, mut own) = (BurnLoader::new(loader(), &device()), loader());
    assert_eq!(for_burn.num_items(), 3);
    let epochs = [0, 1, 2].map(|epoch| {
        let found: Vec<_> = for_burn.iter().map(|batch| batch.unwrap().nodes().to_vec()).collect();
        let expected = own.epoch(epoch).map(|batch| batch.unwrap().subgraph.nodes().to_vec());
        assert_eq!(found, Vec::from_iter(expected));
        found
    });
    assert!(epochs[0] != epochs[1] && epochs[1] != epochs[2]);
    assert_eq!(for_burn.slice(1, 3).iter().count(), 2);
}
