//! From users' files to a store, a model and predictions.

use std::{env, fs, path::PathBuf};

use graphfeed::train::Config;

use crate::support::Desk;

fn configs() -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../../configs")
}

/// Two rings of 20 nodes, each of one class, with names that a spreadsheet would run.
fn rings(desk: &Desk) {
    let (mut edges, mut labels) = (String::from("from;to\r\n"), String::from("id,label\n"));
    for (ring, class) in [("a", "=cats"), ("@b", "\"dogs, big\"")] {
        for node in 0..20 {
            edges += &format!("{ring}{node};{ring}{}\r\n", (node + 1) % 20);
            labels += &format!("{ring}{node},{class}\n");
        }
    }
    desk.write("rings/edges.csv", edges);
    desk.write("rings/labels.csv", labels);
}

#[test]
fn a_one_way_list_must_say_what_it_means() {
    let desk = Desk::new();
    rings(&desk);
    assert_eq!(desk.json("import rings --out store")["symmetric"], false);
    for line in ["train rings", "walk rings", "train store", "walk store"] {
        desk.fails(line, "set `dataset.undirected`");
    }
    assert!(!desk.path("runs").exists());
    assert_eq!(desk.json("walk store --set dataset.undirected=false")["walks"], 40);
}

#[test]
fn a_graph_without_features_trains_and_is_answered_in_its_own_names() {
    let desk = Desk::new();
    rings(&desk);
    let settings = "--set dataset.undirected=true --set dataset.split=[1,0,0] --set train.out=run";
    desk.json(&format!("train rings {settings} --set model.hidden=16 --set train.epochs=30"));
    desk.json("predict --run run --out classes.csv");
    let text = desk.text("classes.csv");
    assert!(text.starts_with("id,prediction\n'@b0,\"dogs, big\"\n"), "{text}");
    assert!(text.ends_with("a9,'=cats\n") && text.lines().count() == 41, "{text}");

    desk.json("predict rings/edges.csv --run run --out unlabelled.csv");
    assert_eq!(desk.text("unlabelled.csv"), text);
    desk.json("predict --run run --out shares.csv --probabilities");
    assert!(desk.text("shares.csv").starts_with("id,'=cats,\"dogs, big\"\n"));
}

#[test]
fn features_are_found_by_their_headings() {
    let desk = Desk::new();
    desk.write("then/labels.csv", "id,label\n1,a\n2,b\n");
    desk.write("now/labels.csv", "id,label\n1,\n2,\n");
    desk.write("then/features.csv", "id,age,size\n1,3,9\n2,5,6\n");
    desk.write("now/features.csv", "id,size,age\n1,9,3\n2,6,5\n");
    for folder in ["then", "now"] {
        desk.write(&format!("{folder}/edges.csv"), "1,2\n2,1\n");
    }
    desk.json("train then --set train.out=run --set train.epochs=1 --set dataset.split=[1,0,0]");
    for folder in ["then", "now"] {
        desk.json(&format!("predict {folder} --run run --probabilities --out {folder}.csv"));
    }
    assert_eq!(desk.text("now.csv"), desk.text("then.csv"));
    for (table, cause) in [
        ("id,mass,age\n1,9,3\n2,6,5\n", "`mass` where the run had `age`"),
        ("id,age\n1,3\n2,5\n", "lacks the run's feature columns [\"size\"]"),
        ("id,age,size,mass\n1,3,9,1\n2,5,6,2\n", "the others [\"mass\"]"),
    ] {
        desk.write("now/features.csv", table);
        desk.fails("predict now --run run --out p.csv", cause);
    }
}

#[test]
fn a_store_is_checked_when_it_opens() {
    let desk = Desk::new();
    let imported = desk.json("import job.toml --out store --precision bf16");
    assert_eq!(imported["feature_dim"], 12);
    assert_eq!(imported["edges"], desk.json("info job.toml")["edges"]);
    desk.json("info store --verify");
    desk.fails("info job.toml --verify", "checks a store");
    desk.fails("import job.toml --out other --precision f8", "f32, f16, bf16");

    let mut bytes = desk.read("store/dataset.graphfeed");
    // The features, of 14,400 bytes, are followed by 2,400 of labels and a short manifest.
    let in_features = bytes.len() - 10_000;
    bytes[in_features] ^= 1;
    desk.write("changed/dataset.graphfeed", &bytes);
    desk.fails("info changed", "feature `x` do not match their checksum");
    desk.write("short/dataset.graphfeed", &bytes[..in_features]);
    desk.fails("info short", "cut short");
}

#[test]
fn every_shipped_config_is_valid() {
    for file in fs::read_dir(configs()).unwrap() {
        Config::read(file.unwrap().path(), &[""; 0]).unwrap();
    }
}

#[test]
fn the_products_model_has_the_published_size() {
    let desk = Desk::new();
    let config = fs::read_to_string(configs().join("ogbn-products.toml")).unwrap();
    let (before, after) = config.split_once("name = \"ogbn-products\"").unwrap();
    let alike = "generate = { nodes = 500, features = 100, classes = 47 }";
    desk.write("products.toml", [before, alike, after].concat());
    let report = desk.json("train products.toml --set partition.parts=32 --set train.epochs=1");
    assert_eq!(report["parameters"], 206_895);
}

#[test]
#[ignore = "needs real data: set GRAPHFEED_DATA"]
fn facebook_pages_train_from_their_published_files() {
    let desk = Desk::new();
    let data = PathBuf::from(env::var("GRAPHFEED_DATA").unwrap()).join("facebook-musae");
    for name in ["facebook_edges.csv", "facebook_target.csv", "facebook.json"] {
        desk.write(&format!("data/facebook/{name}"), fs::read(data.join(name)).unwrap());
    }
    desk.write("configs/job.toml", fs::read(configs().join("facebook.toml")).unwrap());
    let report = desk.json("train configs/job.toml --set train.out=run --set train.epochs=7");
    assert!(report["test"].as_f64().unwrap() >= 0.93, "{report}");

    desk.json("predict --run run --out pages.csv");
    let (found, truth) = (desk.text("pages.csv"), desk.text("data/facebook/facebook_target.csv"));
    let ends = |line: &str| {
        [line.split(',').next(), line.rsplit(',').next()].map(|cell| cell.unwrap().to_string())
    };
    let right = found.lines().zip(truth.lines()).filter(|(one, other)| ends(one) == ends(other));
    assert!(right.count() > 22_470 * 93 / 100);
}
