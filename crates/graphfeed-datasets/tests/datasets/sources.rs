//! Where a format's own source says more than its files show.

use serde_json::json;

use crate::{
    samples::{adjacency, files, npy},
    support::*,
};

#[test]
fn matrix_market_has_unsigned_integers_and_its_zeros_are_no_edges() {
    // As scipy's `mmwrite` writes a matrix of uint32.
    let text =
        "%%MatrixMarket matrix coordinate unsigned-integer symmetric\n%\n3 3 2\n2 1 7\n3 1 0\n";
    let loaded = read(&[("g.mtx", text)], json!({"path": "g.mtx"}));
    assert_eq!(edges(&loaded.dataset), ["1>2*7", "2>1*7"]);
    assert_eq!(loaded.dataset.graph().nodes(), 3);
    assert_notes(&loaded, &["1 stored zeros"]);
    let stored = read(&[("g.mtx", text)], json!({"path": "g.mtx", "as_stored": true}));
    assert_eq!(stored.dataset.graph().edges(), 4);
}

#[test]
fn the_stored_zeros_of_a_scipy_matrix_are_no_edges() {
    let cases = [
        ([0., 1., 1., 0., 0., 0., 1., 0.], ["0>2", "1>0", "2>3"]),
        ([0., 2., 3., 0., 0., 0., 4., 0.], ["0>2*2", "1>0*3", "2>3*4"]),
    ];
    for format in ["csr", "coo"] {
        for (values, expected) in cases {
            let mut matrix = adjacency("g.npz/", format);
            matrix.last_mut().unwrap().1 = npy("<f8", &[8], &values);
            let loaded = try_files(&matrix, &json!({"path": "g.npz"})).unwrap();
            assert_eq!(edges(&loaded.dataset), expected);
            assert_notes(&loaded, &["5 stored zeros"]);
            let stored = try_files(&matrix, &json!({"path": "g.npz", "as_stored": true}));
            assert_eq!(stored.unwrap().dataset.graph().edges(), 8);
        }
    }
}

/// `json.dumps(nx.node_link_data(nx.Graph([(2, 0), (0, 1)])))` of networkx 3.6.
const NODE_LINK: &str = r#"{"directed": false, "multigraph": false, "graph": {}, "nodes": [{"id": 2}, {"id": 0}, {"id": 1}], "edges": [{"source": 2, "target": 0}, {"source": 0, "target": 1}]}"#;

#[test]
fn the_edges_of_networkx_3_name_nodes_by_id() {
    let with = |graph| {
        let classes = ("g-class_map.json", r#"{"0": 0, "1": 1, "2": 0}"#);
        [("g-G.json", graph), ("g-id_map.json", r#"{"0": 0, "1": 1, "2": 2}"#), classes]
    };
    let dataset = read(&with(NODE_LINK), json!({"path": "."})).dataset;
    assert_eq!(edges(&dataset), ["0>1", "0>2", "1>0", "2>0"]);
    let older = NODE_LINK.replace("edges", "links");
    assert_says(&refusal(&with(&older), json!({"path": "."})), &["by id or by place", "`edges`"]);
}

#[test]
fn an_ogb_link_set_is_not_read_without_its_split() {
    let raw = [
        ("raw/edge.csv.gz", "0,1\n1,2\n"),
        ("raw/num-node-list.csv.gz", "3\n"),
        ("raw/num-edge-list.csv.gz", "2\n"),
    ];
    for more in [("split/target/train.pt", "PK"), ("raw/edge_reltype.csv.gz", "0\n1\n")] {
        let all = [&raw[..], &[more]].concat();
        let advice = ["link sets", "links.val", "--set dataset.as_stored=true"];
        assert_says(&refusal(&all, json!({"path": "."})), &advice);
        let alone = read(&all, json!({"path": ".", "as_stored": true}));
        assert_eq!(edges(&alone.dataset), ["0>1", "1>2"]);
    }
    assert!(read(&raw, json!({"path": "."})).require_direction().is_err());
}

#[test]
fn a_format_that_is_not_read_is_refused_by_its_name() {
    let graphml = "<?xml version='1.0' encoding='utf-8'?>\n\
        <graphml xmlns=\"http://graphml.graphdrawing.org/xmlns\">\n  <graph edgedefault=\"undirected\">\n";
    let gml = "graph [\n  node [\n    id 0\n    label \"2\"\n  ]\n]\n";
    let newman = "Creator \"Mark Newman on Fri Jul 21 12:39:27 2006\"\ngraph\n[\n  node\n  [\n";
    let cases = [
        ("g.graphml", graphml, ["GraphML", "read_graphml"]),
        ("g.xml.gz", graphml, ["GraphML", "read_graphml"]),
        ("g.gml", gml, ["GML", "read_gml"]),
        ("g.txt", newman, ["GML", "read_gml"]),
        ("g.json", NODE_LINK, ["JSON", "node_link_graph"]),
        ("g.json", "[[0, 1], [1, 2]]", ["JSON", "table"]),
        ("g.txt", "{\"source\": 0, \"target\": 1}\n", ["JSON", "table"]),
    ];
    for (name, text, words) in cases {
        for keys in [json!({"path": name}), json!({"edges": name}), json!({"path": "."})] {
            assert_says(&refusal(&[(name, text)], keys), &words);
        }
    }
    let ids = files([("e.txt", "source target\n{a} [b]\n")]);
    assert_eq!(edges(&try_files(&ids, &json!({"path": "e.txt"})).unwrap().dataset), ["{a}>[b]"]);
}
