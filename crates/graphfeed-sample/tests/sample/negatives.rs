use graphfeed_graph::{Edges, GraphBuilder, NodeId, random};
use graphfeed_sample::{NegativeSampler, Result};
use proptest::prelude::*;

use crate::support::{any_pairs, assert_distributed, assert_fails, directed, seeded};

fn draw(sampler: &NegativeSampler, sources: &[u32], count: usize) -> Result<Vec<u32>> {
    let rng = &mut random::stream(0, "test", &[]);
    sampler.draw(bytemuck::cast_slice(sources), count, rng).map(|ids| NodeId::rows(&ids).to_vec())
}

#[test]
fn dense_sources_get_what_is_left_or_an_error() {
    let pairs: Vec<_> = (0..16).map(|pair| (pair / 4, pair % 4)).collect();
    let almost = directed(4, &Vec::from_iter(pairs.into_iter().filter(|&pair| pair != (0, 3))));
    let sampler = NegativeSampler::uniform(almost.plain().unwrap());
    assert_eq!(draw(&sampler, &[0], 700).unwrap(), [3; 700]);
    assert_fails(draw(&sampler, &[0, 1], 1), "node 1 has no negatives");
    assert!(draw(&sampler, &[1], 0).unwrap().is_empty());
    assert_fails(draw(&sampler, &[4], 1), "is 4");
    assert_fails(draw(&sampler, &[0], 1 << 60), "could not allocate");
    assert_fails(NegativeSampler::by_degree(almost.plain().unwrap(), f32::NAN), "must be 0 to 2");
}

#[test]
fn a_users_negative_is_an_item_even_in_the_same_row() {
    let builder = GraphBuilder::new().nodes("user", 5).unwrap().nodes("item", 3).unwrap();
    let buys = Edges::from_pairs([(2, 0), (2, 1)]);
    let graph = builder.edges("user", "buys", "item", buys).unwrap().build();
    let buys = graph.relation("buys").unwrap();
    for sampler in [NegativeSampler::uniform(buys), NegativeSampler::by_degree(buys, 1.0).unwrap()]
    {
        assert_eq!(draw(&sampler, &[2], 50).unwrap(), [2; 50]);
    }
}

#[test]
fn draws_are_uniform_or_by_degree() {
    // Node 0 mostly succeeds by rejection, and node 1 mostly has its row read.
    let linked = |u: u32, v: u32| if u == 1 { v % 50 != 7 } else { u * u % 200 > v };
    let pairs: Vec<_> =
        (0..40_000).map(|at| (at / 200, at % 200)).filter(|&(u, v)| linked(u, v)).collect();
    let graph = directed(200, &pairs);
    let relation = graph.plain().unwrap();
    for power in [None, Some(0.75)] {
        let sampler = power.map_or_else(
            || NegativeSampler::uniform(relation),
            |power| NegativeSampler::by_degree(relation, power).unwrap(),
        );
        let drawn = draw(&sampler, &[0, 1], 100_000).unwrap();
        for (source, drawn) in (0..).zip(drawn.chunks(100_000)) {
            let degree = |v| pairs.iter().filter(|pair| pair.1 == v).count() as f64;
            let free = (0..200).filter(|&v| v != source && !linked(source, v));
            let chances = free.map(|v| (v, degree(v).powf(power.unwrap_or(0.0).into())));
            assert_distributed(drawn.iter().copied(), chances.filter(|cell| cell.1 > 0.0));
        }
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn no_draw_is_an_edge_or_the_source(pairs in any_pairs(7), source in 0u32..7, power in 0f32..2.0) {
        let sampler = NegativeSampler::by_degree(directed(7, &pairs).plain().unwrap(), power).unwrap();
        let is_free = |node: u32| node < 7 && node != source && !pairs.contains(&(source, node));
        match draw(&sampler, &[source], 40) {
            Ok(drawn) => prop_assert!(drawn.into_iter().all(is_free)),
            Err(_) => prop_assert!(!(0..7).any(is_free)),
        }
    }
}
