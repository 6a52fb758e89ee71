//! Damaged files, and files that claim more than they hold.

use proptest::{prelude::*, sample::Index, test_runner::RngSeed};
use serde_json::json;

use crate::{
    samples::{self, adjacency, files, list, npy, npy_header},
    support::*,
};

pub fn seeded(cases: u32) -> ProptestConfig {
    let rng_seed = RngSeed::Fixed(4);
    ProptestConfig { cases, rng_seed, failure_persistence: None, ..ProptestConfig::default() }
}

const INSERTS: [&[u8]; 9] = [
    b"",
    b"\"",
    b"\n",
    b"-",
    b",",
    b"[",
    b"4294967296",
    b"99999999999999999999",
    b"\xff\xff\xff\x7f",
];

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn a_damaged_file_gives_sound_data_or_an_error(
        [sample, file] in any::<[Index; 2]>(),
        edits in prop::collection::vec((any::<[Index; 2]>(), 0..5usize, any::<Option<u8>>()), 1..4),
    ) {
        let mut all = samples::all();
        let sample = sample.get_mut(&mut all);
        let bytes = &mut file.get_mut(&mut sample.files).1;
        for ([place, insert], removed, byte) in edits {
            let start = place.index(bytes.len() + 1);
            let new = byte.as_ref().map_or(*insert.get(&INSERTS), std::slice::from_ref);
            bytes.splice(start..bytes.len().min(start + removed), new.iter().copied());
        }
        match try_files(&sample.files, &sample.config) {
            Ok(loaded) => {
                prop_assert_eq!(edges(&loaded.dataset).len(), loaded.dataset.graph().edges());
                prop_assert!(features(&loaded.dataset).iter().all(|value| value.is_finite()));
            }
            Err(error) => prop_assert!(error.to_string().len() < 2000, "{error}"),
        }
    }
}

#[test]
fn absurd_sizes_are_refused() {
    let matrix = |size: &str| {
        files([("g.mtx", format!("%%MatrixMarket matrix coordinate pattern general\n{size}\n1 2"))])
    };
    let pair = |id| npy("<i8", &[2, 1], &[0., id]);
    let mut sparse = adjacency("g.npz/", "coo");
    sparse.iter_mut().find(|(name, _)| name.ends_with("shape")).unwrap().1 = list(&[4e9, 4e9]);
    let ogb = [("num-node-list", "4000000000"), ("num-edge-list", "1"), ("edge", "0,1")];
    let cases = [
        (matrix("4000000000 4000000000 1"), "too many"),
        (matrix("2 2 9000000000000"), "cut short"),
        (files([("g.graph", "4000000000 1\n2\n1\n")]), "too many"),
        (files([("g.graph", "2 1 10 9000000000000\n1 2\n1 1\n")]), "missing"),
        (files([("edge_index.npy", npy_header("<i8", &[2, 1 << 60], false))]), "cut short"),
        (files([("edge_index.npy", pair(4e9))]), "too many"),
        (files([("edges.csv", "0,1"), ("x.json", r#"{"0": [4000000000], "1": []}"#)]), "too many"),
        (files([("e.csv", "1,2\n".repeat(9) + &",".repeat(1 << 21))]), "line 10: the row has more"),
        (sparse, "too many"),
        (ogb.map(|(name, text)| (format!("raw/{name}.csv"), text.into())).into(), "too many"),
    ];
    for (files, cause) in cases {
        let error = try_files(&files, &json!({"path": "."})).expect_err(&files[0].0);
        assert_says(&error.to_string(), &[cause]);
    }
}

#[test]
fn one_huge_label_is_one_class_unless_it_is_an_index() {
    let arrays =
        files([("edge_index.npy", npy("<i8", &[2, 1], &[0., 1.])), ("y.npy", list(&[0., 4e9]))]);
    let dataset = try_files(&arrays, &json!({"path": "."})).unwrap().dataset;
    assert_eq!(dataset.labels().unwrap().classes(), 2);
    let error = try_files(&arrays, &json!({"path": ".", "as_stored": true})).unwrap_err();
    assert_says(&error.to_string(), &["must be below"]);
}

#[test]
fn one_huge_id_in_a_table_is_one_node() {
    for id in ["134217727", "4294967295", "9223372036854775807", "99999999999999999999999"] {
        let loaded = read(&[("e.txt", &format!("0 1\n1 {id}\n"))], json!({"path": "e.txt"}));
        assert_eq!(loaded.dataset.graph().nodes(), 3);
        assert_eq!(edges(&loaded.dataset), ["0>1".into(), format!("1>{id}")]);
    }
}
