//! The rules for predicting the classes or numbers of nodes.

use graphfeed_graph::{INPUT_FEATURE, NodeSet};

use super::{Chooser, agreement::assortativity};
use crate::config::SamplerKind;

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
    "model.input_dropout=0.5",
    "train.learning_rate=0.01",
    "train.weight_decay=5e-4",
];
/// Below this correlation of linked nodes' labels, averaging blurs features more than it helps.
const LEAST_AGREEMENT: f64 = 0.4;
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
    /// Returns about how many steps an epoch has.
    pub(super) fn for_nodes(&mut self) -> usize {
        let (graph, sampler) = (self.dataset.graph(), self.config.sampler.kind());
        let takes_types = sampler != SamplerKind::Saint && !self.config.model.precompute;
        let is_one_way = graph.plain().is_ok() && self.config.dataset.undirected == Some(false);
        if takes_types && !is_one_way {
            self.hear_both_ways();
        }
        self.node_model();
        if sampler != SamplerKind::Cluster {
            return self.steps(self.dataset.splits().train.len(), SEEDS);
        }
        let sizes = ["partition.file", "sampler.parts_per_batch", "loader.drop_last"];
        let is_small = graph.nodes() <= WHOLE_NODES && graph.edges() <= WHOLE_EDGES;
        if is_small && !sizes.iter().any(|key| self.config.is_written(key)) {
            self.rule("the graph fits one batch", &["partition.parts=1"]);
        }
        self.steps(self.config.partition.parts.unwrap_or(graph.nodes().div_ceil(PART_NODES)), 1)
    }

    fn node_model(&mut self) {
        let (dataset, graph) = (self.dataset, self.dataset.graph());
        let (target, agreement) = (graph.node_set(dataset.target()), assortativity(dataset));
        // Without features there is nothing to blur, and any agreement is worth having.
        let least = if is_bare(target) { 0.0 } else { LEAST_AGREEMENT };
        let smooths = agreement.is_none_or(|agreement| agreement >= least);
        if graph.node_sets().iter().any(is_bare) {
            self.rule("some nodes have no features", &["model.degrees=true"]);
        }
        if is_bare(target) {
            let mut relations = graph.relations().iter();
            let is_linked = relations
                .any(|edges| [edges.source(), edges.destination()] == [dataset.target(); 2]);
            if !(smooths && is_linked) {
                let reason = "a labelled node's own row would only learn its label by heart";
                self.learn_rows(reason, |set| is_bare(set) && set.name() != target.name());
            }
            // The rows far from any label get the least gradient, and would decay to nothing.
            self.rule("learned rows carry the labels", &["train.weight_decay=0"]);
            let reached =
                dataset.splits().train.len() as f64 * graph.edges() as f64 / graph.nodes() as f64;
            if reached < target.count() as f64 {
                self.rule("most nodes are far from a label", &["model.layers=4"]);
            }
        }
        let reason = agreement
            .map_or("few training nodes are linked to each other".into(), |agreement| {
                format!("the labels of linked training nodes correlate by {agreement:.2}")
            });
        self.rule(&reason, if smooths { SMOOTHING_MODEL } else { OWN_ROW_MODEL });
    }
}
