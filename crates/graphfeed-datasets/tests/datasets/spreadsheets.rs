//! Tables as Windows and spreadsheets save them, and as spreadsheets open ours.

use graphfeed_datasets::sheet::Sheet;
use graphfeed_graph::Name;
use proptest::prelude::*;
use serde_json::json;

use crate::{damage::seeded, samples::files, support::*};

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn any_way_of_saving_gives_the_same_edges(
        pairs in prop::collection::vec([0..40u64, 0..1 << 40], 4..30),
        separator in prop::sample::select(&[",", ";", "\t", " ", "   ", ", ", "|"][..]),
        line_end in prop::sample::select(&["\n", "\r\n", "\r", "\n\n"][..]),
        above in prop::sample::select(&["", "# a comment", "% a comment", "Export"][..]),
        [header, quoted, gzip, bom, utf16, last_end] in any::<[bool; 6]>(),
    ) {
        let quote = if quoted && separator != ", " { "\"" } else { "" };
        let row = |[u, v]: [String; 2]| format!("{quote}{u}{quote}{separator}{quote}{v}{quote}");
        let mut lines = vec![above.to_string()];
        lines.extend(header.then(|| row(["Source", "Target"].map(String::from))));
        lines.extend(pairs.iter().map(|pair| row(pair.map(|id| id.to_string()))));
        lines.extend(last_end.then(String::new));
        let text = format!("{}{}", if bom || utf16 { "\u{feff}" } else { "" }, lines.join(line_end));
        let bytes = match utf16 {
            true => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            false => text.into_bytes(),
        };
        let name = if gzip { "e.csv.gz" } else { "e.csv" };
        let loaded = try_files(&files([(name, bytes)]), &json!({"path": name})).unwrap();
        let mut expected = Vec::from_iter(pairs.iter().map(|[u, v]| format!("{u}>{v}")));
        expected.sort();
        prop_assert_eq!(edges(&loaded.dataset), expected);
    }
}

#[test]
fn decimal_commas_are_read_unless_they_may_mark_thousands() {
    let config = json!({"edges": {"path": "e.csv", "weight": "w"}});
    let loaded = read(&[("e.csv", "sep=;\nu;v;w;\n1;2;0,5;\n;;;\n2;3;1,250;\n")], config.clone());
    assert_eq!(edges(&loaded.dataset), ["1>2*0.5", "2>3*1.25"]);
    let error = refusal(&[("e.csv", "u;v;w\n1;2;7\n2;3;1,250\n")], config);
    assert_says(&error, &["line 3", "thousands or decimals"]);
}

#[test]
fn a_bad_row_is_named_by_its_line_however_far_down() {
    let bad_rows = [
        ("5", "lacks an id"),
        ("5,6,7", "3 cells"),
        ("Total,6", "`Total`"),
        ("1.23457E+11,6", "lost digits"),
        ("#DIV/0!,6", "a spreadsheet's error"),
        ("5,#N/A", "a spreadsheet's error"),
        ("1.000,6", "between its thousands"),
        ("5,\"6", "never closes"),
    ];
    for before in [30, 400_000] {
        let good: String = (0..before).map(|id| format!("{id},{}\r\n", id / 2)).collect();
        for (row, cause) in bad_rows {
            let text = format!("# note\r\nsource,target\r\n{good}{row}\r\n1,2\r\n");
            let error = refusal(&[("e.csv", &text)], json!({"path": "e.csv"}));
            assert_says(&error, &[&format!("e.csv, line {}:", before + 3), cause]);
        }
    }
}

#[test]
fn a_bad_first_row_is_not_taken_for_an_empty_table() {
    let error = refusal(&[("e.csv", "source,target\n\"1,2\n3,4\n")], json!({"path": "e.csv"}));
    assert_says(&error, &["line 2", "never closes"]);
}

#[test]
fn names_that_look_alike_are_pointed_out() {
    for (one, other) in [("Ann", "ann"), ("Zo\u{eb}", "Zoe\u{308}"), ("Inc", "Inc.")] {
        let text = format!("from,to\n{one},Bob\n{other},Bob\n");
        let loaded = read(&[("e.csv", &text)], json!({"path": "e.csv"}));
        assert_notes(&loaded, &[one, other, "two nodes"]);
    }
}

#[test]
fn an_empty_export_is_no_split() {
    let files = [("edges.csv", "1,2\n"), ("labels.csv", "1,a\n2,b\n"), ("train.csv", "id\n")];
    assert_says(&refusal(&files, json!({"path": "."})), &["train.csv", "no nodes"]);
}

#[test]
fn other_encodings_and_workbooks_are_named() {
    let cases: [(&[u8], _); 3] = [
        (b"from,to\nZo\xeb,Al\n", "not UTF-8"),
        (b"1\0,\x002\0\n\0", "UTF-16"),
        (b"PK\x03\x04", "workbook"),
    ];
    for (bytes, cause) in cases {
        let error = try_files(&files([("e.csv", bytes)]), &json!({"path": "e.csv"})).unwrap_err();
        assert_says(&error.to_string(), &["e.csv", cause]);
    }
}

#[test]
fn text_that_a_spreadsheet_would_run_is_written_as_text_and_read_back() {
    let mut text = Vec::new();
    let mut sheet = Sheet::new(&mut text, ["source", "target", "=w"].map(Name::Text)).unwrap();
    sheet.row([Name::Text("=1+1"), Name::Text("@a,b")], [-0.5]).unwrap();
    sheet.row([Name::Integer(-3), Name::Text("-x")], [1.0]).unwrap();
    sheet.finish().unwrap();
    let text = String::from_utf8(text).unwrap();
    assert_eq!(text, "source,target,'=w\n'=1+1,\"'@a,b\",-0.5\n-3,'-x,1.0\n");
    let loaded = read(&[("e.csv", &text)], json!({"path": "e.csv"}));
    assert_eq!(edges(&loaded.dataset), ["-3>-x", "=1+1>@a,b"]);
}
