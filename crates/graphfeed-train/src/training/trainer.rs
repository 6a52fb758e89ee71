use std::path::PathBuf;

use burn::module::Module;
use graphfeed_graph::Dataset;
use graphfeed_loader::Loader;

use super::{Stopper, epochs::Run, learner::Learner};
use crate::{
    Config, Error, Job, Ranks, Report, Result, Task,
    config::NormalizationKind,
    ensure,
    run::{Destination, RunFolder},
    scores::usual_name,
};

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
    /// The config of the run that goes on, if one does.
    earlier: Option<Config>,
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
        ensure!(
            ranks.is_alone() || config.model.normalization != Some(NormalizationKind::Batch),
            "with batch norm each rank would keep statistics of its own: set `model.normalization = \"layer\"`"
        );
        let destination = ranks.is_first().then(|| choose(config)).transpose()?;
        let mut settings = config.train.clone();
        settings.out = None;
        // A budget changes the order in which the ranks share out a validation.
        let settings = format!("{settings:?} {}", config.loader.memory_mib.is_some());
        ensure!(
            ranks.count_alike(&settings)? == ranks.shard().world_size(),
            "the ranks were given different `train` settings, or `loader.memory_mib` is set on only some"
        );
        let earlier = ranks.once(|| match destination.as_ref().and_then(Destination::earlier) {
            Some(config) => Ok(config.to_table()?.to_string().into_bytes()),
            None => Ok(Vec::new()),
        })?;
        let earlier = (!earlier.is_empty()).then(|| toml::from_slice(&earlier)).transpose();
        let earlier =
            earlier.map_err(|cause| Error::Invalid(format!("the run's config: {cause}")))?;
        Ok(Self { destination, earlier, ranks, stop: Stopper::default() })
    }

    /// The processes that train together.
    pub fn ranks(&self) -> &Ranks {
        &self.ranks
    }

    /// As [`Job::for_training`], but its loaders give this rank's shard, and the ranks share one partition.
    ///
    /// A resumed run keeps its split, scaling, metric and chosen keys, where `config` leaves them unset.
    pub fn job(&self, config: Config) -> Result<Job> {
        self.job_on(config, None)
    }

    /// As [`job`](Self::job), on data that the program holds; see [`Job::from_dataset`].
    pub fn job_from_dataset(&self, config: Config, dataset: Dataset) -> Result<Job> {
        self.job_on(config, Some(dataset))
    }

    fn job_on(&self, config: Config, dataset: Option<Dataset>) -> Result<Job> {
        let (config, ranks) =
            (self.earlier.iter().fold(config, Config::continuing), self.ranks.clone());
        Ok(Job::for_training(config, dataset, ranks.shard().world_size())?.shared_with(ranks))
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
        loader: Loader,
    ) -> Result<(M, Report)> {
        job.require_direction()?;
        job.check_owns(loader.dataset(), task.dataset())?;
        let (config, ranks) = (&job.config().train, self.ranks);
        ensure!(
            loader.shard() == ranks.shard(),
            "the loader does not give this rank's shard: make the job with `Trainer::job`"
        );
        task.configure(job)?;
        let metric = task.metric();
        ensure!(
            config.metric.as_deref().is_none_or(|asked| usual_name(asked) == usual_name(metric)),
            "`train.metric` is set, but this task is scored by {metric} alone"
        );
        job.class_weights()?;
        // A run that has begun may end, even if its data would now be refused.
        if self.earlier.is_none() {
            job.require_fair_data()?;
            job.require_messages()?;
        }
        let input = loader.input_source()?;
        task.read_input(&input);
        task.divide_scoring(&ranks);
        let learner = Learner::new(model, config, ranks.clone())?;
        let folder = self
            .destination
            .map(|destination| destination.claim(job, metric, &input))
            .transpose()?;
        let out = shared_path(folder.as_ref(), &ranks)?;
        Run::new(job, task, learner, (folder, out), ranks, self.stop).complete(loader)
    }
}

fn shared_path(folder: Option<&RunFolder>, ranks: &Ranks) -> Result<PathBuf> {
    let own = folder.map(|folder| folder.path().to_owned());
    let text = ranks.once(|| Ok(own.clone().unwrap_or_default().display().to_string().into()))?;
    Ok(own.unwrap_or_else(|| String::from_utf8_lossy(&text).as_ref().into()))
}
