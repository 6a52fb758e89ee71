use std::{
    path::PathBuf,
    time::{Duration, Instant},
};

use burn::module::Module;
use graphfeed_graph::Dataset;
use graphfeed_loader::{Loader, LoaderState, peak_rss_mib};

use super::{Stopper, feed::Feed, learner::Learner, progress::Progress};
use crate::{
    Config, Error, Job, Ranks, Report, Result, Split, Task,
    config::TrainConfig,
    ensure,
    run::{
        Checkpoint, Destination, Epoch, History, RunFolder,
        files::WEIGHTS,
        weights::{weights_of, with_weights},
    },
};

/// Writing the metrics, curves and best weights takes longer than an epoch on a small graph.
const PUBLISH_EVERY: Duration = Duration::from_secs(1);

/// Trains a model with Adam, validates it, and keeps the run in a folder.
///
/// The same seed gives the same weights for any number of workers, and however often the run is
/// stopped and resumed. Under `mpirun` or `srun`, each rank makes the same calls, and they train one
/// model together.
///
/// ```
/// # use graphfeed_burn::{GraphModel, burn::tensor::Device};
/// # use graphfeed_train::{Config, Gnn, NodeTask, Trainer};
/// # let folder = tempfile::tempdir()?;
/// let settings = ["dataset.generate.nodes=500", "sampler.fanouts=[5,5]", "train.epochs=2"];
/// let mut config = Config::default().with(&settings)?;
/// config.train.out = Some(folder.path().join("run"));
///
/// let trainer = Trainer::new(&config)?;
/// let job = trainer.job(config)?;
/// let model = Gnn::for_job(&job, &Device::flex().autodiff())?; // or any `GraphModel` of your own
/// let loader = model.configure(job.loader()?).build()?;
/// let (best, report) = trainer.fit(&job, NodeTask::for_job(&job)?, model, loader)?;
/// assert_eq!(report.epochs, 2);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Trainer {
    /// Rank 0 alone has one.
    destination: Option<Destination>,
    ranks: Ranks,
    stop: Stopper,
}

impl Trainer {
    /// Starts a new run. Fails now, before any data is read, if `train.out` is taken.
    pub fn new(config: &Config) -> Result<Self> {
        Self::writing_to(Destination::fresh, config)
    }

    /// Goes on with the run in `train.out` or, if that is unset, the latest in `runs`.
    pub fn resuming(config: &Config) -> Result<Self> {
        Self::writing_to(Destination::resumed, config)
    }

    fn writing_to(choose: fn(&Config) -> Result<Destination>, config: &Config) -> Result<Self> {
        let ranks = Ranks::join(&config.loader)?;
        // A missing GPU is reported before the data is waited for.
        config.train.device.open()?;
        let destination = ranks.is_first().then(|| choose(config)).transpose()?;
        let mut settings = config.train.clone();
        settings.out = None;
        // A budget changes the order in which the ranks share out a validation.
        let settings = format!("{settings:?} {}", config.loader.memory_mib.is_some());
        ensure!(
            ranks.count_alike(&settings)? == ranks.shard().world_size(),
            "the ranks were given different `train` settings, or `loader.memory_mib` is set on only some"
        );
        Ok(Self { destination, ranks, stop: Stopper::default() })
    }

    /// The processes that train together.
    pub fn ranks(&self) -> &Ranks {
        &self.ranks
    }

    /// As [`Job::new`], but its loaders give this rank's shard, and the ranks share one partition.
    pub fn job(&self, config: Config) -> Result<Job> {
        Ok(Job::new(config)?.shared_with(self.ranks.clone()))
    }

    /// As [`job`](Self::job), on data that the program holds; see [`Job::from_dataset`].
    pub fn job_from_dataset(&self, config: Config, dataset: Dataset) -> Result<Job> {
        Ok(Job::from_dataset(config, dataset)?.shared_with(self.ranks.clone()))
    }

    /// A handle that makes [`fit`](Self::fit) save a checkpoint and return early.
    pub fn stopper(&self) -> Stopper {
        self.stop.clone()
    }

    /// Trains `model` on `loader`'s batches, and returns the weights of the best validation epoch.
    ///
    /// A loader or a task that was made for other data than the job's is refused.
    pub fn fit<M: Module>(
        self,
        job: &Job,
        mut task: impl Task<M>,
        model: M,
        mut loader: Loader,
    ) -> Result<(M, Report)> {
        job.require_direction()?;
        job.check_owns(loader.dataset(), task.dataset())?;
        let (config, started, ranks) = (&job.config().train, Instant::now(), self.ranks);
        ensure!(
            loader.shard() == ranks.shard(),
            "the loader does not give this rank's shard: make the job with `Trainer::job`"
        );
        task.divide_scoring(&ranks);
        let learner = Learner::new(model, config, ranks.clone())?;
        let folder = self.destination.map(|destination| destination.claim(job)).transpose()?;
        let out = shared_path(folder.as_ref(), &ranks)?;
        let mut run = Run {
            config,
            task,
            best: learner.model.valid(),
            learner,
            history: History::default(),
            out,
            folder,
            ranks,
            stop: self.stop,
            earlier_seconds: 0.0,
            started,
            saved: started,
            published: started,
        };
        run.start(job, &mut loader)?;
        run.stop.set_training(true);
        let feed = Feed::new(&mut loader, job, &run.learner.device);
        let outcome = feed.and_then(|feed| run.epochs(feed));
        let wait_seconds = loader.statistics().wait_share * loader.statistics().seconds;
        drop(loader);
        run.publish()?;
        run.stop.set_training(false);
        let outcome = outcome.map_err(|error| run.explain(error));
        let outcome = outcome.and_then(|()| run.report(job, wait_seconds));
        // All ranks reach these ends together. Any other is one rank's, and must end the job.
        if let Ok(_) | Err(Error::Diverged { .. } | Error::Interrupted(_)) = outcome {
            run.ranks.part();
        }
        Ok((run.best, outcome?))
    }
}

fn shared_path(folder: Option<&RunFolder>, ranks: &Ranks) -> Result<PathBuf> {
    let own = folder.map(|folder| folder.path().to_owned());
    let text = ranks.once(|| Ok(own.clone().unwrap_or_default().display().to_string().into()))?;
    Ok(own.unwrap_or_else(|| String::from_utf8_lossy(&text).as_ref().into()))
}

struct Run<'a, M, T> {
    config: &'a TrainConfig,
    task: T,
    learner: Learner<M>,
    best: M,
    history: History,
    /// Rank 0 alone has the folder; the others know only its path.
    folder: Option<RunFolder>,
    out: PathBuf,
    ranks: Ranks,
    stop: Stopper,
    earlier_seconds: f64,
    started: Instant,
    saved: Instant,
    published: Instant,
}

impl<M: Module, T: Task<M>> Run<'_, M, T> {
    /// Rank 0 goes on from its checkpoint, if it has one, and the others from where it then stands.
    fn start(&mut self, job: &Job, loader: &mut Loader) -> Result<()> {
        loader.seek(Default::default());
        if let Some(saved) = self.folder.as_ref().map_or(Ok(None), RunFolder::checkpoint)? {
            let (then, now) = (saved.ranks, self.ranks.shard().world_size());
            if then != now {
                let change = format!("the number of ranks was {then}, and is now {now}");
                return Err(Error::CannotResume { run: self.out.clone(), change });
            }
            self.restore(saved, loader)?;
            tracing::info!("resuming in epoch {}", self.history.epochs() + 1);
        }
        self.folder.iter().try_for_each(|folder| folder.describe(job, self.history.epochs()))?;
        if !self.ranks.is_alone() {
            let bytes = self.ranks.clone().once(|| self.checkpoint(loader.state())?.to_bytes())?;
            if !self.ranks.is_first() {
                self.restore(Checkpoint::from_bytes(&bytes)?, loader)?;
            }
        }
        Ok(())
    }

    fn restore(&mut self, saved: Checkpoint, loader: &mut Loader) -> Result<()> {
        loader.restore(&saved.loader)?;
        self.learner.restore(saved.weights, saved.optimizer, saved.losses)?;
        self.best = with_weights(self.best.clone(), saved.best)?;
        (self.earlier_seconds, self.history) = (saved.history.seconds, saved.history);
        Ok(())
    }

    fn epochs(&mut self, mut feed: Feed) -> Result<()> {
        let (epochs, steps) = (self.config.epochs, feed.loader.steps_per_epoch());
        let at = feed.state().position;
        let done = at.epoch * steps as u64 + at.step;
        let mut progress = Progress::new(epochs, steps, done, self.task.metric());
        if !self.ranks.is_first() {
            progress.hide_bar();
        }
        while self.history.epochs() < epochs && !self.history.has_stalled(self.config.patience) {
            let first = feed.state().position.step as usize;
            for step in (first..steps).step_by(self.config.accumulate) {
                self.save_or_stop(feed.state())?;
                let batches = feed.take(self.config.accumulate.min(steps - step));
                self.learner.step(&self.task, batches.inspect(|_| progress.step()))?;
            }
            let epoch = self.end_epoch()?;
            progress.epoch(self.history.epochs(), &epoch);
        }
        self.save(feed.state())
    }

    fn end_epoch(&mut self) -> Result<Epoch> {
        let (loss, number) = (self.learner.take_losses()?.mean(), self.history.epochs() + 1);
        let model = self.learner.model.valid();
        let is_due = number.is_multiple_of(self.config.eval_every) || number == self.config.epochs;
        let val = if is_due { self.score(&model, Split::Val)? } else { None };
        let epoch = Epoch { loss, val, seconds: self.seconds() };
        if self.history.push(epoch) {
            self.best = model;
        }
        if self.published.elapsed() >= PUBLISH_EVERY {
            self.publish()?;
        }
        Ok(epoch)
    }

    /// Rank 0's score counts, so that all ranks choose the same best epoch, and stop together.
    fn score(&mut self, model: &M, split: Split) -> Result<Option<f64>> {
        let score = self.task.score(model, split, &self.learner.device.clone().inner())?;
        Ok(self.ranks.once(|| Ok(Vec::from_iter(score)))?.pop())
    }

    fn save_or_stop(&mut self, next: LoaderState) -> Result<()> {
        let stop = self.ranks.any(self.stop.is_requested())?;
        if stop || self.saved.elapsed().as_secs_f64() >= self.config.checkpoint_seconds {
            self.save(next)?;
        }
        if stop { Err(Error::Interrupted(self.out.clone())) } else { Ok(()) }
    }

    fn checkpoint(&mut self, loader: LoaderState) -> Result<Checkpoint> {
        self.history.seconds = self.seconds();
        Ok(Checkpoint {
            loader,
            ranks: self.ranks.shard().world_size(),
            losses: self.learner.losses()?,
            history: self.history.clone(),
            weights: weights_of(&self.learner.model)?,
            optimizer: self.learner.optimizer_bytes()?,
            best: weights_of(&self.best)?,
        })
    }

    fn save(&mut self, loader: LoaderState) -> Result<()> {
        if self.folder.is_some() {
            let checkpoint = self.checkpoint(loader)?;
            self.folder.iter().try_for_each(|folder| folder.save(&checkpoint))?;
        }
        self.saved = Instant::now();
        Ok(())
    }

    fn publish(&mut self) -> Result<()> {
        if let Some(folder) = self.folder.as_ref().filter(|_| self.history.epochs() > 0) {
            folder.publish(&self.history, self.task.metric(), &weights_of(&self.best)?)?;
        }
        self.published = Instant::now();
        Ok(())
    }

    fn explain(&self, error: Error) -> Error {
        let Error::NotFinite(_) = error else { return error };
        let best = self.history.best().map(|(number, _)| (number, self.out.join(WEIGHTS)));
        Error::Diverged { epoch: self.history.epochs() + 1, cause: error.to_string(), best }
    }

    fn seconds(&self) -> f64 {
        self.earlier_seconds + self.started.elapsed().as_secs_f64()
    }

    fn report(&mut self, job: &Job, wait_seconds: f64) -> Result<Report> {
        let wait_share = wait_seconds / self.started.elapsed().as_secs_f64();
        let test = self.score(&self.best.clone(), Split::Test)?;
        let (best_epoch, val) = self.history.best().unwrap_or_default();
        let report = Report {
            data: job.source().into(),
            metric: self.task.metric(),
            val,
            test,
            details: self.task.details().into_iter().collect(),
            best_epoch,
            epochs: self.history.epochs(),
            seconds: self.seconds(),
            wait_share,
            ranks: self.ranks.shard().world_size(),
            parameters: self.best.num_params(),
            peak_rss_mib: peak_rss_mib(),
            out: self.out.clone(),
        };
        self.folder.iter().try_for_each(|folder| folder.conclude(&report))?;
        Ok(report)
    }
}
