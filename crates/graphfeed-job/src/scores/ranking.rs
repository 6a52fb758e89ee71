use rayon::prelude::*;

/// From scored links and their negatives to ROC-AUC, average precision, MRR and Hits@K.
///
/// A tie counts as its mean over every order of the tied scores, so a constant scorer gets exactly
/// what chance does.
#[derive(Clone, Default)]
pub struct Ranking {
    links: Vec<f64>,
    negatives: Vec<f64>,
    /// For each link that has negatives: how many of them beat it, and how many tie with it.
    places: Vec<(usize, usize)>,
}

impl Ranking {
    /// Adds a link's score, followed by those of its negatives.
    pub fn add(&mut self, scores: impl IntoIterator<Item = f64>) {
        let (mut scores, first) = (scores.into_iter(), self.negatives.len());
        let Some(link) = scores.next() else { return };
        self.links.push(link);
        self.negatives.extend(scores);
        let own = &self.negatives[first..];
        if !own.is_empty() {
            let above = own.iter().filter(|&&score| score > link).count();
            self.places.push((above, own.iter().filter(|&&score| score == link).count()));
        }
    }

    /// Adds a link that this many negatives beat, and this many tie with. It counts for MRR and Hits@K alone.
    pub fn add_place(&mut self, above: usize, tied: usize) {
        self.places.push((above, tied));
    }

    /// Adds the score of a link or other positive case, or of a negative, that is in no group.
    pub fn add_one(&mut self, score: f64, is_positive: bool) {
        if is_positive { &mut self.links } else { &mut self.negatives }.push(score);
    }

    /// The score of this name: `roc_auc`, `average_precision`, `mrr` or `hits_at_K`.
    pub fn score(&self, name: &str) -> Option<f64> {
        match name {
            "roc_auc" => self.roc_auc(),
            "average_precision" => self.average_precision(),
            "mrr" => self.mrr(),
            _ => self.hits(name.strip_prefix("hits_at_")?.parse().ok()?),
        }
    }

    /// How many links it has.
    pub fn links(&self) -> usize {
        self.links.len()
    }

    /// The binary cross entropy of the scores as logits, where links weigh as much as negatives.
    pub fn loss(&self) -> f64 {
        let mean = |scores: &[f64], sign: f32| {
            let sum = |some: &[f64]| some.iter().map(|&score| softplus(sign * score as f32)).sum();
            let sums: Vec<f64> = scores.par_chunks(1 << 16).map(sum).collect();
            sums.iter().sum::<f64>() / scores.len().max(1) as f64
        };
        (mean(&self.links, -1.0) + mean(&self.negatives, 1.0)) / 2.0
    }

    /// The mean, over the links, of the share of links among all that score at least as high.
    pub fn average_precision(&self) -> Option<f64> {
        let [mut links, mut negatives] = [self.links.clone(), self.negatives.clone()];
        links.sort_unstable_by(f64::total_cmp);
        negatives.par_sort_unstable_by(f64::total_cmp);
        let precision = |&link: &f64| {
            let [right, wrong] = [&links, &negatives]
                .map(|all| all.len() - all.partition_point(|&score| score < link));
            right as f64 / (right + wrong) as f64
        };
        let total: f64 = links.iter().map(precision).sum();
        (!links.is_empty() && !negatives.is_empty()).then(|| total / links.len() as f64)
    }

    /// The chance that a link outscores a negative, over all pairs of the two.
    pub fn roc_auc(&self) -> Option<f64> {
        let mut links = self.links.clone();
        links.sort_unstable_by(f64::total_cmp);
        let half_wins = |&negative: &f64| {
            let lost = links.partition_point(|&link| link < negative);
            let not_won = links.partition_point(|&link| link <= negative);
            (2 * links.len() - lost - not_won) as u128
        };
        let pairs = links.len() as f64 * self.negatives.len() as f64;
        let total: u128 = self.negatives.par_iter().map(half_wins).sum();
        (pairs > 0.0).then(|| total as f64 / (2.0 * pairs))
    }

    /// The mean of one over each link's rank among its own negatives.
    pub fn mrr(&self) -> Option<f64> {
        self.mean(|rank| 1.0 / rank as f64)
    }

    /// The share of links that rank in the first `k` among their own negatives.
    pub fn hits(&self, k: usize) -> Option<f64> {
        self.mean(|rank| f64::from(rank <= k))
    }

    fn mean(&self, of_rank: impl Fn(usize) -> f64) -> Option<f64> {
        let expected = |&(above, tied): &(usize, usize)| {
            (above + 1..=above + 1 + tied).map(&of_rank).sum::<f64>() / (tied + 1) as f64
        };
        let total: f64 = self.places.iter().map(expected).sum();
        (!self.places.is_empty()).then(|| total / self.places.len() as f64)
    }
}

/// `ln(1 + e^x)`, without overflow.
pub(super) fn softplus(x: f32) -> f64 {
    f64::from(x.max(0.0) + (-x.abs()).exp().ln_1p())
}

#[cfg(test)]
mod tests {
    use super::Ranking;

    fn ranked(groups: &[&[f64]]) -> Ranking {
        let mut ranking = Ranking::default();
        groups.iter().for_each(|group| ranking.add(group.iter().copied()));
        ranking
    }

    #[test]
    fn a_constant_scorer_gets_what_chance_does() {
        let ranking = ranked(&[&[0.0, -0.0, 0.0, 0.0], &[0.0; 4]]);
        assert_eq!(ranking.roc_auc(), Some(0.5));
        assert_eq!(ranking.mrr(), Some((1.0 + 1.0 / 2.0 + 1.0 / 3.0 + 1.0 / 4.0) / 4.0));
        assert_eq!([1, 3, 4].map(|k| ranking.hits(k)), [Some(0.25), Some(0.75), Some(1.0)]);
    }

    #[test]
    fn links_rank_among_their_own_negatives_and_auc_spans_all() {
        // The link 3 ranks first, the link 1 second or third, and the link 9 has no rank.
        let ranking = ranked(&[&[3.0, 2.0, 0.0], &[1.0, 4.0, 1.0], &[9.0]]);
        assert_eq!(ranking.roc_auc(), Some((3.0 + 1.5 + 4.0) / 12.0));
        assert_eq!(ranking.mrr(), Some((1.0 + (1.0 / 2.0 + 1.0 / 3.0) / 2.0) / 2.0));
        assert_eq!([1, 2].map(|k| ranking.hits(k)), [Some(0.5), Some(0.75)]);
        assert_eq!((ranked(&[&[1.0]]).roc_auc(), ranked(&[&[1.0]]).mrr()), (None, None));
    }
}
