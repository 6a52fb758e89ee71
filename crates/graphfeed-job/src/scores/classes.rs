//! From a row of logits to a decision, and from decisions to a score.

use graphfeed_graph::{Dataset, LabelValues, Labels, Names, NodeId, UNKNOWN_FLAG};

use super::{ClassScore, Ranking, ranking::softplus};

/// The class with the largest logit; the first, if several tie.
pub fn best_class(logits: &[f32]) -> usize {
    (0..logits.len()).fold(0, |best, class| if logits[class] > logits[best] { class } else { best })
}

/// Whether a multi-label class is more likely than not.
pub fn is_flagged(logit: f32) -> bool {
    logit > 0.0
}

/// 0, 1 or [`UNKNOWN_FLAG`].
fn flag_of(labels: &Labels, node: NodeId, class: usize) -> u8 {
    match labels.values() {
        LabelValues::Single(classes) => (classes[node.index()] as usize == class).into(),
        LabelValues::Multi { flags, .. } => flags[node.index() * labels.classes() + class],
    }
}

fn class_counts(labels: &Labels, nodes: &[NodeId]) -> Vec<u64> {
    let mut counts = vec![0; labels.classes()];
    for &node in nodes {
        match labels.values() {
            LabelValues::Single(classes) => counts[classes[node.index()] as usize] += 1,
            LabelValues::Multi { .. } => (counts.iter_mut().enumerate())
                .for_each(|(class, count)| *count += u64::from(flag_of(labels, node, class) == 1)),
        }
    }
    counts
}

/// What the labels say before any model does. The test labels play no part.
#[derive(Clone, Debug)]
pub struct ClassPrior {
    labels: Labels,
    /// The labelled training nodes, and those of each class.
    nodes: u64,
    counts: Vec<u64>,
    /// The classes, the commonest first. Validation decides between those that training has equally often.
    order: Vec<usize>,
    /// If training has just two classes: the negative and the positive one.
    pair: Option<[usize; 2]>,
    validates_both: bool,
    /// Whether the classes are the separate tasks of a collection, each with a flag.
    are_assays: bool,
    /// The logit above which a multi-label class is answered.
    cut: f32,
}

impl ClassPrior {
    /// `None` if the data has no classes.
    pub fn of(dataset: &Dataset) -> Option<Self> {
        let (labels, splits) = (
            dataset.labels().filter(|labels| labels.numbers().is_none())?.clone(),
            dataset.splits(),
        );
        let [train, val] = [&splits.train, &splits.val].map(|all| dataset.labelled(all.to_vec()));
        let (counts, val_counts) = (class_counts(&labels, &train), class_counts(&labels, &val));
        let present: Vec<_> = (0..counts.len()).filter(|&class| counts[class] > 0).collect();
        let mut pair = <[usize; 2]>::try_from(present).ok().filter(|_| !labels.is_multi());
        // The positive class is the one called so, or else the rarer one.
        pair.iter_mut().for_each(|pair| {
            pair.sort_by_key(|&class| {
                let name = Names::or_row(labels.class_names(), class).to_string().to_lowercase();
                (["1", "true", "yes"].contains(&&*name), std::cmp::Reverse(counts[class]))
            })
        });
        let has_both = |pair: [usize; 2]| pair.iter().all(|&class| val_counts[class] > 0);
        let validates_both = val.is_empty() || pair.is_some_and(has_both);
        let mut order = Vec::from_iter(0..counts.len());
        order.sort_by_key(|&class| std::cmp::Reverse((counts[class], val_counts[class])));
        let is_mixed = |class: usize| {
            [0, 1].iter().all(|&flag| val.iter().any(|&node| flag_of(&labels, node, class) == flag))
        };
        let are_assays =
            labels.is_multi() && dataset.collection().is_some() && (0..counts.len()).any(is_mixed);
        let nodes = train.len() as u64;
        Some(Self { labels, nodes, counts, order, pair, validates_both, are_assays, cut: 0.0 })
    }

    /// The same, where a multi-label class is answered if its logit is above `cut`.
    pub fn cut_at(self, cut: f32) -> Self {
        Self { cut, ..self }
    }

    /// The share of all pairs of a training node and a class in which the node has the class.
    pub fn density(&self) -> f64 {
        self.counts.iter().sum::<u64>() as f64 / (self.nodes as f64 * self.counts.len() as f64)
    }

    /// The scores that apply, the default first: ROC-AUC for two classes, or for several flags
    /// of whole graphs, if validation has both answers.
    pub fn metrics(&self) -> Vec<String> {
        let names: &[&str] = match self.pair {
            _ if self.are_assays => &["roc_auc", "average_precision", "micro_f1", "macro_f1"],
            _ if self.labels.is_multi() => {
                &["micro_f1", "macro_f1", "roc_auc", "average_precision"]
            }
            Some(_) if self.validates_both => {
                &["roc_auc", "average_precision", "accuracy", "macro_f1"]
            }
            _ => &["accuracy", "macro_f1"],
        };
        names.iter().map(|&name| name.into()).collect()
    }

    /// With two classes, the name of the positive one.
    pub fn positive_class(&self) -> Option<String> {
        self.pair.map(|[_, class]| Names::or_row(self.labels.class_names(), class).to_string())
    }

    /// What the labels leave a model unable to show, if anything.
    pub fn caveat(&self) -> Option<&'static str> {
        match self.counts.iter().filter(|&&count| count > 0).count() {
            _ if self.labels.is_multi() => None,
            1 => Some("all training nodes have one class, so the model can learn no other"),
            2 if !self.validates_both => Some(
                "the validation nodes lack one of the two classes, so ROC-AUC cannot choose the best epoch: give them a larger share with `dataset.split`",
            ),
            _ => None,
        }
    }

    /// Logits that answer the commonest class or, if a node can have several, as many of the
    /// commonest as give the best micro-F1 on the training nodes.
    pub fn logits(&self) -> Vec<f32> {
        let (all, mut right) = (self.counts.iter().sum::<u64>() as f64, 0.0);
        let f1 = (1..).zip(&self.order).map(|(answers, &class): (usize, _)| {
            right += self.counts[class] as f64;
            (right / (all + answers as f64 * self.nodes as f64), answers)
        });
        let best = f1.max_by(|a, b| a.0.total_cmp(&b.0)).filter(|_| self.labels.is_multi());
        let mut logits = vec![self.cut - 1.0; self.counts.len()];
        self.order
            .iter()
            .take(best.map_or(1, |best| best.1))
            .for_each(|&class| logits[class] = self.cut + 1.0);
        logits
    }

    /// What those logits answer.
    pub fn baseline_name(&self) -> &'static str {
        if self.labels.is_multi() { "the commonest classes" } else { "the commonest class" }
    }

    /// Weights under which each class counts the same, and whose mean over the training nodes is 1.
    /// `None` if a node can have several classes.
    pub fn balanced_weights(&self) -> Option<Vec<f32>> {
        let present = self.counts.iter().filter(|&&count| count > 0).count() as f64;
        let weight = |&count: &u64| (self.nodes as f64 / (present * count.max(1) as f64)) as f32;
        (!self.labels.is_multi()).then(|| self.counts.iter().map(weight).collect())
    }

    /// An empty tally. Only if it `ranks` does it keep what ROC-AUC and average precision need.
    pub fn tally(&self, ranks: bool) -> ClassTally<'_> {
        let ranked =
            if self.labels.is_multi() { self.counts.len() } else { self.pair.iter().len() };
        ClassTally {
            prior: self,
            outcomes: vec![Outcomes::default(); self.counts.len()],
            rankings: vec![Ranking::default(); if ranks { ranked } else { 0 }],
            loss: 0.0,
            nodes: 0,
        }
    }
}

#[derive(Clone, Copy, Default)]
struct Outcomes {
    right: u64,
    predicted: u64,
    actual: u64,
}

/// A model's decisions for some labelled nodes.
pub struct ClassTally<'a> {
    prior: &'a ClassPrior,
    outcomes: Vec<Outcomes>,
    /// One for each class of multi-label data, or one for two classes.
    rankings: Vec<Ranking>,
    loss: f64,
    nodes: usize,
}

impl ClassTally<'_> {
    /// Counts the logits of one labelled node.
    pub fn add(&mut self, node: NodeId, logits: &[f32]) {
        let labels = &self.prior.labels;
        self.nodes += 1;
        let LabelValues::Single(classes) = labels.values() else {
            for (class, (outcomes, &logit)) in self.outcomes.iter_mut().zip(logits).enumerate() {
                let (is_actual, is_predicted) = match flag_of(labels, node, class) {
                    UNKNOWN_FLAG => continue,
                    flag => (flag == 1, is_flagged(logit - self.prior.cut)),
                };
                outcomes.right += u64::from(is_actual && is_predicted);
                outcomes.predicted += u64::from(is_predicted);
                outcomes.actual += u64::from(is_actual);
                self.loss += softplus(if is_actual { -logit } else { logit }) / logits.len() as f64;
                if let Some(ranking) = self.rankings.get_mut(class) {
                    ranking.add_one(logit.into(), is_actual);
                }
            }
            return;
        };
        let (actual, predicted) = (classes[node.index()] as usize, best_class(logits));
        self.outcomes[actual].right += u64::from(actual == predicted);
        self.outcomes[actual].actual += 1;
        self.outcomes.get_mut(predicted).into_iter().for_each(|outcomes| outcomes.predicted += 1);
        let total: f32 = logits.iter().map(|logit| (logit - logits[predicted]).exp()).sum();
        self.loss += f64::from(total).ln() + f64::from(logits[predicted] - logits[actual]);
        if let Some((ranking, [negative, positive])) =
            self.rankings.first_mut().zip(self.prior.pair)
        {
            let odds = f64::from(logits[positive]) - f64::from(logits[negative]);
            ranking.add_one(odds, actual == positive);
        }
    }

    /// The mean cross entropy.
    pub fn loss(&self) -> f64 {
        self.loss / self.nodes.max(1) as f64
    }

    fn occurring(&self) -> impl Iterator<Item = (usize, &Outcomes)> + Clone {
        let (all, is_multi) = (self.outcomes.iter().enumerate(), self.prior.labels.is_multi());
        all.filter(move |(_, class)| is_multi || class.predicted + class.actual > 0)
    }

    /// Each score that is defined on these nodes, by name.
    pub fn scores(&self) -> Vec<(String, f64)> {
        let mean = |values: Vec<f64>| {
            (!values.is_empty()).then(|| values.iter().sum::<f64>() / values.len() as f64)
        };
        let all = self.occurring().map(|(_, class)| (class.right, class.predicted + class.actual));
        let f1 = |(right, named): (u64, u64)| 2.0 * right as f64 / named.max(1) as f64;
        let micro = f1(all.clone().fold((0, 0), |sum, class| (sum.0 + class.0, sum.1 + class.1)));
        let ranked =
            |score: fn(&Ranking) -> _| mean(self.rankings.iter().filter_map(score).collect());
        let scores = [
            (if self.prior.labels.is_multi() { "micro_f1" } else { "accuracy" }, Some(micro)),
            ("macro_f1", mean(all.map(f1).collect())),
            ("roc_auc", ranked(Ranking::roc_auc)),
            ("average_precision", ranked(Ranking::average_precision)),
        ];
        scores.into_iter().filter_map(|(name, score)| Some((name.into(), score?))).collect()
    }

    /// The precision and recall of each class that occurs or is predicted.
    pub fn per_class(&self) -> Vec<ClassScore> {
        let score =
            |(class, &Outcomes { right, predicted, actual }): (usize, &Outcomes)| ClassScore {
                class: Names::or_row(self.prior.labels.class_names(), class).to_string(),
                precision: right as f64 / predicted.max(1) as f64,
                recall: right as f64 / actual.max(1) as f64,
                count: actual,
            };
        self.occurring().map(score).collect()
    }
}
