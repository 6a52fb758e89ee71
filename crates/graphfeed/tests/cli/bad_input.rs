use crate::support::Desk;

#[test]
fn a_bad_setting_is_named() {
    let desk = Desk::new();
    for (setting, cause) in [
        ("train.epoch=3", "did you mean `train.epochs`?"),
        ("model.epochs=3", "did you mean `train.epochs`?"),
        ("sampler.kind=neighbour", "did you mean `neighbor`?"),
        ("train.lr=0.1", "did you mean `train.learning_rate`?"),
        ("num_workers=2", "did you mean `loader.workers`?"),
        ("walk.walk_length=3", "did you mean `walk.length`?"),
        ("train.device=cuda", "did you mean `gpu`?"),
        ("model.kind=GraphSAGE", "did you mean `sage`?"),
        ("train.epochs=-1", "`train.epochs`"),
        ("train.epochs=0", "`train.epochs` is 0, but must be from 1"),
        ("train.epochs", "expected KEY=VALUE"),
        ("train.learning_rate=nan", "`train.learning_rate` is NaN"),
        ("model.dropout=1", "`model.dropout` is 1"),
        ("model.hidden=1000000", "`model.hidden`"),
        ("partition.parts=0", "1 to 600"),
        ("partition.parts=601", "1 to 600"),
        ("sampler.fanouts=[5,-2]", "`sampler.fanouts`"),
        ("sampler.fanouts=[5,5] --set model.layers=3", "give one fan-out for each layer"),
        ("loader.features=false", "`loader.features = true`"),
    ] {
        desk.fails(&format!("train job.toml --set {setting}"), cause);
    }
    assert!(!desk.path("runs").exists());
}

#[test]
fn a_bad_config_is_named_by_file_and_line() {
    let desk = Desk::new();
    desk.write("bad.toml", "seed = 0\n\n[train]\nepochs = = 3\n");
    desk.fails("train bad.toml", "bad.toml, line 4");
    desk.fails("train missing.toml", "missing.toml");
    desk.write("job.yaml", "dataset:\n  path: x\n");
    desk.fails("info job.yaml", "must be TOML");
}

#[test]
fn values_as_python_writes_them_are_read() {
    let desk = Desk::new();
    desk.json("train job.toml --set train.out=run --set train.learning_rate=.01 --set loader.drop_last=False");
    assert!(desk.text("run/config.toml").contains("learning_rate = 0.01\n"));
}

#[test]
fn a_key_of_another_sampler_is_pointed_out() {
    let output =
        Desk::new().command("sample job.toml --out batches --set sampler.batch_size=8").output();
    let log = String::from_utf8(output.unwrap().stderr).unwrap();
    assert!(log.contains("`sampler.batch_size` has no effect on this `cluster` sampler"), "{log}");
}

#[test]
fn outputs_that_would_mislead_are_refused() {
    let desk = Desk::new();
    desk.fails("partition job.toml --out parts.csv", "must end in .npy");
    desk.json("sample job.toml --batches 2 --out batches");
    desk.fails("sample job.toml --batches 1 --out batches --overwrite", "would mix");
}

#[test]
fn a_run_resumes_from_its_folder_and_its_config_keeps_the_epochs_that_it_had() {
    let desk = Desk::new();
    desk.json("train job.toml --set train.out=run");
    desk.ring("data", [0.0; 6]);
    desk.write("data/run.json", "{}");
    assert_eq!(desk.json("info data")["nodes"], 6);
    desk.fails("train run", "pass `--resume`");
    assert_eq!(desk.json("train run --resume --set train.epochs=4")["epochs"], 4);
    assert_eq!(desk.json("train run --resume --set train.epochs=2")["epochs"], 4);
    assert!(desk.text("run/config.toml").contains("epochs = 4"));
}

#[test]
fn a_config_as_windows_saves_it_is_read_alike() {
    let desk = Desk::new();
    let text = format!(
        "\u{feff}{}",
        desk.text("job.toml").replace('\n', "\r\n").replace("nodes", "Nodes")
    );
    desk.write("utf8.toml", &text);
    desk.write("utf16.TOML", Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes)));
    for name in ["utf8.toml", "utf16.TOML"] {
        assert_eq!(desk.json(&format!("info {name}")), desk.json("info job.toml"));
    }
}

#[test]
fn paths_in_a_config_count_from_its_folder() {
    let desk = Desk::new();
    desk.ring("project/ring", [0.0; 6]);
    desk.write("project/job.toml", "dataset.path = 'ring'");
    assert_eq!(desk.json("info project/job.toml")["nodes"], 6);
    assert_eq!(desk.json("info project/job.toml --set dataset.path=project/ring")["nodes"], 6);
}

#[test]
fn a_tilde_is_the_home_folder() {
    let desk = Desk::new();
    desk.ring("home/ring", [0.0; 6]);
    let mut command =
        desk.command("train job.toml --set dataset.path=~/ring --set train.out=~/run");
    let output = command.env("HOME", desk.path("home")).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    assert!(desk.path("home/run/best.bpk").exists() && !desk.path("~").exists());
}

#[test]
fn bad_arrays_are_named() {
    let desk = Desk::new();
    for name in ["short", "range", "overlap"] {
        desk.ring(name, [0.0; 6]);
    }
    desk.ring("nan", [0.0, 0.0, f32::NAN, 0.0, 0.0, 0.0]);
    desk.fails("train nan", "NaN");
    desk.integers("short/y.npy", &[5], &[0; 5]);
    desk.fails("train short", "y.npy");
    desk.integers("range/edge_index.npy", &[2, 3], &[0, 1, 2, 1, 2, 77]);
    desk.fails("train range", "77");
    for (split, nodes) in [("train", [0, 1]), ("val", [2, 3]), ("test", [4, 1])] {
        desk.integers(&format!("overlap/{split}_idx.npy"), &[2], &nodes);
    }
    desk.fails("train overlap", "node 1");
}

#[test]
fn a_damaged_or_newer_run_is_refused() {
    let desk = Desk::new();
    desk.json("train job.toml --set train.out=run");
    for (file, command) in [
        ("checkpoint.zip", "train job.toml --set train.out=run --resume"),
        ("best.bpk", "predict --run run --out a.npy"),
    ] {
        let bytes = desk.read(&format!("run/{file}"));
        desk.write(&format!("run/{file}"), &bytes[..bytes.len() / 2]);
        desk.fails(command, file);
    }
    desk.write("run/run.json", "{\"version\": 99}");
    desk.fails("predict --run run --out a.npy", "upgrade graphfeed");
}

#[test]
fn predict_refuses_settings_that_the_weights_depend_on() {
    let desk = Desk::new();
    desk.ring("bare", [0.0; 6]);
    std::fs::remove_file(desk.path("bare/x.npy")).unwrap();
    desk.json("train bare --set train.out=run --set train.epochs=1 --set model.degrees=false");
    for (setting, cause) in [
        ("seed=1", "`seed` is 1, but the run's random features were drawn with 0"),
        ("model.hidden=4", "`--set` cannot change them"),
        ("sampler.norm=none", "`--set` cannot change them"),
        ("sampler.kind=saint", "`--set` cannot change them"),
    ] {
        desk.fails(&format!("predict --run run --out a.csv --set {setting}"), cause);
    }
    assert_eq!(desk.json("predict --run run --out a.csv --set loader.workers=1")["nodes"], 6);
}
