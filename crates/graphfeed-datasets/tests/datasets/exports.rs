//! Tables as databases and other programs export them, and later files that differ from the first.

use graphfeed_datasets::{Loaded, load_like};
use serde_json::{Value, json};

use crate::{samples, support::*};

fn one() -> Value {
    json!({"path": "e.csv"})
}

fn folder() -> Value {
    json!({"path": "."})
}

const PATH: (&str, &str) = ("edges.csv", "0,1\n1,2\n2,3\n");

#[test]
fn what_surrounds_the_ends_does_not_move_them() {
    for text in [
        "trip_id,bike_id,to_port,from_port\n1,7,b,a\n2,8,c,b\n",
        "src_port,src_ip,dst_port,dst_ip\n80,a,81,b\n82,b,83,c\n",
        "| src | dst |\n|---|---|\n| a | b |\n| b | c |\n",
        " src | dst \n-----+-----\n a | b\n b | c\n(2 rows)\n",
        "src,dst\n---,---\na,b\nb,c\n\n(2 rows affected)\n",
    ] {
        assert_eq!(edges(&read(&[("e.csv", text)], one()).dataset), ["a>b", "b>c"], "{text}");
    }
    let lines = "1 2 {}\n2 3 {'weight': 2}\n3 1 {}\n";
    assert_eq!(edges(&read(&[("e.csv", lines)], one()).dataset), ["1>2", "2>3", "3>1"]);
}

#[test]
fn a_gap_or_a_year_proves_no_end() {
    for text in [
        "txn,buyer,seller\n100,1,2\n101,2,3\n102,3,\n",
        "person,company,from,to\nann,acme,2001,2005\nbob,acme,2003,2010\n",
    ] {
        assert_says(&refusal(&[("e.csv", text)], one()), &["--set dataset.edges.source="]);
    }
}

#[test]
fn a_missing_end_is_a_question() {
    for missing in ["\\N", "NULL", ""] {
        let text = format!("source,target\nann,{missing}\nbob,cat\ndan,{missing}\n");
        let loaded = asked(&[("e.csv", &text)], one(), "missing", 0);
        assert_eq!(edges(&loaded.dataset), ["bob>cat"]);
        assert_eq!(labels(&loaded.dataset), ["ann:", "bob:", "cat:", "dan:"]);
        assert_notes(&loaded, &["2 edges without an end"]);
    }
    let kept = asked(&[("e.csv", "source,target\nNULL,a\n")], one(), "missing", 1);
    assert_eq!(edges(&kept.dataset), ["NULL>a"]);
}

#[test]
fn later_files_of_a_relation_are_read_by_their_headings() {
    let series = [("edges_1.csv", "a,b\n1,2\n"), ("edges_2.csv", "b,a\n3,2\n")];
    assert_eq!(edges(&read(&series, folder()).dataset), ["1>2", "2>3"]);
    let parts = |second| [("e/part-0.csv", "source,target\na,b\n"), ("e/part-1.csv", second)];
    for second in ["Source,Target\nb,c\n", "b,c\n"] {
        assert_eq!(edges(&read(&parts(second), json!({"edges": "e"})).dataset), ["a>b", "b>c"]);
    }
    for second in ["dst,src\nc,b\n", "TARGET,SOURCE\nc,b\n"] {
        assert_says(&refusal(&parts(second), json!({"edges": "e"})), &["part-1.csv", "first part"]);
    }
}

#[test]
fn a_split_is_found_under_any_heading_and_in_any_table_of_nodes() {
    let plain = ("labels.csv", "id,label\n0,a\n1,b\n2,a\n3,b\n");
    for tables in [
        &[("labels.csv", "id,label,set\n0,a,train\n1,b,train\n2,a,val\n3,b,test\n")][..],
        &[("labels.csv", "id,label,is_val,is_test\n0,a,f,f\n1,b,f,f\n2,a,t,f\n3,b,f,t\n")],
        &[plain, ("features.csv", "id,x,split\n3,1,test\n1,2,train\n2,3,val\n0,4,train\n")],
        &[plain, ("nodes.csv", "id,part\n0,train\n1,train\n2,dev\n3,test\n")],
    ] {
        let loaded = read(&[&[PATH], tables].concat(), folder());
        assert_eq!(splits(&loaded.dataset), [vec![0, 1], vec![2], vec![3]], "{tables:?}");
    }
    let flags = "id,fraud,train,test\n0,1,1,0\n1,0,1,0\n2,1,1,0\n3,0,0,1\n";
    let loaded = asked(&[PATH, ("labels.csv", flags)], folder(), "column", 0);
    assert_eq!(labels(&loaded.dataset), ["0:1", "1:0", "2:1", "3:0"]);
    assert_eq!(splits(&loaded.dataset), [vec![0, 1, 2], vec![], vec![3]]);

    let modes = "id,car,train\n0,1,0\n1,0,1\n2,1,1\n3,0,1\n";
    let loaded = read(&[PATH, ("labels.csv", modes)], folder());
    assert_eq!(labels(&loaded.dataset), ["0:car", "1:train", "2:car+train", "3:train"]);
}

#[test]
fn a_first_column_headed_label_is_not_taken_for_ids() {
    let loaded = asked(&[PATH, ("labels.csv", "label,user\n1,3\n2,0\n1,1\n")], folder(), "id", 0);
    assert_eq!(labels(&loaded.dataset), ["0:2", "1:1", "2:", "3:1"]);
}

#[test]
fn new_files_are_read_by_the_headings_of_the_earlier_ones() {
    let keys = json!({"path": ".", "edges": {"header": true}});
    let table = ("features.csv", "id,age,pay\na,1,2\nb,3,4\n");
    let earlier = read(&[("edges.csv", "buyer,seller\na,b\n"), table], keys.clone());
    let like = |texts: [(&str, &str); 2]| -> Loaded {
        let folder = tempfile::tempdir().unwrap();
        let config = samples::write(folder.path(), &samples::files(texts), &keys);
        load_like(&config, 0, None, &earlier.files).unwrap()
    };
    let turned = ("features.csv", "id,Pay,age\na,2,1\nb,4,3\n");
    let swapped = like([("edges.csv", "seller,buyer\nb,a\n"), turned]);
    assert_eq!(edges(&swapped.dataset), ["a>b"]);
    assert_eq!(features(&swapped.dataset), [1., 2., 3., 4.]);
    assert_eq!(edges(&like([("edges.csv", "a,b\nb,b\n"), table]).dataset), ["a>b", "b>b"]);
}
