//! What MindSpore's `test_graphdata.py` expects of its own two files, with every axis kept.

use std::{env, path::Path};

use graphfeed_datasets::{DatasetConfig, load};
use graphfeed_sample::{FeatureSummary, Gathered, Queries, TreeHop, WalkOptions};
use ndarray::{Array2, array, s};

use crate::support::{assert_fails, sorted};

fn open(name: &str) -> Queries {
    let path = Path::new(&env::var("GRAPHFEED_DATA").unwrap()).join("mindrecord").join(name);
    Queries::new(load(&DatasetConfig::at(path), 0).unwrap().dataset.graph())
}

fn hops(counts: [usize; 2]) -> [TreeHop<'static>; 2] {
    [TreeHop { count: counts[0], node_type: "2" }, TreeHop { count: counts[1], node_type: "1" }]
}

fn floats<const N: usize>(values: [f32; N]) -> Gathered {
    Gathered::Float(Array2::from_shape_vec((N, 1), values.into()).unwrap().into_dyn())
}

fn integers<const N: usize>(values: [i64; N]) -> Gathered {
    Gathered::Integer(Array2::from_shape_vec((N, 1), values.into()).unwrap().into_dyn())
}

#[test]
#[ignore = "needs real data: set GRAPHFEED_DATA"]
fn the_summary() {
    let summary = open("testdata").summary();
    let names = |features: &[FeatureSummary]| {
        features.iter().map(|feature| feature.name.as_str()).collect::<Vec<_>>().join(" ")
    };
    let nodes = summary.node_types.iter().map(|of| (&*of.name, of.nodes, names(&of.features)));
    assert_eq!(Vec::from_iter(nodes), [("1", 10, "1 2 3".into()), ("2", 10, "2 3 4".into())]);
    let edges = summary.edge_types.iter().map(|of| (&*of.name, of.edges, names(&of.features)));
    assert_eq!(Vec::from_iter(edges), [("0", 40, "1 2".into())]);
}

#[test]
#[ignore = "needs real data: set GRAPHFEED_DATA"]
fn all_neighbors_and_their_features() {
    let graph = open("testdata");
    let nodes = graph.nodes("1").unwrap().to_vec();
    assert_eq!(nodes, Vec::from_iter(101..=110));
    let table = graph.neighbor_table(&nodes, "2", true).unwrap();
    assert_eq!(table.dim(), (10, 6));
    assert_eq!(
        table.slice(s![2..4, ..]),
        array![[103, 203, 205, 206, 207, 208], [104, -1, -1, -1, -1, -1]]
    );
    assert_eq!(graph.neighbor_pairs(&nodes, "2").unwrap().dim(), (20, 2));
    let lists = graph.neighbors(&nodes, "2").unwrap();
    assert_eq!((lists.iter().len(), lists.offsets[10], lists.values.len()), (10, 20, 20));
    assert_eq!(graph.node_features(table.view(), &["2", "3"]).unwrap()[0].shape(), [10, 6, 1]);

    assert_eq!(
        graph.node_features(array![101, -1, 201].view(), &["2", "3", "4"]).unwrap(),
        [floats([0.1, 0.0, 0.1]), integers([1, 0, 6]), integers([0, 0, 16131])]
    );
    assert_eq!(
        graph.node_features(array![101, 201].view(), &["1"]).unwrap(),
        [Gathered::Integer(array![[0, 1, 0, 0, 0], [0, 0, 0, 0, 0]].into_dyn())]
    );
    assert_fails(graph.node_features(array![111].view(), &["1"]), "no node with the id 111");
    assert_fails(graph.node_features(array![101].view(), &["a"]), "known: [1, 2, 3, 4]");
}

#[test]
#[ignore = "needs real data: set GRAPHFEED_DATA"]
fn edges_and_their_features() {
    let graph = open("testdata");
    let edges = graph.edges("0").unwrap();
    let ends = graph.edge_ends(&edges.to_vec()).unwrap();
    assert_eq!((ends.dim(), ends.row(1).to_vec()), ((40, 2), vec![101, 205]));
    assert_eq!(ends.slice(s![..20, ..]), ends.slice(s![20.., ..;-1]));
    let features = graph.edge_features(edges.view(), &["1", "2"]).unwrap();
    assert_eq!([features[0].shape(), features[1].shape()], [[40, 1]; 2]);
    assert_eq!(
        graph.edge_features(array![2, -1].view(), &["1", "2"]).unwrap(),
        [integers([1, 0]), floats([0.2, 0.0])]
    );
    let pairs = array![[101, 201], [103, 207], [204, 105], [108, 208], [110, 210], [210, 110]];
    assert_eq!(graph.edges_between(pairs.view()).unwrap(), array![1, 9, 31, 17, 20, 40]);
}

#[test]
#[ignore = "needs real data: set GRAPHFEED_DATA"]
fn sampled_and_negative_neighbors() {
    let graph = open("testdata");
    let ends = graph.edge_ends(&graph.edges("0").unwrap().to_vec()[..21]).unwrap();
    let mut sources = sorted(ends.column(0).to_vec());
    sources.dedup();
    for weighted in [false, true] {
        let tree = graph.sampled_tree(&sources, &hops([2, 3]), weighted, 0).unwrap();
        assert_eq!(tree.dim(), (10, 9));
        assert_eq!(tree.row(9), array![201, -1, -1, -1, -1, -1, -1, -1, -1]);
        let many = graph.sampled_tree(&[101], &hops([6, 0]), weighted, 0).unwrap();
        assert_eq!(sorted(many.row(0).to_vec()), [101, 201, 201, 205, 205, 206, 206]);
    }
    let nodes = graph.nodes("1").unwrap().to_vec();
    let negatives = graph.negative_neighbors(&nodes, 5, "2", 0).unwrap();
    assert_eq!(negatives.dim(), (10, 6));
    assert_eq!(sorted(negatives.row(2).to_vec()), [103, 201, 202, 204, 209, 210]);
}

#[test]
#[ignore = "needs real data: set GRAPHFEED_DATA"]
fn a_generator_of_edge_batches() {
    let graph = open("testdata");
    let edges = graph.edges("0").unwrap().to_vec().repeat(2);
    assert_eq!(edges.chunks(2).len(), 40);
    for (seed, batch) in (0..).zip(edges.chunks(2)) {
        let sources = graph.edge_ends(batch).unwrap().column(0).to_vec();
        let negatives = graph.negative_neighbors(&sources, 3, "1", seed).unwrap();
        let negatives = negatives.slice(s![.., 1..]).iter().copied().collect();
        for (nodes, rows) in [(sources, 2), (negatives, 6)] {
            let tree = graph.sampled_tree(&nodes, &hops([2, 2]), false, seed).unwrap();
            let features = graph.node_features(tree.view(), &["2", "3"]).unwrap();
            assert_eq!((tree.dim(), features[0].shape()), ((rows, 7), &[rows, 7, 1][..]));
        }
    }
}

#[test]
#[ignore = "needs real data: set GRAPHFEED_DATA"]
fn walks_on_the_social_network() {
    let graph = open("sns");
    let nodes = graph.nodes("1").unwrap().to_vec();
    for (p, q) in [(1.0, 1.0), (2.0, 0.5)] {
        let metapath = vec!["1".into(); 39];
        let options = WalkOptions { length: 39, p, q, metapath, ..WalkOptions::default() };
        let walks = graph.walks(&nodes, &options, -1, 0).unwrap();
        assert_eq!((walks.dim(), walks.column(0).to_vec()), ((33, 40), Vec::from_iter(327..=359)));
        for step in walks.windows((1, 2)) {
            let onward = graph.neighbors(&[step[[0, 0]]], "1").unwrap().values;
            assert!(onward.contains(&step[[0, 1]]) || (onward.is_empty() && step[[0, 1]] == -1));
        }
    }
}
