//! The command line, with the parts that the examples share with it.

mod args;
mod import;
mod info;
mod partition;
mod predict;
mod profile;
mod sample;
mod trace;
mod train;
mod walk;

use std::{
    io::{self, IsTerminal},
    process::ExitCode,
    sync::atomic::Ordering::Relaxed,
};

pub use args::ExampleArgs;
use args::{INTERRUPTED, IS_LATER_RANK};
use clap::Parser;
use graphfeed_train::Error;
use tracing_subscriber::{
    EnvFilter,
    filter::dynamic_filter_fn,
    fmt::{self, format::FmtSpan},
    prelude::*,
};

/// Loads, samples and trains on graphs. SOURCE is a TOML config, or a data file or folder.
#[derive(Parser)]
#[command(name = "graphfeed", version)]
enum Command {
    /// Describes the data
    Info(info::Info),
    /// Writes the data as a store, which opens at once
    Import(import::Import),
    /// Trains a model, evaluates it, and saves the run
    #[command(after_help = args::COMMON_KEYS)]
    Train(train::Train),
    /// Writes a saved run's predictions or embeddings for every node
    Predict(predict::Predict),
    /// Measures the loader, and names the bottleneck
    Profile(profile::Profile),
    /// Writes the loader's first batches as .npz files
    Sample(sample::Sample),
    /// Partitions the graph afresh, and writes each node's part
    Partition(partition::Partition),
    /// Makes random walks from every node
    Walk(walk::Walk),
}

/// Does what the process's arguments ask of the `graphfeed` program.
pub fn command() -> anyhow::Result<()> {
    match Command::parse() {
        Command::Info(command) => command.run(),
        Command::Import(command) => command.run(),
        Command::Train(command) => command.run(),
        Command::Predict(command) => command.run(),
        Command::Profile(command) => command.run(),
        Command::Sample(command) => command.run(),
        Command::Partition(command) => command.run(),
        Command::Walk(command) => command.run(),
    }
}

/// Runs a program's body with logs on standard error, filtered by `RUST_LOG`, and reports its failure.
pub fn run(body: impl FnOnce() -> anyhow::Result<()>) -> ExitCode {
    let filter = std::env::var(EnvFilter::DEFAULT_ENV).ok().filter(|chosen| !chosen.is_empty());
    let filter = EnvFilter::new(filter.as_deref().unwrap_or("info,cubecl=warn,wgpu=warn"));
    let log = fmt::layer()
        .with_writer(io::stderr)
        .with_ansi(io::stderr().is_terminal())
        .with_span_events(FmtSpan::CLOSE)
        .event_format(fmt::format().with_target(false).without_time());
    let is_heard = dynamic_filter_fn(|_, _| !IS_LATER_RANK.load(Relaxed));
    let log = log.with_filter(filter).with_filter(is_heard);
    tracing_subscriber::registry().with(log).with(trace::layer()).init();
    let Err(error) = body() else { return ExitCode::SUCCESS };
    if let Some(Error::Interrupted(_)) = error.downcast_ref() {
        eprintln!("{error}");
        return INTERRUPTED.into();
    }
    eprintln!("error: {error:#}");
    ExitCode::FAILURE
}
