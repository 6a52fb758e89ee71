//! Frees what a model reads of edges from the units that the data has it in.

use graphfeed_datasets::FileReport;
use graphfeed_graph::{Graph, INPUT_FEATURE, NodeId, Normalize, Normalizer, Relation};
use serde::{Deserialize, Serialize};

use crate::{Config, Result, ensure};

/// A median is taken of at most about this many weights.
const MOST_SAMPLED: usize = 1 << 20;

/// What a model reads of each relation, and in which scale. A list is empty if it reads none of that.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct EdgeScales {
    /// The weight that counts as one edge, where there are weights.
    pub weight_units: Vec<Option<f32>>,
    normalizers: Vec<Normalizer>,
    /// For each table of edges, the headings of its features in their order.
    headings: Vec<Vec<String>>,
}

impl EdgeScales {
    /// `graph` has the relations of a batch. Statistics come from `seen`, the edges that training may see.
    pub fn fit(
        (config, how): (&Config, Normalize),
        (graph, files): (&Graph, &[FileReport]),
        seen: impl FnOnce() -> Result<Graph>,
    ) -> Result<Self> {
        let (kind, relations) = (config.model_kind(), graph.relations());
        let reads_weights = config.model.edge_weights && kind.reads_edges();
        let mut scales = Self::default();
        if reads_weights {
            scales.weight_units = vec![None; relations.len()];
        }
        let weighs = reads_weights && relations.iter().any(|edges| edges.weights().is_some());
        let has_features = kind.reads_edge_features()
            && relations.iter().any(|edges| edges.features().find(INPUT_FEATURE).is_some());
        if !weighs && !has_features {
            return Ok(scales);
        }
        let seen = seen()?;
        if weighs {
            let units = seen.relations().iter().map(|edges| edges.weights().map(usual_weight));
            scales.weight_units = units.collect();
        }
        if has_features {
            scales.headings = headings(files);
            let scaled = seen.relations().iter().filter(|_| how != Normalize::None);
            scales.normalizers = scaled.map(normalizer).collect::<Result<_>>()?;
        }
        Ok(scales)
    }

    /// Fails if new data lacks weights that the run counted, or has its features in another order.
    pub fn check(&self, graph: &Graph, files: &[FileReport]) -> Result<()> {
        for (edges, unit) in graph.relations().iter().zip(&self.weight_units) {
            ensure!(
                unit.is_none() || edges.weights().is_some(),
                "the run counted the weights of `{}`, but the data has none: set `dataset.edges.weight`",
                edges.name()
            );
        }
        let (then, now) = (&self.headings, headings(files));
        ensure!(
            then.is_empty() || now.is_empty() || *then == now,
            "the data has the edge features {now:?}, but the run had {then:?}: list them so in `dataset.edges.features`"
        );
        Ok(())
    }

    /// `None` if that leaves the graph as it is.
    pub fn normalize(&self, graph: &Graph) -> Result<Option<Graph>> {
        if self.normalizers.is_empty() {
            return Ok(None);
        }
        let mut relations = graph.relations().to_vec();
        for (edges, normalizer) in relations.iter_mut().zip(&self.normalizers) {
            if let Some(raw) = edges.features().find(INPUT_FEATURE) {
                *edges =
                    edges.with_feature_replaced(INPUT_FEATURE, normalizer.apply(raw.clone())?)?;
            }
        }
        Ok(Some(graph.map_relations(|index, _| relations[index].clone())))
    }
}

/// The median of those above 0. A mean would let a few heavy edges make all the others count for nothing.
fn usual_weight(weights: &[f32]) -> f32 {
    let sample = weights.iter().copied().step_by(weights.len() / MOST_SAMPLED + 1);
    let mut sample = Vec::from_iter(sample.filter(|&weight| weight.is_normal() && weight > 0.0));
    match sample.len() {
        0 => 1.0,
        len => *sample.select_nth_unstable_by((len - 1) / 2, f32::total_cmp).1,
    }
}

fn normalizer(edges: &Relation) -> Result<Normalizer> {
    let Some(raw) = edges.features().find(INPUT_FEATURE) else { return Ok(Normalizer::None) };
    let ids = edges.ids().unwrap_or_default().iter();
    let mut rows = Vec::from_iter(ids.filter_map(|&id| id.try_into().ok()).map(NodeId));
    rows.sort_unstable();
    rows.dedup();
    Ok(if rows.is_empty() { Normalizer::None } else { Normalizer::for_table(&**raw, &rows)? })
}

/// One relation may lie in more files today than tomorrow.
fn headings(files: &[FileReport]) -> Vec<Vec<String>> {
    let lists = files.iter().filter(|file| !file.edge_features.is_empty());
    let lists =
        lists.map(|file| file.edge_features.iter().map(|name| name.to_lowercase()).collect());
    let mut lists = Vec::from_iter(lists);
    lists.dedup();
    lists
}
