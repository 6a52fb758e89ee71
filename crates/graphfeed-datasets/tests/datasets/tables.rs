//! Users' own tables, and how they are joined.

use std::collections::BTreeSet;

use graphfeed_datasets::{EdgeTable, read_pairs};
use graphfeed_graph::NodeId;
use proptest::prelude::*;
use serde_json::json;

use crate::{
    damage::seeded,
    samples::{files, npy},
    support::*,
};

fn edges_of(text: &str, mut keys: serde_json::Value) -> Vec<String> {
    keys["path"] = "e.csv".into();
    edges(&read(&[("e.csv", text)], json!({ "edges": keys })).dataset)
}

#[test]
fn ids_are_kept_as_they_are_written() {
    let cases = [
        ("1,2\n2,1000\n", ["1>2", "2>1000"]),
        ("-5,9000000000000000001\n3,-5\n", ["-5>9000000000000000001", "3>-5"]),
        ("007,7\n7,08\n", ["007>7", "7>08"]),
        ("1.0,2.0\n2.0,3.0\n", ["1>2", "2>3"]),
        ("1e+05,2.5e+07\n3.000000000000000000e+00,1E+00\n", ["100000>25000000", "3>1"]),
        ("from,to\n\"Ng, A\",Zoë\nZoë,#x\n", ["Ng, A>Zoë", "Zoë>#x"]),
    ];
    for (text, expected) in cases {
        assert_eq!(edges_of(text, json!({})), expected);
    }
}

#[test]
fn many_hashed_ids_keep_their_edges_however_they_are_quoted() {
    let id = |n: u64| match n % 3 {
        0 => format!("{}", n << 30),
        1 => format!("user {n}"),
        _ => format!("a name that is too long to be kept inline {n}"),
    };
    let (mut text, mut expected) = (String::from("source,target\n"), Vec::new());
    for edge in 0..120_000u64 {
        let (u, mut v) = (id(edge * 7919 % 30_011), id(edge * edge % 20_011));
        v.push_str(if edge == 100_000 { ", with a comma" } else { "" });
        text.push_str(&format!("{u},\"{v}\"\n"));
        expected.push(format!("{u}>{v}"));
    }
    expected.sort();
    assert!(edges_of(&text, json!({})) == expected);
}

proptest! {
    #![proptest_config(seeded(60))]

    /// Lengths around those at which digits are read, and texts are kept, in another way.
    #[test]
    fn ids_of_any_length_are_numbered_as_a_sort_would(
        ids in prop::collection::vec("-?[1-9][0-9]{0,20}|[1-9][0-9:/]{6,17}|x[xé]{0,14}", 2..400),
    ) {
        let pairs = || (0..3 * ids.len()).map(|at| [at, at * at].map(|at| &ids[at % ids.len()]));
        let rows: String = pairs().map(|[u, v]| format!("{u},{v}\n")).collect();
        let config = json!({"edges": {"path": "e.csv", "header": false}, "text_ids": true});
        let dataset = read(&[("e.csv", &rows)], config).dataset;
        let mut expected = Vec::from_iter(pairs().map(|[u, v]| format!("{u}>{v}")));
        expected.sort();
        prop_assert_eq!(edges(&dataset), expected);
        let sorted = BTreeSet::from_iter(ids.iter().map(|id| id.parse::<i64>().map_err(|_| id)));
        let spelt = sorted.iter().map(|id| id.map_or_else(|text| format!("{text}:"), |n| format!("{n}:")));
        prop_assert_eq!(labels(&dataset), Vec::from_iter(spelt));
    }
}

#[test]
fn columns_are_chosen_by_name_or_position_and_a_third_is_never_guessed() {
    let text = "when,b,a,w\n10.25,1,2,0.5\n";
    let named = json!({"source": "A", "target": "b", "weight": "w", "time": "when"});
    assert_eq!(edges_of(text, named), ["2>1*0.5@10.25"]);
    assert_eq!(edges_of(text, json!({"source": 1, "target": -2})), ["1>2"]);
    assert_eq!(edges_of("target,source\n1,2\n", json!({})), ["2>1"]);
    let loaded = read(&[("e.txt", "1 2 0.5\n")], json!({"path": "e.txt"}));
    assert_eq!(edges(&loaded.dataset), ["1>2"]);
    assert_notes(&loaded, &["not read: column 2"]);
    let wrong = json!({"edges": {"path": "e.csv", "weight": "wait"}});
    assert_says(&refusal(&[("e.csv", text)], wrong), &["no column `wait`", "`when`, `b`"]);
}

#[test]
fn blanks_separate_only_where_the_first_cell_is_several() {
    let networkx = "0 1 {'weight': 3, 'color': 'red'}\n1 2 {'weight': 4, 'color': 'blue'}\n";
    assert_eq!(edges_of(networkx, json!({})), ["0>1", "1>2"]);
    assert_eq!(edges_of("0 1\t0.5\n1\t2\t0.5\n", json!({})), ["0>1", "1>2"]);
    let timed = "2024-02-01 00:00:00\t1\t2\n2024-02-01 00:00:01\t2\t3\n";
    assert_eq!(edges_of(timed, json!({"time": 0})), ["1>2@1706745600", "2>3@1706745601"]);

    let commas = "0 1 0,5\n1 2 1,5\n";
    let error = refusal(&[("e.csv", commas)], json!({"path": "e.csv"}));
    assert_says(&error, &["e.csv", "dataset.edges.separator"]);
    assert_eq!(edges_of(commas, json!({"separator": " ", "weight": 2})), ["0>1*0.5", "1>2*1.5"]);
}

#[test]
fn a_numbered_header_is_no_edge() {
    for header in ["id_1,id_2", "Node1,Node2"] {
        assert_eq!(edges_of(&format!("{header}\nu1,u2\nu2,u3\n"), json!({})), ["u1>u2", "u2>u3"]);
    }
    assert_eq!(edges_of("node1,node2\nnode3,node1\n", json!({})), ["node1>node2", "node3>node1"]);
    let error =
        refusal(&[("e.csv", "gene1,gene2\nTP53,MDM2\nMDM2,RB1\n")], json!({"path": "e.csv"}));
    assert_says(&error, &["line 1", "dataset.edges.header"]);
}

#[test]
fn a_text_id_that_starts_like_a_comment_keeps_its_row() {
    let text = "# a, b, c\nsource,target,note\n#rust,go,\"a, b\"\n//cdn,go,x\ngo,c,y\n";
    assert_eq!(edges_of(text, json!({})), ["#rust>go", "//cdn>go", "go>c"]);
}

#[test]
fn dates_are_read_only_where_they_are_unambiguous() {
    let at = |date: &str, keys| edges_of(&format!("u,v,t\n1,2,\"{date}\"\n"), keys);
    let spellings =
        ["2024-02-01", "2024-02-01T01:00:00+01:00", "2024/02/01", "1.2.2024", "Feb 1, 2024"];
    for date in spellings {
        assert_eq!(at(date, json!({"time": "t"})), ["1>2@1706745600"], "{date}");
    }
    let day_first = json!({"time": "t", "time_format": "%d/%m/%Y"});
    assert_eq!(at("01/02/2024", day_first), ["1>2@1706745600"]);
    assert_eq!(at("1289241911.72836", json!({"time": "t"})), ["1>2@1289241911.72836"]);
    let config = json!({"edges": {"path": "e.csv", "time": "t"}});
    let error = refusal(&[("e.csv", "u,v,t\n1,2,01/02/2024\n")], config);
    assert_says(&error, &["e.csv, line 2", "01/02/2024", "time_format"]);
}

#[test]
fn a_column_of_types_makes_relations() {
    let config = json!({"edges": {"path": "e.csv", "type": "kind"}});
    let loaded = read(&[("e.csv", "u,kind,v\n1,likes,2\n2,knows,3\n3,likes,1\n")], config);
    let relations = loaded.dataset.graph().relations().iter();
    let sizes = Vec::from_iter(relations.map(|of| (of.name(), of.incoming().edges())));
    assert_eq!(sizes, [("knows", 1), ("likes", 2)]);
}

#[test]
fn tables_are_joined_by_id_and_every_gap_is_counted() {
    let files = [
        ("edges.csv", "source,target\nann,bob\nbob,cy\ncy,eve\nann,eve\n"),
        ("features.csv", "id,age\ndan,4\ncy,3\nann,1\n"),
        ("labels.csv", "id,label\ncy,cat\nbob,dog\nann,\n"),
    ];
    let loaded = read(&files, json!({"path": "."}));
    assert_eq!(features(&loaded.dataset), [1., 0., 3., 4., 0.]);
    assert_eq!(labels(&loaded.dataset), ["ann:", "bob:dog", "cy:cat", "dan:", "eve:"]);
    assert_eq!(loaded.dataset.graph().edges(), 4);
    let gaps = ["2 edges name unknown nodes", "2 of 5 nodes have no features", "1 of its nodes"];
    assert_notes(&loaded, &gaps);
    assert_eq!(splits(&loaded.dataset).concat().len(), 2, "only labelled nodes are dealt out");
}

#[test]
fn a_join_that_cannot_be_right_is_refused() {
    let edges = ("edges.csv", "10,20\n20,30\n");
    let cases = [
        (("features.csv", "id,a\n1,1\n2,1\n"), "none of its ids is in the graph"),
        (("features.csv", "id,a\n10,1\n10,2\n"), "line 3: node `10` already has a row"),
        (("features.json", "[[0.5], [1.5], [2.5]]"), "rows have no ids"),
        (("labels.csv", "id,a,b\n10,x,y\n20,z,y\n"), "dataset.labels.column"),
    ];
    for (file, cause) in cases {
        assert_says(&refusal(&[edges, file], json!({"path": "."})), &[file.0, cause]);
    }
}

#[test]
fn the_row_numbers_that_pandas_saves_are_not_taken_for_ids() {
    let ends = ("edges.csv", "0,1\n1,2\n");
    let files = [ends, ("labels.csv", ",user,label\n0,2,c\n1,0,a\n2,1,b\n")];
    assert_says(
        &refusal(&files, json!({"path": "."})),
        &["labels.csv", "`user`", "`--set dataset.labels.id=user`"],
    );
    let chosen = read(&files, json!({"path": ".", "labels": {"id": "user"}}));
    assert_eq!(labels(&chosen.dataset), ["0:a", "1:b", "2:c"]);
    let indexed = [ends, ("labels.csv", ",age,label\n2,30,c\n0,30,a\n1,40,b\n")];
    assert_eq!(labels(&read(&indexed, json!({"path": "."})).dataset), ["0:a", "1:b", "2:c"]);
}

#[test]
fn an_id_that_may_mean_none_is_pointed_out() {
    let loaded = read(&[("e.csv", "from,to\nann,NA\nbob,NA\n")], json!({"path": "e.csv"}));
    assert_notes(&loaded, &["`NA` counts as a node"]);
}

#[test]
fn labels_never_become_features() {
    let files = [("e.csv", "1,2\n"), ("n.csv", "id,age,churn\n1,30,0\n2,40,1\n")];
    let config = |features| json!({"edges": "e.csv", "features": features, "labels": {"path": "n.csv", "column": "churn"}});
    assert_eq!(features(&read(&files, config(json!("n.csv"))).dataset), [30., 40.]);
    let chosen = config(json!({"path": "n.csv", "columns": ["age", "churn"]}));
    assert_says(&refusal(&files, chosen), &["`churn` holds the labels"]);
}

#[test]
fn several_labels_may_be_written_in_any_usual_way() {
    let ways = [
        ("labels.csv", "1,a\n1,b\n2,b\n"),
        ("labels.txt", "1 a b \n2 b\n"),
        ("labels.csv", "id,label\n1,\"['a', 'b']\"\n2,['b']\n"),
        ("labels.csv", "id,a,b\n1,1,1\n2,0,1\n"),
        ("labels.json", r#"{"2": "b", "1": ["b", "a"]}"#),
    ];
    for file in ways {
        let dataset = read(&[("edges.csv", "1,2\n2,3\n"), file], json!({"path": "."})).dataset;
        assert_eq!(labels(&dataset), ["1:a+b", "2:b", "3:"], "{file:?}");
        assert!(!dataset.labels().unwrap().is_labelled(NodeId(2)));
    }
}

#[test]
fn rows_of_zeros_among_one_hot_labels_are_unlabelled() {
    let ways: [(_, Vec<u8>); 4] = [
        ("labels.csv", "id,0,1\n0,0,1\n1,0,0\n2,1,0\n".into()),
        ("labels.tsv", "id\tlabel\n0\t[0, 1]\n1\t[0, 0]\n2\t[1. 0.]\n".into()),
        ("labels.json", "[[0, 1], [0, 0], [1, 0]]".into()),
        ("labels.npy", npy("<f4", &[3, 2], &[0., 1., 0., 0., 1., 0.])),
    ];
    for (name, bytes) in ways {
        let files = files([("e.csv", "0,1\n1,2\n".into()), (name, bytes)]);
        let loaded = try_files(&files, &json!({"edges": "e.csv", "labels": name})).unwrap();
        assert_eq!(labels(&loaded.dataset), ["0:1", "1:", "2:0"], "{name}");
        let single = loaded.dataset.labels().unwrap();
        assert!(!single.is_multi() && !single.is_labelled(NodeId(1)), "{name}");
        assert_notes(&loaded, &["1 rows of zeros"]);
        let config = json!({"edges": "e.csv", "labels": {"path": name, "multi": true}});
        let multi = try_files(&files, &config).unwrap().dataset;
        assert!(multi.labels().unwrap().is_labelled(NodeId(1)), "{name}");
    }
}

#[test]
fn a_row_of_flags_may_be_missing() {
    for text in ["id,0,1\n0,0,1\n1,NA,NA\n2,1,0\n", "id;y\n0;[0, 1]\n1;NA\n2;[1, 0]\n"] {
        let loaded =
            read(&[("edges.csv", "0,1\n1,2\n"), ("labels.csv", text)], json!({"path": "."}));
        assert_eq!(labels(&loaded.dataset), ["0:1", "1:", "2:0"]);
    }
}

#[test]
fn json_lists_of_indices_are_ones() {
    let files = [("edges.csv", "0,1\n1,2\n"), ("features.json", r#"{"2": [0, 2, 2], "0": [1]}"#)];
    let dataset = read(&files, json!({"path": "."})).dataset;
    assert_eq!(features(&dataset), [0., 1., 0., 0., 0., 0., 1., 0., 1.]);
}

#[test]
fn only_a_plain_one_way_list_asks_for_its_direction() {
    let asks = |text, config| read(&[("e.csv", text)], config).require_direction().is_err();
    assert!(asks("1,2\n", json!({"path": "e.csv"})));
    assert!(!asks("1,2\n2,1\n", json!({"path": "e.csv"})));
    assert!(!asks("1,2\n", json!({"path": "e.csv", "undirected": false})));
    assert!(!asks("1,2\n", json!({"path": "e.csv", "undirected": true})));
    assert!(!asks("1,2,9\n", json!({"edges": {"path": "e.csv", "time": 2}})));
}

#[test]
fn random_features_follow_a_node_into_another_graph() {
    let rows = |text| {
        let mut loaded = read(&[("e.csv", text)], json!({"path": "e.csv"}));
        loaded.fill_features(3).unwrap();
        features(&loaded.dataset)
    };
    let (small, large) = (rows("5,6\n"), rows("1,5\n5,6\n"));
    assert_eq!(small, large[256..]);
    assert_ne!(small[..256], small[256..]);
}

#[test]
fn pairs_are_read_under_the_users_ids() {
    let dataset =
        read(&[("e.csv", "from,to\nann,bob\nbob,cy\n")], json!({"path": "e.csv"})).dataset;
    let (nodes, folder) =
        (dataset.graph().node_set(dataset.target()), tempfile::tempdir().unwrap());
    let pairs = |text| {
        let path = folder.path().join("pairs.csv");
        std::fs::write(&path, text).unwrap();
        read_pairs(&EdgeTable::from(path), [nodes; 2])
    };
    for text in ["cy;ann\nann;bob\n", "target,source\nann,cy\nbob,ann\n"] {
        assert_eq!(pairs(text).unwrap(), [[2, 0], [0, 1]].map(|pair| pair.map(NodeId)));
    }
    assert_says(&pairs("cy,ann\nann,zed\n").unwrap_err().to_string(), &["line 2", "`zed`"]);
}

#[test]
fn headings_that_name_the_node_types_decide_the_ends() {
    let config =
        json!({"edges": {"path": "e.csv", "source_type": "buyer", "target_type": "books"}});
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("pairs.csv");
    for (text, expected) in [
        ("buyer,book\n0,1\n1,2\n", ["0>1", "1>2"]),
        ("book,buyer\n1,0\n2,1\n", ["0>1", "1>2"]),
        ("stars;Book ID;Buyers\n5;1;0\n4;2;1\n", ["0>1", "1>2"]),
        ("book_id,who\n1,0\n2,1\n", ["0>1", "1>2"]),
        ("target,source\n1,0\n2,1\n", ["0>1", "1>2"]),
        ("book,buyer\nemma,ann\nodyssey,bob\n", ["ann>emma", "bob>odyssey"]),
    ] {
        let dataset = read(&[("e.csv", text)], config.clone()).dataset;
        assert_eq!(edges(&dataset), expected, "{text}");
        std::fs::write(&path, text).unwrap();
        let ends = [0, 1].map(|of| &dataset.graph().node_sets()[of]);
        let pairs = read_pairs(&EdgeTable::from(path.clone()), ends).unwrap();
        assert_eq!(pairs, [[NodeId(0); 2], [NodeId(1); 2]], "{text}");
    }
}

#[test]
fn a_missing_path_with_a_published_name_points_to_that_key() {
    let error = refusal(&[], json!({"path": "Cora"}));
    assert_says(&error, &["Cora: ", "os error 2", "`dataset.name = \"cora\"`"]);
    assert!(!refusal(&[], json!({"path": "mine"})).contains("dataset.name"));
}

#[test]
fn shares_are_checked_even_if_the_data_has_a_split() {
    let files = [("edges.csv", "0,1\n1,2\n"), ("labels.csv", "0,0\n1,1\n"), ("train.csv", "0\n")];
    assert_says(&refusal(&files, json!({"path": ".", "split": [80, 10, 10]})), &["at most 1"]);
    let mut loaded = read(&files, json!({"path": ".", "split": [0.8, 0.1, 0.1]}));
    loaded.fill_features(0).unwrap();
    assert_notes(&loaded, &["`dataset.split` is not used", "no node has features"]);
}

#[test]
fn a_copy_of_the_labels_among_the_features_is_refused() {
    let table = |header: &str, row: fn(usize) -> String| {
        (0..90).fold(format!("{header}\n"), |text, node| format!("{text}{node},{}\n", row(node)))
    };
    let features = table("id,age,code", |node| format!("{},{}", node % 7, 9 - node % 3));
    let labels = table("id,label", |node| ["x", "y", "z"][node % 3].into());
    let files = [("e.csv", "0,1\n"), ("f.csv", &*features), ("l.csv", &*labels)];
    let config = |features| json!({"edges": "e.csv", "features": features, "labels": "l.csv"});
    assert_says(
        &refusal(&files, config(json!("f.csv"))),
        &["[\"code\"]", "gives every label away"],
    );
    for (key, column) in [("skip", "code"), ("columns", "code")] {
        let loaded = read(&files, config(json!({"path": "f.csv", key: [column]})));
        assert_eq!(loaded.dataset.features().unwrap().width(), 1);
    }
}
