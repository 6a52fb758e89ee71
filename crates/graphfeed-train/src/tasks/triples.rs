use std::sync::Arc;

use burn::{Tensor, tensor::Device};
use graphfeed_burn::{GraphBatch, RelationDecoder};
use graphfeed_graph::{Dataset, NodeId, random};
use graphfeed_job::scores::{Assessment, Baseline, Ranking, choose_metric};
use graphfeed_loader::InputSource;
use graphfeed_sample::{Links, LocalId, Sampler, Triple};
use rayon::prelude::*;

use super::{
    link_lists::{LEAST_SOURCES, MOST_PAIRS},
    task::{Split, Task, named},
};
use crate::{
    Error, Gnn, Job, Ranks, Result, ensure,
    inference::{Catalogue, Destinations, links::forward, stacked},
};

const POPULAR: &str = "the relation's most popular ends";

/// Predicts the links of several relations at once, as in a knowledge graph.
///
/// Each end of a held-out link is ranked among all nodes that make no other true link in its place.
/// The scores are the mean reciprocal rank and Hits@K over both ends.
pub struct TripleTask {
    dataset: Dataset,
    pairs: Links,
    /// Ascending.
    train: Vec<Triple>,
    /// The validation and test links that are scored.
    scored: [Vec<Triple>; 2],
    unknown: [usize; 2],
    /// For each end that a query gives: that node, the relation and the answer of every true link, ascending.
    answers: [Vec<(NodeId, u32, NodeId)>; 2],
    sampler: Arc<dyn Sampler>,
    input: InputSource,
    ranks: Ranks,
    metrics: Vec<String>,
    metric: &'static str,
    details: Vec<(String, f64)>,
    assessment: Assessment,
}

fn decoder_of(model: &Gnn) -> Result<&RelationDecoder> {
    model.decoder().ok_or_else(|| Error::Invalid("the model was made for one relation".into()))
}

impl TripleTask {
    /// The task that the job's config describes.
    pub fn for_job(job: &Job) -> Result<Self> {
        let (config, links) = (job.config(), job.held_out_links()?);
        ensure!(config.links.negatives > 0, "training needs `links.negatives` of 1 or more");
        let one = || Error::Invalid("one relation is predicted, so it needs a `LinkTask`".into());
        let (sides, pairs) = (links.triples.as_ref().ok_or_else(one)?, links.split.train.clone());
        let nodes = pairs.ends().map(|of| pairs.graph().node_set(of).count());
        let most = [(MOST_PAIRS / (nodes[0] + nodes[1])).max(LEAST_SOURCES), usize::MAX];
        let scored = [0, 1].map(|side| {
            let mut triples = sides[side + 1].clone();
            triples.sort_by_cached_key(|&Triple { pair: [u, v], relation }| {
                random::key(
                    config.dataset.split_seed(),
                    "scored",
                    &[u.0, v.0, relation].map(u64::from),
                )
            });
            triples.truncate(most[side].min(config.links.eval_links));
            triples
        });
        let answers = [0, 1].map(|end| {
            let all = sides.iter().flatten();
            let mut all =
                Vec::from_iter(all.map(|link| (link.pair[end], link.relation, link.pair[1 - end])));
            all.par_sort_unstable();
            all
        });
        let hits = config.links.hits.iter().map(|k| format!("hits_at_{k}"));
        let metrics = Vec::from_iter(["mrr".into()].into_iter().chain(hits));
        Ok(Self {
            dataset: Dataset::new(pairs.graph().clone()),
            pairs,
            train: sides[0].clone(),
            scored,
            unknown: links.unknown,
            answers,
            sampler: job.sampler()?,
            input: InputSource::default(),
            ranks: Ranks::default(),
            metric: choose_metric(config.train.metric.as_deref(), &metrics)?,
            metrics,
            details: Vec::new(),
            assessment: Assessment::default(),
        })
    }

    /// How many wrong answers beat, and how many tie with, the true one when a link's `end` is given.
    fn place(&self, end: usize, link: Triple, scores: &mut [f32]) -> (usize, usize) {
        let (query, own) = ((link.pair[end], link.relation), scores[link.pair[1 - end].index()]);
        let all = &self.answers[end];
        let from = &all[all.partition_point(|answer| (answer.0, answer.1) < query)..];
        let right = from.iter().take_while(|answer| (answer.0, answer.1) == query);
        right.for_each(|answer| scores[answer.2.index()] = f32::NAN);
        let above = scores.iter().filter(|&&score| score > own).count();
        (above, scores.iter().filter(|&&score| score == own).count())
    }

    fn of_model(&self, (model, device): (&Gnn, &Device), links: &[Triple]) -> Result<Ranking> {
        let decoder = decoder_of(model)?;
        let destinations = Destinations {
            links: self.pairs.clone(),
            time: None,
            input: self.input.clone(),
            sampler: self.sampler.clone(),
            seed: 0,
            ranks: self.ranks.clone(),
            decoder: Some((decoder.clone(), 0)),
        };
        let [from, to] = self.pairs.ends();
        let rows = destinations.rows((model, device), destinations.all_of(from))?;
        let (columns, mut ranking) = (0..rows.of(0).width(), Ranking::default());
        let sources = (from != to).then(|| Catalogue::new(rows.of(0), columns.clone(), device));
        for (end, others) in
            [&rows.catalogue, sources.as_ref().unwrap_or(&rows.catalogue)].into_iter().enumerate()
        {
            for links in links.chunks(others.block()) {
                let given = links.iter().map(|link| rows.of(end).row(link.pair[end]));
                let relations = links.iter().map(|link| link.relation);
                let queries =
                    decoder.queries(end, stacked(given, columns.clone(), device), relations)?;
                let mut scores = others.scores(queries)?;
                // A NaN is beaten by nothing, and would rank first.
                if !scores.iter().fold(true, |finite, score| finite & score.is_finite()) {
                    return Err(Error::NotFinite("a link's score"));
                }
                let scores = scores.par_chunks_mut(others.nodes()).zip(links);
                let places: Vec<_> =
                    scores.map(|(scores, &link)| self.place(end, link, scores)).collect();
                places.into_iter().for_each(|(above, tied)| ranking.add_place(above, tied));
            }
        }
        Ok(ranking)
    }

    /// Ranks the nodes by how often they are that end of the relation's training links.
    fn of_popularity(&self, links: &[Triple]) -> Ranking {
        let (mut links, mut train, mut ranking) =
            (links.to_vec(), self.train.clone(), Ranking::default());
        [&mut links, &mut train].into_iter().for_each(|all| all.sort_by_key(|link| link.relation));
        for links in links.chunk_by(|a, b| a.relation == b.relation) {
            let own = &train[train.partition_point(|link| link.relation < links[0].relation)..];
            for end in 0..2 {
                let mut counts =
                    vec![0.0; self.pairs.graph().node_set(self.pairs.ends()[1 - end]).count()];
                let own = own.iter().take_while(|link| link.relation == links[0].relation);
                own.for_each(|link| counts[link.pair[1 - end].index()] += 1.0);
                let places: Vec<_> = links
                    .par_iter()
                    .map(|&link| self.place(end, link, &mut counts.clone()))
                    .collect();
                places.into_iter().for_each(|(above, tied)| ranking.add_place(above, tied));
            }
        }
        ranking
    }
}

impl Task<Gnn> for TripleTask {
    fn metric(&self) -> &'static str {
        self.metric
    }

    /// A batch has pairs. Each stands for all its training links.
    fn loss(&self, model: &Gnn, batch: &GraphBatch) -> Result<Tensor<1>> {
        let (outputs, targets) = forward(model, batch)?;
        let nodes = targets.ends.map(|of| batch.nodes_of(of));
        let links_of = |rows: [LocalId; 2]| {
            let pair = [0, 1].map(|end| nodes[end][rows[end].index()]);
            let from = &self.train[self.train.partition_point(|link| link.pair < pair)..];
            from.iter()
                .take_while(move |link| link.pair == pair)
                .map(move |link| (rows, link.relation))
        };
        let pairs = targets.pairs.iter().zip(targets.labels.iter()).filter(|pair| *pair.1 == 1);
        let triples = Vec::from_iter(pairs.flat_map(|pair| links_of(*pair.0)));
        Ok(decoder_of(model)?.loss(outputs, targets, &triples)?)
    }

    fn score(&mut self, model: &Gnn, split: Split, device: &Device) -> Result<Option<f64>> {
        let (links, mut assessment) = (&self.scored[split as usize], Assessment::default());
        let ranking = if links.is_empty() {
            Ranking::default()
        } else {
            self.of_model((model, device), links)?
        };
        if split == Split::Test {
            let trivial = self.of_popularity(links).score(self.metric);
            assessment.baseline = trivial.map(|score| Baseline::new(score, POPULAR));
        }
        let counts =
            [("scored_links", links.len()), ("unknown_links", self.unknown[split as usize])];
        assessment.counts.extend(
            counts
                .into_iter()
                .filter(|count| count.1 > 0)
                .map(|(name, count)| (name.into(), count)),
        );
        self.assessment = assessment;
        self.details = self
            .metrics
            .iter()
            .filter_map(|name| Some((name.clone(), ranking.score(name)?)))
            .collect();
        Ok(named(&self.details, self.metric))
    }

    fn dataset(&self) -> Option<&Dataset> {
        Some(&self.dataset)
    }

    fn divide_scoring(&mut self, ranks: &Ranks) {
        self.ranks = ranks.clone();
    }

    fn read_input(&mut self, input: &InputSource) {
        self.input = input.clone();
    }

    fn details(&self) -> Vec<(String, f64)> {
        self.details.clone()
    }

    fn assessment(&self) -> Assessment {
        self.assessment.clone()
    }
}
