//! What `--out` and `--trace` may name, and commands that are killed or lose their listeners.

use std::{
    fs::{self, File, Permissions},
    io,
    os::unix::fs::{FileTypeExt, PermissionsExt, symlink},
    process::{Command, Stdio},
    thread,
    time::Duration,
};

use crate::support::Desk;

const INPUT: &str = "would replace the input";

/// A desk with the arrays `ring`, and their run in `run`.
fn trained() -> Desk {
    let desk = Desk::new();
    desk.ring("ring", [0.3, 0.1, 0.2, 0.5, 0.9, 0.4]);
    desk.json("train ring --set train.out=run --set train.epochs=1 --set model.hidden=4");
    desk
}

#[test]
fn no_input_is_replaced_under_any_name() {
    let desk = trained();
    desk.json("import ring --out store");
    desk.write("edges.csv", "1,2\n2,1\n");
    desk.integers("parts.npy", &[6], &[0, 0, 0, 1, 1, 1]);
    let refuses = |command: &str, input: &str| {
        let before = desk.read(input);
        let ending = input.rsplit('.').next().unwrap();
        let [soft, hard] = ["soft", "hard"].map(|link| format!("{link}.{ending}"));
        symlink(input, desk.path(&soft)).unwrap();
        fs::hard_link(desk.path(input), desk.path(&hard)).unwrap();
        for name in [input, &soft, &hard] {
            desk.fails(&format!("{command} {name} --overwrite"), INPUT);
        }
        [soft, hard].iter().for_each(|link| fs::remove_file(desk.path(link)).unwrap());
        assert!(desk.read(input) == before, "{command} {input}");
    };
    refuses("walk edges.csv --out", "edges.csv");
    refuses("walk job.toml --out", "job.toml");
    refuses("walk store --out", "store/dataset.graphfeed");
    refuses("walk run --out", "run/best.bpk");
    refuses("walk run/config.toml --out", "run/split.csv");
    refuses("partition ring --out", "ring/y.npy");
    refuses("predict --run run --out", "ring/x.npy");
    refuses("predict --run run --out", "run/metrics.csv");
    refuses("predict --run run --pairs edges.csv --out", "edges.csv");
    refuses("profile ring --seconds 0.01 --trace", "ring/edge_index.npy");
    refuses("profile ring --seconds 0.01 --set partition.file=parts.npy --trace", "parts.npy");
    desk.fails("import store --out store --precision f16 --overwrite", INPUT);
    fs::create_dir(desk.path("batches")).unwrap();
    symlink("../ring/x.npy", desk.path("batches/batch_00000.npz")).unwrap();
    desk.fails("sample ring --out batches --overwrite", INPUT);
}

#[test]
fn earlier_outputs_beside_the_inputs_are_replaced_and_keep_their_mode() {
    let desk = trained();
    for (command, out) in [
        ("predict --run run", "ring/answers.csv"),
        ("predict --run run", "run/answers.csv"),
        ("partition ring --set partition.parts=2 --set partition.file=parts.npy", "parts.npy"),
    ] {
        desk.json(&format!("{command} --out {out}"));
        fs::set_permissions(desk.path(out), Permissions::from_mode(0o600)).unwrap();
        desk.json(&format!("{command} --out {out} --overwrite"));
        assert_eq!(desk.path(out).metadata().unwrap().permissions().mode() & 0o777, 0o600);
    }
}

#[test]
fn pipes_and_standard_output_get_what_a_file_gets() {
    let desk = trained();
    for (command, file) in [
        ("predict --run run", "a.csv"),
        ("partition ring --set partition.parts=2", "a.npy"),
        ("walk ring --set dataset.undirected=true", "a.txt"),
    ] {
        desk.json(&format!("{command} --out {file}"));
        // A link of our own, so that a fault here could not replace the system's.
        let out = format!("stdout-{file}-link");
        symlink("/dev/stdout", desk.path(&out)).unwrap();
        let printed = desk.command(&format!("{command} --out {out}")).output().unwrap();
        assert!(printed.status.success() && printed.stdout == desk.read(file), "{command}");

        desk.write("log", "before\n");
        let log = File::options().append(true).open(desk.path("log")).unwrap();
        let mut appends = desk.command(&format!("{command} --out {out} --overwrite"));
        assert!(appends.stdout(log).output().unwrap().status.success());
        assert_eq!(desk.read("log"), [&b"before\n"[..], &desk.read(file)].concat());
    }

    desk.json("sample ring --out files");
    let fifo = desk.path("pipes/batch_00000.npz");
    fs::create_dir(desk.path("pipes")).unwrap();
    assert!(Command::new("mkfifo").arg(&fifo).status().unwrap().success());
    let reader = thread::spawn(move || fs::read(fifo).unwrap());
    desk.json("sample ring --out pipes --overwrite");
    assert!(desk.path("pipes/batch_00000.npz").metadata().unwrap().file_type().is_fifo());
    assert!(reader.join().unwrap() == desk.read("files/batch_00000.npz"));
}

#[test]
fn the_next_command_clears_what_a_killed_one_left_but_not_what_a_live_one_writes() {
    let desk = Desk::new();
    desk.write("out/.partial-mine", "");
    let ours = || {
        let entries = fs::read_dir(desk.path("out")).unwrap().flatten();
        let mut ours = entries.filter(|e| e.file_name().to_string_lossy().contains("graphfeed"));
        ours.find(|entry| entry.metadata().is_ok_and(|file| file.len() > 0))
    };
    let mut long = desk.command("walk job.toml --set walk.per_node=10000 --out out/long.txt");
    let mut child = long.stderr(Stdio::null()).spawn().unwrap();
    while ours().is_none() {
        assert!(child.try_wait().unwrap().is_none(), "the walk ended early");
        thread::sleep(Duration::from_millis(2));
    }
    let paused = Command::new("sh").args(["-c", &format!("kill -STOP {}", child.id())]).status();
    let short = "walk job.toml --set walk.per_node=1 --set walk.length=2 --out out/a --overwrite";
    let (ran, is_spared) = (desk.command(short).output(), ours().is_some());
    child.kill().unwrap();
    child.wait().unwrap();
    assert!(paused.unwrap().success() && ran.unwrap().status.success() && is_spared);
    assert!(ours().is_some());
    desk.json(short);
    assert!(ours().is_none() && desk.path("out/.partial-mine").exists());
}

#[test]
fn a_command_that_nobody_listens_to_ends_quietly() {
    let desk = Desk::new();
    let broken = || io::pipe().unwrap().1;
    symlink("/dev/stdout", desk.path("stdout")).unwrap();
    for (line, code) in [
        ("info job.toml", 0),
        ("walk job.toml --out stdout", 141),
        ("train job.toml --set train.epochs=1 --set model.hidden=32", 0),
        ("predict --run runs/cluster_gcn --embeddings --out stdout", 141),
        ("info missing.csv", 1),
        ("info --wrong", 2),
    ] {
        let deaf = desk.command(line).stdout(broken()).stderr(broken()).status().unwrap();
        assert_eq!(deaf.code(), Some(code), "{line}");
        let output = desk.command(line).stdout(broken()).output().unwrap();
        let log = String::from_utf8(output.stderr).unwrap();
        assert_eq!(output.status.code(), Some(code), "{line}: {log}");
        assert_eq!(log.contains("error"), [1, 2].contains(&code), "{line}: {log}");
    }
    let mut closed = Command::new("sh");
    closed.args(["-c", "exec \"$0\" \"$@\" >&- 2>&-", env!("CARGO_BIN_EXE_graphfeed")]);
    closed.args(["walk", "job.toml", "--set", "walk.per_node=1", "--out", "walks.txt"]);
    assert!(closed.current_dir(desk.path("")).status().unwrap().success());
    assert_eq!(desk.text("walks.txt").lines().count(), 600);
}
