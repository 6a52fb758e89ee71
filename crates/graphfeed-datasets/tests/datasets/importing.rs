//! From files into a store.

use graphfeed_datasets::{DatasetConfig, import, load, verify};
use graphfeed_graph::store::{FILE_NAME, Precision};
use serde_json::json;

use crate::{
    samples::{self, files, npy, npy_in_order},
    support::*,
};

#[test]
fn a_store_gives_what_its_files_give_for_any_seed() {
    for sample in samples::all() {
        let [data, store] = [(); 2].map(|()| tempfile::tempdir().unwrap());
        let config = samples::write(data.path(), &sample.files, &sample.config);
        import(&config, 0, store.path(), Precision::F16).expect(sample.name);
        let stored = DatasetConfig::at(store.path());
        let [direct, mapped] = [&config, &stored].map(|config| load(config, 7).unwrap());
        assert_eq!(contents(&mapped.dataset), contents(&direct.dataset), "{}", sample.name);
        assert_eq!(mapped.notes, direct.notes);
        assert!(verify(&stored).unwrap() && !verify(&config).unwrap());
        assert_eq!(store.path().read_dir().unwrap().count(), 1);
    }
}

#[test]
fn features_of_many_blocks_are_streamed_in_either_order() {
    let (rows, width) = (70_000, 17);
    let values = Vec::from_iter((0..rows * width).map(|value| value as f64));
    for column_major in [false, true] {
        let arrays = files([
            ("edge_index.npy", npy("<i8", &[2, 1], &[0., 1.])),
            ("x.npy", npy_in_order("<f4", &[rows, width], &values, column_major)),
        ]);
        let [data, store] = [(); 2].map(|()| tempfile::tempdir().unwrap());
        let config = samples::write(data.path(), &arrays, &json!({"path": "."}));
        let loaded = import(&config, 0, store.path(), Precision::F32).unwrap();
        assert!(features(&loaded.dataset).into_iter().map(f64::from).eq(values.iter().copied()));
    }
}

#[test]
fn a_store_remembers_that_its_direction_is_open() {
    let [data, store] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let config = samples::write(data.path(), &files([("e.txt", "1 2")]), &json!({"path": "e.txt"}));
    assert!(import(&config, 0, store.path(), Precision::F32).unwrap().require_direction().is_err());
    let both_ways = DatasetConfig { undirected: Some(true), ..DatasetConfig::at(store.path()) };
    assert_eq!(edges(&load(&both_ways, 0).unwrap().dataset), ["1>2", "2>1"]);
}

#[test]
fn a_failed_import_leaves_nothing() {
    let data = tempfile::tempdir().unwrap();
    let bad = files([("e.txt", "1 2\n3 4\n5\n")]);
    let config = samples::write(data.path(), &bad, &json!({"path": "e.txt"}));
    for folder in [&data.path().join("store"), data.path()] {
        import(&config, 0, folder, Precision::F32).unwrap_err();
        assert!(!data.path().join("store").exists() && !data.path().join(FILE_NAME).exists());
    }
}
