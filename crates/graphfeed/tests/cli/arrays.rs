//! Arrays that leave a question open, from the question to a prediction.

use std::{fs, path::Path};

use crate::support::Desk;

/// A ring that lists each edge once, with these labels.
fn ring(labels: &[i64; 6]) -> Desk {
    let desk = Desk::new();
    desk.ring("ring", [0.3, 0.1, 0.2, 0.5, 0.9, 0.4]);
    desk.integers("ring/edge_index.npy", &[2, 6], &[0, 1, 2, 3, 4, 5, 1, 2, 3, 4, 5, 0]);
    desk.integers("ring/y.npy", &[6], labels);
    desk
}

const BRIEF: &str = "--set train.out=run --set train.epochs=1 --set model.hidden=4";

#[test]
fn the_answers_that_train_asks_for_serve_predict_too() {
    let desk = ring(&[-1, 0, 1, -1, 0, 1]);
    desk.fails("train ring", "--set 'dataset.labels.missing=[]'");
    let classes = "--set dataset.labels.missing=[]";
    desk.fails(&format!("train ring {classes}"), "dataset.undirected");
    desk.json(&format!("train ring {classes} --set dataset.undirected=true {BRIEF}"));
    desk.json("predict ring --run run --probabilities --out p.csv");
    assert!(desk.text("p.csv").lines().next().unwrap().contains("-1"));
}

#[test]
fn a_run_of_version_1_reads_arrays_as_it_did() {
    let desk = ring(&[1, 5, 9, -1, 5, 9]);
    let saved = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/v1/runs/cluster/run");
    for file in fs::read_dir(saved).unwrap().map(Result::unwrap) {
        desk.write(&format!("run/{}", file.file_name().display()), fs::read(file.path()).unwrap());
    }
    assert_eq!(desk.json("info ring")["classes"], 3);
    assert_eq!(desk.json("info run --set dataset.path=ring")["classes"], 10);

    // Neither the labels nor the direction is a question.
    desk.integers("ring/y.npy", &[6], &[-1, 0, 1, -1, 0, 1]);
    desk.integers("ring/x.npy", &[6, 6], &Vec::from_iter(0..36));
    desk.json("predict ring --run run --out p.csv");
    assert_eq!(desk.text("p.csv").lines().count(), 7);
}
