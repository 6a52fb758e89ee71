//! MindRecord files of many shards and pages, from a writer that follows the format's description.

use std::{
    fs,
    path::{Path, PathBuf},
};

use graphfeed_datasets::{DatasetConfig, Result, load};
use graphfeed_graph::{EDGE_ID_FEATURE, Graph, NodeId, Values};
use serde_json::{Value, json};

const HEADER: usize = 1 << 14;
const PAGE: usize = 512;
const ROWS_PER_GROUP: usize = 3;
const WIDE: [i64; 5] = [-3, 300, -70_000, 1 << 40, 0];

struct Row {
    scalars: Value,
    /// Feature 1 of a node, if it has one.
    feature: Option<Vec<i64>>,
}

fn node(id: i64, node_type: i64, feature: Option<Vec<i64>>) -> Row {
    let scalars =
        json!({"attribute": "n", "first_id": id, "second_id": 0, "third_id": 0, "type": node_type});
    Row { scalars, feature }
}

fn edge(id: i64, from: i64, to: i64) -> Row {
    let scalars = json!({
        "attribute": "e", "first_id": id, "second_id": from, "third_id": to, "type": 7,
        "weight": id as f64 / 2.0
    });
    Row { scalars, feature: None }
}

/// Edge i leads from node 10 i, of type 1, to node 10 i + 1, of type 2. Edges come first.
fn rows() -> Vec<Row> {
    let edges = (0..12).map(|id| edge(id, 10 * id, 10 * id + 1));
    let feature = |id: i64| (id != 1).then(|| WIDE.map(|value| value + id).into());
    let nodes =
        (0..12).rev().flat_map(|id| [node(10 * id, 1, feature(id)), node(10 * id + 1, 2, None)]);
    edges.chain(nodes).collect()
}

fn array(values: &[i64], version: &str) -> Vec<u8> {
    if version == "2.0" {
        return values.iter().flat_map(|value| value.to_le_bytes()).collect();
    }
    let (mut widths, mut digits) = (vec![0u8; values.len().div_ceil(4)], Vec::new());
    for (index, &value) in values.iter().enumerate() {
        let fits = |code: &u8| matches!(value >> ((8 << code) - 1), 0 | -1);
        let code = (0..4).find(fits).unwrap();
        widths[index / 4] |= code << (6 - 2 * (index % 4));
        digits.extend(&value.to_le_bytes()[..1 << code]);
    }
    [&(values.len() as u32).to_be_bytes()[..], &widths, &digits].concat()
}

fn after_length(length: fn(u64) -> [u8; 8], bytes: &[u8]) -> Vec<u8> {
    [&length(bytes.len() as u64)[..], bytes].concat()
}

/// Each row group has a blob page, and every two share a raw page.
fn pages(rows: &[&Row], version: &str) -> (Vec<Value>, Vec<Vec<u8>>) {
    let blob = |row: &&Row| {
        let (values, index) = row.feature.as_deref().map_or((&[0][..], -1), |values| (values, 1));
        let arrays = [array(values, version), array(&[index], version)];
        after_length(u64::to_le_bytes, &arrays.map(|a| after_length(u64::to_be_bytes, &a)).concat())
    };
    let raw =
        |row: &&Row| after_length(u64::to_le_bytes, &rmp_serde::to_vec(&row.scalars).unwrap());
    let (mut entries, mut contents) = (Vec::new(), Vec::new());
    let mut add = |kind, number: usize, [start, end]: [usize; 2], groups, bytes: Vec<u8>| {
        entries.push(json!({
            "page_id": contents.len(), "page_type": kind, "page_type_id": number,
            "page_size": bytes.len(), "start_row_id": start, "end_row_id": end,
            "row_group_ids": groups
        }));
        contents.push(bytes);
    };
    let groups: Vec<_> = rows.chunks(ROWS_PER_GROUP).enumerate().collect();
    for (number, groups) in groups.chunks(2).enumerate() {
        let (mut starts, mut scalars) = (Vec::new(), Vec::new());
        for &(id, rows) in groups {
            let range = [id * ROWS_PER_GROUP, id * ROWS_PER_GROUP + rows.len()];
            add("BLOB_DATA", id, range, vec![], rows.iter().flat_map(blob).collect());
            starts.push(json!({"id": id, "offset": scalars.len()}));
            scalars.extend(rows.iter().flat_map(raw));
        }
        add("RAW_DATA", number, [0, 0], starts, scalars);
    }
    (entries, contents)
}

/// Deals the rows out to the shards, and returns the last one's path.
fn write(folder: &Path, rows: &[Row], shards: usize, version: &str) -> PathBuf {
    let names: Vec<_> = (0..shards).map(|shard| format!("graph{shard}")).collect();
    let (scalar, list) = (json!({"type": "int64"}), json!({"type": "int64", "shape": [-1]}));
    for (shard, name) in names.iter().enumerate() {
        let (entries, contents) =
            pages(&Vec::from_iter(rows.iter().skip(shard).step_by(shards)), version);
        let header = json!({
            "version": version, "header_size": HEADER, "page_size": PAGE, "shard_id": shard,
            "shard_addresses": names, "page": (!entries.is_empty()).then_some(entries),
            "schema": [{
                "blob_fields": ["node_feature_1", "node_feature_index"],
                "schema": {
                    "attribute": {"type": "string"}, "first_id": scalar, "second_id": scalar,
                    "third_id": scalar, "type": scalar, "node_feature_1": list,
                    "node_feature_index": list
                }
            }]
        });
        let mut file = after_length(u64::to_le_bytes, header.to_string().as_bytes());
        for (index, content) in contents.iter().enumerate() {
            assert!(content.len() <= PAGE);
            file.resize(HEADER + index * PAGE, 0);
            file.extend(content);
        }
        fs::write(folder.join(name), file).unwrap();
    }
    folder.join(&names[shards - 1])
}

fn read(path: &Path) -> Result<Graph> {
    Ok(load(&DatasetConfig::at(path), 0)?.dataset.graph().clone())
}

#[track_caller]
fn assert_refused(path: &Path, cause: &str) {
    let message = read(path).unwrap_err().to_string();
    assert!(message.contains(cause), "`{message}` does not say `{cause}`");
}

#[test]
fn shards_pages_and_versions_give_one_graph() {
    for (shards, version) in [(1, "3.0"), (3, "3.0"), (2, "2.0"), (40, "3.0")] {
        let folder = tempfile::tempdir().unwrap();
        let graph = read(&write(folder.path(), &rows(), shards, version)).unwrap();
        let [first, second] = graph.node_sets() else { panic!("two types") };
        let ids = Vec::from_iter((0..12).map(|id| 10 * id + 1));
        assert_eq!((second.name(), second.names().unwrap().as_integers()), ("2", Some(&ids[..])));
        assert!(second.features().find("1").is_none());
        let row = |id| if id == 1 { [0; 5] } else { WIDE.map(|value| value + id) };
        let feature = first.features().get("1").unwrap().as_table().unwrap();
        assert_eq!(feature.values(), &Values::from(Vec::from_iter((0..12).flat_map(row))));

        let relation = graph.relation("1:7:2").unwrap();
        assert!(relation.incoming().iter().all(|(node, sources)| sources == [node]));
        assert_eq!(relation.weights().unwrap()[relation.incoming().positions(NodeId(5))], [2.5]);
        let ids = relation.features().get(EDGE_ID_FEATURE).unwrap().as_table().unwrap();
        assert_eq!(ids.values(), &Values::from(Vec::from_iter(0..12i64)));
    }
}

#[test]
fn rows_that_make_no_graph_are_named() {
    let folder = tempfile::tempdir().unwrap();
    for (extra, cause) in [
        (edge(99, 0, 5), "edge 99 names the node 5"),
        (node(11, 1, None), "node id 11 is repeated"),
        (node(5, 1, Some(vec![1, 2])), "id 0 has 5 values and id 5 has 2"),
    ] {
        let rows = Vec::from_iter(rows().into_iter().chain([extra]));
        assert_refused(&write(folder.path(), &rows, 1, "3.0"), cause);
    }
    assert_refused(&write(folder.path(), &rows(), 1, "4.0"), "version is 4.0");
    let path = write(folder.path(), &rows(), 2, "3.0");
    fs::copy(&path, folder.path().join("graph0")).unwrap();
    assert_refused(&path, "graph0: it is not shard 0");
    fs::remove_file(folder.path().join("graph0")).unwrap();
    assert_refused(&path, "graph0");
}

#[test]
fn damage_never_panics_and_a_cut_is_always_noticed() {
    let folder = tempfile::tempdir().unwrap();
    let rows = [node(1, 1, Some(WIDE.into())), node(2, 2, None), edge(1, 1, 2), edge(2, 2, 1)];
    let path = write(folder.path(), &rows, 1, "3.0");
    let whole = fs::read(&path).unwrap();
    let mut refused = 0;
    for at in (0..whole.len()).filter(|&at| at >= HEADER || whole[at] != 0) {
        let mut damaged = whole.clone();
        damaged[at] = if whole[at].is_ascii_digit() { b'9' } else { !whole[at] };
        fs::write(&path, damaged).unwrap();
        refused += usize::from(read(&path).is_err());
        fs::write(&path, &whole[..at]).unwrap();
        assert!(read(&path).is_err(), "cut at {at}");
    }
    assert!(refused > 1000, "only {refused} were refused");
}
