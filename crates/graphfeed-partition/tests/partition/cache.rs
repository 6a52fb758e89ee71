use std::{
    fs,
    path::{Path, PathBuf},
    time::SystemTime,
};

use graphfeed_partition::{PartitionOptions, partition, partition_cached};

use crate::{graph, grid, into};

fn files(cache: &Path) -> Vec<PathBuf> {
    fs::read_dir(cache.join("partitions")).unwrap().map(|entry| entry.unwrap().path()).collect()
}

#[test]
fn a_sound_file_is_reused_and_a_damaged_one_rebuilt() {
    let cache = tempfile::tempdir().unwrap();
    let cached = || partition_cached(&grid(20), &into(4), cache.path()).unwrap();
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
    for (edge, options) in [(1, into(2)), (2, into(2)), (1, into(3)), (1, reseeded)] {
        partition_cached(&graph(4, [(0, edge)]), &options, cache.path()).unwrap();
    }
    assert_eq!(files(cache.path()).len(), 4);
}

#[test]
fn a_cache_that_cannot_be_written_is_no_error() {
    let not_a_folder = tempfile::NamedTempFile::new().unwrap();
    assert_eq!(partition_cached(&grid(9), &into(3), not_a_folder.path()).unwrap().parts(), 3);
}
