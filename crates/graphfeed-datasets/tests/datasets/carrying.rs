//! New data, read with the keys of earlier data.

use graphfeed_datasets::{DatasetConfig, Result, import, load};
use graphfeed_graph::{Dataset, store::Precision};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{
    samples::{self, Files, files, npy},
    support::*,
};

struct Desk(TempDir);

impl Desk {
    fn with(files: &Files) -> Self {
        let desk = Self(tempfile::tempdir().unwrap());
        samples::write(desk.0.path(), files, &json!({}));
        desk
    }

    fn config(&self, keys: &Value) -> DatasetConfig {
        samples::write(self.0.path(), &Vec::new(), keys)
    }

    fn read_like(&self, new: Value, earlier: &Value) -> Result<Dataset> {
        Ok(load(&self.config(&new).read_like(&self.config(earlier)), 0)?.dataset)
    }
}

/// None of these files exists: the earlier data is never read.
fn earlier() -> Value {
    json!({
        "edges": {"path": "old/follows.csv", "source": "b", "target": "a", "weight": "w"},
        "features": {"path": "old/users.csv", "id": "user", "skip": ["name"]},
        "labels": {"path": "old/users.csv", "id": "user", "column": "plan"},
    })
}

const EDGES: &str = "a,b,w\n1,2,3\n";
const USERS: &str = "name,age,user,plan\nAnn,30,1,free\nBob,40,2,paid\n";

#[test]
fn a_folder_a_file_and_a_config_are_read_with_the_earlier_keys() {
    let desk = Desk::with(&files([
        ("same/follows.csv", EDGES),
        ("same/users.csv", USERS),
        ("roles/edges.csv", EDGES),
        ("roles/features.csv", USERS),
        ("unlabelled/follows.csv", EDGES),
        ("unlabelled/users.csv", "age,user\n30,1\n40,2\n"),
        ("blank/follows.csv", EDGES),
        ("blank/users.csv", "name,age,user,plan\nAnn,30,1,\nBob,40,2,\n"),
        ("alone/tuesday.csv", EDGES),
    ]));
    for (new, x, is_labelled) in [
        (json!({"path": "same"}), &[30., 40.][..], true),
        (json!({"path": "roles"}), &[30., 40.], false),
        (json!({"path": "unlabelled"}), &[30., 40.], false),
        (json!({"path": "blank"}), &[30., 40.], false),
        (json!({"path": "alone"}), &[], false),
        (json!({"path": "alone/tuesday.csv"}), &[], false),
        (json!({"edges": "alone/tuesday.csv", "features": "same/users.csv"}), &[30., 40.], false),
    ] {
        let dataset =
            desk.read_like(new.clone(), &earlier()).unwrap_or_else(|e| panic!("{new}: {e}"));
        assert_eq!(edges(&dataset), ["2>1*3"], "{new}");
        assert_eq!(
            (&features(&dataset)[..], dataset.labels().is_some()),
            (x, is_labelled),
            "{new}"
        );
    }
    let own = json!({
        "edges": {"path": "same/follows.csv", "source": "a", "target": "b"},
        "features": {"path": "same/users.csv", "columns": ["age", "age"]},
    });
    let dataset = desk.read_like(own, &earlier()).unwrap();
    assert_eq!(
        (edges(&dataset), features(&dataset)),
        (vec!["1>2*3".into()], vec![30., 30., 40., 40.])
    );
}

#[test]
fn each_relation_gets_the_keys_of_its_own_file() {
    let earlier = json!({"edges": [
        {"path": "old/buys.csv", "source": 1, "target": 0, "source_type": "u", "target_type": "i"},
        {"path": "old/knows.csv", "weight": 2, "source_type": "u", "target_type": "u"},
    ]});
    let texts =
        [("new/buys.csv", "1,2\n"), ("new/knows.csv", "3,4,5\n"), ("part/buys.csv", "1,2\n")];
    let desk = Desk::with(&files(texts));
    for new in [json!({"path": "new"}), json!({"edges": ["new/knows.csv", "new/buys.csv"]})] {
        assert_eq!(edges(&desk.read_like(new, &earlier).unwrap()), ["2>1", "3>4*5"]);
    }
    let error = desk.read_like(json!({"path": "part"}), &earlier).unwrap_err();
    assert_says(&error.to_string(), &["knows.csv"]);
}

#[test]
fn whole_graphs_and_stores_take_only_the_keys_that_suit_them() {
    let (pair, x) = (npy("<i8", &[2, 1], &[1., 0.]), npy("<f4", &[2, 2], &[1., 2., 3., 4.]));
    let desk = Desk::with(&files([("g.npz/edge_index", pair), ("g.npz/x", x)]));
    let skipping = |path| json!({"path": path, "features": {"skip": [0]}});
    for (name, keys) in [("whole", json!({"path": "g.npz"})), ("less", skipping("g.npz"))] {
        import(&desk.config(&keys), 0, &desk.0.path().join(name), Precision::F32).unwrap();
    }
    for (new, earlier, x) in [
        (json!({"path": "g.npz"}), earlier(), &[1., 2., 3., 4.][..]),
        (json!({"edges": "g.npz"}), earlier(), &[1., 2., 3., 4.]),
        (json!({"path": "whole"}), earlier(), &[1., 2., 3., 4.]),
        (json!({"path": "g.npz"}), skipping("gone.npz"), &[2., 4.]),
        (json!({"path": "less"}), skipping("g.npz"), &[2., 4.]),
        (json!({"path": "whole"}), skipping("whole"), &[2., 4.]),
    ] {
        let dataset = desk.read_like(new.clone(), &earlier).unwrap();
        assert_eq!((edges(&dataset), &features(&dataset)[..]), (vec!["1>0".into()], x), "{new}");
    }
}

#[test]
fn rows_without_ids_take_the_new_folders_list() {
    let earlier =
        json!({"edges": "old/e.csv", "features": {"path": "old/v.npy", "ids": "old/order.txt"}});
    let x = npy("<f4", &[2], &[10., 20.]);
    let desk = Desk::with(&files([
        ("new/e.csv", "0,1\n".into()),
        ("new/v.npy", x),
        ("new/order.txt", "1\n0\n".into()),
    ]));
    assert_eq!(features(&desk.read_like(json!({"path": "new"}), &earlier).unwrap()), [20., 10.]);
}

#[test]
fn data_in_memory_keeps_no_key_about_files() {
    let mut keys = earlier();
    let kept = json!({"undirected": true, "normalize": "row", "split": [1, 0, 0], "split_seed": 4});
    keys.as_object_mut().unwrap().extend(kept.as_object().unwrap().clone());
    keys["text_ids"] = json!(true);
    keys["features"]["allow"] = json!([2]);
    let mut expected = kept;
    expected["features"] = json!({"allow": [2]});
    let [config, expected] = [keys, expected].map(serde_json::from_value::<DatasetConfig>);
    assert_eq!(config.unwrap().for_memory(), expected.unwrap());
}
