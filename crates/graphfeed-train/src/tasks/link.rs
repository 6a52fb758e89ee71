use std::sync::Arc;

use burn::{Tensor, tensor::Device};
use graphfeed_burn::{Decoder, GraphBatch, GraphModel};
use graphfeed_graph::{Dataset, NodeId, Relation, random};
use graphfeed_job::scores::Ranking;
use graphfeed_sample::{LinkSplit, Sampler};

use super::{Split, Task};
use crate::{
    Job, Ranks, Result, ensure,
    inference::links::{Scorer, forward},
};

/// Link prediction from a model's outputs, scored by ROC-AUC against negatives that the seed fixes.
///
/// Its details are MRR and Hits@K. With times they also hold the MRR on pairs that have no earlier
/// edge, and both MRRs of a baseline that ranks a source's partners by how recent they are.
pub struct LinkTask {
    /// What training may see.
    dataset: Dataset,
    decoder: Decoder,
    scorers: [Scorer; 2],
    hits: Vec<usize>,
    details: Vec<(String, f64)>,
}

impl LinkTask {
    /// The task that the job's config describes.
    pub fn for_job(job: &Job) -> Result<Self> {
        let (config, split) = (job.config(), job.links()?);
        ensure!(config.links.negatives > 0, "training needs `links.negatives` of 1 or more");
        Ok(Self::new(split, job.sampler()?, &config.links.hits, config.seed))
    }

    /// Scores the held-out sides of `split`, which need negatives, with Hits@K for each of `hits`.
    ///
    /// Links with times are scored on what `sampler` draws; the others on every neighbour.
    pub fn new(split: &LinkSplit, sampler: impl Sampler, hits: &[usize], seed: u64) -> Self {
        let sampler: Arc<dyn Sampler> = Arc::new(sampler);
        let scorers = [("val", &split.val), ("test", &split.test)].map(|(name, links)| {
            Scorer::new(links.clone(), sampler.clone(), random::key(seed, name, &[]))
        });
        let decoder = Decoder::for_links(&split.train);
        let dataset = Dataset::new(split.train.graph().clone());
        Self { dataset, decoder, scorers, hits: hits.to_vec(), details: Vec::new() }
    }
}

impl<M: GraphModel> Task<M> for LinkTask {
    fn metric(&self) -> &'static str {
        "roc_auc"
    }

    fn loss(&self, model: &M, batch: &GraphBatch) -> Result<Tensor<1>> {
        let (outputs, targets) = forward(model, batch)?;
        Ok(self.decoder.loss(outputs, targets)?)
    }

    fn score(&mut self, model: &M, split: Split, device: &Device) -> Result<Option<f64>> {
        let scorer = &mut self.scorers[split as usize];
        let links = scorer.links().clone();
        let [mut all, mut new, mut recent, mut new_recent] = <[Ranking; 4]>::default();
        scorer.run(model, device, |drawn, scores| {
            let mut start = 0;
            for group in drawn.is_link.chunk_by(|_, &is_link| !is_link) {
                let group = start..start + group.len();
                let scores = scores[group.clone()].iter().map(|&score| f64::from(score));
                all.add(scores.clone());
                if let Some(&time) = drawn.times.get(start) {
                    let contact = |&pair: &_| last_contact(links.relation(), pair, time);
                    let contacts: Vec<_> = drawn.pairs[group.clone()].iter().map(contact).collect();
                    if contacts[0] == f64::NEG_INFINITY {
                        new.add(scores);
                        new_recent.add(contacts.clone());
                    }
                    recent.add(contacts);
                }
                start = group.end;
            }
            Ok(())
        })?;
        let hits = self.hits.iter().map(|&k| (format!("hits_at_{k}"), all.hits(k)));
        let mrrs = [
            ("mrr", &all),
            ("recent_partner_mrr", &recent),
            ("new_pair_mrr", &new),
            ("new_pair_recent_partner_mrr", &new_recent),
        ];
        let details =
            mrrs.into_iter().map(|(name, ranking)| (name.into(), ranking.mrr())).chain(hits);
        self.details = details.filter_map(|(name, value)| Some((name, value?))).collect();
        Ok(all.roc_auc())
    }

    fn dataset(&self) -> Option<&Dataset> {
        Some(&self.dataset)
    }

    fn divide_scoring(&mut self, ranks: &Ranks) {
        self.scorers.iter_mut().for_each(|scorer| scorer.ranks = ranks.clone());
    }

    fn details(&self) -> Vec<(String, f64)> {
        self.details.clone()
    }
}

/// The time of the latest edge between two nodes, in either direction, before `time`.
fn last_contact(relation: &Relation, [u, v]: [NodeId; 2], time: f64) -> f64 {
    let (csr, times) = (relation.incoming(), relation.times().unwrap_or_default());
    let backward = if relation.source() == relation.destination() { csr.find(u, v) } else { 0..0 };
    let sent = csr.find(v, u).chain(backward).map(|position| times[position]);
    sent.filter(|&sent| sent < time).fold(f64::NEG_INFINITY, f64::max)
}
