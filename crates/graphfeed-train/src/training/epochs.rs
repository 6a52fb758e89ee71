//! A run from its first or its saved step to its result: epochs, validation and checkpoints.

use std::{
    path::PathBuf,
    time::{Duration, Instant},
};

use burn::module::Module;
use graphfeed_kernels::BufferPool;
use graphfeed_loader::{Loader, LoaderState, peak_rss_mib};

use super::{Stopper, feed::Feed, learner::Learner, progress::Progress};
use crate::{
    Error, Job, Ranks, Report, Result, Split, Task,
    config::TrainConfig,
    run::{
        Checkpoint, Epoch, History, Records, RunFolder, Standing,
        files::WEIGHTS,
        weights::{weights_of, with_weights},
    },
};

/// Writing the metrics, curves and best weights takes longer than an epoch on a small graph.
const PUBLISH_EVERY: Duration = Duration::from_secs(1);
/// Slower checkpoints come less often in proportion, so that a large model spends its time training.
const QUICK_SAVE: Duration = Duration::from_millis(500);

pub(super) struct Run<'a, M, T> {
    job: &'a Job,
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
    /// How long the last checkpoint took to write.
    saving: Duration,
    published: Instant,
}

impl<'a, M: Module, T: Task<M>> Run<'a, M, T> {
    pub fn new(
        job: &'a Job,
        task: T,
        learner: Learner<M>,
        (folder, out): (Option<RunFolder>, PathBuf),
        ranks: Ranks,
        stop: Stopper,
    ) -> Self {
        let started = Instant::now();
        Self {
            job,
            config: &job.config().train,
            history: History::new(task.lower_is_better()),
            task,
            best: learner.model().valid(),
            learner,
            out,
            folder,
            ranks,
            stop,
            earlier_seconds: 0.0,
            started,
            saved: started,
            saving: Duration::ZERO,
            published: started,
        }
    }

    /// Trains to the end, and returns the best model with the result.
    pub fn complete(mut self, mut loader: Loader) -> Result<(M, Report)> {
        self.start(&mut loader)?;
        self.stop.set_training(true);
        let feed = Feed::new(&mut loader, self.job, &self.learner.device);
        let outcome = feed.and_then(|feed| self.epochs(feed));
        let wait_seconds = loader.statistics().wait_share * loader.statistics().seconds;
        drop(loader);
        self.publish()?;
        self.stop.set_training(false);
        let outcome = outcome.map_err(|error| self.explain(error));
        let outcome = outcome.and_then(|()| self.report(wait_seconds));
        // All ranks reach these ends together. Any other is one rank's, and must end the job.
        if let Ok(_) | Err(Error::Diverged { .. } | Error::Interrupted(_)) = outcome {
            self.ranks.leave();
        }
        Ok((self.best, outcome?))
    }

    /// Rank 0 goes on from its checkpoint, if it has one, and the others from where it then stands.
    fn start(&mut self, loader: &mut Loader) -> Result<()> {
        loader.seek(Default::default());
        if let Some(saved) = self.folder.as_ref().map_or(Ok(None), RunFolder::checkpoint)? {
            let (then, now) = (saved.standing.ranks, self.ranks.shard().world_size());
            if then != now {
                let change = format!("the number of ranks was {then}, and is now {now}");
                return Err(Error::CannotResume { run: self.out.clone(), change });
            }
            self.restore(saved, loader)?;
            tracing::info!("resuming in epoch {}", self.history.epochs() + 1);
        }
        if let Some(folder) = &mut self.folder {
            folder.begin(self.job, &self.history, &weights_of(&self.best)?)?;
        }
        if !self.ranks.is_alone() {
            let ranks = self.ranks.clone();
            let send = || {
                let standing = self.standing(loader.state())?;
                self.with_records(|records| standing.to_bytes(records))
            };
            let bytes = ranks.once(send)?;
            if !self.ranks.is_first() {
                self.restore(Checkpoint::from_bytes(&bytes)?, loader)?;
            }
        }
        Ok(())
    }

    fn restore(&mut self, saved: Checkpoint, loader: &mut Loader) -> Result<()> {
        let Standing { loader: state, losses, history, .. } = saved.standing;
        loader.restore(&state)?;
        self.learner.restore(saved.weights, saved.optimizer, losses)?;
        self.best = with_weights(self.best.clone(), saved.best)?;
        (self.earlier_seconds, self.history) = (history.seconds, history);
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
                let done = (self.history.epochs() * steps + step) as f64 / (epochs * steps) as f64;
                self.learner.learning_rate =
                    self.config.learning_rate * self.config.schedule.factor(done);
                let batches = feed.take(self.config.accumulate.min(steps - step));
                self.learner.step(&self.task, batches.inspect(|_| progress.step()))?;
            }
            let (loss, number) = (self.learner.take_losses()?.mean(), self.history.epochs() + 1);
            let epoch = self.record(loss, number.is_multiple_of(self.config.eval_every))?;
            progress.epoch(number, &epoch);
            if self.published.elapsed() >= PUBLISH_EVERY {
                self.publish()?;
            }
        }
        self.save(feed.state())?;
        // The checkpoint lacks this last validation, since a longer run would not have made it.
        if feed.state().position.step == 0
            && !self.history.epochs().is_multiple_of(self.config.eval_every)
            && let Some(last) = self.history.pop_unvalidated()
        {
            self.record(last.loss, true)?;
        }
        Ok(())
    }

    /// Adds the epoch that the model has just ended to the history.
    fn record(&mut self, loss: Option<f64>, validates: bool) -> Result<Epoch> {
        let model = self.learner.model().valid();
        let val = if validates { self.score(&model, Split::Val)? } else { None };
        let val_loss = val.and(self.task.assessment().loss).filter(|loss| loss.is_finite());
        let val_loss = self.ranks.once(|| Ok(Vec::from_iter(val_loss)))?.pop();
        let epoch = Epoch { loss, val, val_loss, seconds: self.seconds() };
        if self.history.push(epoch) {
            self.best = model;
        }
        Ok(epoch)
    }

    /// Rank 0's score counts, so that all ranks choose the same best epoch, and stop together.
    fn score(&mut self, model: &M, split: Split) -> Result<Option<f64>> {
        // Training and scoring need buffers of different sizes, and must not hold both at once.
        BufferPool::trim_if_large();
        let score = self.task.score(model, split, &self.learner.device.clone().inner())?;
        BufferPool::trim_if_large();
        Ok(self.ranks.once(|| Ok(Vec::from_iter(score)))?.pop())
    }

    fn save_or_stop(&mut self, next: LoaderState) -> Result<()> {
        let stop = self.ranks.any(self.stop.is_requested())?;
        let interval =
            self.config.checkpoint_seconds * self.saving.div_duration_f64(QUICK_SAVE).max(1.0);
        if stop || self.saved.elapsed().as_secs_f64() >= interval {
            self.save(next)?;
        }
        if stop { Err(Error::Interrupted(self.out.clone())) } else { Ok(()) }
    }

    fn standing(&mut self, loader: LoaderState) -> Result<Standing> {
        self.history.seconds = self.seconds();
        Ok(Standing {
            loader,
            ranks: self.ranks.shard().world_size(),
            losses: self.learner.losses()?,
            history: self.history.clone(),
        })
    }

    fn with_records<R>(&self, write: impl FnOnce(Records) -> R) -> R {
        let (learner, best) = (&self.learner, &self.best);
        write([&|| weights_of(learner.model()), &|| learner.optimizer_bytes(), &|| {
            weights_of(best)
        }])
    }

    fn save(&mut self, loader: LoaderState) -> Result<()> {
        let start = Instant::now();
        if self.folder.is_some() {
            BufferPool::trim_if_large();
            let standing = self.standing(loader)?;
            self.with_records(|records| {
                self.folder.iter().try_for_each(|folder| folder.save(&standing, records))
            })?;
        }
        (self.saved, self.saving) = (Instant::now(), start.elapsed());
        Ok(())
    }

    fn publish(&mut self) -> Result<()> {
        if let Some(folder) = self.folder.as_mut().filter(|_| self.history.epochs() > 0) {
            folder.publish(&self.history, &weights_of(&self.best)?)?;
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

    fn report(&mut self, wait_seconds: f64) -> Result<Report> {
        let wait_share = wait_seconds / self.started.elapsed().as_secs_f64();
        let test = self.score(&self.best.clone(), Split::Test)?;
        let (best_epoch, val) = self.history.best().unwrap_or_default();
        let assessment = self.task.assessment();
        let baseline = assessment.baseline.clone();
        let report = Report {
            data: self.job.source().into(),
            metric: self.task.metric(),
            val,
            test,
            details: self.task.details().into_iter().collect(),
            beats_baseline: test.zip(baseline).map(|(test, baseline)| baseline.is_beaten_by(test)),
            assessment,
            best_epoch,
            epochs: self.history.epochs(),
            seconds: self.seconds(),
            wait_share,
            ranks: self.ranks.shard().world_size(),
            precision: self.config.actual_precision(),
            parameters: self.best.num_params(),
            peak_rss_mib: peak_rss_mib(),
            out: self.out.clone(),
        };
        self.folder.iter().try_for_each(|folder| folder.conclude(&report))?;
        Ok(report)
    }
}
