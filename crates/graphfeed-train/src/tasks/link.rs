use std::sync::Arc;

use burn::{Tensor, tensor::Device};
use graphfeed_burn::{Decoder, GraphBatch, GraphModel};
use graphfeed_graph::{Dataset, random};
use graphfeed_job::scores::{Assessment, Baseline, choose_metric};
use graphfeed_loader::InputSource;
use graphfeed_sample::{LinkSplit, Links, Sampler};

use super::{
    link_lists::Lists,
    link_pairs::{PairRankings, headline_nodes, popularity},
    task::{Split, Task, named},
};
use crate::{
    Job, Ranks, Result,
    config::LinkLoss,
    ensure,
    inference::{
        Destinations,
        links::{Scorer, forward},
    },
};

const POPULAR: &str = "the most popular destination";
const RECENT: &str = "the most recent partner";

/// Link prediction from a model's outputs, scored by ROC-AUC against negatives that the seed fixes.
///
/// The score counts the links whose ends training has seen; the others are scored apart. The details
/// rank each link among its negatives, and among all destinations. `docs/scores.md` lists them.
pub struct LinkTask {
    /// What training may see.
    dataset: Dataset,
    train: Links,
    scorers: [Scorer; 2],
    /// Each side with all its links, and how many more name a node that the graph lacks.
    whole: [Links; 2],
    unknown: [usize; 2],
    /// The validation links that are edges of the data. `predict` lists none of them, so neither does the test.
    known: Links,
    sampler: Arc<dyn Sampler>,
    seed: u64,
    input: InputSource,
    ranks: Ranks,
    hits: Vec<usize>,
    loss: LinkLoss,
    metric: &'static str,
    details: Vec<(String, f64)>,
    assessment: Assessment,
}

impl LinkTask {
    /// The task that the job's config describes.
    pub fn for_job(job: &Job) -> Result<Self> {
        let (config, links) = (job.config(), job.held_out_links()?);
        ensure!(config.links.negatives > 0, "training needs `links.negatives` of 1 or more");
        ensure!(
            links.triples.is_none(),
            "several relations are predicted, so they need a `TripleTask`"
        );
        let (hits, seed) = (&config.links.hits, config.dataset.split_seed());
        let task = Self::new(&links.split, job.sampler()?, hits, seed);
        let (val, all) =
            (&links.whole[0], job.dataset().graph().relations()[links.relations[0]].incoming());
        let edges = val.pairs().iter().copied().filter(|&[u, v]| !all.find(v, u).is_empty());
        let known = val.with_pairs(edges.collect())?;
        let mut task = Self { whole: links.whole.clone(), unknown: links.unknown, known, ..task };
        task.follow(job).map(|()| task)
    }

    /// Scores the held-out sides of `split`, which need negatives, at each K of `hits`.
    ///
    /// Links with times are scored on what `sampler` draws; the others on every neighbour.
    pub fn new(split: &LinkSplit, sampler: impl Sampler, hits: &[usize], seed: u64) -> Self {
        let sampler: Arc<dyn Sampler> = Arc::new(sampler);
        let scorers = [("val", &split.val), ("test", &split.test)].map(|(name, links)| {
            Scorer::new(links.clone(), sampler.clone(), random::key(seed, name, &[]))
        });
        Self {
            dataset: Dataset::new(split.train.graph().clone()),
            train: split.train.clone(),
            scorers,
            whole: [split.val.clone(), split.test.clone()],
            unknown: [0; 2],
            known: split.val.clone(),
            sampler,
            seed,
            input: InputSource::default(),
            ranks: Ranks::default(),
            hits: hits.to_vec(),
            loss: LinkLoss::Binary,
            metric: "roc_auc",
            details: Vec::new(),
            assessment: Assessment::default(),
        }
    }

    fn at_each_k(&self, score: &str) -> impl Iterator<Item = String> {
        self.hits.iter().map(move |k| format!("{score}_at_{k}"))
    }

    /// The scores against sampled negatives.
    fn sampled_metrics(&self) -> impl Iterator<Item = String> {
        let plain = ["roc_auc", "average_precision", "mrr"].map(String::from);
        plain.into_iter().chain(self.at_each_k("hits"))
    }

    fn follow(&mut self, job: &Job) -> Result<()> {
        let all =
            self.sampled_metrics().chain(self.at_each_k("recall")).chain(self.at_each_k("ndcg"));
        let offered: Vec<_> = all.collect();
        self.metric = choose_metric(job.config().train.metric.as_deref(), &offered)?;
        self.loss = job.config().links.loss;
        ensure!(
            self.loss == LinkLoss::Binary || self.train.times().is_none(),
            "the links have times, so `links.loss` must be \"binary\": ranking would set each against negatives of later times"
        );
        Ok(())
    }

    fn count(&mut self, name: &str, count: usize) {
        self.assessment.counts.extend((count > 0).then(|| (name.into(), count)));
    }

    /// The higher of the trivial scores stands as the baseline.
    fn offer_baseline(&mut self, name: &'static str, score: Option<f64>) {
        let best = self.assessment.baseline.as_ref().map(|baseline| baseline.score);
        if let Some(score) = score.filter(|_| score > best) {
            self.assessment.baseline = Some(Baseline::new(score, name));
        }
    }

    fn rank_pairs(
        &mut self,
        (model, device): (&impl GraphModel, &Device),
        split: Split,
    ) -> Result<()> {
        let (scorer, is_test) = (&mut self.scorers[split as usize], split == Split::Test);
        let (links, popularity) =
            (scorer.links().clone(), is_test.then(|| popularity(&self.train)));
        let (scope, mut ranked) = ((&links, headline_nodes(&links)), PairRankings::default());
        scorer.run(model, device, |drawn, scores| {
            ranked.add(scope, popularity.as_ref(), drawn, scores);
            Ok(())
        })?;
        let names = self.sampled_metrics().filter(|name| is_test || name == self.metric);
        let scores = names.map(|name| (ranked.seen.score(&name), name));
        let others = [
            (ranked.unseen.roc_auc(), "unseen_roc_auc"),
            (ranked.recent.mrr(), "recent_partner_mrr"),
            (ranked.new.mrr(), "new_pair_mrr"),
            (ranked.new_recent.mrr(), "new_pair_recent_partner_mrr"),
        ];
        let scores = scores.chain(others.map(|(score, name)| (score, name.into())));
        self.details = scores.filter_map(|(score, name)| Some((name, score?))).collect();
        self.assessment.loss = Some(ranked.seen.loss());
        self.offer_baseline(RECENT, ranked.recent.score(self.metric));
        self.offer_baseline(POPULAR, ranked.popular.score(self.metric));
        if let Some(baseline) = &mut self.assessment.baseline {
            baseline.chance =
                ranked.chance.score(self.metric).filter(|&chance| chance > baseline.score + 1e-9);
        }
        self.count("scored_links", ranked.seen.links());
        self.count("unseen_links", ranked.unseen_links);
        self.count("unknown_links", self.unknown[split as usize]);
        Ok(())
    }

    /// With times, the lists are made once, at the time of the side's first link.
    fn rank_all(&mut self, model: (&impl GraphModel, &Device), split: Split) -> Result<()> {
        let links = self.whole[split as usize].clone();
        let time = links.times().map(|times| times.iter().copied().fold(f64::MAX, f64::min));
        let (sampler, seed, ranks) = (self.sampler.clone(), self.seed, self.ranks.clone());
        let input = self.input.clone();
        let destinations =
            Destinations { links: links.clone(), time, input, sampler, seed, ranks, decoder: None };
        // With times, the validation links are edges by then.
        let known = (split == Split::Test && time.is_none()).then_some(&self.known);
        let lists = Lists::new(destinations, headline_nodes(&links), known);
        self.details.extend(lists.of_model(model, &self.hits)?.scores());
        if split == Split::Test {
            let trivial = lists.of_popularity(&popularity(&self.train)[1], &self.hits).scores();
            self.offer_baseline(POPULAR, named(&trivial, self.metric));
        }
        self.count("ranked_sources", lists.sources.len());
        Ok(())
    }
}

impl<M: GraphModel> Task<M> for LinkTask {
    fn metric(&self) -> &'static str {
        self.metric
    }

    fn loss(&self, model: &M, batch: &GraphBatch) -> Result<Tensor<1>> {
        let (outputs, targets) = forward(model, batch)?;
        let decoder = Decoder::for_links(&self.train);
        Ok(match self.loss {
            LinkLoss::Ranking => decoder.ranking_loss(outputs, targets),
            _ => decoder.loss(outputs, targets),
        }?)
    }

    fn score(&mut self, model: &M, split: Split, device: &Device) -> Result<Option<f64>> {
        self.assessment = Assessment::default();
        self.details.clear();
        let is_sampled = self.sampled_metrics().any(|name| name == self.metric);
        if split == Split::Test || is_sampled {
            self.rank_pairs((model, device), split)?;
        }
        if split == Split::Test || !is_sampled {
            self.rank_all((model, device), split)?;
        }
        Ok(named(&self.details, self.metric))
    }

    fn configure(&mut self, job: &Job) -> Result<()> {
        self.follow(job)
    }

    fn dataset(&self) -> Option<&Dataset> {
        Some(&self.dataset)
    }

    fn divide_scoring(&mut self, ranks: &Ranks) {
        self.ranks = ranks.clone();
        self.scorers.iter_mut().for_each(|scorer| scorer.ranks = ranks.clone());
    }

    fn read_input(&mut self, input: &InputSource) {
        self.input = input.clone();
        self.scorers.iter_mut().for_each(|scorer| scorer.read_input(input));
    }

    fn details(&self) -> Vec<(String, f64)> {
        self.details.clone()
    }

    fn assessment(&self) -> Assessment {
        self.assessment.clone()
    }
}
