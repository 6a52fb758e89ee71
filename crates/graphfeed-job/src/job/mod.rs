mod prepare;

use std::{
    path::Path,
    sync::{Arc, OnceLock},
};

use graphfeed_datasets::{HeldOutLinks, npy, read_held_out};
use graphfeed_graph::{Dataset, Error as FileError, files};
use graphfeed_loader::{InputKind, LoaderBuilder, Shard};
use graphfeed_partition::Partition;
use graphfeed_sample::{LinkSplit, Links, Sampler};

use crate::{
    Config, Error, HeldOut, Preprocessing, Result, Schema,
    config::{ClassWeights, DeviceKind, Devices},
    data::{Prepared, belonging::difference, link_split, memory, reach},
    ensure,
    samplers::recipe::{Inputs, Recipe},
    scores::ClassPrior,
    tasks,
};

/// The processes that work on one job together, as one of them sees them.
pub trait Peers: Send + Sync {
    /// This process's share of each epoch.
    fn shard(&self) -> Shard;

    /// Its share of its host's cores, unless it has them all.
    fn cores(&self) -> Option<usize>;

    /// Has one process `find` the parts, and gives them to all.
    fn share(&self, find: &dyn Fn() -> Result<Partition>) -> Result<Partition>;
}

/// A config with its data loaded.
pub struct Job {
    data: Prepared,
    source: String,
    preprocessing: Preprocessing,
    /// The data with the node types and relations that batches have.
    batch_view: Dataset,
    /// Why the edges cannot be learnt from, if their direction was left open.
    open_direction: Option<String>,
    /// Why a score on the data would mislead, if it would.
    unfairness: Option<String>,
    is_stored: bool,
    peers: Option<Box<dyn Peers>>,
    /// What the training loader reads, with its sampler. Making them can take a partition.
    training: OnceLock<(Dataset, Arc<dyn Sampler>)>,
}

impl Job {
    /// Reads or generates the data, and normalises its features.
    pub fn new(config: Config) -> Result<Self> {
        Self::prepare(config, None, None)?.checked()
    }

    /// A job on data that the program holds, which is treated as data from files is.
    ///
    /// Of the `[dataset]` table it keeps `undirected`, `split`, `split_seed`, `normalize` and
    /// `features.allow`.
    pub fn from_dataset(config: Config, dataset: Dataset) -> Result<Self> {
        Self::prepare(config, Some(dataset), None)?.checked()
    }

    /// Fails if the edges are a plain one-way list, and `dataset.undirected` does not say what it means.
    pub fn require_direction(&self) -> Result<()> {
        self.open_direction
            .clone()
            .map_or(Ok(()), |problem| Err(FileError::Invalid(problem).into()))
    }

    /// Fails if the features repeat the labels that the task learns, or the times are in different units.
    ///
    /// A new run asks this first. So does [`new`](Self::new), unless the data is a store.
    pub fn require_fair_data(&self) -> Result<()> {
        self.unfairness.clone().map_or(Ok(()), |problem| Err(FileError::Invalid(problem).into()))
    }

    fn checked(self) -> Result<Self> {
        if !self.is_stored {
            self.require_fair_data()?;
        }
        Ok(self)
    }

    /// Makes its loaders give this process's shard, and all of `peers` use one partition.
    pub fn shared_with(self, peers: impl Peers + 'static) -> Self {
        Self { peers: Some(Box::new(peers)), ..self }
    }

    /// The config.
    pub fn config(&self) -> &Config {
        &self.data.config
    }

    /// Sets `loader.workers` and `loader.prefetch`, which never change the batches.
    pub fn set_window(&mut self, workers: usize, prefetch: usize) {
        let loader = &mut self.data.config.loader;
        (loader.workers, loader.prefetch) = (Some(workers), Some(prefetch));
    }

    /// One line for people on where the data came from.
    pub fn source(&self) -> &str {
        &self.source
    }

    /// The whole data set, normalised.
    pub fn dataset(&self) -> &Dataset {
        &self.data.dataset
    }

    /// How its features were made.
    pub fn preprocessing(&self) -> &Preprocessing {
        &self.preprocessing
    }

    /// The node types and relations that a model of this job reads.
    pub fn schema(&self) -> Schema {
        let (graph, config, task) =
            (self.batch_view.graph(), self.config(), tasks::of(self.config()));
        // A row would be of no use to a node that training does not see.
        let can_learn =
            config.model.embedding > 0 && !config.sampler.inductive && !task.is_about_graphs();
        let learned =
            config.model.learned_types.as_ref().unwrap_or(&self.preprocessing.degree_types);
        let scored =
            (!task.holds_out_nodes()).then(|| link_split::relations_of(config, graph).ok());
        let schema = Schema::with_rows(graph, |set| {
            can_learn && learned.iter().any(|name| name == set.name())
        })
        .with_weight_units(&self.preprocessing.edges.weight_units)
        .scoring(scored.flatten().unwrap_or_default());
        if config.model_kind().reads_edge_features() {
            schema.with_edge_features(graph)
        } else {
            schema
        }
    }

    /// The number of classes or numbers that its model gives or, for links, the width of its embeddings.
    /// [`Pooling::Sum`](crate::config::Pooling::Sum) takes two columns for each.
    pub fn outputs(&self) -> usize {
        tasks::of(self.config()).outputs(self.config(), self.dataset())
    }

    /// Each class's weight in the loss, if `train.class_weights` sets any.
    pub fn class_weights(&self) -> Result<Option<Vec<f32>>> {
        if self.config().train.class_weights == ClassWeights::None {
            return Ok(None);
        }
        let weights = ClassPrior::of(self.dataset()).ok_or(Error::NoLabels)?.balanced_weights();
        ensure!(
            weights.is_some(),
            "`train.class_weights` needs one class for each node, but the data is multi-label"
        );
        Ok(weights)
    }

    /// The split of the relation that the config predicts, with each side's negatives.
    pub fn links(&self) -> Result<&LinkSplit> {
        Ok(&self.held_out_links()?.split)
    }

    /// That split, with the held-out links that are not scored against negatives.
    pub fn held_out_links(&self) -> Result<&HeldOut> {
        self.data.links()
    }

    /// The links that it trains on, if its task predicts links.
    pub fn training_links(&self) -> Result<Option<&Links>> {
        tasks::of(self.config()).training_links(&self.data)
    }

    /// The relation that the config predicts, or the first of several, on the whole graph and so far without pairs.
    pub fn unsplit_links(&self) -> Result<Links> {
        let (config, graph) = (self.config(), self.dataset().graph());
        let relation = link_split::relations_of(config, graph)?[0];
        Ok(Links::empty(graph, relation, config.links.mirrors.as_deref())?)
    }

    /// Reads links of these relations from a file that is laid out as the data's edges are.
    /// Panics unless they are one or more of the graph's.
    pub fn read_links(&self, file: &Path, relations: &[usize]) -> Result<HeldOutLinks> {
        let (graph, (keys, files)) = (self.dataset().graph(), &self.data.origin);
        let relations = Vec::from_iter(relations.iter().map(|&index| &graph.relations()[index]));
        Ok(read_held_out(("pairs", &file.to_path_buf().into()), (keys, files), graph, &relations)?)
    }

    /// Whether the seeds have query times.
    pub fn is_timed(&self) -> Result<bool> {
        tasks::of(self.config()).is_timed(&self.data)
    }

    /// The sampler that the config describes, made for the [training set](Self::training_set).
    pub fn sampler(&self) -> Result<Arc<dyn Sampler>> {
        Ok(self.training()?.1.clone())
    }

    /// That sampler made for `dataset`, whose seeds have query times if `timed`.
    pub fn sampler_for(&self, dataset: &Dataset, timed: bool) -> Result<Arc<dyn Sampler>> {
        self.follow_recipe(dataset, timed, |recipe, inputs| recipe.sampler(inputs))
    }

    fn follow_recipe<T>(
        &self,
        dataset: &Dataset,
        timed: bool,
        make: impl FnOnce(&dyn Recipe, &Inputs) -> Result<T>,
    ) -> Result<T> {
        let (config, recipe) = (self.config(), self.config().sampler.recipe());
        ensure!(
            !timed || recipe.takes_links_and_times(),
            "the nodes have times, which only `sampler.kind = \"neighbor\"` and `\"labor\"` heed"
        );
        let find = || self.partition(dataset);
        let partition = &|| self.peers.as_ref().map_or_else(find, |peers| peers.share(&find));
        let (seed, fanouts, on_disk) =
            (config.seed, &config.fanouts(), config.loader.memory_mib.is_some());
        make(&*recipe, &Inputs { dataset, seed, fanouts, timed, on_disk, partition })
    }

    fn training(&self) -> Result<&(Dataset, Arc<dyn Sampler>)> {
        if let Some(made) = self.training.get() {
            return Ok(made);
        }
        self.config().sampler.warn_of_unused_keys();
        if let Some(obstacle) = self.config().train.precision_obstacle() {
            tracing::warn!("`train.precision` is bf16, but {obstacle}, so training is in f32");
        }
        let made =
            self.follow_recipe(&self.training_set()?, self.is_timed()?, |recipe, inputs| {
                let sampler = recipe.sampler(inputs)?;
                Ok((recipe.loaded_set(inputs, self.dataset())?, sampler))
            })?;
        self.training_links()?
            .inspect(|links| reach::warn_if_unreached(links.graph(), links.ends()));
        Ok(self.training.get_or_init(|| made))
    }

    /// The training loader that the config describes, still open to changes.
    pub fn loader(&self) -> Result<LoaderBuilder> {
        let ((dataset, sampler), config) = (self.training()?, self.config());
        let (options, peers) = (&config.loader, self.peers.as_deref());
        let mut loader = tasks::of(config)
            .loader(&self.data, dataset, sampler.clone())?
            .seed(config.seed)
            .drop_last(options.drop_last)
            .shard(peers.map_or(options.shard(), |peers| Ok(peers.shard()))?)
            .precision(config.train.actual_precision().into())
            .norm(config.norm());
        if let Some(size) = config.sampler.recipe().batch_size() {
            loader = loader.batch_size(size);
        }
        if let Some(workers) = options.workers.or(peers.and_then(Peers::cores)) {
            loader = loader.workers(workers);
        }
        if let Some(batches) = options.prefetch {
            loader = loader.prefetch(batches);
        }
        Ok(if options.features { loader } else { loader.input(InputKind::None) })
    }

    /// As [`loader`](Self::loader), for a trainer whose model is on `device`. If the features can
    /// stay on that device, the batches leave them out.
    pub fn loader_for<L>(
        &self,
        device: &<DeviceKind as Devices<L>>::Device,
    ) -> Result<LoaderBuilder>
    where
        DeviceKind: Devices<L>,
    {
        let stays =
            self.resident_set().is_some_and(|set| DeviceKind::can_keep_features(device, set));
        self.loader().map(|loader| if stays { loader.input(InputKind::None) } else { loader })
    }

    /// The data, if the config wants its features kept on a device that has room for them.
    pub fn resident_set(&self) -> Option<&Dataset> {
        let Config { loader, train, .. } = self.config();
        (loader.features && train.resident_features).then(|| self.dataset())
    }

    /// What training may see: the graph without held-out links, or the training nodes' subgraph if
    /// `sampler.inductive`, or else everything.
    pub fn training_set(&self) -> Result<Dataset> {
        let seen = tasks::of(self.config()).training_set(&self.data)?;
        if !self.config().sampler.inductive {
            return Ok(seen);
        }
        self.preprocessing.with_degrees(seen.clone(), seen.graph())
    }

    /// What evaluation and prediction run on: the whole data set, with PinSAGE's neighbours as its
    /// edges if that is the sampler.
    pub fn evaluation_set(&self) -> Result<Dataset> {
        self.follow_recipe(self.dataset(), false, |recipe, inputs| recipe.evaluation_set(inputs))
    }

    /// Fails if no edge reaches any training node, so that a model would learn nothing from the graph.
    pub fn require_messages(&self) -> Result<()> {
        if !self.config().model_kind().reads_edges() {
            return Ok(());
        }
        let trained = self.training_set()?;
        let followed =
            self.follow_recipe(&trained, false, |recipe, inputs| recipe.evaluation_set(inputs))?;
        reach::check(self.config(), &followed, self.dataset())
    }

    /// Fails unless a loader that reads `loaded`, and a task that scores on `scored`, work on this
    /// job's data. Either may lack edges or nodes, but must have nothing else.
    pub fn check_owns(&self, loaded: &Dataset, scored: Option<&Dataset>) -> Result<()> {
        let refuse = |user, differing| Err(Error::OtherData { user, differing });
        for (user, data) in [("loader", Some(loaded)), ("task", scored)] {
            if let Some(data) = data
                && let Some(differing) = difference(data, self.dataset())?
                && difference(data, &self.training_set()?)?.is_some()
                && difference(data, &self.evaluation_set()?)?.is_some()
            {
                return refuse(user, differing);
            }
        }
        // A task that has held out other links than the loader would score those that were trained on.
        let links = scored.filter(|_| !tasks::of(self.config()).holds_out_nodes());
        let differing = links.map(|scored| difference(loaded, scored)).transpose()?.flatten();
        differing.map_or(Ok(()), |_| refuse("loader or the task", "held-out links"))
    }

    /// Says so if the process has outgrown `loader.memory_mib`, as one batch or one step can.
    pub fn warn_if_over_budget(&self) {
        memory::warn_if_exceeded(self.config());
    }

    fn partition(&self, dataset: &Dataset) -> Result<Partition> {
        let Some(file) = &self.config().partition.file else {
            let cache_dir = files::cache_dir()?;
            return self.config().partition.find(dataset, self.config().seed, Some(&cache_dir));
        };
        let mut parts = npy::read_integers(file)?;
        let (found, nodes) = (parts.len(), self.dataset().graph().nodes());
        ensure!(
            found == nodes,
            "`partition.file` {} has {found} entries, but the graph has {nodes} nodes",
            file.display()
        );
        if let Some(kept) = dataset.origin() {
            let set = self.dataset().graph().node_set(dataset.target());
            let own: Vec<_> = kept.iter().map(|node| parts[set.offset() + node.index()]).collect();
            parts.splice(set.offset()..set.offset() + set.count(), own);
        }
        Ok(Partition::from_assignment(parts).map_err(|cause| FileError::content(file, cause))?)
    }
}
