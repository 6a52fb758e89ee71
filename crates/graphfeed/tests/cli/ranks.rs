//! Shards, launchers and, with the `mpi` feature, training under a real `mpirun` and a real Slurm.

use burn::{
    Tensor,
    module::{Module, ModuleVisitor, Param},
    tensor::Device,
};
use graphfeed::train::SavedRun;

use crate::support::Desk;

const NEIGHBORS: &str = "train job.toml --set sampler.fanouts=[4,4] --set model.dropout=0 \
    --set train.eval_every=100 --set loader.workers=1";

fn weights(desk: &Desk, run: &str) -> Vec<f32> {
    struct Values(Vec<f32>);
    impl ModuleVisitor for Values {
        fn visit_float<const D: usize>(&mut self, param: &Param<Tensor<D>>) {
            self.0.extend(param.val().try_into_vec_as::<f32>().unwrap());
        }
    }
    let mut values = Values(Vec::new());
    SavedRun::open(desk.path(run)).unwrap().model(&Device::flex()).unwrap().visit(&mut values);
    values.0
}

fn largest_difference(desk: &Desk, runs: [&str; 2]) -> f32 {
    let [first, second] = runs.map(|run| weights(desk, run));
    assert!(first.len() == second.len() && first.iter().chain(&second).all(|w| w.is_finite()));
    first.iter().zip(second).fold(0.0, |most, (first, second)| (first - second).abs().max(most))
}

/// With every neighbour kept, a seed's loss does not depend on the rest of its batch.
#[test]
fn accumulated_batches_give_the_step_of_their_union() {
    let desk = Desk::new();
    let job = format!("{NEIGHBORS} --set sampler.fanouts=[-1,-1]");
    // The 360 seeds make batches of 100, 100, 100 and 60, so equal weights would be wrong.
    desk.json(&format!("{job} --set sampler.batch_size=200 --set train.out=whole"));
    let halves = format!("{job} --set sampler.batch_size=100");
    desk.json(&format!("{halves} --set train.accumulate=2 --set train.out=halves"));
    desk.json(&format!("{halves} --set train.out=apart"));
    assert!(largest_difference(&desk, ["whole", "halves"]) < 1e-5);
    assert!(largest_difference(&desk, ["whole", "apart"]) > 1e-3);
}

#[test]
fn one_process_inside_a_slurm_allocation_sees_all_the_data() {
    let desk = Desk::new();
    desk.json(&format!("{NEIGHBORS} --set train.out=plain"));
    let mut script = desk.command(&format!("{NEIGHBORS} --set train.out=script"));
    let output = script.envs([("SLURM_NTASKS", "4"), ("SLURM_PROCID", "0")]).output().unwrap();
    assert!(output.status.success());
    // A process that is told to train alone does so, whoever started it.
    let mut alone =
        desk.command(&format!("{NEIGHBORS} --set train.out=alone --set loader.world_size=1"));
    assert!(alone.envs([("PMI_SIZE", "4"), ("PMI_RANK", "3")]).output().unwrap().status.success());
    assert_eq!(weights(&desk, "script"), weights(&desk, "plain"));
    assert_eq!(weights(&desk, "alone"), weights(&desk, "plain"));
}

#[test]
fn only_train_listens_to_a_launcher() {
    let desk = Desk::new();
    let sample =
        "sample job.toml --set sampler.fanouts=[2] --set sampler.batch_size=50 --batches 2";
    desk.json(&format!("{sample} --out whole"));
    desk.json(&format!("{sample} --out second --set loader.rank=1 --set loader.world_size=2"));
    let mut launched = desk.command(&format!("{sample} --out launched"));
    let output = launched.envs([("PMI_SIZE", "2"), ("PMI_RANK", "1")]).output().unwrap();
    assert!(output.status.success());
    assert!(desk.read("second/batch_00000.npz") == desk.read("whole/batch_00001.npz"));
    assert!(desk.read("launched/batch_00000.npz") == desk.read("whole/batch_00000.npz"));
    desk.fails(&format!("{sample} --out none --set loader.rank=2"), "must be from 0 to 0");
}

#[test]
fn a_rank_of_an_unknown_number_is_refused() {
    let desk = Desk::new();
    for rank in ["PMI_ID", "PMIX_RANK"] {
        let output = desk.command(NEIGHBORS).env(rank, "1").output().unwrap();
        assert_eq!(output.status.code(), Some(1));
        assert!(String::from_utf8_lossy(&output.stderr).contains("does not say of how many"));
    }
}

/// Each process stands where Slurm would put it, and has what it inherits from `srun -n 4 --pty`.
#[cfg(target_os = "linux")]
#[test]
fn only_a_shell_on_a_terminal_or_a_batch_script_makes_a_task_train_alone() {
    let desk = Desk::new();
    let train =
        format!("'{}' train job.toml --set train.epochs=1", env!("CARGO_BIN_EXE_graphfeed"));
    let task = "export SLURM_PTY_PORT=1 SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=4 SLURM_TASK_PID=$$";
    // There are no other ranks, so one that looks for them fails.
    let script = format!("{task}\n$1 {train}\necho status $?");
    desk.write("task", &script);
    desk.write("slurm_script", &script);
    for (start, is_alone) in [
        ("script -qc 'sh task' /dev/null", true),
        ("script -qc 'sh task \"setsid -w\"' /dev/null", true),
        ("setsid -w sh ./slurm_script", true),
        ("setsid -w sh task", false),
        ("script -qc 'sh task exec' /dev/null", false),
        ("script -qc 'sh task \"env PMI_RANK=1 PMI_SIZE=4\"' /dev/null", false),
    ] {
        let mut shell = std::process::Command::new("sh");
        shell.args(["-c", &format!("{start} 2>&1")]).current_dir(desk.path(""));
        shell.env("GRAPHFEED_CACHE", desk.path("cache"));
        shell.envs([("OMPI_MCA_btl", "self"), ("OMPI_MCA_ess_singleton_isolated", "1")]);
        let log = String::from_utf8(shell.output().unwrap().stdout).unwrap();
        let outcomes = [
            log.contains("so it trains alone") && log.contains("status 0"),
            log.contains("one of 4 ranks") || log.contains("of 4, but MPI knows it as"),
        ];
        assert_eq!(outcomes, [is_alone, !is_alone], "{start}: {log}");
    }
}

#[cfg(not(feature = "mpi"))]
#[test]
fn a_build_without_mpi_refuses_to_be_one_of_several_ranks() {
    let desk = Desk::new();
    for [rank, size] in [
        ["OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"],
        ["PMI_RANK", "PMI_SIZE"],
        ["SLURM_PROCID", "SLURM_STEP_NUM_TASKS"],
    ] {
        let output = desk.command(NEIGHBORS).envs([(rank, "0"), (size, "2")]).output().unwrap();
        assert_eq!(output.status.code(), Some(1));
        assert!(String::from_utf8_lossy(&output.stderr).contains("--features mpi"));
    }
    desk.fails(&format!("{NEIGHBORS} --set loader.world_size=2"), "--features mpi");
    assert!(!desk.path("runs").exists());
}

#[cfg(feature = "mpi")]
mod mpirun {
    use std::{
        fs,
        process::{Child, Command, ExitStatus, Output, Stdio},
        thread,
        time::Duration,
    };

    use serde_json::Value;

    use super::*;
    use crate::support::shipped_job;

    /// Containers often have no user but root.
    const AS_ROOT: [(&str, &str); 2] =
        [("OMPI_ALLOW_RUN_AS_ROOT", "1"), ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1")];

    /// `.ci/mpich` runs these tests with MPICH in place of Open MPI.
    fn is_mpich() -> bool {
        Command::new("mpirun").arg("--version").output().unwrap().stdout.starts_with(b"HYDRA")
    }

    /// MPICH mixes in the status of the ranks that it kills itself.
    #[track_caller]
    fn assert_failed_with(status: ExitStatus, code: i32) {
        assert!(status.code() == Some(code) || is_mpich() && !status.success(), "{status}");
    }

    /// The launcher, kept to this host, with a deadline so that a hang fails.
    fn mpirun(desk: &Desk, ranks: usize, line: &str) -> Command {
        let mut command = Command::new("mpirun");
        let open_mpi = "--oversubscribe --bind-to none --host localhost \
            --mca plm isolated --mca pml ob1 --mca btl self,tcp --mca mpi_yield_when_idle 1 \
            --mca btl_tcp_if_include lo --mca oob_tcp_if_include lo";
        let options = if is_mpich() { "-launcher fork -iface lo" } else { open_mpi };
        command.args(options.split_whitespace()).args(["-n", &ranks.to_string()]);
        command.envs(AS_ROOT).envs([("MPIEXEC_TIMEOUT", "240"), ("UCX_NET_DEVICES", "lo")]);
        command.arg(env!("CARGO_BIN_EXE_graphfeed")).args(line.split_whitespace());
        command.current_dir(desk.path("")).env("GRAPHFEED_CACHE", desk.path("cache"));
        command
    }

    /// The one JSON object that the ranks print, and their logs.
    #[track_caller]
    fn json(desk: &Desk, ranks: usize, line: &str) -> (Value, String) {
        let Output { status, stdout, stderr } =
            mpirun(desk, ranks, line).arg("--json").output().unwrap();
        let logs = String::from_utf8_lossy(&stderr).into_owned();
        assert!(status.success(), "{line}: {logs}");
        (serde_json::from_slice(&stdout).unwrap(), logs)
    }

    #[track_caller]
    fn fails(desk: &Desk, ranks: usize, line: &str, cause: &str) {
        let output = mpirun(desk, ranks, line).output().unwrap();
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(message.contains(cause), "{line}: {message}");
        assert_failed_with(output.status, 1);
    }

    #[test]
    fn ranks_give_the_weights_of_one_process_that_accumulates_their_batches() {
        let clusters = "train job.toml --set partition.parts=25 --set sampler.parts_per_batch=1 \
            --set dataset.split=[0.03,0.4,0.4] --set model.dropout=0 --set train.eval_every=100";
        // Five batches, of which the last is short; and 25, of which many have no label.
        let neighbors = format!("{NEIGHBORS} --set sampler.batch_size=85");
        let with_dropout = format!("{neighbors} --set model.dropout=0.5");
        // A rank's share of an evaluation takes several messages.
        let large = format!("{NEIGHBORS} --set dataset.generate.nodes=2500 --set train.epochs=1");
        let [links, typed] = ["link_prediction", "hetero"].map(shipped_job);
        for (job, ranks, accumulate) in [
            (&*neighbors, 2, 1),
            (&with_dropout, 2, 2),
            (clusters, 2, 1),
            (clusters, 3, 1),
            (&large, 2, 1),
            (&links, 2, 1),
            (&typed, 2, 1),
        ] {
            let desk = Desk::new();
            let set = |accumulate, out| {
                format!("{job} --set train.accumulate={accumulate} --set train.out={out}")
            };
            let (together, logs) = json(&desk, ranks, &set(accumulate, "together"));
            let alone = desk.json(&set(ranks * accumulate, "alone"));
            let difference = largest_difference(&desk, ["together", "alone"]);
            println!("{ranks} ranks: the weights differ by at most {difference:e}");
            assert!(difference < 1e-5, "{job}");
            assert_eq!((&together["val"], &together["test"]), (&alone["val"], &alone["test"]));
            assert_eq!(together["ranks"], ranks);
            for (together, alone) in desk.losses("together").iter().zip(desk.losses("alone")) {
                assert!((together - alone).abs() < 1e-5);
            }
            assert_eq!(logs.matches("epoch 1/").count(), 1, "{logs}");
        }
    }

    #[test]
    fn only_rank_0_partitions_and_writes() {
        let desk = Desk::new();
        // The second rank has a folder and a cache of its own, as on another host.
        fs::create_dir(desk.path("other")).unwrap();
        let mut command =
            mpirun(&desk, 1, "train job.toml : -n 1 -wdir other env GRAPHFEED_CACHE=.");
        let output =
            command.args([env!("CARGO_BIN_EXE_graphfeed"), "train", "../job.toml"]).output();
        assert!(output.as_ref().unwrap().status.success(), "{output:?}");
        let count = |folder| fs::read_dir(desk.path(folder)).unwrap().count();
        assert_eq!([count("runs"), count("other")], [1, 0]);
        assert!(desk.text("runs/cluster_gcn/result.json").contains("\"ranks\": 2"));
    }

    fn signal_last_rank(launcher: &Child, signal: &str) {
        // MPICH puts a proxy in between.
        let parents = format!("{0},$(pgrep -n -P {0})", launcher.id());
        let script = format!("kill -{signal} $(pgrep -n -x graphfeed -P {parents})");
        assert!(Command::new("sh").args(["-c", &script]).status().unwrap().success());
    }

    #[test]
    fn a_killed_or_interrupted_rank_ends_the_job_and_it_resumes_exactly() {
        let desk = Desk::new();
        let job = format!("{NEIGHBORS} --set sampler.batch_size=50 --set model.dropout=0.5");
        for (signal, seconds, code) in [("KILL", 0.0, 137), ("TERM", 1000.0, 130)] {
            let job = format!("{job} --set train.checkpoint_seconds={seconds}");
            let run = format!("{job} --set train.out={signal}");
            let mut endless = mpirun(&desk, 2, &format!("{run} --set train.epochs=1000000"));
            let mut launcher = endless.stderr(Stdio::null()).spawn().unwrap();
            while !desk.path(&format!("{signal}/metrics.csv")).exists() {
                assert!(launcher.try_wait().unwrap().is_none(), "the run ended early");
                thread::sleep(Duration::from_millis(5));
            }
            signal_last_rank(&launcher, signal);
            assert_failed_with(launcher.wait().unwrap(), code);

            desk.fails(&format!("{run} --resume"), "the number of ranks was 2, and is now 1");
            // With no epoch left to run, this reports how many had ended.
            let (ended, _) = json(&desk, 2, &format!("{run} --resume --set train.epochs=1"));
            let epochs = format!("--set train.epochs={}", ended["epochs"].as_u64().unwrap() + 2);
            json(&desk, 2, &format!("{run} --resume {epochs}"));
            let whole = format!("whole-{signal}");
            json(&desk, 2, &format!("{job} {epochs} --set train.out={whole}"));
            assert_eq!(desk.losses(signal), desk.losses(&whole));
            assert_eq!(weights(&desk, signal), weights(&desk, &whole));
        }
    }

    #[test]
    fn a_failure_on_one_rank_or_on_all_ends_the_job_with_its_cause() {
        let desk = Desk::new();
        desk.write("taken/notes.txt", "mine");
        fails(&desk, 2, "train job.toml --set train.out=taken", "is not empty");
        fails(&desk, 2, "train job.toml --set train.learning_rate=1e30", "is not finite");
        fails(&desk, 2, "train job.toml --set loader.world_size=3", "MPI knows it as");
        let second = format!(": -n 1 {} train job.toml", env!("CARGO_BIN_EXE_graphfeed"));
        fails(&desk, 1, &format!("train job.toml {second} --set train.epochs=9"), "different");
        fails(&desk, 1, &format!("train job.toml {second} --set seed=1"), "another loader's");
    }

    /// Runs a script of `hosts/` on two hosts that share only a wire.
    fn on_two_hosts(script: &str, options: &[&str]) -> Desk {
        let (desk, scripts) = (Desk::new(), concat!(env!("CARGO_MANIFEST_DIR"), "/tests/hosts"));
        // Every process ends with the namespaces, and nothing outside can be reached from them.
        let unshare = "240 unshare --net --mount --pid --fork --kill-child --mount-proc";
        let mut command = Command::new("timeout");
        command.arg("--signal=KILL").args(unshare.split_whitespace()).args(options);
        command.args(["bash", &format!("{scripts}/{script}")]).current_dir(desk.path(""));
        command.envs(AS_ROOT).env("GRAPHFEED", env!("CARGO_BIN_EXE_graphfeed"));
        command.env(
            "JOB",
            format!(
                "{NEIGHBORS} --set sampler.batch_size=50 --set model.dropout=0.5 \
                --set train.checkpoint_seconds=0"
            ),
        );
        let output =
            command.env("MPI", if is_mpich() { "mpich" } else { "openmpi" }).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        desk
    }

    /// What `kill_and_resume` of `hosts/two.sh` leaves.
    #[track_caller]
    fn assert_resumed(desk: &Desk, cause: &str) {
        let log = desk.text("killed.log");
        assert!(log.contains(cause) && !log.contains("panicked"), "{log}");
        assert!(desk.text("resumed.log").contains("resuming"), "{}", desk.text("resumed.log"));
        assert_eq!(desk.losses("first/killed"), desk.losses("first/whole"));
        assert_eq!(weights(desk, "first/killed"), weights(desk, "first/whole"));
        assert!(desk.text("first/killed/result.json").contains("\"ranks\": 2"));
        assert!(desk.path("second/pid").exists() && !desk.path("second/killed").exists());
    }

    #[test]
    #[ignore = "needs network namespaces"]
    fn a_rank_killed_on_another_host_ends_the_job_and_it_resumes_exactly() {
        let desk = on_two_hosts("mpirun.sh", &["--map-root-user"]);
        let causes = ["RUNNING AT second\n=   EXIT CODE: 9", "on node second exited on signal 9"];
        assert_resumed(&desk, causes[usize::from(!is_mpich())]);
    }

    #[test]
    #[ignore = "needs root, network namespaces and Slurm"]
    fn slurm_starts_ranks_from_an_interactive_shell_and_resumes_them() {
        let desk = on_two_hosts("slurm.sh", &[]);
        assert_resumed(&desk, "second: task 1: Killed");
        for (run, ranks) in [("lone", 1), ("batch", 1), ("srun", 2), ("mpirun", 2)] {
            let result = desk.text(&format!("first/{run}/result.json"));
            assert!(result.contains(&format!("\"ranks\": {ranks}")), "{run}: {result}");
            assert_eq!(desk.text(&format!("{run}.log")).contains("trains alone"), ranks == 1);
        }
        assert_eq!(weights(&desk, "first/srun"), weights(&desk, "first/mpirun"));
    }
}
