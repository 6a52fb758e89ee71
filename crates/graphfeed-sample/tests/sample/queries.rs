use std::{assert_matches, collections::BTreeSet};

use graphfeed_graph::{EDGE_ID_FEATURE, Edges, Graph, GraphBuilder, Name, Names, Table};
use graphfeed_sample::{Error, Gathered, Queries, RestartOptions, Stride, Traces, TreeHop};
use ndarray::{arr0, array, s};
use proptest::prelude::*;

use crate::support::{
    any_pairs, assert_distributed, assert_fails, directed, on_threads, plain, seeded, sorted,
};

const BIG: i64 = (1 << 53) + 1;

/// Users 10 and 20; items 7, 5 and 6. User 10 buys 7 and 5 and views 5; user 20 knows 10.
fn shop(user_names: [i64; 2]) -> graphfeed_graph::Result<Graph> {
    let edges = |pairs: &[(u32, u32)], ids: &[i64]| {
        Edges::from_pairs(pairs.to_vec())
            .with_feature(EDGE_ID_FEATURE, Table::new(ids.to_vec(), 1)?)
    };
    let buys = edges(&[(0, 1), (0, 0)], &[92, 91])?
        .with_feature("paid", Table::new(vec![1.5f32, 2.5], 1)?)?;
    Ok(GraphBuilder::new()
        .nodes("user", 2)?
        .nodes("nobody", 0)?
        .nodes("item", 3)?
        .node_names("user", Names::integers(user_names))?
        .node_names("item", Names::integers([7, 5, 6]))?
        .edges("user", "buys", "item", buys)?
        .edges("user", "user:sees:item", "item", edges(&[(0, 1)], &[50])?)?
        .edges("user", "user:sees:user", "user", edges(&[(1, 0)], &[40])?)?
        .node_feature("user", "code", Table::new(vec![BIG, 1, 2, 3], 2)?)?
        .node_feature("user", "x", Table::new(vec![1.0f32, 2.0], 1)?)?
        .node_feature("item", "x", Table::new(vec![0.5f32; 6], 2)?)?
        .build())
}

fn queries() -> Queries {
    Queries::new(&shop([10, 20]).unwrap())
}

fn hop(count: usize, node_type: &str) -> TreeHop<'_> {
    TreeHop { count, node_type }
}

#[test]
fn lists_use_the_files_own_ids() {
    let shop = queries();
    assert_eq!(shop.nodes("item").unwrap(), array![7, 5, 6]);
    assert_eq!(
        (shop.edges("sees").unwrap(), shop.edges("user:sees:item").unwrap()),
        (array![40, 50], array![50])
    );
    assert_eq!(shop.edge_ends(&[92, -1, 40]).unwrap(), array![[10, 5], [-1, -1], [20, 10]]);
    let pairs = array![[10, 5], [5, 10], [-1, 7]];
    assert_eq!(shop.edges_between(pairs.view()).unwrap(), array![50, -1, -1]);
    assert_eq!(
        Vec::from_iter(shop.all_edges_between(pairs.view()).unwrap().iter()),
        [&[50, 92][..], &[], &[]]
    );
    assert_eq!(
        shop.neighbor_table(&[10, 20], "item", true).unwrap(),
        array![[10, 7, 5, 5], [20, -1, -1, -1]]
    );
    assert_eq!(shop.neighbor_table(&[20], "item", false).unwrap().dim(), (1, 0));
    assert_eq!(shop.neighbor_pairs(&[10, 20], "user").unwrap(), array![[20, 10]]);
    assert_eq!(shop.name_of(5).unwrap(), ("item", Name::Integer(5)));
}

#[test]
fn ids_that_clash_give_way_to_offset_plus_row() {
    for names in [[7, 20], [-1, 20]] {
        let shop = Queries::new(&shop(names).unwrap());
        assert_eq!(shop.nodes("item").unwrap(), array![2, 3, 4]);
        assert_eq!(shop.name_of(2).unwrap(), ("item", Name::Integer(7)));
    }
}

#[test]
fn an_undirected_edge_has_one_id() {
    let queries = Queries::new(&plain(
        3,
        Edges::from_pairs([(1, 0), (0, 1), (1, 2)]).with_ids().undirected(true),
    ));
    assert_eq!(queries.edges("edge").unwrap(), array![0, 2]);
    assert_eq!(queries.edge_ends(&[0, 2]).unwrap(), array![[0, 1], [1, 2]]);
    assert_eq!(queries.edges_between(array![[2, 1], [1, 2]].view()).unwrap(), array![2, 2]);
    assert_fails(queries.edge_ends(&[1]), "no edge with the id 1");
}

#[test]
fn features_keep_their_axes_and_types() {
    let shop = queries();
    let code = Gathered::Integer(array![[[BIG, 1], [0, 0]], [[0, 0], [2, 3]]].into_dyn());
    assert_eq!(shop.node_features(array![[10, 7], [-1, 20]].t(), &["code"]).unwrap(), [code]);
    assert_eq!(
        shop.node_features(arr0(20).view(), &["x"]).unwrap(),
        [Gathered::Float(array![2.0].into_dyn())]
    );
    assert_eq!(shop.node_features(array![5].view(), &["x"]).unwrap()[0].shape(), [1, 2]);
    let paid = Gathered::Float(array![[2.5], [0.0], [0.0], [1.5]].into_dyn());
    assert_eq!(shop.edge_features(array![91, 50, -1, 92].view(), &["paid"]).unwrap(), [paid]);
}

#[test]
fn the_summary_names_types_and_features() {
    let expected = "Node type `user`: 2 nodes; features `code` (2 integer), `x` (1 float)\n\
        Node type `nobody`: 0 nodes\n\
        Node type `item`: 3 nodes; features `x` (2 float)\n\
        Edge type `buys`: 2 edges (user -> item); features `paid` (1 float)\n\
        Edge type `sees`: 2 edges (user -> item, user -> user)\n";
    assert_eq!(queries().summary().to_string(), expected);
}

#[test]
fn what_is_unknown_or_too_large_is_an_error() {
    let shop = queries();
    assert_fails(shop.neighbors(&[10, 8, 9], "item"), "no node with the id 8");
    assert_fails(shop.neighbors(&[i64::MIN], "item"), "no node with the id");
    assert_fails(shop.nodes("shop"), "known: [user, nobody, item]");
    assert_fails(shop.edges("sells"), "no relation named `sells`");
    assert_fails(shop.edges_between(array![[1, 2, 3]].view()), "[pairs, 2]");
    assert_fails(shop.node_features(array![10].view(), &["y"]), "known: [code, x]");
    assert_fails(shop.node_features(array![10, 5].view(), &["x"]), "width 1 for some");
    assert_fails(shop.edge_features(array![10].view(), &["paid"]), "no edge with the id 10");
    assert_fails(shop.sampled_tree(&[10], &[hop(1, "item")], true, 0), "has no weights");
    assert_fails(shop.sampled_tree(&[10], &[hop(1 << 30, "item"); 3], false, 0), "too large");
    assert_fails(shop.negative_neighbors(&[10], usize::MAX, "item", 0), "too large");
    assert_fails(shop.negative_pairs("user", "item", 1 << 50, 0), "too large");
}

#[test]
fn a_tree_groups_children_by_parent() {
    let tree =
        |nodes: &[i64], hops: &[TreeHop]| queries().sampled_tree(nodes, hops, false, 0).unwrap();
    let found = tree(&[20, 10], &[hop(2, "user"), hop(3, "item")]);
    assert_eq!(found.slice(s![0, ..3]), array![20, 10, 10]);
    assert!(
        found
            .slice(s![0, 3..])
            .to_vec()
            .chunks(3)
            .all(|children| sorted(children.to_vec()) == [5, 5, 7])
    );
    assert_eq!(found.row(1), array![10, -1, -1, -1, -1, -1, -1, -1, -1]);
    assert_eq!(tree(&[20], &[hop(1, "user"), hop(0, "item"), hop(9, "item")]), array![[20, 10]]);
}

#[test]
fn tree_draws_are_uniform_or_by_weight_and_start_over() {
    let star =
        Edges::from_pairs((1..5).map(|leaf| (0, leaf))).with_weights(vec![1.0, 2.0, 5.0, 0.0]);
    let queries = Queries::new(&plain(5, star));
    let draw = |count, weighted| {
        queries.sampled_tree(&[0; 30_000], &[hop(count, "node")], weighted, 1).unwrap()
    };
    let ordered_pairs =
        || (1..5).flat_map(|a| (1..5).filter(move |&b| a != b).map(move |b| ([a, b], 1.0)));
    assert_distributed(
        draw(2, false).rows().into_iter().map(|row| [row[1], row[2]]),
        ordered_pairs(),
    );
    let twice = draw(10, false);
    assert!(
        twice.rows().into_iter().all(|row| sorted(row.slice(s![5..9]).to_vec()) == [1, 2, 3, 4])
    );
    assert_distributed(twice.rows().into_iter().map(|row| [row[9], row[10]]), ordered_pairs());

    let both = |a: f64, b: f64| a / 8.0 * b / (8.0 - a) + b / 8.0 * a / (8.0 - b);
    let sets =
        [(vec![1, 2], both(1.0, 2.0)), (vec![1, 3], both(1.0, 5.0)), (vec![2, 3], both(2.0, 5.0))];
    assert_distributed(
        draw(2, true).rows().into_iter().map(|row| sorted(vec![row[1], row[2]])),
        sets,
    );
    assert_distributed(draw(4, true).column(4).to_vec(), [(1, 1.0), (2, 2.0), (3, 5.0)]);
}

#[test]
fn negatives_are_never_linked() {
    let clique: Vec<_> = (0..16).map(|pair| (pair / 4, pair % 4)).filter(|(u, v)| u != v).collect();
    let almost: Vec<_> =
        clique.iter().copied().filter(|pair| ![(0, 3), (3, 0)].contains(pair)).collect();
    let (clique, almost) =
        (Queries::new(&directed(4, &clique)), Queries::new(&directed(4, &almost)));
    assert_eq!(
        almost.negative_neighbors(&[0, 1], 2, "node", 0).unwrap(),
        array![[0, 3, 3], [1, -1, -1]]
    );
    assert_eq!(almost.negative_neighbors(&[0], 0, "node", 0).unwrap(), array![[0]]);
    assert_fails(clique.negative_pairs("node", "node", 1, 0), "no negative pairs");
    assert_eq!(clique.negative_pairs("node", "node", 0, 0).unwrap().dim(), (0, 2));
    assert_eq!(queries().negative_neighbors(&[10], 2, "item", 0).unwrap(), array![[10, 6, 6]]);
    assert_fails(queries().negative_pairs("user", "nobody", 1, 0), "no negative pairs");
}

#[test]
fn negatives_are_uniform() {
    // Sparse enough for rejection, then dense enough for a list; both with rows that are searched.
    for linked in [|u, v| u < 5 && v % 7 > 0, |u, v| (u + v) % 5 > 0] as [fn(u32, u32) -> bool; 2] {
        let (edges, free): (Vec<_>, Vec<_>) =
            (0..1600).map(|pair| (pair / 40, pair % 40)).partition(|&(u, v)| linked(u, v));
        let free: Vec<_> = free
            .iter()
            .filter(|(u, v)| u != v)
            .map(|&(u, v)| vec![i64::from(u), i64::from(v)])
            .collect();
        let queries = Queries::new(&directed(40, &edges));
        let pairs = queries.negative_pairs("node", "node", 50_000, 2).unwrap();
        assert_distributed(
            pairs.rows().into_iter().map(|pair| pair.to_vec()),
            free.iter().map(|pair| (pair.clone(), 1.0)),
        );
        let firsts =
            queries.negative_neighbors(&[0; 9000], 3, "node", 2).unwrap().column(1).to_vec();
        assert_distributed(
            firsts,
            free.iter().filter(|pair| pair[0] == 0).map(|pair| (pair[1], 1.0)),
        );
    }
    let pairs = queries().negative_pairs("user", "item", 9000, 0).unwrap();
    let free = [[10, 6], [20, 5], [20, 6], [20, 7]].map(|pair| (pair, 1.0));
    assert_distributed(pairs.rows().into_iter().map(|pair| [pair[0], pair[1]]), free);
}

#[test]
fn only_the_seed_decides() {
    let edges: Vec<_> = (0..900).map(|edge| (edge % 99, edge * edge % 97)).collect();
    let (queries, nodes) =
        (Queries::new(&directed(99, &edges)), Vec::from_iter((0..9000).map(|at| at % 99)));
    let run = |threads, seed| {
        on_threads(threads, || {
            [
                queries.sampled_tree(&nodes, &[hop(2, "node"); 2], false, seed).unwrap(),
                queries.negative_neighbors(&nodes, 3, "node", seed).unwrap(),
                queries.negative_pairs("node", "node", 9000, seed).unwrap(),
            ]
        })
    };
    assert_eq!(run(1, 0), run(5, 0));
    assert!(run(1, 0).iter().zip(run(1, 1)).all(|(first, second)| *first != second));
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn queries_agree_with_the_edge_list(pairs in any_pairs(9), count in 0usize..12) {
        let queries = Queries::new(&plain(9, Edges::from_pairs(pairs.clone()).with_ids()));
        let pairs: Vec<_> = pairs.iter().map(|&(u, v)| [i64::from(u), i64::from(v)]).collect();
        let ends = queries.edge_ends(&queries.edges("edge").unwrap().to_vec()).unwrap();
        prop_assert_eq!(ends.as_slice().unwrap(), pairs.as_flattened());
        let firsts = pairs.iter().map(|pair| pairs.iter().position(|other| other == pair).unwrap() as i64);
        prop_assert_eq!(queries.edges_between(ends.view()).unwrap().to_vec(), Vec::from_iter(firsts));

        let all = queries.nodes("node").unwrap().to_vec();
        let (lists, negatives) = (queries.neighbors(&all, "node").unwrap(), queries.negative_neighbors(&all, count, "node", 0).unwrap());
        for &node in &all {
            let linked = sorted(pairs.iter().filter(|pair| pair[0] == node).map(|pair| pair[1]).collect());
            prop_assert_eq!(&lists[node as usize], &linked[..]);
            let mut free: BTreeSet<_> = (0..9).filter(|other| *other != node && !linked.contains(other)).collect();
            free.extend(free.is_empty().then_some(-1));
            let drawn = BTreeSet::from_iter(negatives.slice(s![node as usize, 1..]).to_vec());
            prop_assert!(drawn.is_subset(&free) && drawn.len() == count.min(free.len()));
        }
    }
}

#[test]
fn restart_walks_use_the_files_own_ids() {
    let shop = queries();
    let options = |probability, total_length| RestartOptions {
        probability,
        total_length,
        ..Default::default()
    };
    // User 20 leads only to user 10. An item leads nowhere, and -1 is no node.
    let found = shop.restart_walks(&[7, 20, -1], &options(1.0, 2), 0).unwrap();
    assert_eq!(found, Traces { counts: vec![0, 2, 0], lengths: vec![1, 1], nodes: vec![10, 10] });

    // Without restarts, a trace goes on to an item and ends there. Two of three edges lead to 5.
    let walk = || shop.restart_walks(&[20; 3000], &options(0.0, 2), 1).unwrap();
    let found = on_threads(1, walk);
    assert_eq!((&found.counts, &found.lengths), (&vec![1; 3000], &vec![2; 3000]));
    assert_distributed(found.nodes.chunks(2), [(&[10, 5][..], 2.0), (&[10, 7], 1.0)]);
    assert_eq!(on_threads(3, walk), found);

    let by_weight = RestartOptions { weighted: true, ..options(0.5, 2) };
    assert_matches!(shop.restart_walks(&[10], &by_weight, 0), Err(Error::NoWeights(name)) if name == "buys");
    assert_matches!(
        shop.restart_walks(&[11], &options(0.5, 2), 0),
        Err(Error::UnknownId("node", 11))
    );
    let backward = RestartOptions {
        stride: Stride::Metapath(vec!["item".into(), "user".into()]),
        ..options(0.5, 2)
    };
    assert_fails(
        shop.restart_walks(&[10], &backward, 0),
        "no relation leads from `item` to `user`",
    );
}
