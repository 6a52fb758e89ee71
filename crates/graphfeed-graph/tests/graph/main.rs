//! Graphs, features and data sets against plain lists.

mod data;
mod names;
mod scaling;
mod sparse;
mod store;
mod topology;
#[cfg(unix)]
mod writing;

/// Fixed seeds, so that a failure repeats.
fn seeded() -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}

#[track_caller]
fn assert_fails<T>(result: graphfeed_graph::Result<T>, cause: &str) {
    let message = result.err().expect("an error").to_string();
    assert!(message.contains(cause), "`{message}` does not say `{cause}`");
}
