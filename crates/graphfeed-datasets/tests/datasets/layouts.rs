//! The published layouts.

use serde_json::json;

use crate::{
    samples::{self, Sample, X},
    support::*,
};

const EDGES: [&str; 8] = ["0>1", "0>2", "1>0", "1>2", "2>0", "2>1", "2>3", "3>2"];

fn assert_nodes(Sample { name, .. }: &Sample, loaded: &graphfeed_datasets::Loaded) {
    assert_eq!(features(&loaded.dataset), X.map(|x| x as f32), "{name}");
    assert_eq!(labels(&loaded.dataset), ["0:0", "1:1", "2:0", "3:1"], "{name}");
    let has_split = !["gnn-benchmark", "linqs", "typed tables"].contains(name);
    assert_eq!(loaded.split_is_ours, !has_split, "{name}");
    if has_split {
        assert_eq!(splits(&loaded.dataset), [vec![0], vec![1], vec![2, 3]], "{name}");
    }
}

#[test]
fn every_layout_gives_the_same_data() {
    for sample in samples::complete() {
        let loaded = try_files(&sample.files, &sample.config).expect(sample.name);
        assert_eq!(edges(&loaded.dataset), EDGES, "{}", sample.name);
        assert_nodes(&sample, &loaded);
        loaded.require_direction().unwrap();
    }
}

#[test]
fn every_typed_layout_gives_the_same_data() {
    for sample in samples::typed() {
        let loaded = try_files(&sample.files, &sample.config).expect(sample.name);
        let graph = loaded.dataset.graph();
        let counts = Vec::from_iter(graph.node_sets().iter().map(|set| (set.name(), set.count())));
        assert_eq!(counts, [("author", 2), ("paper", 4)]);
        assert_eq!(graph.relation("cites").unwrap().incoming().edges(), 8);
        assert_eq!(graph.relation("writes").unwrap().incoming().offsets(), [0, 1, 1, 1, 2]);
        assert_nodes(&sample, &loaded);
        loaded.require_direction().unwrap();
    }
}

#[test]
fn weights_and_ids_from_one_are_kept() {
    for Sample { name, config, files } in samples::weighted() {
        let found = edges(&try_files(&files, &config).expect(name).dataset);
        let untimed = Vec::from_iter(found.iter().map(|edge| &edge[..5]));
        let expected = ["1>2*3", "1>3*4", "2>1*3", "2>3*5", "3>1*4", "3>2*5", "3>4*7", "4>3*7"];
        assert_eq!(untimed, expected, "{name}");
    }
}

#[test]
fn an_empty_line_of_a_metis_graph_is_a_node() {
    let loaded = read(&[("g.graph", "3 1\n3\n\n1\n")], json!({"path": "g.graph"}));
    assert_eq!(loaded.dataset.graph().nodes(), 3);
    assert_eq!(edges(&loaded.dataset), ["1>3", "3>1"]);
}

#[test]
fn graphsage_links_name_nodes_by_id_or_by_place() {
    for link in [r#"{"source": 0, "target": 2}"#, r#"{"source": "c", "target": "b"}"#] {
        let nodes = r#"[{"id": "c"}, {"id": "a"}, {"id": "b"}]"#;
        let files = [
            ("g-G.json", &*format!(r#"{{"nodes": {nodes}, "links": [{link}]}}"#)),
            ("g-id_map.json", r#"{"a": 2, "b": 0, "c": 1}"#),
            ("g-class_map.json", r#"{"a": [1, 1], "b": [0, 1], "c": [0, 0]}"#),
        ];
        let dataset = read(&files, json!({"path": "."})).dataset;
        assert_eq!(edges(&dataset), ["b>c", "c>b"]);
        assert_eq!(labels(&dataset), ["b:1", "c:", "a:0+1"]);
    }
}

#[test]
fn files_cut_short_are_refused() {
    let matrix = "%%MatrixMarket matrix coordinate pattern general\n3 3 2\n1 2\n";
    for (name, text) in [("g.mtx", matrix), ("g.graph", "3 2\n2\n1 3\n")] {
        assert_says(&refusal(&[(name, text)], json!({"path": name})), &[name, "cut short"]);
    }
}

#[test]
fn a_pickle_that_calls_a_program_is_only_data() {
    let folder = tempfile::tempdir().unwrap();
    let trace = folder.path().join("ran");
    let command = format!("touch {}", trace.display());
    let call =
        [b"\x80\x02cos\nsystem\nU", &[command.len() as u8][..], command.as_bytes(), b"\x85R."];
    let mut sample = samples::complete().into_iter().find(|s| s.name == "planetoid").unwrap();
    sample.files[1].1 = call.concat();
    let error = try_files(&sample.files, &sample.config).unwrap_err();
    assert_says(&error.to_string(), &["ind.toy.allx", "does not hold a sparse matrix"]);
    assert!(!trace.exists());
}
