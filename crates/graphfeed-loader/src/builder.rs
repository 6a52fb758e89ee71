use std::sync::Arc;

use graphfeed_graph::{Dataset, INPUT_FEATURE, NodeId, Storage, random};
use graphfeed_sample::{Norm, Sampler};

use crate::{Error, Loader, Result, Shard, Window, plan::Plan, stages::Stages, standard};

const DEFAULT_SEEDS_PER_BATCH: usize = 1024;
const MOST_UNITS: usize = 1 << 28;

/// What a loader puts in [`Batch::input`](crate::Batch::input).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InputKind {
    /// Nothing: topology only.
    None,
    /// Each node's features.
    Rows,
    /// The first layer's aggregation, done by the workers. It equals what the layer would compute
    /// from rows, so the model must hand its input straight to a layer that starts by aggregating.
    Aggregated,
    /// Like `Aggregated`, but over each node's whole neighbourhood, computed once when the loader
    /// is built, as in the Cluster-GCN paper. It takes as much memory as the features.
    Precomputed,
}

pub(crate) struct Options {
    pub norm: Norm,
    pub input: InputKind,
    pub feature: String,
    pub edge_feature: Option<String>,
    pub prune_for: Option<usize>,
    pub transposes: bool,
}

type Edit = Box<dyn FnOnce(&mut Stages) + Send>;

/// The settings of a [`Loader`]. All have defaults.
#[must_use]
pub struct LoaderBuilder {
    dataset: Dataset,
    sampler: Arc<dyn Sampler>,
    nodes: Option<Storage<NodeId>>,
    batch_size: Option<usize>,
    shuffle: bool,
    drop_last: bool,
    seed: u64,
    shard: Shard,
    workers: Option<usize>,
    prefetch: Option<usize>,
    prefetch_bytes: Option<usize>,
    options: Options,
    edits: Vec<Edit>,
}

impl LoaderBuilder {
    pub(crate) fn new(dataset: &Dataset, sampler: Arc<dyn Sampler>) -> Self {
        let options = Options {
            norm: Norm::Mean,
            input: if dataset.features().is_some() { InputKind::Rows } else { InputKind::None },
            feature: INPUT_FEATURE.into(),
            edge_feature: None,
            prune_for: None,
            transposes: false,
        };
        Self {
            dataset: dataset.clone(),
            sampler,
            nodes: None,
            batch_size: None,
            shuffle: true,
            drop_last: false,
            seed: 0,
            shard: Shard::WHOLE,
            workers: None,
            prefetch: None,
            prefetch_bytes: None,
            options,
            edits: Vec::new(),
        }
    }

    /// The distinct nodes to take a loss on; they are also the seeds of a sampler that starts from
    /// nodes. Default: the training split, or all nodes if there are no splits.
    pub fn nodes(mut self, nodes: impl Into<Storage<NodeId>>) -> Self {
        self.nodes = Some(nodes.into());
        self
    }

    /// Seed nodes in a batch (default 1,024), or the sampler's units such as parts (default 1).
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

    /// The most batches that are ready or under way. Default: two a worker, and at least 4.
    pub fn prefetch(mut self, batches: usize) -> Self {
        self.prefetch = Some(batches);
        self
    }

    /// The most memory that those batches take. Default: 80 MiB for each batch of `prefetch`.
    pub fn prefetch_bytes(mut self, bytes: usize) -> Self {
        self.prefetch_bytes = Some(bytes);
        self
    }

    /// How edges are weighted. Default: [`Norm::Mean`], which suits GraphSAGE but not GCN.
    pub fn norm(mut self, norm: Norm) -> Self {
        self.options.norm = norm;
        self
    }

    /// What the batches hold as input. Default: rows, if the data set has features.
    pub fn input(mut self, kind: InputKind) -> Self {
        self.options.input = kind;
        self
    }

    /// Whether [`InputKind::Aggregated`] is likely to be faster than the rows now asked for.
    ///
    /// It is not for very wide features, which a model had better narrow before it aggregates them.
    pub fn gains_from_aggregating(&self) -> bool {
        const WIDEST: usize = 1024;
        let Some(set) = self.dataset.graph().node_sets().first() else { return false };
        let narrow = set
            .features()
            .find(&self.options.feature)
            .is_some_and(|features| features.width() <= WIDEST);
        narrow && self.options.input == InputKind::Rows && self.dataset.graph().plain().is_ok()
    }

    /// The node feature to gather, in place of [`INPUT_FEATURE`].
    pub fn feature(mut self, name: &str) -> Self {
        self.options.feature = name.into();
        if self.options.input == InputKind::None {
            self.options.input = InputKind::Rows;
        }
        self
    }

    /// An edge feature to gather. The sampler must record edge ids.
    pub fn edge_feature(mut self, name: &str) -> Self {
        self.options.edge_feature = Some(name.into());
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
    pub fn build(self) -> Result<Loader> {
        let nodes = self.checked_nodes()?;
        let plan = self.plan(&nodes)?;
        if self.options.prune_for == Some(0) {
            return Err(Error::Invalid("batches can be pruned for 1 layer or more, not 0".into()));
        }
        let (steps, fingerprint) = (plan.steps, self.fingerprint(&plan, &nodes));
        let mut window = Window::new(self.workers, self.prefetch);
        window.bytes = self.prefetch_bytes.unwrap_or(window.bytes);
        let mut stages =
            standard::stages(&self.dataset, self.sampler, plan, &nodes, &self.options)?;
        self.edits.into_iter().for_each(|edit| edit(&mut stages));
        Loader::new(stages.build()?, self.seed, steps, self.shard, window, fingerprint)
    }

    fn checked_nodes(&self) -> Result<Storage<NodeId>> {
        let (count, splits) = (self.dataset.target_nodes(), self.dataset.splits());
        let nodes = match &self.nodes {
            Some(nodes) => nodes.clone(),
            None if splits.is_empty() => (0..count as u32).map(NodeId).collect(),
            None => splits.train.clone(),
        };
        if nodes.is_empty() {
            return Err(Error::Invalid(
                "there are no nodes to load: is the training split empty?".into(),
            ));
        }
        let mut seen = vec![false; count];
        for (index, node) in nodes.iter().enumerate() {
            NodeId::checked(node.0, count, || format!("seed {index}"))?;
            if std::mem::replace(&mut seen[node.index()], true) {
                return Err(Error::Invalid(format!("node {node} is given twice as a seed")));
            }
        }
        Ok(nodes)
    }

    fn plan(&self, nodes: &[NodeId]) -> Result<Plan> {
        let (node_type, items, default_size): (_, Storage<u32>, _) = match self.sampler.units() {
            None => (
                Some(self.dataset.target()),
                NodeId::rows(nodes).to_vec().into(),
                DEFAULT_SEEDS_PER_BATCH,
            ),
            Some(units @ 1..=MOST_UNITS) => (None, (0..units as u32).collect(), 1),
            Some(units) => {
                return Err(Error::Invalid(format!(
                    "an epoch has 1 to {MOST_UNITS} parts or steps, not {units}"
                )));
            }
        };
        let (batch_size, count) = (self.batch_size.unwrap_or(default_size), items.len());
        if batch_size == 0 || (self.drop_last && batch_size > count) {
            return Err(Error::Invalid(format!(
                "a batch size of {batch_size} gives no batch: it must be at least 1, and with drop_last at most {count}"
            )));
        }
        let steps =
            if self.drop_last { count / batch_size } else { count.div_ceil(batch_size) } as u64;
        let shuffle_seed = self.shuffle.then_some(self.seed);
        Ok(Plan { node_type, items, batch_size, steps, shuffle_seed, orders: Default::default() })
    }

    /// Covers what decides the nodes, edges and weights; not the window, nor how the input is given.
    fn fingerprint(&self, plan: &Plan, nodes: &[NodeId]) -> u64 {
        // Without the rank, so that one saved state serves them all.
        let ranks = self.shard.world_size();
        let settings = format!("{} {:?} {ranks}", self.sampler.describe(), self.options.norm);
        let graph = self.dataset.graph().fingerprint() as u64;
        let numbers =
            [graph, random::digest(nodes), plan.batch_size as u64, plan.steps, self.shuffle.into()];
        // 53 bits survive every JSON and TOML reader.
        random::key(self.seed, &settings, &numbers) >> 11
    }
}
