//! Training with `train.device = "gpu"`. With a GPU feature, a software Vulkan driver is enough.

use crate::support::Desk;

#[cfg(not(any(feature = "vulkan", feature = "cuda")))]
#[test]
fn a_build_without_a_gpu_says_how_to_get_one() {
    let desk = Desk::new();
    desk.fails("train job.toml --set train.device=gpu", "--features vulkan");
    assert!(!desk.path("runs").exists());
}

#[cfg(feature = "vulkan")]
mod vulkan {
    use std::{env, fs};

    use super::*;
    use crate::support::shipped_job;

    /// Batches of about 600 rows, so that they fall on both sides of a block of the matrix product.
    const NEIGHBORS: &str = "train job.toml --set dataset.generate.nodes=1500 \
        --set sampler.fanouts=[4,3] --set sampler.batch_size=130";

    /// The test scores on the CPU and the GPU, whose losses agree to `tolerance`.
    #[track_caller]
    fn on_both(desk: &Desk, job: &str, tolerance: f64) -> [f64; 2] {
        let scores = ["cpu", "gpu"].map(|device| {
            let line = format!("{job} --set train.device={device} --set train.out={device}");
            desk.json(&line)["test"].as_f64().unwrap()
        });
        for (cpu, gpu) in desk.losses("cpu").iter().zip(desk.losses("gpu")) {
            assert!((cpu - gpu).abs() < tolerance, "{job}: a loss of {gpu}, not {cpu}");
        }
        scores
    }

    #[test]
    fn training_follows_the_cpu_wherever_the_features_are() {
        let clusters = "train job.toml --set sampler.parts_per_batch=2 --set train.accumulate=2";
        for job in [
            format!("{NEIGHBORS} --set sampler.inductive=true"),
            format!("{NEIGHBORS} --set model.kind=gat --set model.heads=2"),
            format!("{clusters} --set train.resident_features=false"),
            shipped_job("link_prediction"),
            shipped_job("hetero"),
        ] {
            let [cpu, gpu] = on_both(&Desk::new(), &job, 1e-4);
            assert!((cpu - gpu).abs() < 0.01, "{job}: {gpu}, not {cpu}");
        }
    }

    #[test]
    fn the_other_models_follow_the_cpu() {
        for job in [
            format!("{NEIGHBORS} --set model.kind=gcn --set dataset.generate.multi_label=true"),
            format!("{NEIGHBORS} --set model.kind=cluster_gcn --set model.precompute=true"),
        ] {
            let [cpu, gpu] = on_both(&Desk::new(), &job, 1e-4);
            assert!((cpu - gpu).abs() < 0.01, "{job}: {gpu}, not {cpu}");
        }
    }

    /// The exit code and the messages of a command whose arrays may hold 1 MiB.
    fn with_small_arrays(desk: &Desk, line: &str) -> (Option<i32>, String) {
        let output = desk.command(line).env("GRAPHFEED_GPU_ARRAY_MIB", "1").output().unwrap();
        (output.status.code(), String::from_utf8_lossy(&output.stderr).into_owned())
    }

    #[test]
    fn features_past_the_limit_of_an_array_are_split() {
        let desk = Desk::new();
        let job = "train job.toml --set train.device=gpu --set sampler.fanouts=[3] \
            --set dataset.generate.nodes=60000 --set dataset.split=[0.02,0.002,0.002]";
        let (code, message) = with_small_arrays(&desk, &format!("{job} --set train.out=split"));
        assert!(code == Some(0) && message.contains("in 3 arrays"), "{message}");
        desk.json(&format!("{job} --set train.out=whole"));
        assert_eq!(desk.losses("split"), desk.losses("whole"));
    }

    #[test]
    fn a_failure_in_training_or_evaluation_is_an_error_that_keeps_the_checkpoint() {
        let desk = Desk::new();
        let job = "train job.toml --set train.device=gpu --set train.checkpoint_seconds=0 \
            --set sampler.fanouts=[2,2] --set model.hidden=128 --set dataset.generate.nodes=4000";
        // A batch of 64 fits, but evaluation, which takes every neighbour, does not.
        for size in [64, 2400] {
            let job = format!("{job} --set sampler.batch_size={size} --set train.epochs=1");
            let (code, message) =
                with_small_arrays(&desk, &format!("{job} --set train.out=cut{size}"));
            assert!(code == Some(1) && message.contains("more than 1 MiB"), "{message}");
            desk.json(&format!("{job} --set train.out=cut{size} --resume"));
            desk.json(&format!("{job} --set train.out=whole{size}"));
            let [cut, whole] =
                ["cut", "whole"].map(|run| desk.read(&format!("{run}{size}/best.bpk")));
            assert!(cut == whole);
        }
    }

    #[test]
    #[ignore = "needs real data: set GRAPHFEED_DATA"]
    fn cora_trains_to_the_same_accuracy() {
        let (desk, data) = (Desk::new(), env::var("GRAPHFEED_DATA").unwrap());
        desk.write(
            "cora.toml",
            format!(
                "dataset = {{ path = '{data}/cora-npy', normalize = 'row' }}
                 partition.parts = 10
                 sampler.parts_per_batch = 5
                 model = {{ kind = 'gcn', layers = 2, hidden = 64 }}
                 train = {{ epochs = 40, eval_every = 20, learning_rate = 0.01, weight_decay = 5e-4 }}"
            ),
        );
        let [cpu, gpu] = on_both(&desk, "train cora.toml", 1e-3);
        println!("Cora: {cpu} on the CPU, {gpu} on the GPU");
        assert!(cpu > 0.79 && (cpu - gpu).abs() <= 0.003);
    }

    /// CubeCL's own log has a line for each kernel that it compiles.
    #[test]
    fn later_batches_compile_nothing_and_a_resumed_run_is_exact() {
        let desk = Desk::new();
        let job = format!("{NEIGHBORS} --set train.device=gpu --set train.checkpoint_seconds=0");
        let compiled = |options: &str| {
            desk.write(
                "cubecl.toml",
                "[compilation.logger]\nlevel = 'basic'\nfile = 'kernels.log'",
            );
            desk.json(&format!("{job} {options}"));
            let log = desk.text("kernels.log");
            fs::remove_file(desk.path("kernels.log")).unwrap();
            log.lines().filter(|line| line.contains("[Compiling")).count()
        };
        let first = compiled("--set train.epochs=1 --set train.out=resumed");
        assert!(first > 10);
        assert_eq!(compiled("--set train.epochs=8 --set train.out=whole"), first);
        desk.json(&format!("{job} --set train.epochs=8 --set train.out=resumed --resume"));
        assert_eq!(desk.losses("resumed"), desk.losses("whole"));
        assert!(desk.read("resumed/best.bpk") == desk.read("whole/best.bpk"));
    }

    #[test]
    fn a_machine_without_a_gpu_says_so_and_still_trains_and_resumes_on_the_cpu() {
        let desk = Desk::new();
        let without_driver = |line: &str| {
            let output = desk.command(line).env("VK_DRIVER_FILES", "none.json").output().unwrap();
            (output.status.code(), String::from_utf8_lossy(&output.stderr).into_owned())
        };
        if cfg!(not(feature = "cuda")) {
            let (code, message) = without_driver("train job.toml --set train.device=gpu");
            assert!(code == Some(1) && message.contains("install your GPU's driver"), "{message}");
        }
        for line in ["train job.toml", "train job.toml --resume --set train.epochs=4"] {
            let (code, message) = without_driver(line);
            assert_eq!(code, Some(0), "{message}");
        }
    }
}
