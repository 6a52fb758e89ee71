//! A run's files agree with each other, and with the job that goes on with them.

use crate::support::Desk;

const TRAIN: &str = "train job.toml --set train.out=run";

#[test]
fn a_flipped_bit_in_the_weights_or_their_description_is_refused() {
    let desk = Desk::new();
    desk.json(&format!("{TRAIN} --set dataset.normalize=standardize"));
    let (weights, description) = (desk.read("run/best.bpk"), desk.text("run/run.json"));
    let digit =
        description.find("\"scale\"").map(|at| at + description[at..].find('.').unwrap() + 1);
    for (file, at) in [("run/best.bpk", weights.len() / 2), ("run/run.json", digit.unwrap())] {
        let (whole, mut flipped) = (desk.read(file), desk.read(file));
        flipped[at] ^= 1;
        desk.write(file, flipped);
        desk.fails("predict --run run --out y.csv", &file[4..]);
        desk.write(file, whole);
    }
    desk.write("run/best.bpk", &weights[1..]);
    desk.json("train run --resume");
    assert!(desk.read("run/best.bpk") == weights);
    desk.json("predict --run run --out y.csv");
}

#[test]
fn an_edited_config_is_refused_with_its_key() {
    let desk = Desk::new();
    desk.json(TRAIN);
    let config = desk.text("run/config.toml");
    desk.write("run/config.toml", config.replace("learning_rate = 0.01", "learning_rate = 0.5"));
    for line in ["train run --resume", &format!("{TRAIN} --resume")] {
        desk.fails(line, "`train.learning_rate` was 0.01, and is now 0.5");
    }
    desk.write("run/config.toml", config.replace("[dataset]\n", "[dataset]\nundirected = true\n"));
    desk.fails("predict --run run --out y.csv", "`dataset.undirected` was unset, and is now true");
    desk.write("run/config.toml", config.replace("epochs = 3", "epochs = 4"));
    assert_eq!(desk.json("train run --resume")["epochs"], 4);
}

#[test]
fn another_link_split_or_one_changed_feature_row_is_refused() {
    let desk = Desk::new();
    let edges: String =
        (0..3000).map(|node| format!("{node},{}\n", (node * 7 + 1) % 3000)).collect();
    let x: String = (0..3000).map(|node| format!("{node},{}.5\n", node % 13)).collect();
    desk.write("edges.csv", edges);
    desk.write("x.csv", format!("id,a\n{x}"));
    desk.write("test.csv", "0,1\n5,36\n");
    desk.write(
        "job.toml",
        "dataset = {edges = 'edges.csv', features = 'x.csv', undirected = true}\n\
         links = {test = 'test.csv', eval_negatives = 2}\nmodel.hidden = 4\ntrain = {task = 'link', epochs = 1}",
    );
    desk.json(TRAIN);
    let resume = format!("{TRAIN} --resume --set train.epochs=2");
    desk.fails(&format!("{resume} --set dataset.split=[0.85,0.1,0.05]"), "`dataset.split` was");
    desk.fails(&format!("{resume} --set dataset.split_seed=1"), "`dataset.split_seed` was 0");
    for (file, [from, to], cause) in [
        ("test.csv", ["5,36", "6,43"], "the split of the links changed"),
        ("x.csv", ["\n1,1.5\n", "\n1,1.25\n"], "the features changed"),
    ] {
        let text = desk.text(file);
        desk.write(file, text.replace(from, to));
        desk.fails(&resume, cause);
        desk.write(file, text);
    }
    assert_eq!(desk.json(&resume)["epochs"], 2);
}

#[test]
fn an_extended_run_equals_an_unbroken_one_whenever_it_validates() {
    let desk = Desk::new();
    let train = |out: &str, epochs: usize| {
        let keys = "--set train.eval_every=3 --set train.learning_rate=0.5";
        desk.json(&format!(
            "train job.toml --resume {keys} --set train.out={out} --set train.epochs={epochs}"
        ))
    };
    let files = |out: &str| {
        let metrics = desk.text(&format!("{out}/metrics.csv"));
        let untimed: Vec<_> =
            metrics.lines().map(|line| line.rsplit_once(',').unwrap().0.to_string()).collect();
        (desk.read(&format!("{out}/best.bpk")), untimed)
    };
    for epochs in 1..=8 {
        let unbroken = format!("unbroken-{epochs}");
        let [extended, whole] = [train("extended", epochs), train(&unbroken, epochs)];
        assert!(extended["val"].is_number() && extended["test"] == whole["test"]);
        assert!(files("extended") == files(&unbroken), "after {epochs} epochs");
    }
}

#[cfg(unix)]
#[test]
fn an_extension_that_is_cut_short_leaves_no_earlier_result() {
    use std::{
        process::{Command, Stdio},
        thread::sleep,
        time::Duration,
    };
    for signal in ["-INT", "-KILL"] {
        let desk = Desk::new();
        desk.json(TRAIN);
        let mut extension = desk.command("train run --resume --set train.epochs=1000000");
        let mut child = extension.stderr(Stdio::null()).spawn().unwrap();
        while desk.text("run/metrics.csv").lines().count() <= 4 {
            assert!(child.try_wait().unwrap().is_none());
            sleep(Duration::from_millis(20));
        }
        assert!(
            Command::new("kill")
                .args([signal, &child.id().to_string()])
                .status()
                .unwrap()
                .success()
        );
        child.wait().unwrap();
        assert!(!desk.path("run/result.json").exists());
        desk.json("predict --run run --out y.csv");
    }
}
