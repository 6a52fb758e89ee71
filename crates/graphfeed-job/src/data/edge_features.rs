//! Scales edge features as the number columns of a table are scaled.

use graphfeed_graph::{Graph, INPUT_FEATURE, NodeId, Normalizer, Relation};

use crate::Result;

/// A normaliser for each relation, with the statistics of the edges that training may see; or none
/// at all, if no relation has features.
pub(crate) fn fit(graph: &Graph, seen: impl FnOnce() -> Result<Graph>) -> Result<Vec<Normalizer>> {
    if graph.relations().iter().all(|edges| edges.features().find(INPUT_FEATURE).is_none()) {
        return Ok(Vec::new());
    }
    let fit = |edges: &Relation| {
        let Some(raw) = edges.features().find(INPUT_FEATURE) else { return Ok(Normalizer::None) };
        let ids = edges.ids().unwrap_or_default().iter();
        let mut rows = Vec::from_iter(ids.filter_map(|&id| id.try_into().ok()).map(NodeId));
        rows.sort_unstable();
        rows.dedup();
        Ok(if rows.is_empty() { Normalizer::None } else { Normalizer::for_table(&**raw, &rows)? })
    };
    seen()?.relations().iter().map(fit).collect()
}

pub(crate) fn normalize(graph: &Graph, normalizers: &[Normalizer]) -> Result<Graph> {
    let mut relations = graph.relations().to_vec();
    for (edges, normalizer) in relations.iter_mut().zip(normalizers) {
        if let Some(raw) = edges.features().find(INPUT_FEATURE) {
            *edges = edges.with_feature_replaced(INPUT_FEATURE, normalizer.apply(raw.clone())?)?;
        }
    }
    Ok(graph.map_relations(|index, _| relations[index].clone()))
}
