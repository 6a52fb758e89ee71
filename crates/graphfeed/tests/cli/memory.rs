use crate::support::*;

/// Hidden tables and features are both far over their shares of a budget of 1 MiB.
const LARGER: &str = "--set dataset.generate.nodes=3000 --set dataset.generate.features=100";
const BUDGET: &str = "--set loader.memory_mib=1";

fn floats(npy: &[u8]) -> Vec<f32> {
    let values = &npy[10 + usize::from(u16::from_le_bytes([npy[8], npy[9]]))..];
    values.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)).collect()
}

#[test]
fn a_budget_changes_no_batch() {
    let desk = Desk::new();
    desk.json(&format!("import job.toml --out store {LARGER}"));
    desk.ring("arrays", [1.0, 2.0, 3.0, 4.0, 5.0, 6.0]);
    for source in ["job.toml", "store", "arrays"] {
        for kind in ["neighbor", "cluster", "saint"] {
            let written = |options: &str| {
                let sets = format!("--set sampler.kind={kind} --set dataset.normalize=standardize");
                desk.json(&format!(
                    "sample {source} --batches 2 --out b --overwrite {sets} {options}"
                ));
                [desk.read("b/batch_00000.npz"), desk.read("b/batch_00001.npz")]
            };
            assert!(written("") == written(BUDGET), "{source}, {kind}");
        }
    }
}

#[test]
fn training_and_prediction_under_a_budget_give_what_memory_gives() {
    for (sampler, model) in [("cluster", "cluster_gcn"), ("neighbor", "gat")] {
        let desk = Desk::new();
        let sets = format!("{LARGER} --set sampler.kind={sampler} --set model.kind={model}");
        let run = |out: &str, options: &str| {
            let sets = format!("{sets} --set train.epochs=1 --set model.layers=2 {options}");
            let report = desk.json(&format!("train job.toml {sets} --set train.out={out}"));
            desk.json(&format!("predict --run {out} --probabilities --out {out}.npy"));
            (report["test"].as_f64().unwrap(), floats(&desk.read(&format!("{out}.npy"))))
        };
        let ((expected_score, expected), (score, found)) = (run("a", ""), run("b", BUDGET));
        assert!((score - expected_score).abs() < 0.005 && found.len() == 3000 * 4, "{model}");
        assert!(found.iter().zip(&expected).all(|(a, b)| (a - b).abs() < 1e-5), "{model}");
    }
}

#[test]
fn a_budget_that_cannot_be_kept_is_pointed_out() {
    let desk = Desk::new();
    desk.fails("train job.toml --set loader.memory_mib=0", "`loader.memory_mib` is 0");
    let output = desk.command(&format!("train job.toml {BUDGET}")).output().unwrap();
    let log = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success() && log.contains("the graph and the program take"), "{log}");
}
