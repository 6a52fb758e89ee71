//! What tables hold besides plain numbers: categories, gaps, lists, and values on edges.

use graphfeed_datasets::{DatasetConfig, Loaded, Role, import, load, load_like};
use graphfeed_graph::{INPUT_FEATURE, store::Precision};
use serde_json::{Value, json};

use crate::{samples, support::*};

const EDGES: (&str, &str) = ("edges.csv", "0,1\n1,2\n2,3\n");
const SPLIT: (&str, &str) =
    ("labels.csv", "id,label,split\n0,a,train\n1,b,train\n2,a,val\n3,b,test\n");

fn read_after(earlier: &Loaded, texts: &[(&str, &str)], config: &Value) -> Loaded {
    let folder = tempfile::tempdir().unwrap();
    let config = samples::write(folder.path(), &samples::files(texts.iter().copied()), config);
    load_like(&config, 0, None, &earlier.files).unwrap()
}

#[test]
fn a_column_of_text_becomes_flags_or_is_left_out() {
    let texts = [EDGES, ("features.csv", "id,sex,age,job\n0,M,1,x\n1,F,2,y\n2,,3,x\n3,M,4,x\n")];
    let loaded = asked(&texts, json!({"path": "."}), "categorical", 0);
    let rows =
        [[0., 1., 1., 1., 0.], [1., 0., 2., 0., 1.], [0., 0., 3., 1., 0.], [0., 1., 4., 1., 0.]];
    assert_eq!(features(&loaded.dataset), rows.concat());
    assert_eq!(features(&asked(&texts, json!({"path": "."}), "skip", 1).dataset), [1., 2., 3., 4.]);

    let config = json!({"path": ".", "features": {"categorical": ["sex", "job"]}});
    let new = [("edges.csv", "0,1\n"), ("features.csv", "id,sex,age,job\n0,M,5,z\n1,M,6,y\n")];
    let later = read_after(&loaded, &new, &config);
    assert_eq!(features(&later.dataset), [0., 1., 5., 0., 0., 0., 1., 6., 0., 1.]);
    assert_notes(&later, &["1 cells hold unseen categories", "`job`"]);
}

#[test]
fn empty_cells_get_the_mean_of_the_training_nodes_alone() {
    let texts = [EDGES, SPLIT, ("features.csv", "id,a,b\n3,,900\n2,500,NA\n1,4,\n0,2,7\n")];
    let loaded = read(&texts, json!({"path": "."}));
    assert_eq!(features(&loaded.dataset), [2., 7., 4., 7., 500., 7., 3., 900.]);
    assert_notes(&loaded, &["3 empty cells are filled"]);
    let zeros = read(&texts, json!({"path": ".", "features": {"fill": "zero"}}));
    assert_eq!(features(&zeros.dataset), [2., 7., 4., 0., 500., 0., 0., 900.]);

    // The run had no gap, and its means still fill those of new data.
    let whole = [EDGES, SPLIT, ("features.csv", "id,a\n0,2\n1,4\n2,50\n3,60\n")];
    let new = [("edges.csv", "0,1\n"), ("features.csv", "id,a\n0,\n1,80\n")];
    let later = read_after(&read(&whole, json!({"path": "."})), &new, &json!({"path": "."}));
    assert_eq!(features(&later.dataset), [3., 80.]);

    let cut = [EDGES, ("features.csv", "id,a,b\n0,1,2\n1,3")];
    assert_says(&refusal(&cut, json!({"path": "."})), &["line 3", "cut short"]);
}

#[test]
fn a_store_keeps_the_split_that_filled_its_cells() {
    let [data, store] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let rows = String::from_iter((1..20).map(|id| format!("{id},{},{}\n", id * id, id % 2)));
    let files =
        samples::files([("e.csv", "0,1\n".into()), ("n.csv", format!("id,a,label\n0,,0\n{rows}"))]);
    let config = json!({"edges": "e.csv", "features": "n.csv", "labels": "n.csv"});
    let config = samples::write(data.path(), &files, &config);
    import(&config, 0, store.path(), Precision::F32).unwrap();
    let stored = load(&DatasetConfig { split_seed: Some(5), ..DatasetConfig::at(store.path()) }, 0);
    assert_eq!(contents(&stored.unwrap().dataset), contents(&load(&config, 0).unwrap().dataset));
}

#[test]
fn a_cell_may_hold_a_list() {
    for (text, expected) in [
        ("id\tx\n0\t0,1,0\n1\t1,0,1\n", &[0., 1., 0., 1., 0., 1.][..]),
        ("id,x\n0,\"0.5, 0.1\"\n1,\"1, 2\"\n", &[0.5, 0.1, 1., 2.]),
        ("id,x\n0,0.5 1\n1,\n", &[0.5, 1., 0.5, 1.]),
        ("id,x\n0,\"{1,2}\"\n1,[3 4]\n", &[1., 2., 3., 4.]),
    ] {
        let loaded = read(&[("edges.csv", "0,1\n"), ("features.csv", text)], json!({"path": "."}));
        assert_eq!(features(&loaded.dataset), expected, "{text}");
    }
}

#[test]
fn numbers_on_edges_are_their_features() {
    let config = json!({"edges": {"path": "e.csv", "features": ["fee", "amount"]}});
    let dataset = read(&[("e.csv", "u,v,amount,fee\n0,2,10,1\n0,1,20,2\n")], config).dataset;
    let relation = dataset.graph().plain().unwrap();
    let rows = Vec::from_iter(relation.ids().unwrap().iter().map(|&id| id as u32));
    let mut values = [0.; 4];
    relation.features().find(INPUT_FEATURE).unwrap().gather(&rows, &mut values).unwrap();
    assert_eq!(values, [2., 20., 1., 10.]);
}

#[test]
fn an_adjacency_list_has_a_node_on_each_line() {
    let ragged = [("e.txt", "0 1 2 3\n1 2\n4\n2 0 3 1\n")];
    let dataset = asked(&ragged, json!({"path": "e.txt"}), "adjacency", 1).dataset;
    assert_eq!(edges(&dataset), ["0>1", "0>2", "0>3", "1>2", "2>0", "2>1", "2>3"]);
    assert_eq!(dataset.graph().nodes(), 5);
    let keys =
        json!({"path": "e.txt", "adjacency": true, "source_type": "user", "target_type": "item"});
    let dataset =
        read(&[("e.txt", "user\titems\n0\t[7, 8]\n1\t8,9\n")], json!({"edges": keys})).dataset;
    assert_eq!(edges(&dataset), ["0>7", "0>8", "1>8", "1>9"]);
}

#[test]
fn node_types_may_come_from_a_column() {
    let texts = [
        ("n.csv", "id,kind,age,label\nann,user,30,x\nbob,user,40,y\nup,film,,\n"),
        ("e.csv", "from,to,w\nann,up,1\nann,bob,2\nbob,up,3\n"),
    ];
    let config = json!({
        "edges": {"path": "e.csv", "weight": "w"},
        "nodes": {"path": "n.csv", "type": "kind"},
        "features": {"path": "n.csv", "node_type": "user", "columns": ["age"]},
        "labels": {"path": "n.csv", "node_type": "user"},
    });
    let dataset = read(&texts, config.clone()).dataset;
    let graph = dataset.graph();
    assert!(
        graph
            .node_sets()
            .iter()
            .map(|set| (set.name(), set.count()))
            .eq([("film", 1), ("user", 2)])
    );
    assert!(graph.relations().iter().map(|of| of.name()).eq(["user_film", "user_user"]));
    assert_eq!(edges(&dataset), ["ann>bob*2", "ann>up*1", "bob>up*3"]);
    assert_eq!(
        (features(&dataset), labels(&dataset)),
        (vec![30., 40.], vec!["ann:x".into(), "bob:y".into()])
    );
    let lacking = [texts[0], ("e.csv", "from,to,w\nann,zed,1\n")];
    assert_says(&refusal(&lacking, config), &["`zed` has no type"]);
}

#[test]
fn a_run_answers_what_new_files_leave_open() {
    let config = |path| json!({"edges": {"path": path, "weight": 3, "source_type": "u", "target_type": "i"}});
    let monday = read(&[("monday.csv", "0.5;a;x;1,5\n1.5;a;y;2\n")], config("monday.csv"));
    let roles = Vec::from_iter(monday.files[0].columns.iter().map(|column| column.role));
    assert_eq!(roles, [Role::Unread, Role::Source, Role::Target, Role::Weight]);
    let texts = [("tuesday.csv", "a;b;x;1,250\n")];
    refusal(&texts, config("tuesday.csv"));
    let tuesday = read_after(&monday, &texts, &config("tuesday.csv")).dataset;
    assert_eq!(edges(&tuesday), ["b>x*1.25"]);
    assert_eq!(tuesday.graph().relations()[0].name(), "monday");
}

#[test]
fn a_runs_relations_are_not_dealt_out_to_new_files_by_their_order() {
    let monday = read(
        &[("buys.csv", "0,1\n"), ("views.csv", "1,0\n")],
        json!({"edges": ["buys.csv", "views.csv"]}),
    );
    let new = [("seen.csv", "1,0\n"), ("bought.csv", "0,1\n")];
    let tuesday = read_after(&monday, &new, &json!({"edges": ["seen.csv", "bought.csv"]})).dataset;
    assert!(tuesday.graph().relations().iter().map(|of| of.name()).eq(["seen", "bought"]));
}

#[test]
fn ids_of_every_length_keep_their_digits_and_any_other_character() {
    for length in 1..=19 {
        let digits = &"9081726354453627189"[..length];
        // `/` and `:` lie on either side of the digits in ASCII.
        let spoilt = (0..length).flat_map(|at| {
            ['/', ':'].map(|c| format!("{}{c}{}", &digits[..at], &digits[at + 1..]))
        });
        let ids = Vec::from_iter(spoilt.chain([digits.into(), format!("0{digits}")]));
        let rows = String::from_iter(ids.iter().map(|id| format!("x,{id}\n")));
        let loaded = read(&[("e.csv", &format!("from,to\n{rows}"))], json!({"path": "e.csv"}));
        let [mut found, mut expected] =
            [edges(&loaded.dataset), ids.iter().map(|id| format!("x>{id}")).collect()];
        found.sort();
        expected.sort();
        assert_eq!(found, expected);
    }
}
