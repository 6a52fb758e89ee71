use std::{env, path::Path};

use burn::tensor::Device;
use graphfeed::graph::Labels;

use super::*;

fn run(settings: &[&str]) -> (Vec<f32>, Scores) {
    let config = Config::read(DEFAULT_CONFIG, settings).unwrap();
    let dataset = load(&config.dataset, config.seed).unwrap().dataset;
    let embeddings = train(dataset.graph(), &config).unwrap();
    (embeddings.to_data().iter().collect(), score(embeddings, &dataset).unwrap())
}

#[test]
fn communities_are_learnt_alike_with_any_workers() {
    let data = "dataset.generate={nodes=400,classes=4,community_size=50,label_noise=0.0}";
    let [(alone, scores), (helped, _)] = ["loader.workers=0", "loader.workers=3"]
        .map(|workers| run(&[data, "model.hidden=16", "train.epochs=3", workers]));
    assert!(alone == helped);
    assert!(scores.micro_f1 > 0.9, "{}", scores.micro_f1);
}

#[test]
fn f1_is_averaged_by_class_and_by_node() {
    // Class 0 lies below zero and class 1 above, but for the last node.
    let embeddings = [[-2.0], [2.0], [-2.0], [2.0], [2.0], [2.0], [2.0]];
    let labels = Labels::single([0i64, 1, 0, 1, 1, 1, 0]).unwrap();
    let nodes: Vec<_> = (0..7).map(NodeId).collect();
    let embeddings = Tensor::from_floats(embeddings, &Device::flex());
    let scores = probe::score(embeddings, &labels, &nodes[..2], &nodes[2..]);
    assert_eq!((scores.macro_f1, scores.micro_f1), ((2.0 / 3.0 + 6.0 / 7.0) / 2.0, 0.8));
}

#[test]
#[ignore = "needs real data: set GRAPHFEED_DATA"]
fn blogcatalog_reaches_the_published_score() {
    let data = Path::new(&env::var("GRAPHFEED_DATA").unwrap()).join("blogcatalog");
    let (_, scores) = run(&[&format!("dataset.path={data:?}"), "dataset.undirected=true"]);
    assert!(scores.macro_f1 >= 0.25, "{}", scores.macro_f1);
}
