//! Whether messages reach the nodes that a model is trained on.

use graphfeed_graph::{Dataset, Graph, NodeId, NodeType, Relation};

use crate::{Config, Error, Result};

/// A one-way relation between two types leaves its sources without messages, which is easily missed.
pub(crate) fn warn_if_unreached(graph: &Graph, ends: [NodeType; 2]) {
    let is_reached = |of: NodeType| graph.relations().iter().any(|edges| edges.destination() == of);
    if let Some(of) = ends.into_iter().find(|&of| !is_reached(of)) {
        let name = graph.node_set(of).name();
        tracing::warn!(
            "no relation leads to `{name}`, so only its own features or learned rows describe it: `sampler.reverse = true` gives it messages"
        );
    }
}

/// Fails, with the likeliest cause, if no training node of `trained` hears from another node.
/// `whole` is the data that `trained` was taken from.
pub(crate) fn check(config: &Config, trained: &Dataset, whole: &Dataset) -> Result<()> {
    let is_reached = |data: &Dataset, in_time: bool| {
        let nodes = data.labelled(data.splits().train.iter().copied());
        let relations = data.graph().relations().iter();
        let mut relations = relations.filter(|edges| edges.destination() == data.target());
        relations.any(|edges| nodes.iter().any(|&node| hears(data.graph(), edges, node, in_time)))
    };
    // A graph without edges still has its nodes to be judged by.
    if whole.collection().is_some()
        || trained.splits().train.is_empty()
        || is_reached(trained, true)
    {
        return Ok(());
    }
    let sends = whole.graph().relations().iter().any(|edges| {
        let is_sender = |&node: &NodeId| edges.outgoing().degree(node) > 0;
        edges.source() == whole.target() && whole.splits().train.iter().any(is_sender)
    });
    let cause = if is_reached(trained, false) {
        "each of their edges is later than the node's own time: check `dataset.times` and `dataset.edges.time`"
    } else if config.sampler.inductive && is_reached(whole, false) {
        "no edge joins two of them, and `sampler.inductive` hides the others: set it to false"
    } else if sends && whole.graph().plain().is_ok() {
        "edges only lead away from them: set `dataset.undirected = true`, or swap `dataset.edges.source` and `target`"
    } else if sends {
        "edges only lead away from them: set `sampler.reverse = true`"
    } else {
        "they are in no edge with another node: check that `dataset.edges` and `dataset.labels` use the same ids"
    };
    Err(Error::Unreached { cause })
}

/// Whether another node sends to `node`: if `in_time`, before the node's own time.
fn hears(graph: &Graph, edges: &Relation, node: NodeId, in_time: bool) -> bool {
    let [sent, own] = [edges.source(), edges.destination()].map(|of| graph.node_set(of).times());
    let now = own.filter(|_| in_time).map_or(f64::INFINITY, |times| times[node.index()]);
    let is_earlier = |times: Option<&[f64]>, at: usize| times.is_none_or(|times| times[at] < now);
    edges.incoming().positions(node).zip(edges.incoming().neighbors(node)).any(|(at, &source)| {
        (source != node || edges.source() != edges.destination())
            && is_earlier(edges.times(), at)
            && is_earlier(sent, source.index())
    })
}
