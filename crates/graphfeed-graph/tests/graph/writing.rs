//! How files are written, and what is left of writers that were killed.

use std::{
    fs::{self, Permissions},
    io::Write,
    os::unix::fs::{PermissionsExt, symlink},
    path::Path,
};

use graphfeed_graph::files::{Existing, PartialFolder, clear_partials, write_atomically};

use crate::assert_fails;

fn write(path: &Path, existing: Existing) -> graphfeed_graph::Result<()> {
    write_atomically(path, existing, |out| out.write_all(b"new"))
}

fn names(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).unwrap();
    let mut names = Vec::from_iter(entries.map(|e| e.unwrap().file_name().into_string().unwrap()));
    names.sort();
    names
}

#[test]
fn links_are_followed_and_stay() {
    let folder = tempfile::tempdir().unwrap();
    let at = |name: &str| folder.path().join(name);
    fs::create_dir(at("inner")).unwrap();
    symlink("inner/second", at("first")).unwrap();
    symlink("../end", at("inner/second")).unwrap();
    write(&at("first"), Existing::Refuse).unwrap();
    fs::write(at("end"), "old").unwrap();
    assert_fails(write(&at("first"), Existing::Refuse), "exists");
    assert_eq!(fs::read(at("end")).unwrap(), b"old");
    write(&at("first"), Existing::Replace).unwrap();
    assert_eq!(fs::read(at("end")).unwrap(), b"new");

    symlink("circle", at("circle")).unwrap();
    assert_fails(write(&at("circle"), Existing::Replace), "circle");
    assert!(["first", "inner/second", "circle"].iter().all(|name| at(name).is_symlink()));
}

#[test]
fn a_replaced_file_has_its_mode_from_the_first_byte() {
    let folder = tempfile::tempdir().unwrap();
    for mode in [0o600, 0o444, 0o666, 0o750] {
        let path = folder.path().join(mode.to_string());
        fs::write(&path, "old").unwrap();
        fs::set_permissions(&path, Permissions::from_mode(mode)).unwrap();
        write_atomically(&path, Existing::Replace, |out| {
            assert_eq!(out.get_ref().metadata()?.permissions().mode() & 0o7777, mode);
            out.write_all(b"new")
        })
        .unwrap();
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o7777, mode);
        assert_eq!(fs::read(path).unwrap(), b"new");
    }
}

#[test]
fn only_our_abandoned_files_and_folders_are_cleared() {
    let folder = tempfile::tempdir().unwrap();
    let at = |name: &str| folder.path().join(name);
    let foreign = [".partial-backup", ".partial-graphfeed-notes.txt", ".partial-x", "a.partial"];
    for name in foreign.iter().chain(&[".partial-graphfeed-a1B2c3", ".partial-a1B2c3"]) {
        fs::write(at(name), "").unwrap();
    }
    fs::create_dir_all(at(".partial-graphfeed-Folder/inner")).unwrap();
    symlink("a.partial", at(".partial-graphfeed-Linked")).unwrap();
    let in_use = PartialFolder::new_in(folder.path()).unwrap();
    write_atomically(&at("outer"), Existing::Refuse, |out| {
        write(&at("inner"), Existing::Refuse).unwrap();
        // Only in a folder of ours is such a name surely ours.
        assert!(at(".partial-a1B2c3").exists());
        clear_partials(folder.path());
        out.write_all(b"new")
    })
    .unwrap();
    assert!(in_use.path().is_dir());
    drop(in_use);
    let mut kept = [&foreign[..], &[".partial-graphfeed-Linked", "inner", "outer"]].concat();
    kept.sort_unstable();
    assert_eq!(names(folder.path()), kept);
}

#[test]
fn writers_in_one_folder_never_clear_or_tear_each_others_files() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("shared");
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                for _ in 0..25 {
                    write(&path, Existing::Replace).unwrap();
                    assert_eq!(fs::read(&path).unwrap(), b"new");
                }
            });
        }
    });
    assert_eq!(names(folder.path()), ["shared"]);
}
