//! Parquet files that pyarrow wrote.

use serde_json::json;

use crate::{
    samples::{Files, files},
    support::*,
};

fn frames() -> Files {
    files([
        ("edges.parquet", &include_bytes!("../parquet/edges.parquet")[..]),
        ("nodes.parquet", include_bytes!("../parquet/nodes.parquet")),
    ])
}

#[test]
#[cfg(feature = "parquet")]
fn columns_of_every_usual_type_are_read() {
    let config = json!({
        "edges": {"path": "edges.parquet", "weight": "w", "time": "at"},
        "features": "nodes.parquet",
        "labels": "nodes.parquet",
    });
    let dataset = try_files(&frames(), &config).unwrap().dataset;
    let expected = ["ann>bob*0.1@1706745600", "bob>cy*2@1706745601.5", "cy>ann*3@1706832000"];
    assert_eq!(edges(&dataset), expected);
    assert_eq!(features(&dataset), [1., 0., 1.5, 2., 2., 1., -1., 0., 3., 1., 0.5, 1e-9]);
    assert_eq!(labels(&dataset), ["ann:", "bob:dog", "cy:cat"]);

    let mut cut = frames();
    cut[0].1.truncate(300);
    assert_says(&try_files(&cut, &config).unwrap_err().to_string(), &["edges.parquet"]);
}

#[test]
#[cfg(not(feature = "parquet"))]
fn the_error_names_the_feature_to_build_with() {
    let error = try_files(&frames(), &json!({"path": "edges.parquet"})).unwrap_err();
    assert_says(&error.to_string(), &["--features parquet"]);
}
