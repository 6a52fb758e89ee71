//! Tells whether one data set is part of another: it may lack things, but nothing in it differs.

use graphfeed_graph::{Dataset, INPUT_FEATURE, Labels, NodeId, NodeType};

use crate::Result;

/// The features and edges of this many evenly spaced nodes are compared, so that training starts at once.
const COMPARED_NODES: usize = 1024;

/// The first thing in `part` that `whole` does not have, if there is any.
pub(crate) fn difference(part: &Dataset, whole: &Dataset) -> Result<Option<&'static str>> {
    let (graph, all) = (part.graph(), whole.graph());
    let origin = part.origin().filter(|_| part.origin() != whole.origin());
    let own = |of: NodeType| origin.filter(|_| of == part.target());
    let id = |of: NodeType, node: NodeId| own(of).map_or(node, |origin| origin[node.index()]);
    let spaced = |of: NodeType| {
        let count = graph.node_set(of).count();
        (0..count as u32).step_by(count.div_ceil(COMPARED_NODES).max(1)).map(NodeId)
    };
    let types = (0..graph.node_sets().len()).map(NodeType);
    let fits = |of: NodeType| match own(of) {
        Some(origin) => origin.iter().all(|node| node.index() < all.node_set(of).count()),
        None => graph.node_set(of).count() == all.node_set(of).count(),
    };
    if types.len() != all.node_sets().len() || !types.clone().all(fits) {
        return Ok(Some("nodes"));
    }
    let has_edges = graph.relations().iter().all(|edges| {
        let ends @ (from, to) = (edges.source(), edges.destination());
        let named = all.relation(edges.name()).ok();
        named.filter(|all| (all.source(), all.destination()) == ends).is_some_and(|all| {
            let is_known = |u, v| !all.incoming().find(id(to, v), id(from, u)).is_empty();
            spaced(to).all(|v| edges.incoming().neighbors(v).iter().all(|&u| is_known(u, v)))
        })
    });
    if !has_edges {
        return Ok(Some("edges"));
    }
    for of in types {
        let [features, known] =
            [graph, all].map(|graph| graph.node_set(of).features().find(INPUT_FEATURE));
        let Some(features) = features else { continue };
        let Some(known) = known.filter(|known| known.width() == features.width()) else {
            return Ok(Some("features"));
        };
        let [mut row, mut known_row] = [(); 2].map(|()| vec![0.0; features.width()]);
        for node in spaced(of) {
            features.gather(&[node.0], &mut row)?;
            known.gather(&[id(of, node).0], &mut known_row)?;
            if row != known_row {
                return Ok(Some("features"));
            }
        }
    }
    let [bounds, known_bounds] = [part, whole].map(|data| Some(data.collection()?.bounds()));
    if bounds != known_bounds {
        return Ok(Some("graphs"));
    }
    let Some(labels) = part.labels() else { return Ok(None) };
    let is_same = |known: &Labels| {
        let known = origin.map_or_else(|| known.clone(), |origin| known.selected(origin));
        (labels.values(), labels.numbers()) == (known.values(), known.numbers())
    };
    if part.target() != whole.target() || !whole.labels().is_some_and(is_same) {
        return Ok(Some("labels"));
    }
    let mut sides = part.splits().named().into_iter().zip(whole.splits().named());
    let has_split = sides.all(|((_, nodes), (_, known))| {
        let mut is_known = vec![false; whole.example_count()];
        known.iter().for_each(|node| is_known[node.index()] = true);
        nodes.iter().all(|&node| is_known[id(part.target(), node).index()])
    });
    // Without splits, a loader takes its loss on every node, the held-out ones too.
    let lacks_split = part.splits().is_empty() && !whole.splits().is_empty();
    Ok((!has_split || lacks_split).then_some("splits"))
}
