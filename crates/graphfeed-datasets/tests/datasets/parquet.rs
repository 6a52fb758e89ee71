//! Parquet files as other programs wrote them: see `../parquet/make.py`.

use std::path::Path;

use graphfeed_datasets::{Result, load};
use graphfeed_graph::Dataset;
use serde_json::{Value, json};

use crate::{samples, support::*};

/// Reads the files in `folder` that `keys` name.
fn open(folder: &str, keys: Value) -> Result<Dataset> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/parquet").join(folder);
    load(&samples::write(&folder, &Vec::new(), &keys), 0).map(|loaded| loaded.dataset)
}

#[test]
#[cfg(not(feature = "parquet"))]
fn the_error_names_the_feature_to_build_with() {
    for name in ["edges.parquet", "brotli.pq"] {
        let error = open("pandas", json!({ "path": name })).unwrap_err();
        assert_says(&error.to_string(), &["--features parquet"]);
    }
}

#[cfg(feature = "parquet")]
mod with_the_feature {
    use super::*;

    const EDGES: [&str; 3] =
        ["20>7*12@1706832000", "7>8*0.5@1706745600", "8>20*1.125@1706745601.5"];

    fn timed(path: &str) -> Value {
        json!({"path": path, "weight": "amount", "time": -1})
    }

    #[test]
    fn columns_of_every_usual_type_are_read() {
        let config = json!({
            "edges": {"path": "edges.parquet", "weight": "w", "time": "at"},
            "features": "nodes.parquet",
            "labels": "nodes.parquet",
        });
        let dataset = open("", config).unwrap();
        let expected = ["ann>bob*0.1@1706745600", "bob>cy*2@1706745601.5", "cy>ann*3@1706832000"];
        assert_eq!(edges(&dataset), expected);
        assert_eq!(features(&dataset), [1., 0., 1.5, 2., 2., 1., -1., 0., 3., 1., 0.5, 1e-9]);
        assert_eq!(labels(&dataset), ["ann:", "bob:dog", "cy:cat"]);
    }

    #[test]
    fn a_file_cut_short_is_refused() {
        let cut =
            samples::files([("e.parquet", &include_bytes!("../parquet/edges.parquet")[..300])]);
        let error = try_files(&cut, &json!({"path": "e.parquet"})).unwrap_err();
        assert_says(&error.to_string(), &["e.parquet"]);
    }

    #[test]
    fn every_writer_gives_the_same_data() {
        for writer in ["pandas", "polars", "duckdb", "spark"] {
            let nodes = "nodes.parquet";
            let keys = json!({"edges": timed("edges.parquet"), "features": nodes, "labels": nodes});
            let dataset = open(writer, keys).expect(writer);
            assert_eq!(edges(&dataset), EDGES, "{writer}");
            assert_eq!(features(&dataset), [31., 1., 0., 28., 2., -1.5, 45., 3., 0.25], "{writer}");
            assert_eq!(labels(&dataset), ["7:free", "8:", "20:paid"], "{writer}");
        }
    }

    #[test]
    fn any_name_and_compression_is_read() {
        for name in ["brotli.pq", "edges.parquet.gzip"] {
            assert_eq!(edges(&open("pandas", json!({"edges": timed(name)})).expect(name)), EDGES);
        }
        let genes = read(
            &[("e.csv", "PAR1,F2\nF2,PAR1")],
            json!({"edges": {"path": "e.csv", "header": false}}),
        );
        assert_eq!(edges(&genes.dataset), ["F2>PAR1", "PAR1>F2"]);
    }

    #[test]
    fn a_folder_of_parts_is_one_table() {
        let part = &include_bytes!("../parquet/spark/edges.parquet")[..];
        let files = samples::files([
            ("e/part-00000-c000.snappy.parquet", part),
            ("e/part-00001-c000.snappy.parquet", part),
            ("e/_SUCCESS", b""),
            ("x/part.0.parquet", include_bytes!("../parquet/pandas/index_named.parquet")),
        ]);
        let keys = json!({"edges": timed("e"), "features": "x"});
        let dataset = try_files(&files, &keys).unwrap().dataset;
        assert_eq!(edges(&dataset), EDGES.map(|edge| [edge; 2]).concat());
        assert_eq!(features(&dataset), [45., 2.5, 31., 0.5, 28., 1.5]);
    }

    #[test]
    fn uuids_are_spelt_as_text() {
        let dataset = open("duckdb", json!({"path": "uuids.parquet"})).unwrap();
        let expected = "01234567-89ab-cdef-0011-223344556677>02468acf-1357-9bde-0022-446688aaccee";
        assert_eq!(edges(&dataset), [expected]);
    }

    #[test]
    fn an_index_that_is_an_end_of_the_edges_is_a_question() {
        let asked = open("pandas", json!({"path": "indexed_edges.parquet"})).unwrap_err();
        assert_says(&asked.to_string(), &["--set dataset.edges.source=1"]);
        let keys = json!({"edges": {"path": "indexed_edges.parquet", "source": 1, "target": 0}});
        assert_eq!(edges(&open("pandas", keys).unwrap()), ["20>2", "7>1", "8>1"]);
    }

    /// Each node's id and features, from `index_NAME.parquet` beside an edge between `ends`.
    fn rows(name: &str, ends: [u32; 2], mut keys: Value) -> Result<String, String> {
        let file =
            format!("{}/tests/parquet/pandas/index_{name}.parquet", env!("CARGO_MANIFEST_DIR"));
        keys["path"] = file.into();
        let table =
            samples::files([("e.csv", format!("source,target\n{},{}\n", ends[0], ends[1]))]);
        let loaded = try_files(&table, &json!({"edges": "e.csv", "features": keys}));
        let dataset = loaded.map_err(|error| error.to_string())?.dataset;
        let (ids, values) = (labels(&dataset), features(&dataset));
        let rows = ids.iter().zip(values.chunks(values.len() / ids.len()));
        Ok(Vec::from_iter(rows.map(|(id, row)| format!("{id}{row:?}"))).join(" "))
    }

    #[test]
    fn the_index_of_pandas_holds_the_ids_where_nothing_else_can() {
        let cases = [
            ("named", [7, 8], "7:[45.0, 2.5] 8:[31.0, 0.5] 20:[28.0, 1.5]"),
            ("named_range", [10, 20], "10:[31.0, 0.5] 20:[28.0, 1.5] 30:[45.0, 2.5]"),
            ("unnamed_fractions", [7, 8], "7:[2.5, 45.0] 8:[0.5, 31.0] 20:[1.5, 28.0]"),
            ("default_fractions", [0, 1], "0:[0.5, 31.0] 1:[1.5, 28.0] 2:[2.5, 45.0]"),
            ("shuffled", [7, 8], "7:[31.0] 8:[28.0] 20:[45.0]"),
        ];
        for (name, ends, expected) in cases {
            assert_eq!(rows(name, ends, json!({})).unwrap(), expected, "{name}");
        }
    }

    #[test]
    fn an_unnamed_index_beside_whole_numbers_is_a_question() {
        let cases = [
            ("unnamed", [7, 8], ("id", -1), "7:[45.0, 2.5] 8:[31.0, 0.5] 20:[28.0, 1.5]"),
            ("unnamed_range", [1, 2], ("first_id", 1), "1:[31.0, 0.5] 2:[28.0, 1.5] 3:[45.0, 2.5]"),
            ("default", [0, 1], ("first_id", 0), "0:[31.0, 0.5] 1:[28.0, 1.5] 2:[45.0, 2.5]"),
        ];
        for (name, ends, (key, value), expected) in cases {
            let option = format!("--set dataset.features.{key}={value}");
            let asked = rows(name, ends, json!({})).unwrap_err();
            assert_says(&asked, &[&option, "--set dataset.features.id=0"]);
            assert_eq!(rows(name, ends, json!({ key: value })).unwrap(), expected, "{name}");
            let by_age = rows(name, [28, 31], json!({"id": 0})).unwrap();
            assert_eq!(by_age, "28:[1.5] 31:[0.5] 45:[2.5]", "{name}");
        }
    }
}
