//! A saved link model's scores for given pairs, or its best new links for each node.

use std::{io::Write, path::Path};

use graphfeed_burn::Decoder;
use graphfeed_datasets::{EdgeTable, npy, read_pairs, sheet::Sheet};
use graphfeed_graph::{
    Name, NodeId, NodeSet,
    files::{Existing, write_atomically},
    memory,
};
use graphfeed_sample::{Links, NO_NODE};

use super::nodes::{OutputFormat, is_csv, write_outputs};
use crate::{
    Error, Job, Ranks, Result, SavedRun, ensure,
    inference::{
        Destinations,
        links::{Scorer, dataset_of},
    },
};

/// What [`predict_links`] writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LinkOutput<'a> {
    /// A score for each pair in this table or array.
    Pairs(&'a Path),
    /// For each source, this many destinations that it is not yet linked to, the best first.
    Top(usize),
    /// The last layer's values for each node of the named type; by default, the sources'.
    Embeddings(Option<&'a str>),
}

/// Writes an `.npy` or `.csv` file, and returns the number of pairs or nodes that it is about.
///
/// The model sees every edge of `job`'s data or, if links have times, those before `time`.
pub fn predict_links(
    run: &SavedRun,
    job: &Job,
    (output, time): (LinkOutput, Option<f64>),
    path: &Path,
    existing: Existing,
) -> Result<usize> {
    ensure!(run.predicts_links(), "the run predicts classes, not links");
    let (is_csv, device) = (is_csv(path)?, job.config().train.device.open()?);
    let (graph, links) = (job.dataset().graph(), job.unsplit_links()?);
    let time = query_time(&links, time)?;
    run.check_timed(time.is_some())?;
    let sampler = job.sampler_for(&dataset_of(&links, links.ends()[0])?, time.is_some())?;
    let (model, seed) = (run.model(&device)?, job.config().seed);
    let predictor =
        Destinations { links, time, input: run.input()?, sampler, seed, ranks: Ranks::default() };
    ensure!(
        Some(Decoder::for_links(&predictor.links) == Decoder::Directed) == run.description.directed,
        "the data's links must be directed if the run's were, and else undirected"
    );
    let sets = predictor.links.ends().map(|of| graph.node_set(of));
    match output {
        LinkOutput::Embeddings(name) => {
            let of = name.map_or(Ok(predictor.links.ends()[0]), |name| graph.node_type(name))?;
            let set = graph.node_set(of);
            ensure!(
                predictor.links.ends().contains(&of),
                "the run's links join `{}` and `{}`, so it has no embeddings of `{}`",
                sets[0].name(),
                sets[1].name(),
                set.name()
            );
            let format = OutputFormat::embeddings(set, run.description.outputs);
            let plan = predictor.plan(&model, of, predictor.all_of(of))?;
            write_outputs(&plan.into(), (&model, &device), &format, path, existing)?;
            Ok(set.count())
        }
        LinkOutput::Pairs(file) => {
            let pairs = read_pairs(&EdgeTable::from(file.to_path_buf()), sets)?;
            let mut links = predictor.links.with_pairs(pairs.clone())?;
            if let Some(time) = time {
                links = links.at_times(vec![time; pairs.len()])?;
            }
            let mut scores = Vec::with_capacity(pairs.len());
            Scorer::new(links, predictor.sampler.clone(), seed).run(
                &model,
                &device,
                |_, some| {
                    scores.extend_from_slice(some);
                    Ok(())
                },
            )?;
            write_atomically(path, existing, |out| {
                if !is_csv {
                    return npy::write(out, &[scores.len()], &scores);
                }
                let known = |pair| Name::Integer(predictor.is_edge(pair).into());
                let rows =
                    pairs.iter().zip(&scores).map(|(&pair, &score)| (pair, known(pair), score));
                write_csv(out, sets, "known", rows)
            })?;
            Ok(pairs.len())
        }
        LinkOutput::Top(count) => {
            ensure!(count > 0, "the number of links to list must be 1 or more");
            let count = count.min(sets[1].count()).max(1);
            let names = sets[1].names().map(|names| names.as_integers());
            ensure!(is_csv || names != Some(None), "the nodes' ids are text, so write a .csv file");
            let sources = predictor.all_of(predictor.links.ends()[0]);
            let mut nodes = memory::try_zeroed::<NodeId>(sources.len().saturating_mul(count))?;
            let mut scores = memory::try_zeroed::<f32>(nodes.len())?;
            nodes.fill(NO_NODE);
            let keep = |source: usize, list: Vec<_>| {
                (source * count..).zip(list).for_each(|(at, best)| (scores[at], nodes[at]) = best);
            };
            predictor.best((&model, &device), &sources, count, |_| true, keep)?;
            write_atomically(path, existing, |out| {
                if !is_csv {
                    let id = |&node: &NodeId| match names.flatten() {
                        _ if node == NO_NODE => -1,
                        Some(names) => names[node.index()],
                        None => node.0.into(),
                    };
                    let ids: Vec<i64> = nodes.iter().map(id).collect();
                    return npy::write(out, &[sets[0].count(), count], &ids);
                }
                let listed = (0..).zip(nodes.iter().zip(&scores)).filter(|row| *row.1.0 != NO_NODE);
                let rows = listed.map(|(at, (&node, &score)): (usize, _)| {
                    let rank = Name::Integer((at % count) as i64 + 1);
                    ([NodeId((at / count) as u32), node], rank, score)
                });
                write_csv(out, sets, "rank", rows)
            })?;
            Ok(sets[0].count())
        }
    }
}

/// `asked`, or else just after everything in the graph; `None` if the links have no times.
fn query_time(links: &Links, asked: Option<f64>) -> Result<Option<f64>> {
    let (graph, name) = (links.graph(), links.relation().name());
    if links.relation().times().is_none() {
        ensure!(asked.is_none(), "a query time was given, but relation `{name}` has no times");
        return Ok(None);
    }
    ensure!(asked.is_none_or(f64::is_finite), "the query time must be a finite number");
    // A time in another unit than the data's usually lands here.
    let first = links.relation().times().into_iter().flatten().copied().fold(f64::MAX, f64::min);
    if let Some(asked) = asked.filter(|&asked| asked <= first) {
        return Err(Error::Invalid(format!(
            "the query time is {asked}, but `{name}` starts at {first}, so the model would see none of it: \
             give a later time in the data's unit, where dates are seconds since 1970"
        )));
    }
    let of_edges = graph.relations().iter().filter_map(|relation| relation.times());
    let times = of_edges.chain(graph.node_sets().iter().filter_map(NodeSet::times)).flatten();
    Ok(Some(asked.unwrap_or_else(|| times.copied().fold(f64::MIN, f64::max).next_up())))
}

fn write_csv<'a>(
    out: impl Write,
    [from, to]: [&NodeSet; 2],
    third: &str,
    mut rows: impl Iterator<Item = ([NodeId; 2], Name<'a>, f32)>,
) -> std::io::Result<()> {
    let mut sheet =
        Sheet::new(out, ["source", "target", third, "score", "probability"].map(Name::Text))?;
    rows.try_for_each(|([u, v], third, score)| {
        sheet.row([from.name_of(u), to.name_of(v), third], [score, (1.0 + (-score).exp()).recip()])
    })?;
    sheet.finish()
}
