//! On the training nodes' subgraph, a user's stages see the whole data set's ids.

use std::sync::Arc;

use graphfeed_graph::{Dataset, Edges, NodeId, NodeType, Splits};
use graphfeed_loader::{BatchSeeds, Input, Loader, LoaderBuilder, stages::Stage};
use graphfeed_sample::{LocalEdges, Matrix, NeighborSampler, Norm, Seeds, Subgraph};

use crate::support::*;

/// The training nodes are 20 to 39, so none has its row as its id.
fn whole() -> Dataset {
    let pairs = (0..40).flat_map(|node| [(node, (node + 1) % 40), (node, node * 7 % 40)]);
    let splits = Splits::from_indices(20..40, 0..10, 10..20).unwrap();
    dataset(40, Edges::from_pairs(pairs)).with_splits(splits).unwrap()
}

fn loader() -> LoaderBuilder {
    let sampler = NeighborSampler::new([2, 2]).with_timeless("edge");
    let loader = Loader::builder(&whole().training_subgraph().unwrap(), sampler);
    loader.batch_size(6).norm(Norm::Symmetric).prune_for(2).transposes(true)
}

fn assert_training(nodes: &[NodeId]) {
    assert!(!nodes.is_empty() && nodes.iter().all(|node| node.0 >= 20), "{nodes:?}");
}

#[test]
fn a_stage_sees_the_data_sets_ids_wherever_it_is_put_and_changes_no_batch() {
    for timed in [false, true] {
        let loader = || if timed { loader().times(vec![1.0; 20]) } else { loader() };
        let expected = all(loader().build().unwrap().epoch(0));
        let table = whole().features().unwrap().clone();
        let gather = Stage::asynchronous("gather", move |_, (subgraph,): (Arc<Subgraph>,)| {
            let rows = Matrix::gather(&*table, NodeId::rows(subgraph.nodes()));
            async move { Ok((Input::Rows(vec![rows?]),)) }
        });
        let seeds = Stage::blocking("look", |_, (seeds,): (Arc<BatchSeeds>,)| {
            match seeds.as_seeds() {
                Seeds::Set(set) => assert_training(&set.nodes()[0]),
                seeds => assert_training(seeds.nodes()?),
            }
            Ok((Arc::unwrap_or_clone(seeds),))
        });
        let subgraph = Stage::blocking("look", |_, (subgraph,): (Arc<Subgraph>,)| {
            assert_training(subgraph.nodes());
            Ok((Arc::unwrap_or_clone(subgraph),))
        });
        let places = ["sample", "normalize", "prune", "transpose"].map(|at| (at, subgraph.clone()));
        for (earlier, stage) in places.into_iter().chain([("seeds", seeds)]) {
            let gather = gather.clone();
            let loader = loader()
                .stages(move |stages| _ = stages.insert_after(earlier, stage).replace(gather));
            assert_eq!(all(loader.build().unwrap().epoch(0)), expected, "after {earlier}");
        }
    }
}

#[test]
fn a_stage_gives_the_data_sets_ids_and_cannot_bring_in_a_held_out_node() {
    let first = |node: u32| {
        let sample = Stage::blocking("sample", move |_, (_,): (Arc<BatchSeeds>,)| {
            Ok((Subgraph::induced(vec![NodeId(node)], LocalEdges::from_pairs(&[], 1, 1)?),))
        });
        let mut loader = loader().stages(|stages| _ = stages.replace(sample)).build().unwrap();
        loader.take(1).next().unwrap()
    };
    let batch = first(33).unwrap();
    assert_eq!(batch.subgraph.nodes_of(NodeType(0)), [NodeId(33)]);
    assert_eq!(batch.input.matrix().unwrap().values(), [33.0, 1.0]);
    assert_fails(first(3), "node 3, which is no training node");
    assert_fails(first(77), "node 77, which is no training node");
}
