use std::{
    fs,
    path::{Path, PathBuf},
};

use burn::{module::Module, tensor::Device};
use graphfeed_burn::Decoder;
use graphfeed_graph::{Dataset, Error as FileError, INPUT_FEATURE, LabelValues, Labels, random};
use graphfeed_job::Preprocessing;
use serde::{Deserialize, Serialize};

use super::{
    files::{CONFIG, DESCRIPTION, FORMAT_VERSION, WEIGHTS, parse_versioned},
    weights::with_weights,
};
use crate::{Config, Gnn, Job, Result, Schema, ensure};

/// Reading all features of a large store would take longer than resuming should.
const DIGESTED_ROWS: usize = 1024;

/// What a run's weights need beside the config: facts about the data that they were fitted to.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Description {
    version: u32,
    pub schema: Schema,
    pub outputs: usize,
    pub multi_label: bool,
    pub class_names: Option<Vec<String>>,
    pub data: String,
    #[serde(flatten)]
    preprocessing: Preprocessing,
    /// For links: whether a link and its reverse are scored apart.
    pub directed: Option<bool>,
    /// Whether the seeds had query times.
    pub timed: bool,
}

impl Description {
    pub fn of(job: &Job) -> Result<Self> {
        let (dataset, labels) = (job.dataset(), job.dataset().labels());
        let names = labels.and_then(Labels::class_names);
        Ok(Self {
            version: FORMAT_VERSION,
            schema: job.schema(),
            outputs: job.outputs(),
            multi_label: labels.is_some_and(Labels::is_multi),
            class_names: names.map(|names| names.iter().map(|name| name.to_string()).collect()),
            data: digest_of(dataset)?,
            preprocessing: job.preprocessing().clone(),
            timed: job.is_timed()?,
            directed: (job.training_links()?)
                .map(|links| Decoder::for_links(links) == Decoder::Directed),
        })
    }
}

/// A hash of the edges, labels and splits, and of evenly spaced feature rows.
pub(super) fn digest_of(dataset: &Dataset) -> Result<String> {
    let mut parts = vec![dataset.graph().fingerprint() as u64];
    parts.extend(dataset.splits().named().map(|(_, nodes)| random::digest(nodes)));
    parts.extend(dataset.labels().map(|labels| match labels.values() {
        LabelValues::Single(classes) => random::digest(classes),
        LabelValues::Multi { flags, .. } => random::digest(flags),
    }));
    let sets = dataset.graph().node_sets().iter();
    for features in sets.filter_map(|set| set.features().find(INPUT_FEATURE)) {
        let mut row = vec![0.0; features.width()];
        for index in (0..features.rows()).step_by(features.rows().div_ceil(DIGESTED_ROWS).max(1)) {
            features.gather(&[index as u32], &mut row)?;
            parts.push(random::digest(&row));
        }
    }
    Ok(format!("{:016x}", random::digest(&parts)))
}

/// A run's folder, opened to use its best weights.
pub struct SavedRun {
    pub(super) path: PathBuf,
    config: Config,
    pub(crate) description: Description,
}

impl SavedRun {
    /// Reads the config and the description, but not yet the weights.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let (path, file) = (path.as_ref(), path.as_ref().join(DESCRIPTION));
        ensure!(file.exists(), "{} is not a run's folder: it has no {DESCRIPTION}", path.display());
        let description = fs::read(&file).and_then(|json| parse_versioned(&json));
        Ok(Self {
            description: description.map_err(FileError::io(file))?,
            config: Config::at(path.join(CONFIG))?,
            path: path.into(),
        })
    }

    /// The config that the run was trained with.
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// Whether it scores links, and not nodes.
    pub fn predicts_links(&self) -> bool {
        self.description.directed.is_some()
    }

    /// Loads the data that `config` names, with its features rescaled as the run's were.
    pub fn job(&self, config: Config) -> Result<Job> {
        self.job_on(config, None)
    }

    /// As [`job`](Self::job) with the run's own config, on data that the program holds.
    pub fn job_from_dataset(&self, dataset: Dataset) -> Result<Job> {
        self.job_on(self.config.clone(), Some(dataset))
    }

    fn job_on(&self, config: Config, dataset: Option<Dataset>) -> Result<Job> {
        let earlier = &self.description.preprocessing;
        ensure!(
            !earlier.random_features || config.seed == self.config.seed,
            "`seed` is {}, but the run's random features were drawn with {}",
            config.seed,
            self.config.seed
        );
        let job = Job::prepare(config, dataset, Some(earlier))?;
        job.require_direction()?;
        self.description.schema.check_serves(&job.schema())?;
        for (then, now) in earlier.feature_names.iter().zip(&job.preprocessing().feature_names) {
            ensure!(
                then.eq_ignore_ascii_case(now),
                "the data has the feature `{now}` where the run had `{then}`: order the columns with `dataset.features.columns`"
            );
        }
        if !self.predicts_links() {
            self.check_timed(job.is_timed()?)?;
        }
        Ok(job)
    }

    pub(crate) fn check_timed(&self, timed: bool) -> Result<()> {
        let [now, then] =
            [timed, self.description.timed].map(|has| if has { "times" } else { "no times" });
        ensure!(now == then, "the data has {now}, but the run had {then}");
        Ok(())
    }

    /// The config's model with the best weights.
    pub fn model(&self, device: &Device) -> Result<Gnn> {
        let Description { schema, outputs, .. } = &self.description;
        self.load_into(Gnn::for_schema(&self.config, schema, *outputs, device)?)
    }

    /// Loads the best weights into a model of the shape that was trained, such as one of your own.
    pub fn load_into<M: Module>(&self, model: M) -> Result<M> {
        let path = self.path.join(WEIGHTS);
        ensure!(path.exists(), "{} has no weights yet: no epoch has ended", self.path.display());
        let weights = fs::read(&path).map_err(FileError::io(&path))?;
        Ok(with_weights(model, weights).map_err(|cause| FileError::content(path, cause))?)
    }
}
