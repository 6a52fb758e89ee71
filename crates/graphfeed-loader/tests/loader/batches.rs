use graphfeed_graph::{Dataset, Edges, Labels, NodeId, Normalizer, Partition, Splits, Table};
use graphfeed_loader::{Batch, InputKind, Loader, LoaderBuilder, TargetLabels};
use graphfeed_sample::{ClusterSampler, NeighborSampler, Norm, SaintDraw, SaintSampler};
use ndarray::{Array2, array};

use crate::support::*;

fn ring(nodes: u32) -> Dataset {
    let pairs = (0..nodes).flat_map(|node| [(node, (node + 1) % nodes), (node, node * 7 % nodes)]);
    dataset(nodes as usize, Edges::from_pairs(pairs))
}

fn clusters(dataset: &Dataset, part_size: i64) -> LoaderBuilder {
    let partition =
        Partition::from_assignment((0..dataset.target_nodes() as i64).map(|node| node / part_size));
    Loader::builder(dataset, ClusterSampler::new(dataset.graph(), partition.unwrap()).unwrap())
}

fn target_nodes(batch: &Batch) -> Vec<u32> {
    batch
        .targets
        .nodes()
        .unwrap()
        .rows
        .iter()
        .map(|row| batch.subgraph.nodes()[row.index()].0)
        .collect()
}

#[test]
fn only_labelled_training_nodes_are_targets() {
    let labels = Labels::single((0..12).map(|node| if node == 2 { -1 } else { node })).unwrap();
    let splits = Splits::from_indices(vec![9, 2, 1, 10], vec![0, 4], vec![3]).unwrap();
    let whole = ring(12).with_labels(labels).unwrap().with_splits(splits).unwrap();
    for dataset in [whole.training_subgraph().unwrap(), whole] {
        for builder in [
            clusters(&dataset, 2),
            clusters(&dataset, 3).prune_for(2),
            Loader::builder(&dataset, NeighborSampler::new([2])),
        ] {
            let mut seen = Vec::new();
            for batch in all(builder.batch_size(2).build().unwrap().epoch(0)) {
                let (targets, nodes) = (batch.targets.nodes().unwrap(), batch.subgraph.nodes());
                assert_eq!(targets.labels, TargetLabels::Classes(target_nodes(&batch).into()));
                assert!(
                    targets.weights.iter().all(|&weight| weight * targets.rows.len() as f32 == 1.0)
                );
                let x = batch.input.matrix().unwrap().as_array();
                assert!(nodes.iter().map(|node| node.0 as f32).eq(x.column(0).iter().copied()));
                assert!(
                    dataset
                        .origin()
                        .is_none_or(|train| nodes.iter().all(|node| train.contains(node)))
                );
                seen.extend(target_nodes(&batch));
            }
            seen.sort();
            assert_eq!(seen, [1, 9, 10]);
        }
    }
}

#[test]
fn multi_labels_come_as_rows_of_flags() {
    let labels = Labels::multi(array![[1, 0], [-1, -1], [1, 1]].view()).unwrap();
    let batch =
        all(clusters(&ring(3).with_labels(labels).unwrap(), 3).build().unwrap().epoch(0)).remove(0);
    let TargetLabels::Flags(flags) = &batch.targets.nodes().unwrap().labels else {
        panic!("no flags")
    };
    assert_eq!(flags.as_array(), array![[1.0, 0.0], [1.0, 1.0]]);
}

#[test]
fn an_aggregated_input_is_what_the_rows_would_give() {
    for dataset in [ring(40), ring(40).normalized(&Normalizer::Row).unwrap()] {
        for norm in [Norm::Mean, Norm::Symmetric] {
            let first = |fanout: i32, input| {
                let builder =
                    Loader::builder(&dataset, NeighborSampler::new([2, fanout])).batch_size(9);
                all(builder.norm(norm).input(input).build().unwrap().take(1)).remove(0)
            };
            for (fanout, input) in [(1, InputKind::Aggregated), (-1, InputKind::Precomputed)] {
                let plain = first(fanout, InputKind::Rows);
                let (edges, x) = (
                    plain.subgraph.blocks()[0].edges().with_explicit_loops(),
                    plain.input.matrix().unwrap().as_array(),
                );
                let mut expected = Array2::<f32>::zeros((edges.destinations(), 4));
                for (row, range) in edges.ranges().enumerate() {
                    for column in 0..2 {
                        let term = |edge: usize| {
                            edges.edge_weights()[edge] * x[[edges.sources()[edge].index(), column]]
                        };
                        expected[[row, column]] = x[[row, column]];
                        expected[[row, column + 2]] = range.clone().map(term).sum();
                    }
                }
                let error = expected - first(fanout, input).input.matrix().unwrap().as_array();
                assert!(error.iter().all(|error| error.abs() < 1e-5), "{norm:?} {input:?}");
            }
        }
    }
}

#[test]
fn edge_features_follow_the_users_edge_order() {
    let pairs = [(2, 0), (0, 1), (1, 0), (2, 1)];
    let codes: Vec<i64> = pairs.iter().map(|&(u, v)| i64::from(10 * u + v)).collect();
    let dataset = dataset(
        3,
        Edges::from_pairs(pairs).with_feature("code", Table::new(codes, 1).unwrap()).unwrap(),
    );
    let first = |sampler| {
        Loader::builder(&dataset, sampler)
            .shuffle(false)
            .edge_feature("code")
            .build()?
            .take(1)
            .next()
            .unwrap()
    };
    for sampler in [NeighborSampler::new([-1]).with_edge_ids(), NeighborSampler::new([-1])] {
        let batch = first(sampler).unwrap();
        assert_eq!(batch.edge_features[0][0].values(), [10.0, 20.0, 1.0, 21.0]);
    }
}

#[test]
fn saints_weighted_loss_averages_to_the_full_loss_for_any_epoch_length() {
    let dataset =
        star(30).with_splits(Splits::from_indices(0..20, 20..25, 25..31).unwrap()).unwrap();
    let loss = |node: NodeId| if node.0 == 0 { 50.0 } else { node.0 as f32 };
    let full = dataset.splits().train.iter().copied().map(loss).sum::<f32>() / 20.0;
    for steps in [5, 500] {
        let sampler =
            SaintSampler::new(dataset.graph(), SaintDraw::Walks { roots: 3, length: 2 }, steps, 0)
                .unwrap();
        let mut loader = Loader::builder(&dataset, sampler).workers(0).build().unwrap();
        assert_eq!(loader.steps_per_epoch(), steps);
        let weighted = |batch: Batch| -> f32 {
            let weights = batch.targets.nodes().unwrap().weights.iter();
            target_nodes(&batch)
                .into_iter()
                .zip(weights)
                .map(|(node, weight)| weight * loss(NodeId(node)))
                .sum()
        };
        let mean = all(loader.take(10_000)).into_iter().map(weighted).sum::<f32>() / 10_000.0;
        assert!((mean / full - 1.0).abs() < 0.02, "{mean} against {full}");
    }
}
