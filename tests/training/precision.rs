//! `train.precision = "bf16"`, through the trainer.

use std::fs;

use graphfeed::nn::Precision;
use tempfile::tempdir;

use crate::support::{small, train_into};

#[test]
fn every_layer_takes_the_precision_learns_in_it_and_repeats() {
    for model in ["cluster_gcn", "gcn", "sage", "gat", "rgcn"] {
        let [exact, rounded, again] = ["f32", "bf16", "bf16"].map(|precision| {
            let config = small(&[
                "sampler={kind='neighbor',batch_size=90}",
                &format!("model.kind={model}"),
                "model.layers=2",
                &format!("train={{epochs=12,learning_rate=0.02,precision='{precision}'}}"),
            ]);
            let out = tempdir().unwrap();
            let test = train_into(config, out.path()).unwrap().test.unwrap();
            assert!(test > 0.8, "{model} in {precision} scores {test}");
            fs::read(out.path().join("best.bpk")).unwrap()
        });
        assert!(rounded == again, "{model} does not repeat");
        assert_eq!(exact != rounded, Precision::Bf16.is_native(), "{model}");
    }
}
