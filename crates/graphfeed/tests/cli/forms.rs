//! Sparse features and bf16.

use std::{process::Command, sync::Arc};

use graphfeed::{
    datasets::{DatasetConfig, load, npy},
    graph::{Table, store},
};
use serde_json::Value;

use crate::support::*;

const NODES: usize = 400;
const WIDTH: usize = 300;
const WORDS: &str = "words --set dataset.undirected=true --set model.hidden=16 --set model.layers=2 --set train.epochs=3";

/// A ring whose nodes each have three words, of which one tells the class. Returns the features.
fn words(desk: &Desk) -> Vec<f32> {
    let class = |node: usize| node / 20 % 4;
    let ends = (0..NODES).chain((0..NODES).map(|node| (node + 1) % NODES));
    desk.integers("words/edge_index.npy", &[2, NODES], &Vec::from_iter(ends.map(|end| end as i64)));
    desk.integers("words/y.npy", &[NODES], &Vec::from_iter((0..NODES).map(|n| class(n) as i64)));
    let (mut x, mut bytes) = (vec![0.0; NODES * WIDTH], Vec::new());
    for (node, row) in x.chunks_mut(WIDTH).enumerate() {
        for word in [class(node) * 5 + node % 5, 20 + node * 7 % 280, 20 + node * 11 % 280] {
            row[word] += 1.0;
        }
    }
    npy::write(&mut bytes, &[NODES, WIDTH], &x).unwrap();
    desk.write("words/x.npy", bytes);
    x
}

fn json_and_log(command: &mut Command) -> (Value, String) {
    let output = command.arg("--json").output().unwrap();
    let log = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success(), "{log}");
    (serde_json::from_slice(&output.stdout).unwrap(), log)
}

fn emulated(desk: &Desk, line: &str) -> Value {
    json_and_log(desk.command(line).env("GRAPHFEED_EMULATE_BF16", "1")).0
}

#[test]
fn an_array_of_mostly_zeros_stays_sparse_through_a_store_and_is_sampled_dense() {
    let desk = Desk::new();
    let x = words(&desk);
    desk.json("import words --set dataset.undirected=true --out store");
    assert!(desk.read("store/dataset.graphfeed").len() < size_of_val(&x[..]) / 10);
    for (source, out) in [(WORDS.into(), "a"), (WORDS.replace("words", "store"), "b")] {
        let options = "--set dataset.normalize=standardize --set train.learning_rate=0.03 --set sampler.batch_size=32 --set sampler.kind=neighbor";
        let (report, log) = json_and_log(
            &mut desk.command(&format!("train {source} {options} --set train.out={out}")),
        );
        assert!(
            log.contains("the features stay sparse") && report["test"].as_f64().unwrap() > 0.8,
            "{report}"
        );
    }
    assert_eq!(desk.read("a/best.bpk"), desk.read("b/best.bpk"));

    desk.json("sample store --set sampler.kind=cluster --batches 1 --out batches");
    let batch = crate::released::arrays(&desk, "batches/batch_00000.npz");
    let rows = batch["node_ids"].iter().flat_map(|&node| &x[node as usize * WIDTH..][..WIDTH]);
    assert!(rows.map(|&value| f64::from(value)).eq(batch["x"].iter().copied()));
}

#[test]
fn a_run_goes_on_from_a_store_that_holds_its_features_dense() {
    let desk = Desk::new();
    words(&desk);
    let sparse =
        load(&DatasetConfig { undirected: Some(true), ..DatasetConfig::at(desk.path("words")) }, 0);
    let dense = Arc::new(Table::new(words(&desk), WIDTH).unwrap());
    let dataset = sparse.unwrap().dataset.with_features(dense).unwrap();
    store::write(&dataset, &desk.path("store"), Default::default(), Default::default()).unwrap();
    let options = "--set dataset.normalize=standardize --set train.out=run";
    desk.json(&format!("train {WORDS} {options} --set train.epochs=1"));
    let resume = format!("train {} {options} --resume", WORDS.replace("words", "store"));
    let (report, log) = json_and_log(&mut desk.command(&resume));
    assert!(
        report["epochs"] == 3 && log.contains("resuming in epoch 2") && !log.contains("sparse"),
        "{log}"
    );
}

#[test]
fn bf16_runs_repeat_and_resume_exactly_and_stay_near_f32() {
    let desk = Desk::new();
    words(&desk);
    let jobs = [
        "job.toml --set sampler.kind=cluster",
        "job.toml --set sampler.kind=neighbor --set model.kind=gat",
        "job.toml --set sampler.kind=neighbor --set train.task=link --set sampler.fanouts=[3,3]",
        WORDS,
    ];
    for (index, job) in jobs.into_iter().enumerate() {
        let train = |name: &str, options: &str| {
            emulated(&desk, &format!("train {job} {options} --set train.out={name}{index}"));
            (desk.read(&format!("{name}{index}/best.bpk")), desk.losses(&format!("{name}{index}")))
        };
        let (single, half) = (train("single", ""), train("half", "--set train.precision=bf16"));
        assert!(single.0 != half.0 && (single.1[2] / half.1[2] - 1.0).abs() < 0.02, "{job}");
        train("resumed", "--set train.precision=bf16 --set train.epochs=1 --set loader.workers=0");
        assert!(train("resumed", "--set train.precision=bf16 --resume") == half, "{job}");
    }
    desk.fails(
        "train job.toml --set sampler.kind=cluster --set train.out=half0 --resume",
        "`train.precision` was",
    );
}

#[test]
fn a_budget_changes_no_weight_in_bf16() {
    let desk = Desk::new();
    let job = "train job.toml --set train.precision=bf16 --set train.epochs=1";
    emulated(&desk, &format!("{job} --set train.out=a"));
    emulated(&desk, &format!("{job} --set train.out=b --set loader.memory_mib=1"));
    assert_eq!(desk.read("a/best.bpk"), desk.read("b/best.bpk"));
}

#[test]
fn a_processor_without_bf16_says_so_and_trains_in_f32() {
    let (desk, is_native) = (Desk::new(), graphfeed::loader::Precision::Bf16.is_native());
    let mut command = desk.command("train job.toml --set train.precision=bf16");
    let (report, log) = json_and_log(command.env_remove("GRAPHFEED_EMULATE_BF16"));
    assert_eq!(report["precision"], if is_native { "bf16" } else { "f32" });
    assert_eq!(log.contains("neither AMX nor AVX-512 BF16, so training is in f32"), !is_native);
}

#[test]
#[ignore = "needs real data: set GRAPHFEED_DATA"]
fn facebook_pages_train_in_little_memory() {
    let (desk, data) = (Desk::new(), std::env::var("GRAPHFEED_DATA").unwrap());
    for (kind, most) in [("cluster", 400.0), ("neighbor", 470.0)] {
        let job = format!(
            "{data}/facebook-musae --set dataset.undirected=true --set sampler.kind={kind}"
        );
        // The window of batches, and so the memory, grows with the workers.
        let report = desk.json(&format!(
            "train {job} --set train.epochs=1 --set loader.workers=2 --set train.out={kind}"
        ));
        assert!(report["peak_rss_mib"].as_f64().is_none_or(|mib| mib < most), "{report}");
    }
}
