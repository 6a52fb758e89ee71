//! The arguments that several commands take.

use std::{
    fmt::Display,
    path::{Path, PathBuf},
    process,
    sync::{
        Mutex, PoisonError,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use anyhow::Result;
use clap::{Args, Parser};
use graphfeed_train::{Config, Stopper, Trainer};
use serde::Serialize;

use super::output::{note_data, note_run, print_summary};

/// What a shell reports for a program that Ctrl-C ended.
pub(super) const INTERRUPTED: u8 = 130;

/// Rank 0 speaks for all. The others report only their own failures.
pub(super) static IS_LATER_RANK: AtomicBool = AtomicBool::new(false);

/// The keys that people look for among the flags.
pub(super) const COMMON_KEYS: &str = "\
Common keys, for --set or the config (docs/config.md has them all):
  train.epochs=50   train.learning_rate=0.003   train.out=DIR   train.task=node|link
  model.kind=cluster_gcn|sage|gcn|gat|gatv2|gin|rgcn|mlp|lightgcn   model.layers=3   model.hidden=256
  sampler.kind=cluster|neighbor|labor|saint   sampler.batch_size=1024
  'sampler.fanouts=[15,10,5]'   loader.workers=N   dataset.undirected=true   seed=0";

/// "1 batch" or "2 batches".
pub(super) fn counted(count: usize, one: &str, many: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { many })
}

#[derive(Args)]
pub(super) struct Options {
    /// Sets a key of the config, such as seed=1 or dataset.undirected=true; may be repeated
    #[arg(long, value_name = "KEY=VALUE")]
    pub set: Vec<String>,
    /// Prints one JSON object instead of the summary
    #[arg(long)]
    json: bool,
}

impl Options {
    pub fn print(&self, report: &(impl Serialize + Display)) -> Result<()> {
        if IS_LATER_RANK.load(Relaxed) {
            return Ok(());
        }
        let text = if self.json { serde_json::to_string(report)? } else { report.to_string() };
        print_summary(&text)
    }
}

#[derive(Args)]
pub(super) struct Source {
    /// A TOML config, a data file or folder, or a run's folder
    source: PathBuf,
    #[command(flatten)]
    pub options: Options,
}

impl Source {
    pub fn config(&self) -> Result<Config> {
        note_run(&self.source);
        Ok(Config::read(&self.source, &self.options.set).inspect(note_data)?)
    }
}

#[derive(Args)]
pub(super) struct Resume {
    /// Goes on with the run in train.out, or else the latest in runs/
    #[arg(long)]
    pub resume: bool,
}

impl Resume {
    /// A trainer that Ctrl-C stops: with a checkpoint once it trains, and else, or if pressed twice, at once.
    pub fn trainer(&self, config: &Config) -> Result<Trainer> {
        let trainer = if self.resume { Trainer::resuming(config) } else { Trainer::new(config) }?;
        IS_LATER_RANK.store(!trainer.ranks().is_first(), Relaxed);
        // A process has one handler, but may train several times.
        static STOPPER: Mutex<Option<Stopper>> = Mutex::new(None);
        let current = || STOPPER.lock().unwrap_or_else(PoisonError::into_inner);
        if current().replace(trainer.stopper()).is_none() {
            ctrlc::set_handler(move || {
                if !current().as_ref().is_some_and(Stopper::request) {
                    process::exit(INTERRUPTED.into());
                }
            })?;
        }
        Ok(trainer)
    }
}

/// The arguments of an example that trains: `[CONFIG] [--set KEY=VALUE]... [--resume] [--json]`.
#[derive(Parser)]
#[command(about = "Trains a model, evaluates it, and saves the run", long_about = None, after_help = COMMON_KEYS)]
pub struct ExampleArgs {
    /// A TOML config, or a data file or folder for the example's own config
    source: Option<PathBuf>,
    #[command(flatten)]
    options: Options,
    #[command(flatten)]
    resume: Resume,
}

impl ExampleArgs {
    /// Reads the process's arguments. It exits if they are wrong, or ask for help.
    pub fn from_env() -> Self {
        Self::parse()
    }

    /// The config that was named or else the one at `default`, with the `--set` pairs applied.
    pub fn config(&self, default: impl AsRef<Path>) -> Result<Config> {
        let config = match &self.source {
            Some(source) if Config::is_file(source) => Config::at(source)?,
            // The keys for reading the example's own files say nothing of the user's.
            Some(data) => {
                let mut config = Config::at(default)?;
                config.dataset = Config::at(data)?.dataset.prepared_like(&config.dataset);
                config
            }
            None => Config::at(default)?,
        };
        Ok(config.with(&self.options.set)?)
    }

    /// A trainer that heeds `--resume`, and that Ctrl-C stops with a checkpoint.
    pub fn trainer(&self, config: &Config) -> Result<Trainer> {
        self.resume.trainer(config)
    }

    /// Whether `--resume` was given.
    pub fn resumes(&self) -> bool {
        self.resume.resume
    }

    /// Prints a summary or, with `--json`, one JSON object.
    pub fn print(&self, report: &(impl Serialize + Display)) -> Result<()> {
        self.options.print(report)
    }
}
