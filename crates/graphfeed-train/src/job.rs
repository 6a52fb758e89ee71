use std::sync::{Arc, OnceLock};

use burn::tensor::Device;
use graphfeed_burn::Uploader;
use graphfeed_datasets::npy;
use graphfeed_graph::{Dataset, Error as FileError, Graph, NodeType, Normalizer, files};
use graphfeed_loader::{InputKind, Loader, LoaderBuilder, disk};
use graphfeed_partition::Partition;
use graphfeed_sample::{ClusterSampler, LinkSplit, SaintSampler, Sampler};

use crate::{
    Config, Ranks, Result, Schema,
    config::{SamplerKind, TaskKind},
    error::ensure,
    features, link, memory,
    outputs::has_times,
    pinsage,
    run::Description,
};

/// A config with its data loaded.
pub struct Job {
    config: Config,
    source: String,
    dataset: Dataset,
    /// One for each node type.
    pub(crate) normalizers: Vec<Normalizer>,
    links: OnceLock<LinkSplit>,
    /// Whether the data has no features, and was given random ones.
    pub(crate) random_features: bool,
    pub(crate) feature_names: Vec<String>,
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
        let mut for_reading = config.clone();
        // For links, the shares are not about nodes.
        for_reading.dataset.split.take_if(|_| config.train.task == TaskKind::Link);
        let mut loaded = memory::load(&for_reading)?;
        let can_train = loaded.dataset.labels().is_some() || config.train.task != TaskKind::Node;
        let random_features = features::needs_random(&config, &loaded.dataset)
            && earlier.map_or(can_train && config.loader.features, |run| run.random_features);
        if random_features {
            loaded.fill_features(config.seed)?;
        }
        loaded.dataset = memory::within_budget(loaded.dataset, &config)?;
        let open_direction = loaded.require_direction().err().map(|error| error.to_string());
        if config.sampler.reverse {
            loaded.dataset =
                loaded.dataset.clone().with_graph(loaded.dataset.graph().with_reverses())?;
        }
        let (dataset, graph) = (&loaded.dataset, loaded.dataset.graph());
        tracing::info!("{}: {} nodes, {} edges", loaded.source, graph.nodes(), graph.edges());
        loaded.notes.iter().for_each(|note| tracing::warn!("{note}"));
        let normalizers = match earlier {
            Some(run) => run.normalizers.clone(),
            None => features::fit(&config, dataset)?,
        };
        let dataset = features::normalized(loaded.dataset, &normalizers)?;
        Ok(Self {
            config,
            source: loaded.source,
            dataset,
            normalizers,
            links: OnceLock::new(),
            random_features,
            feature_names: loaded.feature_names,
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
    #[doc(hidden)]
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

    /// The node types and relations that a model of this job reads.
    pub fn schema(&self) -> Schema {
        match self.config.sampler.kind() {
            SamplerKind::Pinsage => Schema::plain(self.dataset.features().map_or(0, |x| x.width())),
            _ => Schema::of(self.dataset.graph()),
        }
    }

    /// The split of the relation that the config predicts, with each side's negatives.
    pub fn links(&self) -> Result<&LinkSplit> {
        if let Some(split) = self.links.get() {
            return Ok(split);
        }
        let split = link::split(&self.config, self.dataset.graph())?;
        link::announce(&split);
        Ok(self.links.get_or_init(|| split))
    }

    /// The sampler that the config describes, made for the [training set](Self::training_set).
    pub fn sampler(&self) -> Result<Arc<dyn Sampler>> {
        Ok(self.training()?.1.clone())
    }

    /// Whether the seeds have query times.
    pub(crate) fn is_timed(&self) -> Result<bool> {
        Ok(match self.config.train.task {
            TaskKind::Link => self.links()?.train.times().is_some(),
            TaskKind::Node => has_times(&self.dataset),
        })
    }

    fn training(&self) -> Result<&(Dataset, Arc<dyn Sampler>)> {
        if let Some(made) = self.training.get() {
            return Ok(made);
        }
        for key in self.config.sampler.unused_keys() {
            let kind = format!("{:?}", self.config.sampler.kind()).to_lowercase();
            tracing::warn!("`sampler.{key}` has no effect on this `{kind}` sampler");
        }
        let dataset = self.training_set()?;
        let read = match self.config.train.task {
            TaskKind::Link => self.links()?.train.ends(),
            TaskKind::Node => [dataset.target(); 2],
        };
        let sampler = self.sampler_for(&dataset, self.is_timed()?)?;
        let dataset = match self.config.sampler.kind() {
            SamplerKind::Pinsage => pinsage::loaded_set(&self.config, &self.dataset)?,
            SamplerKind::Cluster
                if self.config.loader.memory_mib.is_some() && dataset.graph().plain().is_ok() =>
            {
                disk::in_order(&dataset, self.shared_partition(&dataset)?.order())?
            }
            _ => {
                warn_if_unreached(dataset.graph(), &read);
                dataset
            }
        };
        Ok(self.training.get_or_init(|| (dataset, sampler)))
    }

    /// The training loader that the config describes, still open to changes.
    pub fn loader(&self) -> Result<LoaderBuilder> {
        let (dataset, sampler) = self.training()?;
        let Config { seed, loader: options, sampler: sampling, .. } = &self.config;
        let batch_size = match sampling.kind() {
            SamplerKind::Cluster => Some(sampling.parts_per_batch),
            SamplerKind::Saint => None,
            _ => sampling.batch_size,
        };
        let loader = match self.config.train.task {
            TaskKind::Link => Loader::for_links(&self.links()?.train, sampler.clone()),
            TaskKind::Node => Loader::builder(dataset, sampler.clone()),
        };
        let mut loader = loader
            .seed(*seed)
            .drop_last(options.drop_last)
            .shard(self.ranks.as_ref().map_or(options.shard(), |ranks| Ok(ranks.shard()))?)
            .norm(self.config.norm());
        if let Some(size) = batch_size {
            loader = loader.batch_size(size);
        }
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

    /// What training may see: the graph without held-out links, or the training nodes' subgraph if
    /// `sampler.inductive`, or else everything.
    pub fn training_set(&self) -> Result<Dataset> {
        match self.config.sampler.inductive {
            _ if self.config.train.task == TaskKind::Link => {
                Ok(Dataset::new(self.links()?.train.graph().clone()))
            }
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

    pub(crate) fn sampler_for(&self, dataset: &Dataset, timed: bool) -> Result<Arc<dyn Sampler>> {
        let (options, graph, fanouts) =
            (&self.config.sampler, dataset.graph(), self.config.fanouts());
        ensure!(
            !timed || matches!(options.kind(), SamplerKind::Neighbor | SamplerKind::Labor),
            "the nodes have times, which only `sampler.kind = \"neighbor\"` and `\"labor\"` heed"
        );
        Ok(match options.kind() {
            SamplerKind::Cluster => {
                Arc::new(ClusterSampler::new(graph, self.shared_partition(dataset)?)?)
            }
            SamplerKind::Neighbor | SamplerKind::Labor => {
                Arc::new(options.neighbors(fanouts, graph, timed)?)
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
            let set = self.dataset.graph().node_set(dataset.target());
            let own: Vec<_> = kept.iter().map(|node| parts[set.offset() + node.index()]).collect();
            parts.splice(set.offset()..set.offset() + set.count(), own);
        }
        Ok(Partition::from_assignment(parts).map_err(|cause| FileError::content(file, cause))?)
    }
}

/// A one-way relation between two types leaves its sources without messages, which is easily missed.
fn warn_if_unreached(graph: &Graph, types: &[NodeType]) {
    let is_reached = |of: NodeType| graph.relations().iter().any(|edges| edges.destination() == of);
    if let Some(&of) = types.iter().find(|&&of| !is_reached(of)) {
        let name = graph.node_set(of).name();
        tracing::warn!(
            "no relation leads to `{name}`, so it gets no messages: set `sampler.reverse = true`"
        );
    }
}
