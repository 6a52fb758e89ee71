//! One small data set in every layout, written without the crate's own writers.
//!
//! It has the edges 0-1, 0-2, 1-2 and 2-3, the features [`X`], the labels 0, 1, 0, 1, and the split
//! {0}, {1}, {2, 3}. The fuzzer starts from these files too.

use std::{
    collections::BTreeMap,
    fs,
    io::{Cursor, Write},
    path::Path,
};

use flate2::{Compression, write::GzEncoder};
use graphfeed_datasets::DatasetConfig;
use serde_json::{Value, json};
use zip::{
    CompressionMethod::{Deflated, Stored},
    ZipWriter,
    write::SimpleFileOptions,
};

pub const X: [f64; 8] = [1., 0., 0., 2., 3., 0., 0., 4.];
pub const SOURCES: [f64; 8] = [0., 0., 1., 1., 2., 2., 2., 3.];
pub const TARGETS: [f64; 8] = [1., 2., 0., 2., 0., 1., 3., 2.];
const Y: [f64; 4] = [0., 1., 0., 1.];

/// Names and contents. `a.npz/b` is an archive's member, and a name in `.gz` is packed when written.
pub type Files = Vec<(String, Vec<u8>)>;

pub struct Sample {
    pub name: &'static str,
    pub config: Value,
    pub files: Files,
}

/// Writes `files` into `folder`, and gives the config whose paths count from there.
pub fn write(folder: &Path, files: &Files, config: &Value) -> DatasetConfig {
    let put = |name: &str, bytes: &[u8]| {
        let path = folder.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    };
    let mut archives = BTreeMap::new();
    for (name, bytes) in files {
        if let Some((stem, member)) = name.split_once(".npz/") {
            let zip = archives.entry(stem).or_insert(ZipWriter::new(Cursor::new(Vec::new())));
            // Both kinds of member occur, but deflating all would slow the fuzzer.
            let method = if member == "indices" { Deflated } else { Stored };
            let options = SimpleFileOptions::default().compression_method(method);
            zip.start_file(format!("{member}.npy"), options).unwrap();
            zip.write_all(bytes).unwrap();
        } else if name.ends_with(".gz") {
            let mut packed = GzEncoder::new(Vec::new(), Compression::fast());
            packed.write_all(bytes).unwrap();
            put(name, &packed.finish().unwrap());
        } else {
            put(name, bytes);
        }
    }
    for (stem, zip) in archives {
        put(&format!("{stem}.npz"), zip.finish().unwrap().get_ref());
    }
    let mut config: DatasetConfig = serde_json::from_value(config.clone()).unwrap();
    config.paths_mut().into_iter().for_each(|path| *path = folder.join(&*path));
    config
}

pub fn files<'a>(named: impl IntoIterator<Item = (&'a str, impl AsRef<[u8]>)>) -> Files {
    named.into_iter().map(|(name, bytes)| (name.into(), bytes.as_ref().into())).collect()
}

fn encode(dtype: &str, value: f64) -> Vec<u8> {
    let mut bytes = match &dtype[1..] {
        "f2" => half::f16::from_f64(value).to_le_bytes().to_vec(),
        "f4" => (value as f32).to_le_bytes().into(),
        "f8" => value.to_le_bytes().into(),
        whole => (value as i64).to_le_bytes()[..whole[1..].parse().unwrap()].into(),
    };
    if dtype.starts_with('>') {
        bytes.reverse();
    }
    bytes
}

pub fn npy_header(dtype: &str, shape: &[usize], column_major: bool) -> Vec<u8> {
    let shape: String = shape.iter().map(|len| format!("{len}, ")).collect();
    let order = if column_major { "True" } else { "False" };
    let text = format!("{{'descr': '{dtype}', 'fortran_order': {order}, 'shape': ({shape}), }}\n");
    [b"\x93NUMPY\x01\x00", &(text.len() as u16).to_le_bytes()[..], text.as_bytes()].concat()
}

/// An array of row-major `values`, stored in either order.
pub fn npy_in_order(dtype: &str, shape: &[usize], values: &[f64], column_major: bool) -> Vec<u8> {
    let stored = (0..values.len()).map(|at| match *shape {
        [rows, width] if column_major => values[at % rows * width + at / rows],
        _ => values[at],
    });
    let header = npy_header(dtype, shape, column_major);
    header.into_iter().chain(stored.flat_map(|value| encode(dtype, value))).collect()
}

pub fn npy(dtype: &str, shape: &[usize], values: &[f64]) -> Vec<u8> {
    npy_in_order(dtype, shape, values, false)
}

pub fn list(values: &[f64]) -> Vec<u8> {
    npy("<i8", &[values.len()], values)
}

fn edge_index() -> Vec<u8> {
    npy("<i8", &[2, 8], &[SOURCES, TARGETS].concat())
}

fn x() -> Vec<u8> {
    npy("<f4", &[4, 2], &X)
}

/// The adjacency matrix, under keys that start with `prefix`.
pub fn adjacency(prefix: &str, format: &str) -> Files {
    let places = match format {
        "coo" => [("row", list(&SOURCES)), ("col", list(&TARGETS))],
        _ => [("indptr", list(&[0., 2., 4., 7., 8.])), ("indices", list(&TARGETS))],
    };
    let format = [npy_header("|S3", &[], false), format.into()].concat();
    let rest = [("format", format), ("shape", list(&[4., 4.])), ("data", list(&[1.; 8]))];
    places.into_iter().chain(rest).map(|(key, bytes)| (format!("{prefix}{key}"), bytes)).collect()
}

/// Python 2's pickle of a NumPy array.
fn pickled(dtype: &str, shape: &[u8], values: &[f64]) -> Vec<u8> {
    let data: Vec<_> = values.iter().flat_map(|&value| encode(dtype, value)).collect();
    let shape: Vec<_> = shape.iter().flat_map(|&len| [b'K', len]).collect();
    let parts: [&[u8]; 8] = [
        b"cnumpy.core.multiarray\n_reconstruct\ncnumpy\nndarray\nK\x00\x85U\x01b\x87R(K\x01(",
        &shape,
        b"tcnumpy\ndtype\nU\x02",
        &dtype.as_bytes()[1..],
        b"K\x00K\x01\x87R(K\x03U\x01<NNNtb\x89U",
        &[data.len() as u8],
        &data,
        b"tb",
    ];
    parts.concat()
}

fn planetoid() -> Files {
    let whole = |body: Vec<u8>| [b"\x80\x02", &body[..], b"."].concat();
    let matrix = |columns: [f64; 2], values: [f64; 2]| {
        let parts: [&[u8]; 7] = [
            b"cscipy.sparse.csr\ncsr_matrix\n)\x81}(U\x06_shapeK\x02K\x02\x86U\x06indptr",
            &pickled("<i4", &[3], &[0., 1., 2.]),
            b"U\x07indices",
            &pickled("<i4", &[2], &columns),
            b"U\x04data",
            &pickled("<f4", &[2], &values),
            b"ub",
        ];
        whole(parts.concat())
    };
    let graph =
        b"ccollections\ndefaultdict\nc__builtin__\nlist\n\x85Rq\x01(K\x00](K\x01K\x02K\x01e\
        K\x01](K\x00K\x02eK\x02](K\x00K\x01K\x03eK\x03]K\x02au";
    files([
        ("ind.toy.graph", whole(graph.into())),
        ("ind.toy.allx", matrix([0., 1.], [1., 2.])),
        ("ind.toy.tx", matrix([1., 0.], [4., 3.])),
        ("ind.toy.y", whole(pickled("<i4", &[1, 2], &[1., 0.]))),
        ("ind.toy.ally", whole(pickled("<i4", &[2, 2], &[1., 0., 0., 1.]))),
        ("ind.toy.ty", whole(pickled("<i4", &[2, 2], &[0., 1., 1., 0.]))),
        ("ind.toy.test.index", b"3\n2\n".into()),
    ])
}

fn ogb_split(folder: &str) -> Files {
    let lists = [("train", "0\n"), ("valid", "1\n"), ("test", "2\n3\n")];
    lists.map(|(name, ids)| (format!("split/{folder}/{name}.csv.gz"), ids.into())).into()
}

const EDGE_ROWS: &str = "0,1\n0,2\n1,0\n1,2\n2,0\n2,1\n2,3\n3,2\n";
const FEATURE_ROWS: &str = "1.0,0\n0,2.0\n3e0,0\n0,4\n";

/// The layouts that hold the graph, its features and labels, and mostly its split.
pub fn complete() -> Vec<Sample> {
    let at = |name, path: &str, parts: &[Files]| Sample {
        name,
        config: json!({ "path": path }),
        files: parts.concat(),
    };
    let tables = files([
        ("edges.csv", &*format!("source,target\n{EDGE_ROWS}")),
        ("features.tsv", "id\ta\tb\n3\t0\t4\n0\t1\t0\n1\t0\t2.0\n2\t3\t0\n"),
        ("labels.csv", "id;name;label\n1;\"b; \"\"B\"\"\";1\n0;a;0\n2;c;0\n3;d;1\n"),
        ("train.txt", "0\n"),
        ("val.json", "[1]"),
        ("test.txt", "# held out\n2\n3\n"),
    ]);
    let arrays = |prefix: &str, end: &str| {
        let arrays = [
            ("edge_index", edge_index()),
            ("x", x()),
            ("y", list(&Y)),
            ("train_idx", list(&[0.])),
            ("val_mask", npy("|b1", &[4], &[0., 1., 0., 0.])),
            ("test_idx", list(&[2., 3.])),
        ];
        Files::from(arrays.map(|(key, bytes)| (format!("{prefix}{key}{end}"), bytes)))
    };
    let attributes = files([
        ("all.npz/attr_indptr", list(&[0., 1., 2., 3., 4.])),
        ("all.npz/attr_indices", list(&Y)),
        ("all.npz/attr_data", list(&[1., 2., 3., 4.])),
        ("all.npz/attr_shape", list(&[4., 2.])),
        ("all.npz/labels", npy("|i1", &[4], &Y)),
    ]);
    let linqs = files([
        ("toy.cites", &*EDGE_ROWS.replace(',', "\t")),
        ("toy.content", "2\t3\t0\t0\n0\t1\t0\t0\n1\t0\t2\t1\n3\t0\t4\t1\n"),
    ]);
    let ogb_text = files([
        ("raw/edge.csv.gz", "0,1\n0,2\n1,2\n2,3\n"),
        ("raw/num-node-list.csv.gz", "4\n"),
        ("raw/num-edge-list.csv.gz", "4\n"),
        ("raw/node-feat.csv.gz", FEATURE_ROWS),
        ("raw/node-label.csv.gz", "0\n1\n0\n1\n"),
    ]);
    let ogb_binary = files([
        ("raw/data.npz/edge_index", edge_index()),
        ("raw/data.npz/num_nodes_list", list(&[4.])),
        ("raw/data.npz/num_edges_list", list(&[8.])),
        ("raw/data.npz/node_feat", x()),
        ("raw/node-label.npz/node_label", npy("<f4", &[4, 1], &Y)),
    ]);
    let saint = files([
        ("feats.npy", npy("<f8", &[4, 2], &X)),
        ("class_map.json", br#"{"3": 1, "0": 0, "1": 1, "2": 0}"#.into()),
        ("role.json", br#"{"tr": [0], "va": [1], "te": [2, 3]}"#.into()),
    ]);
    let node = |id: usize| json!({"id": id, "val": id == 1, "test": id > 1});
    let links = [(0, 1), (0, 2), (1, 2), (2, 3)].map(|(u, v)| json!({"source": u, "target": v}));
    let network = json!({"nodes": ([0, 1, 2, 3].map(node)), "links": links});
    let sage = files([
        ("toy-G.json", network.to_string().into()),
        ("toy-id_map.json", br#"{"2": 2, "0": 0, "1": 1, "3": 3}"#.into()),
        ("toy-class_map.json", saint[1].1.clone()),
        ("toy-feats.npy", x()),
    ]);
    let reddit = files([
        ("reddit_data.npz/feature", x()),
        ("reddit_data.npz/label", list(&Y)),
        ("reddit_data.npz/node_types", list(&[1., 2., 3., 3.])),
    ]);
    vec![
        at("tables", ".", &[tables]),
        at("arrays", ".", &[arrays("", ".npy")]),
        at("archive", "all.npz", &[arrays("all.npz/", "")]),
        at("gnn-benchmark", "all.npz", &[adjacency("all.npz/adj_", "csr"), attributes]),
        at("planetoid", ".", &[planetoid()]),
        at("linqs", ".", &[linqs]),
        at("ogb", ".", &[ogb_text, ogb_split("sales_ranking")]),
        at("binary ogb", ".", &[ogb_binary, ogb_split("time")]),
        at("graphsaint", ".", &[adjacency("adj_full.npz/", "csr"), saint]),
        at("graphsage", ".", &[sage]),
        at("reddit", ".", &[adjacency("reddit_graph.npz/", "coo"), reddit]),
    ]
}

/// The data set's nodes as papers, of which two authors wrote papers 0 and 3.
pub fn typed() -> Vec<Sample> {
    let text = files([
        ("raw/num-node-dict.csv.gz", "author,paper\n2,4\n"),
        ("raw/triplet-type-list.csv.gz", "author,writes,paper\npaper,cites,paper\n"),
        ("raw/relations/author___writes___paper/edge.csv.gz", "0,0\n1,3\n"),
        ("raw/relations/author___writes___paper/num-edge-list.csv.gz", "2\n"),
        ("raw/relations/paper___cites___paper/edge.csv.gz", EDGE_ROWS),
        ("raw/relations/paper___cites___paper/num-edge-list.csv.gz", "8\n"),
        ("raw/node-feat/paper/node-feat.csv.gz", FEATURE_ROWS),
        ("raw/nodetype-has-label.csv.gz", "author,paper\nFalse,True\n"),
        ("raw/node-label/paper/node-label.csv.gz", "0\n1\n0\n1\n"),
    ]);
    let binary = files([
        ("raw/num_nodes_dict.npz/author", list(&[2.])),
        ("raw/num_nodes_dict.npz/paper", list(&[4.])),
        ("raw/num_edges_dict.npz/author___writes___paper", list(&[2.])),
        ("raw/num_edges_dict.npz/paper___cites___paper", list(&[8.])),
        ("raw/edge_index_dict.npz/author___writes___paper", npy("<i8", &[2, 2], &[0., 1., 0., 3.])),
        ("raw/edge_index_dict.npz/paper___cites___paper", edge_index()),
        ("raw/node_feat.npz/paper", x()),
        ("raw/node-label.npz/paper", list(&Y)),
    ]);
    let ogb = |name, files| Sample {
        name,
        config: json!({"path": "."}),
        files: [files, ogb_split("time/paper")].concat(),
    };
    let tables = Sample {
        name: "typed tables",
        config: json!({
            "edges": [
                {"path": "writes.txt", "source_type": "author", "target_type": "paper"},
                {"path": "cites.csv", "source_type": "paper", "target_type": "paper"},
            ],
            "features": {"path": "x.npy", "node_type": "paper"},
            "labels": {"path": "y.json", "node_type": "paper"},
        }),
        files: files([
            ("writes.txt", b"0 0\n1 3\n".to_vec()),
            ("cites.csv", EDGE_ROWS.into()),
            ("x.npy", x()),
            ("y.json", b"[0, 1, 0, 1]".into()),
        ]),
    };
    vec![ogb("typed ogb", text), ogb("typed binary ogb", binary), tables]
}

/// Files with the edges alone, between ids from 1, each weighing the sum of its ends' ids.
pub fn weighted() -> Vec<Sample> {
    let alone = |name, text: &str| Sample {
        name,
        config: json!({ "path": name }),
        files: files([(name, text)]),
    };
    let banner = "%%MatrixMarket matrix coordinate real symmetric";
    let events = Sample {
        name: "events",
        config: json!({
            "edges": {"path": "events.csv", "weight": "Amount", "time": -1},
            "features": "ones.json",
            "labels": {"path": "tags.csv", "delimiter": "|"},
            "undirected": true,
        }),
        files: files([
            (
                "events.csv",
                "From;To;Amount;When\r\n1;2;3,0;2024-01-02\r\n1;3;4;3.1.2024\r\n\
                 2;3;5;2024-01-04T10:00:00+01:00\r\n3;4;7;5 Jan 2024\r\n",
            ),
            ("ones.json", r#"{"1": [0, 3], "2": [], "4": [1]}"#),
            ("tags.csv", "id,labels\n1,a|b\n2,b\n3,\"['a', 'c']\"\n4,NA\n"),
        ]),
    };
    vec![
        alone("toy.mtx", &format!("{banner}\n% note\n4 4 4\n2 1 3\n3 1 4.\n3 2 .5e1\n4 3 7\n")),
        alone("toy.graph", "% note\n4 4 011 1\n9 2 3 3 4\n9 1 3 3 5\n 9 1 4 2 5 4 7 \n9 3 7"),
        events,
    ]
}

/// Two graphs: the edge 0-1, and the path 0-1-2. Their nodes have the codes 6, 8 and 6, 7, 6, their
/// edges 1 and 2, 1, and their classes are 1 and 0.
pub fn collections() -> Vec<Sample> {
    let sample = |name, config, texts: &[(&str, &str)]| Sample {
        name,
        config,
        files: files(texts.iter().copied()),
    };
    let ogb = [
        ("raw/num-node-list.csv", "2\n3\n"),
        ("raw/num-edge-list.csv", "1\n2\n"),
        ("raw/edge.csv", "0,1\n0,1\n1,2\n"),
        ("raw/node-feat.csv.gz", "6\n8\n6\n7\n6\n"),
        ("raw/edge-feat.csv", "1\n2\n1\n"),
        ("raw/graph-label.csv", "1\n0\n"),
    ];
    let tu = [
        ("X_graph_indicator.txt", "1\n1\n2\n2\n2\n"),
        ("X_A.txt", "1, 2\n2, 1\n3, 4\n4, 3\n4, 5\n5, 4\n"),
        ("X_node_labels.txt", "6\n8\n6\n7\n6\n"),
        ("X_edge_labels.txt", "1\n1\n2\n2\n1\n1\n"),
        ("X_graph_labels.txt", "1\n0\n"),
    ];
    let restarting = [
        ("edges.csv", "mol,src,dst,bond\nb,0,1,2\na,0,1,1\nb,1,2,1\n"),
        ("features.csv", "mol,id,atom\nb,2,6\na,1,8\nb,0,6\na,0,6\nb,1,7\n"),
        ("labels.csv", "label,mol\n0,b\n1,a\n"),
    ];
    let one_table = [
        ("edges.csv", "src,dst,bond\n10,40,1\n20,30,2\n30,50,1\n"),
        ("atoms.csv", "id,mol,atom,toxic\n10,9,6,1\n20,10,6,0\n30,10,7,0\n40,9,8,1\n50,10,6,0\n"),
    ];
    let keys = |features: &str, labels: Value| {
        json!({
            "undirected": true,
            "edges": {"path": "edges.csv", "categorical": ["bond"]},
            "features": {"path": features, "graph": "mol", "categorical": ["atom"]},
            "labels": labels,
        })
    };
    vec![
        sample("OGB's graphs", json!({"path": "."}), &ogb),
        sample("TU", json!({"path": "."}), &tu),
        sample("ids that start again", keys("features.csv", json!("labels.csv")), &restarting),
        sample(
            "ids of all graphs",
            keys("atoms.csv", json!({"path": "atoms.csv", "column": "toxic"})),
            &one_table,
        ),
    ]
}

pub fn all() -> Vec<Sample> {
    [complete(), typed(), weighted(), collections()].into_iter().flatten().collect()
}
