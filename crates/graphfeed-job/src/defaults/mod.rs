//! The rules by which the data decides what a config leaves open. `docs/defaults.md` gives their scores.
//!
//! They read only sizes, the kinds of edges and the training labels.

mod agreement;
mod links;
mod nodes;

use graphfeed_datasets::Loaded;
use graphfeed_graph::{Dataset, INPUT_FEATURE, Labels, NodeSet, Normalize};

use crate::{Config, config::TaskKind, scores::ClassPrior};

/// Every key that a rule may set and that the weights depend on. The kind is first, as others depend on it.
pub(crate) const CHOSEN_KEYS: &[&str] = &[
    "model.kind",
    "model.layers",
    "model.hidden",
    "model.dropout",
    "model.input_dropout",
    "model.residual",
    "model.normalization",
    "model.embedding",
    "model.learned_types",
    "model.offset",
    "sampler.reverse",
    "sampler.batch_size",
    "partition.parts",
    "links.loss",
    "dataset.normalize",
    "train.metric",
    "train.threshold",
    "train.learning_rate",
    "train.weight_decay",
];

/// A reverse has weights of its own, which more relations could not afford.
const MOST_REVERSED: usize = 128;
/// With this many training nodes or graphs, a model gains more from width than from restraint.
const MANY_LABELS: usize = 20_000;
/// The graphs that a loader puts into a batch.
const GRAPHS: usize = 32;
/// Training may take this many steps, or `LEAST_EPOCHS` if those are more.
const MOST_STEPS: usize = 500;
const LEAST_EPOCHS: usize = 50;
/// It stops after this many steps, and `LEAST_PATIENCE` epochs, without a better validation score.
const PATIENT_STEPS: usize = 80;
const LEAST_PATIENCE: usize = 10;

struct Chooser<'a> {
    config: &'a mut Config,
    dataset: &'a Dataset,
    /// The batches of one step, over all ranks.
    batches: usize,
}

/// Sets the keys that `config` leaves open, if it names no model.
pub(crate) fn choose(config: &mut Config, loaded: &Loaded, ranks: usize) {
    let (dataset, is_link) = (&loaded.dataset, config.train.task == TaskKind::Link);
    if !config.is_open() || !is_link && dataset.labels().is_none() {
        return;
    }
    let mut chooser = Chooser { batches: ranks.max(1) * config.train.accumulate, config, dataset };
    let imported = loaded.imported_with.clone().unwrap_or_default();
    let has_features = dataset.graph().node_features(INPUT_FEATURE).any(|x| x.is_some());
    if has_features && imported.normalize == Normalize::Auto && dataset.collection().is_none() {
        chooser.rule("features may have any scale", &["dataset.normalize=scale"]);
    }
    if !is_link && dataset.collection().is_none() && dataset.labels().is_some_and(Labels::is_multi)
    {
        chooser.for_flags();
    }
    let steps = match dataset.collection() {
        _ if is_link => chooser.for_links(),
        Some(_) => Some(chooser.for_graphs()),
        None => Some(chooser.for_nodes(imported.undirected)),
    };
    if let Some(steps) = steps {
        chooser.stopping(
            steps.div_ceil(chooser.batches).max(1),
            is_link || !dataset.splits().val.is_empty(),
        );
    }
}

impl Chooser<'_> {
    /// Applies those of the `settings` that are open, and logs them.
    fn rule(&mut self, reason: &str, settings: &[&str]) {
        let taken = Vec::from_iter(settings.iter().copied().filter(|one| self.config.offer(one)));
        if !taken.is_empty() {
            tracing::info!("{reason}, so: {}", taken.join(" "));
        }
    }

    /// The batches of an epoch over this many things, of which a batch usually has `usual`.
    fn steps(&self, count: usize, usual: usize) -> usize {
        count.div_ceil(self.config.sampler.recipe().batch_size().unwrap_or(usual))
    }

    /// Returns how many batches an epoch has.
    fn for_graphs(&mut self) -> usize {
        let labels = self.dataset.splits().train.len();
        if labels < MANY_LABELS {
            self.rule(&format!("there are {labels} training graphs"), &["model.hidden=64"]);
        }
        self.steps(labels, GRAPHS)
    }

    fn hear_both_ways(&mut self) {
        let relations = self.dataset.graph().relations();
        if relations.len() <= MOST_REVERSED && relations.iter().any(|edges| !edges.is_undirected())
        {
            self.rule("some edges lead one way", &["sampler.reverse=true"]);
        }
    }

    fn learn_rows(&mut self, reason: &str, learns: impl Fn(&NodeSet) -> bool) {
        let sets = self.dataset.graph().node_sets().iter().filter(|set| learns(set));
        let names = toml::Value::from(Vec::from_iter(sets.map(NodeSet::name)));
        self.rule(reason, &[&format!("model.learned_types={names}")]);
    }

    /// F1 is highest at a threshold of half that F1. That is about the classes' density for a model
    /// that knows nothing, and 0.5 for one that knows all, so this takes their geometric mean.
    fn for_flags(&mut self) {
        if let Some(density) = ClassPrior::of(self.dataset).map(|prior| prior.density()) {
            let threshold = (density / (1.0 + density) / 2.0).sqrt();
            let reason = format!("{:.1}% of the training flags are set", 100.0 * density);
            let offset = format!("model.offset={:.1}", (density / (1.0 - density)).ln());
            self.rule(&reason, &[&offset, &format!("train.threshold={threshold:.2}")]);
        }
    }

    /// Whoever gives the number of epochs gets them all.
    fn stopping(&mut self, steps: usize, has_validation: bool) {
        if self.config.is_written("train.epochs") {
            return;
        }
        let most = if has_validation { MOST_STEPS } else { 2 * PATIENT_STEPS };
        let epochs = format!("train.epochs={}", most.div_ceil(steps).max(LEAST_EPOCHS));
        let patience =
            format!("train.patience={}", PATIENT_STEPS.div_ceil(steps).max(LEAST_PATIENCE));
        let reason =
            format!("an epoch has about {steps} step{}", if steps == 1 { "" } else { "s" });
        self.rule(&reason, &[&epochs, &patience]);
    }
}
