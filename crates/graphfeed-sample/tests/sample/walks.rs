use std::collections::BTreeMap;

use graphfeed_graph::{Edges, Graph, GraphBuilder, NodeId};
use graphfeed_sample::{NO_NODE, Queries, WalkOptions, Walker};
use ndarray::array;
use proptest::prelude::*;

use crate::support::{
    any_pairs, assert_distributed, assert_fails, directed, on_threads, plain, seeded,
};

type Weighted = (u32, u32, f32);

fn steps(length: usize, per_node: usize) -> WalkOptions {
    WalkOptions { length, per_node, ..WalkOptions::default() }
}

fn walks(graph: &Graph, start: u32, options: &WalkOptions) -> Vec<Vec<u32>> {
    let table = Walker::new(graph, options).unwrap().walks(&[NodeId(start)], 0).unwrap();
    table.rows().into_iter().map(|walk| walk.iter().map(|node| node.0).collect()).collect()
}

fn weighted(edges: &[Weighted]) -> Edges<'static> {
    Edges::from_pairs(edges.iter().map(|edge| (edge.0, edge.1)))
        .with_weights(edges.iter().map(|edge| edge.2).collect())
}

/// Every possible walk with its chance, straight from the definition.
fn all_walks(
    edges: &[Weighted],
    start: u32,
    options: &WalkOptions,
    allowed: impl Fn(usize, u32) -> bool,
) -> BTreeMap<Vec<u32>, f64> {
    let mut chances = BTreeMap::from([(vec![start], 1.0)]);
    for step in 0..options.length {
        for (walk, chance) in std::mem::take(&mut chances) {
            let bias = |to: u32| match step.checked_sub(1).map(|before| walk[before]) {
                None => 1.0,
                Some(previous) if previous == to => 1.0 / options.p,
                Some(previous) if edges.iter().any(|edge| (edge.0, edge.1) == (previous, to)) => {
                    1.0
                }
                Some(_) => 1.0 / options.q,
            };
            let out = edges.iter().filter(|edge| edge.0 == walk[step] && allowed(step, edge.1));
            let weigh = |edge: &Weighted| {
                (edge.1, bias(edge.1) * if options.weighted { edge.2.into() } else { 1.0 })
            };
            let mut choices: Vec<_> = out.map(weigh).filter(|choice| choice.1 > 0.0).collect();
            if choices.is_empty() {
                choices.push((NO_NODE.0, 1.0));
            }
            let total: f64 = choices.iter().map(|choice| choice.1).sum();
            for (to, weight) in choices {
                *chances.entry([&walk[..], &[to]].concat()).or_default() += chance * weight / total;
            }
        }
    }
    chances
}

/// Walks too rare for a chi-square test count as the commonest one.
#[track_caller]
fn assert_follows(walks: Vec<Vec<u32>>, chances: BTreeMap<Vec<u32>, f64>) {
    let commonest = chances.iter().max_by(|a, b| a.1.total_cmp(b.1)).unwrap().0;
    let cell = |walk| if chances[walk] * (walks.len() as f64) < 10.0 { commonest } else { walk };
    let mut cells = BTreeMap::new();
    chances.iter().for_each(|(walk, chance)| *cells.entry(cell(walk)).or_default() += chance);
    assert_distributed(walks.iter().map(cell), cells);
}

#[test]
fn node2vec_weighs_back_near_and_far() {
    let graph = plain(4, Edges::from_pairs([(0, 1), (1, 2), (1, 3), (0, 2)]).undirected(true));
    let walks = walks(&graph, 0, &WalkOptions { p: 0.5, q: 2.0, ..steps(2, 60_000) });
    let through_1 = walks.iter().filter(|walk| walk[1] == 1);
    assert_distributed(through_1.map(|walk| walk[2]), [(0, 4.0), (2, 2.0), (3, 1.0)]);
}

#[test]
fn whole_walks_have_the_defined_chances() {
    // Repeats, a loop, one-way edges, a weight of 0, a dead end (5), and a node without weight (4).
    let messy = vec![
        (0, 1, 1.0),
        (0, 1, 2.0),
        (0, 2, 0.5),
        (1, 0, 3.0),
        (1, 0, 1.0),
        (1, 1, 1.0),
        (1, 2, 2.0),
        (1, 3, 4.0),
        (1, 4, 1.0),
        (2, 3, 1.0),
        (2, 5, 0.0),
        (2, 1, 0.25),
        (3, 5, 1.0),
        (3, 0, 2.0),
        (3, 4, 1.0),
        (4, 0, 0.0),
    ];
    // Symmetric, with rows long enough to be searched rather than scanned.
    let hubs = (2..40).flat_map(|leaf| [(0, leaf + 5), (1, leaf)]).chain([(0, 1), (0, 2)]);
    let hubs = hubs.flat_map(|(u, v)| [(u, v, (1 + v % 3) as f32), (v, u, 1.0)]).collect();
    // Symmetric, with triangles and loops.
    let looped = [(0, 1), (0, 2), (1, 2), (1, 3), (2, 3), (1, 4), (4, 5)];
    let looped = looped.into_iter().flat_map(|(u, v)| [(u, v, 1.0), (v, u, 1.0)]);
    let looped = looped.chain([(0, 0, 1.0), (2, 2, 1.0)]).collect();
    let biases = [
        (3.0, 8.0),
        (1.0, 1e9),
        (1.0, 1.0),
        (0.5, 2.0),
        (4.0, 0.25),
        (0.05, 1.0),
        (0.1, 0.2),
        (30.0, 20.0),
        (1e9, 1e9),
        (1e9, 1e-9),
    ];
    for (edges, length) in [(messy, 4), (hubs, 3), (looped, 4)] {
        let graph = plain(45, weighted(&edges));
        for ((p, q), weighted) in biases.into_iter().flat_map(|bias| [(bias, false), (bias, true)])
        {
            let options = WalkOptions { p, q, weighted, ..steps(length, 40_000) };
            assert_follows(walks(&graph, 0, &options), all_walks(&edges, 0, &options, |_, _| true));
        }
    }
}

#[test]
fn a_metapath_picks_by_type_across_relations() {
    let (buys, views) =
        ([(0, 0, 1.0), (0, 1, 2.0), (1, 1, 1.0)], [(0, 1, 1.0), (0, 2, 3.0), (2, 2, 1.0)]);
    let (sold, knows) =
        ([(0, 0, 1.0), (1, 0, 1.0), (1, 1, 2.0), (1, 2, 1.0), (2, 2, 5.0)], [(0, 1, 1.0)]);
    let mut builder = GraphBuilder::new().nodes("user", 3).unwrap().nodes("item", 3).unwrap();
    let mut all = Vec::new();
    for (from, name, to, edges) in [
        ("user", "buys", "item", &buys[..]),
        ("user", "views", "item", &views),
        ("item", "sold", "user", &sold),
        ("user", "knows", "user", &knows),
    ] {
        builder = builder.edges(from, name, to, weighted(edges)).unwrap();
        let offset = |name| if name == "item" { 3 } else { 0 };
        all.extend(edges.iter().map(|&(u, v, weight)| (u + offset(from), v + offset(to), weight)));
    }
    let graph = builder.build();
    for (p, q, weighted) in [(1.0, 1.0, false), (0.25, 3.0, false), (50.0, 50.0, true)] {
        let free = WalkOptions { p, q, weighted, ..steps(4, 30_000) };
        assert_follows(walks(&graph, 0, &free), all_walks(&all, 0, &free, |_, _| true));
        let typed = WalkOptions { metapath: vec!["item".into(), "user".into()], ..free };
        assert_follows(
            walks(&graph, 0, &typed),
            all_walks(&all, 0, &typed, |step, to| (to >= 3) == (step % 2 == 0)),
        );
        assert_eq!(NodeId::rows(&Walker::new(&graph, &typed).unwrap().all_starts()), [0, 1, 2]);
    }
    let along = |names: &[&str]| {
        Walker::new(
            &graph,
            &WalkOptions {
                metapath: names.iter().map(|&name| name.into()).collect(),
                ..steps(4, 1)
            },
        )
    };
    assert_fails(along(&["item", "user", "item"]), "no relation leads from `item` to `item`");
    assert_fails(along(&["shop"]), "no node type named `shop`");
}

#[test]
fn a_dead_end_pads() {
    let queries = Queries::new(&directed(3, &[(0, 1), (2, 0)]));
    for q in [1.0, 2.0] {
        let found = queries.walks(&[0, 1, -1], &WalkOptions { q, ..steps(3, 1) }, -7, 0).unwrap();
        assert_eq!(found, array![[0, 1, -7, -7], [1, -7, -7, -7], [-7, -7, -7, -7]]);
    }
    let pair_and_loner = Queries::new(&directed(3, &[(0, 1), (1, 0)]));
    let found = pair_and_loner.walks(&[0, 2], &WalkOptions { q: 2.0, ..steps(3, 1) }, -1, 0);
    assert_eq!(found.unwrap(), array![[0, 1, 0, 1], [2, -1, -1, -1]]);
    assert_eq!(queries.walks(&[2], &steps(0, 2), -1, 0).unwrap(), array![[2], [2]]);
    assert_eq!(queries.walks(&[], &steps(5, 2), -1, 0).unwrap().dim(), (0, 6));
}

/// Scanning the hub at each visit would take 10^11 steps.
#[test]
fn extreme_biases_end_promptly_at_a_hub() {
    let star =
        plain(1_000_001, Edges::from_pairs((1..=1_000_000).map(|leaf| (0, leaf))).undirected(true));
    for (p, q, returns) in
        [(1e-50, 1.0, true), (1.0, 1e50, true), (1e50, 1e-50, false), (1e90, 1e50, false)]
    {
        for walk in walks(&star, 1, &WalkOptions { p, q, ..steps(40, 5000) }) {
            assert!(
                walk.windows(3)
                    .step_by(2)
                    .all(|part| part[1] == 0 && (part[0] == part[2]) == returns)
            );
        }
    }
}

#[test]
fn threads_and_pieces_change_nothing() {
    let graph = plain(
        500,
        Edges::from_pairs((0..9000).map(|edge| (edge % 499, edge * edge % 487))).undirected(true),
    );
    for (p, q) in [(1.0, 1.0), (0.5, 2.0), (4.0, 0.5), (100.0, 100.0)] {
        let walker = Walker::new(&graph, &WalkOptions { p, q, ..steps(9, 5) }).unwrap();
        let starts = walker.all_starts();
        let whole = on_threads(1, || walker.walks(&starts, 3).unwrap());
        assert_eq!(on_threads(5, || walker.walks(&starts, 3).unwrap()), whole);
        assert_ne!(walker.walks(&starts, 4).unwrap(), whole);
        let mut pieces = vec![NO_NODE; whole.len()];
        for (index, piece) in pieces.chunks_mut(1111 * 10).enumerate() {
            walker.fill(&starts, 3, index * 1111, piece).unwrap();
        }
        assert_eq!(whole.as_slice().unwrap(), pieces);
        assert_fails(walker.fill(&starts, 3, 1, &mut pieces), "not whole rows of 2500 walks");
    }
}

#[test]
fn bad_settings_are_errors() {
    let graph = directed(2, &[(0, 1)]);
    let run = |graph: &Graph, options: WalkOptions| {
        Walker::new(graph, &options)?.walks(&[NodeId(0); 4], 0)
    };
    for bad in [0.0, -1.0, f64::NAN, f64::INFINITY, 1e-320] {
        assert_fails(run(&graph, WalkOptions { p: bad, ..steps(1, 1) }), "`p` is");
        assert_fails(run(&graph, WalkOptions { q: bad, ..steps(1, 1) }), "`q` is");
    }
    let by_weight = WalkOptions { weighted: true, ..steps(1, 1) };
    assert_fails(run(&graph, by_weight.clone()), "has no weights");
    assert_fails(run(&plain(2, weighted(&[(0, 1, -2.0)])), by_weight), "weight -2");
    assert_fails(run(&graph, steps(1, 0)), "must be 1 to");
    assert_fails(run(&graph, steps(usize::MAX, 1)), "at most");
    assert_fails(run(&graph, steps(1 << 24, 1 << 20)), "too large to allocate");
    assert_fails(run(&graph, steps(80, usize::MAX)), "must be 1 to");
    assert_fails(Walker::new(&graph, &steps(1, 1)).unwrap().walks(&[NodeId(2)], 0), "is 2");
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn walks_follow_edges_until_a_dead_end(pairs in any_pairs(12), p in -9..9, q in -9..9) {
        let options = WalkOptions { p: 3f64.powi(p), q: 3f64.powi(q), ..steps(35, 20) };
        for walk in walks(&directed(12, &pairs), 0, &options) {
            for step in walk.windows(2) {
                let is_stuck = pairs.iter().all(|pair| pair.0 != step[0]);
                prop_assert!(pairs.contains(&(step[0], step[1])) || (is_stuck && step[1] == NO_NODE.0));
            }
        }
    }
}
