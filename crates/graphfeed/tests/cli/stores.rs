//! Stores that are damaged, and imports onto earlier stores.

use std::{
    fs::{self, File, Permissions},
    os::unix::fs::{FileExt, MetadataExt, PermissionsExt},
};

use graphfeed::graph::{
    Dataset, Edges, GraphBuilder, INPUT_FEATURE, Table,
    store::{self, Precision},
};

use crate::support::Desk;

const FILE: &str = "store/dataset.graphfeed";
const DAMAGED: &str = "store/dataset.graphfeed: the store is damaged";

/// Flips a bit in the middle, which is among the features, and hides the change as well as a user can.
fn flip(desk: &Desk) {
    fs::set_permissions(desk.path(FILE), Permissions::from_mode(0o644)).unwrap();
    let file = File::options().read(true).write(true).open(desk.path(FILE)).unwrap();
    let (before, mut byte) = (file.metadata().unwrap(), [0]);
    file.read_exact_at(&mut byte, before.len() / 2).unwrap();
    file.write_all_at(&[byte[0] ^ 1], before.len() / 2).unwrap();
    file.set_modified(before.modified().unwrap()).unwrap();
    file.set_permissions(Permissions::from_mode(0o444)).unwrap();
}

#[test]
fn every_command_refuses_a_flipped_feature_and_importing_again_mends_it() {
    let desk = Desk::new();
    let import = "import job.toml --set dataset.generate.features=100 --out store";
    desk.json(import);
    desk.json("train store --set train.out=run --set train.epochs=1");
    flip(&desk);
    for command in [
        "info store",
        "import store --out copy",
        "train store",
        "train store --set loader.memory_mib=200",
        "train run --resume",
        "predict --run run --out a.csv",
        "sample store --out batches",
        "profile store",
        "partition store --out a.npy",
        "walk store",
    ] {
        desk.fails(command, DAMAGED);
    }
    desk.json(import);
    desk.json("predict --run run --out a.csv");
}

#[test]
fn large_features_are_read_once_for_each_change_of_the_file() {
    let desk = Desk::new();
    let features = Table::new(vec![1f32; 5000 * 1000], 1000).unwrap();
    let graph = GraphBuilder::plain(5000, Edges::from_pairs([(0, 1)])).unwrap();
    let graph = graph.node_feature(GraphBuilder::PLAIN_NODES, INPUT_FEATURE, features).unwrap();
    let dataset = Dataset::new(graph.build());
    store::write(&dataset, &desk.path("store"), Precision::F32, Default::default()).unwrap();
    // Each check that passes writes the receipt anew.
    let receipt = || {
        let receipt = fs::read_dir(desk.path("cache/checked")).unwrap().next()?.unwrap();
        Some(receipt.metadata().unwrap().modified().unwrap())
    };
    desk.json("info store");
    let first = receipt().unwrap();
    desk.json("info store");
    assert_eq!(receipt(), Some(first));
    desk.json("info store --verify");
    assert!(receipt().unwrap() > first);

    flip(&desk);
    desk.fails("info store", DAMAGED);
    desk.fails("sample store --out batches --set loader.memory_mib=200", DAMAGED);
    assert_eq!(receipt(), None);

    // Without a cache, each opening checks.
    fs::remove_dir_all(desk.path("cache")).unwrap();
    desk.write("cache", "no folder");
    desk.fails("info store", DAMAGED);
    flip(&desk);
    desk.json("info store");
}

#[test]
fn a_store_of_other_data_is_replaced_only_with_overwrite() {
    let desk = Desk::new();
    desk.json("import job.toml --out store");
    fs::set_permissions(desk.path(FILE), Permissions::from_mode(0o400)).unwrap();
    desk.json("import job.toml --out store");
    let before = desk.read(FILE);
    for other in ["--set seed=1", "--set dataset.generate.signal=1", "--precision f16"] {
        desk.fails(&format!("import job.toml --out store {other}"), "`--overwrite`");
        assert!(desk.read(FILE) == before, "{other}");
        assert_eq!(fs::read_dir(desk.path("store")).unwrap().count(), 1);
    }
    desk.write("store/.partial-graphfeed-a1B2c3", "left by a killed import");
    desk.json("import job.toml --out store --set dataset.generate.nodes=50 --overwrite");
    assert_eq!(desk.json("info store")["nodes"], 50);
    assert_eq!(desk.path(FILE).metadata().unwrap().mode() & 0o777, 0o400);
    assert_eq!(fs::read_dir(desk.path("store")).unwrap().count(), 1);
}
