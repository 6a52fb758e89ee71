//! Flat batches against a plain search. The Python package's tests compare them with PyG's.

use graphfeed_graph::{Edges, NodeId, NodeType, random};
use graphfeed_sample::{
    Fanout, Scratch,
    flat::{NeighborOptions, NeighborSampler, Reverse, Sample, SubgraphType},
};
use proptest::prelude::*;

use crate::support::{any_pairs, assert_distributed, assert_fails, plain, seeded, sorted};

/// Each row's node; and each edge's source row, destination row and id.
type Listed = (Vec<u32>, Vec<(u32, u32, u64)>);

fn sampler(pairs: &[(u32, u32)], options: NeighborOptions) -> NeighborSampler {
    NeighborSampler::new(&plain(12, Edges::from_pairs(pairs.to_vec()).with_ids()), options).unwrap()
}

fn draw(sampler: &NeighborSampler, seeds: &[u32], step: u64, scratch: &mut Scratch) -> Listed {
    let (seeds, rng) = (bytemuck::cast_slice(seeds), &mut random::stream(0, "test", &[step]));
    let Sample { nodes, edges, .. } =
        sampler.around_nodes(NodeType(0), seeds, None, rng, scratch).unwrap();
    let (ends, ids) = (edges[0].ends(|row| row), edges[0].ids().unwrap());
    let listed = ids.iter().enumerate().map(|(at, &id)| (ends[at], ends[ids.len() + at], id));
    (NodeId::rows(&nodes[0].ids).to_vec(), listed.collect())
}

fn search(pairs: &[(u32, u32)], seeds: &[u32], hops: usize, disjoint: bool) -> Listed {
    let trees = (0..).map(|tree| if disjoint { tree } else { 0 });
    let mut rows: Vec<(u32, u32)> = seeds.iter().copied().zip(trees).collect();
    let (mut edges, mut done) = (Vec::new(), 0);
    for _ in 0..hops {
        for row in std::mem::replace(&mut done, rows.len())..rows.len() {
            let (node, tree) = rows[row];
            let into = pairs.iter().zip(0..).filter(|(pair, _)| pair.1 == node);
            for (&(source, _), id) in sorted(into.collect()) {
                let known = rows.iter().position(|&other| other == (source, tree));
                edges.push((known.unwrap_or(rows.len()) as u32, row as u32, id));
                rows.extend(known.is_none().then_some((source, tree)));
            }
        }
    }
    (rows.iter().map(|row| row.0).collect(), edges)
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn all_neighbours_are_a_breadth_first_search(
        pairs in any_pairs(12),
        seeds in prop::collection::vec(0..12u32, 0..6),
        hops in 0..4usize,
    ) {
        let scratch = &mut Scratch::default();
        for disjoint in [false, true, true, false] {
            let fanouts = vec![vec![Fanout::All]; hops];
            let options = NeighborOptions { fanouts, disjoint, ..Default::default() };
            let expected = search(&pairs, &seeds, hops, disjoint);
            prop_assert_eq!(&draw(&sampler(&pairs, options.clone()), &seeds, 0, scratch), &expected);

            let subgraph = SubgraphType::Bidirectional(vec![Reverse::From(0)]);
            let both = draw(&sampler(&pairs, NeighborOptions { subgraph, ..options }), &seeds, 0, scratch);
            let mut ends = sorted(expected.1.iter().flat_map(|&(u, v, _)| [(u, v), (v, u)]).collect());
            ends.dedup();
            prop_assert_eq!(Vec::from_iter(both.1.iter().map(|&(u, v, _)| (v, u))), ends);
        }
    }
}

#[test]
fn the_copies_of_a_seed_draw_independently() {
    let options = NeighborOptions { fanouts: vec![vec![Fanout::Count(1)]], ..Default::default() };
    let (star, scratch) = (sampler(&[(1, 0), (2, 0), (3, 0)], options), &mut Scratch::default());
    let picks = (0..9000).map(|step| draw(&star, &[0, 0], step, scratch).1);
    assert_distributed(picks.map(|edges| 3 * edges[0].2 + edges[1].2), (0..9).map(|at| (at, 1.0)));
}

#[test]
fn settings_that_do_not_fit_are_refused() {
    let edges = || Edges::from_pairs([(0, 1)]);
    let new = |options| NeighborSampler::new(&plain(2, edges().with_ids()), options);
    assert_fails(NeighborSampler::new(&plain(2, edges()), Default::default()), "edge ids");
    assert_fails(new(NeighborOptions { fanouts: vec![vec![]], ..Default::default() }), "each hop");
    let subgraph = SubgraphType::Bidirectional(vec![Reverse::From(1)]);
    assert_fails(new(NeighborOptions { subgraph, ..Default::default() }), "needs a reverse");
    let (rng, scratch) = (&mut random::stream(0, "test", &[]), &mut Scratch::default());
    let sampler = new(Default::default()).unwrap();
    assert_fails(sampler.around_nodes(NodeType(0), &[NodeId(2)], None, rng, scratch), "below 2");
}
