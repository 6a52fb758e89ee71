//! Tables that a guess would misread: each is read rightly, or raises a question whose answer does it.

use graphfeed_datasets::{EdgeTable, Loaded, read_pairs, sheet::Sheet};
use graphfeed_graph::{Name, NodeId};
use serde_json::{Value, json};

use crate::{
    samples::{files, npy},
    support::*,
};

fn one() -> Value {
    json!({"path": "e.csv"})
}

#[track_caller]
fn edges_in(text: &str) -> Vec<String> {
    edges(&read(&[("e.csv", text)], one()).dataset)
}

#[track_caller]
fn edges_asked(text: &str, key: &str, choice: usize) -> Vec<String> {
    edges(&asked(&[("e.csv", text)], one(), key, choice).dataset)
}

/// A folder with a path through the nodes 0 to 3, and one more file.
fn beside<'a>(name: &'a str, text: &'a str) -> [(&'a str, &'a str); 2] {
    [("edges.csv", "0,1\n1,2\n2,3\n"), (name, text)]
}

fn folder() -> Value {
    json!({"path": "."})
}

#[test]
fn a_first_row_that_proves_nothing_is_a_question() {
    assert_eq!(edges_asked("V1,V2\nVEGFA,KDR\nKDR,FLT1\n", "header", 0), ["KDR>FLT1", "VEGFA>KDR"]);
    assert_eq!(edges_asked("_c0,_c1\nu1,u2\nu2,u3\n", "header", 0), ["u1>u2", "u2>u3"]);
    assert_eq!(edges_asked("0,1\nann,bob\nbob,cat\n", "header", 0), ["ann>bob", "bob>cat"]);
    let books = "alice,034545104X\nbob,0155061224\nbob,0446520802\n";
    assert_eq!(edges_asked(books, "header", 1).len(), 3);

    let texts = [("e.csv", "0,1\n"), ("f.csv", "0,1\n1.5,2.5\n3.5,4.5\n")];
    let config = json!({"edges": "e.csv", "features": {"path": "f.csv", "first_id": 0}});
    assert_eq!(features(&asked(&texts, config, "header", 0).dataset), [1.5, 2.5, 3.5, 4.5]);
}

#[test]
fn an_id_that_occurs_again_however_far_down_shows_data() {
    let rows = String::from_iter((0..2000).map(|n| format!("u{n},v{n}\n")));
    assert_eq!(edges_in(&format!("{rows}w,u0\n")).len(), 2001);
}

#[test]
fn a_row_with_values_like_those_below_is_data() {
    let edges = ("edges.csv", "from,to\nann,bob\n");
    let loaded = read(
        &[edges, ("labels.csv", "zed,x\nann,x\nbob,y\n"), ("features.csv", "yan,0.5\nann,1\n")],
        folder(),
    );
    assert_eq!(labels(&loaded.dataset), ["ann:x", "bob:y", "yan:", "zed:x"]);
    assert_eq!(features(&loaded.dataset), [1., 0., 0.5, 0.]);
}

#[test]
fn headings_give_the_ends_their_order() {
    for [from, to] in [["sender", "receiver"], ["parent", "child"], ["follower", "followee"]] {
        assert_eq!(edges_in(&format!("{from},{to}\nann,bob\nbob,cy\n")), ["ann>bob", "bob>cy"]);
        assert_eq!(edges_in(&format!("{to},{from}\nann,bob\n")), ["bob>ann"]);
    }
    for text in [
        "to_address,from_address\n2,1\n",
        "end,start\n2,1\n",
        ",0,1\n0,1,2\n",
        "transaction_id,from_account,to_account\n9,1,2\n",
        ":START_ID(Person),since,:END_ID(Person)\n1,2020,2\n",
        "user,item,valid_from,valid_to\n1,2,2020,2021\n",
        "userId,movieId,rating,timestamp\n1,2,4,964982703\n",
    ] {
        assert_eq!(edges_in(text), ["1>2"], "{text}");
    }
    assert_eq!(edges_asked("u,v,start,end\n1,2,10,20\n", "source", 0), ["1>2"]);
}

#[test]
fn more_than_two_columns_that_could_be_ids_are_a_question() {
    let triples = [("e.csv", "alga\tisa\tentity\nalga\teats\tlight\n")];
    assert_says(&refusal(&triples, one()), &["dataset.edges.source=", "dataset.edges.target="]);
    let keys = json!({"path": "e.csv", "edges": {"source": 0, "target": 2}});
    assert_eq!(edges(&read(&triples, keys).dataset), ["alga>entity", "alga>light"]);
    let matrix = "0,1,0,0,0,1\n1,0,1,0,0,0\n".repeat(3);
    assert_says(&refusal(&[("e.csv", &matrix)], one()), &["edges.source=", "edges.target="]);
    assert_eq!(edges_in("0.5,1,2\n1.5,2,3\n"), ["1>2", "2>3"]);
    assert_eq!(edges_in("1 2 1.000000\n2 3 1.000000\n"), ["1>2", "2>3"]);
}

#[test]
fn a_header_one_cell_short_has_row_names_before_it() {
    assert_eq!(edges_in("\"V1\"\t\"V2\"\n\"1\"\t10\t11\n\"2\"\t11\t12\n"), ["10>11", "11>12"]);
    let teams = "\"\",\"name\",\"team\"\n\"1\",\"ann\",\"red\"\n\"2\",\"bob\",\"blue\"\n";
    let loaded = read(&[("edges.csv", "from,to\nann,bob\n"), ("labels.csv", teams)], folder());
    assert_eq!(labels(&loaded.dataset), ["ann:red", "bob:blue"]);
    assert_eq!(edges_asked("from,to\n7,8,9\n5,6,7\n", "row_names", 1), ["5>6", "7>8"]);
}

#[test]
fn a_short_header_serves_if_it_names_every_column_in_use() {
    for text in ["from,to\n1,2,x,y\n2,3,x,y\n", "from,to\n1,2,0.5\n2,3,1.5\n"] {
        assert_eq!(edges_in(text), ["1>2", "2>3"]);
    }
    let loaded = asked(&beside("features.csv", "id,a\n0,1,8,9\n1,2,8,9\n"), folder(), "columns", 0);
    assert_eq!(features(&loaded.dataset), [1., 2., 0., 0.]);
}

#[test]
fn konects_bipartite_graphs_have_two_node_types() {
    for text in
        ["% bip unweighted\n1 1\n1 2\n2 1\n", "% bip posweighted\n% 3 2 2\n1 1 5\n1 2 3\n2 1 4\n"]
    {
        let dataset = read(&[("e.csv", text)], one()).dataset;
        assert!(dataset.graph().node_sets().iter().map(|set| set.count()).eq([2, 2]));
        assert_eq!(edges(&dataset), ["1>1", "1>2", "2>1"]);
    }
}

#[test]
fn stray_and_escaped_quotes_are_questions() {
    let titles = "from\tto\ttitle\n1\t2\t\"Cut\n2\t3\tok\n3\t4\t\"Off\n";
    assert_says(&refusal(&[("e.csv", titles)], one()), &["line 2", "line 4"]);
    assert_eq!(edges_asked(titles, "quote", 0), ["1>2", "2>3", "3>4"]);
    let escaped = "from,to\n\"Al \\\"Big\\\", Jr\",bob\n";
    assert_eq!(edges_asked(escaped, "escape", 1), ["Al \"Big\", Jr>bob"]);
}

#[test]
fn each_column_shows_its_own_decimal_mark() {
    let income = beside("features.csv", "id;income\n0;12.000\n1;999\n");
    assert_eq!(features(&asked(&income, folder(), "decimal", 1).dataset)[..2], [12_000., 999.]);
    assert_eq!(features(&asked(&income, folder(), "decimal", 0).dataset)[..2], [12., 999.]);
    let config = json!({"path": ".", "features": {"skip": ["rate"]}});
    let other = beside("features.csv", "id,income,rate\n0,\"12,000\",\"3,17\"\n");
    assert_eq!(features(&asked(&other, config, "decimal", 0).dataset)[0], 12_000.);

    let both = beside("features.csv", "id;a;b\n0;1.250;1.250\n1;0.5;1.000,5\n");
    assert_eq!(features(&read(&both, folder()).dataset)[..4], [1.25, 1250., 0.5, 1000.5]);
    let late = format!("u\tv\tw\n0\t1\t1.250\n{}1\t2\t0.5\n", "0\t2\t1\n".repeat(600));
    let loaded = read(&[("e.csv", &late)], json!({"edges": {"path": "e.csv", "weight": "w"}}));
    assert_eq!(edges(&loaded.dataset)[0], "0>1*1.25");
}

#[test]
fn ids_are_text_unless_their_column_has_only_whole_numbers() {
    let codes = "from,to\n250,V01\n250.0,V02\n250.00,V03\nE11,250.0\n";
    assert_eq!(edges_in(codes), ["250.00>V03", "250.0>V02", "250>V01", "E11>250.0"]);
    let texts = [("edges.csv", codes), ("labels.csv", "id,label\n250.0,a\n250,b\n")];
    assert_eq!(labels(&read(&texts, folder()).dataset)[..3], ["250:b", "250.0:a", "250.00:"]);
    let late = format!("from,to\n{}V01,1\n", "7.0,7\n".repeat(600));
    assert_eq!(edges_asked(&late, "text_ids", 0).first().unwrap(), "7.0>7");
}

#[test]
fn among_text_ids_every_line_is_a_row() {
    assert_eq!(edges_in("from to\na b\n% of\n# tag\n"), ["#>tag", "%>of", "a>b"]);
    assert_eq!(edges_in("from,to\n% of,a\n# tag,b\n"), ["# tag>b", "% of>a"]);
    assert_eq!(edges_in("# tag,a\na,b\n"), ["# tag>a", "a>b"]);
    assert_eq!(edges_asked("# tag,x\na,b\nb,c\n", "comments", 0), ["a>b", "b>c"]);
    assert_eq!(edges_in("\u{feff}from,to\na,b\n\u{feff}from,to\nb,c\n"), ["a>b", "b>c"]);
    assert_eq!(edges_in("\u{feff}a,b\n\u{feff}b,c\n"), ["a>b", "b>c"]);

    let named_id = |list| {
        [
            ("edges.csv", "from,to\nann,id\n"),
            ("labels.csv", "id,label\nid,x\nann,y\n"),
            ("train.txt", list),
        ]
    };
    let loaded = read(&named_id("ann\nid\n"), folder());
    assert_eq!(labels(&loaded.dataset), ["ann:y", "id:x"]);
    assert_eq!(splits(&loaded.dataset)[0], [0, 1]);
    assert_eq!(splits(&asked(&named_id("id\nann\n"), folder(), "header", 1).dataset)[0], [1, 0]);
    assert_eq!(
        splits(&asked(&named_id("id\nann\nid\n"), folder(), "header", 0).dataset)[0],
        [0, 1]
    );
}

#[test]
fn a_list_of_names_is_one_column() {
    let texts = [
        ("edges.csv", "from,to\nAnn Lee,Bob\n"),
        ("labels.csv", "Ann Lee,x\nBob,y\n"),
        ("train.txt", "id\nBob\nAnn Lee\n"),
    ];
    assert_eq!(splits(&read(&texts, folder()).dataset)[0], [1, 0]);
    let stray = [texts[0], ("labels.csv", "id,label\nBob,x\nend of file\n")];
    assert_says(&refusal(&stray, folder()), &["line 3", "one cell"]);
}

#[test]
fn every_id_that_a_sheet_holds_comes_back_as_a_pair() {
    let ids = ["# c", "% of", "1", "250", "250.0", "=x", "Total", "id"];
    let text = String::from_iter(ids.map(|id| format!("{id},{id}\n")));
    let config = json!({"edges": {"path": "e.csv", "header": false, "comments": false}});
    let dataset = read(&[("e.csv", &text)], config).dataset;
    let (nodes, folder) =
        (dataset.graph().node_set(dataset.target()), tempfile::tempdir().unwrap());
    let path = folder.path().join("pairs.csv");
    let header = ["source", "target", "score"].map(Name::Text);
    let mut sheet = Sheet::new(std::fs::File::create(&path).unwrap(), header).unwrap();
    let pairs = Vec::from_iter((0..ids.len() as u32).map(|row| [NodeId(row); 2]));
    pairs.iter().for_each(|pair| sheet.row(pair.map(|node| nodes.name_of(node)), [0.5]).unwrap());
    sheet.finish().unwrap();
    assert_eq!(read_pairs(&EdgeTable::from(path), [nodes; 2]).unwrap(), pairs);
}

#[test]
fn placeholders_are_no_class() {
    for word in ["unknown", "unlabeled", "UNK", "-100", "\\N", "."] {
        for [a, b] in [["0", "1"], ["cat", "dog"]] {
            let text = format!("id,label\n0,{a}\n1,{b}\n2,{word}\n3,{a}\n");
            let loaded = read(&beside("labels.csv", &text), folder());
            assert_eq!(labels(&loaded.dataset)[1..3], [format!("1:{b}"), "2:".into()], "{word}");
            assert_notes(&loaded, &["1 labels such as"]);
        }
    }
    let two = beside("labels.csv", "id,label\n0,known\n1,unknown\n");
    assert_eq!(class_sizes(&asked(&two, folder(), "missing", 0).dataset).len(), 2);
    let signs = beside("labels.csv", "id,label\n0,-1\n1,0\n2,1\n3,NA\n");
    assert_eq!(labels(&asked(&signs, folder(), "missing", 0).dataset), ["0:", "1:0", "2:1", "3:"]);
    assert_eq!(
        labels(&asked(&signs, folder(), "missing", 1).dataset),
        ["0:-1", "1:0", "2:1", "3:"]
    );
}

#[test]
fn a_cell_holds_several_labels_only_as_a_list_or_with_a_delimiter() {
    let late = |cell: &str| {
        let rows = String::from_iter((1..600).map(|id| format!("{id},{}\n", ["a", "b"][id % 2])));
        format!("id,label\n{rows}0,\"{cell}\"\n")
    };
    for cell in ["['a' 'b']", "{a,b}", "['a', 'b']"] {
        assert_eq!(labels(&read(&beside("labels.csv", &late(cell)), folder()).dataset)[0], "0:a+b");
    }
    for cell in ["a;b", "a|b", "a,b"] {
        let loaded = asked(&beside("labels.csv", &late(cell)), folder(), "delimiter", 0);
        assert_eq!(labels(&loaded.dataset)[0], "0:a+b");
    }
    let taxa = beside("labels.csv", "id,label\n0,Bacteria;Firmicutes\n1,Bacteria;Other\n");
    assert_eq!(labels(&asked(&taxa, folder(), "delimiter", 1).dataset)[0], "0:Bacteria;Firmicutes");
}

#[test]
fn a_column_or_masks_give_the_users_split() {
    for text in [
        "id,label,split\n3,a,train\n1,b,Valid\n2,a,test\n0,b,train\n",
        "id,label,train_mask,val_mask,test_mask\n3,a,1,0,0\n1,b,0,1,0\n2,a,0,0,1\n0,b,True,False,False\n",
    ] {
        let loaded = read(&beside("labels.csv", text), folder());
        assert!(!loaded.split_is_ours);
        assert_eq!(splits(&loaded.dataset), [vec![0, 3], vec![1], vec![2]]);
    }
    let other = beside("labels.csv", "id,label,split\n0,a,left\n1,b,right\n");
    assert!(asked(&other, folder(), "split", 0).split_is_ours);
}

#[test]
fn a_doubt_about_the_column_of_labels_is_a_question() {
    for text in ["id,x,y,team\n0,1,2,a\n1,3,4,b\n", "Id,Label,modularity_class\n0,Ann,a\n1,Bob,b\n"]
    {
        let loaded = asked(&beside("labels.csv", text), folder(), "column", 0);
        assert_eq!(labels(&loaded.dataset)[..2], ["0:a", "1:b"]);
    }
    let masks = beside("labels.csv", "id,fraud,train_mask,test_mask\n0,1,1,0\n1,0,0,1\n");
    let dataset = asked(&masks, folder(), "column", 0).dataset;
    assert_eq!(
        (&labels(&dataset)[..2], splits(&dataset)),
        (&["0:1", "1:0"].map(String::from)[..], [vec![0], vec![], vec![1]])
    );

    let rows = |row: fn(usize) -> String| String::from_iter((0..90).map(row));
    let names = format!("Id,Label,team\n{}", rows(|id| format!("{id},user {id},{}\n", id % 2)));
    assert_eq!(
        class_sizes(&asked(&beside("labels.csv", &names), folder(), "column", 0).dataset).len(),
        2
    );
    let visits = format!("id,target\n{}", rows(|id| format!("{id},{}\n", id % 60 * 17)));
    assert_says(&refusal(&beside("labels.csv", &visits), folder()), &["regression"]);
    assert_eq!(
        class_sizes(&asked(&beside("labels.csv", &visits), folder(), "categorical", 1).dataset)
            .len(),
        60
    );
}

#[test]
fn columns_that_count_the_rows_are_no_features() {
    let text = "Unnamed: 0.1,index,id,age\n0,0,2,30\n1,1,0,10\n2,2,1,20\n3,3,3,40\n";
    let loaded = read(&beside("features.csv", text), folder());
    assert_eq!(features(&loaded.dataset), [10., 20., 30., 40.]);
    assert_notes(&loaded, &["`Unnamed: 0.1`, `index` numbers the rows"]);
}

#[test]
fn one_relation_may_lie_in_several_files() {
    let names = |loaded: &Loaded| {
        Vec::from_iter(loaded.dataset.graph().relations().iter().map(|of| of.name().to_string()))
    };
    let texts = [
        ("edges_1.csv", "src,dst\na,b\n"),
        ("edges_2.csv", "dst,src\nc,b\n"),
        ("spark/links/part-00000-a.csv", "src,dst\n"),
        ("spark/links/part-00001-b.csv", "src,dst\na,b\n"),
        ("spark/links/part-00002-c.csv", "src,dst\nb,c\n"),
        ("spark/links/_SUCCESS", ""),
        ("spark/links/.part-00001-b.csv.crc", "\0"),
        ("split/part-0", "src,dst\na,b\n"),
        ("split/part-1", "b,c\n"),
        ("other.csv", "src,dst\nb,c\n"),
    ];
    let named = |path| json!({"path": path, "relation": "edge"});
    for config in [
        json!({"edges": ["edges_1.csv", "edges_2.csv"]}),
        json!({"edges": [named("edges_1.csv"), named("other.csv")]}),
        json!({"path": "."}),
        json!({"path": "spark"}),
        json!({"path": "spark/links"}),
        json!({"edges": "spark/links"}),
        json!({"edges": "split"}),
    ] {
        let loaded = read(&texts, config.clone());
        assert_eq!(edges(&loaded.dataset), ["a>b", "b>c"], "{config}");
        assert_eq!(names(&loaded), ["edge"], "{config}");
    }
    assert_eq!(
        names(&read(&texts, json!({"edges": ["edges_1.csv", "other.csv"]}))),
        ["edges_1", "other"]
    );
    let turned = [("p/part-0.csv", "src,dst\na,b\n"), ("p/part-1.csv", "dst,src\nc,b\n")];
    assert_says(&refusal(&turned, json!({"edges": "p"})), &["part-1.csv", "first part"]);
    let open = [("a.csv", "1,2\n"), ("b.csv", "1,2,3\n")];
    assert_says(
        &refusal(&open, json!({"edges": ["a.csv", "b.csv"]})),
        &["--set dataset.edges.1.source=0"],
    );
}

#[test]
#[cfg(feature = "parquet")]
fn a_folder_of_parquet_parts_is_one_relation() {
    let part = &include_bytes!("../parquet/spark/edges.parquet")[..];
    let names =
        ["edges.parquet/part-00000-a.snappy.parquet", "edges.parquet/part-00001-b.snappy.parquet"];
    let count = |names: &[&str]| {
        let loaded = try_files(&files(names.iter().map(|&name| (name, part))), &folder()).unwrap();
        loaded.dataset.graph().plain().unwrap().incoming().edges()
    };
    assert_eq!([count(&names[..1]), count(&names)], [3, 6]);
}

#[test]
fn an_offset_or_a_zone_is_heeded() {
    for time in ["2024-02-01 16:04:05 +0100", "2024-02-01T16:04:05[Europe/Berlin]"] {
        let config = json!({"edges": {"path": "e.csv", "time": "t"}});
        let loaded = read(&[("e.csv", &format!("u,v,t\n1,2,{time}\n"))], config);
        assert_eq!(edges(&loaded.dataset), ["1>2@1706799845"]);
    }
}

#[test]
fn another_encoding_is_a_question_and_a_header_alone_is_no_edges() {
    let latin = files([("e.csv", &b"from,to\nZo\xeb,Al\n"[..])]);
    let question = try_files(&latin, &one()).unwrap_err().to_string();
    let loaded = try_files(&latin, &answered(one(), &question, 0)).unwrap();
    assert_eq!(edges(&loaded.dataset), ["Zoë>Al"]);
    let texts = [("edges.csv", "source,target\n"), ("labels.csv", "id,label\n0,a\n1,b\n")];
    let dataset = read(&texts, folder()).dataset;
    assert_eq!((dataset.graph().nodes(), dataset.graph().edges()), (2, 0));
}

#[test]
fn thousands_of_columns_can_be_named() {
    let names = Vec::from_iter((0..8000).map(|at| format!("f{at}")));
    let row = |id| format!("{id},{}\n", Vec::from_iter((0..8000).map(|x| x.to_string())).join(","));
    let text = format!("id,{}\n{}{}", names.join(","), row(0), row(1));
    let config = json!({"edges": "e.csv", "features": {"path": "f.csv", "columns": Vec::from_iter(names.iter().rev())}});
    let values = features(&read(&[("e.csv", "0,1\n"), ("f.csv", &text)], config).dataset);
    assert!(values[..8000].iter().rev().copied().eq((0..8000).map(|x| x as f32)));
}

#[test]
fn a_file_without_a_role_is_listed_as_unread() {
    let all = files([
        ("edges.csv", "0,1\n".into()),
        ("trace.json", r#"[{"name": "load"}]"#.into()),
        ("node_embeddings.npy", npy("<f4", &[2, 2], &[0.5; 4])),
    ]);
    let loaded = try_files(&all, &folder()).unwrap();
    assert!(loaded.dataset.features().is_none() && loaded.files.len() == 1);
    assert_says(&loaded.unread.join(" "), &["node_embeddings.npy", "trace.json"]);
}

#[test]
fn rows_above_and_below_a_table_can_be_left_out() {
    let config = json!({"edges": {"path": "e.csv", "skip_rows": 2, "skip_last": 2}});
    let loaded = read(&[("e.csv", "a,b\nc,d\nfrom,to\nx,y\n\nby,Ann\npage,1\n")], config);
    assert_eq!(edges(&loaded.dataset), ["x>y"]);
    assert_notes(&loaded, &["2 rows above the table, 2 rows below the table"]);
}

#[test]
fn the_first_release_keeps_its_readings() {
    let old = |texts: &[(&str, &str)]| read(texts, json!({"path": ".", "first_release": true}));
    for (text, expected) in [
        ("to_address,from_address\n2,1\n", &["2>1"][..]),
        ("V1,V2\na1,b1\n", &["V1>V2", "a1>b1"]),
        ("1 2 3\n", &["1>2"]),
        ("% bip\n1 1\n", &["1>1"]),
        ("from,to\n250.0,x\n# a,b\n", &["250>x"]),
    ] {
        assert_eq!(edges(&old(&[("edges.csv", text)]).dataset), expected);
    }
    let loaded =
        old(&beside("labels.csv", "id,label,split\n0,a;b,test\n1,unknown,test\n2,a,test\n"));
    assert_eq!(labels(&loaded.dataset), ["0:a+b", "1:unknown", "2:a", "3:"]);
    assert!(loaded.split_is_ours);
    assert_eq!(
        features(&old(&beside("features.csv", "id;index;a\n0;0;12.000\n")).dataset)[..2],
        [0., 12.]
    );
}
