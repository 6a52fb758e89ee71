//! The kinds of model and their options, on users' files.

use std::fmt::Write;

use graphfeed::graph::random;

use crate::support::Desk;

/// Each of 400 nodes hears from 3 nodes of its own class and 3 of the other. Only the edges' `w`
/// and `amount` tell which are which, and only the senders' features show their class.
fn desk(edge_keys: &str) -> Desk {
    let (desk, mut edges) = (Desk::new(), "source,target,w,amount\n".to_string());
    let (mut features, mut labels) = ("id,a,b\n".to_string(), "id,label\n".to_string());
    for node in 0..400 {
        let (is_sender, class) = (node < 100, node % 2);
        let own = if is_sender { [class, 1 - class] } else { [0, 0] };
        writeln!(features, "{node},{},{}", own[0], own[1]).unwrap();
        if is_sender {
            continue;
        }
        writeln!(labels, "{node},{}", ["no", "yes"][class as usize]).unwrap();
        for edge in 0..6 {
            let source = random::value_at(node, edge) % 50 * 2 + edge % 2;
            let (weight, amount) = if source % 2 == class { (5, 90_000) } else { (1, 70_000) };
            writeln!(edges, "{source},{node},{weight},{amount}").unwrap();
        }
    }
    desk.write("edges.csv", edges);
    desk.write("features.csv", features);
    desk.write("labels.csv", labels);
    let job = format!(
        "[dataset]\nundirected = false\nedges = {{ path = 'edges.csv', {edge_keys} }}\n\
        features = {{ path = 'features.csv', allow = ['a', 'b'] }}\nlabels = 'labels.csv'\n\
        [model]\nhidden = 16\nlayers = 2\ndropout = 0.0\n\
        [train]\nepochs = 40\nlearning_rate = 0.02\nmetric = 'accuracy'\n"
    );
    desk.write("job.toml", job);
    desk
}

fn score(desk: &Desk, settings: &str) -> f64 {
    desk.json(&format!("train job.toml {settings}"))["test"].as_f64().unwrap()
}

#[test]
fn weights_count_by_default() {
    let desk = desk("weight = 'w'");
    for sampler in ["cluster", "neighbor", "neighbor --set sampler.weighted=true"] {
        assert!(score(&desk, &format!("--set sampler.kind={sampler}")) > 0.95, "{sampler}");
    }
    assert!(score(&desk, "--set sampler.kind=neighbor --set model.edge_weights=false") < 0.75);
    assert!(score(&desk, "--set sampler.kind=neighbor --set model.kind=mlp") < 0.75);

    desk.write("edges.csv", desk.text("edges.csv") + "3,200,-2,1\n");
    desk.fails("train job.toml", "from 3 to 200 has the weight -2");
}

#[test]
fn gin_reads_edge_features_of_any_scale() {
    let desk = desk("features = ['amount']");
    assert!(score(&desk, "--set model.kind=gin --set train.out=run") > 0.95);
    desk.json("predict --run run --out classes.csv");
    let classes = desk.text("classes.csv");
    let is_right = |line: &&str| line.split(',').nth(1) == Some("yes");
    assert!(classes.lines().skip(102).step_by(2).filter(is_right).count() > 140);

    desk.write("edges.csv", desk.text("edges.csv").replacen(",70000", ",80000", 1));
    desk.fails("train job.toml --set model.kind=gin --set train.out=run --resume", "edge features");
}

#[test]
fn a_run_with_batch_norm_resumes_to_the_same_weights() {
    let desk = Desk::new();
    let job = "train job.toml --set model.normalization=batch --set model.residual=true \
        --set model.input_dropout=0.2 --set sampler.parts_per_batch=1";
    desk.json(&format!("{job} --set train.out=whole --set train.epochs=4"));
    desk.json(&format!("{job} --set train.out=parts --set train.epochs=2"));
    desk.json(&format!("{job} --set train.out=parts --set train.epochs=4 --resume"));
    assert_eq!(desk.losses("whole"), desk.losses("parts"));
    assert!(desk.read("whole/best.bpk") == desk.read("parts/best.bpk"));
}

#[test]
fn a_cosine_schedule_starts_at_the_rate_and_fixes_the_epochs() {
    let desk = Desk::new();
    desk.json("train job.toml --set train.out=constant --set train.epochs=4");
    let job = "train job.toml --set train.out=cosine --set train.schedule=cosine";
    desk.json(&format!("{job} --set train.epochs=4"));
    // An epoch is one step, and its loss is taken before that step.
    let [constant, cosine] = ["constant", "cosine"].map(|run| desk.losses(run));
    assert!(constant[..2] == cosine[..2] && constant[3] < cosine[3], "{constant:?} {cosine:?}");
    desk.fails(&format!("{job} --set train.epochs=9 --resume"), "`train.epochs` was 4");
}
