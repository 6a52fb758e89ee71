//! Published files, against counts that were made with NumPy.

use std::{collections::HashSet, env, path::Path};

use graphfeed_datasets::{DatasetConfig, Result, load};
use graphfeed_graph::Dataset;
use serde_json::{Value, json};

use crate::{samples, support::*};

fn try_open(config: Value) -> Result<Dataset> {
    let folder = env::var("GRAPHFEED_DATA").expect("GRAPHFEED_DATA");
    let config: DatasetConfig = samples::write(Path::new(&folder), &Vec::new(), &config);
    load(&config, 0).map(|loaded| loaded.dataset)
}

/// Answers each question with the first option that it offers for `[dataset]`.
fn open_with(mut config: Value) -> Dataset {
    for _ in 0..3 {
        match try_open(config.clone()) {
            Ok(dataset) => return dataset,
            Err(question) => {
                let question = question.to_string().replace("`--set train.", "`");
                config = answered(config, &question, 0);
            }
        }
    }
    panic!("the questions do not end: {config}")
}

fn open(path: &str) -> Dataset {
    open_with(json!({ "path": path }))
}

#[test]
#[ignore = "needs real data: set GRAPHFEED_DATA"]
fn graphs_have_their_known_counts() {
    // Nodes, edges as stored, distinct unordered pairs without loops, and loops.
    let known = [
        ("cora-planetoid", [2708, 10_556, 5278, 0]),
        ("cora-npy", [2708, 10_556, 5278, 0]),
        ("pubmed-planetoid", [19_717, 88_651, 44_324, 3]),
        ("pubmed-npy", [19_717, 88_648, 44_324, 0]),
        ("cora-linqs", [2708, 5429, 5278, 0]),
        ("cora-npz", [2708, 5429, 5278, 0]),
        ("cora-ml-npz", [2995, 8416, 8158, 0]),
        ("facebook-musae", [22_470, 171_002, 170_823, 179]),
        ("ca-grqc-snap", [5242, 28_980, 14_484, 12]),
        ("matrix-market/karate.mtx", [34, 156, 78, 0]),
        ("matrix-market/west0067.mtx", [67, 294, 287, 2]),
        ("matrix-market/chesapeake.mtx", [39, 340, 170, 0]),
        ("metis/4elt.graph", [15_606, 91_756, 45_878, 0]),
        ("metis/test.mgraph", [766, 2628, 1314, 0]),
        ("metis/hep-th.graph", [8361, 31_502, 15_751, 0]),
        ("metis/lesmis.graph", [77, 508, 254, 0]),
        ("blogcatalog", [10_312, 333_983, 333_983, 0]),
        ("ppi-node2vec", [3890, 76_584, 37_845, 894]),
        ("collegemsg", [1899, 59_835, 13_838, 0]),
        ("bitcoin-otc", [5881, 35_592, 21_492, 0]),
        ("wiki-chameleon", [2277, 36_101, 31_371, 50]),
        ("airports-europe", [399, 5995, 5993, 2]),
        ("texas-geomgcn", [183, 325, 279, 16]),
    ];
    for (path, counts) in known {
        let dataset = open(path);
        let (graph, relation) = (dataset.graph(), dataset.graph().plain().unwrap());
        let rows = relation.incoming().iter();
        let pairs = rows.flat_map(|(v, row)| row.iter().map(move |&u| (u.min(v), u.max(v))));
        let pairs: HashSet<_> = pairs.filter(|(u, v)| u != v).collect();
        let found = [graph.nodes(), graph.edges(), pairs.len(), relation.self_loops()];
        assert_eq!(found, counts, "{path}");
    }
}

#[test]
#[ignore = "needs real data: set GRAPHFEED_DATA"]
fn features_and_labels_have_their_known_counts() {
    // Width, values that are not zero, and the classes' sizes in the order of their names.
    let known: [(_, _, _, &[usize]); 8] = [
        ("cora-planetoid", 1433, 49_216, &[351, 217, 418, 818, 426, 298, 180]),
        ("cora-npy", 1433, 49_216, &[351, 217, 418, 818, 426, 298, 180]),
        ("pubmed-planetoid", 500, 988_031, &[4103, 7739, 7875]),
        ("pubmed-npy", 500, 988_031, &[4103, 7739, 7875]),
        ("cora-linqs", 1433, 49_216, &[298, 418, 818, 426, 217, 180, 351]),
        ("cora-npz", 1433, 49_216, &[298, 418, 818, 426, 217, 180, 351]),
        ("cora-ml-npz", 2879, 151_171, &[354, 452, 857, 442, 295, 193, 402]),
        ("facebook-musae", 4714, 314_583, &[6495, 6880, 5768, 3327]),
    ];
    for (path, width, filled, classes) in known {
        let dataset = open(path);
        assert_eq!(dataset.features().unwrap().width(), width, "{path}");
        assert_eq!(features(&dataset).iter().filter(|&&x| x != 0.0).count(), filled, "{path}");
        assert_eq!(Vec::from_iter(class_sizes(&dataset).into_values()), classes, "{path}");
    }
    for (path, classes, assigned) in [("blogcatalog", 39, 14_476), ("ppi-node2vec", 50, 6640)] {
        let sizes = class_sizes(&open(path));
        assert_eq!((sizes.len(), sizes.values().sum()), (classes, assigned), "{path}");
    }
}

#[test]
#[ignore = "needs real data: set GRAPHFEED_DATA"]
fn planetoid_files_equal_their_conversions() {
    assert!(contents(&open("cora-planetoid")) == contents(&open("cora-npy")));
    let [pickled, converted] = ["pubmed-planetoid", "pubmed-npy"].map(open);
    assert!(features(&pickled) == features(&converted) && labels(&pickled) == labels(&converted));
    assert_eq!(splits(&pickled), splits(&converted));
    assert_eq!(splits(&pickled).map(|nodes| nodes.len()), [60, 500, 1000]);
}

#[test]
#[ignore = "needs real data: set GRAPHFEED_DATA"]
fn weights_and_times_are_exact() {
    let edges = json!({"path": "bitcoin-otc", "edges": {"weight": 2, "time": 3}});
    let dataset = try_open(edges).unwrap();
    let ratings = dataset.graph().plain().unwrap();
    assert_eq!(ratings.weights().unwrap().iter().filter(|&&rating| rating < 0.0).count(), 3563);
    let times = ratings.times().unwrap().iter().copied();
    assert_eq!(times.clone().reduce(f64::min), Some(1289241911.72836));
    assert_eq!(times.reduce(f64::max), Some(1453684323.75728));
    let novel = open("metis/lesmis.graph");
    assert_eq!(novel.graph().plain().unwrap().weights().unwrap().iter().sum::<f32>(), 1640.0);
}

#[test]
#[ignore = "needs real data: set GRAPHFEED_DATA"]
fn acm_is_a_typed_graph_from_one_table_for_each_relation() {
    let dataset = try_open(json!({
        "edges": [
            {"path": "acm-heco/pa.txt", "source_type": "paper", "target_type": "author"},
            {"path": "acm-heco/ps.txt", "source_type": "paper", "target_type": "subject"},
        ],
        "features": {"path": "acm-heco/p_feat.npz", "node_type": "paper"},
        "labels": {"path": "acm-heco/labels.npy", "node_type": "paper"},
        "train": "acm-heco/train_20.npy", "val": "acm-heco/val_20.npy", "test": "acm-heco/test_20.npy",
    }))
    .unwrap();
    let graph = dataset.graph();
    assert!(graph.node_sets().iter().map(|set| set.count()).eq([4019, 7167, 60]));
    assert!(graph.relations().iter().map(|of| of.incoming().edges()).eq([13_407, 4019]));
    assert_eq!(features(&dataset).iter().filter(|&&x| x != 0.0).count(), 340_377);
    assert!(class_sizes(&dataset).into_values().eq([1993, 965, 1061]));
    assert_eq!(splits(&dataset).map(|nodes| nodes.len()), [60, 1000, 1000]);
}

#[test]
#[ignore = "needs real data: set GRAPHFEED_DATA"]
fn published_tables_need_only_the_keys_that_they_ask_for() {
    let texas = try_open(json!({"path": "texas-geomgcn"})).unwrap();
    assert_eq!(texas.features().unwrap().width(), 1703);
    assert!(class_sizes(&texas).into_values().eq([33, 1, 18, 101, 30]));
    assert_eq!(splits(&texas).map(|nodes| nodes.len()), [87, 59, 37]);
    let airports = try_open(json!({"path": "airports-europe"})).unwrap();
    assert!(class_sizes(&airports).into_values().eq([99, 99, 99, 102]));
    let traffic = try_open(json!({"path": "wiki-chameleon"})).unwrap_err().to_string();
    assert_says(&traffic, &["regression", "from 15 to 508957"]);
    let folder = env::var("GRAPHFEED_DATA").expect("GRAPHFEED_DATA");
    let keys = DatasetConfig::at(Path::new(&folder).join("wiki-chameleon"));
    let traffic = load(&DatasetConfig { regression: true, ..keys }, 0).unwrap().dataset;
    assert_eq!(traffic.features().unwrap().width(), 3132);
    assert_eq!(numbers(&traffic)[..2], ["171", "8089"]);

    let triples = try_open(json!({"path": "umls/train.txt"})).unwrap_err().to_string();
    assert_says(&triples, &["dataset.edges.source=", "dataset.edges.target="]);
    let keys = json!({"path": "umls/train.txt", "source": 0, "target": 2, "type": 1});
    let umls = try_open(json!({"path": "umls", "edges": keys})).unwrap();
    let graph = umls.graph();
    assert_eq!([graph.nodes(), graph.relations().len(), graph.edges()], [135, 46, 5216]);
    let plays = json!({"path": "lastfm/data1.txt", "source_type": "user", "target_type": "artist"});
    let lastfm = open_with(json!({"edges": plays}));
    assert!(lastfm.graph().node_sets().iter().map(|set| set.count()).eq([1878, 4476]));
    assert_eq!(lastfm.graph().edges(), 42_135);
}

#[test]
#[ignore = "needs real data: set GRAPHFEED_DATA"]
fn molecules() {
    let bace = open("ogbg-molbace");
    assert_eq!([bace.example_count(), bace.graph().nodes()], [1513, 51_577]);
    assert_eq!(bace.graph().edges(), 2 * 55_768);
    assert!(class_sizes(&bace).into_values().eq([1513 - 691, 691]));
    assert_eq!(splits(&bace).map(|graphs| graphs.len()), [1210, 151, 152]);
    assert_eq!(features(&bace).iter().sum::<f32>(), 9.0 * 51_577.0);
}
