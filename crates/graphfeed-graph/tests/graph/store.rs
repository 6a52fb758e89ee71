use std::{assert_matches, fs, path::Path};

use graphfeed_graph::{
    Dataset, Edges, Error, Features, GraphBuilder, Labels, Name, Names, NodeId, Splits, Table,
    Values,
    files::Existing,
    store::{self, FILE_NAME, Metadata, Precision, Store},
};
use ndarray::{Array2, array};
use proptest::prelude::*;
use xxhash_rust::xxh3::xxh3_64;

use crate::{assert_fails, seeded};

/// Has one of everything that a store can hold.
fn typed() -> graphfeed_graph::Result<Dataset> {
    let buys = Edges::from_pairs([(1, 2), (0, 2), (1, 0)])
        .with_weights(vec![0.5, -1.0, 2.0])
        .with_times(vec![1289241911.72836, 2.0, 3.0])
        .with_feature("count", Table::from_array(array![[i64::MAX], [2], [3]])?)?;
    let graph = GraphBuilder::new()
        .nodes("user", 2)?
        .nodes("item", 3)?
        .node_names("user", Names::texts(["Zoë", "=1+1"]))?
        .node_names("item", Names::integers([-4, 9, 1 << 40]))?
        .node_feature("item", "x", Table::new(vec![0.1f32, 2.0, 3.0, 4.0, 5.0, 6.0], 2)?)?
        .edges("user", "buys", "item", buys)?
        .edges("item", "like", "item", Edges::from_pairs([(0, 1), (0, 1), (2, 2)]))?
        .build();
    let labels = Labels::multi(array![[1.0, 0.0], [-1.0, -1.0], [1.0, 1.0]].view())?;
    Dataset::about(graph, "item")?
        .with_labels(labels.with_class_names(Names::texts(["new", "used"]))?)?
        .with_splits(Splits::from_indices([2], [0], [1])?)
}

fn plain(features: Array2<f32>) -> Dataset {
    let builder = GraphBuilder::plain(features.nrows(), Edges::from_pairs([(0, 1)])).unwrap();
    Dataset::new(builder.features(features).unwrap().build())
}

fn all_rows(features: &dyn Features) -> Vec<f32> {
    let mut values = vec![0.0; features.rows() * features.width()];
    features.gather(&Vec::from_iter(0..features.rows() as u32), &mut values).unwrap();
    values
}

fn write(dataset: &Dataset, folder: &Path) -> Vec<u8> {
    store::write_with(dataset, folder, Precision::F32, Metadata::new(), Existing::Replace).unwrap();
    fs::read(folder.join(FILE_NAME)).unwrap()
}

fn open_bytes(bytes: &[u8]) -> graphfeed_graph::Result<Store> {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join(FILE_NAME), bytes).unwrap();
    Store::open(folder.path())
}

#[test]
fn everything_survives_the_store() {
    let (folder, before) = (tempfile::tempdir().unwrap(), typed().unwrap());
    let metadata = Metadata::from([("key".into(), "value".into())]);
    store::write(&before, folder.path(), Precision::F32, metadata.clone()).unwrap();
    let store = Store::open(folder.path()).unwrap();
    store.verify().unwrap();
    let (after, graph) = (store.dataset(), store.dataset().graph());
    assert_eq!(store.metadata(), &metadata);
    assert_eq!(graph.fingerprint(), before.graph().fingerprint());
    assert_eq!((after.target(), after.labels()), (before.target(), before.labels()));
    assert_eq!(after.splits(), before.splits());
    assert_eq!(all_rows(&**after.features().unwrap()), [0.1, 2.0, 3.0, 4.0, 5.0, 6.0]);
    assert_eq!(graph.node_sets()[0].name_of(NodeId(0)), Name::Text("Zoë"));
    assert_eq!(graph.node_sets()[1].name_of(NodeId(2)), Name::Integer(1 << 40));
    let buys = graph.relation("buys").unwrap();
    assert_eq!(buys.ids().unwrap(), [2, 1, 0]);
    let counts = buys.features().get("count").unwrap().as_table().unwrap();
    assert_eq!(counts.values(), &Values::from(vec![i64::MAX, 2, 3]));
}

#[test]
fn features_of_many_blocks_are_rounded_to_the_precision() {
    let values = Array2::from_shape_fn((3001, 701), |(y, x)| (y * 7 + x) as f32 / 9.0);
    let dataset = plain(values.clone());
    type Round = fn(f32) -> f32;
    let roundings: [(_, Round); 3] = [
        (Precision::F32, |value| value),
        (Precision::F16, |value| half::f16::from_f32(value).into()),
        (Precision::Bf16, |value| half::bf16::from_f32(value).into()),
    ];
    for (precision, round) in roundings {
        let folder = tempfile::tempdir().unwrap();
        store::write(&dataset, folder.path(), precision, Metadata::new()).unwrap();
        let store = Store::open(folder.path()).unwrap();
        store.verify().unwrap();
        assert!(
            values.iter().map(|&v| round(v)).eq(all_rows(&**store.dataset().features().unwrap()))
        );
    }
}

#[test]
fn a_failed_import_keeps_the_old_store_and_a_new_one_spares_its_readers() {
    let folder = tempfile::tempdir().unwrap();
    let old = write(&plain(array![[1.0], [2.0]]), folder.path());
    let reader = Store::open(folder.path()).unwrap();
    let large = plain(array![[1.0], [7e4]]);
    let overflow = store::write(&large, folder.path(), Precision::F16, Metadata::new());
    assert_fails(overflow, "70000 in row 1, column 0");
    assert_eq!(fs::read(folder.path().join(FILE_NAME)).unwrap(), old);
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    assert_ne!(write(&large, folder.path()), old);
    assert_eq!(all_rows(&**reader.dataset().features().unwrap()), [1.0, 2.0]);
}

#[test]
fn a_mapped_table_tells_where_its_rows_lie_even_after_another_import() {
    use std::io::{Read, Seek, SeekFrom};
    let folder = tempfile::tempdir().unwrap();
    let original = plain(ndarray::array![[1.0, 2.0], [3.0, 4.0]]);
    assert!(original.features().unwrap().as_table().unwrap().location().is_none());
    write(&original, folder.path());
    let store = Store::open(folder.path()).unwrap();
    write(&plain(Array2::zeros((2, 2))), folder.path());
    let location = store.dataset().features().unwrap().as_table().unwrap().location().unwrap();
    let mut row = [0f32; 2];
    let second_row = location.offset + 2 * location.element.bytes() as u64;
    (&*location.file).seek(SeekFrom::Start(second_row)).unwrap();
    (&*location.file).read_exact(bytemuck::cast_slice_mut(&mut row)).unwrap();
    assert_eq!(row, [3.0, 4.0]);
}

#[test]
fn only_the_same_data_or_a_wreck_is_replaced_by_default() {
    let folder = tempfile::tempdir().unwrap();
    let (path, old) = (folder.path().join(FILE_NAME), plain(array![[1.0], [2.0]]));
    let note = Metadata::from([("key".into(), "value".into())]);
    let put =
        |dataset: &Dataset| store::write(dataset, folder.path(), Precision::F32, note.clone());
    let whole = write(&old, folder.path());
    assert_matches!(put(&plain(array![[1.0], [2.5]])), Err(Error::OtherStore(_)));
    assert_eq!(fs::read(&path).unwrap(), whole);
    put(&old).unwrap();
    assert_eq!(Store::open(folder.path()).unwrap().metadata(), &note);

    let newer = [&whole[..8], &[3], &whole[9..]].concat();
    for (bytes, is_replaced) in [(&whole[..100], true), (&[], true), (&newer[..], false)] {
        fs::remove_file(&path).unwrap();
        fs::write(&path, bytes).unwrap();
        assert_eq!(put(&old).is_ok(), is_replaced);
    }
}

#[test]
fn other_peoples_files_are_left_alone() {
    for name in ["notes.txt", FILE_NAME] {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join(name), "mine").unwrap();
        let result =
            store::write(&typed().unwrap(), folder.path(), Precision::F32, Metadata::new());
        assert_fails(result, "no store");
        assert_eq!(fs::read(folder.path().join(name)).unwrap(), b"mine");
    }
}

#[test]
fn every_cut_and_every_flipped_bit_is_found() {
    let folder = tempfile::tempdir().unwrap();
    let whole = write(&typed().unwrap(), folder.path());
    for at in 0..whole.len() {
        assert!(open_bytes(&whole[..at]).is_err(), "cut at {at}");
        let mut changed = whole.clone();
        changed[at] ^= 1 << (at % 8);
        let copy = folder.path().join("copy.graphfeed");
        fs::write(&copy, changed).unwrap();
        assert_fails(Store::open(&copy), "copy.graphfeed: ");
        assert_fails(Store::read(&copy), "copy.graphfeed: ");
    }
    let mut newer = whole.clone();
    newer[8] += 1;
    assert_fails(open_bytes(&newer), "version 3");
}

#[test]
fn undirected_merges_within_a_type_and_reverses_between_types() {
    let graph = typed().unwrap().graph().undirected().unwrap();
    let like = graph.relation("like").unwrap().incoming();
    assert_eq!(
        (like.offsets(), NodeId::rows(like.all_neighbors())),
        (&[0, 1, 2, 3][..], &[1, 0, 2][..])
    );
    let reverse = graph.relation("rev_buys").unwrap();
    assert_eq!(NodeId::rows(reverse.incoming().all_neighbors()), [2, 0, 2]);
    assert_eq!(reverse.weights().unwrap(), [-1.0, 2.0, 0.5]);
    assert_eq!(graph.undirected().unwrap().fingerprint(), graph.fingerprint());
}

proptest! {
    #![proptest_config(seeded())]

    /// The manifest's checksum is put right, so that the checks behind it are reached.
    #[test]
    fn a_manifest_with_any_number_changed_never_panics(
        which in any::<prop::sample::Index>(),
        number in prop_oneof![0u64..200, Just(u64::MAX), Just(1 << 32), Just(1 << 62)],
    ) {
        let whole = write(&typed().unwrap(), tempfile::tempdir().unwrap().path());
        let (body, trailer) = whole.split_at(whole.len() - 24);
        let len = u64::from_le_bytes(trailer[..8].try_into().unwrap()) as usize;
        let (sections, manifest) = body.split_at(body.len() - len);
        let starts: Vec<_> =
            (1..len).filter(|&at| manifest[at - 1] == b':' && manifest[at].is_ascii_digit()).collect();
        let (before, rest) = manifest.split_at(*which.get(&starts));
        let after = &rest[rest.iter().take_while(|byte| byte.is_ascii_digit()).count()..];
        let manifest = [before, number.to_string().as_bytes(), after].concat();
        let sizes = [manifest.len() as u64, xxh3_64(&manifest)].map(u64::to_le_bytes).concat();
        match open_bytes(&[sections, &manifest, &sizes, &trailer[16..]].concat()) {
            Ok(store) => prop_assert_eq!(all_rows(&**store.dataset().features().unwrap()).len(), 6),
            Err(error) => prop_assert!(error.to_string().contains("damaged")),
        }
    }
}
