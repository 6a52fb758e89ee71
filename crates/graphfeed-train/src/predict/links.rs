//! A saved link model's scores for given pairs, or its best new links for each node.

use std::{
    io::{self, Write},
    path::Path,
};

use burn::tensor::Device;
use graphfeed_datasets::{EdgeTable, npy, read_pairs, sheet::Sheet};
use graphfeed_graph::{
    Error as FileError, Name, NodeId, NodeSet,
    files::{Existing, write_atomically},
};

use super::{
    LinkModel,
    nodes::{OutputFormat, is_csv, write_computed, write_outputs},
};
use crate::{
    Gnn, Job, Result, SavedRun, ensure,
    inference::{Destinations, links::Scorer},
};

/// What [`predict_links`] writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LinkOutput<'a> {
    /// A score for each pair in this table or array. If the run predicts several relations, the
    /// table names each pair's, as that of the edges does.
    Pairs(&'a Path),
    /// For each source, this many destinations that it is not yet linked to, the best first.
    Top(usize),
    /// The same in the named relation, which is needed if the run predicts several.
    TopIn(&'a str, usize),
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
    is_csv(path)?;
    let device = job.config().train.device.open()?;
    let model = run.model_for(job, &device)?;
    let relations = LinkModel::new(run, job, &model, time)?;
    let (first, model, file) = (&relations.0[0], (&model, &device), (path, existing));
    let (graph, sets) = (job.dataset().graph(), ends_of(first));
    match output {
        LinkOutput::Embeddings(name) => {
            let of = name.map_or(Ok(first.links.ends()[0]), |name| graph.node_type(name))?;
            let set = graph.node_set(of);
            ensure!(
                first.links.ends().contains(&of),
                "the run's links join `{}` and `{}`, so it has no embeddings of `{}`",
                sets[0].name(),
                sets[1].name(),
                set.name()
            );
            let format = OutputFormat::embeddings(set, run.description.outputs);
            let plan = first.plan(model.0, of, first.all_of(of))?;
            write_outputs(&plan.into(), model, &format, path, existing)?;
            Ok(set.count())
        }
        LinkOutput::Pairs(pairs) if first.decoder.is_none() => {
            write_scores(&scored_pairs(first, model, pairs)?, sets, file)
        }
        LinkOutput::Pairs(triples) => {
            let indices = run.description.schema.scored_relations();
            write_scores(&scored_triples((job, indices), &relations, model, triples)?, sets, file)
        }
        LinkOutput::Top(count) => write_top(relations.relation(None)?, model, count, file),
        LinkOutput::TopIn(name, count) => {
            write_top(relations.relation(Some(name))?, model, count, file)
        }
    }
}

fn ends_of(relation: &Destinations) -> [&NodeSet; 2] {
    relation.links.ends().map(|of| relation.links.graph().node_set(of))
}

struct Scored<'a> {
    relation: &'a Destinations,
    pair: [NodeId; 2],
    score: f32,
}

fn scored_pairs<'a>(
    relation: &'a Destinations,
    (model, device): (&Gnn, &Device),
    file: &Path,
) -> Result<Vec<Scored<'a>>> {
    let pairs = read_pairs(&EdgeTable::from(file.to_path_buf()), ends_of(relation))?;
    let mut links = relation.links.with_pairs(pairs.clone())?;
    if let Some(time) = relation.time {
        links = links.at_times(vec![time; pairs.len()])?;
    }
    let mut scores = Vec::with_capacity(pairs.len());
    Scorer::new(links, relation.sampler.clone(), relation.seed).run(model, device, |_, some| {
        scores.extend_from_slice(some);
        Ok(())
    })?;
    Ok(pairs
        .into_iter()
        .zip(scores)
        .map(|(pair, score)| Scored { relation, pair, score })
        .collect())
}

fn scored_triples<'a>(
    (job, indices): (&Job, &[usize]),
    LinkModel(relations): &'a LinkModel,
    model: (&Gnn, &Device),
    file: &Path,
) -> Result<Vec<Scored<'a>>> {
    let (links, first) = (job.read_links(file, indices)?, &relations[0]);
    ensure!(
        links.unknown == 0,
        "{}: {} of its links name a node or a relation that the data lacks: its columns must be in the order of the edges'",
        file.display(),
        links.unknown
    );
    let rows = first.rows(model, first.all_of(first.links.ends()[0]))?;
    let scored = |(pair, place): ([NodeId; 2], u32)| {
        let relation = &relations[place as usize];
        let score = relation.score([0, 1].map(|end| rows.of(end).row(pair[end])))?;
        Ok(Scored { relation, pair, score })
    };
    links.pairs.into_iter().zip(links.relations).map(scored).collect()
}

fn write_scores(
    all: &[Scored],
    sets: [&NodeSet; 2],
    (path, existing): (&Path, Existing),
) -> Result<usize> {
    let (is_csv, are_several) =
        (is_csv(path)?, all.iter().any(|one| one.relation.decoder.is_some()));
    write_atomically(path, existing, |out| {
        if !is_csv {
            return npy::write(out, &[all.len()], &Vec::from_iter(all.iter().map(|one| one.score)));
        }
        let mut sheet =
            LinkSheet::new(out, sets, &["relation", "known"][usize::from(!are_several)..])?;
        for &Scored { relation, pair, score } in all {
            let cells = [
                Name::Text(relation.links.relation().name()),
                Name::Integer(relation.is_edge(pair).into()),
            ];
            sheet.row(pair, &cells[usize::from(!are_several)..], score)?;
        }
        sheet.sheet.finish()
    })?;
    Ok(all.len())
}

/// The lists are written as they are made.
fn write_top(
    relation: &Destinations,
    model: (&Gnn, &Device),
    count: usize,
    (path, existing): (&Path, Existing),
) -> Result<usize> {
    ensure!(count > 0, "the number of links to list must be 1 or more");
    let (sets, is_csv) = (ends_of(relation), is_csv(path)?);
    let count = count.min(sets[1].count()).max(1);
    let names = sets[1].names().map(|names| names.as_integers());
    ensure!(is_csv || names != Some(None), "the nodes' ids are text, so write a .csv file");
    let sources = relation.all_of(relation.links.ends()[0]);
    let rows = relation.rows(model, sources.clone())?;
    let each_list = |write: &mut dyn FnMut(NodeId, Vec<(f32, NodeId)>) -> io::Result<()>| {
        let write =
            |place: usize, list| Ok(write(sources[place], list).map_err(FileError::io(path))?);
        relation.best(&rows, (&sources, count), |_| std::iter::empty(), write)
    };
    write_computed(path, existing, |out| {
        if !is_csv {
            npy::write_header::<i64>(out, &[sources.len(), count]).map_err(FileError::io(path))?;
            let id =
                |node: NodeId| names.flatten().map_or(node.0.into(), |names| names[node.index()]);
            return each_list(&mut |_, list| {
                let ids = list.into_iter().map(|best| id(best.1)).chain(std::iter::repeat(-1));
                npy::write_values(out, &Vec::from_iter(ids.take(count)))
            });
        }
        let mut sheet = LinkSheet::new(out, sets, &["rank"]).map_err(FileError::io(path))?;
        each_list(&mut |source, list| {
            (1..).zip(list).try_for_each(|(rank, (score, node))| {
                sheet.row([source, node], &[Name::Integer(rank)], score)
            })
        })?;
        Ok(sheet.sheet.finish().map_err(FileError::io(path))?)
    })?;
    Ok(sources.len())
}

/// A row has a link's ends, some other cells, and its score.
struct LinkSheet<'a, W: Write> {
    sheet: Sheet<W>,
    sets: [&'a NodeSet; 2],
}

impl<'a, W: Write> LinkSheet<'a, W> {
    fn new(out: W, sets: [&'a NodeSet; 2], others: &[&str]) -> io::Result<Self> {
        let header = [&["source", "target"], others, &["score", "probability"]].concat();
        Ok(Self { sheet: Sheet::new(out, header.into_iter().map(Name::Text))?, sets })
    }

    fn row(&mut self, pair: [NodeId; 2], others: &[Name], score: f32) -> io::Result<()> {
        let ends = [0, 1].map(|end| self.sets[end].name_of(pair[end]));
        self.sheet.row(
            ends.into_iter().chain(others.iter().copied()),
            [score, (1.0 + (-score).exp()).recip()],
        )
    }
}
