use std::{
    fs,
    path::{Path, PathBuf},
    time::SystemTime,
};

use graphfeed_graph::NodeId;
use graphfeed_partition::{Method, PartitionOptions, partition, partition_cached};

use crate::{by, graph, grid, into};

fn files(cache: &Path) -> Vec<PathBuf> {
    fs::read_dir(cache.join("partitions")).unwrap().map(|entry| entry.unwrap().path()).collect()
}

#[test]
fn a_sound_file_is_reused_and_a_damaged_one_rebuilt() {
    let cache = tempfile::tempdir().unwrap();
    let cached = || partition_cached(&grid(20), &into(4), cache.path(), |_| {}).unwrap();
    let fresh = partition(&grid(20), &into(4)).unwrap();
    assert_eq!(cached(), fresh);

    let file = &files(cache.path())[0];
    let opened = fs::File::options().write(true).open(file).unwrap();
    opened.set_modified(SystemTime::UNIX_EPOCH).unwrap();
    assert_eq!(cached(), fresh);
    assert_eq!(file.metadata().unwrap().modified().unwrap(), SystemTime::UNIX_EPOCH);

    let sound = fs::read(file).unwrap();
    let flipped = [&[sound[0] ^ 1], &sound[1..]].concat();
    for damaged in [&[], &sound[..5], &sound[..sound.len() - 4], &flipped[..]] {
        fs::write(file, damaged).unwrap();
        assert_eq!(cached(), fresh);
        assert_eq!(fs::read(file).unwrap(), sound);
    }
}

#[test]
fn another_graph_or_option_gets_another_file() {
    let cache = tempfile::tempdir().unwrap();
    let reseeded = PartitionOptions { seed: 1, ..into(2) };
    let others = [
        into(3),
        reseeded,
        by(Method::Fast, 2),
        PartitionOptions { ignore_weights: true, ..into(2) },
        PartitionOptions { balance_edges: true, ..into(2) },
        PartitionOptions { balance_nodes: vec![NodeId(0)], ..into(2) },
        PartitionOptions { balance_nodes: vec![NodeId(1)], ..into(2) },
    ];
    for (edge, options) in [(1, into(2)), (2, into(2))].into_iter().chain(others.map(|o| (1, o))) {
        partition_cached(&graph(4, [(0, edge)]), &options, cache.path(), |_| {}).unwrap();
    }
    assert_eq!(files(cache.path()).len(), 9);
}

#[test]
fn a_cache_that_cannot_be_written_is_no_error() {
    let not_a_folder = tempfile::NamedTempFile::new().unwrap();
    assert_eq!(
        partition_cached(&grid(9), &into(3), not_a_folder.path(), |_| {}).unwrap().parts(),
        3
    );
}
