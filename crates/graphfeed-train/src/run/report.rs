use std::{collections::BTreeMap, fmt, path::PathBuf};

use serde::Serialize;

use crate::config::PrecisionKind;
use crate::scores::Assessment;

/// How a run ended. It prints as a summary.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// Where the data came from.
    pub data: String,
    /// The name of the score.
    pub metric: &'static str,
    /// The best validation score, if there is a validation split.
    pub val: Option<f64>,
    /// The test score with that epoch's weights, if there is a test split.
    pub test: Option<f64>,
    /// The task's other measures on the test split, such as MRR.
    #[serde(flatten)]
    pub details: BTreeMap<String, f64>,
    /// The baseline, the classes and the counts of the test split.
    #[serde(flatten)]
    pub assessment: Assessment,
    /// Whether the test score is better than the baseline and chance, if there is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub beats_baseline: Option<bool>,
    /// That epoch, counted from 1; without a validation split, the last.
    pub best_epoch: usize,
    /// The epochs that were run.
    pub epochs: usize,
    /// The time taken to train and evaluate, before an interruption too.
    pub seconds: f64,
    /// The share of the time that training waited for a batch.
    pub wait_share: f64,
    /// The processes that trained together.
    pub ranks: usize,
    /// What training computed in, which may not be what the config asked for.
    pub precision: PrecisionKind,
    /// The number of the model's parameters.
    pub parameters: usize,
    /// The most memory that the process has held, where the system tells.
    pub peak_rss_mib: Option<f64>,
    /// The run's folder.
    pub out: PathBuf,
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { data, metric, best_epoch, epochs, seconds, parameters, .. } = self;
        let plural = if *epochs == 1 { "" } else { "s" };
        let waited = 100.0 * self.wait_share;
        writeln!(f, "Data: {data}")?;
        writeln!(
            f,
            "Trained {parameters} parameters for {epochs} epoch{plural} in {seconds:.1} s, {waited:.0}% of it waiting for data"
        )?;
        for (split, score) in [("Validation", self.val), ("Test", self.test)] {
            match score {
                Some(score) => writeln!(f, "{split} {metric}: {score:.4} (epoch {best_epoch})")?,
                None => writeln!(
                    f,
                    "{split} {metric}: none, as that split is empty, or lacks a class or negatives"
                )?,
            }
        }
        if let Some(baseline) = &self.assessment.baseline {
            writeln!(f, "{}", baseline.verdict(metric, self.test))?;
        }
        let mut others = self.details.iter().filter(|(name, _)| name != metric);
        others.try_for_each(|(name, value)| writeln!(f, "Test {name}: {value:.4}"))?;
        write!(f, "{}", self.assessment)?;
        write!(f, "Saved in {}", self.out.display())
    }
}
