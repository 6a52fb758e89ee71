use std::sync::{Arc, OnceLock};

use burn::tensor::Device;
use graphfeed_burn::Uploader;
use graphfeed_datasets::npy;
use graphfeed_graph::{Dataset, Error as FileError, Normalizer, files};
use graphfeed_loader::{InputKind, Loader, LoaderBuilder, disk};
use graphfeed_partition::Partition;
use graphfeed_sample::{ClusterSampler, NeighborSampler, SaintSampler, Sampler};

use crate::{
    Config, Ranks, Result,
    config::{SamplerKind, TaskKind},
    error::ensure,
    memory, pinsage,
    run::Description,
};

/// A config with its data loaded.
pub struct Job {
    config: Config,
    source: String,
    dataset: Dataset,
    normalizer: Normalizer,
    /// Whether the data has no features, and was given random ones.
    pub(crate) random_features: bool,
    /// Why the edges cannot be learnt from, if their direction was left open.
    open_direction: Option<String>,
    /// Those that train on it together, if a trainer made it.
    ranks: Option<Ranks>,
    /// What training may see, with its sampler. Making them can take a partition.
    training: OnceLock<(Dataset, Arc<dyn Sampler>)>,
}

impl Job {
    /// Reads or generates the data, and normalises its features.
    pub fn new(config: Config) -> Result<Self> {
        Self::load(config, None)
    }

    /// With `earlier`, features are made and rescaled as those of that run were.
    pub(crate) fn load(config: Config, earlier: Option<&Description>) -> Result<Self> {
        config.check()?;
        let mut loaded = memory::load(&config)?;
        let can_train = loaded.dataset.labels().is_some() || config.train.task != TaskKind::Node;
        let random_features = loaded.dataset.features().is_none()
            && earlier.map_or(can_train && config.loader.features, |run| run.random_features);
        if random_features {
            loaded.fill_features(config.seed)?;
        }
        loaded.dataset = memory::within_budget(loaded.dataset, &config)?;
        let open_direction = loaded.require_direction().err().map(|error| error.to_string());
        let (dataset, graph) = (&loaded.dataset, loaded.dataset.graph());
        tracing::info!("{}: {} nodes, {} edges", loaded.source, graph.nodes(), graph.edges());
        loaded.notes.iter().for_each(|note| tracing::warn!("{note}"));
        let normalizer = match (earlier, dataset.features()) {
            (Some(run), _) => run.normalizer.clone(),
            (None, Some(raw)) => config.dataset.normalize.fit(&**raw, &dataset.splits().train)?,
            (None, None) => Normalizer::None,
        };
        let dataset = loaded.dataset.normalized(&normalizer)?;
        Ok(Self {
            config,
            source: loaded.source,
            dataset,
            normalizer,
            random_features,
            open_direction,
            ranks: None,
            training: OnceLock::new(),
        })
    }

    /// Fails if the edges are a plain one-way list, and `dataset.undirected` does not say what it means.
    pub fn require_direction(&self) -> Result<()> {
        self.open_direction
            .clone()
            .map_or(Ok(()), |problem| Err(FileError::Invalid(problem).into()))
    }

    pub(crate) fn among(self, ranks: Ranks) -> Self {
        Self { ranks: Some(ranks), ..self }
    }

    /// The config.
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// Sets `loader.workers` and `loader.prefetch`, which never change the batches.
    pub fn set_window(&mut self, workers: usize, prefetch: usize) {
        (self.config.loader.workers, self.config.loader.prefetch) = (Some(workers), Some(prefetch));
    }

    /// One line for people on where the data came from.
    pub fn source(&self) -> &str {
        &self.source
    }

    /// The whole data set, normalised.
    pub fn dataset(&self) -> &Dataset {
        &self.dataset
    }

    pub(crate) fn normalizer(&self) -> &Normalizer {
        &self.normalizer
    }

    /// The training loader that the config describes, still open to changes.
    pub fn loader(&self) -> Result<LoaderBuilder> {
        let (dataset, sampler) = match self.training.get() {
            Some(made) => made,
            None => {
                let dataset = self.training_set()?;
                let sampler = self.sampler(&dataset)?;
                let dataset = match self.config.sampler.kind() {
                    SamplerKind::Pinsage => pinsage::loaded_set(&self.config, &self.dataset)?,
                    SamplerKind::Cluster
                        if self.config.loader.memory_mib.is_some()
                            && dataset.graph().plain().is_ok() =>
                    {
                        disk::in_order(&dataset, self.shared_partition(&dataset)?.order())?
                    }
                    _ => dataset,
                };
                self.training.get_or_init(|| (dataset, sampler))
            }
        };
        let Config { seed, loader: options, sampler: sampling, .. } = &self.config;
        let batch_size = match sampling.kind() {
            SamplerKind::Cluster => sampling.parts_per_batch,
            SamplerKind::Saint => 1,
            _ => sampling.batch_size,
        };
        let mut loader = Loader::builder(dataset, sampler.clone())
            .seed(*seed)
            .batch_size(batch_size)
            .drop_last(options.drop_last)
            .shard(self.ranks.as_ref().map_or(options.shard(), |ranks| Ok(ranks.shard()))?)
            .norm(self.config.norm());
        if let Some(workers) = options.workers.or(self.ranks.as_ref().and_then(Ranks::cores)) {
            loader = loader.workers(workers);
        }
        if let Some(batches) = options.prefetch {
            loader = loader.prefetch(batches);
        }
        Ok(if options.features { loader } else { loader.input(InputKind::None) })
    }

    /// As [`loader`](Self::loader), for a [`Trainer`](crate::Trainer) whose model is on `device`.
    /// If the features can stay on that device, the batches leave them out.
    pub fn loader_for(&self, device: &Device) -> Result<LoaderBuilder> {
        let loader = self.loader()?;
        Ok(if self.feature_keeper(device).is_some() {
            loader.input(InputKind::None)
        } else {
            loader
        })
    }

    pub(crate) fn feature_keeper(&self, device: &Device) -> Option<Uploader> {
        let is_wanted = self.config.loader.features && self.config.train.resident_features;
        Uploader::keeping_features(&self.dataset, device).filter(|_| is_wanted)
    }

    /// What training may see: the training nodes' subgraph if `sampler.inductive`, else everything.
    pub fn training_set(&self) -> Result<Dataset> {
        match self.config.sampler.inductive {
            true => Ok(self.dataset.training_subgraph()?),
            false => Ok(self.dataset.clone()),
        }
    }

    /// What evaluation and prediction run on: the whole data set, with PinSAGE's neighbours as its
    /// edges if that is the sampler.
    pub fn evaluation_set(&self) -> Result<Dataset> {
        match self.config.sampler.kind() {
            SamplerKind::Pinsage => pinsage::rewired(&self.config, &self.dataset),
            _ => Ok(self.dataset.clone()),
        }
    }

    fn sampler(&self, dataset: &Dataset) -> Result<Arc<dyn Sampler>> {
        let (options, graph, fanouts) =
            (&self.config.sampler, dataset.graph(), self.config.fanouts());
        Ok(match options.kind() {
            SamplerKind::Cluster => {
                Arc::new(ClusterSampler::new(graph, self.shared_partition(dataset)?)?)
            }
            SamplerKind::Labor => Arc::new(NeighborSampler::labor(fanouts)),
            SamplerKind::Neighbor => {
                let sampler = match options.replace {
                    true => NeighborSampler::with_replacement(fanouts),
                    false => NeighborSampler::new(fanouts),
                };
                Arc::new(if options.weighted { sampler.by_weight(graph)? } else { sampler })
            }
            SamplerKind::Pinsage => Arc::new(pinsage::sampler(&self.config, dataset)?),
            SamplerKind::Saint => {
                let (draw, steps) = (options.saint_draw(), options.steps_per_epoch);
                Arc::new(SaintSampler::new(graph, draw, steps, self.config.seed)?)
            }
        })
    }

    /// Rank 0 partitions, and sends the parts to the others.
    fn shared_partition(&self, dataset: &Dataset) -> Result<Partition> {
        let Some(ranks) = self.ranks.as_ref().filter(|ranks| !ranks.is_alone()) else {
            return self.partition(dataset);
        };
        let parts = ranks.once(|| Ok(self.partition(dataset)?.assignment().to_vec()))?;
        Ok(Partition::from_assignment(parts.into_iter().map(i64::from))?)
    }

    fn partition(&self, dataset: &Dataset) -> Result<Partition> {
        let Some(file) = &self.config.partition.file else {
            let cache_dir = files::cache_dir()?;
            return self.config.partition.find(dataset, self.config.seed, Some(&cache_dir));
        };
        let mut parts = npy::read_integers(file)?;
        let (found, nodes) = (parts.len(), self.dataset.graph().nodes());
        ensure!(
            found == nodes,
            "`partition.file` {} has {found} entries, but the graph has {nodes} nodes",
            file.display()
        );
        if let Some(kept) = dataset.origin() {
            parts = kept.iter().map(|node| parts[node.index()]).collect();
        }
        Ok(Partition::from_assignment(parts).map_err(|cause| FileError::content(file, cause))?)
    }
}
