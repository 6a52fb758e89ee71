//! Labels that are numbers to predict.

use graphfeed_datasets::{DatasetConfig, Loaded, Result, import, load};
use graphfeed_graph::{NodeId, store::Precision};
use serde_json::{Value, json};

use crate::{
    samples::{self, Files, files, npy},
    support::*,
};

const EDGES: (&str, &str) = ("edges.csv", "0,1\n1,2\n2,3\n");

fn try_numbers(mut labels: Files, keys: Value) -> Result<Loaded> {
    labels.extend(files([EDGES]));
    try_for(|keys| keys.regression = true, &labels, &json!({"path": ".", "labels": keys}))
}

fn try_table(text: &str, keys: Value) -> Result<Loaded> {
    try_numbers(files([("labels.csv", text)]), keys)
}

#[test]
fn tables_arrays_and_json_give_the_same_targets() {
    let values = [1.5, -2., f64::NAN, 1200., f64::NAN, f64::NAN, 0., 4.];
    for (labels, keys) in [
        (
            files([("labels.csv", "id,a,b\n3,0,4\n0,1.5,-2\n1,NA,1.2e3\n")]),
            json!({"columns": ["a", "b"]}),
        ),
        (
            files([("labels.csv", "id;a;b\n0;1,5;-2\n1;n.d.;1.200,0\n2;;-7\n3;0;4\n")]),
            json!({"columns": ["a", "b"], "missing": ["n.d.", "-7.0"]}),
        ),
        (files([("y.npy", npy("<f8", &[4, 2], &values))]), json!({})),
        (files([("y.json", "[[1.5, -2], [null, 1200], null, [0, 4]]")]), json!({})),
    ] {
        let dataset = try_numbers(labels, keys).unwrap().dataset;
        assert_eq!(numbers(&dataset), values.map(|value| value.to_string()));
        assert_eq!(dataset.labelled((0..4).map(NodeId)), [0, 1, 3].map(NodeId));
        assert_eq!(splits(&dataset).concat().len(), 3);
    }
}

#[test]
fn what_is_no_number_or_may_be_none_is_refused() {
    for (text, keys, cause) in [
        ("id,y\n0,1.5\n1,high\n", json!({}), "line 3"),
        ("id,y\n0,1.5\n0,2.5\n", json!({}), "an earlier row"),
        ("id,y\n0,1.5\n1,1e300\n", json!({}), "not finite"),
        ("id,y\n0,NA\n1,\n", json!({}), "no labels"),
        ("id,y\n0,-3.5\n1,-999\n2,20\n", json!({}), r#"missing=["-999"]"#),
        ("id,y\n0,3\n1,0\n", json!({"transform": "log"}), "node `1` has the target 0"),
        ("id,y\n0,3\n1,-2\n", json!({"transform": "log1p"}), "no logarithm"),
    ] {
        assert_says(&try_table(text, keys).expect_err(text).to_string(), &[cause]);
    }
    let near = try_table("id,y\n0,-1\n1,-0.8\n2,1\n", json!({})).unwrap();
    assert_eq!(numbers(&near.dataset), ["-1", "-0.8", "1", "NaN"]);
    for (text, keys) in
        [("id,y\n0,1.5\n1,2\n", json!({})), ("id,y\n0,1\n1,2\n", json!({"transform": "log"}))]
    {
        let question =
            refusal(&[EDGES, ("labels.csv", text)], json!({"path": ".", "labels": keys}));
        assert_says(&question, &["`--set train.task=regression`"]);
    }
}

#[test]
fn a_store_keeps_the_targets_as_read_and_remembers_their_transform() {
    let (folder, store) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let texts = files([EDGES, ("labels.csv", "id,y\n0,1\n1,10\n3,0.5\n")]);
    let config = samples::write(
        folder.path(),
        &texts,
        &json!({"path": ".", "labels": {"transform": "log"}}),
    );
    let imported =
        import(&DatasetConfig { regression: true, ..config }, 0, store.path(), Precision::F16);
    let own = [1.0, 10.0, f64::NAN, 0.5];
    assert_eq!(numbers(&imported.unwrap().dataset), own.map(|y| y.ln().to_string()));
    let keys = json!({"path": ".", "labels": {"transform": "none"}});
    let plain = load(&samples::write(store.path(), &Vec::new(), &keys), 0).unwrap();
    assert_eq!(numbers(&plain.dataset), own.map(|y| y.to_string()));
}

#[test]
fn a_feature_that_is_the_target_in_other_units_is_refused() {
    let mut table = String::from("id,cents,rank,last_year,rare,price\n");
    for id in 0..200 {
        let (price, noise) = (f64::from(id * 37 % 200 + 1), f64::from(id * id % 7) - 3.0);
        let rare = u8::from(price == 200.0);
        table +=
            &format!("{id},{},{},{},{rare},{price}\n", 100.0 * price, -price.ln(), price + noise);
    }
    let texts = files([EDGES, ("t.csv", &table)]);
    let mut config = json!({"edges": "edges.csv", "features": "t.csv", "labels": {"path": "t.csv", "column": "price"}});
    let error = try_for(|keys| keys.regression = true, &texts, &config).unwrap_err().to_string();
    assert_says(&error, &[r#"["cents", "rank"] repeat the labels"#]);
    config["features"] = json!({"path": "t.csv", "skip": ["cents"], "allow": ["rank"]});
    let loaded = try_for(|keys| keys.regression = true, &texts, &config).unwrap();
    assert_eq!(loaded.feature_names, ["rank", "last_year", "rare"]);
}
