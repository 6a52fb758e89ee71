//! What `predict` writes into a data folder does not become its data.

use serde_json::json;

use crate::{
    samples::{Files, files, list},
    support::*,
};

const EDGES: (&str, &str) = ("edges.csv", "0,1\n");
const LABELS: (&str, &str) = ("labels.csv", "id,label\n0,a\n1,b\n");
const CLASSES: &str = "id,prediction\n0,b\n1,a\n";
const FLAGS: &str = "id,a,b\n0,1,1\n1,0,1\n";
const EMBEDDINGS: &str = "id,e0,e1\n0,0.5,2.0\n1,0.0,-1.0\n";
const SHARES: &str = "id,a,b\n0,0.25,0.75\n1,1.0,0.0\n";

#[track_caller]
fn assert_left_out(outputs: &Files, data: &[(&str, &str)]) {
    let config = json!({"path": "."});
    let clean = contents(&read(data, config.clone()).dataset);
    for output in outputs {
        let mut all = files(data.iter().copied());
        all.push(output.clone());
        let loaded = try_files(&all, &config).unwrap();
        assert_eq!(contents(&loaded.dataset), clean, "{}", output.0);
        assert_notes(&loaded, &[&output.0, "output of `predict`"]);
    }
}

#[test]
fn a_folder_reads_the_same_with_predictions_in_it() {
    let headed = [
        CLASSES,
        "\u{feff}id;prediction\r\n0;b\r\n1;a\r\n",
        "source,target,rank,score,probability\n1,0,1,0.0,0.5\n",
        "source,target,known,score,probability\n1,0,0,0.0,0.5\n",
    ];
    let names = ["classes.csv", "y.csv", "new_links.csv", "test.CSV", "nodes.csv"];
    let mut outputs = files(headed.iter().flat_map(|&text| names.map(|name| (name, text))));
    outputs.extend(files([("embeddings.csv", EMBEDDINGS), ("probs.csv", SHARES)]));
    for data in [&[EDGES][..], &[EDGES, LABELS], &[("only.txt", "0 1\n")]] {
        assert_left_out(&outputs, data);
    }
}

#[test]
fn a_doubtful_file_is_left_out_only_if_another_fills_its_role() {
    let mut outputs = files(["classes.npy", "y_pred.npy"].map(|name| (name, list(&[1., 0.]))));
    for text in [FLAGS, SHARES, EMBEDDINGS] {
        outputs.extend(files([("classes.csv", text), ("predicted_labels.csv", text)]));
    }
    assert_left_out(&outputs, &[EDGES, LABELS]);
    for name in ["classes.npy", "node_class.npy"] {
        let all = files([(EDGES.0, EDGES.1.into()), (name, list(&[1., 0.]))]);
        assert_eq!(
            labels(&try_files(&all, &json!({"path": "."})).unwrap().dataset),
            ["0:1", "1:0"]
        );
    }
    let one_hot = [EDGES, ("classes.csv", "id,a,b\n0,0,1\n1,1,0\n")];
    assert_eq!(labels(&read(&one_hot, json!({"path": "."})).dataset), ["0:b", "1:a"]);
}

#[test]
fn a_file_named_as_features_is_read() {
    let found = |file| features(&read(&[EDGES, file], json!({"path": "."})).dataset);
    assert_eq!(found(("features.csv", EMBEDDINGS)), [0.5, 2., 0., -1.]);
    assert_eq!(found(("feature_scores.csv", SHARES)), [0.25, 0.75, 1., 0.]);
}

#[test]
fn predictions_are_read_if_named_and_so_are_labels_like_them() {
    let config = json!({"path": ".", "labels": "classes.csv"});
    let loaded = read(&[EDGES, ("classes.csv", CLASSES)], config);
    assert_eq!(labels(&loaded.dataset), ["0:b", "1:a"]);
    assert!(!loaded.notes.concat().contains("predict`"));
    let found = |file| labels(&read(&[EDGES, file], json!({"path": "."})).dataset);
    assert_eq!(found(("classes.csv", LABELS.1)), ["0:a", "1:b"]);
    assert_eq!(found(("class_labels.csv", FLAGS)), ["0:a+b", "1:b"]);
}
