//! Data sets of many small graphs.

use graphfeed_datasets::{DatasetConfig, Loaded, Result, load, load_like};
use graphfeed_graph::{Dataset, INPUT_FEATURE, LabelValues, UNKNOWN_FLAG};
use serde_json::json;

use crate::{
    samples::{self, Sample, files, list, npy},
    support::*,
};

/// One of the samples, with some files replaced or added.
fn changed(index: usize, texts: &[(&str, &str)]) -> Sample {
    let mut sample = samples::collections().swap_remove(index);
    sample.files.retain(|(name, _)| texts.iter().all(|(other, _)| name != other));
    sample.files.extend(files(texts.iter().copied()));
    sample
}

fn try_changed(index: usize, texts: &[(&str, &str)]) -> Result<Loaded> {
    let Sample { files, config, .. } = changed(index, texts);
    try_files(&files, &config)
}

/// Each edge by the rows of its ends, with its features.
fn bonds(dataset: &Dataset) -> Vec<(u32, u32, Vec<f32>)> {
    let edges = dataset.graph().plain().unwrap();
    let table = edges.features().get(INPUT_FEATURE).unwrap();
    let pairs = edges.incoming().iter().flat_map(|(v, row)| row.iter().map(move |u| (u.0, v.0)));
    let with_row = |((u, v), &id): ((u32, u32), &u64)| {
        let mut row = vec![0.0; table.width()];
        table.gather(&[id as u32], &mut row).unwrap();
        (u, v, row)
    };
    pairs.zip(edges.ids().unwrap()).map(with_row).collect()
}

#[test]
fn every_layout_gives_the_same_two_graphs() {
    let ids = [["0:1", "1:0"], ["1:1", "2:0"], ["a:1", "b:0"], ["9:1", "10:0"]];
    for (sample, ids) in samples::collections().into_iter().zip(ids) {
        let dataset = try_files(&sample.files, &sample.config).expect(sample.name).dataset;
        assert_eq!(dataset.collection().unwrap().bounds(), [0, 2, 5], "{}", sample.name);
        assert_eq!(labels(&dataset), ids);
        let [six, seven, eight] = [[1., 0., 0.], [0., 1., 0.], [0., 0., 1.]];
        assert_eq!(features(&dataset), [six, eight, six, seven, six].concat(), "{}", sample.name);
        let expected = [(1, 0, 0), (0, 1, 0), (3, 2, 1), (2, 3, 1), (4, 3, 0), (3, 4, 0)];
        let expected = expected.map(|(u, v, code)| (u, v, vec![1.0 - code as f32, code as f32]));
        assert_eq!(bonds(&dataset), expected, "{}", sample.name);
    }
}

#[test]
fn arrays_with_a_batch_are_a_collection() {
    let arrays = files([
        ("edge_index.npy", npy("<i8", &[2, 4], &[0., 1., 2., 4., 1., 0., 4., 2.])),
        ("batch.npy", list(&[0., 0., 1., 1., 1.])),
        ("y.npy", list(&[1., 0.])),
    ]);
    let dataset = try_files(&arrays, &json!({"path": "."})).unwrap().dataset;
    assert_eq!(dataset.collection().unwrap().bounds(), [0, 2, 5]);
    assert_eq!(labels(&dataset), ["0:1", "1:0"]);
}

#[test]
fn several_tasks_may_have_gaps() {
    for (text, expected) in [
        ("1,,0\n,0,\n", [1, UNKNOWN_FLAG, 0, UNKNOWN_FLAG, 0, UNKNOWN_FLAG]),
        (",,\n0,nan,1\n", [0, 0, 0, 0, UNKNOWN_FLAG, 1]),
        ("0,0,1\n,,\n", [0, 0, 1, 0, 0, 0]),
    ] {
        let dataset = try_changed(0, &[("raw/graph-label.csv", text)]).unwrap().dataset;
        let LabelValues::Multi { flags, known } = dataset.labels().unwrap().values() else {
            panic!("each task has a flag")
        };
        assert_eq!(**flags, expected);
        assert_eq!(**known, *text.lines().map(|row| u8::from(row != ",,")).collect::<Vec<_>>());
    }
}

#[test]
fn measurements_stay_numbers_beside_codes() {
    let sample = changed(
        1,
        &[("X_node_attributes.txt", "1\n2\n3\n4\n5\n"), ("X_graph_attributes.txt", "0.5\n-2\n")],
    );
    let loaded = try_for(|keys| keys.regression = true, &sample.files, &sample.config).unwrap();
    assert_eq!(features(&loaded.dataset)[..8], [1., 1., 0., 0., 2., 0., 0., 1.]);
    assert_eq!(numbers(&loaded.dataset), ["0.5", "-2"]);
    assert_notes(&loaded, &["not read: X_graph_labels.txt"]);
    let fractions = try_changed(0, &[("raw/node-feat.csv.gz", "6\n8\n6.5\n7\n6\n")]).unwrap();
    assert_eq!(features(&fractions.dataset), [6., 8., 6.5, 7., 6.]);
}

#[test]
fn new_files_get_the_codes_of_the_run() {
    for (index, name) in [(0, "raw/node-feat.csv.gz"), (1, "X_node_labels.txt")] {
        let earlier = try_changed(index, &[]).unwrap().files;
        let (folder, new) =
            (tempfile::tempdir().unwrap(), changed(index, &[(name, "8\n8\n9\n8\n8\n")]));
        let config = samples::write(folder.path(), &new.files, &new.config);
        let loaded = load_like(&config, 0, None, &earlier).unwrap();
        assert_eq!(features(&loaded.dataset)[3..9], [0., 0., 1., 0., 0., 0.]);
        assert_notes(&loaded, &["1 cells hold unseen categories"]);
        assert_eq!(load(&config, 0).unwrap().dataset.features().unwrap().width(), 2);
    }
}

#[test]
fn a_column_of_graphs_is_a_question_until_the_task_answers_it() {
    let texts = [
        ("edges.csv", "graph_id,src_id,dst_id\n0,0,1\n1,0,1\n1,2,\n"),
        (
            "nodes.csv",
            "graph_id,node_id,split\n0,0,test\n0,1,test\n1,0,train\n1,1,train\n2,0,val\n",
        ),
        ("labels.csv", "graph_id,label\n0,x\n1,y\n2,x\n3,y\n"),
    ];
    let config = json!({"path": ".", "edges": {"missing": []}});
    assert_says(&refusal(&texts, config.clone()), &["line 3", "--set train.task=graph`"]);
    let loaded = try_for(|keys| keys.whole_graphs = true, &files(texts), &config).unwrap();
    assert_eq!(loaded.dataset.collection().unwrap().bounds(), [0, 2, 5, 6]);
    assert_eq!(edges(&loaded.dataset), ["0/0>0/1", "1/0>1/1"]);
    assert_eq!(splits(&loaded.dataset), [[1], [2], [0]]);
    assert_notes(&loaded, &["1 rows name graphs that the data lacks"]);
}

#[test]
fn files_that_disagree_are_refused() {
    for (index, name, text, cause) in [
        (0, "raw/edge.csv", "0,2\n0,1\n1,2\n", "graph 0 has 2 nodes"),
        (0, "raw/edge.csv", "0,1\n0,1\n", "3 pairs"),
        (0, "raw/num-edge-list.csv", "3\n", "1 rows for 2 graphs"),
        (0, "raw/num-node-list.csv", "0\n5\n", "graph 0 has no nodes"),
        (0, "raw/num-node-list.csv", "2\n4000000000\n", "5 rows for 4000000002 nodes"),
        (0, "raw/edge-feat.csv", "1\n", "1 rows for 3 edges"),
        (0, "raw/graph-label.csv", "1\n", "need 2"),
        (0, "raw/graph-label.csv", "1\n0\n1\n", "more rows"),
        (0, "raw/graph-label.csv", "0.5\n1\n", "graph_regression"),
        (1, "X_graph_indicator.txt", "1\n2\n1\n2\n2\n", "graph 1 follows graph 2"),
        (1, "X_graph_indicator.txt", "1\n2\n2\n2\n2\n", "from graph 2 to graph 1"),
        (2, "edges.csv", "src,dst,bond\n0,1,1\n", "this file too"),
        (2, "features.csv", "mol,id,atom\na,0,6\nb,0,6\na,0,7\n", "already has a row"),
        (3, "edges.csv", "src,dst,bond\n10,20,1\n", "must stay within one graph"),
        (3, "edges.csv", "src,dst,bond\n10,60,1\n", "which graph the node `60` is in"),
    ] {
        assert_says(&try_changed(index, &[(name, text)]).expect_err(text).to_string(), &[cause]);
    }
    let dirty = changed(2, &[("labels.csv", "mol,boils\na,about 3\nb,2.5\n")]);
    let error = try_for(|keys| keys.regression = true, &dirty.files, &dirty.config);
    assert_says(&error.unwrap_err().to_string(), &["line 2", "`about 3`"]);
    let whole_graphs = |keys: &mut DatasetConfig| keys.whole_graphs = true;
    let error = try_for(whole_graphs, &files([("edges.csv", "0,1\n")]), &json!({"path": "."}));
    assert_says(&error.unwrap_err().to_string(), &["`dataset.edges.graph`"]);
}

#[test]
fn a_feature_that_repeats_its_graphs_label_is_refused() {
    let (mut bonds, mut atoms) = (String::from("g,src,dst\n"), String::from("g,id,size,hint,y\n"));
    for graph in 0..60 {
        bonds += &format!("{graph},0,1\n");
        (0..2).for_each(|id| {
            atoms += &format!("{graph},{id},{},{},{}\n", graph % 7, graph % 2, graph % 2)
        });
    }
    let config = json!({
        "edges": {"path": "bonds.csv", "graph": "g"},
        "features": "atoms.csv",
        "labels": {"path": "atoms.csv", "column": "y"},
    });
    let error = refusal(&[("bonds.csv", &bonds), ("atoms.csv", &atoms)], config);
    assert_says(&error, &[r#"["hint"] repeat the labels"#]);
}
