//! What decides a job's split, and what it refuses of data in memory.

use std::sync::Arc;

use graphfeed_graph::{Dataset, Edges, GraphBuilder, Labels, NodeId, NodeType, Splits, Table};
use graphfeed_job::{Config, Job};

fn config(settings: &[&str]) -> Config {
    Config::default().with(&[&["dataset.generate.nodes=200"], settings].concat()).unwrap()
}

#[test]
fn only_the_split_seed_decides_the_split() {
    for (settings, split_seed) in
        [(&["seed=1"][..], 0), (&["seed=2"], 0), (&["seed=1", "dataset.split_seed=2"], 2)]
    {
        let config = config(settings);
        let held = config.dataset.generate.as_ref().unwrap().generate(9).unwrap();
        let nodes = (0..200).map(NodeId).collect();
        let expected = Splits::random(nodes, [0.6, 0.2, 0.2], split_seed).unwrap();
        for job in [Job::new(config.clone()), Job::from_dataset(config, held)] {
            assert_eq!(*job.unwrap().dataset().splits(), expected);
        }
    }
}

#[test]
fn runs_can_share_a_generated_graph() {
    let graph =
        |settings: &[&str]| Job::new(config(settings)).unwrap().dataset().graph().fingerprint();
    assert_ne!(graph(&["seed=1"]), graph(&["seed=2"]));
    assert_eq!(graph(&["seed=1", "dataset.generate.seed=2"]), graph(&["seed=2"]));
}

fn ring() -> Edges<'static> {
    Edges::from_pairs((0..90).map(|node| (node, (node + 1) % 90)))
}

#[test]
fn a_copy_of_the_labels_in_memory_is_refused_unless_it_is_allowed_or_unused() {
    let values = Vec::from_iter((0..90).flat_map(|node| [node as f32, (node % 3) as f32]));
    let dataset = Dataset::new(GraphBuilder::plain(90, ring()).unwrap().build())
        .with_features(Arc::new(Table::new(values, 2).unwrap()))
        .and_then(|dataset| dataset.with_labels(Labels::single((0..90).map(|node| node % 3))?))
        .unwrap();
    let job = |settings: &[&str]| Job::from_dataset(config(settings), dataset.clone());
    let message = job(&[]).err().unwrap().to_string();
    assert!(message.contains("[1]") && message.contains("`dataset.features.allow`"), "{message}");
    for setting in ["dataset.features.allow=[1]", "train.task=link", "loader.features=false"] {
        job(&[setting]).unwrap().require_fair_data().unwrap();
    }
}

#[test]
fn times_in_memory_must_share_a_unit() {
    let graph = GraphBuilder::plain(90, ring().with_times(vec![20_240_301.0; 90])).unwrap().build();
    let job = |time: f64| {
        let graph = graph.with_node_times(NodeType(0), vec![time; 90]).unwrap();
        Job::from_dataset(config(&[]), Dataset::new(graph))
    };
    job(20_250_101.0).unwrap();
    let message = job(1.7e9).err().unwrap().to_string();
    assert!(message.contains("to 20240301") && message.contains("to 1700000000"), "{message}");
}
