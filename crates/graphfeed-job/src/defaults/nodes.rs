//! The rules for predicting the classes or numbers of nodes.

use graphfeed_graph::{INPUT_FEATURE, NodeSet};

use super::{Chooser, MANY_LABELS, agreement::assortativity};
use crate::{config::SamplerKind, has_times};

/// Keeps a node's own row apart from its neighbours', through every layer.
const OWN_ROW_MODEL: &[&str] = &[
    "model.kind=sage",
    "model.layers=4",
    "model.hidden=64",
    "model.dropout=0.3",
    "model.residual=true",
    "model.normalization=layer",
    "train.learning_rate=0.01",
];
/// Averages a node with its neighbours.
const SMOOTHING_MODEL: &[&str] = &[
    "model.kind=gcn",
    "model.layers=2",
    "model.hidden=64",
    "train.learning_rate=0.01",
    "train.weight_decay=5e-4",
];
/// Below this correlation of linked nodes' labels, averaging blurs features more than it helps.
const LEAST_AGREEMENT: f64 = 0.4;
/// With fewer training nodes, or more columns of features, a model soon learns its labels by heart.
const FEW_LABELS: usize = 500;
const MANY_COLUMNS: usize = 100;
const WIDE_MODEL: &[&str] =
    &["model.layers=3", "model.hidden=256", "train.learning_rate=0.003", "train.weight_decay=0"];
/// Up to this many nodes and edges, a step on the whole graph is quick, and no edge need be cut.
const WHOLE_NODES: usize = 25_000;
const WHOLE_EDGES: usize = 1_000_000;
/// The nodes of a part, and the seeds of a batch, where the config gives neither.
const PART_NODES: usize = 160;
const SEEDS: usize = 1024;

fn is_bare(set: &NodeSet) -> bool {
    set.features().find(INPUT_FEATURE).is_none()
}

impl Chooser<'_> {
    /// Returns about how many batches an epoch has. `imported` is the `dataset.undirected` of a store's files.
    pub(super) fn for_nodes(&mut self, imported: Option<bool>) -> usize {
        let (graph, sampler) = (self.dataset.graph(), self.config.sampler.kind());
        let takes_types = sampler != SamplerKind::Saint && !self.config.model.precompute;
        let is_one_way =
            graph.plain().is_ok() && self.config.dataset.undirected.or(imported) == Some(false);
        if takes_types && !is_one_way {
            self.hear_both_ways();
        }
        self.node_model();
        if sampler != SamplerKind::Cluster {
            return self.steps(self.dataset.splits().train.len(), SEEDS);
        }
        let sizes = ["partition.file", "sampler.parts_per_batch", "loader.drop_last"];
        let is_small = graph.nodes() <= WHOLE_NODES && graph.edges() <= WHOLE_EDGES;
        if is_small && self.batches == 1 && !sizes.iter().any(|key| self.config.is_written(key)) {
            self.rule("the graph fits one batch", &["partition.parts=1"]);
        }
        self.steps(self.config.partition.parts.unwrap_or(graph.nodes().div_ceil(PART_NODES)), 1)
    }

    /// An earlier rule's keys stay, so the particular ones come first.
    fn node_model(&mut self) {
        let (dataset, agreement) = (self.dataset, assortativity(self.dataset));
        let (labels, columns) =
            (dataset.splits().train.len(), dataset.features().map(|x| x.width()));
        let agrees = |least: f64| agreement.is_none_or(|agreement| agreement >= least);
        let is_wide = columns > Some(MANY_COLUMNS);
        let smooths = match columns {
            // There is nothing to blur, so any agreement is worth having.
            None => agrees(0.0),
            Some(_) => {
                agrees(LEAST_AGREEMENT) && (labels < FEW_LABELS || is_wide && labels < MANY_LABELS)
            }
        };
        if dataset.graph().node_sets().iter().any(is_bare) && !has_times(dataset) {
            self.rule("some nodes have no features", &["model.degrees=true"]);
        }
        if columns.is_none() {
            self.without_features(smooths);
        }
        if labels >= MANY_LABELS {
            self.rule("the labels are many", WIDE_MODEL);
        } else if smooths && (is_wide || columns.is_none()) {
            self.rule("the input could fit any labels", &["model.input_dropout=0.5"]);
        } else if is_wide {
            self.rule("the input could fit any labels", &["model.layers=3", "model.dropout=0.5"]);
        }
        let linked = agreement.map_or("few are linked".into(), |agreement| {
            format!("the labels of linked ones correlate by {agreement:.2}")
        });
        let model = if smooths { SMOOTHING_MODEL } else { OWN_ROW_MODEL };
        self.rule(&format!("of {labels} training nodes, {linked}"), model);
    }

    fn without_features(&mut self, smooths: bool) {
        let (dataset, graph) = (self.dataset, self.dataset.graph());
        let (target, mut relations) = (graph.node_set(dataset.target()), graph.relations().iter());
        let is_linked =
            relations.any(|edges| [edges.source(), edges.destination()] == [dataset.target(); 2]);
        if !(smooths && is_linked) {
            let reason = "a labelled node's own row would only learn its label by heart";
            self.learn_rows(reason, |set| is_bare(set) && set.name() != target.name());
        }
        if smooths {
            self.rule("decay would erase the rows far from a label", &["train.weight_decay=0"]);
        }
        let degree = graph.edges() as f64 / graph.nodes() as f64;
        if dataset.splits().train.len() as f64 * degree < target.count() as f64 {
            self.rule("most nodes are far from a label", &["model.layers=4"]);
        }
    }
}
