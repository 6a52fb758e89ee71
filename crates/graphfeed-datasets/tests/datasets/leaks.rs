//! Features that repeat the labels, and honest ones that only tell much about them.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use graphfeed_datasets::{DatasetConfig, Generator, Loaded, import, load, load_unchecked};
use graphfeed_graph::{
    Dataset, Edges, Features, GraphBuilder, Labels, Result, Table,
    random::{self, Rng},
    store::{self, Metadata, Precision},
};
use ndarray::Array2;
use rand::RngExt;
use serde_json::{Value, json};

use crate::{
    samples::{self, Files, files, list, npy},
    support::*,
};

fn classes(shares: &[f64], nodes: usize, rng: &mut Rng) -> Vec<u32> {
    let mut draw = || {
        let mut left = rng.random::<f64>();
        let fits = |share: &f64| {
            left -= share;
            left < 0.0
        };
        shares.iter().position(fits).unwrap_or(0) as u32
    };
    (0..nodes).map(|_| draw()).collect()
}

fn dataset(rows: &[Vec<f32>], labels: Labels) -> Dataset {
    let graph = GraphBuilder::plain(rows.len(), Edges::from_pairs([(0, 1)])).unwrap().build();
    let table = Arc::new(Table::new(rows.concat(), rows[0].len()).unwrap());
    Dataset::new(graph).with_features(table).unwrap().with_labels(labels).unwrap()
}

/// The columns that a refusal names.
fn named(dataset: Dataset) -> Option<String> {
    let loaded = Loaded::from_memory(dataset, &DatasetConfig::default()).unwrap();
    let message = loaded.refusal(true).unwrap()?.to_string();
    Some(message.split(['[', ']']).nth(1).unwrap().into())
}

/// Column 0 is noise, and `row` gives the others from a node's class. Five seeds agree.
#[track_caller]
fn verdict(shares: &[f64], row: impl Fn(u32, &mut Rng) -> Vec<f32>) -> Option<String> {
    let mut verdicts = Vec::from_iter((0..5).map(|seed| {
        let rng = &mut random::stream(seed, "test", &[]);
        let labels = classes(shares, 2000, rng);
        let rows = labels.iter().map(|&class| [vec![rng.random()], row(class, rng)].concat());
        named(dataset(&Vec::from_iter(rows), Labels::single(labels).unwrap()))
    }));
    verdicts.dedup();
    assert_eq!(verdicts.len(), 1, "{shares:?}: {verdicts:?}");
    verdicts.remove(0)
}

/// Another of `count` classes with the chance `share`.
fn changed(class: u32, count: usize, share: f64, rng: &mut Rng) -> u32 {
    let count = count as u32;
    if rng.random_bool(share) { (class + rng.random_range(1..count)) % count } else { class }
}

fn flags(class: u32, among: std::ops::Range<u32>) -> Vec<f32> {
    among.map(|other| f32::from(other == class)).collect()
}

#[test]
fn scaled_flags_and_the_exact_copy_of_a_tiny_class_are_refused() {
    let scaled = |class, rng: &mut Rng| {
        let scale = rng.random_range(0.1..1.0);
        flags(class, 0..3).into_iter().map(|flag| flag * scale).collect()
    };
    assert_eq!(verdict(&[0.6, 0.3, 0.1], scaled).unwrap(), "1, 2, 3");
    let labels = Vec::from_iter((0..600).map(|node| u32::from(node % 100 == 0)));
    let rows = labels.iter().enumerate().map(|(node, &class)| vec![node as f32, class as f32]);
    assert_eq!(
        named(dataset(&Vec::from_iter(rows), Labels::single(labels).unwrap())).unwrap(),
        "1"
    );
}

#[test]
fn copies_and_flags_are_refused_though_a_few_values_differ() {
    for shares in [&[0.5, 0.5][..], &[0.96, 0.04], &[0.6, 0.3, 0.1], &[0.025; 40]] {
        for share in [0.0, 0.01] {
            let code = |class, rng: &mut Rng| 7.5 - changed(class, shares.len(), share, rng) as f32;
            assert_eq!(verdict(shares, |class, rng| vec![code(class, rng)]).unwrap(), "1");
        }
    }
    let four = [0.4, 0.3, 0.2, 0.1];
    let blurred = |class, rng: &mut Rng| flags(changed(class, 4, 0.01, rng), 0..4);
    assert_eq!(verdict(&four, blurred).unwrap(), "1, 2, 3, 4");
    // With one flag left out, its class is the rest.
    assert_eq!(verdict(&four, |class, _| flags(class, 1..4)).unwrap(), "1, 2, 3");
    assert_eq!(verdict(&four, |class, _| flags(class, 0..3)).unwrap(), "1, 2, 3");
    let twice = |class, _: &mut Rng| vec![class as f32, 0.0, -(class as f32)];
    assert_eq!(verdict(&four, twice).unwrap(), "1, 3");
}

#[test]
fn strong_features_and_rare_classes_are_honest() {
    for shares in [&[0.5, 0.5][..], &[0.97, 0.03], &[0.995, 0.005], &[0.2; 5]] {
        let count = shares.len();
        let honest = |class, rng: &mut Rng| {
            vec![
                class as f32 + rng.random::<f32>() / 2.0,
                changed(class, count, 0.08, rng) as f32,
                // Each class has several codes, as it has several communities.
                (class * 3 + rng.random_range(0..3)) as f32,
                0.0,
                f32::from(rng.random_bool(0.01)),
            ]
        };
        assert_eq!(verdict(shares, honest), None);
    }
    for shares in [&[0.97, 0.02, 0.01][..], &[0.5, 0.3, 0.2]] {
        assert_eq!(verdict(shares, |class, _| flags(class, 1..2)), None);
    }
    // Only those with a loan can default, and a test finds most of the ill.
    let loan = |class, rng: &mut Rng| vec![f32::from(class == 1 || rng.random_bool(0.025))];
    let test = |class, rng: &mut Rng| vec![f32::from(class == 1 && rng.random_bool(0.8))];
    assert_eq!([verdict(&[0.98, 0.02], loan), verdict(&[0.96, 0.04], test)], [None, None]);
}

#[test]
fn several_labels_a_node_are_repeated_by_their_flags() {
    let rng = &mut random::stream(0, "test", &[]);
    let labels = Array2::from_shape_fn((1000, 3), |_| f32::from(rng.random_bool(0.3)));
    for (share, expected) in [(0.0, true), (0.01, true), (0.1, false)] {
        let mut blur = |flag: &f32| changed(*flag as u32, 2, share, rng) as f32;
        let rows = labels.rows().into_iter().map(|row| row.iter().map(&mut blur).collect());
        let found = named(dataset(&Vec::from_iter(rows), Labels::multi(labels.view()).unwrap()));
        assert_eq!(found.as_deref(), expected.then_some("0, 1, 2"));
    }
}

#[test]
fn generated_graphs_are_honest_at_any_signal() {
    for (multi_label, signal) in [(false, 1.5), (false, 1e6), (true, 1e6)] {
        let exact = Generator { nodes: 500, classes: 2, label_noise: 0.0, ..Generator::default() };
        assert_eq!(named(Generator { multi_label, signal, ..exact }.generate(0).unwrap()), None);
    }
}

#[test]
fn honest_data_of_any_size_costs_few_rows() {
    #[derive(Debug)]
    struct Counted(AtomicUsize);
    impl Features for Counted {
        fn rows(&self) -> usize {
            300_000
        }

        fn width(&self) -> usize {
            1000
        }

        fn gather(&self, rows: &[u32], out: &mut [f32]) -> Result<()> {
            self.0.fetch_add(rows.len(), Ordering::Relaxed);
            out.fill(0.5);
            rows.iter()
                .zip(out.chunks_mut(1000))
                .for_each(|(row, out)| out[*row as usize % 997] = 1.0);
            Ok(())
        }
    }
    let counted = Arc::new(Counted(0.into()));
    let graph = GraphBuilder::plain(300_000, Edges::from_pairs([(0, 1)])).unwrap().build();
    let labels = Labels::single((0..300_000).map(|node| node % 10)).unwrap();
    let dataset = Dataset::new(graph).with_features(counted.clone()).unwrap();
    assert_eq!(named(dataset.with_labels(labels).unwrap()), None);
    // Five more rows show that the features are dense.
    assert_eq!(counted.0.load(Ordering::Relaxed), 96 + 5);
}

/// 90 nodes of three classes. Their features are the node's number, its class, and a 5.
fn in_every_layout() -> Files {
    let x = Vec::from_iter((0..90).flat_map(|node| [node, node % 3, 5].map(f64::from)));
    let y = list(&Vec::from_iter((0..90).map(|node| f64::from(node % 3))));
    let (x, edges) = (npy("<f4", &[90, 3], &x), npy("<i8", &[2, 1], &[0., 1.]));
    let rows = String::from_iter((0..90).map(|node| format!("{node},{node}.0,{},5\n", node % 3)));
    files([
        ("g.npz/edge_index", edges.clone()),
        ("g.npz/x", x.clone()),
        ("g.npz/y", y.clone()),
        ("arrays/edge_index.npy", edges),
        ("arrays/x.npy", x),
        ("arrays/y.npy", y),
        ("e.csv", "0,1\n".into()),
        ("headed.csv", format!("id,age,code,size\n{rows}").into()),
        ("bare.csv", rows.into()),
    ])
}

fn with_key(config: &Value, key: &str, columns: Value) -> Value {
    let mut config = config.clone();
    config["features"][key] = columns;
    config
}

#[test]
fn the_named_columns_can_be_skipped_or_allowed_in_arrays_and_tables() {
    let plain =
        |path| json!({"edges": "e.csv", "features": {"path": path}, "labels": "arrays/y.npy"});
    let typed = json!({
        "edges": {"path": "e.csv", "source_type": "shop", "target_type": "user"},
        "features": {"path": "headed.csv", "node_type": "user"},
        "labels": {"path": "arrays/y.npy", "node_type": "user"},
    });
    let all = in_every_layout();
    for (config, column) in [
        (json!({"path": "g.npz"}), json!([1])),
        (json!({"path": "arrays"}), json!([1])),
        (plain("arrays/x.npy"), json!([1])),
        (plain("headed.csv"), json!(["code"])),
        (plain("bare.csv"), json!([2])),
        (typed, json!(["code"])),
    ] {
        let error = try_files(&all, &config).unwrap_err().to_string();
        let keys = ["`dataset.features.skip`", "`dataset.features.allow`"];
        assert_says(&error, &[&column.to_string(), keys[0], keys[1]]);
        let node_4 = |key: &str, columns: &Value| -> Result<Vec<f32>> {
            let dataset = try_files(&all, &with_key(&config, key, columns.clone()))?.dataset;
            Ok(features(&dataset)
                .chunks(dataset.features().unwrap().width())
                .nth(4)
                .unwrap()
                .to_vec())
        };
        assert_eq!(node_4("skip", &column).unwrap(), [4., 5.]);
        assert_eq!(node_4("allow", &column).unwrap(), [4., 1., 5.]);
        assert_eq!(node_4("allow", &json!([-2])).unwrap(), [4., 1., 5.]);
        assert_eq!(node_4("columns", &column).unwrap(), [1.]);
        for key in ["skip", "allow"] {
            assert_says(
                &node_4(key, &json!([-1])).unwrap_err().to_string(),
                &[&column.to_string()],
            );
        }
        assert_says(&node_4("skip", &json!([7])).unwrap_err().to_string(), &["column 7"]);
    }
    // Skipping a column does not renumber the others.
    let config = with_key(&json!({"path": "g.npz"}), "skip", json!([0]));
    assert_says(&try_files(&all, &config).unwrap_err().to_string(), &["[1]"]);
}

#[test]
fn a_store_always_opens_and_remembers_what_was_allowed() {
    let folder = tempfile::tempdir().unwrap();
    let [allowed, unchecked] = ["allowed", "unchecked"].map(|name| folder.path().join(name));
    let keys =
        json!({"edges": "e.csv", "features": {"path": "headed.csv"}, "labels": "arrays/y.npy"});
    let config = samples::write(folder.path(), &in_every_layout(), &keys);
    assert_says(&import(&config, 0, &allowed, Precision::F32).unwrap_err().to_string(), &["code"]);
    let allowing =
        samples::write(folder.path(), &Vec::new(), &with_key(&keys, "allow", json!(["code"])));
    assert!(
        import(&allowing, 0, &allowed, Precision::F32).unwrap().refusal(true).unwrap().is_none()
    );

    // As version 1 wrote it.
    let record = json!({"feature_names": ["age", "code", "size"]}).to_string();
    let dataset = load_unchecked(&config, 0, None).unwrap().dataset;
    let metadata = Metadata::from([("import".into(), record)]);
    store::write(&dataset, &unchecked, Precision::F32, metadata).unwrap();
    let loaded = load(&DatasetConfig::at(&unchecked), 0).unwrap();
    assert_says(&loaded.refusal(true).unwrap().unwrap().to_string(), &["[\"code\"]"]);
    assert!(loaded.refusal(false).unwrap().is_none() && loaded.number_tables.len() == 1);
    let skipping = with_key(&json!({"path": "unchecked"}), "skip", json!(["code"]));
    let loaded = load(&samples::write(folder.path(), &Vec::new(), &skipping), 0).unwrap();
    assert!(loaded.refusal(true).unwrap().is_none());
    assert_eq!(loaded.feature_names, ["age", "size"]);
}
