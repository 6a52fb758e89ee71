use std::{
    fmt,
    path::PathBuf,
    time::{Duration, Instant},
};

use burn::module::Module;
use graphfeed_loader::{Loader, LoaderState};
use serde::Serialize;

use crate::{
    Config, Error, Job, Result, Split, Stopper, Task,
    config::TrainConfig,
    learner::{Learner, weights_of, with_weights},
    profile::peak_rss_mib,
    progress::Progress,
    run::{Checkpoint, Destination, Epoch, History, RunFolder},
};

/// Writing the metrics, curves and best weights takes longer than an epoch on a small graph.
const PUBLISH_EVERY: Duration = Duration::from_secs(1);

/// Trains a model with Adam, validates it, and keeps the run in a folder.
///
/// The same seed gives the same weights for any number of workers, and however often the run is
/// stopped and resumed.
pub struct Trainer {
    destination: Destination,
    stop: Stopper,
}

impl Trainer {
    /// Starts a new run. Fails now, before any data is read, if `train.out` is taken.
    pub fn new(config: &Config) -> Result<Self> {
        Ok(Self { destination: Destination::fresh(config)?, stop: Stopper::default() })
    }

    /// Goes on with the run in `train.out` or, if that is unset, the latest in `runs`.
    pub fn resuming(config: &Config) -> Result<Self> {
        Ok(Self { destination: Destination::resumed(config)?, stop: Stopper::default() })
    }

    /// A handle that makes [`fit`](Self::fit) save a checkpoint and return early.
    pub fn stopper(&self) -> Stopper {
        self.stop.clone()
    }

    /// Trains `model` on `loader`'s batches, and returns the weights of the best validation epoch.
    pub fn fit<M: Module>(
        self,
        job: &Job,
        task: impl Task<M>,
        model: M,
        mut loader: Loader,
    ) -> Result<(M, Report)> {
        job.require_direction()?;
        let (config, started) = (&job.config().train, Instant::now());
        let (mut learner, mut history) = (Learner::new(model, config)?, History::default());
        let mut best = learner.model.valid();
        let folder = self.destination.claim(job)?;
        match folder.checkpoint()? {
            Some(saved) => {
                loader.restore(&saved.loader)?;
                learner = learner.restored(saved.weights, saved.optimizer, saved.losses)?;
                (best, history) = (with_weights(best, saved.best)?, saved.history);
                tracing::info!("resuming in epoch {}", history.epochs() + 1);
            }
            None => loader.seek(Default::default()),
        }
        folder.describe(job)?;
        let mut run = Run {
            config,
            earlier_seconds: history.seconds,
            started,
            saved: started,
            published: started,
            stop: self.stop,
            task,
            learner,
            best,
            history,
            folder,
        };
        run.stop.set_training(true);
        let outcome = run.epochs(&mut loader);
        let wait_seconds = loader.statistics().wait_share * loader.statistics().seconds;
        drop(loader);
        run.publish()?;
        run.stop.set_training(false);
        outcome.map_err(|error| run.explain(error))?;
        run.report(job, wait_seconds)
    }
}

struct Run<'a, M, T> {
    config: &'a TrainConfig,
    task: T,
    learner: Learner<M>,
    best: M,
    history: History,
    folder: RunFolder,
    stop: Stopper,
    earlier_seconds: f64,
    started: Instant,
    saved: Instant,
    published: Instant,
}

impl<M: Module, T: Task<M>> Run<'_, M, T> {
    fn epochs(&mut self, loader: &mut Loader) -> Result<()> {
        let (epochs, steps, at) = (self.config.epochs, loader.steps_per_epoch(), loader.position());
        let done = at.epoch * steps as u64 + at.step;
        let mut progress = Progress::new(epochs, steps, done, self.task.metric());
        while self.history.epochs() < epochs && !self.history.has_stalled(self.config.patience) {
            let mut batches = loader.rest_of_epoch();
            while batches.len() > 0 {
                self.save_or_stop(batches.state())?;
                let Some(batch) = batches.next() else { break };
                self.learner.step(&self.task, batch?)?;
                progress.step();
            }
            let epoch = self.end_epoch()?;
            progress.epoch(self.history.epochs(), &epoch);
        }
        self.save(loader.state())
    }

    fn end_epoch(&mut self) -> Result<Epoch> {
        let (loss, number) = (self.learner.take_losses()?.mean(), self.history.epochs() + 1);
        let (model, device) = (self.learner.model.valid(), self.learner.device.clone().inner());
        let is_due = number.is_multiple_of(self.config.eval_every) || number == self.config.epochs;
        let val = if is_due { self.task.score(&model, Split::Val, &device)? } else { None };
        let epoch = Epoch { loss, val, seconds: self.seconds() };
        if self.history.push(epoch) {
            self.best = model;
        }
        if self.published.elapsed() >= PUBLISH_EVERY {
            self.publish()?;
        }
        Ok(epoch)
    }

    fn save_or_stop(&mut self, next: LoaderState) -> Result<()> {
        let stop = self.stop.is_requested();
        if stop || self.saved.elapsed().as_secs_f64() >= self.config.checkpoint_seconds {
            self.save(next)?;
        }
        if stop { Err(Error::Interrupted(self.folder.path().into())) } else { Ok(()) }
    }

    fn save(&mut self, loader: LoaderState) -> Result<()> {
        self.history.seconds = self.seconds();
        self.folder.save(&Checkpoint {
            loader,
            losses: self.learner.losses()?,
            history: self.history.clone(),
            weights: weights_of(&self.learner.model)?,
            optimizer: self.learner.optimizer_bytes()?,
            best: weights_of(&self.best)?,
        })?;
        self.saved = Instant::now();
        Ok(())
    }

    fn publish(&mut self) -> Result<()> {
        if self.history.epochs() > 0 {
            self.folder.publish(&self.history, self.task.metric(), &weights_of(&self.best)?)?;
        }
        self.published = Instant::now();
        Ok(())
    }

    fn explain(&self, error: Error) -> Error {
        let Error::NotFinite(_) = error else { return error };
        let best = self.history.best().map(|(number, _)| (number, self.folder.weights_path()));
        Error::Diverged { epoch: self.history.epochs() + 1, cause: error.to_string(), best }
    }

    fn seconds(&self) -> f64 {
        self.earlier_seconds + self.started.elapsed().as_secs_f64()
    }

    fn report(mut self, job: &Job, wait_seconds: f64) -> Result<(M, Report)> {
        let wait_share = wait_seconds / self.started.elapsed().as_secs_f64();
        let test =
            self.task.score(&self.best, Split::Test, &self.learner.device.clone().inner())?;
        let (best_epoch, val) = self.history.best().unwrap_or_default();
        let report = Report {
            data: job.source().into(),
            metric: self.task.metric(),
            val,
            test,
            best_epoch,
            epochs: self.history.epochs(),
            seconds: self.seconds(),
            wait_share,
            parameters: self.best.num_params(),
            peak_rss_mib: peak_rss_mib(),
            out: self.folder.path().into(),
        };
        self.folder.conclude(&report)?;
        Ok((self.best, report))
    }
}

/// How a run ended. It prints as a summary.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// Where the data came from.
    pub data: String,
    /// The name of the score.
    pub metric: &'static str,
    /// The best validation score, if there is a validation split.
    pub val: Option<f64>,
    /// The test score with that epoch's weights, if there is a test split.
    pub test: Option<f64>,
    /// That epoch, counted from 1; without a validation split, the last.
    pub best_epoch: usize,
    /// The epochs that were run.
    pub epochs: usize,
    /// The time taken to train and evaluate, before an interruption too.
    pub seconds: f64,
    /// The share of the time that training waited for a batch.
    pub wait_share: f64,
    /// The number of the model's parameters.
    pub parameters: usize,
    /// The most memory that the process has held, where the system tells.
    pub peak_rss_mib: Option<f64>,
    /// The run's folder.
    pub out: PathBuf,
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { data, metric, best_epoch, epochs, seconds, parameters, .. } = self;
        let waited = 100.0 * self.wait_share;
        writeln!(f, "Data: {data}")?;
        writeln!(
            f,
            "Trained {parameters} parameters for {epochs} epochs in {seconds:.1} s, {waited:.0}% of it waiting for data"
        )?;
        for (split, score) in [("Validation", self.val), ("Test", self.test)] {
            match score {
                Some(score) => writeln!(f, "{split} {metric}: {score:.4} (epoch {best_epoch})")?,
                None => writeln!(f, "{split} {metric}: none, as that split is empty")?,
            }
        }
        write!(f, "Saved in {}", self.out.display())
    }
}
