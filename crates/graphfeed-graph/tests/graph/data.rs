use std::{fs, io::Write, sync::Arc};

use graphfeed_graph::{
    Dataset, Edges, Features, GraphBuilder, LabelValues, Labels, NodeId, Normalize, Splits, Table,
    files::{Existing, write_atomically},
    random,
};
use half::{bf16, f16};
use ndarray::{Array2, array, s};

use crate::assert_fails;

fn gather(features: &dyn Features, rows: &[u32]) -> Vec<f32> {
    let mut out = vec![f32::NAN; rows.len() * features.width()];
    features.gather(rows, &mut out).unwrap();
    out
}

/// The path 0-1-2-3, each node's feature being its id.
fn path() -> Dataset {
    let edges = Edges::from_pairs([(0, 1), (1, 2), (2, 3)]).undirected(true).with_ids();
    let features = Array2::from_shape_fn((4, 1), |(node, _)| node as f32);
    Dataset::new(GraphBuilder::plain(4, edges).unwrap().features(features).unwrap().build())
}

#[test]
fn every_element_type_and_layout_gathers_the_same_rows() {
    let values = Array2::from_shape_fn((20, 3), |(row, column)| (row * 3 + column) as f32);
    let rows: Vec<u32> = (0..30).map(|index| index * 7 % 20).collect();
    let expected: Vec<_> = rows.iter().flat_map(|&row| values.row(row as usize).to_vec()).collect();
    for table in [
        Table::from_array(values.clone()),
        Table::from_array(values.t().as_standard_layout().into_owned().reversed_axes()),
        Table::from_array(values.mapv(f16::from_f32)),
        Table::from_array(values.mapv(bf16::from_f32)),
        Table::from_array(values.mapv(|value| value as i64)),
    ] {
        assert_eq!(gather(&table.unwrap(), &rows), expected);
    }
    let middle = Table::from_array(values.slice_move(s![1..2, ..])).unwrap();
    assert_eq!((middle.rows(), gather(&middle, &[0])), (1, vec![3.0, 4.0, 5.0]));
    assert_fails(middle.gather(&[1], &mut [0.0; 3]), "row is 1");
}

#[test]
fn normalisation_takes_statistics_from_training_rows_only() {
    let raw = Arc::new(
        Table::from_array(array![[1f32, 3.0], [3.0, 3.0], [0.0, 0.0], [-6.0, 2.0]]).unwrap(),
    );
    let normalized = |how: Normalize| {
        let features = how.fit(&*raw, &[NodeId(0), NodeId(1)]).unwrap().apply(raw.clone()).unwrap();
        gather(&*features, &[0, 1, 2, 3])
    };
    assert_eq!(normalized(Normalize::Row), [0.25, 0.75, 0.5, 0.5, 0.0, 0.0, -0.75, 0.25]);
    assert_eq!(normalized(Normalize::Standardize), [-1.0, 0.0, 1.0, 0.0, -2.0, -3.0, -8.0, -1.0]);
}

#[test]
fn the_training_subgraph_holds_nothing_of_other_nodes() {
    let splits = Splits::from_indices(vec![3, 0, 2], vec![1], vec![]).unwrap();
    let whole = path().with_labels(Labels::single([5, 6, -1, 7]).unwrap()).unwrap();
    let part = whole.with_splits(splits).unwrap().training_subgraph().unwrap();
    assert_eq!(part.origin().unwrap(), [0, 2, 3].map(NodeId));
    assert_eq!(gather(&**part.features().unwrap(), &[0, 1, 2]), [0.0, 2.0, 3.0]);
    assert_eq!(part.labels().unwrap(), &Labels::single([5, -1, 7]).unwrap());
    let relation = part.graph().plain().unwrap();
    assert_eq!(relation.incoming().offsets(), [0, 0, 1, 2]);
    assert_eq!(relation.incoming().all_neighbors(), [NodeId(2), NodeId(1)]);
    assert_eq!(relation.ids().unwrap(), [2, 2]);
}

#[test]
fn multi_labels_tell_no_class_from_no_label() {
    let labels =
        Labels::multi(array![[0.0, 0.0], [f32::NAN, f32::NAN], [0.0, 1.0]].view()).unwrap();
    let LabelValues::Multi { flags, known } = labels.values() else { panic!("single") };
    assert_eq!((&**flags, &**known), (&[0, 0, 0, 0, 0, 1][..], &[1, 0, 1][..]));
}

#[test]
fn random_splits_are_seeded_and_disjoint() {
    let split =
        |seed| Splits::random((0..100).map(NodeId).collect(), [0.6, 0.1, 0.3], seed).unwrap();
    assert_eq!(split(1).named().map(|(_, nodes)| nodes.len()), [60, 10, 30]);
    let mut all = split(1).named().map(|(_, nodes)| nodes.to_vec()).concat();
    all.sort();
    assert!(all.into_iter().eq((0..100).map(NodeId)));
    assert_eq!(split(1), split(1));
    assert_ne!(split(1), split(2));
    assert_ne!(random::key(1, "epoch", &[0]), random::key(0, "epoch", &[1]));
}

#[test]
fn bad_data_names_its_cause() {
    let split = |train: &[i32], test: &[i32]| {
        path().with_splits(Splits::from_indices(train.to_vec(), vec![], test.to_vec())?)
    };
    assert_fails(split(&[0, 1], &[1]), "train and test splits overlap: node 1");
    assert_fails(split(&[0, 0], &[]), "listed twice");
    assert_fails(split(&[0], &[4]), "entry 0 of the test split is 4");
    assert_fails(Splits::random(vec![], [0.9, 0.2, 0.0], 0), "sum to at most 1");
    assert_fails(Table::from_array(array![[0.0, 0.0], [0.0, f32::NAN]]), "row 1, column 1 is NaN");
    assert_fails(path().with_labels(Labels::single([0]).unwrap()), "expected 4, found 1");
    assert_fails(Labels::single([1i64 << 40]), "classes must be below");
    assert_fails(Labels::multi(array![[0, 2]].view()), "flag 2");
}

#[test]
fn a_failed_or_refused_write_leaves_the_old_file() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("new/file");
    write_atomically(&path, Existing::Refuse, |out| out.write_all(b"old")).unwrap();
    assert_fails(
        write_atomically(&path, Existing::Refuse, |out| out.write_all(b"new")),
        "new/file",
    );
    assert_fails(
        write_atomically(&path, Existing::Replace, |_| Err(std::io::Error::other("full"))),
        "full",
    );
    assert_eq!(fs::read(&path).unwrap(), b"old");
    assert_eq!(fs::read_dir(folder.path().join("new")).unwrap().count(), 1);
}
