//! Several relations, split together.

use std::collections::BTreeSet;

use graphfeed_graph::{Edges, Graph, GraphBuilder, NodeId, random};
use graphfeed_sample::{NegativeDraw, Triple, TripleSplit};
use rand::RngExt;

/// `child` is `parent` backwards, `knows` is unrelated, and `copy`, which is not predicted, repeats `knows`.
fn family(seed: u64) -> Graph {
    let mut rng = random::stream(seed, "edges", &[]);
    let [parent, knows] = [(); 2].map(|()| {
        Vec::from_iter((0..120).map(|_| (rng.random_range(0..30), rng.random_range(0..30))))
    });
    let child = parent.iter().map(|&(u, v)| (v, u)).collect();
    let all = [("parent", parent), ("child", child), ("knows", knows.clone()), ("copy", knows)];
    let add = |builder: GraphBuilder, (name, pairs)| {
        builder.edges("n", name, "n", Edges::from_pairs(pairs)).unwrap()
    };
    all.into_iter().fold(GraphBuilder::new().nodes("n", 30).unwrap(), add).build().with_reverses()
}

fn predicted(graph: &Graph) -> [usize; 3] {
    ["parent", "child", "knows"].map(|name| graph.relation_index(name).unwrap())
}

fn has(graph: &Graph, relation: usize, [u, v]: [NodeId; 2]) -> bool {
    graph.relations()[relation].incoming().neighbors(v).contains(&u)
}

#[test]
fn a_drawn_pair_leaves_every_relation_in_both_directions() {
    for seed in 0..5 {
        let graph = family(seed);
        let relations = predicted(&graph);
        let split = TripleSplit::new(&graph, &relations, [0.6, 0.2, 0.2], seed, None, [None, None])
            .unwrap();
        let seen = split.pairs.train.graph();
        for &Triple { pair: [u, v], .. } in split.sides[1..].iter().flatten() {
            assert!(
                (0..8).all(|relation| !has(seen, relation, [u, v]) && !has(seen, relation, [v, u]))
            );
        }
        assert!(split.sides[0].iter().all(|link| has(
            seen,
            relations[link.relation as usize],
            link.pair
        )));
        let all = Vec::from_iter(split.sides.iter().flatten());
        let distinct = |index: usize| {
            let rows = graph.relations()[index].incoming().iter();
            rows.map(|(_, row)| BTreeSet::from_iter(row).len()).sum::<usize>()
        };
        assert_eq!(all.len(), relations.map(distinct).iter().sum::<usize>());
        assert!(
            BTreeSet::from_iter(&all).len() == all.len() && split.sides[2].len() > all.len() / 10
        );

        // A batch hides its own pairs in each relation that has them.
        let links = split.pairs.train.clone().with_negatives(0, NegativeDraw::Uniform).unwrap();
        let drawn = links.draw(&[3], &mut random::stream(0, "batch", &[])).unwrap();
        let (seeds, [u, v]) = (links.seeds(&drawn).unwrap().0, drawn.pairs[0]);
        for relation in 0..8 {
            let is_joined = has(seen, relation, [u, v]) || has(seen, relation, [v, u]);
            assert_eq!(!seeds.visibility().hidden(relation).is_empty(), is_joined);
        }
    }
}

#[test]
fn a_given_triple_leaves_only_its_relation_and_that_ones_reverse() {
    let graph = family(0);
    let relations = predicted(&graph);
    let (v, row) = graph.relations()[0]
        .incoming()
        .iter()
        .find(|(v, row)| row.first().is_some_and(|u| u != v))
        .unwrap();
    let (u, given) = (row[0], Triple { pair: [row[0], v], relation: 0 });
    let sides = [Some(vec![given]), Some(vec![given; 2])];
    let split = TripleSplit::new(&graph, &relations, [0.6, 0.2, 0.2], 0, None, sides).unwrap();
    assert_eq!(split.sides[1..], [vec![], vec![given]]);
    let seen = split.pairs.train.graph();
    assert!(!has(seen, 0, [u, v]) && !has(seen, 1, [v, u]) && has(seen, relations[1], [v, u]));
}
