//! The command line, with the parts that the examples share with it.

mod args;
mod import;
mod info;
mod output;
mod partition;
mod predict;
mod profile;
mod sample;
mod trace;
mod train;
mod walk;

use std::{
    fmt::Display,
    io::{self, IsTerminal, Write},
    process::ExitCode,
    sync::atomic::Ordering::Relaxed,
};

pub use args::ExampleArgs;
use args::{INTERRUPTED, IS_LATER_RANK};
use clap::Parser;
use graphfeed_graph::files;
use graphfeed_train::Error;
use tracing_subscriber::{
    EnvFilter,
    filter::dynamic_filter_fn,
    fmt::{self, format::FmtSpan},
    prelude::*,
};

/// What a shell reports for a program that a broken pipe ended.
const BROKEN_PIPE: u8 = 141;
const DEFAULT_LOG: &str = "info,cubecl=warn,wgpu=warn";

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
    let command = Command::parse();
    // A resumed run reads its files in order to replace them.
    if !matches!(command, Command::Train(_)) {
        files::protect_inputs();
    }
    match command {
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
    let filter = EnvFilter::try_new(filter.as_deref().unwrap_or(DEFAULT_LOG));
    let filter = filter.unwrap_or_else(|cause| {
        tell(format_args!("RUST_LOG is ignored: {cause}"));
        EnvFilter::new(DEFAULT_LOG)
    });
    let log = fmt::layer()
        // It would report a broken standard error there, and panic.
        .log_internal_errors(false)
        .with_writer(io::stderr)
        .with_ansi(io::stderr().is_terminal())
        .with_span_events(FmtSpan::CLOSE)
        .event_format(fmt::format().with_target(false).without_time());
    let is_heard = dynamic_filter_fn(|_, _| !IS_LATER_RANK.load(Relaxed));
    let log = log.with_filter(filter).with_filter(is_heard);
    tracing_subscriber::registry().with(log).with(trace::layer()).init();
    let Err(error) = body() else { return ExitCode::SUCCESS };
    if let Some(Error::Interrupted(_)) = error.downcast_ref() {
        tell(&error);
        return INTERRUPTED.into();
    }
    if output::is_broken_pipe(&error) {
        return BROKEN_PIPE.into();
    }
    tell(format_args!("error: {error:#}"));
    ExitCode::FAILURE
}

/// As `eprintln!`, which panics if standard error is broken.
fn tell(message: impl Display) {
    _ = writeln!(io::stderr(), "{message}");
}
