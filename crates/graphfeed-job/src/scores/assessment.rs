use std::{collections::BTreeMap, fmt};

use serde::Serialize;

use crate::{Error, Result};

/// More classes than this are listed only in JSON.
const MOST_SHOWN: usize = 20;

/// What helps to judge a score on one split.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Assessment {
    /// The mean loss, which decides between epochs of equal score.
    #[serde(skip)]
    pub loss: Option<f64>,
    /// What a trivial answer scores.
    #[serde(flatten)]
    pub baseline: Option<Baseline>,
    /// With two classes, the one that `average_precision` is about.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub positive_class: Option<String>,
    /// Each class that the split has, or that the model named.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub per_class: Vec<ClassScore>,
    /// How many things of each kind were scored.
    #[serde(flatten)]
    pub counts: BTreeMap<String, usize>,
}

/// A trivial answer, scored by the same metric as the model.
#[derive(Clone, Debug, Serialize)]
pub struct Baseline {
    /// Its score.
    #[serde(rename = "baseline")]
    pub score: f64,
    /// What it answers, such as "the commonest class".
    #[serde(rename = "baseline_name")]
    pub name: &'static str,
    /// What a random order scores, if that is higher.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub chance: Option<f64>,
    /// Whether the score is an error, so that a model must stay below it.
    #[serde(skip)]
    pub lower_is_better: bool,
}

impl Baseline {
    /// The answer called `name`, by a score of which more is better.
    pub fn new(score: f64, name: &'static str) -> Self {
        Self { score, name, chance: None, lower_is_better: false }
    }

    /// Whether a model's score is better than both the trivial answer and chance.
    pub fn is_beaten_by(&self, score: f64) -> bool {
        let bar = self.chance.unwrap_or(self.score);
        if self.lower_is_better { score < bar } else { score > bar }
    }

    /// A line for people, which says so if a model's `score` is no better.
    pub fn verdict(&self, metric: &str, score: Option<f64>) -> String {
        let mut line = format!("Baseline {metric}: {:.4} ({})", self.score, self.name);
        line.extend(self.chance.map(|chance| format!(", and {chance:.4} by chance")));
        let is_unbeaten = score.is_some_and(|score| !self.is_beaten_by(score));
        if is_unbeaten { line + ". The model does not beat it." } else { line }
    }
}

/// How well one class is recognised.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ClassScore {
    /// Its name.
    pub class: String,
    /// The share of its predictions that are right; 0 if it is never predicted.
    pub precision: f64,
    /// The share of its nodes that are found; 0 if it has none.
    pub recall: f64,
    /// Its nodes.
    pub count: u64,
}

/// Its counts and classes, each on a line of its own.
impl fmt::Display for Assessment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.counts.iter().try_for_each(|(name, count)| writeln!(f, "Test {name}: {count}"))?;
        let shown = self.per_class.iter().filter(|_| self.per_class.len() <= MOST_SHOWN);
        for ClassScore { class, precision, recall, count } in shown {
            let role = if self.positive_class.as_ref() == Some(class) { " (positive)" } else { "" };
            let class = class.escape_debug();
            writeln!(
                f,
                "Class {class}{role}: precision {precision:.4}, recall {recall:.4}, of {count}"
            )?;
        }
        Ok(())
    }
}

/// A score's name as results spell it: `Recall@20` is `recall_at_20`.
pub fn usual_name(metric: &str) -> String {
    metric.trim().to_lowercase().replace('-', "_").replace('@', "_at_")
}

/// The one of `offered` that `train.metric` names, in any letter case; if that is unset, the first.
pub fn choose_metric(asked: Option<&str>, offered: &[String]) -> Result<&'static str> {
    let usual = asked.map(usual_name);
    let chosen = offered.iter().find(|&name| usual.as_ref().is_none_or(|asked| asked == name));
    // A run has one metric, and its name is needed until the process ends.
    chosen.map(|name| &*name.clone().leak()).ok_or_else(|| {
        let (asked, offered) = (asked.unwrap_or_default(), offered.join(", "));
        let hint = if offered.contains("_at_") { "; `links.hits` lists each K" } else { "" };
        Error::Invalid(format!(
            "`train.metric` is \"{asked}\", but this data is scored by: {offered}{hint}"
        ))
    })
}
