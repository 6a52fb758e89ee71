//! Accuracy on real data, at most a point below PyTorch Geometric's with the same settings.

use graphfeed::train::Config;

use crate::support::{real_data, train_into};

const SHARED: [&str; 7] = [
    "dataset.normalize=row",
    "model.layers=2",
    "model.hidden=64",
    "model.dropout=0.5",
    "train.epochs=100",
    "train.learning_rate=0.01",
    "train.weight_decay=5e-4",
];

fn check(job: &[&str], peer: [(&str, f64); 2]) {
    for (name, peer) in peer {
        let mut config = Config::read(real_data(name), &[&SHARED, job].concat()).unwrap();
        let test = |seed| {
            config.seed = seed;
            train_into(config.clone(), tempfile::tempdir().unwrap().path()).unwrap().test.unwrap()
        };
        let mean = (0..10).map(test).sum::<f64>() / 10.0;
        println!("{name}: {mean:.4}");
        assert!(mean >= peer - 0.01, "{name}: {mean}, against {peer}");
    }
}

#[test]
#[ignore = "needs real data: set GRAPHFEED_DATA"]
fn cluster_gcn_on_cora_and_pubmed() {
    let job = ["partition.parts=10", "sampler.parts_per_batch=5", "model.kind=gcn"];
    check(&job, [("cora-npy", 0.819), ("pubmed-npy", 0.792)]);
}

#[test]
#[ignore = "needs real data: set GRAPHFEED_DATA"]
fn graphsage_on_cora_and_pubmed() {
    let job = ["sampler.fanouts=[25,10]", "sampler.batch_size=256", "model.kind=sage"];
    check(&job, [("cora-npy", 0.798), ("pubmed-npy", 0.775)]);
}
