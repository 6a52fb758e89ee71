use graphfeed_graph::Partition;
use graphfeed_sample::{ClusterSampler, Scratch, Seeds};
use proptest::prelude::*;

use crate::support::*;

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_batch_has_exactly_the_edges_between_its_parts(
        pairs in any_pairs(20),
        assignment in prop::collection::vec(0..6i64, 20),
        order in Just((0..6u32).collect::<Vec<_>>()).prop_shuffle(),
    ) {
        let (graph, partition) = (directed(20, &pairs), Partition::from_assignment(assignment).unwrap());
        let sampler = ClusterSampler::new(&graph, partition.clone()).unwrap();
        let order: Vec<_> = order.into_iter().filter(|&part| (part as usize) < partition.parts()).collect();
        let mut scratch = Scratch::default();
        for parts in order.chunks(4) {
            let batch = sample(&sampler, &graph, Seeds::Units(parts), 0, &mut scratch).unwrap();
            let members: Vec<_> = parts.iter().flat_map(|&part| partition.members(part as usize)).copied().collect();
            prop_assert_eq!(batch.nodes(), &members);
            let inside = |node: u32| parts.contains(&partition.assignment()[node as usize]);
            let expected = sorted(pairs.iter().copied().filter(|&(u, v)| inside(u) && inside(v)).collect());
            prop_assert_eq!(&sorted(global_pairs(&members, batch.blocks()[0].edges())), &expected);
            let induced = scratch.induced_edges(&graph, &members).unwrap();
            prop_assert_eq!(sorted(global_pairs(&members, &induced)), expected);
        }
    }
}

#[test]
fn misuse_is_an_error() {
    let graph = directed(2, &[(0, 1)]);
    let halves = || Partition::from_assignment([0, 1]).unwrap();
    let sampler = ClusterSampler::new(&graph, halves()).unwrap();
    let run = |graph, seeds| sample(&sampler, graph, seeds, 0, &mut Scratch::default());
    assert_fails(run(&graph, Seeds::Units(&[2])), "a part is 2");
    assert_fails(run(&graph, Seeds::Units(&[1, 1])), "twice");
    assert_fails(run(&graph, nodes(&[0])), "does not start from nodes");
    let other = directed(2, &[(1, 0)]);
    assert_fails(run(&other, Seeds::Units(&[0])), "another graph");
    assert_fails(ClusterSampler::new(&directed(3, &[]), halves()), "covers 2 nodes");
}
