//! The rules for predicting links.

use graphfeed_sample::Links;

use super::Chooser;
use crate::{config::ModelKind, data::link_split::relations_of};

/// Each node's output is a product of its own learned row.
const KNOWLEDGE_MODEL: &[&str] = &[
    "model.kind=mlp",
    "model.layers=1",
    "model.hidden=128",
    "model.embedding=128",
    "model.input_dropout=0.2",
    "links.loss=ranking",
    "train.learning_rate=0.01",
];
/// The links that a loader puts into a batch, unless those are over a quarter of all.
const LINKS: usize = 1024;
/// A recommender's step costs as much for a few links as for many, once they reach most of the graph.
const RECOMMENDED_LINKS: usize = 2048;
const LEAST_RECOMMENDER_STEPS: usize = 16;

impl Chooser<'_> {
    /// Returns about how many batches an epoch has. A config that names no relation gets its error later.
    pub(super) fn for_links(&mut self) -> Option<usize> {
        let graph = self.dataset.graph();
        let relations = relations_of(self.config, graph).ok()?;
        let links = Links::empty(graph, relations[0], Some(&[])).ok()?;
        let ([from, to], is_timed) = (links.ends(), links.relation().times().is_some());
        let edges = relations.iter().map(|&index| graph.relations()[index].incoming().edges());
        let count = edges.sum::<usize>() / (1 + usize::from(links.is_undirected()));
        let (is_one, is_named) =
            (relations.len() == 1, self.config.model.kind == Some(ModelKind::Lightgcn));
        if is_named || is_one && from != to && !is_timed {
            self.rule("the links are to be recommended", &["model.kind=lightgcn"]);
            match self.config.model_kind() {
                ModelKind::Lightgcn => {
                    self.rule("each row learns from few batches", &["train.learning_rate=0.02"])
                }
                kind => tracing::info!(
                    "`lightgcn` does not suit the keys that are set, so the model is `{}`",
                    kind.name()
                ),
            }
            if count >= LEAST_RECOMMENDER_STEPS * RECOMMENDED_LINKS {
                self.rule("they are many", &[&format!("sampler.batch_size={RECOMMENDED_LINKS}")]);
            }
            if let Some(k) = self.config.links.hits.iter().max().filter(|_| is_one && !is_timed) {
                let metric = format!("train.metric=recall_at_{k}");
                self.rule("a list is judged by its top", &["links.loss=ranking", &metric]);
            }
        } else if !is_one {
            self.rule("several relations are predicted", KNOWLEDGE_MODEL);
        }
        if !is_one || self.config.model.kind == Some(ModelKind::Lightgcn) {
            self.learn_rows("such a model tells nodes apart by rows of their own", |_| true);
        }
        if is_named || graph.plain().is_err() && self.config.model_kind().reads_edges() {
            self.hear_both_ways();
        }
        Some(self.steps(count, count.div_ceil(4).clamp(1, LINKS)))
    }
}
