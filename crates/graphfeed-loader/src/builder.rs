use std::{collections::HashSet, sync::Arc};

use graphfeed_graph::{Dataset, INPUT_FEATURE, NodeId, Storage, random};
use graphfeed_kernels::BufferPool;
use graphfeed_sample::{Links, Norm, Sampler};

use crate::{
    EdgeInputs, Error, InputKind, Loader, Precision, Result, Shard, Window,
    input::record::InputRecord,
    plan::{Plan, items::Items},
    stages::{
        Stages,
        engine::Engine,
        standard::{self, Options},
    },
};

const DEFAULT_SEEDS_PER_BATCH: usize = 1024;
const DEFAULT_GRAPHS_PER_BATCH: usize = 32;
/// A batch hides its own links, so one that held them all would train on a graph without edges.
const LEAST_LINK_BATCHES: usize = 4;
/// An async stage holds no worker, so it takes a deeper window to hide its waits.
const DEFAULT_ASYNC_PREFETCH: usize = 16;
const MOST_SEEDS: usize = u32::MAX as usize;
const MOST_UNITS: usize = 1 << 28;

type Edit = Box<dyn FnOnce(&mut Stages) + Send>;

/// The settings of a [`Loader`]. All have defaults.
#[must_use]
pub struct LoaderBuilder {
    pub(crate) dataset: Dataset,
    sampler: Arc<dyn Sampler>,
    nodes: Option<Storage<NodeId>>,
    times: Option<Storage<f64>>,
    links: Option<Links>,
    batch_size: Option<usize>,
    shuffle: bool,
    drop_last: bool,
    seed: u64,
    shard: Shard,
    workers: Option<usize>,
    prefetch: Option<usize>,
    prefetch_bytes: Option<usize>,
    options: Options,
    may_aggregate: bool,
    edits: Vec<Edit>,
}

impl Loader {
    /// Starts describing a loader over `links`, on the graph that they may see.
    ///
    /// `sampler` may be any that starts from nodes. A batch's size counts links, not their negatives.
    pub fn for_links(links: &Links, sampler: impl Sampler) -> LoaderBuilder {
        let builder = Self::builder(&Dataset::new(links.graph().clone()), sampler);
        LoaderBuilder { links: Some(links.clone()), ..builder }
    }

    /// Starts describing a loader.
    pub fn builder(dataset: &Dataset, sampler: impl Sampler) -> LoaderBuilder {
        let has_features = dataset.graph().node_features(INPUT_FEATURE).any(|x| x.is_some());
        let options = Options {
            norm: None,
            input: if has_features { InputKind::Rows } else { InputKind::None },
            feature: INPUT_FEATURE.into(),
            edges: EdgeInputs::default(),
            prune_for: None,
            transposes: false,
            precision: Precision::F32,
        };
        LoaderBuilder {
            dataset: dataset.clone(),
            sampler: Arc::new(sampler),
            nodes: None,
            times: None,
            links: None,
            batch_size: None,
            shuffle: true,
            drop_last: false,
            seed: 0,
            shard: Shard::WHOLE,
            workers: None,
            prefetch: None,
            prefetch_bytes: None,
            options,
            may_aggregate: false,
            edits: Vec::new(),
        }
    }
}

impl LoaderBuilder {
    /// The distinct nodes to take a loss on; they are also the seeds of a sampler that starts from
    /// nodes. Default: the training split, or all nodes if there are no splits.
    ///
    /// In a collection, these are the graphs to run over.
    pub fn nodes(mut self, nodes: impl Into<Storage<NodeId>>) -> Self {
        self.nodes = Some(nodes.into());
        self
    }

    /// A query time for each of the [`nodes`](Self::nodes), which may then repeat at other times.
    /// Every hop sees only what is strictly earlier. Default: the nodes' own times, if they have any.
    pub fn times(mut self, times: impl Into<Storage<f64>>) -> Self {
        self.times = Some(times.into());
        self
    }

    /// Seed nodes or links in a batch (default 1,024), whole graphs (default 32), or the sampler's
    /// units such as parts (default 1).
    ///
    /// A batch hides its own links, so without times the default is at most a quarter of them.
    pub fn batch_size(mut self, size: usize) -> Self {
        self.batch_size = Some(size);
        self
    }

    /// Whether each epoch has an order of its own. Default: it has.
    pub fn shuffle(mut self, shuffle: bool) -> Self {
        self.shuffle = shuffle;
        self
    }

    /// Whether an epoch leaves out a last batch that is not full. Default: it keeps it.
    pub fn drop_last(mut self, drop_last: bool) -> Self {
        self.drop_last = drop_last;
        self
    }

    /// The seed of all the loader's randomness. Default: 0.
    pub fn seed(mut self, seed: u64) -> Self {
        self.seed = seed;
        self
    }

    /// This process's share of each epoch, when several train together. Default: all of it.
    pub fn shard(mut self, shard: Shard) -> Self {
        self.shard = shard;
        self
    }

    /// Threads that make batches; with 0, the caller's does. Default: one a core, up to 16.
    pub fn workers(mut self, workers: usize) -> Self {
        self.workers = Some(workers);
        self
    }

    /// The most batches that are ready or under way. Default: two a worker, and at least 4, or 16
    /// with an async stage of your own.
    pub fn prefetch(mut self, batches: usize) -> Self {
        self.prefetch = Some(batches);
        self
    }

    /// The most memory that those batches take. Default: 56 MiB for each batch of `prefetch`, or
    /// their share of the budget of features [on disk](crate::disk).
    pub fn prefetch_bytes(mut self, bytes: usize) -> Self {
        self.prefetch_bytes = Some(bytes);
        self
    }

    /// How edges are weighted. Default, or with `None`: the mean, which layers that need another
    /// norm refuse. Every layer takes a norm that is given here.
    pub fn norm(mut self, norm: impl Into<Option<Norm>>) -> Self {
        self.options.norm = norm.into();
        self
    }

    /// What the batches hold as input. Default: rows, if the data set has features.
    pub fn input(mut self, kind: InputKind) -> Self {
        (self.options.input, self.may_aggregate) = (kind, false);
        self
    }

    /// Gives [`InputKind::Aggregated`] in place of rows if that [gains](Self::gains_from_aggregating),
    /// and no stage of your own makes or reads the input.
    pub fn aggregate_if_faster(mut self) -> Self {
        self.may_aggregate = true;
        self
    }

    /// Whether [`InputKind::Aggregated`] is likely to be faster than the rows now asked for.
    ///
    /// It is not for very wide or sparse features, which a model had better narrow before it aggregates them.
    pub fn gains_from_aggregating(&self) -> bool {
        const WIDEST: usize = 1024;
        let (graph, Options { feature, input, .. }) = (self.dataset.graph(), &self.options);
        let mut tables = graph.node_features(feature).flatten();
        let is_narrow = tables.any(|x| x.width() <= WIDEST && x.as_sparse().is_none());
        is_narrow && *input == InputKind::Rows && graph.plain().is_ok()
    }

    /// What the input is given in, and so what a model's layers compute in. Default: f32.
    ///
    /// bf16 pays only where it [is native](Precision::is_native), and not on a GPU. It keeps a
    /// rounded copy of features that are in memory, up to 2 GiB.
    pub fn precision(mut self, precision: Precision) -> Self {
        self.options.precision = precision;
        self
    }

    /// The node feature to gather, in place of [`INPUT_FEATURE`].
    pub fn feature(mut self, name: &str) -> Self {
        self.options.feature = name.into();
        if self.options.input == InputKind::None {
            self.options.input = InputKind::Rows;
        }
        self
    }

    /// An edge feature to gather, with any sampler.
    pub fn edge_feature(mut self, name: &str) -> Self {
        self.options.edges.feature = Some(name.into());
        self
    }

    /// Adds to what the batches have of their edges. Default: neither weights nor a feature.
    pub fn edge_inputs(mut self, inputs: EdgeInputs) -> Self {
        self.options.edges = inputs.or(self.options.edges);
        self
    }

    /// Cuts a square batch down to the rows that its targets depend on through `layers` layers.
    pub fn prune_for(mut self, layers: usize) -> Self {
        self.options.prune_for = Some(layers);
        self
    }

    /// Has the workers group the edges by source too, which a backward pass would otherwise do.
    pub fn transposes(mut self, transposes: bool) -> Self {
        self.options.transposes = transposes;
        self
    }

    /// Adds or replaces [stages](crate::stages).
    pub fn stages(mut self, edit: impl FnOnce(&mut Stages) + Send + 'static) -> Self {
        self.edits.push(Box::new(edit));
        self
    }

    /// Checks the settings and starts the workers, which idle until the first batch is asked for.
    pub fn build(mut self) -> Result<Loader> {
        let nodes = self.checked_nodes()?;
        let plan = self.plan(&nodes)?;
        if self.options.prune_for == Some(0) {
            return Err(Error::Invalid("batches can be pruned for 1 layer or more, not 0".into()));
        }
        if self.options.input == InputKind::Precomputed
            && matches!(plan.kind, Items::Links(_) | Items::TimedNodes { .. })
        {
            return Err(Error::Invalid(
                "a precomputed aggregation would show the links to predict, or the future".into(),
            ));
        }
        let (steps, fingerprint) = (plan.steps, self.fingerprint(&plan, &nodes));
        let mut window = Window::new(self.workers, self.prefetch);
        let paging = self.options.paging(self.dataset.graph());
        let budgeted = paging.as_ref().and_then(|paging| paging.budget.window());
        window = self.prefetch_bytes.or(budgeted).map_or(window, |bytes| window.within(bytes));
        // Made first, so that it also owns what precomputing leaves idle.
        let buffers = BufferPool::new();
        let aggregates = self.may_aggregate && self.gains_from_aggregating();
        let mut stages =
            standard::stages(&self.dataset, self.sampler, plan, &nodes, &self.options)?;
        self.edits.into_iter().for_each(|edit| edit(&mut stages));
        let is_standard = stages.has_standard_input();
        let rounds = self.options.precision != Precision::F32
            && self.options.input != InputKind::Precomputed;
        if aggregates && is_standard {
            self.options.input = InputKind::Aggregated;
        }
        if (aggregates || rounds) && is_standard {
            standard::regather(&mut stages, &self.dataset, &self.options)?;
        }
        let engine = Engine::new(&self.dataset, stages.build()?, self.seed, buffers);
        if self.prefetch.is_none() && paging.is_none() && engine.has_async_stage() {
            window.items = window.items.max(DEFAULT_ASYNC_PREFETCH);
        }
        let input = InputRecord::new(&self.dataset, self.options, &engine.topology, is_standard);
        Loader::new(self.dataset, engine, steps, self.shard, window, fingerprint, (input, paging))
    }

    fn checked_nodes(&self) -> Result<Storage<NodeId>> {
        if self.links.is_some() {
            return match self.nodes.is_some() || self.times.is_some() {
                true => Err(Error::Invalid("a loader over links takes no nodes or times".into())),
                false => Ok(Storage::default()),
            };
        }
        let (count, splits) = (self.dataset.example_count(), self.dataset.splits());
        let nodes = match &self.nodes {
            Some(nodes) => nodes.clone(),
            None if splits.is_empty() => (0..count as u32).map(NodeId).collect(),
            None => splits.train.clone(),
        };
        if nodes.is_empty() {
            return Err(Error::NoSeeds);
        }
        let mut seen = vec![false; count];
        for (index, node) in nodes.iter().enumerate() {
            NodeId::checked(node.0, count, || format!("seed {index}"))?;
            if std::mem::replace(&mut seen[node.index()], true) && self.times.is_none() {
                return Err(Error::RepeatedSeed(*node));
            }
        }
        Ok(nodes)
    }

    fn query_times(&self, nodes: &[NodeId]) -> Result<Option<Storage<f64>>> {
        let Some(times) = &self.times else {
            let set = self.dataset.graph().node_sets().get(self.dataset.target().0);
            let own = set.and_then(|set| set.times());
            return Ok(own.map(|times| nodes.iter().map(|node| times[node.index()]).collect()));
        };
        if times.len() != nodes.len() {
            let (given, seeds) = (times.len(), nodes.len());
            return Err(Error::Invalid(format!("there are {given} query times for {seeds} seeds")));
        }
        let mut seen = HashSet::new();
        for (node, time) in nodes.iter().zip(times.iter()) {
            if !time.is_finite() {
                return Err(Error::Invalid(format!("seed {node} has no finite query time")));
            }
            if !seen.insert((node, (time + 0.0).to_bits())) {
                return Err(Error::Invalid(format!("node {node} is a seed twice at time {time}")));
            }
        }
        Ok(Some(times.clone()))
    }

    fn items(&self, nodes: &Storage<NodeId>) -> Result<(Items, Storage<u32>)> {
        let indices = |count: usize, most: usize, what: &str| match count {
            1.. if count <= most => Ok((0..count as u32).collect()),
            _ => Err(Error::Invalid(format!("an epoch has 1 to {most} {what}, not {count}"))),
        };
        if self.dataset.collection().is_some() {
            if self.sampler.units().is_some() || self.query_times(nodes)?.is_some() {
                return Err(Error::Invalid(
                    "a collection of graphs needs a `GraphSampler`, and takes no query times"
                        .into(),
                ));
            }
            return Ok((Items::Graphs, NodeId::rows(nodes).to_vec().into()));
        }
        let (graph, of) = (self.dataset.graph().clone(), self.dataset.target());
        Ok(match (self.sampler.units(), &self.links, self.query_times(nodes)?) {
            (None, Some(links), _) => {
                (Items::Links(links.clone().into()), indices(links.len(), MOST_SEEDS, "links")?)
            }
            (None, None, Some(times)) => (
                Items::TimedNodes { graph, of, nodes: nodes.clone(), times },
                indices(nodes.len(), MOST_SEEDS, "seeds")?,
            ),
            (None, None, None) => (Items::Nodes(of), NodeId::rows(nodes).to_vec().into()),
            (Some(units), None, None) => {
                (Items::Units, indices(units, MOST_UNITS, "parts or steps")?)
            }
            (Some(_), ..) => {
                return Err(Error::Invalid(
                    "links and query times need a sampler that starts from nodes, such as `neighbor`".into(),
                ));
            }
        })
    }

    fn plan(&self, nodes: &Storage<NodeId>) -> Result<Plan> {
        let (kind, items) = self.items(nodes)?;
        let default_size = match &kind {
            Items::Units => 1,
            Items::Graphs => DEFAULT_GRAPHS_PER_BATCH,
            Items::Links(links) if links.times().is_none() => {
                items.len().div_ceil(LEAST_LINK_BATCHES).min(DEFAULT_SEEDS_PER_BATCH)
            }
            _ => DEFAULT_SEEDS_PER_BATCH,
        };
        let (batch_size, count) = (self.batch_size.unwrap_or(default_size), items.len());
        if batch_size == 0 || (self.drop_last && batch_size > count) {
            return Err(Error::BatchSize { size: batch_size, items: count });
        }
        let steps =
            if self.drop_last { count / batch_size } else { count.div_ceil(batch_size) } as u64;
        let shuffle_seed = self.shuffle.then_some(self.seed);
        Ok(Plan { kind, items, batch_size, steps, shuffle_seed, orders: Default::default() })
    }

    /// Covers what decides the nodes, edges and weights; not the window, nor how the input is given.
    fn fingerprint(&self, plan: &Plan, nodes: &[NodeId]) -> u64 {
        // Without the rank, so that one saved state serves them all.
        let ranks = self.shard.world_size();
        let norm = self.options.norm.unwrap_or_default();
        let weighted =
            if self.options.edges.weighs(self.dataset.graph()) { "weighted" } else { "" };
        let settings = format!("{} {norm:?}{weighted} {ranks}", self.sampler.describe())
            + &plan.kind.describe();
        let graph = self.dataset.graph().fingerprint() as u64;
        let numbers =
            [graph, random::digest(nodes), plan.batch_size as u64, plan.steps, self.shuffle.into()];
        // 53 bits survive every JSON and TOML reader.
        random::key(self.seed, &settings, &numbers) >> 11
    }
}
