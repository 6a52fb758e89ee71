use serde_json::Value;

use crate::support::*;

const PROFILE: &str = "profile job.toml --seconds 0.02 --set sampler.kind=neighbor";

#[test]
fn a_sweep_reports_its_cheapest_setting_that_is_as_fast_as_any() {
    let profile = Desk::new().json(&format!("{PROFILE} --sweep"));
    let rate = |trial: &Value| trial["batches_per_s"].as_f64().unwrap();
    let trials = profile["sweep"].as_array().unwrap();
    let highest = trials.iter().map(rate).fold(0.0, f64::max);
    let best = trials.iter().find(|trial| rate(trial) >= 0.97 * highest).unwrap();
    assert!(trials.len() >= 7 && trials[0]["workers"] == 0 && trials[3]["prefetch"] == 4);
    assert!(["workers", "prefetch", "batches_per_s"].iter().all(|key| profile[key] == best[key]));
}

#[test]
fn a_trace_has_each_stage_on_its_thread_and_async_ones_apart() {
    let desk = Desk::new();
    let line = format!("{PROFILE} --trace trace.json --set loader.memory_mib=100");
    assert!(desk.json(&line)["cache"]["hit_share"].is_f64());
    let trace: Value = serde_json::from_slice(&desk.read("trace.json")).unwrap();
    let events = trace["traceEvents"].as_array().unwrap();
    let first = |name: &str, phase: &str| {
        let is_it = |event: &&Value| {
            (event["name"] == name && event["ph"] == phase)
                && (event["args"]["epoch"] == 0 && event["args"]["step"] == 0)
        };
        events.iter().find(is_it).unwrap_or_else(|| panic!("no {name}"))
    };
    let steps =
        [("sample", "X"), ("gather", "b"), ("gather", "e"), ("collate", "X"), ("consume", "X")];
    assert!(steps.map(|(name, phase)| first(name, phase)["ts"].as_f64().unwrap()).is_sorted());
    assert_ne!(first("sample", "X")["tid"], first("wait", "X")["tid"]);
    desk.fails(&line, "trace.json exists");
}

#[test]
fn the_log_shows_the_same_spans() {
    let desk = Desk::new();
    let output = desk.command(PROFILE).env("RUST_LOG", "graphfeed_loader=debug").output().unwrap();
    let log = String::from_utf8(output.stderr).unwrap();
    assert!(log.contains("stage{name=\"sample\" epoch=0 step=0 waits=false}: close time.busy="));
}
