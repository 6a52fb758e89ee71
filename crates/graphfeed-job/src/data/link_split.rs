//! The links that a config predicts, and their split.

use graphfeed_datasets::{DatasetConfig, EdgeTable, FileReport, Parts, read_held_out};
use graphfeed_graph::{Graph, REVERSE_PREFIX, Relation};
use graphfeed_sample::{GivenLinks, LinkSplit, Links, Triple, TripleSplit};
use indexmap::IndexSet;

use crate::{Config, Error, Result, ensure};

/// The shares of the original graph autoencoder paper, which most others have kept.
const DEFAULT_SPLIT: [f64; 3] = [0.85, 0.05, 0.1];
const EVAL_NEGATIVES: usize = 100;
/// With times, each negative needs a neighbourhood of its own.
const TIMED_EVAL_NEGATIVES: usize = 20;

/// The indices of the relations that the config predicts.
pub(crate) fn relations_of(config: &Config, graph: &Graph) -> Result<Vec<usize>> {
    let index = |key: &str, name: &str| {
        graph
            .relation_index(name)
            .map_err(|cause| Error::Invalid(format!("`links.{key}`: {cause}")))
    };
    if let Some(name) = &config.links.relation {
        return Ok(vec![index("relation", name)?]);
    }
    let is_reverse = |name: &&str| {
        name.strip_prefix(REVERSE_PREFIX).is_some_and(|name| graph.relation(name).is_ok())
    };
    let mut names = IndexSet::<&str>::from_iter(config.links.relations.iter().map(String::as_str));
    if names.is_empty() {
        names.extend(graph.relations().iter().map(Relation::name).filter(|name| !is_reverse(name)));
        let is_timed = graph.relations().iter().any(|edges| edges.times().is_some());
        ensure!(
            names.len() == 1 || names.len() > 1 && graph.node_sets().len() == 1 && !is_timed,
            "set `links.relation` to the relation to predict: one of [{}]",
            Vec::from_iter(names).join(", ")
        );
    }
    names.iter().map(|name| index("relations", name)).collect()
}

/// A relation's links, as a job splits them.
#[non_exhaustive]
pub struct HeldOut {
    /// The three sides with their negatives; the held-out ones cut to `links.eval_links`.
    pub split: LinkSplit,
    /// All validation and all test links.
    pub whole: [Links; 2],
    /// How many of the user's own validation and test links name a node that the graph lacks.
    pub unknown: [usize; 2],
    /// The indices of the predicted relations.
    pub relations: Vec<usize>,
    /// If those are several, the training, validation and test triples, whose pairs the sides have.
    pub triples: Option<[Vec<Triple>; 3]>,
}

pub(crate) fn split(
    config: &Config,
    graph: &Graph,
    origin: (&DatasetConfig, &[FileReport]),
) -> Result<HeldOut> {
    let (options, seed) = (&config.links, config.dataset.split_seed());
    let shares = config.dataset.split.unwrap_or(DEFAULT_SPLIT);
    let (relations, mut unknown) = (relations_of(config, graph)?, [0; 2]);
    let predicted = Vec::from_iter(relations.iter().map(|&index| &graph.relations()[index]));
    let mut read = |side: usize, key: &str, files: &Parts<EdgeTable>| {
        let (mut given, mut places) = (GivenLinks::default(), Vec::new());
        for file in &files.0 {
            let links = read_held_out((&format!("links.{key}"), file), origin, graph, &predicted)?;
            unknown[side] += links.unknown;
            given.pairs.extend(links.pairs);
            places.extend(links.relations);
            links
                .times
                .into_iter()
                .for_each(|times| given.times.get_or_insert_default().extend(times));
        }
        let (found, missing) = (given.pairs.len(), unknown[side]);
        ensure!(
            files.is_empty() || found > 0,
            "`links.{key}` holds no link between the graph's nodes, and {missing} between others: check its columns and ids"
        );
        Ok((found > 0).then_some((given, places)))
    };
    let given = [read(0, "val", &options.val)?, read(1, "test", &options.test)?];
    let mirrors = options.mirrors.as_deref();
    let (LinkSplit { train, val, test }, triples) = if let [relation] = relations[..] {
        let given = given.map(|side| Some(side?.0));
        (LinkSplit::with_given(graph, relation, shares, seed, mirrors, given)?, None)
    } else {
        let triples = |(links, places): (GivenLinks, Vec<u32>)| {
            let both = links.pairs.into_iter().zip(places);
            both.map(|(pair, relation)| Triple { pair, relation }).collect()
        };
        let given = given.map(|side| side.map(triples));
        let split = TripleSplit::new(graph, &relations, shares, seed, mirrors, given)?;
        (split.pairs, Some(split.sides))
    };
    let is_apart = options.unseen_apart != Some(false);
    let whole = [val, test].map(|links| if is_apart { links } else { links.without_seen() });
    let default = if train.times().is_some() { TIMED_EVAL_NEGATIVES } else { EVAL_NEGATIVES };
    let [val, test] = whole.clone().map(|links| {
        let count = options.eval_negatives.unwrap_or(default);
        links.at_most(options.eval_links, seed).with_negatives(count, options.eval_draw)
    });
    let train = train.with_negatives(options.negatives, options.draw)?;
    Ok(HeldOut {
        split: LinkSplit { train, val: val?, test: test? },
        whole,
        unknown,
        relations,
        triples,
    })
}

pub(crate) fn announce(HeldOut { split, relations, triples, .. }: &HeldOut) {
    if let Some(sides) = triples {
        let (count, [train, val, test]) = (relations.len(), sides.each_ref().map(Vec::len));
        return tracing::info!(
            "links of {count} relations at once: {train} to train on, {val} and {test} to score"
        );
    }
    let LinkSplit { train, val, test } = split;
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
