//! Arrays under other names, published splits, labels and times in arrays.

use std::{env, path::Path};

use graphfeed_datasets::{DatasetConfig, Loaded, import, load};
use graphfeed_graph::store::Precision;
use serde_json::{Value, json};

use crate::{
    samples::{self, Files, X, files, list, npy, npy_header, npy_in_order},
    support::*,
};

/// The path 0, 1, 2, 3, with each edge once.
fn path() -> Vec<u8> {
    npy("<i8", &[3, 2], &[0., 1., 1., 2., 2., 3.])
}

fn unusual(prefix: &str, end: &str) -> Files {
    let arrays =
        [("kind", list(&[0., 1., 0., 1.])), ("feats", npy("<f4", &[4, 2], &X)), ("links", path())];
    arrays.map(|(name, bytes)| (format!("{prefix}{name}{end}"), bytes)).into()
}

/// `g.npz` with the path's edges and `more`.
fn archive(more: &[(&str, Vec<u8>)]) -> Files {
    let all = [("edge_index", path())].into_iter().chain(more.iter().cloned());
    all.map(|(name, bytes)| (format!("g.npz/{name}"), bytes)).collect()
}

fn at(path: &str, mut keys: Value) -> Value {
    keys["path"] = path.into();
    keys
}

#[track_caller]
fn open(files: &Files, keys: Value) -> Loaded {
    try_files(files, &at("g.npz", keys)).unwrap()
}

#[track_caller]
fn error(files: &Files, keys: Value) -> String {
    try_files(files, &at("g.npz", keys)).unwrap_err().to_string()
}

#[test]
fn an_unknown_archive_lists_its_arrays_and_the_options_that_read_it() {
    let options = "--set dataset.arrays.edge_index=links --set dataset.arrays.x=feats \
        --set dataset.arrays.y=kind";
    let listed = ["links: [3, 2] of int", "feats: [4, 2] of float", "kind: [4] of int", options];
    assert_says(&error(&unusual("g.npz/", ""), json!({})), &listed);

    let keys = json!({"arrays": {"edge_index": "links", "x": "feats", "y": "kind"}});
    for (arrays, path) in [(unusual("g.npz/", ""), "g.npz"), (unusual("", ".npy"), ".")] {
        let dataset = try_files(&arrays, &at(path, keys.clone())).unwrap().dataset;
        assert_eq!(edges(&dataset), ["0>1", "1>2", "2>3"]);
        assert_eq!(features(&dataset), X.map(|x| x as f32));
        assert_eq!(labels(&dataset), ["0:0", "1:1", "2:0", "3:1"]);
    }
}

#[test]
fn a_name_that_has_no_effect_is_refused() {
    let misspelt = error(&archive(&[]), json!({"arrays": {"y": "knid"}}));
    assert_says(&misspelt, &["`dataset.arrays.y` is `knid`", "edge_index: [3, 2]"]);
    let table = refusal(&[("e.csv", "1,2\n")], json!({"path": "e.csv", "arrays": {"x": "f"}}));
    assert_says(&table, &["`dataset.arrays` is set"]);
}

#[test]
fn an_array_that_may_be_the_features_is_a_question() {
    let arrays = archive(&[("pos", npy("<f4", &[4, 2], &X))]);
    assert_says(&error(&arrays, json!({})), &["--set dataset.arrays.x=pos"]);
    assert_eq!(features(&open(&arrays, json!({"arrays": {"x": "pos"}})).dataset).len(), 8);
    assert_notes(&open(&arrays, json!({"arrays": {"x": ""}})), &["not read: pos"]);
}

/// Three splits, in which node `fold` trains and the next validates. Node 3 tests them all.
fn folds(prefix: &str, by_node: bool, column_major: bool) -> Files {
    let masks = |shift: usize| {
        let shape = if by_node { [4, 3] } else { [3, 4] };
        let flag = |at: usize| {
            let (fold, node) = if by_node { (at % 3, at / 3) } else { (at / 4, at % 4) };
            f64::from(node == (fold + shift) % 3)
        };
        npy_in_order("|b1", &shape, &Vec::from_iter((0..12).map(flag)), column_major)
    };
    let test = npy("|u1", &[4], &[0., 0., 0., 1.]);
    let arrays = [("train_masks", masks(0)), ("val_mask", masks(1)), ("test_mask", test)];
    arrays.map(|(name, bytes)| (format!("{prefix}{name}"), bytes)).into()
}

#[test]
fn a_fold_chooses_among_masks_of_either_shape_and_order() {
    for (by_node, column_major) in [(false, false), (false, true), (true, false), (true, true)] {
        let graph = archive(&[]);
        let beside = |prefix| [graph.clone(), folds(prefix, by_node, column_major)].concat();
        let mut apart = beside("");
        apart[1..].iter_mut().for_each(|(name, _)| name.push_str(".npy"));
        let lists =
            json!({"train": "train_masks.npy", "val": "val_mask.npy", "test": "test_mask.npy"});
        let ways = [
            (beside("g.npz/"), json!({})),
            (beside("s.npz/"), json!({"split_file": "s.npz"})),
            (apart, lists),
        ];
        for (files, mut keys) in ways {
            let first = open(&files, keys.clone());
            assert_eq!(splits(&first.dataset), [[0], [1], [3]]);
            assert_notes(&first, &["3 splits", "dataset.fold"]);
            keys["fold"] = 2.into();
            assert_eq!(splits(&open(&files, keys.clone()).dataset), [[2], [0], [3]]);
            keys["fold"] = 3.into();
            assert_says(&error(&files, keys), &["`dataset.fold` must be 0 to 2"]);
        }
    }
}

#[test]
fn a_fold_that_the_data_lacks_is_refused() {
    let one = archive(&[("train_idx", list(&[0., 2.]))]);
    assert_says(&error(&one, json!({"fold": 1})), &["holds only the split 0"]);
    assert_eq!(splits(&open(&one, json!({"fold": 0})).dataset)[0], [0, 2]);
    let pairs = archive(&[("train", path())]);
    assert_says(&error(&pairs, json!({})), &["[3, 2]", "4 nodes"]);

    let folder = tempfile::tempdir().unwrap();
    let arrays = [archive(&[]), folds("g.npz/", false, false)].concat();
    let config = samples::write(folder.path(), &arrays, &json!({"path": "g.npz", "fold": 2}));
    let store = folder.path().join("store");
    import(&config, 0, &store, Precision::F32).unwrap();
    let stored = |fold| load(&DatasetConfig { fold, ..DatasetConfig::at(&store) }, 0);
    assert_eq!(splits(&stored(Some(2)).unwrap().dataset), [[2], [0], [3]]);
    assert_says(&stored(Some(0)).unwrap_err().to_string(), &["only the split 2", "import"]);
}

#[test]
fn a_split_file_names_the_nodes_of_a_table_by_id() {
    let graph = files([("e.csv", "source,target\n10,20\n20,30\n30,40\n")]);
    let json = files([("s.json", r#"{"train": [40, 10], "valid": ["20"], "test": [30]}"#)]);
    let arrays = files([
        ("s.npz/tr", list(&[40., 10.])),
        ("s.npz/va", list(&[20.])),
        ("s.npz/te", list(&[30.])),
    ]);
    let all = [graph, json, arrays].concat();
    let with = |keys| try_files(&all, &at("e.csv", keys));
    let names = json!({"train": "tr", "val": "va", "test": "te"});
    for keys in [json!({"split_file": "s.json"}), json!({"split_file": "s.npz", "arrays": names})] {
        assert_eq!(splits(&with(keys).unwrap().dataset), [vec![3, 0], vec![1], vec![2]]);
    }
    let asked = with(json!({"split_file": "s.npz"})).unwrap_err().to_string();
    assert_says(&asked, &["--set dataset.arrays.train=tr --set dataset.arrays.val=va"]);
    let twice = with(json!({"split_file": "s.json", "test": "s.json"})).unwrap_err();
    assert_says(&twice.to_string(), &["s.json"]);
}

#[test]
fn edges_that_are_each_listed_once_ask_for_their_direction() {
    let asks = |files: &Files, keys| try_files(files, &keys).unwrap().require_direction().is_err();
    let ways = [json!({"path": "."}), json!({"edges": "edge_index.npy"})];
    let with_loop = npy("<i8", &[3, 2], &[0., 1., 1., 1., 1., 2.]);
    let mutual = npy("<i8", &[3, 2], &[0., 1., 1., 2., 2., 1.]);
    for keys in ways {
        for (pairs, expected) in
            [(path(), true), (with_loop.clone(), true), (mutual.clone(), false)]
        {
            assert_eq!(asks(&files([("edge_index.npy", pairs)]), keys.clone()), expected);
        }
    }
    assert!(asks(&archive(&[]), json!({"path": "g.npz"})));
    assert!(!asks(&archive(&[]), json!({"path": "g.npz", "undirected": false})));
    assert!(!asks(&archive(&[]), json!({"path": "g.npz", "as_stored": true})));
    assert!(!asks(&archive(&[("edge_time", list(&[1., 2., 3.]))]), json!({"path": "g.npz"})));
}

#[test]
fn dates_of_any_unit_are_seconds_since_1970() {
    // By NumPy: np.datetime64("2024-02-01").astype("M8[UNIT]").astype(int)
    let counts: [(_, i64, _); 7] = [
        ("<M8[ns]", 1_706_745_600_500_000_000, "1706745600.5"),
        (">M8[ms]", 1_706_745_600_250, "1706745600.25"),
        ("<M8[s]", 1_706_745_600, "1706745600"),
        ("<M8[D]", 19_754, "1706745600"),
        ("<M8[M]", 649, "1706745600"),
        ("<M8[Y]", 54, "1704067200"),
        ("<m8[h]", 2, "7200"),
    ];
    for (dtype, count, seconds) in counts {
        let bytes = if dtype.starts_with('>') { count.to_be_bytes() } else { count.to_le_bytes() };
        let times = |len| [npy_header(dtype, &[len], false), bytes.repeat(len)].concat();
        let timed = open(&archive(&[("edge_time", times(3))]), json!({})).dataset;
        assert_eq!(edges(&timed)[0], format!("0>1@{seconds}"), "{dtype}");

        let beside = [archive(&[]), files([("t.npy", times(4))])].concat();
        let dataset = open(&beside, json!({"times": "t.npy"})).dataset;
        assert_eq!(dataset.graph().node_sets()[0].times().unwrap()[3].to_string(), seconds);
    }
}

/// The labels of `y` in a whole graph, which must be those of `y` as a file of its own.
#[track_caller]
fn classes(y: Vec<u8>, keys: Value, as_stored: bool) -> Result<String, String> {
    let spelt = |files: &Files, labels: Value| {
        let config = json!({"path": "g.npz", "labels": labels, "as_stored": as_stored});
        let dataset = try_files(files, &config).map_err(|error| error.to_string())?.dataset;
        Ok(format!(
            "{} of {}",
            self::labels(&dataset).join(" "),
            dataset.labels().unwrap().classes()
        ))
    };
    let whole = spelt(&archive(&[("y", y.clone())]), keys.clone());
    let apart = spelt(&[archive(&[]), files([("y.npy", y)])].concat(), at("y.npy", keys));
    assert_eq!(whole.as_ref().ok(), apart.as_ref().ok());
    whole
}

#[test]
fn each_distinct_number_is_a_class_but_for_placeholders() {
    let cases = [
        ([1., 5., 9., 5.], "0:1 1:5 2:9 3:5 of 3"),
        ([0., 1., -100., f64::NAN], "0:0 1:1 2: 3: of 2"),
        ([0., 1., 2., -1.], "0:0 1:1 2:2 3: of 3"),
        ([1., 2., 2., -1.], "0:1 1:2 2:2 3: of 2"),
        ([1., -1., -1., 1.], "0:1 1:-1 2:-1 3:1 of 2"),
    ];
    for (y, expected) in cases {
        assert_eq!(classes(npy("<f4", &[4], &y), json!({}), false).unwrap(), expected);
    }
    let indices = classes(list(&[1., 5., 9., -3.]), json!({}), true);
    assert_eq!(indices.unwrap(), "0:1 1:5 2:9 3: of 10");
}

#[test]
fn a_negative_label_that_may_be_a_class_is_a_question() {
    let y = || list(&[-1., 0., 1., 0.]);
    let options = [r#"--set 'dataset.labels.missing=["-1"]'"#, "--set 'dataset.labels.missing=[]'"];
    assert_says(&classes(y(), json!({}), false).unwrap_err(), &options);
    assert_eq!(classes(y(), json!({"missing": ["-1"]}), false).unwrap(), "0: 1:0 2:1 3:0 of 2");
    assert_eq!(classes(y(), json!({"missing": []}), false).unwrap(), "0:-1 1:0 2:1 3:0 of 3");
    assert_eq!(classes(y(), json!({}), true).unwrap(), "0: 1:0 2:1 3:0 of 2");
    let scale = classes(list(&[-2., -1., 1., 2.]), json!({}), false);
    assert_says(&scale.unwrap_err(), &["-2, -1, 1, 2", "missing"]);
}

#[test]
fn words_for_no_label_are_no_class() {
    for word in ["unknown", "unlabeled", "UNK", "-100", "\\N", "."] {
        let padded = ["cat", word, "dog", "cat"].map(|text| format!("{text:\0<9}")).concat();
        let y = [npy_header("|S9", &[4], false), padded.into()].concat();
        assert_eq!(classes(y.clone(), json!({}), false).unwrap(), "0:cat 1: 2:dog 3:cat of 2");
        assert!(classes(y.clone(), json!({"missing": []}), false).unwrap().ends_with("of 3"));
        assert_notes(&open(&archive(&[("y", y)]), json!({})), &["1 labels", word]);
    }
}

#[test]
fn new_data_takes_the_names_that_it_has_a_use_for() {
    let folder = tempfile::tempdir().unwrap();
    let mut arrays = [unusual("old.npz/", ""), unusual("new.npz/", "")].concat();
    arrays.iter_mut().step_by(3).for_each(|(_, kind)| *kind = list(&[-1., 0., 1., 0.]));
    arrays.extend(unusual("bare.npz/", "").into_iter().skip(1));
    arrays.extend(files([("e.csv", "source,target\n0,1\n")]));
    let names = json!({"edge_index": "links", "x": "feats", "y": "kind"});
    let keys = json!({"path": "old.npz", "arrays": names, "labels": {"missing": []}});
    let earlier = samples::write(folder.path(), &arrays, &keys);
    let [new, bare, table] = ["new.npz", "bare.npz", "e.csv"].map(|name| {
        load(&DatasetConfig::at(folder.path().join(name)).read_like(&earlier), 0).unwrap().dataset
    });
    assert_eq!(labels(&new), ["0:-1", "1:0", "2:1", "3:0"]);
    assert!(bare.labels().is_none() && features(&bare).len() == 8);
    assert_eq!(edges(&table), ["0>1"]);
}

fn published(keys: Value) -> Loaded {
    let folder = env::var("GRAPHFEED_DATA").expect("GRAPHFEED_DATA");
    load(&samples::write(Path::new(&folder), &Vec::new(), &keys), 0).unwrap()
}

#[test]
#[ignore = "needs real data: set GRAPHFEED_DATA"]
fn the_heterophilous_graphs_need_only_their_direction() {
    let known: [(_, _, &[usize], _); 2] = [
        ("minesweeper", [10_000, 39_402, 7], &[8000, 2000], [5000, 2500, 2500]),
        ("chameleon_filtered", [890, 8854, 2325], &[242, 134, 209, 164, 141], [409, 287, 194]),
    ];
    for (name, [nodes, pairs, width], classes, sizes) in known {
        let path = format!("heterophilous/{name}.npz");
        assert!(published(json!({ "path": path })).require_direction().is_err());
        let [first, last] =
            [0, 9].map(|fold| published(json!({"path": path, "undirected": true, "fold": fold})));
        let dataset = first.dataset;
        assert_eq!([dataset.graph().nodes(), dataset.graph().edges()], [nodes, 2 * pairs]);
        assert_eq!(dataset.features().unwrap().width(), width);
        assert_eq!(Vec::from_iter(class_sizes(&dataset).into_values()), classes);
        assert_eq!(splits(&dataset).map(|nodes| nodes.len()), sizes);
        assert_ne!(splits(&dataset), splits(&last.dataset));
    }
}

#[test]
#[ignore = "needs real data: set GRAPHFEED_DATA"]
fn the_split_of_texas_is_one_file() {
    let loaded = published(json!({
        "edges": {"path": "texas-geomgcn/out1_graph_edges.txt", "source": 0, "target": 1},
        "split_file": "texas-geomgcn/texas_split_0.6_0.2_0.npz",
    }));
    assert_eq!(splits(&loaded.dataset).map(|nodes| nodes.len()), [87, 59, 37]);
}
