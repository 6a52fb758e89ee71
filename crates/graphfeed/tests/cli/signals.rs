use std::{
    process::{Command, Stdio},
    thread,
    time::Duration,
};

use crate::support::Desk;

#[test]
fn a_killed_or_interrupted_run_resumes_to_the_same_weights() {
    let desk = Desk::new();
    let job = "train job.toml --set sampler.fanouts=[4,4] --set sampler.batch_size=50";
    for (signal, seconds, code) in [("KILL", 0.0, None), ("INT", 0.01, Some(130))] {
        let start =
            format!("{job} --set train.out={signal} --set train.checkpoint_seconds={seconds}");
        let endless = format!("{start} --set train.epochs=1000000");
        let mut child = desk.command(&endless).stderr(Stdio::null()).spawn().unwrap();
        while !desk.path(&format!("{signal}/metrics.csv")).exists() {
            assert!(child.try_wait().unwrap().is_none(), "the run ended early");
            thread::sleep(Duration::from_millis(5));
        }
        let sent =
            Command::new("sh").args(["-c", &format!("kill -{signal} {}", child.id())]).status();
        assert!(sent.unwrap().success());
        assert_eq!(child.wait().unwrap().code(), code);

        // With no epoch left to run, this reports how many had ended.
        let resume = format!("{job} --set train.out={signal} --resume --set loader.workers=3");
        let ended =
            desk.json(&format!("{resume} --set train.epochs=1"))["epochs"].as_u64().unwrap();
        let epochs = format!("--set train.epochs={}", ended + 2);
        desk.json(&format!("{resume} {epochs}"));
        desk.json(&format!("{job} {epochs} --set train.out=whole-{signal}"));
        let [resumed, whole] = [signal.into(), format!("whole-{signal}")].map(|run| {
            let metrics = desk.text(&format!("{run}/metrics.csv"));
            let last = metrics.lines().last().unwrap().rsplit_once(',').unwrap().0.to_string();
            (last, desk.read(&format!("{run}/best.bpk")))
        });
        assert_eq!(resumed.0, whole.0);
        assert!(resumed.1 == whole.1);
    }
}
