//! The links that a config predicts, and their split.

use graphfeed_graph::{Graph, REVERSE_PREFIX, Relation};
use graphfeed_sample::{LinkSplit, Links};

use crate::{Config, Error, Result};

/// The shares of the original graph autoencoder paper, which most others have kept.
const DEFAULT_SPLIT: [f64; 3] = [0.85, 0.05, 0.1];
const EVAL_NEGATIVES: usize = 100;
/// With times, each negative needs a neighbourhood of its own.
const TIMED_EVAL_NEGATIVES: usize = 20;

/// The index of the relation that the config predicts.
pub(crate) fn relation_of(config: &Config, graph: &Graph) -> Result<usize> {
    if let Some(name) = &config.links.relation {
        let found = graph.relation_index(name);
        return found.map_err(|cause| Error::Invalid(format!("`links.relation`: {cause}")));
    }
    let is_reverse = |name: &&str| {
        name.strip_prefix(REVERSE_PREFIX).is_some_and(|name| graph.relation(name).is_ok())
    };
    let names = graph.relations().iter().map(Relation::name);
    match &names.filter(|name| !is_reverse(name)).collect::<Vec<_>>()[..] {
        [only] => Ok(graph.relation_index(only)?),
        names => Err(Error::Invalid(format!(
            "set `links.relation` to the relation to predict: one of [{}]",
            names.join(", ")
        ))),
    }
}

/// The three sides, each with its negatives.
pub(crate) fn split(config: &Config, graph: &Graph) -> Result<LinkSplit> {
    let (options, seed) = (&config.links, config.seed);
    let shares = config.dataset.split.unwrap_or(DEFAULT_SPLIT);
    let relation = relation_of(config, graph)?;
    let LinkSplit { train, val, test } =
        LinkSplit::new(graph, relation, shares, seed, options.mirrors.as_deref())?;
    let default = if train.times().is_some() { TIMED_EVAL_NEGATIVES } else { EVAL_NEGATIVES };
    let held_out = |links: Links| {
        let count = options.eval_negatives.unwrap_or(default);
        links.at_most(options.eval_links, seed).with_negatives(count, options.eval_draw)
    };
    Ok(LinkSplit {
        train: train.with_negatives(options.negatives, options.draw)?,
        val: held_out(val)?,
        test: held_out(test)?,
    })
}

pub(crate) fn announce(LinkSplit { train, val, test }: &LinkSplit) {
    let (name, mirrors) = (train.relation().name(), train.mirrors());
    let rule = if train.times().is_some() { "time" } else { "pair" };
    let (train, val, test) = (train.len(), val.len(), test.len());
    tracing::info!(
        "links of `{name}`, split by {rule}: {train} to train on, {val} and {test} to score"
    );
    if !mirrors.is_empty() {
        tracing::info!("hidden with them, as they repeat them: {}", mirrors.join(", "));
    }
}
