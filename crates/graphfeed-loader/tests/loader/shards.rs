use graphfeed_graph::{Dataset, Edges, NodeId, Partition};
use graphfeed_loader::{Batch, Loader, LoaderBuilder, Shard};
use graphfeed_sample::{ClusterSampler, NeighborSampler, SaintDraw, SaintSampler};

use crate::support::{all, assert_fails, dataset, star_loader};

fn ring(nodes: u32) -> Dataset {
    dataset(nodes as usize, Edges::from_pairs((0..nodes).map(|node| (node, (node + 1) % nodes))))
}

fn shard_of(builder: LoaderBuilder, rank: usize, ranks: usize) -> Loader {
    builder.shard(Shard::new(rank, ranks).unwrap()).build().unwrap()
}

fn target_nodes(batch: &Batch) -> Vec<NodeId> {
    let rows = &batch.targets.nodes().unwrap().rows;
    rows.iter().map(|row| batch.subgraph.nodes()[row.index()]).collect()
}

#[test]
fn four_ranks_take_equal_steps_and_count_each_of_4097_seeds_once() {
    let ring = ring(4097);
    for epoch in 0..3 {
        let mut seen = Vec::new();
        for rank in 0..4 {
            let builder = Loader::builder(&ring, NeighborSampler::new([2])).batch_size(1024);
            let batches = all(shard_of(builder, rank, 4).epoch(epoch));
            let sizes: Vec<_> = batches.iter().map(|batch| batch.targets.len()).collect();
            assert_eq!(sizes, [1024, usize::from(rank == 0)]);
            seen.extend(batches.iter().flat_map(target_nodes));
        }
        seen.sort();
        assert_eq!(seen, Vec::from_iter((0..4097).map(NodeId)));
    }
}

#[test]
fn ranks_deal_out_the_batches_of_one_process_and_pad_without_targets() {
    let ring = ring(60);
    let parts = Partition::from_assignment(Vec::from_iter((0..60).map(|node| node / 9))).unwrap();
    let builders: [&dyn Fn() -> LoaderBuilder; 5] = [
        &star_loader,
        &|| star_loader().drop_last(true),
        &|| Loader::builder(&ring, ClusterSampler::new(ring.graph(), parts.clone()).unwrap()),
        // Most of these batches have no target.
        &|| {
            Loader::builder(&ring, ClusterSampler::new(ring.graph(), parts.clone()).unwrap())
                .nodes(vec![NodeId(3)])
                .prune_for(2)
        },
        &|| {
            let draw = SaintDraw::Walks { roots: 5, length: 2 };
            Loader::builder(&ring, SaintSampler::new(ring.graph(), draw, 5, 0).unwrap())
        },
    ];
    for (builder, ranks) in builders.iter().flat_map(|one| [2, 3, 13].map(|ranks| (one, ranks))) {
        let whole = all(builder().build().unwrap().epoch(1));
        for rank in 0..ranks {
            let own = all(shard_of(builder(), rank, ranks).epoch(1));
            assert_eq!(own.len(), whole.len().div_ceil(ranks));
            for (step, batch) in own.iter().enumerate() {
                match whole.get(step * ranks + rank) {
                    Some(expected) => assert_eq!(batch, expected),
                    None => assert!(batch.targets.is_empty()),
                }
            }
        }
    }
}

#[test]
fn one_ranks_state_resumes_the_others_but_not_another_world_size() {
    let mut first = shard_of(star_loader(), 0, 2);
    all(first.take(8));
    let mut second = shard_of(star_loader(), 1, 2);
    let expected = all(second.take(12)).split_off(8);
    second.restore(&first.state()).unwrap();
    assert_eq!(all(second.take(4)), expected);
    assert_fails(shard_of(star_loader(), 0, 3).restore(&first.state()), "world size");
}

#[test]
fn a_rank_outside_the_world_is_refused() {
    assert_fails(Shard::new(2, 2), "from 0 to 1");
    assert_fails(Shard::new(0, 0), "`world_size` is 0");
    assert_fails(Shard::new(0, usize::MAX), "from 1 to");
}
