//! A saved link model's scores for given pairs, or its best new links for each node.

use std::{io::Write, path::Path};

use burn::tensor::Device;
use graphfeed_burn::{Activation, Decoder, GraphModel, ops, tensor_from};
use graphfeed_datasets::{EdgeTable, npy, read_pairs, sheet::Sheet};
use graphfeed_graph::{
    Name, NodeId, NodeSet, NodeType, Storage,
    files::{Existing, write_atomically},
    memory,
};
use graphfeed_sample::{Links, Matrix, NO_NODE, View};
use rayon::prelude::*;

use super::nodes::{OutputFormat, is_csv, write_outputs};
use crate::{
    Error, Gnn, Job, Result, SavedRun,
    device::values_of,
    ensure,
    inference::{
        Outputs, TimedInference,
        links::{Embedded, Scorer, dataset_of},
    },
};

/// The scores of about this many pairs (64 MiB) are held at once while the best are picked.
const BLOCK_SCORES: usize = 16 << 20;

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
    let predictor = Predictor { job, model: run.model(&device)?, device, links, time };
    ensure!(
        Some(Decoder::for_links(&predictor.links) == Decoder::Directed) == run.description.directed,
        "the data's links must be directed if the run's were, and else undirected"
    );
    let sets = predictor.links.ends().map(|of| graph.node_set(of));
    match output {
        LinkOutput::Embeddings(name) => {
            let of = name.map_or(Ok(predictor.links.ends()[0]), |name| graph.node_type(name))?;
            let (set, model) = (graph.node_set(of), &predictor.model);
            ensure!(
                predictor.links.ends().contains(&of),
                "the run's links join `{}` and `{}`, so it has no embeddings of `{}`",
                sets[0].name(),
                sets[1].name(),
                set.name()
            );
            let format = OutputFormat::embeddings(set, run.description.outputs);
            write_outputs(
                &predictor.plan(of)?,
                (model, &predictor.device),
                &format,
                path,
                existing,
            )?;
            Ok(set.count())
        }
        LinkOutput::Pairs(file) => {
            let pairs = read_pairs(&EdgeTable::from(file.to_path_buf()), sets)?;
            let scores = predictor.scores(&pairs)?;
            write_atomically(path, existing, |out| {
                if !is_csv {
                    return npy::write(out, &[scores.len()], &scores);
                }
                let known = |pair| Name::Integer(predictor.is_known(pair).into());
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
            let (nodes, scores) = predictor.best(count)?;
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

struct Predictor<'a> {
    job: &'a Job,
    model: Gnn,
    device: Device,
    /// No pairs, on the whole graph.
    links: Links,
    time: Option<f64>,
}

impl Predictor<'_> {
    /// Computes every node of one type.
    fn plan(&self, of: NodeType) -> Result<Outputs> {
        let (dataset, depth) = (dataset_of(&self.links, of)?, self.model.depth());
        let nodes: Storage<_> = (0..dataset.target_nodes() as u32).map(NodeId).collect();
        let Some(time) = self.time else {
            return Outputs::new(&dataset, &self.model, depth, nodes, None);
        };
        let (sampler, seed) = (self.job.sampler_for(&dataset, true)?, self.job.config().seed);
        Ok(Outputs::Timed(TimedInference {
            dataset,
            sampler,
            seed,
            layers: depth,
            nodes,
            time: Some(time),
        }))
    }

    fn scores(&self, pairs: &[[NodeId; 2]]) -> Result<Vec<f32>> {
        let mut links = self.links.with_pairs(pairs.to_vec())?;
        if let Some(time) = self.time {
            links = links.at_times(vec![time; pairs.len()])?;
        }
        let sampler =
            self.job.sampler_for(&dataset_of(&links, links.ends()[0])?, self.time.is_some())?;
        let mut all = Vec::with_capacity(pairs.len());
        Scorer::new(links, sampler, self.job.config().seed).run(
            &self.model,
            &self.device,
            |_, scores| {
                all.extend_from_slice(scores);
                Ok(())
            },
        )?;
        Ok(all)
    }

    fn is_known(&self, [source, destination]: [NodeId; 2]) -> bool {
        let (relation, times) = (self.links.relation(), self.links.relation().times());
        let is_earlier =
            |at: usize| times.zip(self.time).is_none_or(|(times, time)| times[at] < time);
        relation.incoming().find(destination, source).any(is_earlier)
    }

    /// For each source, `count` new destinations or else [`NO_NODE`], and their scores.
    fn best(&self, count: usize) -> Result<(Vec<NodeId>, Vec<f32>)> {
        let (relation, [from, to]) = (self.links.relation(), self.links.ends());
        let (sources, destinations) = (relation.incoming().columns(), relation.incoming().rows());
        let mut nodes = memory::try_zeroed::<NodeId>(sources.saturating_mul(count))?;
        let mut scores = memory::try_zeroed::<f32>(nodes.len())?;
        nodes.fill(NO_NODE);
        if sources * destinations == 0 {
            return Ok((nodes, scores));
        }
        let embed =
            |of, count| Embedded::new(&self.plan(of)?, [count; 2], &self.model, &self.device);
        let left = embed(from, sources)?;
        let right = if from == to { None } else { Some(embed(to, destinations)?) };
        let (left, right) = (left.view(), right.as_ref().unwrap_or(&left).view());
        let [read, sent] =
            Decoder::for_links(&self.links).columns([left.width(), right.width()])?;
        let all = self.tensor(right.columns(sent)).transpose();
        let (outgoing, arrivals) = (relation.outgoing(), self.links.graph().node_set(to).times());

        let block = BLOCK_SCORES.div_ceil(destinations);
        let blocks = nodes.chunks_mut(block * count).zip(scores.chunks_mut(block * count));
        for (first, (nodes, scores)) in (0..).step_by(block).zip(blocks) {
            let rows = left.slice(first..sources.min(first + block)).columns(read.clone());
            let products = ops::dense(self.tensor(rows), all.clone(), None, Activation::NONE);
            let mut products = values_of(products)?;
            let outs = nodes.par_chunks_mut(count).zip(scores.par_chunks_mut(count));
            products.par_chunks_mut(destinations).zip(outs).enumerate().for_each(
                |(row, (all, out))| {
                    let source = NodeId((first + row) as u32);
                    let known =
                        outgoing.neighbors(source).iter().filter(|&&v| self.is_known([source, v]));
                    known
                        .chain((from == to).then_some(&source))
                        .for_each(|v| all[v.index()] = f32::NAN);
                    if let Some((arrivals, time)) = arrivals.zip(self.time) {
                        let later =
                            all.iter_mut().zip(arrivals).filter(|(_, arrival)| **arrival > time);
                        later.for_each(|(score, _)| *score = f32::NAN);
                    }
                    pick_best(all, out);
                },
            );
        }
        Ok((nodes, scores))
    }

    fn tensor(&self, rows: View) -> burn::Tensor<2> {
        let mut matrix = Matrix::stale(rows.rows(), rows.width());
        let out = matrix.values_mut().chunks_exact_mut(rows.width());
        out.enumerate().for_each(|(row, out)| out.copy_from_slice(rows.row(row)));
        tensor_from(matrix, &self.device)
    }
}

/// Writes the places of the largest `scores`, of equals the lowest first. A NaN is never picked.
fn pick_best(scores: &[f32], (nodes, best): (&mut [NodeId], &mut [f32])) {
    let order = |a: &(f32, u32), b: &(f32, u32)| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1));
    let (count, mut floor, mut kept) = (nodes.len(), f32::NEG_INFINITY, Vec::new());
    for (node, &score) in (0..).zip(scores) {
        if score > floor {
            kept.push((score, node));
            if kept.len() == 2 * count {
                floor = kept.select_nth_unstable_by(count - 1, order).1.0;
                kept.truncate(count);
            }
        }
    }
    kept.sort_unstable_by(order);
    for ((node, best), (score, place)) in nodes.iter_mut().zip(best).zip(kept) {
        (*node, *best) = (NodeId(place), score);
    }
}
