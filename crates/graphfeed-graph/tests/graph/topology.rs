use graphfeed_graph::{Csr, Edges, Graph, GraphBuilder, NodeId, Table};
use ndarray::array;
use proptest::prelude::*;

use crate::{assert_fails, seeded};

fn plain(nodes: usize, edges: Edges) -> Graph {
    GraphBuilder::plain(nodes, edges).unwrap().build()
}

/// (row, neighbour) in storage order.
fn entries(csr: &Csr) -> Vec<(u32, u32)> {
    csr.iter().flat_map(|(row, ids)| ids.iter().map(move |id| (row.0, id.0))).collect()
}

fn sorted(pairs: impl Iterator<Item = (u32, u32)>) -> Vec<(u32, u32)> {
    let mut pairs: Vec<_> = pairs.collect();
    pairs.sort();
    pairs
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn both_views_hold_the_given_edges(pairs in prop::collection::vec((0..4u32, 0..4u32), 0..12)) {
        let weights = (0..pairs.len()).map(|id| id as f32).collect();
        let graph = plain(4, Edges::from_pairs(pairs.clone()).with_ids().with_weights(weights));
        let relation = graph.plain().unwrap();
        let (forward, backward) = (sorted(pairs.iter().copied()), sorted(pairs.iter().map(|&(u, v)| (v, u))));
        prop_assert_eq!(&entries(relation.incoming()), &backward);
        prop_assert_eq!(&entries(relation.outgoing()), &forward);
        prop_assert_eq!(relation.is_symmetric(), forward == backward);
        prop_assert_eq!(relation.self_loops(), pairs.iter().filter(|(u, v)| u == v).count());
        for (&edge, &position) in forward.iter().zip(relation.outgoing_positions()) {
            let id = relation.ids().unwrap()[position as usize];
            prop_assert_eq!(pairs[id as usize], edge);
            prop_assert_eq!(relation.weights().unwrap()[position as usize], id as f32);
        }
    }

    #[test]
    fn undirected_adds_reverses_and_merges_repeats(
        pairs in prop::collection::vec((0..3000u32, 0..9u32), 0..80),
        with_ids: bool,
    ) {
        let edges = Edges::from_pairs(pairs.clone()).undirected(true);
        let graph = plain(3000, if with_ids { edges.with_ids() } else { edges });
        let mut expected = sorted(pairs.iter().flat_map(|&(u, v)| [(u, v), (v, u)]));
        expected.dedup();
        prop_assert_eq!(entries(graph.plain().unwrap().incoming()), expected);
        prop_assert!(graph.plain().unwrap().incoming().is_symmetric());
    }
}

#[test]
fn undirected_keeps_copies_at_different_times() {
    let edges = Edges::from_pairs([(0, 1), (1, 0), (0, 1)]).with_times(vec![5.0, 7.0, 5.0]);
    let graph = plain(2, edges.undirected(true));
    assert_eq!(graph.plain().unwrap().times().unwrap(), [5.0, 7.0, 5.0, 7.0]);
}

#[test]
fn ids_past_the_precision_of_f32_are_exact() {
    let last = (1 << 24) + 1;
    let graph = plain(last as usize + 1, Edges::from_pairs([(last, last - 1)]));
    assert_eq!(graph.plain().unwrap().incoming().neighbors(NodeId(last - 1)), [NodeId(last)]);
}

#[test]
fn the_fingerprint_follows_content_not_order() {
    let of =
        |nodes, pairs: &[(u32, u32)]| plain(nodes, Edges::from_pairs(pairs.to_vec())).fingerprint();
    assert_eq!(of(3, &[(0, 1), (1, 2)]), of(3, &[(1, 2), (0, 1)]));
    assert_ne!(of(3, &[(0, 1), (1, 2)]), of(3, &[(0, 1), (0, 2)]));
    assert_ne!(of(3, &[(0, 1)]), of(4, &[(0, 1)]));
}

#[test]
fn bad_input_names_its_cause() {
    let none = || Edges::from_pairs([]);
    let typed = || GraphBuilder::new().nodes("a", 1).unwrap().nodes("b", 2).unwrap();
    let column = || Table::new(vec![1i64], 1).unwrap();
    assert_fails(
        GraphBuilder::plain(2, Edges::from_pairs([(0, 1), (1, 2)])),
        "destination of edge 1 is 2",
    );
    assert_fails(Edges::from_array(array![[0, -1], [1, 1]].view()), "source of edge 1 is -1");
    assert_fails(
        GraphBuilder::plain(2, none().with_weights(vec![1.0])),
        "weights, one for each edge",
    );
    assert_fails(typed().nodes("a", 1), "already a node type named `a`");
    assert_fails(typed().nodes("c", usize::MAX), "too many");
    assert_fails(typed().edges("a", "r", "c", none()), "no node type named `c`; known: [a, b]");
    assert_fails(typed().edges("a", "r", "b", none().undirected(true)), "cannot be undirected");
    assert_fails(
        typed().edges("a", "r", "b", none()).unwrap().edges("b", "r", "a", none()),
        "already a relation",
    );
    assert_fails(typed().node_feature("b", "f", column()), "expected 2, found 1");
    assert_fails(
        typed().node_feature("a", "f", column()).unwrap().node_feature("a", "f", column()),
        "already a feature",
    );
    assert_fails(Csr::new(vec![0, 2].into(), vec![NodeId(1), NodeId(0)].into(), 2), "sorted");
    assert_fails(Csr::new(vec![0, 3].into(), vec![NodeId(1)].into(), 2), "offsets");
}
