use std::{
    fs::{self, File},
    path::{Path, PathBuf},
};

use burn::{module::Module, tensor::Device};
use graphfeed_datasets::{DatasetConfig, npy};
use graphfeed_graph::{Dataset, Error as FileError, NodeType};
use graphfeed_loader::InputSource;

use super::{
    checkpoint::Checkpoint,
    description::Description,
    files::{CHECKPOINT, CONFIG, DESCRIPTION, METRICS, ROW_IDS, WEIGHTS, checksum},
    row_ids,
    settings::DataKeys,
    weights::with_weights,
};
use crate::{Config, Gnn, Job, Result, ensure};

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
        let hint = if path.join("seed-0").is_dir() {
            "; each seed has its own, such as seed-0"
        } else {
            ""
        };
        ensure!(
            file.exists(),
            "{} is not a run's folder: it has no {DESCRIPTION}{hint}",
            path.display()
        );
        let description = fs::read(&file).and_then(|json| Description::read(&json));
        let (description, file) = (description.map_err(FileError::io(file))?, path.join(CONFIG));
        let config = Config::at(&file)?;
        if let Some(settings) = &description.settings
            && let Some(change) = settings.first_change(&config, DataKeys::All)?
        {
            let problem = format!(
                "it was edited after the run began: {change}; undo that, and edit a copy for a new run"
            );
            return Err(FileError::content(file, problem).into());
        }
        Ok(Self { path: path.into(), config, description })
    }

    /// The config that the run was trained with.
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// That config on new data, which is read as the run's was, or as its store's files were.
    pub fn config_for(&self, data: DatasetConfig) -> Config {
        let mut config = self.config.clone().with_data(data);
        if let Some(imported) = &self.description.preprocessing.imported_with {
            let normalize = config.dataset.normalize;
            config.dataset = DatasetConfig { normalize, ..config.dataset.read_like(imported) };
        }
        config
    }

    /// Whether it scores links, and not nodes.
    pub fn predicts_links(&self) -> bool {
        self.description.directed.is_some()
    }

    /// Loads the data that `config` names, with its features rescaled as the run's were.
    ///
    /// If the run learned rows, the data must have the same nodes, so that [`model`](Self::model) fits it.
    pub fn job(&self, config: Config) -> Result<Job> {
        self.with_same_nodes(self.job_with_any_nodes(config, None)?)
    }

    /// As [`job`](Self::job) with the run's own config, on data that the program holds.
    pub fn job_from_dataset(&self, dataset: Dataset) -> Result<Job> {
        self.with_same_nodes(self.job_with_any_nodes(self.config.clone(), Some(dataset))?)
    }

    fn has_same_nodes(&self, job: &Job) -> bool {
        let (then, now) = (self.description.schema.node_types(), job.schema());
        then.iter().zip(now.node_types()).all(|(then, now)| then.1 == now.1)
    }

    fn with_same_nodes(&self, job: Job) -> Result<Job> {
        ensure!(
            self.has_same_nodes(&job),
            "the run learned a row for each node, and the data has other nodes: call `SavedRun::job_with_any_nodes` and `model_for`"
        );
        Ok(job)
    }

    /// As [`job`](Self::job), on `dataset` if there is one. It may have other nodes than the run
    /// learned rows for, so take its model from [`model_for`](Self::model_for).
    pub fn job_with_any_nodes(&self, config: Config, dataset: Option<Dataset>) -> Result<Job> {
        ensure!(
            dataset.is_some() || config.dataset != config.dataset.for_memory(),
            "the run was trained on data in memory: name data for it, or call `SavedRun::job_from_dataset`"
        );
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

    /// The data's own features, if those are what the run was trained on.
    pub(crate) fn input(&self) -> Result<InputSource> {
        ensure!(
            !self.description.has_other_input,
            "the run was trained on features that a loader's stages made, and not on its data's: predict with `SavedRun::model` and `Inference::reading`"
        );
        Ok(InputSource::dataset_features())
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

    /// That model for the nodes of `job`. A node keeps the row that was learned for its id. A new one
    /// has none, and so is judged by its features and its neighbours.
    pub fn model_for(&self, job: &Job, device: &Device) -> Result<Gnn> {
        let model = self.model(device)?;
        if self.has_same_nodes(job) {
            return Ok(model);
        }
        ensure!(
            self.description.row_ids.is_some(),
            "the run learned a row for each node without keeping their ids, so it serves only data with the same nodes: `train --resume` on its own data adds them"
        );
        let path = self.path.join(ROW_IDS);
        let ids = npy::read_integers(&path)?;
        if self.description.row_ids != Some(checksum(bytemuck::cast_slice(&ids))) {
            return Err(FileError::content(path, "it is damaged, or another run's").into());
        }
        let mut ids = ids.into_iter();
        model.for_nodes(|of: NodeType| {
            let (name, input) = &self.description.schema.node_types()[of.0];
            let known = row_ids::rows_by_key(ids.by_ref().take(input.rows().unwrap_or(0)));
            let keys = row_ids::keys_of(row_ids::nodes_named(job, name));
            let rows = Vec::from_iter(keys.map(|key| known.get(&key).copied()));
            let (new, all) = (rows.iter().filter(|row| row.is_none()).count(), rows.len());
            if new > 0 {
                tracing::warn!("{new} of the {all} `{name}` ids are new to the run, so only their features and neighbours describe them");
            }
            rows
        })
    }

    /// Loads the best weights into a model of the shape that was trained, such as one of your own.
    pub fn load_into<M: Module>(&self, model: M) -> Result<M> {
        let path = self.path.join(WEIGHTS);
        ensure!(path.exists(), "{} has no weights yet: no epoch has ended", self.path.display());
        let weights = fs::read(&path).map_err(FileError::io(&path))?;
        if !self.are_whole(&weights) {
            let problem = "it is damaged, or another run's; `train --resume` writes it again from the checkpoint";
            return Err(FileError::content(path, problem).into());
        }
        Ok(with_weights(model, weights).map_err(|cause| FileError::content(path, cause))?)
    }

    /// Version 1 kept no checksum, but its checkpoint has the same weights if it has the same epochs.
    fn are_whole(&self, weights: &[u8]) -> bool {
        if let Some(listed) = &self.description.weights {
            return listed.contains(&checksum(weights));
        }
        let lines =
            fs::read_to_string(self.path.join(METRICS)).map_or(0, |csv| csv.lines().count());
        let saved = File::open(self.path.join(CHECKPOINT)).and_then(Checkpoint::read).ok();
        saved.is_none_or(|saved| {
            saved.standing.history.epochs() + 1 != lines || saved.best == weights
        })
    }
}
